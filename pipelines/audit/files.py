"""Reads pages by their numbers from a file of the manifest: an input, or a file of a frozen corpus."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import BuildError, MissingExtraError
from ..inputs.formats import Format, format_of
from ..inputs.inputs import Inputs, look_up
from ..inputs.reader import read_records, reread_record
from ..inputs.records import ReadLog, ReadOptions, Records
from ..inputs.source import Source, open_pages
from ..inputs.summary import Input, location_of_text_file
from ..storage import absolute, scheme_of
from ..text.kernel import Ints
from ..text.texts import Texts


class UnreadableFileError(Exception):
    """The file is gone, or is not as it was in the build."""


@contextlib.contextmanager
def _as_unreadable() -> Iterator[None]:
    try:
        yield
    except MissingExtraError:
        raise
    except (BuildError, OSError, pa.ArrowInvalid) as error:
        raise UnreadableFileError from error


def size_of(location: str) -> int | None:
    return look_up(Inputs.of(location).list_files())[0].size


def modified_at(location: str) -> float | None:
    """Return when a local file was last written, or None if the file is not local."""
    return None if scheme_of(location) else os.path.getmtime(location)


@dataclasses.dataclass(frozen=True)
class PageFile:
    """A file of the manifest, and the options with which the build read it."""

    summary: Input
    options: ReadOptions
    # If it is local and was modified after this time, its pages may have other numbers by now.
    built_at: float | None = None

    def text_file_of(self, page: int) -> str | None:
        """Return the location of a page that is a .txt file of its own, if the manifest tells which it is."""
        if not self._text_file_numbers:
            return None
        file = self.summary
        return location_of_text_file(file.path, file.text_files, self._text_file_numbers[page])

    @functools.cached_property
    def _text_file_numbers(self) -> list[int]:
        """The files of a bundle that were pages. It is empty if not all the damaged ones are listed."""
        damaged = {damage.offset for damage in self.summary.damage}
        if len(damaged) < self.summary.damaged_places:
            return []
        return [number for number in range(len(self.summary.text_files)) if number not in damaged]

    def scan(self, pages: Ints) -> Iterator[tuple[Records, list[int]]]:
        """Read the file once, up to the last of some sorted pages. Yield each batch with its wanted rows.

        It may raise an `UnreadableFileError` at any point, and what it has yielded is then not to be trusted.
        """
        file = self.summary
        log = ReadLog()
        first_page = 0
        with _as_unreadable():
            self._check_unchanged()
            source = Source(absolute(file.path), file.name, text_files=file.text_files)
            for records in read_records(source, self._lean_options, log):
                start, end = np.searchsorted(pages, [first_page, first_page + records.size])
                yield records, (pages[start:end] - first_page).tolist()
                first_page += records.size
                # The size of a bundle of .txt files is known only at its end.
                if end == len(pages) and not file.text_files:
                    return
        if (first_page, log.file_bytes) != (file.records, file.bytes):
            raise UnreadableFileError

    def read(self, pages: Sequence[int]) -> list[Records]:
        """Return a record for each of a few sorted pages, or raise an `UnreadableFileError`."""
        if self._row_groups is None:
            batches = self.scan(np.array(pages))
            return [_alone(records, row) for records, rows in batches for row in rows]
        return [self._read_row(self._row_groups, page) for page in pages]

    def bytes_to_scan(self, last_page: int) -> int:
        """Estimate how much `read` must inflate in order to get to a page."""
        if self._row_groups is not None:
            return 0
        file = self.summary
        return file.inflated_bytes * (last_page + 1) // max(file.records, 1)

    @property
    def _lean_options(self) -> ReadOptions:
        return dataclasses.replace(self.options, columns=())

    def _check_unchanged(self) -> None:
        file = self.summary
        if file.text_files:
            return
        if size_of(file.path) not in (None, file.bytes):
            raise UnreadableFileError
        if self.built_at and (modified_at(absolute(file.path)) or 0) > self.built_at:
            raise UnreadableFileError

    @functools.cached_property
    def _row_groups(self) -> Ints | None:
        """The first page of each row group, or None unless this is Parquet with a page for every row."""
        file = self.summary
        if file.text_files or file.is_archive or file.damaged_places:
            return None
        location = absolute(file.path)
        with _as_unreadable():
            self._check_unchanged()
            with open_pages(location) as content:
                if format_of(content, location) != Format.PARQUET:
                    return None
                metadata = pq.read_metadata(content)
        if metadata.num_rows != file.records:
            raise UnreadableFileError
        sizes = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
        return np.cumsum([0, *sizes[:-1]])

    def _read_row(self, row_groups: Ints, page: int) -> Records:
        group = int(np.searchsorted(row_groups, page, side="right")) - 1
        row = page - int(row_groups[group])
        with _as_unreadable():
            record = reread_record(absolute(self.summary.path), group, row, self._lean_options)
        if record is None:
            raise UnreadableFileError
        return _alone(record, 0)


def _alone(records: Records, row: int) -> Records:
    """Return one record with a copy of its body, so that it does not keep the whole batch in memory."""
    record = records.part(row, row + 1)
    return dataclasses.replace(record, bodies=Texts.of_bytes(record.bodies.views()))
