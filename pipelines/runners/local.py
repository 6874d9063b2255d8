"""A build on this machine."""

import os

from ..crawl.source import Source
from ..job import Settings, plan_tasks
from .display import Display
from .memory import check_keys_fit
from .pool import Pool
from .quiet import quiet_beam

PARTITIONS_PER_WORKER = 4


def count_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_locally(sources: list[Source], settings: Settings, workers: int, display: Display) -> None:
    with Pool(min(workers, len(sources)), display.advance) as pool:
        check_keys_fit(sources, settings.recipe, pool)
        tasks = plan_tasks(sources, settings, PARTITIONS_PER_WORKER * pool.size)
        if not (settings.output.is_local and settings.work.root.is_local):
            pool.submit("stages.check:check_access", settings, sources[0]).result()
        display.start(tasks, "Starting (a first run compiles the kernels)")
        with quiet_beam():
            from .beam_steps import run_in_pool

            run_in_pool(tasks, pool, display)
