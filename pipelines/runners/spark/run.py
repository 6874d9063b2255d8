"""Prepares a Spark job, submits it and waits for it."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ...build.job import Job
from ...build.launch import leave_sources
from ...build.tasks import Layout, plan_tasks
from ...corpus.publish import is_published
from ...errors import BuildError
from ...inputs.source import Source
from ..display import Display
from ..quiet import quiet_beam
from ..tuning import SPARK_PARTITIONS_PER_CORE, count_cores
from .installation import find_jars, find_spark, spark_environment
from .launcher import last_worker_error, write_launcher
from .markers import MarkerWatch
from .options import ENVIRONMENT_FOLDER, Spark, submit_options
from .process import explain_failure, run_spark_submit

MAX_SPARK_PARTITIONS = 20_000
_LOCAL_TASKS_PER_CORE = 4
_MAX_ACCESS_CHECKS = 1000
_MAIN_CLASS = "org.apache.beam.runners.spark.SparkPipelineRunner"


def run_on_spark(
    sources: list[Source], job: Job, spark: Spark, workers: int | None, display: Display
) -> None:
    home = find_spark()
    jars = find_jars(spark.jars, home, display.tell)
    cores = workers or spark.executor_cores or count_cores()
    min_partitions = SPARK_PARTITIONS_PER_CORE * cores
    tasks = plan_tasks(job, sources, min_partitions)
    layout = tasks[0].layout
    launch = leave_sources(job, sources, min_partitions)
    if not spark.is_local:
        job.prepared.leave_files_for_workers()
    partitions = _count_spark_partitions(spark, layout, cores)

    with _scratch_folder() as scratch:
        launcher = write_launcher(scratch, spark, job)
        job_jar = scratch / "job.jar"
        with quiet_beam():
            from .job_jar import write_job_jar

            write_job_jar(
                job_jar,
                job,
                launch,
                access_checks=1 if spark.is_local else min(partitions, _MAX_ACCESS_CHECKS),
                # On a cluster, Spark copies the launcher into each executor's working folder.
                worker_command=str(launcher) if spark.is_local else f"./{launcher.name}",
                workers_per_executor=cores,
            )
        options = submit_options(spark, cores, partitions, launcher, jars)
        command = [str(home / "bin/spark-submit"), *options, "--class", _MAIN_CLASS, str(job_jar)]
        environment = spark_environment(home, spark.is_local)
        log = Path(spark.log).absolute() if spark.log else scratch / "spark.log"

        display.start(job, tasks, "Starting Spark")
        watch = MarkerWatch(job, tasks, display)
        has_succeeded = run_spark_submit(command, environment, log, watch.look, display.tell)
        if not has_succeeded or not is_published(job.output, layout.build_id):
            raise explain_failure(log, last_worker_error(scratch, job))


def _count_spark_partitions(spark: Spark, layout: Layout, cores: int) -> int:
    """Return the number of Spark tasks into which each stage is divided."""
    # A cluster's size is unknown, so each file gets a task. Here a few are enough, as each takes a second.
    files = layout.files + layout.frozen_files
    for_files = min(files, _LOCAL_TASKS_PER_CORE * cores) if spark.is_local else files
    for_keys = max(layout.partitions)
    return min(max(for_files, for_keys), MAX_SPARK_PARTITIONS)


@contextlib.contextmanager
def _scratch_folder() -> Iterator[Path]:
    """Yield a temporary folder. After a failure it stays, because the log is in it."""
    scratch = Path(tempfile.mkdtemp(prefix="c4forge-spark-"))
    unwanted = scratch
    try:
        yield scratch
    except BuildError:
        unwanted = scratch / ENVIRONMENT_FOLDER
        raise
    finally:
        shutil.rmtree(unwanted, ignore_errors=True)
