"""Refuses a local build whose keys would not fit in memory, before it has run for hours."""

import contextlib
import math
import os
from pathlib import Path
from typing import NamedTuple

from ...build.exchange import KeyExchange
from ...build.job import Job
from ...build.tasks import expected_key_bytes, outside_bytes
from ...errors import UsageError
from ...inputs.reader import read_records
from ...inputs.records import ReadLog
from ...inputs.source import Source
from ...steps.core.page_log import PageLog
from ...steps.core.run import run_steps
from .pool import Pool

# Each key is held once, and a crawl full of repeats adds nearly as much in duplicates.
KEY_COPIES = 2
WORKER_BYTES = 400 * 10**6
SAMPLED_FILES = 4
SAMPLED_BYTES_PER_FILE = 16 * 2**20
# Even prose gives no more keys than so many times the usual estimate.
_SAFETY_FACTOR = 6


def machine_memory() -> int:
    """Return the physical memory, or the container's limit if that is lower."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limits)


class KeySample(NamedTuple):
    key_bytes: int
    input_bytes: int


def sample_keys(job: Job, source: Source) -> KeySample:
    """Run all the steps on the start of a file, with no duplicates known, and measure the keys."""
    job.prepared.install_modules()
    log = ReadLog()
    offsets = [0]
    exchange = KeyExchange(source.location)
    for records in read_records(source, job.recipe.options, log, offsets.append):
        read = job.recipe.batch_of_records(records, first_page=0, log=PageLog())
        run_steps(job.recipe.placed_steps, read.usable_pages, exchange)
        if log.inflated_bytes >= SAMPLED_BYTES_PER_FILE:
            break
    return KeySample(exchange.key_bytes, offsets[-1])


def check_keys_fit(sources: list[Source], job: Job, pool: Pool) -> None:
    """Raise a `UsageError` if a sample shows that the keys need more memory than this machine has."""
    # A frozen corpus is taken to give as many keys as the same amount of input.
    input_bytes = sum(source.weight for source in (*sources, *(file.source for file in job.frozen_files)))
    available = _memory_for_keys(job, pool.size)
    usual_key_bytes = max(expected_key_bytes(job.recipe, one_pass, input_bytes) for one_pass in job.passes)
    if _SAFETY_FACTOR * KEY_COPIES * usual_key_bytes <= available:
        return

    sample = _sample_files(sources, pool)
    needed = input_bytes * KEY_COPIES * sample.key_bytes // max(sample.input_bytes, 1)
    if needed > available:
        largest_input = input_bytes * available / needed
        raise UsageError(
            f"Deduplicating {input_bytes / 1e9:,.1f} GB of input needs about {needed / 1e9:,.1f} GB of "
            f"memory, going by a sample, and this machine has {available / 1e9:,.1f} GB for it. Build from "
            f"at most {largest_input / 1e9:,.1f} GB, use a larger machine, or add --runner spark."
        )


def _memory_for_keys(job: Job, workers: int) -> int:
    """Return the memory that the processes themselves, and the hashes of the recipe's lists, leave."""
    memory = machine_memory()
    for_processes = (workers + 1) * WORKER_BYTES
    for_lists = sum(map(outside_bytes, job.passes))
    # Both estimates are generous, so neither may use up all of the memory.
    available = max(memory - for_processes, memory // 4)
    return available - min(for_lists, available // 2)


def _sample_files(sources: list[Source], pool: Pool) -> KeySample:
    stride = math.ceil(len(sources) / SAMPLED_FILES)
    futures = [pool.submit(sample_keys, source) for source in sources[::stride]]
    samples: list[KeySample] = [future.result() for future in futures]
    return KeySample(
        key_bytes=sum(sample.key_bytes for sample in samples),
        input_bytes=sum(sample.input_bytes for sample in samples),
    )
