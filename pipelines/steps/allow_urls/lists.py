"""Lists of URLs, which may be too long for any one worker, and so are read in pieces."""

import bz2
import contextlib
import gzip
import os
import re
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from typing import Any, BinaryIO

from ...errors import UsageError
from ...inputs.compression import open_zstd
from ...inputs.inputs import Inputs, look_up
from ...inputs.source import Piece, Source
from ...text.list_files import lines_of

PIECE_BYTES = 32 * 2**20
_BATCH_BYTES = 2**20
_CODECS = {".gz": gzip.open, ".zst": open_zstd, ".bz2": bz2.open}
# A quoted cell, a JSON value, a second column, or the header of a table.
_NOT_A_URL = re.compile(r"^[\"{\[]|[\t\0]|^[^/]*[,;|]")


def find_url_lists(files: tuple[str, ...], tell: Callable[[str], None] = lambda _: None) -> list[Source]:
    return look_up(Inputs.of(files).list_files(tell=tell))


def divide(source: Source) -> list[Piece]:
    if _codec(source):
        return [Piece(source)]
    return [Piece(source, start, start + PIECE_BYTES) for start in range(-1, source.weight, PIECE_BYTES)]


def check_url_list(source: Source) -> None:
    """A table would match no page, and nothing else would tell."""
    urls = next(read_urls(Piece(source, end=2**12)), [])[:20]
    if not urls:
        raise UsageError(f"{source.location} lists no URLs.")
    # A URL may hold a comma, but hardly every one.
    divided = [url for url in urls if re.search("[,;| ]", url)]
    for url in [*filter(_NOT_A_URL.search, urls), *divided * (len(divided) >= max(2, 0.8 * len(urls)))]:
        raise UsageError(f"{source.location} must hold one URL a line and nothing else, not {url!r:.80}.")


def read_urls(piece: Piece) -> Iterator[list[str]]:
    with _open(piece.source) as file:
        at = 0
        if piece.start >= 0:
            at = file.seek(piece.start) + len(file.readline())
        while at <= piece.end and (data := file.read(min(_BATCH_BYTES, piece.end - at)) + file.readline()):
            at += len(data)
            yield lines_of(data.decode())


def _codec(source: Source) -> Any:
    """Return the function that opens a compressed list, or None for a plain one."""
    return _CODECS.get(os.path.splitext(source.name)[1].lower())


@contextlib.contextmanager
def _open(source: Source) -> Iterator[BinaryIO]:
    with source.open() as file:
        try:
            codec = _codec(source)
            yield codec(file) if codec else file
        except (UnicodeDecodeError, OSError, EOFError, zlib.error, zstd.ZstdError) as error:
            if isinstance(error, OSError) and not codec:
                raise
            kinds = ", ".join(_CODECS)
            raise UsageError(
                f"{source.location} is no UTF-8 list of URLs, plain or named {kinds}: {error}."
            ) from None
