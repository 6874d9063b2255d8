"""A build on this machine."""

import contextlib
import fcntl
import gc
import logging
import os
from collections.abc import Iterator

from ..crawl.inputs import Source
from ..errors import UsageError
from ..job import Settings, plan_tasks
from ..storage import Folder
from .display import Display
from .memory import check_keys_fit
from .pool import Pool

PARTITIONS_PER_WORKER = 4


def count_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_locally(sources: list[Source], settings: Settings, workers: int, display: Display) -> None:
    with Pool(min(workers, len(sources)), display.advance) as pool:
        check_keys_fit(sources, settings.recipe, pool)
        tasks = plan_tasks(sources, settings, PARTITIONS_PER_WORKER * pool.size)
        display.start(tasks)
        with quiet_beam():
            from .beam_steps import run_in_pool

            run_in_pool(tasks, pool, display)


@contextlib.contextmanager
def claim(folder: Folder) -> Iterator[None]:
    """Keeps other builds out of a folder. The lock goes with the process, however that ends."""
    try:
        os.makedirs(folder.location, exist_ok=True)
        handle = os.open(folder.location, os.O_RDONLY)
    except OSError as error:
        raise UsageError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"Another build is writing to {folder}. Wait for it to end.") from None
        try:
            yield
        finally:
            folder.delete_if_empty()
    finally:
        os.close(handle)


@contextlib.contextmanager
def quiet_beam() -> Iterator[None]:
    """Loads Beam, and keeps its log off the screen unless the caller has set up logging."""
    silence = logging.NullHandler()
    logging.root.addHandler(silence)
    try:
        # Importing Beam makes many objects and no garbage.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            import apache_beam  # noqa: F401
        finally:
            if was_collecting:
                gc.enable()
        yield
    finally:
        logging.root.removeHandler(silence)
