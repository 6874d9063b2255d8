"""Writes the shell script with which an executor starts a Python worker."""

import shlex
import subprocess
import sys
from pathlib import Path

from ...build.job import Job
from .options import ENVIRONMENT_FOLDER, Spark

_ERRORS_FILE = "worker-errors.log"
# Beam discards a worker's output, so its errors go to the first folder that the executor can write to.
_SCRIPT = """\
#!/bin/sh
for folder in {folders}; do [ -w "$folder" ] && break; done
exec 2>>"$folder/{errors_file}"
exec {python} -P -m {package}.worker "$@"
"""


def write_launcher(scratch: Path, spark: Spark, job: Job) -> Path:
    script = _SCRIPT.format(
        folders=shlex.join([*_error_folders(scratch, job), "."]),
        errors_file=_ERRORS_FILE,
        python=shlex.quote(_prepare_python(scratch, spark)),
        package=__package__,
    )
    launcher = scratch / "c4forge-worker.sh"
    launcher.write_text(script)
    launcher.chmod(0o755)
    return launcher


def last_worker_error(scratch: Path, job: Job) -> str | None:
    """Return the last line that a worker printed, if it went to a folder that this machine can read."""
    for folder in _error_folders(scratch, job):
        path = Path(folder, _ERRORS_FILE)
        if path.is_file() and (errors := path.read_text(errors="replace").strip()):
            return errors.splitlines()[-1]
    return None


def _error_folders(scratch: Path, job: Job) -> list[str]:
    return [str(scratch), job.work.own.location]


def _prepare_python(scratch: Path, spark: Spark) -> str:
    """Return the path of the executors' interpreter."""
    if not spark.environment:
        return spark.python or sys.executable
    if not spark.is_local:
        return f"./{ENVIRONMENT_FOLDER}/bin/python"
    # A local master ships nothing, so the environment is unpacked here.
    folder = scratch / ENVIRONMENT_FOLDER
    folder.mkdir()
    subprocess.run(["tar", "-xf", spark.environment, "-C", folder], check=True)
    return str(folder / "bin/python")
