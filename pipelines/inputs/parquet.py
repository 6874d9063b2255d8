"""Reads Parquet, a few rows at a time. A row group that cannot be read is damage, and costs only itself."""

import io
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import as_build_errors
from ..text.texts import Texts, as_array
from .compression import BLOCK_BYTES
from .records import ReadLog, ReadOptions, Records
from .rows import Row, is_wanted, no_text_column, records_of, text_column

# A row group's stated size leaves out repeats of a text, so it alone does not bound a batch.
_MOST_ROWS = 256
_TEXT_TYPES = ("string", "large_string", "string_view", "binary", "large_binary", "binary_view", "null")
_FAULTS = (pa.ArrowInvalid, OSError, UnicodeDecodeError)


class _Input(io.RawIOBase):
    """Arrow reports corrupt data as an OSError, so a disk or a server that fails must raise another."""

    def __init__(self, file: BinaryIO, location: str) -> None:
        self.file, self.location, self.bytes_read = file, location, 0

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        with as_build_errors(self.location):
            data = self.file.read(size)
        self.bytes_read += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with as_build_errors(self.location):
            return self.file.seek(offset, whence)


class ParquetReader:
    def __init__(self, location: str, options: ReadOptions, log: ReadLog) -> None:
        self.location, self.log = location, log
        self.text_field, self.max_bytes = options.text_field, options.max_record_bytes
        self.offset = len(b"PAR1")
        # The row groups that are not yet counted in the offset.
        self.passed: list[pq.RowGroupMetaData] = []

    def read(self, file: BinaryIO, on_offset: Callable[[int], None]) -> Iterator[Records]:
        self.log.file_bytes = file.seek(0, io.SEEK_END)
        parquet, done = self._open(file), 0
        for number in range(parquet.num_row_groups if parquet else 0):
            assert parquet
            bytes_read = self.input.bytes_read
            for first, batch in self._batches(parquet, number):
                records, done = self._records(batch, number, first), done + batch.num_rows
                self.log.text_records += batch.num_rows
                self.log.inflated_bytes += batch.nbytes
                on_offset(self.log.file_bytes * done // max(done, parquet.metadata.num_rows, 1))
                yield records
            if self.input.bytes_read > bytes_read:
                self.passed.append(parquet.metadata.row_group(number))

    def _offset(self) -> int:
        """Where the current row group begins.

        Arrow aborts the process if asked about a column whose entry in the footer is corrupt. So it is
        asked only after damage, and only about row groups that it has been willing to read from.
        """
        while self.passed:
            group = self.passed.pop()
            self.offset += sum(group.column(i).total_compressed_size for i in range(group.num_columns))
        return self.offset

    def find(self, file: BinaryIO, group: int, row: int) -> Records | None:
        if (parquet := self._open(file)) and group < parquet.num_row_groups:
            for first, batch in self._batches(parquet, group):
                if row < first + batch.num_rows:
                    return self._records(batch.slice(row - first, 1), group, row)
        return None

    def _open(self, file: BinaryIO) -> pq.ParquetFile | None:
        self.input = _Input(file, self.location)
        try:
            parquet = pq.ParquetFile(
                self.input,
                buffer_size=BLOCK_BYTES,
                pre_buffer=False,
                page_checksum_verification=True,
            )
            types = {field.name: field.type for field in parquet.schema_arrow}
        except _FAULTS:
            self.log.note_damage(0, "the Parquet footer is cut off or corrupt, so no row can be found")
            return None
        self.text_field = text_column(types, self.text_field) or self.text_field
        kind = types.get(self.text_field)
        if str(kind.value_type if isinstance(kind, pa.DictionaryType) else kind) not in _TEXT_TYPES:
            raise no_text_column(self.location, self.text_field, types)
        return parquet

    def _batches(self, parquet: pq.ParquetFile, number: int) -> Iterator[tuple[int, pa.RecordBatch]]:
        """Each with the number of its first row in the group."""
        group, first = parquet.metadata.row_group(number), 0
        rows = min(_MOST_ROWS, 1 + BLOCK_BYTES * group.num_rows // max(1, group.total_byte_size))
        columns = [name for name in parquet.schema_arrow.names if name == self.text_field or is_wanted(name)]
        try:
            for batch in parquet.iter_batches(rows, [number], columns, use_threads=False):
                yield first, batch
                first += batch.num_rows
        except _FAULTS:
            lost = f"{group.num_rows - first:,} of its {group.num_rows:,} rows"
            self.log.note_damage(self._offset(), f"row group {number + 1:,} is corrupt, which costs {lost}")

    def _records(self, batch: pa.RecordBatch, group: int, first: int) -> Records:
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        texts = _texts(columns.pop(self.text_field))
        oversize = texts.lengths > self.max_bytes
        texts = texts._replace(ends=np.where(oversize, texts.starts, texts.ends))
        rows, skips = _rows(columns, texts.size), first + np.arange(texts.size)
        return records_of(texts, rows, np.full_like(skips, group), skips, oversize)


def _texts(column: pa.Array) -> Texts:
    """Parquet stores no bytes for a null, so it comes out as an empty text."""
    column = column.cast(pa.large_binary())
    _, offsets, data = column.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(column) + 1, column.offset * 8)
    return Texts.packed(as_array(data or b""), bounds.copy())


def _rows(columns: dict[str, pa.Array], count: int) -> list[Row]:
    rows: list[Row] = [{} for _ in range(count)]
    for name, column in columns.items():
        if is_wanted(name):
            for row, value in zip(rows, _values(column), strict=True):
                row[name] = value
    return rows


def _values(column: pa.Array) -> list[Any]:
    kind = column.type
    if pa.types.is_struct(kind):
        return _rows(dict(zip(kind.names, column.flatten(), strict=True)), len(column))
    if pa.types.is_map(kind):
        return [{key: x for key, x in pairs or () if is_wanted(key)} for pairs in _in_python(column)]
    if pa.types.is_dictionary(kind) and pa.types.is_string(kind.value_type):
        return _values(column.dictionary_decode())
    if pa.types.is_timestamp(kind):
        # Arrow holds UTC whatever the zone. Its own conversion to Python would import pandas.
        column = column.cast(pa.timestamp(kind.unit)).cast(pa.string())
    elif str(kind) in _TEXT_TYPES:
        # Parquet does not see to it that a string is UTF-8.
        return [
            value and value.decode(errors="replace") for value in column.cast(pa.large_binary()).to_pylist()
        ]
    return _in_python(column)


def _in_python(column: pa.Array) -> list[Any]:
    """A value that Python cannot hold, such as a date past the year 9999, counts as missing."""
    try:
        return list(column.to_pylist())
    except OverflowError, ValueError:
        return [_in_python(column.slice(i, 1))[0] for i in range(len(column))] if len(column) > 1 else [None]
