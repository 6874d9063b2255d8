"""The Flex Template's entry point: hands the template's parameters, and Beam's own, to `c4forge build`."""

import argparse
import subprocess
import sys

parser = argparse.ArgumentParser(allow_abbrev=False)
for name in ("inputs", "settings", "base_url", "max_files"):
    parser.add_argument(f"--{name}", default="")
args, others = parser.parse_known_args()

flags = [f"--set={setting}" for setting in args.settings.split(";") if setting]
flags += [
    f"--{name.replace('_', '-')}={vars(args)[name]}" for name in ("base_url", "max_files") if vars(args)[name]
]
build = [sys.executable, "-m", "c4forge.pipelines", "build", *args.inputs.split()]
sys.exit(subprocess.call([*build, *flags, *others, "--runner=dataflow", "--no-wait"]))
