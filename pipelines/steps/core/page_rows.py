"""Rows about the pages of one file, of which there may be too many to hold as they are.

A file of a million copies has a duplicate and a cut for each of its sentences. Such rows differ little from
one another, so all but the latest are held compressed, and they are read a chunk at a time.
"""

import itertools
from collections.abc import Iterator
from compression import zstd
from typing import NamedTuple

import numpy as np

from ...text.rows import Rows, RowType, bytes_of, join_rows, pick_rows

# Most files have fewer rows than this, and so pay nothing for compression.
CHUNK_ROWS = 2**20
_LAST_PAGE = 2**32 - 1


class Chunk(NamedTuple):
    lowest_page: int
    highest_page: int
    compressed: bytes


class StoredRows(NamedTuple):
    """The form in which the rows are staged."""

    chunks: tuple[Chunk, ...] = ()
    latest: bytes = b""


class PageRows:
    """A growing list of rows of one type, which has a field `page`."""

    def __init__(self, kind: RowType, stored: StoredRows | None = None) -> None:
        stored = stored or StoredRows()
        self.kind = kind
        self._chunks = list(stored.chunks)
        self._latest = [np.frombuffer(stored.latest, kind)]
        self._latest_count = len(self._latest[0])
        self._last_opened: tuple[Chunk, Rows] | None = None

    @staticmethod
    def of(rows: Rows) -> PageRows:
        result = PageRows(rows.dtype)
        result.add(rows)
        return result

    def add(self, rows: Rows) -> None:
        self._latest.append(rows)
        self._latest_count += len(rows)
        if self._latest_count >= CHUNK_ROWS:
            self._compress_latest()

    def stored(self) -> StoredRows:
        return StoredRows(tuple(self._chunks), self._joined_latest().tobytes())

    def rows(self) -> Rows:
        """Return all the rows at once."""
        return join_rows(self.kind, self.parts())

    def parts(self, first_page: int = 0, last_page: int = _LAST_PAGE) -> Iterator[Rows]:
        """Yield the rows as they were added, in parts. A part with none of these pages may be left out."""
        for chunk in self._chunks:
            if chunk.lowest_page <= last_page and first_page <= chunk.highest_page:
                yield self._open(chunk)
        if self._latest_count:
            yield self._joined_latest()

    def in_page_order(self) -> Iterator[Rows]:
        """Yield the rows in parts, by page. Those of one page stay in the order in which they were added."""
        ends = sorted({chunk.highest_page + 1 for chunk in self._chunks})
        for start, end in itertools.pairwise([0, *ends, _LAST_PAGE]):
            parts = self.parts(start, end - 1)
            rows = join_rows(self.kind, (_between(part, start, end) for part in parts))
            yield pick_rows(rows, np.argsort(rows["page"], kind="stable"))

    def _joined_latest(self) -> Rows:
        if len(self._latest) > 1:
            self._latest = [join_rows(self.kind, self._latest)]
            # Every part is then read-only, so a kernel is compiled for only one type of them.
            self._latest[0].flags.writeable = False
        return self._latest[0]

    def _compress_latest(self) -> None:
        rows = self._joined_latest()
        for start in range(0, len(rows), CHUNK_ROWS):
            part = rows[start : start + CHUNK_ROWS]
            compressed = zstd.compress(bytes_of(part), level=1)
            self._chunks.append(Chunk(int(part["page"].min()), int(part["page"].max()), compressed))
        self._latest = [np.frombuffer(b"", self.kind)]
        self._latest_count = 0

    def _open(self, chunk: Chunk) -> Rows:
        # One batch after another asks for the same chunk.
        if not self._last_opened or self._last_opened[0] is not chunk:
            self._last_opened = chunk, np.frombuffer(zstd.decompress(chunk.compressed), self.kind)
        return self._last_opened[1]


def _between(rows: Rows, start_page: int, end_page: int) -> Rows:
    is_inside = (rows["page"] >= start_page) & (rows["page"] < end_page)
    return rows if is_inside.all() else np.compress(is_inside, rows)
