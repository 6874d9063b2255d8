"""Writes one Parquet file of the index."""

import io

import pyarrow as pa
import pyarrow.parquet as pq

from ..storage import Folder
from .index import GROUP_ROWS
from .manifest import Shard
from .shards import write_extra
from .url_index import index_path


class IndexWriter:
    """Takes the `pages`, `cuts` or `matches` of one training shard, and compresses each full row group."""

    def __init__(self, kind: str, schema: pa.Schema) -> None:
        self.kind = kind
        self.row_count = 0
        self._waiting = pa.Table.from_batches([], schema)
        self._content = io.BytesIO()
        self._writer = pq.ParquetWriter(
            self._content,
            schema,
            compression="zstd",
            compression_level=1,
            use_dictionary=[field.name for field in schema if field.type == pa.string()],
            write_statistics=["row"],
            store_schema=False,
        )

    def add(self, rows: pa.RecordBatch) -> None:
        self.row_count += rows.num_rows
        waiting = pa.Table.from_batches([*self._waiting.to_batches(), rows])
        # Readers count on every group but the last being full.
        ready = waiting.num_rows - waiting.num_rows % GROUP_ROWS
        if ready:
            self._write(waiting.slice(0, ready))
        self._waiting = waiting.slice(ready)

    def finish(self, folder: Folder, shard: int, shards: int) -> Shard:
        if self._waiting.num_rows or not self.row_count:
            self._write(self._waiting)
        self._writer.close()
        path = index_path(self.kind, shard, shards, "parquet")
        return write_extra(folder, path, self._content.getvalue(), self.row_count)

    def _write(self, rows: pa.Table) -> None:
        self._writer.write_table(rows, row_group_size=GROUP_ROWS)
