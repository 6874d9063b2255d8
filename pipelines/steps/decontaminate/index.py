"""The index of the evaluation files, which each machine builds once and its workers share.

The runs are spread over temporary files by the first bits of their hashes. Each file is sorted on its own.
"""

import array
import dataclasses
import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...errors import UsageError
from ...storage.mapped_arrays import Arrays, ArrayWriter, mapped_arrays
from ...text.kernel import Ints
from ...text.rows import Rows, pick_rows
from ...text.texts import Texts, as_array
from ..core.file_hashes import content_hash
from .bloom_filter import add_to_bloom_filter, empty_bloom_filter
from .evaluation_files import read_items
from .item_runs import RUN, hash_items
from .items import HEADER, Item
from .runs import RunTable

MAX_RUNS = 50_000_000
# A prompt may stand before thousands of items. A page that quotes it is listed with so many of each file.
MAX_ITEMS_PER_RUN = 16
MAX_COUNTED_FIELDS = 20
_BUCKET_BITS = 6


class IndexSettings(NamedTuple):
    files: tuple[str, ...]
    fields: tuple[str, ...]
    # The fewest and the most words in a run.
    shortest: int
    longest: int


class FieldCount(NamedTuple):
    field: str
    items: int
    too_short: int


class ItemPlace(NamedTuple):
    file: int
    field: str
    row: int
    number: int


@dataclasses.dataclass(frozen=True)
class EvaluationIndex:
    table: RunTable
    # For each file, the number of items in its largest fields.
    field_counts: list[list[FieldCount]]
    _arrays: Arrays

    def place_of(self, item: int) -> ItemPlace:
        arrays = self._arrays
        file = int(np.searchsorted(arrays["file_ends"], item, side="right"))
        field = int(arrays["item_fields"][item])
        start, end = arrays["field_offsets"][field : field + 2]
        name = arrays["field_names"][start:end].tobytes().decode()
        return ItemPlace(file, name, int(arrays["item_rows"][item]), int(arrays["item_numbers"][item]))


def open_index(settings: IndexSettings) -> EvaluationIndex:
    """Map the index of these files, and build it first if this machine does not have it."""
    hashes = list(map(content_hash, settings.files))
    build = functools.partial(_build, settings, hashes)
    arrays = mapped_arrays("evaluation-index", [settings, hashes], build)
    table = RunTable(settings.shortest, settings.longest, arrays["hashes"], arrays["items"], arrays["bloom"])
    counts = [[FieldCount(*count) for count in file] for file in json.loads(arrays["counts"].tobytes())]
    return EvaluationIndex(table, counts, arrays)


def _build(settings: IndexSettings, hashes: list[str], out: ArrayWriter) -> None:
    buckets = _Buckets(out.scratch)
    places = _Places()
    counts = []
    for location, expected_hash in zip(settings.files, hashes, strict=True):
        counts.append(_add_file(location, settings, places, buckets))
        if content_hash(location) != expected_hash:
            raise UsageError(f"{location} changed while it was being read. Run the command again.")
    places.write(out)
    out.append("counts", as_array(json.dumps(counts).encode()))

    # Each run adds its own hash, and that of its beginning.
    bloom_filter = empty_bloom_filter(2 * buckets.run_count)
    for runs in buckets.sorted_runs():
        runs = _first_items_of_each_run(runs, np.array(places.file_ends))
        out.append("hashes", runs["hash"])
        out.append("items", runs["item"])
        for field in ("hash", "beginning"):
            add_to_bloom_filter(bloom_filter, np.ascontiguousarray(runs[field]))
    out.append("bloom", bloom_filter)


def _add_file(location: str, settings: IndexSettings, places: _Places, buckets: _Buckets) -> list[FieldCount]:
    first_item = len(places.rows)
    runs_before = buckets.run_count
    long_enough = []
    items = places.numbered(read_items(location, settings.fields))
    for hashed in hash_items(items, settings.shortest, settings.longest):
        buckets.add(hashed.runs)
        long_enough.append(hashed.long_enough)
        if buckets.run_count > MAX_RUNS:
            raise UsageError(
                f"With {location} the evaluation files hold more than {MAX_RUNS:,} runs, the limit for their "
                "index. Give only the splits and the fields on which you evaluate."
            )
    if buckets.run_count == runs_before:
        raise UsageError(
            f"{location} holds no item of {settings.shortest} words or more, so it could match no page. "
            "Leave it out, or lower min_item_words."
        )
    return places.count_fields(first_item, np.unique(np.concatenate(long_enough)))


class _Places:
    """Collects where each item stands in its file."""

    def __init__(self) -> None:
        self.field_numbers: dict[str, int] = {}
        # One value for each item.
        self.fields = array.array("I")
        self.rows = array.array("I")
        self.numbers = array.array("I")
        # The number of items up to the end of each file.
        self.file_ends: list[int] = []

    def numbered(self, items: Iterator[Item]) -> Iterator[tuple[int, Item]]:
        """Note the items of one file, and yield each with its number among those of all files."""
        for item in items:
            self.fields.append(self.field_numbers.setdefault(item.field, len(self.field_numbers)))
            self.rows.append(item.row)
            self.numbers.append(item.number)
            yield len(self.rows) - 1, item
        self.file_ends.append(len(self.rows))

    def count_fields(self, first_item: int, long_enough: Ints) -> list[FieldCount]:
        """Count the items from this one on. Where keys are ids, the many smaller fields count as one."""
        fields = np.array(self.fields[first_item:], np.uint32)
        totals = np.bincount(fields)
        too_short = totals - np.bincount(fields[long_enough - first_item], minlength=len(totals))
        names = Texts.of(self.field_numbers).strings()
        largest_first = np.argsort(-totals, kind="stable").tolist()
        chosen = [field for field in largest_first if totals[field] and names[field] != HEADER]
        counts = [
            FieldCount(names[field], int(totals[field]), int(too_short[field]))
            for field in chosen[:MAX_COUNTED_FIELDS]
        ]
        if others := chosen[MAX_COUNTED_FIELDS:]:
            counts.append(FieldCount("other fields", int(totals[others].sum()), int(too_short[others].sum())))
        return counts

    def write(self, out: ArrayWriter) -> None:
        out.append("file_ends", np.array(self.file_ends, np.int64))
        out.append("item_fields", np.frombuffer(self.fields, np.uint32))
        out.append("item_rows", np.frombuffer(self.rows, np.uint32))
        out.append("item_numbers", np.frombuffer(self.numbers, np.uint32))
        names = Texts.of(self.field_numbers)
        out.append("field_names", names.data)
        out.append("field_offsets", np.concatenate([[0], names.ends]))


class _Buckets:
    """Holds runs in temporary files, each of which has a range of the hashes."""

    def __init__(self, folder: Path) -> None:
        self.paths = [folder / str(number) for number in range(2**_BUCKET_BITS)]
        self.run_count = 0
        # The spellings of a batch share most of their runs, and come one after another.
        self._previous = np.empty(0, RUN)

    def add(self, runs: Rows) -> None:
        runs = _distinct(runs)
        new_runs = np.compress(~_are_among(runs, self._previous), runs)
        self._previous = runs
        self.run_count += len(new_runs)
        buckets = new_runs["hash"] >> np.uint64(64 - _BUCKET_BITS)
        bounds = np.searchsorted(buckets, np.arange(1, len(self.paths), dtype=np.uint64))
        for path, some in zip(self.paths, np.split(new_runs, bounds), strict=True):
            if len(some):
                with open(path, "ab") as file:
                    file.write(some.tobytes())

    def sorted_runs(self) -> Iterator[Rows]:
        # With no files there are no runs, and the index still needs its arrays.
        yield np.empty(0, RUN)
        for path in filter(Path.exists, self.paths):
            yield _distinct(np.fromfile(path, RUN))
            path.unlink()


def _distinct(runs: Rows) -> Rows:
    """Return each pair of a run and an item once, in the order of the hashes and then of the items."""
    # A sort by two keys takes several times as long, so only the few runs with equal hashes get one.
    runs = pick_rows(runs, np.argsort(np.ascontiguousarray(runs["hash"])))
    repeats = np.flatnonzero(np.diff(runs["hash"]) == 0)
    is_tied = np.zeros(len(runs), np.bool_)
    is_tied[repeats] = is_tied[repeats + 1] = True
    tied = np.compress(is_tied, runs)
    runs[is_tied] = pick_rows(tied, np.lexsort((tied["item"], tied["hash"])))

    is_new = np.ones(len(runs), np.bool_)
    is_new[1:] = (np.diff(runs["hash"]) != 0) | (np.diff(runs["item"]) != 0)
    return np.compress(is_new, runs)


def _are_among(runs: Rows, others: Rows) -> np.ndarray:
    """Find most of the runs that are among some sorted others. The rest are removed with their bucket."""
    if not len(others):
        return np.zeros(len(runs), np.bool_)
    places = np.searchsorted(np.ascontiguousarray(others["hash"]), runs["hash"]).clip(max=len(others) - 1)
    are_same: np.ndarray = (others["hash"][places] == runs["hash"]) & (others["item"][places] == runs["item"])
    return are_same


def _first_items_of_each_run(runs: Rows, file_ends: Ints) -> Rows:
    """Keep a bounded number of each file's items for each of some sorted runs."""
    files = np.searchsorted(file_ends, runs["item"], side="right")
    most = MAX_ITEMS_PER_RUN
    is_kept = np.ones(len(runs), np.bool_)
    is_kept[most:] = (runs["hash"][most:] != runs["hash"][:-most]) | (files[most:] != files[:-most])
    return np.compress(is_kept, runs)
