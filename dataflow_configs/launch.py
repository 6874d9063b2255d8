"""The Flex Template's entry point: hands the template's parameters, and Beam's own, to `c4forge build`."""

import argparse
import subprocess
import sys


def main() -> int:
    # Only these parameters are spelled differently on the command line. All others pass through.
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for name in ("inputs", "settings", "base_url", "max_files"):
        parser.add_argument(f"--{name}", default="")
    args, other_flags = parser.parse_known_args()

    command = [sys.executable, "-m", "c4forge.pipelines", "build", *args.inputs.split()]
    command += [f"--set={setting}" for setting in args.settings.split(";") if setting]
    if args.base_url:
        command.append(f"--base-url={args.base_url}")
    if args.max_files:
        command.append(f"--max-files={args.max_files}")
    # The service passes --runner=DataflowRunner, so ours must come after it.
    return subprocess.call([*command, *other_flags, "--runner=dataflow", "--no-wait"])


if __name__ == "__main__":
    sys.exit(main())
