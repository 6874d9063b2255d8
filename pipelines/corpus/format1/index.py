"""Reads the `pages` and `cuts` of a format 1 index, which are files of 16-byte rows."""

import itertools
import struct

import numpy as np

from ...storage import Folder
from ...text.kernel import Ints
from ...text.rows import Rows, row_type
from ...text.urls import md5_numbers
from ..index import NOT_DROPPED, Cut, Index, Outcome, PagePairs, pack_places
from ..layout import document_path
from ..manifest import Manifest
from ..url_index import Place, search_sorted_file
from .numbers import Numbers

# The offset, and the bytes to skip above a byte for the reason code.
_PAGE_ROW = struct.Struct("<QQ")
_CUT_ROW = row_type("row", "position", "file", "page")
# Three kinds of position stand for no repeat. With the first, the whole page is a duplicate of that page.
_WHOLE_PAGE = 2**32 - 1
# With this one, `file` and `page` are the high and low half of the drop's detail.
_DETAIL = 2**32 - 2
# From here on, the user's rule with the number `page` cut a line.
_FIRST_OWN_LINE = 2**31
_WITH_STORED_DETAIL = ("other_language", "bad_word", "low_quality", "repetitive", "contaminated")
_WITH_UNSTORED_DETAIL = ("bad_word", "not_english", "not_english_after_dedup")
_DUPLICATES = ("older_capture", "near_duplicate")


class Format1Index(Index):
    def __init__(self, folder: Folder, manifest: Manifest) -> None:
        super().__init__(folder, manifest)
        self.numbers = Numbers(manifest)

    def outcomes(self, places: list[Place]) -> list[Outcome]:
        """Return what became of each page. Only `outcome` gives a page's detail and its original."""
        found = []
        for shard, in_shard in itertools.groupby(places, self.shard_number):
            with self.folder.open(self.page_files[shard].path, streaming=False) as file:
                for place in in_shard:
                    file.seek(self.row_number(place) * _PAGE_ROW.size)
                    offset, skip_and_code = _PAGE_ROW.unpack(file.read(_PAGE_ROW.size))
                    skip, code = divmod(skip_and_code, 256)
                    reason = self.numbers.reason(code)
                    step = self.numbers.step_that_drops(reason)
                    found.append(Outcome(offset, skip, step, "" if step is None else reason))
        return found

    def outcome(self, place: Place) -> Outcome:
        bare = super().outcome(place)
        step, reason = bare.step, bare.reason
        if reason == "too_few_sentences" and self.cuts(place):
            step = self.numbers.step_named("line_rules")

        detail: str | None = None if reason in _WITH_UNSTORED_DETAIL else ""
        if reason in _WITH_STORED_DETAIL and (number := self._stored_detail(place)) is not None:
            detail = self.numbers.detail(reason, number)
        original = self._special_row(place, _WHOLE_PAGE) if reason in _DUPLICATES else None
        return Outcome(bare.offset, bare.skip, step, reason, detail, original)

    def cuts(self, place: Place) -> list[Cut]:
        found = []
        for _, position, file, page in self._cut_rows(place).tolist():
            if position < _FIRST_OWN_LINE:
                found.append(Cut(self.numbers.step_named("dedup"), "repeat", position, Place(file, page)))
            elif position < _DETAIL:
                step = self.numbers.step_named("line_rules")
                found.append(Cut(step, self.numbers.line_rule(page), position - _FIRST_OWN_LINE, None))
        return found

    def shard_path(self, place: Place, normal_url: str) -> str:
        (md5,) = md5_numbers([normal_url])
        is_held_out = md5 % self.numbers.settings["split"]["validation_one_in"] == 0
        number = self._stored_detail(place)
        language = "" if number is None else self.numbers.language(number)
        split = "validation" if is_held_out else "train"
        return document_path(split, self.shard_number(place), len(self.page_files), language)

    def steps_of_shard(self, shard: int) -> Ints:
        codes = self._reason_codes(shard)
        steps = np.full(len(codes), NOT_DROPPED, np.int64)
        for code in np.unique(codes).tolist():
            if (step := self.numbers.step_that_drops(self.numbers.reason(code))) is not None:
                steps[codes == code] = step
        return steps

    def dropped_duplicates(self, shard: int) -> list[PagePairs]:
        rows = self._all_cut_rows(shard)
        rows = rows[rows["position"] == _WHOLE_PAGE]
        codes = self._reason_codes(shard)[rows["row"]]
        found = []
        for code in np.unique(codes).tolist():
            reason = self.numbers.reason(code)
            step = self.numbers.step_that_drops(reason)
            if reason in _DUPLICATES and step is not None:
                found.append(self._pairs(shard, step, reason, rows[codes == code]))
        return found

    def cut_repeats(self, shard: int) -> list[PagePairs]:
        rows = self._all_cut_rows(shard)
        rows = rows[rows["position"] < _FIRST_OWN_LINE]
        return [self._pairs(shard, self.numbers.step_named("dedup"), "repeat", rows)] if len(rows) else []

    def _pairs(self, shard: int, step: int, reason: str, rows: Rows) -> PagePairs:
        pages = self.places_of_rows(shard, rows["row"])
        return PagePairs(step, reason, pages, originals=pack_places(rows["file"], rows["page"]))

    def _reason_codes(self, shard: int) -> Ints:
        _offsets, skips_and_codes = (
            np.frombuffer(self.folder.read(self.page_files[shard].path), "<i8").reshape(-1, 2).T
        )
        codes: Ints = skips_and_codes % 256
        return codes

    def _all_cut_rows(self, shard: int) -> Rows:
        return np.frombuffer(self.folder.read(self.cut_files[shard].path), _CUT_ROW)

    def _cut_rows(self, place: Place) -> Rows:
        file = self.cut_files[self.shard_number(place)]
        return search_sorted_file(self.folder, file, _CUT_ROW, self.row_number(place))

    def _special_row(self, place: Place, kind: int) -> Place | None:
        rows = self._cut_rows(place).tolist()
        return next((Place(file, page) for _, position, file, page in rows if position == kind), None)

    def _stored_detail(self, place: Place) -> int | None:
        halves = self._special_row(place, _DETAIL)
        return None if halves is None else halves.file << 32 | halves.page
