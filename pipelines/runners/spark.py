"""A build on Spark, through spark-submit in client mode."""

import contextlib
import dataclasses
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..build.job import Job
from ..build.launch import leave_sources
from ..build.tasks import plan_tasks
from ..corpus.publish import is_published
from ..errors import BuildError, UsageError, find_tagged
from ..inputs.source import Source
from ..storage import PathLike
from .credentials import refuse_credentials
from .display import Display
from .local import count_cores
from .markers import MarkerWatch
from .quiet import quiet_beam

_LAUNCHER, _ENVIRONMENT, _WORKER_ERRORS = "c4forge-worker.sh", "c4forge-env", "worker-errors.log"
# Ends the whole process group when its standard input closes, which it does however we end.
_LIFELINE = 'exec 3<&0; (read -r _ <&3; kill -TERM 0) & exec "$@"'
MAX_SPARK_PARTITIONS = 20_000


@dataclasses.dataclass(frozen=True)
class Spark:
    """How to reach Spark. With no master, it runs on this machine."""

    master: str | None = None
    conf: Mapping[str, str] = dataclasses.field(default_factory=dict)
    # The executors' interpreter, or a packed environment that Spark ships to them.
    python: str | None = None
    environment: PathLike | None = None
    # A folder with the runner's jars, for a machine that cannot fetch them.
    jars: PathLike | None = None
    # Where Spark's log goes. By default it is kept only after a failure.
    log: PathLike | None = None

    def __post_init__(self) -> None:
        refuse_credentials(self.conf)
        if self.python and self.environment:
            raise UsageError("Give --python or --environment, not both.")
        if self.environment and not os.path.isfile(self.environment):
            raise UsageError(f"The packed environment {self.environment} does not exist.")
        # Spark unpacks other formats in a way that loses an environment's links.
        if self.environment and not os.fspath(self.environment).endswith((".tar.gz", ".tgz")):
            raise UsageError(f"The packed environment {self.environment} must be a .tar.gz file.")
        if self.conf.get("spark.submit.deployMode", "client") != "client":
            raise UsageError("Spark must run in client mode.")

    @property
    def is_local(self) -> bool:
        return bool(re.fullmatch(r"local(\[.*\])?", self.master or "local"))


def run_on_spark(
    sources: list[Source], job: Job, spark: Spark, workers: int | None, display: Display
) -> None:
    from .spark_setup import find_jars, find_spark, spark_environment

    home = find_spark()
    jars = find_jars(spark.jars, home, display.tell)
    cores = workers or _executor_cores(spark)
    tasks = plan_tasks(job, sources, 2 * cores)
    layout = tasks[0].layout
    launch = leave_sources(job, sources, 2 * cores)
    # Tasks take a second to start. On a cluster of unknown size, each file still needs one of its own.
    wanted = min(layout.files, 4 * cores) if spark.is_local else layout.files
    partitions = min(max(wanted, *layout.partitions), MAX_SPARK_PARTITIONS)
    with _scratch_folder() as scratch:
        launcher = _write_launcher(scratch, spark, job)
        with quiet_beam():
            from .spark_job import write_job

            command = str(launcher) if spark.is_local else f"./{_LAUNCHER}"
            write_job(
                scratch / "job.jar",
                job,
                launch,
                1 if spark.is_local else min(partitions, 1000),
                command,
                cores,
            )
        submit = [str(home / "bin/spark-submit"), *_options(spark, cores, partitions, launcher, jars)]
        submit += ["--class", "org.apache.beam.runners.spark.SparkPipelineRunner", str(scratch / "job.jar")]
        log = Path(spark.log).absolute() if spark.log else scratch / "spark.log"
        display.start(job, tasks, "Starting Spark")
        status = _follow(
            submit, spark_environment(home, spark.is_local), log, MarkerWatch(job, tasks, display), display
        )
        if status or not is_published(job.output, layout.build_id):
            raise _explain_failure(log, scratch, job)


def _executor_cores(spark: Spark) -> int:
    named = re.match(r"local\[(\d+)", spark.master or "")
    cores = named[1] if named else spark.conf.get("spark.executor.cores", "")
    return int(cores) if cores.isdecimal() and int(cores) else count_cores()


def _options(spark: Spark, cores: int, partitions: int, launcher: Path, jars: list[Path]) -> list[str]:
    conf = {"spark.default.parallelism": str(partitions), "spark.ui.enabled": "false"}
    lists = {"spark.jars": list(map(str, jars))}
    if spark.is_local:
        conf |= {"spark.driver.bindAddress": "127.0.0.1", "spark.driver.host": "127.0.0.1"}
        # The one JVM is also every executor.
        conf["spark.driver.memory"] = f"{1024 + 512 * cores}m"
    else:
        lists["spark.files"] = [str(launcher)]
        if spark.environment:
            lists["spark.archives"] = [f"{Path(spark.environment).absolute().as_uri()}#{_ENVIRONMENT}"]
    conf |= spark.conf
    options = [f"--conf={key}={value}" for key, value in conf.items() if key not in lists]
    for key, ours in lists.items():
        options.append(f"--{key.removeprefix('spark.')}={','.join(filter(None, [*ours, conf.get(key)]))}")
    # Plain local[N] never tries a task again.
    master = f"local[{cores},4]" if spark.is_local and "," not in (spark.master or "") else spark.master
    return [f"--master={master}", "--deploy-mode=client", "--name=c4forge", *options]


@contextlib.contextmanager
def _scratch_folder() -> Iterator[Path]:
    """It stays after a failure, for the log in it."""
    scratch = Path(tempfile.mkdtemp(prefix="c4forge-spark-"))
    has_failed = False
    try:
        yield scratch
    except BuildError:
        has_failed = True
        raise
    finally:
        shutil.rmtree(scratch / _ENVIRONMENT if has_failed else scratch, ignore_errors=True)


def _write_launcher(scratch: Path, spark: Spark, job: Job) -> Path:
    """Beam discards a worker's output, so its errors go to the first folder that the executor sees."""
    python = spark.python or sys.executable
    if spark.environment:
        python = f"{scratch if spark.is_local else '.'}/{_ENVIRONMENT}/bin/python"
        if spark.is_local:
            (scratch / _ENVIRONMENT).mkdir()
            subprocess.run(["tar", "-xf", spark.environment, "-C", scratch / _ENVIRONMENT], check=True)
    folders = shlex.join([str(scratch), job.work.own.location, "."])
    launcher = scratch / _LAUNCHER
    launcher.write_text(
        f'#!/bin/sh\nfor folder in {folders}; do [ -w "$folder" ] && break; done\n'
        f'exec 2>>"$folder/{_WORKER_ERRORS}"\n'
        f'exec {shlex.quote(python)} -P -m {__package__}.spark_worker "$@"\n'
    )
    launcher.chmod(0o755)
    return launcher


def _follow(
    command: list[str], env: Mapping[str, str], log: Path, watch: MarkerWatch, display: Display
) -> int:
    with open(log, "wb") as output, open(log, errors="replace") as written:
        process = subprocess.Popen(
            ["sh", "-c", _LIFELINE, "sh", *command],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=env,
            process_group=0,
        )
        try:
            while process.poll() is None:
                watch.look()
                news = written.read()
                # Spark would try again, and this kind of failure does not pass.
                if isinstance(find_tagged(news), UsageError):
                    return 1
                if "Initial job has not accepted any resources" in news:
                    display.tell("Waiting: the cluster has no free executor for this job.")
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(0.25)
            return process.returncode
        finally:
            _end_group(process)


def _end_group(process: subprocess.Popen[bytes]) -> None:
    """Spark gets a moment to tell its master, which then stops the executors."""
    assert process.stdin
    process.stdin.close()
    try:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(5)
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _explain_failure(log: Path, scratch: Path, job: Job) -> BuildError:
    text, where = log.read_text(errors="replace"), f"Spark's log is {log}."
    if error := find_tagged(text):
        return type(error)(f"{error} {where}")
    for folder in (scratch, job.work.own.location):
        errors = Path(folder, _WORKER_ERRORS)
        if "Process died with exit code" in text and errors.is_file() and errors.stat().st_size:
            cause = errors.read_text(errors="replace").strip().splitlines()[-1]
            advice = "Name one that has c4forge with --python, or ship one with --environment."
            return UsageError(f"An executor could not start its Python: {cause}. {advice} {where}")
    python = re.findall(r"^(?:\w+\.)*\w*Error: .*", text, re.MULTILINE)
    java = re.findall(r"^(?:Caused by: |Exception in thread |Error: ).*", text, re.MULTILINE)
    cause = (python or java or ["it gave no cause"])[-1]
    return BuildError(f"The Spark job failed: {cause:.500}. Run the same command to resume. {where}")
