"""Merges repeated windows into passages, and cuts those out of their pages."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...text.kernel import Ints
from ...text.texts import Texts
from ..core.keys import find_originals
from .addresses import parts_of_address
from .windows import Sizes, choose_windows

# An end of a cut moves inwards by at most this many bytes, and a quarter of a window, to reach a word.
_MOST_BYTES_TO_WORD = 40
_LONGEST_ADDRESS_BYTES = 128
# White space, and then one character of a word.
_WORD_EDGE = re.compile(r"\s\S")
# The passage of a duplicate that leads to no cut.
UNCUT = -1


class Passages(NamedTuple):
    """Stretches of repeated windows that touch or overlap, in the order of their pages and positions."""

    rows: Ints
    starts: Ints
    ends: Ints
    # For each duplicate, the number of its passage, or `UNCUT`.
    of_duplicates: Ints


class Span(NamedTuple):
    """A range of a page's bytes."""

    start: int
    end: int


class Rest(NamedTuple):
    """What is left of each page."""

    texts: Texts
    bytes_cut: Ints


def find_passages(texts: Texts, sizes: Sizes, rows: Ints, positions: Ints) -> Passages:
    """Merge the windows at these positions of these pages."""
    # On one axis with room between the pages, windows of two pages never touch.
    page_places = (np.cumsum(texts.lengths + 1) - texts.lengths)[rows]
    starts = page_places + _first_bytes_to_cut(texts, sizes, rows, positions)
    ends = page_places + positions + sizes.window_bytes
    # A start that was moved may lie behind that of a later window.
    starts = np.minimum.accumulate(starts[::-1])[::-1]

    is_first = np.ones(len(rows), np.bool_)
    is_first[1:] = starts[1:] > ends[:-1]
    is_last = np.roll(is_first, -1)
    # Only the tail of a short periodic stretch is shorter than a window. It stays.
    is_long = ends[is_last] - starts[is_first] >= sizes.window_bytes
    numbers = np.where(is_long, np.cumsum(is_long) - 1, UNCUT)
    return Passages(
        rows=rows[is_first][is_long],
        starts=(starts - page_places)[is_first][is_long],
        ends=(ends - page_places)[is_last][is_long],
        of_duplicates=numbers[np.cumsum(is_first) - 1],
    )


def _first_bytes_to_cut(texts: Texts, sizes: Sizes, rows: Ints, positions: Ints) -> Ints:
    """Return where each repeated window begins, or where its original ends if the two overlap.

    They overlap in periodic text. The originals are found again from the text, since `explain` lacks them.
    """
    touched_rows, places_among_touched = np.unique(rows, return_inverse=True)
    windows = choose_windows(texts.take(touched_rows), sizes)
    repeated = np.searchsorted(windows.rows << 32 | windows.positions, places_among_touched << 32 | positions)
    is_repeated = np.zeros(len(windows.rows), np.bool_)
    is_repeated[repeated] = True

    hashes_in_page = windows.hashes ^ windows.rows.astype(np.uint64)[:, np.newaxis]
    equal_ranks = np.zeros((len(windows.rows), 1), np.uint64)
    first_in_page = find_originals(hashes_in_page, equal_ranks)[repeated]
    after_original = np.maximum(positions, windows.positions[first_in_page] + sizes.window_bytes)
    return np.where(is_repeated[first_in_page], positions, after_original)


def cut_passages(texts: Texts, passages: Passages, window_bytes: int) -> Rest:
    """Cut the passages. A page that has none stays as it is."""
    pages: list[bytes | memoryview] = list(texts.views())
    cuts: dict[int, list[Span]] = {}
    bounds = zip(passages.rows.tolist(), passages.starts.tolist(), passages.ends.tolist(), strict=True)
    for row, start, end in bounds:
        cuts.setdefault(row, []).append(moved_inwards(pages[row], Span(start, end), window_bytes))
    for row, spans in cuts.items():
        pages[row] = _without(bytes(pages[row]), spans).encode()
    rest = Texts.of_bytes(pages)
    return Rest(rest, texts.lengths - rest.lengths)


def moved_inwards(page: bytes | memoryview, passage: Span, window_bytes: int) -> Span:
    """Return the passage from its first word to its last. Where no word is near, a character bounds it."""
    reach = min(_MOST_BYTES_TO_WORD, window_bytes // 4)
    start = _character_bound(page, passage.start, step=1)
    end = _character_bound(page, passage.end, step=-1)
    # Some of each window must go, so neither end may move as far as the middle of one.
    furthest = (window_bytes - 1) // 2

    to_first_word = _bytes_to_word(_text_before(page, start, 4)[-1:], _text_after(page, start, reach))
    if to_first_word is not None:
        start += to_first_word
    elif (address := _address_around(page, start)).end - passage.start <= furthest:
        start = address.end

    to_last_word = _bytes_to_word(_text_after(page, end, 4)[:1], _text_before(page, end, reach)[::-1])
    if to_last_word is not None:
        end -= to_last_word
    elif passage.end - (address := _address_around(page, end)).start <= furthest:
        end = address.start
    return Span(start, end)


def _address_around(page: bytes | memoryview, at: int) -> Span:
    """Return the address that a cut at this place would split, or else an empty span there."""
    before = _text_before(page, at, _LONGEST_ADDRESS_BYTES)
    after = _text_after(page, at, _LONGEST_ADDRESS_BYTES)
    head, tail = parts_of_address(before, after)
    return Span(at - len(head.encode()), at + len(tail.encode()))


def _text_before(page: bytes | memoryview, at: int, most_bytes: int) -> str:
    # Decoding ignores the part of a character at the far end.
    return str(page[max(at - most_bytes, 0) : at], "utf-8", "ignore")


def _text_after(page: bytes | memoryview, at: int, most_bytes: int) -> str:
    return str(page[at : at + most_bytes], "utf-8", "ignore")


def _character_bound(page: bytes | memoryview, at: int, step: int) -> int:
    while at < len(page) and page[at] & 0xC0 == 0x80:
        at += step
    return at


def _bytes_to_word(outside: str, inwards: str) -> int | None:
    """Return how far inwards the first whole word lies, or None if there is none."""
    # The end of a page bounds a word as a space does.
    edge = _WORD_EDGE.search((outside or " ") + inwards)
    return len(inwards[: edge.start()].encode()) if edge else None


def _without(page: bytes, cuts: Sequence[Span]) -> str:
    """Return the page without these spans, and with one gap of white space in the place of each."""
    kept_starts = [0, *(cut.end for cut in cuts)]
    kept_ends = [*(cut.start for cut in cuts), len(page)]
    parts: list[str] = []
    gaps: list[str] = []
    for number, (start, end) in enumerate(zip(kept_starts, kept_ends, strict=True)):
        piece = page[start:end].decode()
        is_after_cut = number > 0
        is_before_cut = number < len(cuts)
        words = piece.lstrip() if is_after_cut else piece
        gaps.append(piece[: len(piece) - len(words)])
        if words.strip():
            if parts:
                parts.append(_widest(gaps))
            parts.append(words.rstrip() if is_before_cut else words)
            gaps = [words[len(parts[-1]) :]]
        if is_before_cut:
            # This keeps apart the words, or the lines, that the cut had between them.
            has_line_break = page.find(b"\n", *cuts[number]) >= 0
            gaps.insert(0, "\n" if has_line_break else " ")
    return "".join(parts)


def _widest(gaps: list[str]) -> str:
    """Return the gap with the most line breaks. Of equals it is the last, which indents what follows."""
    return max(filter(None, reversed(gaps)), key=lambda gap: gap.count("\n"))
