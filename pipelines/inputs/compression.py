"""Turns a gzip, zstd or plain file into blocks of bytes, and reads on past damaged members.

No byte is passed on before its member's checksum is known, so a reader can tell which to trust.
"""

import dataclasses
import functools
import io
import re
import struct
from collections.abc import Callable, Iterator
from compression import zstd
from typing import Any, BinaryIO, cast

from isal import isal_zlib

BLOCK_BYTES = 4 * 2**20
# A larger member is inflated twice, first for its checksum, rather than held in memory.
HELD_BYTES = 16 * 2**20
HEAD_BYTES = 2**20
MAX_PADDING_BYTES = 512
RECORD_START = re.compile(rb"WARC/\d\.\d\d?\r?\n")
# The start of JSON Lines. A first line that has lost its beginning is passed over.
OBJECT_START = re.compile(rb'(?:\xef\xbb\xbf)?+\s*+(?:[^\[<\n][^\n]*+\n\s*+)??\{[ \t]*"')
CUT_OFF = "the compressed data is cut off"
CORRUPT = "the compressed data is corrupt"


@dataclasses.dataclass(frozen=True)
class Codec:
    magic: re.Pattern[bytes]
    decompressor: Callable[..., Any]
    # Input is fed in steps so small that none can expand past HELD_BYTES.
    step: int


@dataclasses.dataclass
class Block:
    pieces: list[bytes] = dataclasses.field(default_factory=list)
    size: int = 0
    # For each member that begins in this block: its position here and its offset in the file.
    members: list[tuple[int, int]] = dataclasses.field(default_factory=list)
    # Whether the bytes come from a corrupt member, and so may differ from what was written.
    suspect: bool = False
    # If the stream breaks after this block: the offset in the file, and how.
    fault: tuple[int, str] | None = None
    is_plain: bool = False
    # How far the file has been read.
    offset: int = 0


class _Window:
    """Random access to a file that is mostly read from front to back."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self.base, self.data = file, 0, memoryview(b"")

    def read(self, offset: int, size: int) -> memoryview:
        """Up to `size` bytes, and none only at the end of the file."""
        if not 0 <= offset - self.base < len(self.data):
            if self.file.tell() != offset:
                self.file.seek(offset)
            self.base, self.data = offset, memoryview(self.file.read(HEAD_BYTES))
        return self.data[offset - self.base : offset - self.base + size]

    def find(self, pattern: re.Pattern[bytes], offset: int) -> int | None:
        tail = b""
        while data := self.read(offset, 2**16):
            joined = tail + data
            if match := pattern.search(joined):
                return offset - len(tail) + match.start()
            offset, tail = offset + len(data), joined[-3:]
        return None


_NOT_PADDING = re.compile(rb"[^\0\r\n]")
_FAULTS: tuple[Any, ...] = (isal_zlib.error, zstd.ZstdError)
# `zstd --long=31` writes frames that a reader must agree to. A worker then holds up to 2 GiB of history.
_LONG_WINDOWS: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}
# A WARC file in zstd may begin with a skippable frame that holds the dictionary for all the others.
_DICTIONARY_HEADER, _DICTIONARY_MAGIC = struct.Struct("<II"), 0x184D2A5D
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_MAX_DICTIONARY_BYTES = 16 * 2**20
# More than a gzip header and a zstd block, so that a real member gives some output within so many bytes.
_PROOF_BYTES = 2**18

_GZIP = Codec(re.compile(rb"\x1f\x8b\x08"), functools.partial(isal_zlib.decompressobj, 31), 2**12)
_ZSTD = Codec(
    re.compile(re.escape(_ZSTD_MAGIC) + rb"|[\x50-\x5f]\x2a\x4d\x18"),
    functools.partial(zstd.ZstdDecompressor, options=_LONG_WINDOWS),
    2**9,
)


def open_zstd(file: BinaryIO) -> BinaryIO:
    """Open a zstd file for plain reading, with no recovery from damage."""
    return cast(BinaryIO, zstd.ZstdFile(file, options=_LONG_WINDOWS))


def codec_of(head: bytes) -> Codec | None:
    codecs = (_GZIP, _ZSTD)
    for codec in codecs:
        if codec.magic.match(head):
            return codec
    if RECORD_START.search(head) or OBJECT_START.match(head):
        return None
    # The file may have lost its beginning.
    return next((codec for codec in codecs if codec.magic.search(head)), None)


def _codec_at(window: _Window, offset: int) -> Codec | None:
    """Return the codec of the member that begins here, with the file's dictionary if it has one."""
    codec = codec_of(bytes(window.read(offset, HEAD_BYTES)))
    if codec is _ZSTD and (dictionary := _read_dictionary(window.file)):
        return dataclasses.replace(codec, decompressor=functools.partial(codec.decompressor, dictionary))
    return codec


def _read_dictionary(file: BinaryIO) -> zstd.ZstdDict | None:
    """Return None also for a damaged dictionary. The frames that need it are then reported as corrupt."""
    file.seek(0)
    try:
        magic, size = _DICTIONARY_HEADER.unpack(file.read(_DICTIONARY_HEADER.size))
        if magic != _DICTIONARY_MAGIC or size > _MAX_DICTIONARY_BYTES:
            return None
        content = file.read(size)
        if content.startswith(_ZSTD_MAGIC):
            content = open_zstd(io.BytesIO(content)).read(_MAX_DICTIONARY_BYTES)
        dictionary = zstd.ZstdDict(content, is_raw=True)
        # Its tables are checked only when it is first used.
        zstd.ZstdDecompressor(dictionary)
    except struct.error, zstd.ZstdError, EOFError, ValueError:
        return None
    return dictionary


def read_blocks(file: BinaryIO, start: int = 0, block_bytes: int | None = None) -> Iterator[Block]:
    """`start` must be where a member begins. Members are gathered into blocks of `block_bytes`."""
    window = _Window(file)
    codec = _codec_at(window, start)
    if codec:
        yield from _inflate_members(window, codec, start, block_bytes or BLOCK_BYTES)
        return
    offset = start
    while data := bytes(window.read(offset, BLOCK_BYTES)):
        yield Block([data], len(data), [(0, offset)], is_plain=True, offset=offset + len(data))
        offset += len(data)


def bytes_from(file: BinaryIO, offset: int, skip: int) -> Iterator[bytes]:
    """The bytes from a record's place on. No checksum is awaited, which in a large member is far off."""
    window = _Window(file)
    codec = _codec_at(window, 0)
    if not codec:
        file.seek(offset + skip)
        yield from iter(lambda: file.read(2**16), b"")
        return
    decompressor = codec.decompressor()
    while data := window.read(offset, codec.step):
        try:
            piece = decompressor.decompress(data)
        except _FAULTS:
            return
        offset += len(data)
        if decompressor.eof:
            offset, decompressor = offset - len(decompressor.unused_data), codec.decompressor()
        yield piece[skip:]
        skip = max(0, skip - len(piece))


def _inflate_members(window: _Window, codec: Codec, start: int, block_bytes: int) -> Iterator[Block]:
    block = Block()
    while window.read(start, 1):
        pieces, size, end, problem = _try_member(window, codec, start)
        if not problem and size <= HELD_BYTES:
            block.members.append((block.size, start))
            block.pieces += pieces
            block.size += size
            block.offset = start = end
            if block.size >= block_bytes:
                yield block
                block = Block()
            continue
        if block.members:
            yield block
            block = Block()
        resume = _next_member(window, codec, start + 1, problem) if problem else end
        if problem and _is_padding(window, start, resume):
            problem = None
        else:
            # A member that ran into the next one was not merely cut off: its tail is noise.
            problem = CORRUPT if problem and resume is not None else problem
            yield from _stream_member(window, codec, start, end, problem)
        if resume is None:
            return
        start = resume
    yield block


def _next_member(window: _Window, codec: Codec, offset: int, problem: str) -> int | None:
    """Return where reading goes on after a damaged member, or None if no other follows."""
    found = window.find(codec.magic, offset)
    # Compressed data holds the magic bytes by chance. They must not turn a cut into corruption.
    while problem == CUT_OFF and found is not None and not _begins_member(window, codec, found):
        found = window.find(codec.magic, found + 1)
    return found


def _begins_member(window: _Window, codec: Codec, start: int) -> bool:
    decompressor = codec.decompressor()
    at = start
    size = 0
    while not size and not decompressor.eof and at < start + _PROOF_BYTES:
        if not (data := window.read(at, codec.step)):
            break
        try:
            size = len(decompressor.decompress(data))
        except _FAULTS:
            return False
        at += len(data)
    return bool(size or decompressor.eof)


def _is_padding(window: _Window, start: int, resume: int | None) -> bool:
    """Tape-minded tools fill the last block. A longer run of zeros is what a crashed download leaves."""
    is_short = not window.read(start + MAX_PADDING_BYTES, 1) if resume is None else resume - start <= 2
    return is_short and window.find(_NOT_PADDING, start) == resume


def _try_member(window: _Window, codec: Codec, start: int) -> tuple[list[bytes], int, int, str | None]:
    """Inflates one member: its pieces if they are few, their size, where it stopped and why."""
    decompressor, pieces, size, at = codec.decompressor(), [], 0, start
    while not decompressor.eof:
        data = window.read(at, codec.step)
        if not data:
            return [], size, at, CUT_OFF
        try:
            piece = decompressor.decompress(data)
        except _FAULTS:
            return [], size, at, CORRUPT
        at, size = at + len(data), size + len(piece)
        if size <= HELD_BYTES:
            pieces.append(piece)
    return pieces, size, at - len(decompressor.unused_data), None


def _stream_member(
    window: _Window, codec: Codec, start: int, end: int, problem: str | None
) -> Iterator[Block]:
    """All that a large or damaged member yields."""
    decompressor, at, suspect = codec.decompressor(), start, problem == CORRUPT
    block = Block(members=[(0, start)], suspect=suspect, offset=start)
    # A call that fails returns nothing, so the step that failed is repeated byte by byte.
    while not decompressor.eof and (data := window.read(at, min(codec.step, max(end - at, 1)))):
        try:
            piece = decompressor.decompress(data)
        except _FAULTS:
            break
        at += len(data)
        block.pieces.append(piece)
        block.size += len(piece)
        if block.size >= BLOCK_BYTES:
            block.offset = at
            yield block
            block = Block(suspect=suspect, offset=at)
    block.fault = (start, problem) if problem else None
    yield block
