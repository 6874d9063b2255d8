"""Writes Parquet shards whose bytes depend on their rows alone."""

import contextlib
import hashlib
import io
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..storage import Folder
from .manifest import Shard

SCHEMA = pa.schema(
    [
        ("text", pa.string()),
        ("url", pa.string()),
        ("timestamp", pa.timestamp("us", "UTC")),
        ("record_id", pa.string()),
    ]
)
REJECTED = SCHEMA.append(pa.field("reason", pa.string()))
ROW_GROUP_BYTES = 4 * 2**20


def shard_path(split: str, number: int, shards: int) -> str:
    return f"{split}/part-{number:05d}-of-{shards:05d}.parquet"


class _HashingFile(io.RawIOBase):
    def __init__(self, file: BinaryIO) -> None:
        self.file, self.sha256, self.size = file, hashlib.sha256(), 0

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.sha256.update(data)
        self.size += len(data)
        return self.file.write(data)


class ShardWriter:
    def __init__(self, path: str, file: BinaryIO, schema: pa.Schema) -> None:
        self.path, self.sink, self.rows = path, _HashingFile(file), 0
        self.waiting: list[pa.RecordBatch] = []
        self.waiting_bytes = 0
        self.parquet = pq.ParquetWriter(
            self.sink,
            schema,
            compression="zstd",
            compression_level=3,
            use_dictionary=False,
            write_statistics=["timestamp"],
        )

    def add(self, batch: pa.RecordBatch) -> None:
        """A row group ends with the row that fills it, however the rows came in batches."""
        while batch.num_rows:
            offsets = np.frombuffer(
                batch["text"].buffers()[1], np.int32, batch.num_rows + 1, batch["text"].offset * 4
            )
            sizes = self.waiting_bytes + offsets[1:].astype(np.int64) - offsets[0]
            taken = min(int(np.searchsorted(sizes, ROW_GROUP_BYTES)) + 1, batch.num_rows)
            self.waiting.append(batch.slice(0, taken))
            self.waiting_bytes, batch = int(sizes[taken - 1]), batch.slice(taken)
            if self.waiting_bytes >= ROW_GROUP_BYTES:
                self.flush()

    def flush(self) -> None:
        if self.waiting:
            group = pa.concat_batches(self.waiting)
            self.parquet.write_batch(group)
            self.rows += group.num_rows
        self.waiting, self.waiting_bytes = [], 0

    def record(self) -> Shard:
        """Valid once the shard is closed."""
        split = self.path.partition("/")[0]
        return Shard(self.path, split, self.rows, self.sink.size, self.sink.sha256.hexdigest())


@contextlib.contextmanager
def write_shard(folder: Folder, path: str, schema: pa.Schema = SCHEMA) -> Iterator[ShardWriter]:
    with folder.create(path, durable=True) as file:
        writer = ShardWriter(path, file, schema)
        with writer.parquet:
            yield writer
            writer.flush()


def read_shard(folder: Folder, shard: Shard) -> Iterator[pa.RecordBatch]:
    with folder.open(shard.path) as file:
        parquet = pq.ParquetFile(file)
        for group in range(parquet.num_row_groups):
            yield from parquet.read_row_group(group, use_threads=False).to_batches()


def write_extra(folder: Folder, path: str, content: bytes, rows: int = 0) -> Shard:
    """A file of the corpus that holds no documents."""
    folder.write(path, content, durable=True)
    return Shard(path, path.rpartition("/")[0], rows, len(content), hashlib.sha256(content).hexdigest())
