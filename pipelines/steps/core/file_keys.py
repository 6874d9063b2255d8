"""Collects the keys of one file, and resolves them among themselves before any travels."""

from typing import NamedTuple

import numpy as np

from ...errors import UsageError
from ...text.rows import Rows, join_rows
from .batch import Batch
from .file_answers import merge_duplicates
from .keys import DUPLICATE, Resolved, resolve_keys
from .page_rows import PageRows
from .run import key_rows, resolver_of
from .step import CorpusStep

# A worker holds the keys of one file. A WET file of Common Crawl has a few million at most.
MAX_KEYS = 50_000_000
# Keys are resolved whenever so many have come, so that a file full of copies never holds them all.
KEYS_AT_ONCE = 2**20


class ReducedKeys(NamedTuple):
    """The keys that are originals within a file, and the duplicates of those."""

    originals: Rows
    duplicates: PageRows


class KeyCollector:
    """Takes one step's keys from each batch of a file. A line on a million pages then sends only one key."""

    def __init__(self, step: CorpusStep, location: str) -> None:
        self.step = step
        self.location = location
        self.key_bytes = 0
        self.key_count = 0
        self._waiting: list[Rows] = []
        self._waiting_count = 0
        self._originals: list[Rows] = []
        self._duplicates = PageRows(DUPLICATE)

    def add(self, pages: Batch) -> None:
        keys = key_rows(self.step, pages)
        self.key_bytes += keys.nbytes
        self.key_count += len(keys)
        if self.key_count > MAX_KEYS:
            raise UsageError(
                f"{self.location} is over the limit of {MAX_KEYS:,} keys in one file. {self.step.name} makes "
                "one for each page, line or other piece that it compares. Divide the file."
            )
        self._waiting.append(keys)
        self._waiting_count += len(keys)
        if self._waiting_count >= KEYS_AT_ONCE:
            self._resolve_waiting()

    def finish(self) -> ReducedKeys:
        """Return the result. At least one batch must have been added."""
        if self._waiting:
            self._resolve_waiting()
        if len(self._originals) == 1:
            return ReducedKeys(self._originals.pop(), self._duplicates)
        rest = self._resolve(self._originals)
        return ReducedKeys(rest.originals, merge_duplicates(self._duplicates, rest.duplicates))

    def _resolve_waiting(self) -> None:
        reduced = self._resolve(self._waiting)
        self._waiting_count = 0
        self._originals.append(reduced.originals)
        self._duplicates.add(self.step.needed_duplicates(reduced.duplicates))

    def _resolve(self, parts: list[Rows]) -> Resolved:
        """Resolve these keys among themselves, and empty the list."""
        keys = join_rows(parts[0].dtype, parts)
        parts.clear()
        return resolve_keys(keys, np.zeros(len(keys), np.int64), resolver_of(self.step))
