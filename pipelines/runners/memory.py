"""Refuses a local build whose keys would not fit in memory, before it has run for hours."""

import contextlib
import math
import os
from pathlib import Path
from typing import NamedTuple

from ..build.exchange import KeyExchange
from ..build.job import Job
from ..build.tasks import expected_key_bytes, outside_bytes
from ..errors import UsageError
from ..inputs.reader import read_records
from ..inputs.records import ReadLog
from ..inputs.source import Source
from ..steps.core.page_log import PageLog
from ..steps.core.run import run_steps
from .pool import Pool

# Each key is held once, and a crawl full of repeats adds nearly as much in duplicates.
COPIES = 2
WORKER_BYTES = 400 * 10**6
SAMPLED_FILES = 4
SAMPLED_BYTES_A_FILE = 16 * 2**20
# Even prose gives no more keys than so many times the usual estimate.
_SAFETY_FACTOR = 6


def machine_memory() -> int:
    """The physical memory, or the container's limit if that is lower."""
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
        if log.inflated_bytes >= SAMPLED_BYTES_A_FILE:
            break
    return KeySample(exchange.key_bytes, offsets[-1])


def check_keys_fit(sources: list[Source], job: Job, pool: Pool) -> None:
    size = sum(source.weight for source in sources)
    memory = machine_memory()
    room = max(memory - (pool.size + 1) * WORKER_BYTES, memory // 4)
    room -= min(sum(map(outside_bytes, job.passes)), room // 2)
    usual = max(expected_key_bytes(job.recipe, one_pass, size) for one_pass in job.passes)
    if _SAFETY_FACTOR * COPIES * usual <= room:
        return

    chosen = sources[:: math.ceil(len(sources) / SAMPLED_FILES)]
    futures = [pool.submit(sample_keys, source) for source in chosen]
    samples: list[KeySample] = [future.result() for future in futures]
    key_bytes = sum(sample.key_bytes for sample in samples)
    sampled_bytes = sum(sample.input_bytes for sample in samples)
    needed = size * COPIES * key_bytes // max(sampled_bytes, 1)
    if needed > room:
        raise UsageError(
            f"Deduplicating {size / 1e9:,.1f} GB of input needs about {needed / 1e9:,.1f} GB of memory, "
            f"going by a sample, and this machine has {room / 1e9:,.1f} GB for it. Build from at most "
            f"{size * room / needed / 1e9:,.1f} GB, use a larger machine, or add --runner spark."
        )
