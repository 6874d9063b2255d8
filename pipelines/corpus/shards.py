"""Writes Parquet shards whose bytes depend on their rows alone."""

import contextlib
import dataclasses
import hashlib
import io
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ..storage import Folder
from ..text.texts import arrow_numbers
from .layout import shard_path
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


class _HashingFile(io.RawIOBase):
    """Passes bytes on to a file, and keeps their size and their SHA-256."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.sha256 = hashlib.sha256()
        self.size = 0

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.sha256.update(data)
        self.size += len(data)
        return self.file.write(data)


class ShardWriter:
    """Collects rows until they fill a row group, and then writes that group."""

    def __init__(self, path: str, file: BinaryIO, schema: pa.Schema) -> None:
        self.path = path
        self.sink = _HashingFile(file)
        self.rows = 0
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
        """Add rows. A row group ends with the row that fills it, however the rows came in batches."""
        while batch.num_rows:
            group_sizes = self.waiting_bytes + _running_bytes(batch["text"])
            filling_row = int(np.searchsorted(group_sizes, ROW_GROUP_BYTES))
            taken = min(filling_row + 1, batch.num_rows)
            self.waiting.append(batch.slice(0, taken))
            self.waiting_bytes = int(group_sizes[taken - 1])
            batch = batch.slice(taken)
            if self.waiting_bytes >= ROW_GROUP_BYTES:
                self.flush()

    def flush(self) -> None:
        if self.waiting:
            group = pa.concat_batches(self.waiting)
            self.parquet.write_batch(group)
            self.rows += group.num_rows
        self.waiting = []
        self.waiting_bytes = 0

    def record(self) -> Shard:
        """Return the shard's entry for the manifest. The shard must be closed."""
        split = self.path.partition("/")[0]
        return Shard(self.path, split, self.rows, self.sink.size, self.sink.sha256.hexdigest())


def _running_bytes(texts: pa.StringArray) -> NDArray[np.int64]:
    """Return, for each string, the bytes of all the strings up to and including it."""
    all_offsets = np.frombuffer(texts.buffers()[1], np.int32, count=texts.offset + len(texts) + 1)
    offsets = all_offsets[texts.offset :].astype(np.int64)
    sizes: NDArray[np.int64] = offsets[1:] - offsets[0]
    return sizes


@contextlib.contextmanager
def write_shard(folder: Folder, path: str, schema: pa.Schema = SCHEMA) -> Iterator[ShardWriter]:
    with folder.create(path, durable=True) as file:
        writer = ShardWriter(path, file, schema)
        with writer.parquet:
            yield writer
            writer.flush()


@dataclasses.dataclass
class SplitWriter(contextlib.ExitStack):
    """Writes one shard of a split, or with `by_language` one for each language that has rows."""

    folder: Folder
    split: str
    number: int
    count: int
    by_language: bool

    def __post_init__(self) -> None:
        super().__init__()
        self.writers: dict[str, ShardWriter] = {}
        if not self.by_language:
            # Even with no rows, so that a glob over the split finds the schema.
            self._writer("")

    def add(self, documents: pa.RecordBatch, languages: NDArray[np.str_]) -> None:
        if not self.by_language:
            self._writer("").add(documents)
            return
        for language in np.unique(languages).tolist():
            rows = arrow_numbers(np.flatnonzero(languages == language), pa.int64())
            self._writer(language).add(documents.take(rows))

    def records(self) -> list[Shard]:
        """Return the shards' entries for the manifest, in the order of their languages."""
        languages = sorted(self.writers)
        return [dataclasses.replace(self.writers[code].record(), language=code) for code in languages]

    def _writer(self, language: str) -> ShardWriter:
        if language not in self.writers:
            path = shard_path(self.split, self.number, self.count, language)
            self.writers[language] = self.enter_context(write_shard(self.folder, path))
        return self.writers[language]


def read_shard(folder: Folder, shard: Shard) -> Iterator[pa.RecordBatch]:
    with folder.open(shard.path) as file:
        parquet = pq.ParquetFile(file)
        for group in range(parquet.num_row_groups):
            yield from parquet.read_row_group(group, use_threads=False).to_batches()


def write_extra(folder: Folder, path: str, content: bytes, rows: int = 0) -> Shard:
    """Write a file of the corpus that holds no documents, and return its entry for the manifest."""
    folder.write(path, content, durable=True)
    return Shard(path, path.rpartition("/")[0], rows, len(content), hashlib.sha256(content).hexdigest())
