"""Draws a random sample of pages from some files, in bounded memory.

Each page gets a random rank from the hash of its content, and the sample is the pages with the best ranks. So
every page that is read has the same chance, whichever file it is in and wherever in that file.
"""

import heapq
import random
from collections.abc import Container, Iterator
from typing import NamedTuple

import mmh3
import numpy as np
from tqdm import tqdm

from ..inputs.reader import read_records, summarize
from ..inputs.records import ReadLog
from ..inputs.source import Source
from ..notices import notify
from ..recipes.recipe import Recipe
from ..steps.core import Batch
from ..steps.core.page_log import PageLog
from ..steps.core.run import run_steps
from .lines import words_of

# The most text in one sample.
MAX_SAMPLE_BYTES = 2**30
# Of files that are larger than this in all, as stored, only a part is read.
MAX_READ_BYTES = 8 * 2**30
# Opening a file for less than this would be a waste.
_MIN_BYTES_OF_A_FILE = 4 * 2**20


class _Entry(NamedTuple):
    # The highest is the best.
    rank: int
    text: bytes


class Sample:
    """The pages with the best ranks so far. Each is kept as its words, with one space between them."""

    def __init__(self, max_pages: int, seed: int, left_out: Container[bytes] = ()) -> None:
        self._max_pages = max_pages
        self._seed = seed
        self._left_out = left_out
        self._heap: list[_Entry] = []
        self._bytes = 0
        # The rank of the best page that had to make room. No worse page can be in the sample.
        self._floor = -1
        self.texts: set[bytes] = set()
        self.pages_read = 0
        self.pages_left_out = 0

    def best_first(self) -> list[bytes]:
        return [entry.text for entry in sorted(self._heap, reverse=True)]

    def add(self, pages: Batch, recipe: Recipe) -> None:
        """Offer some pages as they were read. HTML is extracted only if its page has a chance."""
        self.pages_read += len(pages)
        ranks = [mmh3.mmh3_x64_128_uintdigest(body, self._seed) for body in pages.text.views()]
        rank_of = dict(zip(pages.numbers.tolist(), ranks, strict=True))
        candidates = pages.subset(np.flatnonzero([rank > self._floor for rank in ranks]))
        extracted = run_steps(recipe.placed_steps, candidates)
        for number, text in zip(extracted.numbers.tolist(), extracted.text.views(), strict=True):
            if rank_of[number] > self._floor:
                self._add_entry(_Entry(rank_of[number], b" ".join(words_of(bytes(text)))))

    def _add_entry(self, entry: _Entry) -> None:
        if entry.text in self._left_out:
            self.pages_left_out += 1
            return
        if not entry.text or entry.text in self.texts:
            return
        heapq.heappush(self._heap, entry)
        self.texts.add(entry.text)
        self._bytes += len(entry.text)
        while len(self._heap) > self._max_pages or self._bytes > MAX_SAMPLE_BYTES:
            worst = heapq.heappop(self._heap)
            self.texts.remove(worst.text)
            self._bytes -= len(worst.text)
            self._floor = worst.rank


def _total_weight(sources: list[Source]) -> int:
    return sum(source.weight for source in sources)


def read_pages(
    sources: list[Source], recipe: Recipe, seed: int, label: str, progress: bool
) -> Iterator[Batch]:
    """Yield the pages of the files. If those are too large, yield the same share of each."""
    parts = _parts_to_read(sources, seed)
    if _total_weight(sources) > MAX_READ_BYTES:
        notify(
            f"The {label} inputs have {_total_weight(sources) / 2**30:,.1f} GiB, so pages are drawn from the "
            f"beginnings of {len(parts):,} of {len(sources):,} files, {MAX_READ_BYTES >> 30} GiB in all."
        )
    total = sum(size for _, size in parts)
    # With None, tqdm shows a bar only on a terminal.
    is_hidden = None if progress else True
    with tqdm(
        desc=f"Reading {label}", total=total, unit="B", unit_scale=True, leave=False, disable=is_hidden
    ) as bar:
        for source, size in parts:
            done = bar.n
            for pages, offset in _read_beginning(source, size, recipe):
                yield pages
                bar.update(done + min(offset, size) - bar.n)


def _parts_to_read(sources: list[Source], seed: int) -> list[tuple[Source, int]]:
    """Return the files to read, each with a number of its bytes."""
    share = MAX_READ_BYTES / max(1, _total_weight(sources))
    bytes_left = MAX_READ_BYTES
    parts = []
    for source in random.Random(seed).sample(sources, len(sources)):
        size = min(source.weight, max(int(share * source.weight), _MIN_BYTES_OF_A_FILE))
        parts.append((source, size))
        bytes_left -= size
        if bytes_left < 0:
            break
    return parts


def _read_beginning(source: Source, size: int, recipe: Recipe) -> Iterator[tuple[Batch, int]]:
    """Yield batches, each with the offset that reading has reached, until that is past `size`."""
    log = ReadLog()
    offset = 0

    def note_offset(reached: int) -> None:
        nonlocal offset
        offset = reached

    for records in read_records(source, recipe.options, log, note_offset):
        yield recipe.batch_of_records(records, 0, PageLog()).usable_pages, offset
        if size < source.weight and offset >= size:
            break
    for place in summarize(source, log).describe_damage():
        notify(f"Damage was skipped. {place}")
