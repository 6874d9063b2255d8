"""Writes every pair of a duplicate and its original as Parquet. No page text is written or kept in memory."""

import dataclasses
import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..corpus.index import Index, PagePairs
from ..errors import UsageError
from ..storage import PathLike, folder_at
from ..text.kernel import Ints
from ..text.texts import Texts, arrow_numbers
from .clusters import READERS, clusters_by_step, read_duplicates
from .corpus import OpenCorpus
from .export import refuse_altered
from .page_table import PageTable, name_pages

FILE_NAME = "duplicates.parquet"
_GROUP_ROWS = 2**16
# The columns of each of a row's three pages begin with one of these.
_ROLES = ("", "original_", "kept_")


def _page_fields(role: str) -> list[pa.Field]:
    return [
        pa.field(f"{role}input", pa.string()),
        pa.field(f"{role}record", pa.int64()),
        pa.field(f"{role}url", pa.string()),
        pa.field(f"{role}record_id", pa.string()),
    ]


SCHEMA = pa.schema(
    [
        ("step", pa.string()),
        ("step_number", pa.int64()),
        ("reason", pa.string()),
        # "dropped" for a whole page, or "cut" for text within it, with the number of keys that matched.
        ("action", pa.string()),
        ("cuts", pa.int64()),
        *_page_fields(""),
        *_page_fields("original_"),
        ("original_is_frozen", pa.bool_()),
        *_page_fields("kept_"),
        ("kept_is_frozen", pa.bool_()),
        ("kept_dropped_by", pa.string()),
        ("cluster_size", pa.int64()),
    ]
)


@dataclasses.dataclass(frozen=True)
class ExportedDuplicates:
    dropped_pairs: int
    cut_pairs: int
    # The pages of these files have no URL or id, since the files are gone or have changed.
    unreadable_files: list[str]


@dataclasses.dataclass(frozen=True)
class _Rows:
    """The rows of one step and reason. Dropped pages have cluster sizes, and others numbers of cuts."""

    pairs: PagePairs
    kept: Ints
    cluster_sizes: Ints | None = None
    cuts: Ints | None = None


def export_duplicates(location: PathLike, output: PathLike) -> ExportedDuplicates:
    """Write `duplicates.parquet` into a folder. Rows are in the order of their steps, reasons and pages."""
    corpus = OpenCorpus(location)
    target = folder_at(output)
    if target.size(FILE_NAME) is not None:
        raise UsageError(f"{target}/{FILE_NAME} exists. Delete it, or export into another folder.")
    index = corpus.index
    refuse_altered(corpus.folder, [*index.page_files, *index.cut_files, *index.url_files])

    dropped = list(_dropped_rows(index))
    cut = _cut_rows(index)
    # The sort is stable, so the parts of one step and reason stay in the order of their shards.
    parts = sorted([*dropped, *cut], key=lambda rows: (rows.pairs.step, rows.pairs.reason))
    pages = name_pages(corpus, _distinct_pages(parts))

    with target.create(FILE_NAME) as file, pq.ParquetWriter(file, SCHEMA, compression="zstd") as writer:
        for rows in parts:
            step_name = corpus.manifest.steps[rows.pairs.step].name
            for start in range(0, len(rows.kept), _GROUP_ROWS):
                writer.write_table(_table(rows, slice(start, start + _GROUP_ROWS), step_name, pages))
    return ExportedDuplicates(
        dropped_pairs=sum(len(rows.kept) for rows in dropped),
        cut_pairs=sum(len(rows.kept) for rows in cut),
        unreadable_files=pages.unreadable_files,
    )


def _distinct_pages(parts: list[_Rows]) -> Ints:
    """Return the packed places of all pages in the rows, in order. Each kept page is an original too."""
    sides = [side for rows in parts for side in (rows.pairs.pages, rows.pairs.originals)]
    places = np.concatenate([np.empty(0, np.int64), *sides])
    # `np.unique` would use a hash table, which is several times slower than this sort.
    places.sort()
    distinct: Ints = places[np.diff(places, prepend=-1) != 0]
    return distinct


def _dropped_rows(index: Index) -> Iterator[_Rows]:
    duplicates = read_duplicates(index)
    by_step = clusters_by_step(duplicates)
    for pairs in duplicates:
        clusters = by_step[pairs.step]
        numbers = clusters.clusters_of(pairs.pages)
        yield _Rows(pairs, kept=clusters.ends[numbers], cluster_sizes=clusters.sizes[numbers])


def _cut_rows(index: Index) -> list[_Rows]:
    def rows_of_shard(shard: int) -> list[_Rows]:
        return list(map(_counted, index.cut_repeats(shard)))

    with ThreadPoolExecutor(READERS) as threads:
        return list(itertools.chain.from_iterable(threads.map(rows_of_shard, range(len(index.cut_files)))))


def _counted(cuts: PagePairs) -> _Rows:
    """Return one row for each pair of pages, with the number of its cuts."""
    order = np.lexsort((cuts.originals, cuts.pages))
    pages = cuts.pages[order]
    originals = cuts.originals[order]
    is_new_pair = (np.diff(pages, prepend=-1) != 0) | (np.diff(originals, prepend=-1) != 0)
    starts = np.flatnonzero(is_new_pair)
    pairs = cuts._replace(pages=pages[starts], originals=originals[starts])
    return _Rows(pairs, kept=pairs.originals, cuts=np.diff(starts, append=len(pages)))


def _table(rows: _Rows, part: slice, step_name: str, pages: PageTable) -> pa.Table:
    size = len(rows.kept[part])

    def repeated(value: str) -> pa.Array:
        return Texts.of([value]).take(np.zeros(size, np.int64)).to_arrow()

    def numbers(values: Ints | None) -> pa.Array:
        return pa.nulls(size, pa.int64()) if values is None else arrow_numbers(values[part], pa.int64())

    columns = {
        "step": repeated(step_name),
        "step_number": arrow_numbers(np.full(size, rows.pairs.step, np.int64), pa.int64()),
        "reason": repeated(rows.pairs.reason),
        "action": repeated("dropped" if rows.cuts is None else "cut"),
        "cuts": numbers(rows.cuts),
        "cluster_size": numbers(rows.cluster_sizes),
    }
    for role, places in zip(_ROLES, (rows.pairs.pages, rows.pairs.originals, rows.kept), strict=True):
        chosen = arrow_numbers(np.searchsorted(pages.places, places[part]), pa.int64())
        columns |= {
            f"{role}{name}": column.take(chosen)
            for name, column in pages.columns.items()
            if f"{role}{name}" in SCHEMA.names
        }
    return pa.Table.from_arrays([columns[field.name].cast(field.type) for field in SCHEMA], schema=SCHEMA)
