"""Looks up a few pages of frozen corpora. The index has no offsets for them, so their files are searched."""

import contextlib
from collections.abc import Callable, Iterable

from ..corpus.url_index import Place
from ..inputs.records import Records
from .files import PageFile, UnreadableFileError


class FrozenPages:
    """Holds the frozen pages that were read, and stops searching when it has used up its budget."""

    def __init__(self, file_of: Callable[[int], PageFile], budget_bytes: int) -> None:
        self._file_of = file_of
        self._bytes_left = budget_bytes
        self._records: dict[Place, Records | None] = {}

    def fetch(self, places: Iterable[Place]) -> None:
        """Read some pages, with one pass over each of their files. The files named first are read first."""
        pages_by_file: dict[int, set[int]] = {}
        for place in places:
            if place not in self._records:
                self._records[place] = None
                pages_by_file.setdefault(place.file, set()).add(place.page)
        for number, pages in pages_by_file.items():
            with contextlib.suppress(UnreadableFileError):
                self._fetch_from(number, sorted(pages))

    def record(self, place: Place) -> Records | None:
        """Return None if the page's file is gone or has changed, or if the page lies too deep in it."""
        self.fetch([place])
        return self._records[place]

    def _fetch_from(self, number: int, pages: list[int]) -> None:
        file = self._file_of(number)
        in_reach = [page for page in pages if file.bytes_to_scan(page) <= self._bytes_left]
        if not in_reach:
            return
        records = file.read(in_reach)
        self._bytes_left -= file.bytes_to_scan(in_reach[-1])
        for page, record in zip(in_reach, records, strict=True):
            self._records[Place(number, page)] = record
