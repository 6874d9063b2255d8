"""Reads the passages of an evaluation set, in the forms in which people save one."""

import csv
import gzip
import io
import json
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from compression import zstd
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from ...errors import UsageError
from ...inputs.compression import open_zstd
from ...storage import open_location

MAX_BYTES = 256 * 2**20
_CODECS: dict[str, Any] = {".gz": gzip.open, ".gzip": gzip.open, ".zst": open_zstd, ".zstd": open_zstd}
_PARQUET_ENDINGS = (".parquet", ".pq")
_JSON_ENDINGS = (".json", ".jsonl", ".ndjson")
_TABLE_ENDINGS = (".csv", ".tsv")
_CHUNK_BYTES = 2**22
_PARQUET_BATCH_ROWS = 64
_HOW_TO_SAVE = (
    "Save it as UTF-8, under a name that ends in .jsonl, .json, .csv, .tsv, .parquet, .txt or .zip, "
    "and then .gz or .zst if it is compressed."
)
# What an archive holds beside its data. A licence would drop every page that quotes it.
_NOT_DATA = re.compile(r"(^|/)(__MACOSX/|\.[^./]|(readme|licen[cs]e)(\.md|\.txt)?$)|/$", re.IGNORECASE)
# JSON under another name must not pass as plain text, where its escapes would hide runs.
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_JSON_SPACE = re.compile(r"[\s\ufeff]*")
# What the readers of these formats raise for a damaged file.
_DAMAGE = (
    OSError,
    EOFError,
    OverflowError,
    RuntimeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
    zstd.ZstdError,
    pa.ArrowException,
)


def read_passages(location: str) -> Iterator[str]:
    """Yield the file's passages, which are the stretches of text within which a run of words may lie."""
    with open_location(location) as file:
        content = _read(file, location)
    size = 0
    for passage in _passages(content, location, location.lower()):
        size += len(passage)
        _check_size(size, location)
        yield passage
    if not size:
        raise UsageError(f"{location} holds no text. Give the file that holds the evaluation set's passages.")


def _check_size(size: int, place: str) -> None:
    if size > MAX_BYTES:
        raise UsageError(
            f"{place} holds more than {MAX_BYTES / 2**20:g} MiB, the limit for an evaluation file. "
            "Give only the splits on which you evaluate, or cut it into several files."
        )


def _read(file: IO[bytes], place: str) -> bytes:
    """Read to the end, and stop as soon as the content is over the limit."""
    content = io.BytesIO()
    while chunk := file.read(_CHUNK_BYTES):
        content.write(chunk)
        _check_size(content.tell(), place)
    return content.getvalue()


def _passages(content: bytes, place: str, name: str) -> Iterator[str]:
    """Yield the passages of a file in the format that its name gives. `place` names it in messages."""
    stem, ending = posixpath.splitext(name)
    try:
        if ending in _CODECS:
            stream = _CODECS[ending](io.BytesIO(content))
            yield from _passages(_read(stream, place), place, stem)
        elif ending == ".zip":
            yield from _zip_passages(content, place)
        elif ending in _PARQUET_ENDINGS:
            yield from _parquet_strings(content)
        else:
            yield from _text_passages(content.decode("utf-8-sig"), place, ending)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{place} is not UTF-8 text (line {line:,}). {_HOW_TO_SAVE}") from None
    except _DAMAGE as error:
        kind = ending if ending in (*_CODECS, ".zip", *_PARQUET_ENDINGS) else "JSON"
        raise UsageError(
            f"{place} cannot be read as {kind}: {str(error).strip().rstrip('.')}. "
            "Repair it or download it again, or correct its name."
        ) from None


def _zip_passages(content: bytes, place: str) -> Iterator[str]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = [member for member in archive.infolist() if not _NOT_DATA.search(member.filename)]
        _check_size(sum(member.file_size for member in members), place)
        for member in members:
            with archive.open(member) as file:
                name = member.filename
                yield from _passages(_read(file, place), f"{name} in {place}", name.lower())


def _parquet_strings(content: bytes) -> Iterator[str]:
    file = pq.ParquetFile(pa.BufferReader(content))
    for batch in file.iter_batches(_PARQUET_BATCH_ROWS, use_threads=False):
        yield from _strings(batch.to_pylist())


def _text_passages(text: str, place: str, ending: str) -> Iterator[str]:
    # UTF-16 without its mark, and tar archives, may well be valid UTF-8.
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise UsageError(f"{place} is not UTF-8 text: line {line:,} holds a NUL byte. {_HOW_TO_SAVE}")
    if ending in _JSON_ENDINGS or _JSON_START.match(text):
        yield from _json_strings(text)
    elif ending in _TABLE_ENDINGS:
        yield from _cells(text)
    else:
        yield text


def _json_strings(text: str) -> Iterator[str]:
    """Yield the strings of any number of JSON documents, however those are laid out in lines."""
    # Objects stay lists of values, since a dictionary would lose all but one value of a repeated key.
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=lambda pairs: [value for _, value in pairs])
    at = 0
    while (space := _JSON_SPACE.match(text, at)) and space.end() < len(text):
        document, at = decoder.raw_decode(text, space.end())
        yield from _strings(document)


def _strings(value: object) -> Iterator[str]:
    """Yield the strings in a value, at any depth."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)


def _cells(text: str) -> list[str]:
    """Return the cells for each separator that gives a regular table, or the whole text if none does.

    A wrong separator would cut cells and so hide runs. The whole text only adds runs across cells.
    """
    csv.field_size_limit(MAX_BYTES)
    cells = []
    for separator in ",;\t|":
        cells += _regular_cells(text, separator, quote='"')
    if not cells:
        # In many TSV files, such as GLUE's, a quotation mark is text like any other.
        cells = _regular_cells(text, "\t", quote=None)
    return cells or [text]


def _regular_cells(text: str, separator: str, quote: str | None) -> list[str]:
    """Return all the cells if each row has the same two or more columns, and otherwise none."""
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, quotechar=quote, strict=True)
    cells: list[str] = []
    width = 0
    try:
        for row in filter(None, rows):
            width = width or len(row)
            if len(row) != width or width == 1:
                return []
            cells += row
    except csv.Error:
        return []
    return cells
