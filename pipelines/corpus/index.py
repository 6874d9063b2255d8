"""The index of what became of each input page. It holds no text: 32 bytes a page, and 16 a cut.

`urls-*` are sorted by the hash of the compared URL. `pages-*` and `cuts-*` belong to a training shard,
and follow the order of its inputs' records.
"""

import bisect
import itertools
import struct
from typing import Any, NamedTuple

import numpy as np

from ..dedup.keys import Rows, join_rows, make_rows, pick_rows
from ..fates import Fate
from ..recipe import Recipe
from ..rules.urls import name_urls
from ..storage import Folder
from .manifest import Manifest

URL = np.dtype([("hash", "<u8"), ("file", "<u4"), ("page", "<u4")])
# The lowest byte of `skip_and_fate` is the fate.
PAGE = np.dtype([("offset", "<u8"), ("skip_and_fate", "<u8")])
# Here `row` counts the pages of the whole shard.
CUT_FIELDS = ("row", "position", "winner_file", "winner_page")
CUT = np.dtype([(name, "<u4") for name in CUT_FIELDS])
# Positions that stand for no repeat. The page lost as a whole to the winner; the winner's two fields
# hold the detail of its fate; or the user's rule `winner_page` took the line that is so far above this.
WHOLE_PAGE, DETAIL, OWN_LINE = 2**32 - 1, 2**32 - 2, 2**31


def index_path(kind: str, number: int, count: int) -> str:
    return f"index/{kind}-{number:05d}-of-{count:05d}.bin"


def page_rows(ledger: Rows) -> Rows:
    return make_rows(
        PAGE, len(ledger), offset=ledger["offset"], skip_and_fate=ledger["skip"] << 8 | ledger["fate"]
    )


def cut_rows(
    ledger: Rows, dropped: Rows, repeats: Rows, own_lines: Rows, recipe: Recipe, first_row: int
) -> Rows:
    beaten = dropped[dropped["position"] != Fate.UNLISTED_URL]
    beaten["position"] = WHOLE_PAGE
    # The other details are quickly found again from the text, and need no list, extra or room.
    noted = [Fate.LOW_QUALITY, Fate.REPETITIVE, Fate.CONTAMINATED, Fate.OTHER_LANGUAGE]
    pages = np.flatnonzero(
        np.isin(ledger["fate"], noted + [Fate.KEPT, Fate.BAD_WORD] * bool(recipe.languages))
    )
    high, low = np.divmod(ledger["detail"][pages], 2**32)
    parts: list[list[Any]] = [
        *([losers[name] for name in ("page", *CUT_FIELDS[1:])] for losers in (beaten, repeats)),
        [pages, DETAIL, high, low],
        [own_lines["page"], OWN_LINE + own_lines["line"], 0, own_lines["rule"]],
    ]
    rows = join_rows(
        CUT, (make_rows(CUT, len(part[0]), **dict(zip(CUT_FIELDS, part, strict=True))) for part in parts)
    )
    rows["row"] += first_row
    return pick_rows(rows, np.argsort(rows["row"], kind="stable"))


class Place(NamedTuple):
    """An input, by its number in the manifest, and one of its text records."""

    file: int
    page: int


class Entry(NamedTuple):
    fate: int
    offset: int
    skip: int


class Cuts(NamedTuple):
    # The page to which this one lost as a whole.
    winner: Place | None
    detail: int | None
    # The user's rule that took each cleaned line, and the page that kept each repeat, by position.
    own_lines: dict[int, int]
    repeats: dict[int, Place]


class Index:
    """Each look-up reads a few small ranges of one file."""

    def __init__(self, folder: Folder, manifest: Manifest) -> None:
        self.folder, self.sizes = folder, {file.path: file.bytes for file in manifest.extras}
        self.parts, self.shards = (
            sum(path.startswith(f"index/{kind}-") for path in self.sizes) for kind in ("urls", "pages")
        )
        self.files = len(manifest.inputs)
        self.first_rows, rows = [], [0] * self.shards
        for number, file in enumerate(manifest.inputs):
            self.first_rows.append(rows[self.shard_of(number)])
            rows[self.shard_of(number)] += file.records

    def shard_of(self, file: int) -> int:
        return file * self.shards // self.files

    def find(self, compared_url: str) -> list[Place]:
        key = int(name_urls([compared_url])[0, 0])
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
                    found.append(Entry(packed & 0xFF, offset, packed >> 8))
        return found

    def cuts(self, place: Place) -> Cuts:
        path = index_path("cuts", self.shard_of(place.file), self.shards)
        rows = self._matching(path, CUT, self.first_rows[place.file] + place.page).tolist()
        found = {position: Place(*winner) for _, position, *winner in rows}
        winner, detail = found.pop(WHOLE_PAGE, None), found.pop(DETAIL, None)
        return Cuts(
            winner,
            detail.file << 32 | detail.page if detail else None,
            {at - OWN_LINE: rule for at, (_, rule) in found.items() if at >= OWN_LINE},
            {at: kept_by for at, kept_by in found.items() if at < OWN_LINE},
        )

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
