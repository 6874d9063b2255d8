"""The index, which says what became of each input page. It holds no page text.

Each training shard has two Parquet files in it. `pages` has a row for every page of the shard's inputs, in
their order. `cuts` has a row for every line or span that a step cut from one of them.
"""

import abc
import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ..storage import Folder
from ..text.kernel import Ints, Words
from ..text.texts import numpy_numbers, valid_rows
from .layout import training_shard_of
from .manifest import Manifest, Shard
from .url_index import URL_ROW, Place, find_url, index_files

PAGES_SCHEMA = pa.schema(
    [
        ("file", pa.uint32()),
        ("page", pa.uint32()),
        # Inflating the input from `offset`, and skipping so many bytes, leads to the page.
        ("offset", pa.int64()),
        ("skip", pa.int64()),
        # The shard that holds a kept page.
        ("shard", pa.string()),
        # For a dropped page: the step's place in the manifest's `steps`, and why.
        ("step", pa.uint32()),
        ("reason", pa.string()),
        ("detail", pa.string()),
        # For a duplicate: the page that it matched. Files after the inputs are those of frozen corpora.
        ("original_file", pa.uint32()),
        ("original_page", pa.uint32()),
    ]
)
CUTS_SCHEMA = pa.schema(
    [
        # The page's row in `pages`.
        ("row", pa.uint32()),
        ("step", pa.uint32()),
        ("reason", pa.string()),
        # The number of the line or span in the text that the step was given.
        ("position", pa.uint32()),
        ("original_file", pa.uint32()),
        ("original_page", pa.uint32()),
    ]
)
_PAIR_COLUMNS = ("step", "reason", "original_file", "original_page")
# A look-up reads one row group.
GROUP_ROWS = 2**15
# A page is looked up several times, and a report looks up many, so the latest row groups stay in memory.
_CACHED_GROUPS = 16
# Stands in an array of steps for a page that no step dropped.
NOT_DROPPED = -1


@dataclasses.dataclass(frozen=True)
class Outcome:
    """Where a page lies in its input, and what became of it."""

    offset: int
    skip: int
    # The step that dropped it, or None if it was kept.
    step: int | None = None
    reason: str = ""
    # None where the format did not record it.
    detail: str | None = ""
    original: Place | None = None


@dataclasses.dataclass(frozen=True)
class Cut:
    step: int
    reason: str
    position: int
    original: Place | None


class PagePairs(NamedTuple):
    """Pages that one step dropped or cut for one reason, in order, and their originals. Places are packed."""

    step: int
    reason: str
    pages: Ints
    originals: Ints


def pack_places(files: NDArray[Any], pages: NDArray[Any]) -> Ints:
    """Return one number for each place, which sorts as the places do."""
    packed: Ints = files.astype(np.int64) << 32 | pages.astype(np.int64)
    return packed


def unpack_places(packed: Ints) -> tuple[Ints, Ints]:
    """Return the files and the pages."""
    return packed >> 32, packed & 0xFFFF_FFFF


def unpack_place(packed: int) -> Place:
    return Place(*divmod(int(packed), 2**32))


class Index(abc.ABC):
    """Looks pages up in a corpus of any format."""

    def __init__(self, folder: Folder, manifest: Manifest) -> None:
        self.folder = folder
        self.manifest = manifest
        self.url_files = index_files(manifest, "urls")
        self.page_files = index_files(manifest, "pages")
        self.cut_files = index_files(manifest, "cuts")
        # For each input: its training shard, and the row of its first page there.
        self._shards = np.zeros(len(manifest.inputs), np.int64)
        self._first_rows = np.zeros(len(manifest.inputs), np.int64)
        rows_so_far = [0] * len(self.page_files)
        for number, file in enumerate(manifest.inputs):
            shard = self.shard_number(Place(number, 0))
            self._shards[number] = shard
            self._first_rows[number] = rows_so_far[shard]
            rows_so_far[shard] += file.records

    def find(self, normal_url: str) -> list[Place]:
        """Return the places of all captures of a URL, in order."""
        return find_url(self.folder, self.url_files, normal_url)

    def is_frozen(self, place: Place) -> bool:
        """Say whether a page is one of a frozen corpus. Such a page has no row in the index."""
        return place.file >= len(self.manifest.inputs)

    def count_input_pages(self, places: Ints) -> int:
        """Return how many of some packed places, which are in order, come before those of frozen pages."""
        files, _ = unpack_places(places)
        return int(np.searchsorted(files, len(self.manifest.inputs)))

    def shard_number(self, place: Place) -> int:
        return training_shard_of(place.file, len(self.manifest.inputs), len(self.page_files))

    def row_number(self, place: Place) -> int:
        return int(self._first_rows[place.file]) + place.page

    def places_of_rows(self, shard: int, rows: NDArray[Any]) -> Ints:
        """Return the packed places of some rows of a shard's `pages`."""
        first_file, end_file = np.searchsorted(self._shards, [shard, shard + 1])
        first_rows = self._first_rows[first_file:end_file]
        files = np.searchsorted(first_rows, rows, side="right") - 1
        return pack_places(first_file + files, rows - first_rows[files])

    def dropping_steps(self, places: Ints) -> Ints:
        """Return the step that dropped each page, or `NOT_DROPPED`. The packed places must be in order."""
        files, pages = unpack_places(places)
        rows = self._first_rows[files] + pages
        bounds = np.searchsorted(self._shards[files], np.arange(len(self.page_files) + 1))
        steps = np.empty(len(places), np.int64)
        for shard, (start, end) in enumerate(itertools.pairwise(bounds)):
            if start < end:
                steps[start:end] = self.steps_of_shard(shard)[rows[start:end]]
        return steps

    def url_hashes(self, places: Ints) -> Words:
        """Return the hash of each page's normalised URL. The packed places must be in order."""
        hashes = np.zeros(len(places), np.uint64)
        for file in self.url_files if len(places) else []:
            rows = np.frombuffer(self.folder.read(file.path), URL_ROW)
            listed = pack_places(rows["file"], rows["page"])
            nearest = np.minimum(np.searchsorted(places, listed), len(places) - 1)
            is_wanted = places[nearest] == listed
            hashes[nearest[is_wanted]] = rows["hash"][is_wanted]
        return hashes

    def outcome(self, place: Place) -> Outcome:
        return self.outcomes([place])[0]

    @abc.abstractmethod
    def outcomes(self, places: list[Place]) -> list[Outcome]:
        """Return what became of each page. The places must be in order."""

    @abc.abstractmethod
    def cuts(self, place: Place) -> list[Cut]:
        """Return what the steps cut from a page."""

    @abc.abstractmethod
    def shard_path(self, place: Place, normal_url: str) -> str:
        """Return the path of the shard that holds a kept page."""

    @abc.abstractmethod
    def steps_of_shard(self, shard: int) -> Ints:
        """Return, for each row of a shard's `pages`, the step that dropped it or `NOT_DROPPED`."""

    @abc.abstractmethod
    def dropped_duplicates(self, shard: int) -> list[PagePairs]:
        """Return the pages of a shard's inputs that were dropped as duplicates of other pages."""

    @abc.abstractmethod
    def cut_repeats(self, shard: int) -> list[PagePairs]:
        """Return a pair for each repeat that was cut from the pages of a shard's inputs."""


class ParquetIndex(Index):
    """The index of today's format."""

    def __init__(self, folder: Folder, manifest: Manifest) -> None:
        super().__init__(folder, manifest)
        self._row_group = functools.lru_cache(_CACHED_GROUPS)(self._read_row_group)
        self._pages_by_group = functools.cache(self._read_pages_by_group)

    def outcomes(self, places: list[Place]) -> list[Outcome]:
        return [
            Outcome(
                offset=row["offset"],
                skip=row["skip"],
                step=row["step"],
                reason=row["reason"],
                detail=row["detail"],
                original=_original(row),
            )
            for row in self._page_rows(places)
        ]

    def shard_path(self, place: Place, normal_url: str) -> str:
        (row,) = self._page_rows([place])
        return str(row["shard"])

    def cuts(self, place: Place) -> list[Cut]:
        wanted = self.row_number(place)
        path = self.cut_files[self.shard_number(place)].path
        found = []
        for group, pages in enumerate(self._pages_by_group(path)):
            if wanted in pages:
                cuts = self._row_group(path, group)
                start, end = np.searchsorted(numpy_numbers(cuts["row"], np.uint32), [wanted, wanted + 1])
                found += cuts.slice(start, end - start).to_pylist()
        return [Cut(row["step"], row["reason"], row["position"], _original(row)) for row in found]

    def steps_of_shard(self, shard: int) -> Ints:
        steps = [np.empty(0, np.int64)]
        for rows in self._batches(self.page_files[shard], ["step"]):
            numbers = numpy_numbers(rows["step"], np.uint32).astype(np.int64)
            steps.append(np.where(valid_rows(rows["step"]), numbers, NOT_DROPPED))
        return np.concatenate(steps)

    def dropped_duplicates(self, shard: int) -> list[PagePairs]:
        found: list[PagePairs] = []
        for rows in self._batches(self.page_files[shard], ["file", "page", *_PAIR_COLUMNS]):
            found += _pairs_in(rows, _places_in(rows, "file", "page"))
        return join_pairs(found)

    def cut_repeats(self, shard: int) -> list[PagePairs]:
        found: list[PagePairs] = []
        for rows in self._batches(self.cut_files[shard], ["row", *_PAIR_COLUMNS]):
            found += _pairs_in(rows, self.places_of_rows(shard, numpy_numbers(rows["row"], np.uint32)))
        return join_pairs(found)

    def _batches(self, record: Shard, columns: list[str]) -> Iterator[pa.RecordBatch]:
        """Yield some columns of a whole file of the index. The reasons stay a dictionary."""
        with self.folder.open(record.path, streaming=False) as file:
            parquet = pq.ParquetFile(file, read_dictionary=["reason"])
            for group in range(parquet.num_row_groups):
                yield from parquet.read_row_group(group, columns, use_threads=False).to_batches()

    def _page_rows(self, places: list[Place]) -> Iterator[dict[str, Any]]:
        for place in places:
            path = self.page_files[self.shard_number(place)].path
            group, row = divmod(self.row_number(place), GROUP_ROWS)
            yield from self._row_group(path, group).slice(row, 1).to_pylist()

    def _read_row_group(self, path: str, group: int) -> pa.RecordBatch:
        with self.folder.open(path, streaming=False) as file:
            table = pq.ParquetFile(file).read_row_group(group, use_threads=False)
        return pa.concat_batches(table.to_batches())

    def _read_pages_by_group(self, path: str) -> list[range]:
        """Return, for each row group of a `cuts` file, the rows of `pages` that its cuts lie between."""
        with self.folder.open(path, streaming=False) as file:
            metadata = pq.read_metadata(file)
        spans = []
        for group in range(metadata.num_row_groups):
            bounds = metadata.row_group(group).column(0).statistics
            has_rows = bounds and bounds.has_min_max
            spans.append(range(bounds.min, bounds.max + 1) if has_rows else range(0))
        return spans


def _original(row: dict[str, Any]) -> Place | None:
    return None if row["original_file"] is None else Place(row["original_file"], row["original_page"])


def _places_in(rows: pa.RecordBatch, file_column: str, page_column: str) -> Ints:
    files = numpy_numbers(rows[file_column], np.uint32)
    return pack_places(files, numpy_numbers(rows[page_column], np.uint32))


def _pairs_in(rows: pa.RecordBatch, pages: Ints) -> Iterator[PagePairs]:
    """Yield the rows of `pages` or `cuts` that name an original, for each step and reason."""
    has_original = valid_rows(rows["original_file"])
    if not has_original.any():
        return
    originals = _places_in(rows, "original_file", "original_page")
    steps = numpy_numbers(rows["step"], np.uint32)
    reasons = numpy_numbers(rows["reason"].indices, np.int32)
    for number, reason in enumerate(rows["reason"].dictionary.to_pylist()):
        has_reason = has_original & (reasons == number)
        for step in np.unique(steps[has_reason]).tolist():
            is_chosen = has_reason & (steps == step)
            yield PagePairs(step, reason, pages[is_chosen], originals[is_chosen])


def join_pairs(parts: Iterable[PagePairs]) -> list[PagePairs]:
    """Join the parts that have the same step and reason. The parts must be in the order of their pages."""
    groups: dict[tuple[int, str], list[PagePairs]] = {}
    for part in parts:
        groups.setdefault((part.step, part.reason), []).append(part)
    return [
        PagePairs(
            step,
            reason,
            pages=np.concatenate([part.pages for part in group]),
            originals=np.concatenate([part.originals for part in group]),
        )
        for (step, reason), group in sorted(groups.items())
    ]
