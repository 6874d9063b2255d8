"""Joins all that is known of one file's duplicates, and hands each batch its share."""

import bisect
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...text.kernel import Ints, kernel, signed
from ...text.rows import Rows, join_rows, make_rows, pick_rows
from .keys import COPIES, DUPLICATE, Answers, Duplicates, places_of
from .page_rows import PageRows


class FileAnswers(NamedTuple):
    """One step's duplicates and copies in one file, in the order of their pages."""

    duplicates: PageRows
    copies: Rows = make_rows(COPIES, 0)

    def for_pages(self, pages: Ints) -> Duplicates:
        """Return those that concern a batch, which must have some pages, in order."""
        first, last = pages[0], pages[-1]
        parts = self.duplicates.parts(first, last)
        nearby = join_rows(DUPLICATE, (_from_to(part, first, last) for part in parts))
        rows, found = _rows_of_pages(nearby, pages)

        copied_rows, counted = _rows_of_pages(_from_to(self.copies, first, last), pages)
        copies = np.ones(len(pages), np.int64)
        copies[copied_rows] = counted["copies"]
        return Duplicates(rows, found, copies)


def join_answers(file: int, sent: Sequence[Answers], within_file: PageRows | None = None) -> FileAnswers:
    """Join what a round sent for one step to the duplicates that the file found within itself."""
    later = join_rows(DUPLICATE, (answers.duplicates for answers in sent))
    duplicates = merge_duplicates(within_file or PageRows(DUPLICATE), later, file)
    copies = join_rows(COPIES, (answers.copies for answers in sent))
    return FileAnswers(duplicates, pick_rows(copies, np.argsort(copies["page"])))


def _from_to(rows: Rows, first_page: int, last_page: int) -> Rows:
    # `np.searchsorted` would copy the whole column for each batch.
    start = bisect.bisect_left(rows["page"], first_page)
    end = bisect.bisect_right(rows["page"], last_page)
    return rows[start:end]


def _rows_of_pages(rows: Rows, pages: Ints) -> tuple[Ints, Rows]:
    """Return the rows that belong to these pages, and before them the place of each among the pages."""
    places = np.searchsorted(pages, rows["page"])
    is_present = pages[places] == rows["page"]
    return places[is_present], np.compress(is_present, rows)


def merge_duplicates(earlier: PageRows, later: Rows, file: int = 0) -> PageRows:
    """Return the duplicates of one file in order, each naming the key that was kept in the end.

    The earlier ones are in order, and name originals in this file. Each of those may since have turned out
    to be a duplicate itself, and is then among the later ones.
    """
    later = pick_rows(later, np.argsort(places_of(later["page"], later["position"])))
    later_places = places_of(later["page"], later["position"])
    merged = PageRows(DUPLICATE)
    taken = 0
    for part in earlier.parts():
        last_place = places_of(part["page"][-1:], part["position"][-1:])[0]
        end = int(np.searchsorted(later_places, last_place))
        merged_part = np.empty(len(part) + end - taken, DUPLICATE)
        _merge_part(part, later, later_places, taken, file, merged_part)
        merged.add(merged_part)
        taken = end
    merged.add(later[taken:])
    return merged


@kernel
def _merge_part(earlier: Any, later: Any, later_places: Ints, taken: int, file: int, merged: Any) -> None:
    """Write each earlier duplicate, after those of `later[taken:]` that come before it."""
    size = 0
    for row in earlier:
        place = signed(row["page"]) << 32 | signed(row["position"])
        while taken < len(later) and later_places[taken] < place:
            merged[size] = later[taken]
            size += 1
            taken += 1
        merged[size] = row
        merged[size]["original_file"] = file

        original = signed(row["original_page"]) << 32 | signed(row["original_position"])
        found = np.searchsorted(later_places, original)
        if found < len(later) and later_places[found] == original:
            # The key shares the outcome of what was its original.
            merged[size] = later[found]
            merged[size]["page"] = row["page"]
            merged[size]["position"] = row["position"]
        size += 1
