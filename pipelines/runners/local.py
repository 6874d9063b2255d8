"""A build on this machine."""

import os

from ..build.job import Job
from ..build.launch import check_access
from ..build.tasks import plan_tasks
from ..inputs.source import Source
from .display import Display
from .memory import check_keys_fit
from .pool import Pool
from .quiet import quiet_beam

PARTITIONS_PER_WORKER = 4


def count_cores() -> int:
    return os.process_cpu_count() or 1


def run_locally(sources: list[Source], job: Job, workers: int, display: Display) -> None:
    with Pool(min(workers, len(sources)), job, display.advance) as pool:
        check_keys_fit(sources, job, pool)
        tasks = plan_tasks(job, sources, PARTITIONS_PER_WORKER * pool.size)
        if not (job.output.is_local and job.work.root.is_local):
            pool.submit(check_access, sources[0]).result()
        display.start(job, tasks, "Starting (a first run compiles the kernels)")
        with quiet_beam():
            from .pool_executor import run_in_pool

            run_in_pool(job, tasks, pool, display)
