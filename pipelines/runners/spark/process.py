"""Runs spark-submit so that it never outlives this process, and reads the cause of a failure from its log."""

import contextlib
import os
import re
import signal
import subprocess
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from ...errors import BuildError, UsageError, find_tagged

# This shell script runs its arguments, and ends its whole process group when its standard input closes.
# That happens however this process ends, even by SIGKILL.
_END_WITH_PARENT = 'exec 3<&0; (read -r _ <&3; kill -TERM 0) & exec "$@"'
_POLL_SECONDS = 0.25
_SECONDS_TO_END = 5

_PYTHON_ERROR = re.compile(r"^(?:\w+\.)*\w*Error: .*", re.MULTILINE)
_JAVA_ERROR = re.compile(r"^(?:Caused by: |Exception in thread |Error: ).*", re.MULTILINE)


def run_spark_submit(
    command: list[str],
    environment: Mapping[str, str],
    log: Path,
    on_poll: Callable[[], None],
    tell: Callable[[str], None],
) -> bool:
    """Run the command to its end, and say whether it succeeded. `on_poll` is called while it runs."""
    with _started(command, environment, log) as process, open(log, errors="replace") as growing_log:
        while process.poll() is None:
            on_poll()
            new_text = growing_log.read()
            # Spark would try the task again, but a usage error does not pass.
            if isinstance(find_tagged(new_text), UsageError):
                return False
            if "Initial job has not accepted any resources" in new_text:
                tell("Waiting: the cluster has no free executor for this job.")
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
        return process.returncode == 0


@contextlib.contextmanager
def _started(
    command: list[str], environment: Mapping[str, str], log: Path
) -> Iterator[subprocess.Popen[bytes]]:
    with open(log, "wb") as output:
        process = subprocess.Popen(
            ["sh", "-c", _END_WITH_PARENT, "sh", *command],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=environment,
            process_group=0,
        )
        try:
            yield process
        finally:
            _end_process_group(process)


def _end_process_group(process: subprocess.Popen[bytes]) -> None:
    assert process.stdin
    process.stdin.close()
    try:
        # Spark gets a moment to tell its master, which then stops the executors.
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_SECONDS_TO_END)
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def explain_failure(log: Path, worker_error: str | None) -> BuildError:
    """Return the error that best explains a failed job. `worker_error` is what a worker printed last."""
    text = log.read_text(errors="replace")
    see_log = f"Spark's log is {log}."
    if error := find_tagged(text):
        return type(error)(f"{error} {see_log}")
    if worker_error and "Process died with exit code" in text:
        return UsageError(
            f"An executor could not start its Python: {worker_error}. "
            f"Name one that has c4forge with --python, or ship one with --environment. {see_log}"
        )
    causes = _PYTHON_ERROR.findall(text) or _JAVA_ERROR.findall(text) or ["it gave no cause"]
    return BuildError(f"The Spark job failed: {causes[-1]:.500}. Run the same command to resume. {see_log}")
