"""Step 1 of a recipe: from an archive to batches of pages."""

import dataclasses
import datetime
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from ..corpus.manifest import Input
from ..errors import UsageError
from ..fates import Fate
from ..recipe import Recipe
from ..rules.tidy import tidy_pages
from ..text.kernel import Ints
from ..text.texts import Texts, arrow_numbers
from .records import ReadLog, RecordReader, Records
from .source import Source

# Older than any date, so that a dated capture always wins.
UNDATED = -(2**62)
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_MICROSECOND = datetime.timedelta(microseconds=1)


@dataclasses.dataclass
class Pages:
    records: Records
    texts: Texts
    # Microseconds since 1970.
    times: Ints
    fates: Ints
    bad_bytes: int

    def moment(self, page: int) -> datetime.datetime | None:
        return None if self.times[page] == UNDATED else _EPOCH + int(self.times[page]) * _MICROSECOND

    def timestamps(self, chosen: Ints) -> pa.TimestampArray:
        times = self.times[chosen]
        return arrow_numbers(times, pa.timestamp("us", "UTC"), valid=times != UNDATED)


def read_pages(
    source: Source, recipe: Recipe, log: ReadLog, on_offset: Callable[[int], None] = lambda _: None
) -> Iterator[Pages]:
    with source.open() as file:
        source.check_is_archive(file)
        for records in RecordReader(recipe.max_record_bytes, log).read(file, on_offset):
            texts, fates, bad_bytes = tidy_pages(records.bodies, recipe)
            if recipe.require_date and "" in records.dates:
                fates[(fates == Fate.KEPT) & [not date for date in records.dates]] = Fate.NO_DATE
            fates[records.oversize] = Fate.OVERSIZE_RECORD
            times = np.array([_microseconds(date) for date in records.dates], np.int64)
            yield Pages(records, texts, times, fates, bad_bytes)
    if not log.text_records and not log.damaged_places:
        held = ", ".join(f"{count:,} {kind}" for kind, count in log.other_records.most_common())
        raise UsageError(
            f"{source.location} has no text records, only {held}. "
            "WET files hold `conversion` records; WAT and WARC files do not."
        )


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


def _microseconds(date: str) -> int:
    try:
        moment = datetime.datetime.fromisoformat(date.upper())
        moment = moment.astimezone(datetime.UTC) if moment.tzinfo else moment.replace(tzinfo=datetime.UTC)
    except (ValueError, OverflowError):
        return UNDATED
    return (moment - _EPOCH) // _MICROSECOND
