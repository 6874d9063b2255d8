"""The part of the index that leads from a URL to its captures. It is the same in every format.

Each file holds 16-byte rows that are sorted by the hash of the normalised URL. A URL's rows lie in the
file whose number is that hash modulo the number of files.
"""

import bisect
from typing import NamedTuple

import mmh3
import numpy as np

from ..storage import Folder
from ..text.rows import Rows, RowType, pick_rows
from .manifest import Manifest, Shard
from .shards import write_extra

URL_ROW = np.dtype([("hash", "<u8"), ("file", "<u4"), ("page", "<u4")])


class Place(NamedTuple):
    """An input, by its number in the manifest, and one of its pages. Both count from 0."""

    file: int
    page: int


def index_path(kind: str, number: int, count: int, ending: str) -> str:
    return f"index/{kind}-{number:05d}-of-{count:05d}.{ending}"


def index_files(manifest: Manifest, kind: str) -> list[Shard]:
    """Return the files of one part of the index, in order."""
    return [file for file in manifest.extras if file.path.startswith(f"index/{kind}-")]


def write_urls(folder: Folder, part: int, parts: int, rows: Rows) -> Shard:
    order = np.lexsort((rows["page"], rows["file"], rows["hash"]))
    content = pick_rows(rows, order).tobytes()
    return write_extra(folder, index_path("urls", part, parts, "bin"), content, len(rows))


def find_url(folder: Folder, parts: list[Shard], normal_url: str) -> list[Place]:
    """Return the places of all captures of a URL, in order."""
    url_hash, _ = mmh3.hash64(normal_url.encode(errors="replace"), signed=False)
    rows = search_sorted_file(folder, parts[url_hash % len(parts)], URL_ROW, url_hash)
    return [Place(file, page) for _, file, page in rows.tolist()]


def search_sorted_file(folder: Folder, record: Shard, kind: RowType, key: int) -> Rows:
    """Return the rows whose first field is the key, by a binary search that reads only a few rows."""
    with folder.open(record.path, streaming=False) as file:

        def read(first: int, count: int) -> Rows:
            file.seek(first * kind.itemsize)
            return np.frombuffer(file.read(count * kind.itemsize), kind)

        def key_of(row: int) -> int:
            return int(read(row, 1)[0][0])

        rows = range(record.bytes // kind.itemsize)
        start = bisect.bisect_left(rows, key, key=key_of)
        end = bisect.bisect_right(rows, key, lo=start, key=key_of)
        return read(start, end - start)
