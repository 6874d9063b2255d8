"""Starts the pool, checks that the build can succeed, and runs its graph."""

from ...build.job import Job
from ...build.launch import check_access, first_packets
from ...build.tasks import plan_tasks
from ...inputs.source import Source
from ..display import Display
from ..quiet import quiet_beam
from ..tuning import PARTITIONS_PER_WORKER
from .head_start import start_first_groups
from .memory import check_keys_fit
from .pool import Pool


def run_locally(sources: list[Source], job: Job, workers: int, display: Display) -> None:
    # The pool starts first, so that its workers load their code while this process loads Beam.
    with Pool(min(workers, len(sources) + len(job.frozen_files)), job, display.advance) as pool:
        check_keys_fit(sources, job, pool)
        tasks = plan_tasks(job, sources, PARTITIONS_PER_WORKER * pool.size)
        if not (job.output.is_local and job.work.root.is_local):
            pool.submit(check_access, sources[0]).result()
        display.start(job, tasks, "Starting (a first run compiles the kernels)")
        packets = first_packets(job, tasks)
        head_start = start_first_groups(job, packets, pool)
        with quiet_beam():
            from .executor import run_in_pool

            run_in_pool(job, packets, head_start, pool, display)
