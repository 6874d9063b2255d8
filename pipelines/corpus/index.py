"""The index of what became of each input page. It holds no text: 32 bytes a page, and 16 a cut.

`urls-*` are sorted by the hash of the compared URL. `pages-*` and `cuts-*` belong to a training shard,
and follow the order of its inputs' records.
"""

import bisect
import itertools
import struct
from typing import NamedTuple

import numpy as np

from ..dedup.keys import Rows, hash_all, make_rows
from ..fates import Fate
from ..storage import Folder
from .manifest import Manifest

URL = np.dtype([("hash", "<u8"), ("file", "<u4"), ("page", "<u4")])
# The lowest byte of `skip_and_fate` is the fate.
PAGE = np.dtype([("offset", "<u8"), ("skip_and_fate", "<u8")])
# Here `row` counts the pages of the whole shard.
CUT = np.dtype([(name, "<u4") for name in ("row", "position", "winner_file", "winner_page")])
# The position of a cut that took the whole page, for another capture of its URL.
WHOLE_PAGE = 2**32 - 1


def index_path(kind: str, number: int, count: int) -> str:
    return f"index/{kind}-{number:05d}-of-{count:05d}.bin"


def page_rows(ledger: Rows) -> Rows:
    return make_rows(
        PAGE, len(ledger), offset=ledger["offset"], skip_and_fate=ledger["skip"] << 8 | ledger["fate"]
    )


def cut_rows(recaptured: Rows, repeats: Rows, first_row: int) -> Rows:
    losers = np.concatenate([recaptured, repeats])
    losers["position"][: len(recaptured)] = WHOLE_PAGE
    columns = {name: losers[name] for name in ("position", "winner_file", "winner_page")}
    rows: Rows = make_rows(CUT, len(losers), row=losers["page"] + first_row, **columns)
    return rows[np.argsort(rows["row"], kind="stable")]


class Place(NamedTuple):
    """An input, by its number in the manifest, and one of its text records."""

    file: int
    page: int


class Entry(NamedTuple):
    fate: Fate
    offset: int
    skip: int


class Index:
    """Each look-up reads a few small ranges of one file."""

    def __init__(self, folder: Folder, manifest: Manifest) -> None:
        self.folder, self.sizes = folder, {file.path: file.bytes for file in manifest.extras}
        self.parts = sum(path.startswith("index/urls-") for path in self.sizes)
        self.shards, self.files = (
            sum(shard.split == "train" for shard in manifest.shards),
            len(manifest.inputs),
        )
        self.first_rows, rows = [], [0] * self.shards
        for number, file in enumerate(manifest.inputs):
            self.first_rows.append(rows[self.shard_of(number)])
            rows[self.shard_of(number)] += file.records

    def shard_of(self, file: int) -> int:
        return file * self.shards // self.files

    def find(self, compared_url: str) -> list[Place]:
        key = int(hash_all([compared_url.encode(errors="replace")])[0, 0])
        rows = self._matching(index_path("urls", key % self.parts, self.parts), URL, key)
        return [Place(file, page) for _, file, page in rows.tolist()]

    def entry(self, place: Place) -> Entry:
        return self.entries([place])[0]

    def entries(self, places: list[Place]) -> list[Entry]:
        """The places must be in order."""
        found = []
        for shard, some in itertools.groupby(places, lambda place: self.shard_of(place.file)):
            with self.folder.open(index_path("pages", shard, self.shards), streaming=False) as file:
                for place in some:
                    file.seek((self.first_rows[place.file] + place.page) * PAGE.itemsize)
                    offset, packed = struct.unpack("<QQ", file.read(PAGE.itemsize))
                    found.append(Entry(Fate(packed & 0xFF), offset, packed >> 8))
        return found

    def cuts(self, place: Place) -> dict[int, Place]:
        """The page that kept each repeat, by the repeat's position."""
        path, row = (
            index_path("cuts", self.shard_of(place.file), self.shards),
            self.first_rows[place.file] + place.page,
        )
        return {position: Place(*winner) for _, position, *winner in self._matching(path, CUT, row).tolist()}

    def _matching(self, path: str, dtype: np.dtype[np.void], key: int) -> Rows:
        """The rows whose first field is the key."""
        with self.folder.open(path, streaming=False) as file:

            def read(first: int, count: int) -> Rows:
                file.seek(first * dtype.itemsize)
                return np.frombuffer(file.read(count * dtype.itemsize), dtype)

            rows = range(self.sizes[path] // dtype.itemsize)
            start, end = (
                bisect.bisect_left(rows, k, key=lambda row: int(read(row, 1)[0][0])) for k in (key, key + 1)
            )
            return read(start, end - start)
