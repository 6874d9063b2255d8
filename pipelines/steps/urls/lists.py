"""Reads lists of URLs. A list may be too long for any one worker, so it is read in pieces."""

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

# Before a build, the first lines of each list are checked.
_CHECKED_BYTES = 2**12
CHECKED_LINES = 20
_QUOTED_CELL = re.compile(r'"(?P<content>(?:[^"]|"")*)"')
_HEADER = re.compile(r"(url|link)s?:?", re.IGNORECASE)
# A row of quoted cells, a JSON value, a second column, or the header of several columns.
_NOT_A_URL = re.compile(r"^[\"{\[]|[\t\0]|^[^/]*[,;|]")
_SEPARATOR = re.compile("[,;| ]")
# A URL may hold a comma, but if this share of the lines has a separator, they are the rows of a table.
_SHARE_WITH_SEPARATORS_IN_A_TABLE = 0.8


def find_url_lists(files: tuple[str, ...], tell: Callable[[str], None] = lambda _: None) -> list[Source]:
    """Return each file that these paths, folders and globs name."""
    return look_up(Inputs.of(files).list_files(tell=tell, has_splits=False))


def divide(source: Source) -> list[Piece]:
    """Return the pieces of a list. A compressed one can only be read whole."""
    if _codec(source):
        return [Piece(source)]
    # A piece holds the lines that begin after its start, so the first one starts at -1.
    return [Piece(source, start, start + PIECE_BYTES) for start in range(-1, source.weight, PIECE_BYTES)]


def check_url_list(source: Source) -> None:
    check_first_lines(next(read_urls(Piece(source, end=_CHECKED_BYTES)), []), source.location)


def check_first_lines(all_lines: list[str], place: str) -> None:
    """Refuse a list that is empty or is a table, since it would match no page with no sign of why."""
    lines = all_lines[:CHECKED_LINES]
    if all(map(is_header, lines)):
        raise UsageError(f"{place} lists no URLs.")

    wrong_lines = [line for line in lines if _NOT_A_URL.search(line)] + rows_of_a_table(lines)
    if wrong_lines:
        raise UsageError(
            f"{place} must hold one URL a line and nothing else, not {wrong_lines[0]!r:.80}. "
            "Save the URLs alone, as a text file."
        )


def is_header(line: str) -> bool:
    return _HEADER.fullmatch(line) is not None


def rows_of_a_table(lines: list[str]) -> list[str]:
    """Return the lines that have several columns, or nothing if too few do for the file to be a table."""
    rows = [line for line in lines if _SEPARATOR.search(line) and not _QUOTED_CELL.fullmatch(line)]
    return rows if len(rows) >= max(2, _SHARE_WITH_SEPARATORS_IN_A_TABLE * len(lines)) else []


def read_urls(piece: Piece) -> Iterator[list[str]]:
    """Yield the URLs of a piece in batches."""
    for lines in read_lines(piece):
        has_quotes = '"' in "".join(lines)
        yield list(filter(None, map(unquoted, lines))) if has_quotes else lines


def read_lines(piece: Piece) -> Iterator[list[str]]:
    """Yield the stripped lines of a piece in batches."""
    with _open(piece.source) as file:
        at = 0
        if piece.start >= 0:
            # The line that holds this byte belongs to the piece before.
            at = file.seek(piece.start) + len(file.readline())
        while at <= piece.end:
            data = file.read(min(_BATCH_BYTES, piece.end - at)) + file.readline()
            if not data:
                return
            at += len(data)
            yield lines_of(data.decode())


def unquoted(line: str) -> str:
    """Remove the quotes that a spreadsheet puts around each cell, or around those that hold a comma."""
    cell = _QUOTED_CELL.fullmatch(line)
    return cell["content"].replace('""', '"') if cell else line


def _codec(source: Source) -> Any:
    """Return the function that opens a compressed list, or None for a plain one."""
    return _CODECS.get(os.path.splitext(source.name)[1].lower())


@contextlib.contextmanager
def _open(source: Source) -> Iterator[BinaryIO]:
    """Open a list, unpacked, and turn the errors of reading it into a message."""
    codec = _codec(source)
    with source.open() as file:
        try:
            yield codec(file) if codec else file
        except (UnicodeDecodeError, OSError, EOFError, zlib.error, zstd.ZstdError) as error:
            # A codec reports damage as an OSError. Without one, it is the disk or the network that failed.
            if isinstance(error, OSError) and not codec:
                raise
            raise UsageError(
                f"{source.location} cannot be read as a UTF-8 list of URLs: {error}. Save it as UTF-8, "
                f"under a name that ends in one of {', '.join(_CODECS)} if it is compressed."
            ) from None
