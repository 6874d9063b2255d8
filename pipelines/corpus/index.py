"""The index, which says what became of each input page. It holds no page text.

Each training shard has two Parquet files in it. `pages` has a row for every page of the shard's inputs, in
their order. `cuts` has a row for every line or span that a step cut from one of them.
"""

import abc
import dataclasses
import io
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..storage import Folder
from ..text.texts import arrow_numbers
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
        found = []
        with self.folder.open(self.cut_files[self.shard_number(place)].path, streaming=False) as file:
            parquet = pq.ParquetFile(file)
            for group in range(parquet.num_row_groups):
                bounds = parquet.metadata.row_group(group).column(0).statistics
                if bounds and bounds.has_min_max and bounds.min <= wanted <= bounds.max:
                    table = parquet.read_row_group(group, use_threads=False)
                    start, end = np.searchsorted(table["row"].to_pylist(), [wanted, wanted + 1])
                    found += table.slice(start, end - start).to_pylist()
        return [Cut(row["step"], row["reason"], row["position"], _original(row)) for row in found]

    def _page_rows(self, places: list[Place]) -> Iterator[dict[str, Any]]:
        for shard, in_shard in itertools.groupby(places, self.shard_number):
            with self.folder.open(self.page_files[shard].path, streaming=False) as file:
                parquet = pq.ParquetFile(file)
                rows = map(self.row_number, in_shard)
                for group, in_group in itertools.groupby(rows, lambda row: row // _GROUP_ROWS):
                    chosen = np.fromiter(in_group, np.int64) % _GROUP_ROWS
                    table = parquet.read_row_group(group, use_threads=False)
                    yield from table.take(arrow_numbers(chosen, pa.int64())).to_pylist()


def _original(row: dict[str, Any]) -> Place | None:
    return None if row["original_file"] is None else Place(row["original_file"], row["original_page"])
