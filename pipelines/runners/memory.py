"""Refuses a local build whose keys would not fit in memory, before it has run for hours."""

import contextlib
import os
from pathlib import Path

from ..crawl.source import Source
from ..errors import UsageError
from ..job import list_key_bytes, text_key_share
from ..recipe import Recipe
from .pool import Pool

# Each key is held once, and a crawl full of repeats adds nearly as much in losers.
COPIES = 2
WORKER_BYTES = 400 * 10**6
SAMPLED_FILES = 4


def machine_memory() -> int:
    """The physical memory, or the container's limit if that is lower."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limits)


def check_keys_fit(sources: list[Source], recipe: Recipe, pool: Pool) -> None:
    size, memory = sum(source.weight for source in sources), machine_memory()
    room = max(memory - (pool.size + 1) * WORKER_BYTES, memory // 4)
    room -= min(list_key_bytes(recipe), room // 2)
    # Even prose stays within a few times the usual share, so a small input needs no sample.
    if size * 6 * text_key_share(recipe) * COPIES <= room:
        return
    chosen = sources[:: -(-len(sources) // SAMPLED_FILES)]
    samples = [pool.submit("stages.estimate:sample_keys", source, recipe) for source in chosen]
    key_bytes, read = map(sum, zip(*(sample.result() for sample in samples), strict=True))
    needed = size * COPIES * key_bytes // max(read, 1)
    if needed > room:
        raise UsageError(
            f"Deduplicating {size / 1e9:,.1f} GB of input needs about {needed / 1e9:,.1f} GB of memory, "
            f"going by a sample, and this machine has {room / 1e9:,.1f} GB for it. Build from at most "
            f"{size * room / needed / 1e9:,.1f} GB, use a larger machine, or add --runner spark."
        )
