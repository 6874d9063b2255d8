"""Reads the items of an evaluation set, in the forms in which people save one."""

import codecs
import gzip
import io
import itertools
import json
import posixpath
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from compression import zstd
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from ...errors import UsageError
from ...inputs.compression import open_zstd
from ...notices import name_some
from ...storage import open_location
from .items import LINE, VALUE, FieldChoice, Item
from .tables import cells_of_irregular_table, table_items

MAX_FILES = 63
MAX_BYTES = 256 * 2**20
_MOST_FIELDS_NAMED = 12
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
_JSON_START = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"')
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


def check_files(locations: tuple[str, ...], fields: tuple[str, ...]) -> None:
    """Read each file to its end. Refuse one that is of no use, and a field that none of them has."""
    if len(locations) > MAX_FILES:
        raise UsageError(
            f"{len(locations)} evaluation files are given, and the limit is {MAX_FILES}. "
            "Put some into one zip archive, which counts as one file."
        )
    in_all = FieldChoice(fields)
    for location in locations:
        choice = FieldChoice(fields)
        for _ in _checked_items(location, choice):
            pass
        in_all.seen |= choice.seen
    found = in_all.found
    if missing := [name for name in fields if name not in found]:
        raise UsageError(
            f"No evaluation file has text in a field {missing[0]!r}. {_advice_on_fields(in_all)}"
        )


def read_items(location: str, fields: tuple[str, ...] = ()) -> Iterator[Item]:
    """Yield the file's items in these fields, or in all. A text file has no fields, and yields every line."""
    return _checked_items(location, FieldChoice(fields))


def _checked_items(location: str, choice: FieldChoice) -> Iterator[Item]:
    with open_location(location) as file:
        content = _read(file, location)
    size = 0
    row = 0
    numbers: Counter[str] = Counter()
    for item in _items(content, location, location.lower(), choice):
        if item.row != row:
            row = item.row
            numbers.clear()
        numbers[item.field] += 1
        if item.text and not item.text.isspace():
            size += len(item.text)
            _check_size(size, location)
            yield item if numbers[item.field] == 1 else item._replace(number=numbers[item.field])
    if size:
        return
    if choice.wanted:
        wanted = " or ".join(map(repr, choice.wanted))
        raise UsageError(f"{location} has no text in a field {wanted}. {_advice_on_fields(choice)}")
    raise UsageError(f"{location} holds no text. Give the file that holds the evaluation set's items.")


def _advice_on_fields(choice: FieldChoice) -> str:
    if not choice.seen:
        return "No field was found at all. Leave out decontaminate.fields to use all the text."
    return f"Choose decontaminate.fields from: {name_some(list(choice.seen), _MOST_FIELDS_NAMED)}."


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


def _items(content: bytes, place: str, name: str, choice: FieldChoice) -> Iterator[Item]:
    """Yield the items of a file in the format that its name gives. `place` names it in messages."""
    stem, ending = posixpath.splitext(name)
    try:
        if ending in _CODECS:
            stream = _CODECS[ending](io.BytesIO(content))
            yield from _items(_read(stream, place), place, stem, choice)
        elif ending == ".zip":
            yield from _zip_items(content, place, choice)
        elif ending in _PARQUET_ENDINGS:
            yield from _parquet_items(content, choice)
        else:
            yield from _text_items(content, place, ending, choice)
    except _DAMAGE as error:
        kind = ending if ending in (*_CODECS, ".zip", *_PARQUET_ENDINGS) else "JSON"
        raise UsageError(
            f"{place} cannot be read as {kind}: {str(error).strip().rstrip('.')}. "
            "Repair it or download it again, or correct its name."
        ) from None


def _zip_items(content: bytes, place: str, choice: FieldChoice) -> Iterator[Item]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = [member for member in archive.infolist() if not _NOT_DATA.search(member.filename)]
        _check_size(sum(member.file_size for member in members), place)
        for member in members:
            name = member.filename
            with archive.open(member) as file:
                items = _items(_read(file, place), f"{name} in {place}", name.lower(), choice)
            for item in items:
                yield item._replace(field=f"{name}/{item.field}") if len(members) > 1 else item


def _parquet_items(content: bytes, choice: FieldChoice) -> Iterator[Item]:
    file = pq.ParquetFile(pa.BufferReader(content))
    batches = file.iter_batches(_PARQUET_BATCH_ROWS, use_threads=False)
    rows = (row for batch in batches for row in batch.to_pylist())
    for number, row in enumerate(rows, 1):
        yield from _strings(row, "", number, choice)


def _text_items(content: bytes, place: str, ending: str, choice: FieldChoice) -> Iterator[Item]:
    _check_encoding(content, place)
    if ending in _JSON_ENDINGS or _JSON_START.match(content):
        return _json_items(content, choice)
    if ending not in _TABLE_ENDINGS:
        return _line_items(content)
    if (cells := table_items(content, place, choice)) is not None:
        return cells
    return itertools.chain(_line_items(content), cells_of_irregular_table(content))


def _check_encoding(content: bytes, place: str) -> None:
    decoder = codecs.getincrementaldecoder("utf-8")()
    for start in range(0, len(content), _CHUNK_BYTES):
        end = start + _CHUNK_BYTES
        try:
            decoder.decode(content[start:end], final=end >= len(content))
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, start) + error.object.count(b"\n", 0, error.start) + 1
            raise UsageError(f"{place} is not UTF-8 text (line {line:,}). {_HOW_TO_SAVE}") from None
    # UTF-16 without its mark, and tar archives, may well be valid UTF-8.
    if b"\0" in content:
        line = content.count(b"\n", 0, content.index(b"\0")) + 1
        raise UsageError(f"{place} is not UTF-8 text: line {line:,} holds a NUL byte. {_HOW_TO_SAVE}")


def _lines(content: bytes) -> IO[str]:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig")


def _line_items(content: bytes) -> Iterator[Item]:
    """Yield each line. It may be a question, or a part of a wrapped passage whose runs go on in the next."""
    continues = False
    for number, line in enumerate(_lines(content), 1):
        if not line.isspace():
            yield Item(line.removesuffix("\n"), LINE, number, continues=continues)
            continues = True


class _Object(list[tuple[str, object]]):
    """The keys and values of a JSON object. A dictionary would lose all but one value of a repeated key."""


def _json_items(content: bytes, choice: FieldChoice) -> Iterator[Item]:
    """Yield the strings of any number of JSON documents, however those are laid out in lines."""
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_Object)
    lines = _lines(content)
    # What has been read and not yet parsed, and the line on which that begins.
    text = ""
    line = 1
    is_at_end = False
    while not is_at_end:
        # A long document is tried again with twice as much text each time.
        more = "".join(lines.readlines(max(_CHUNK_BYTES, len(text))))
        is_at_end = not more
        text += more
        at = 0
        while (space := _JSON_SPACE.match(text, at)) and space.end() < len(text):
            first_line = line + text.count("\n", at, space.end())
            try:
                document, end = decoder.raw_decode(text, space.end())
            except json.JSONDecodeError as error:
                if not is_at_end:
                    break
                error_line = line + text.count("\n", at, error.pos)
                raise ValueError(f"{error.msg.removesuffix(' at')} at line {error_line:,}") from None
            yield from _strings(document, "", first_line, choice)
            line += text.count("\n", at, end)
            at = end
        text = text[at:]


def _strings(value: object, path: str, row: int, choice: FieldChoice) -> Iterator[Item]:
    """Yield the wanted strings in a value, at any depth. A list adds nothing to the path."""
    if isinstance(value, str):
        if choice.takes(path or VALUE):
            yield Item(value, path or VALUE, row)
    elif isinstance(value, dict | _Object):
        for key, part in value.items() if isinstance(value, dict) else value:
            yield from _strings(part, f"{path}.{key}" if path else key, row, choice)
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _strings(part, path, row, choice)
