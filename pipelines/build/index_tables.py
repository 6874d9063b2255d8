"""Turns page logs into the rows of a shard's index."""

import numpy as np
import pyarrow as pa

from ..corpus.index import CUTS_SCHEMA, PAGES_SCHEMA
from ..corpus.index_writer import IndexWriter
from ..corpus.manifest import Shard
from ..corpus.matches import MATCHES_SCHEMA
from ..corpus.url_index import URL_ROW
from ..steps.core.keys import OUTSIDE
from ..steps.core.page_log import DROP, NOWHERE, Label, PageLog
from ..storage import Folder
from ..text.kernel import Ints
from ..text.rows import Rows, join_rows, make_rows, pick_rows
from ..text.texts import Texts, arrow_numbers
from .staging import FileState


class IndexTables:
    """Collects the index of one training shard, file by file."""

    def __init__(self) -> None:
        self._pages = IndexWriter("pages", PAGES_SCHEMA)
        self._cuts = IndexWriter("cuts", CUTS_SCHEMA)
        self._matches = IndexWriter("matches", MATCHES_SCHEMA)
        self._urls: list[Rows] = []

    def add_file(self, file: int, state: FileState, shard_of_page: Texts) -> None:
        """Add a file. `shard_of_page` has the path of each kept page's shard."""
        first_row = self._pages.row_count
        self._pages.add(_page_rows(file, state, shard_of_page))
        for cuts in state.log.cuts.in_page_order():
            self._cuts.add(_cut_rows(state.log, cuts, first_row))
        self._matches.add(_match_rows(file, state))
        count = state.page_count
        url_hashes = state.read_pages["url_hash"]
        self._urls.append(make_rows(URL_ROW, count, hash=url_hashes, file=file, page=np.arange(count)))

    def write(self, folder: Folder, shard: int, shards: int) -> list[Shard]:
        """Write the Parquet files. There is one of `matches` only if a step recorded any."""
        tables = [self._pages, self._cuts]
        if self._matches.row_count:
            tables.append(self._matches)
        return [table.finish(folder, shard, shards) for table in tables]

    def urls(self) -> Rows:
        return join_rows(URL_ROW, self._urls)


def _page_rows(file: int, state: FileState, shard_of_page: Texts) -> pa.RecordBatch:
    # One more label, with no words, stands for the kept pages.
    labels = [*state.log.labels, Label(0, "")]
    kept_label = len(labels) - 1
    drops = state.log.drops.rows()
    outcomes = make_rows(DROP, state.page_count, label=kept_label, original_file=NOWHERE)
    np.put(outcomes, drops["page"], drops)

    numbers = outcomes["label"].astype(np.int64)
    steps = np.array([label.step for label in labels], np.uint32)
    columns = [
        arrow_numbers(np.full(state.page_count, file, np.uint32), pa.uint32()),
        arrow_numbers(np.arange(state.page_count, dtype=np.uint32), pa.uint32()),
        arrow_numbers(state.read_pages["offset"], pa.int64()),
        arrow_numbers(state.read_pages["skip"], pa.int64()),
        shard_of_page.to_arrow(),
        arrow_numbers(steps[numbers], pa.uint32(), valid=numbers != kept_label),
        _strings([label.kind for label in labels], numbers),
        _strings([label.detail for label in labels], numbers),
        *_originals(outcomes),
    ]
    return pa.RecordBatch.from_arrays(columns, schema=PAGES_SCHEMA)


def _cut_rows(log: PageLog, cuts: Rows, first_row: int) -> pa.RecordBatch:
    columns = [
        arrow_numbers(cuts["page"] + np.uint32(first_row), pa.uint32()),
        arrow_numbers(log.steps_of(cuts).astype(np.uint32), pa.uint32()),
        _strings([label.kind for label in log.labels], cuts["label"].astype(np.int64)),
        arrow_numbers(cuts["position"], pa.uint32()),
        *_originals(cuts),
    ]
    return pa.RecordBatch.from_arrays(columns, schema=CUTS_SCHEMA)


def _match_rows(file: int, state: FileState) -> pa.RecordBatch:
    log = state.log
    matches = log.matches.view()
    matches = pick_rows(matches, np.argsort(matches["page"], kind="stable"))
    labels = matches["label"].astype(np.int64)
    columns = [
        arrow_numbers(np.full(len(matches), file, np.uint32), pa.uint32()),
        arrow_numbers(matches["page"], pa.uint32()),
        arrow_numbers(log.steps_of(matches).astype(np.uint32), pa.uint32()),
        _strings([label.kind for label in log.labels], labels),
        _strings([label.detail for label in log.labels], labels),
        arrow_numbers(matches["row"], pa.uint32()),
        arrow_numbers(matches["number"], pa.uint32()),
    ]
    return pa.RecordBatch.from_arrays(columns, schema=MATCHES_SCHEMA)


def _strings(table: list[str], numbers: Ints) -> pa.StringArray:
    return Texts.of(table).take(numbers).to_arrow()


def _originals(rows: Rows) -> list[pa.Array]:
    is_a_page = (rows["original_file"] != NOWHERE) & (rows["original_file"] != OUTSIDE)
    return [
        arrow_numbers(rows[name], pa.uint32(), valid=is_a_page) for name in ("original_file", "original_page")
    ]
