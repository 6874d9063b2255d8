"""Tells from a file's first bytes how it is to be read."""

import enum
import io
import re
from typing import BinaryIO, NamedTuple

from .compression import CORRUPT, HEAD_BYTES, OBJECT_START, RECORD_START, Block, codec_of, read_blocks

PARQUET_MAGIC = b"PAR1"
_SHORT_HEAD_BYTES = 2**13
_MAX_INFLATED_HEAD_BYTES = 4 * HEAD_BYTES
_VERSION_LINE_BYTES = len("WARC/1.0\r\n")
_PACKINGS = {
    "a tar": re.compile(rb"(?s).{257}ustar(\x0000|  \x00)"),
    "an xz": re.compile(rb"\xfd7zXZ\x00"),
    "a bzip2": re.compile(rb"BZh[1-9]1AY&SY"),
    "a 7-Zip": re.compile(rb"7z\xbc\xaf\x27\x1c"),
    "a RAR": re.compile(rb"Rar!\x1a\x07"),
}


class Format(enum.Enum):
    # WET and WARC differ only in their records, and one file may hold both kinds.
    ARCHIVE = enum.auto()
    JSON_LINES = enum.auto()
    PARQUET = enum.auto()


def packing_of(file: BinaryIO) -> str | None:
    """Name the kind of file, if it is one that must be unpacked. Its contents would look like damage."""
    file.seek(0)
    head = file.read(_SHORT_HEAD_BYTES)
    first_block = next(read_blocks(io.BytesIO(head)), Block())
    inflated = b"".join(first_block.pieces)
    for kind, magic in _PACKINGS.items():
        if magic.match(head) or magic.match(inflated):
            return kind
    return None


def format_of(file: BinaryIO) -> Format | None:
    """Return the file's format, or None if it has none that holds pages."""
    # Nearly every file shows its first record at once, so try a little before trying more.
    for size in (_SHORT_HEAD_BYTES, HEAD_BYTES):
        file.seek(0)
        head = file.read(size)
        found = _inspect(head)
        if found.format:
            return found.format

    codec = codec_of(head)
    if not codec or not codec.magic.match(head):
        return None
    if found.is_damaged:
        # It is too damaged to tell. The reader of archives will name the damage.
        return Format.ARCHIVE
    # `c4forge export` writes an empty compressed file for a shard with no documents.
    return Format.JSON_LINES if found.is_empty else None


class _Findings(NamedTuple):
    format: Format | None
    # Whether the compressed data is corrupt, or ends before it could show a record.
    is_damaged: bool = False
    is_empty: bool = False


def _inspect(head: bytes) -> _Findings:
    """Inflate a file's first bytes until they show its format."""
    if head.startswith(PARQUET_MAGIC):
        return _Findings(Format.PARQUET)
    content = b""
    is_damaged = False
    for block in read_blocks(io.BytesIO(head)):
        content += b"".join(block.pieces)
        # JSON cannot hold a record's first line, since it escapes line feeds.
        if RECORD_START.search(content):
            return _Findings(Format.ARCHIVE)
        if OBJECT_START.match(content):
            return _Findings(Format.JSON_LINES)
        if block.fault and (block.fault.problem == CORRUPT or len(content) < _VERSION_LINE_BYTES):
            is_damaged = True
        if len(content) > _MAX_INFLATED_HEAD_BYTES:
            break
    return _Findings(None, is_damaged, is_empty=not content)
