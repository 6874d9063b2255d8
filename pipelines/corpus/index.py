"""The index, which says what became of each input page. It holds no page text.

Each training shard has two Parquet files in it. `pages` has a row for every page of the shard's inputs, in
their order. `cuts` has a row for every line or span that a step cut from one of them.
"""

import abc
import dataclasses
import functools
import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..storage import Folder
from ..text.texts import numpy_numbers
from .layout import training_shard_of
from .manifest import Manifest, Shard
from .shards import write_extra
from .url_index import Place, find_url, index_files, index_path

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
        # For a duplicate: the page that was kept.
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
# A look-up reads one row group.
_GROUP_ROWS = 2**15
# A page is looked up several times, and a report looks up many, so the latest row groups stay in memory.
_CACHED_GROUPS = 16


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


def write_index_table(folder: Folder, kind: str, shard: int, shards: int, table: pa.Table) -> Shard:
    """Write the `pages` or the `cuts` of one training shard."""
    strings = [field.name for field in table.schema if field.type == pa.string()]
    content = io.BytesIO()
    pq.write_table(
        table,
        content,
        row_group_size=_GROUP_ROWS,
        compression="zstd",
        compression_level=1,
        use_dictionary=strings,
        write_statistics=["row"],
        store_schema=False,
    )
    path = index_path(kind, shard, shards, "parquet")
    return write_extra(folder, path, content.getvalue(), table.num_rows)


class Index(abc.ABC):
    """Looks pages up in a corpus of any format."""

    def __init__(self, folder: Folder, manifest: Manifest) -> None:
        self.folder = folder
        self.manifest = manifest
        self.url_files = index_files(manifest, "urls")
        self.page_files = index_files(manifest, "pages")
        self.cut_files = index_files(manifest, "cuts")
        self._first_rows = []
        rows_so_far = [0] * len(self.page_files)
        for number, file in enumerate(manifest.inputs):
            shard = self.shard_number(Place(number, 0))
            self._first_rows.append(rows_so_far[shard])
            rows_so_far[shard] += file.records

    def find(self, normal_url: str) -> list[Place]:
        """Return the places of all captures of a URL, in order."""
        return find_url(self.folder, self.url_files, normal_url)

    def shard_number(self, place: Place) -> int:
        return training_shard_of(place.file, len(self.manifest.inputs), len(self.page_files))

    def row_number(self, place: Place) -> int:
        return self._first_rows[place.file] + place.page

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

    def _page_rows(self, places: list[Place]) -> Iterator[dict[str, Any]]:
        for place in places:
            path = self.page_files[self.shard_number(place)].path
            group, row = divmod(self.row_number(place), _GROUP_ROWS)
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
