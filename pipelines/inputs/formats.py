"""Tells from a file's first bytes how it is to be read."""

import enum
import io
import re
from typing import BinaryIO

from .compression import CORRUPT, HEAD_BYTES, OBJECT_START, RECORD_START, Block, codec_of, read_blocks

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
    head = file.read(2**13)
    inflated = b"".join(next(read_blocks(io.BytesIO(head)), Block()).pieces)
    return next(
        (kind for kind, magic in _PACKINGS.items() if magic.match(head) or magic.match(inflated)), None
    )


def format_of(file: BinaryIO) -> Format | None:
    """A compressed file that is too damaged to tell counts as an archive, whose reader names the damage."""
    # Nearly every file shows its first record at once, so try a little before trying more.
    for size in (2**13, HEAD_BYTES):
        file.seek(0)
        head = file.read(size)
        if head.startswith(b"PAR1"):
            return Format.PARQUET
        codec, seen, broken = codec_of(head), b"", False
        for block in read_blocks(io.BytesIO(head)):
            seen += b"".join(block.pieces)
            broken = broken or bool(
                block.fault and (block.fault[1] == CORRUPT or len(seen) < len("WARC/1.0\r\n"))
            )
            # JSON cannot hold a record's first line, since it escapes line feeds.
            if RECORD_START.search(seen):
                return Format.ARCHIVE
            if OBJECT_START.match(seen):
                return Format.JSON_LINES
            if len(seen) > 4 * HEAD_BYTES:
                break
    if not (codec and codec.magic.match(head)):
        return None
    if broken:
        return Format.ARCHIVE
    # A shard with no documents is exported so.
    return None if seen else Format.JSON_LINES
