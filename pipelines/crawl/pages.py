"""Step 1 of a recipe: from a file to batches of pages."""

import dataclasses
import datetime
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..corpus.manifest import Input
from ..fates import Fate
from ..recipe import Recipe
from ..rules.tidy import tidy_pages
from ..rules.urls import is_address
from ..text.kernel import Ints, Mask
from ..text.texts import Texts, arrow_numbers
from .archives import RecordReader
from .dates import UNDATED, microseconds, moment_at
from .extraction import extract_texts
from .formats import Format, format_of
from .json_lines import LineReader
from .parquet import ParquetReader
from .records import NO_URL_SCHEME, ReadLog, Records
from .source import Source, open_pages


class Record(NamedTuple):
    url: str
    date: str
    # One text, not yet tidied.
    body: Texts


@dataclasses.dataclass
class Pages:
    records: Records
    texts: Texts
    # Microseconds since 1970.
    times: Ints
    fates: Ints
    bad_bytes: int
    form: Format

    def count_without_url(self) -> int:
        if self.form == Format.ARCHIVE:
            return 0
        return sum(url.startswith(NO_URL_SCHEME) for url in self.records.urls)

    def are_captures(self) -> Mask:
        """Say which pages are a capture of their URL at some time. Other rows may well share a URL."""
        if self.form == Format.ARCHIVE:
            return np.ones(len(self.times), np.bool_)
        is_dated: Mask = self.times != UNDATED
        return is_address(self.records.urls) & is_dated

    def moment(self, page: int) -> datetime.datetime | None:
        return moment_at(int(self.times[page]))

    def timestamps(self, chosen: Ints) -> pa.TimestampArray:
        times = self.times[chosen]
        return arrow_numbers(times, pa.timestamp("us", "UTC"), valid=times != UNDATED)


def read_pages(
    source: Source, recipe: Recipe, log: ReadLog, on_offset: Callable[[int], None] = lambda _: None
) -> Iterator[Pages]:
    with source.open_pages() as file:
        form = source.find_format(file)
        for batch in _reader(form, source.location, recipe, log).read(file, on_offset):
            for records, faults in extract_texts(batch, source.location):
                texts, fates, bad_bytes = tidy_pages(records.bodies, recipe)
                if recipe.require_date and form == Format.ARCHIVE and "" in records.dates:
                    fates[(fates == Fate.KEPT) & [not date for date in records.dates]] = Fate.NO_DATE
                fates = np.where(faults == Fate.KEPT, fates, faults)
                times = np.array([microseconds(date) for date in records.dates], np.int64)
                yield Pages(records, texts, times, fates, bad_bytes, form)


def reread_page(location: str, offset: int, skip: int, recipe: Recipe) -> Record | None:
    """The record that a scan found in this place, or None if none begins there now."""
    with open_pages(location) as file:
        form = format_of(file)
        found = _reader(form, location, recipe, ReadLog()).find(file, offset, skip) if form else None
    if not found:
        return None
    records, _ = next(extract_texts(found, location))
    return Record(records.urls[0], records.dates[0], records.bodies)


def _reader(
    form: Format, location: str, recipe: Recipe, log: ReadLog
) -> RecordReader | LineReader | ParquetReader:
    if form == Format.ARCHIVE:
        return RecordReader(recipe.max_record_bytes, log)
    return (LineReader if form == Format.JSON_LINES else ParquetReader)(location, recipe, log)


def summarize(source: Source, log: ReadLog) -> Input:
    return Input(
        name=source.name,
        path=source.location,
        bytes=log.file_bytes if source.size is None else source.size,
        inflated_bytes=log.inflated_bytes,
        records=log.text_records,
        other_records=dict(log.other_records),
        damaged_places=log.damaged_places,
        damage=log.damage,
    )
