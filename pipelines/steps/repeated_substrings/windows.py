"""Chooses the windows of a page that become keys, by robust winnowing (Schleimer et al., 2003).

Every window of a fixed number of bytes gets a rolling hash, and each group of consecutive windows gives the
one whose hash is lowest. The choice depends only on the text, so two copies of a whole group give the same
window. On a tie the earlier choice stands, so periodic text gives no more keys than other text.

Winnowing alone would leave up to a group at each end of a repeat. Copies often end where a page or a long
line ends, so the windows at those ends are chosen too.
"""

from typing import NamedTuple

import numpy as np

from ...text.kernel import Bytes, Ints, Words, helper, inlined, kernel
from ...text.murmur import hash_texts
from ...text.simd import find
from ...text.texts import LF, Texts, ints
from ...text.unicode import byte_at, strip

# The base of the rolling hash. It is odd, and its bits are well mixed.
_BASE = np.uint64(0x9E3779B97F4A7C15)
_HIGHEST_HASH = np.uint64(2**64 - 1)


class Sizes(NamedTuple):
    window_bytes: int
    group_windows: int


class Windows(NamedTuple):
    """The chosen windows of some pages, in the order of their pages and positions."""

    rows: Ints
    # The offset of each in its page, in bytes.
    positions: Ints
    hashes: Words


def choose_windows(texts: Texts, sizes: Sizes) -> Windows:
    """Return the windows that become keys, each with the 128-bit hash of its bytes."""
    # A place is an offset in the pages as if they followed one another.
    page_places = np.cumsum(texts.lengths) - texts.lengths
    winnowed = ints(texts.bytes)
    recent_hashes = np.empty(1 << sizes.group_windows.bit_length(), np.uint64)
    winnowed_count = _winnow(texts, page_places, sizes, recent_hashes, winnowed)
    at_ends = ints(4 * (texts.bytes // sizes.window_bytes))
    end_count = _choose_at_ends(texts, page_places, sizes.window_bytes, at_ends)

    places = np.sort(np.concatenate([winnowed[:winnowed_count], at_ends[:end_count]]))
    places = places[np.diff(places, prepend=-1) > 0]
    rows = np.searchsorted(page_places, places, side="right") - 1
    positions = places - page_places[rows]
    starts = texts.starts[rows] + positions
    return Windows(rows, positions, hash_texts(Texts(texts.data, starts, starts + sizes.window_bytes)))


@kernel
def _winnow(texts: Texts, page_places: Ints, sizes: Sizes, recent_hashes: Words, places: Ints) -> int:
    """Write the place of the lowest window of each group, once each, and return their number."""
    count = 0
    for page in range(len(page_places)):
        text = texts.data[texts.starts[page] : texts.ends[page]]
        if len(text) >= sizes.window_bytes + sizes.group_windows - 1:
            found = _winnow_page(text, sizes, recent_hashes, places[count:])
            for key in range(count, count + found):
                places[key] += page_places[page]
            count += found
    return count


@helper
def _winnow_page(text: Bytes, sizes: Sizes, recent_hashes: Words, positions: Ints) -> int:
    """Winnow one page. `recent_hashes` is a ring that has room for a group."""
    # What the first byte of a window has been multiplied by.
    first_weight = _BASE
    rolling = np.uint64(0)
    for at in range(sizes.window_bytes - 1):
        rolling = (rolling + np.uint64(byte_at(text, at))) * _BASE
        first_weight *= _BASE

    count = 0
    # No hash is lower than this, so the first choice is made when the first group is complete.
    lowest = np.uint64(0)
    chosen = -1
    for window in range(len(text) - sizes.window_bytes + 1):
        current = (rolling + np.uint64(byte_at(text, window + sizes.window_bytes - 1))) * _BASE
        rolling = current - np.uint64(byte_at(text, window)) * first_weight
        recent_hashes[_slot(recent_hashes, window)] = current
        if window - chosen == sizes.group_windows:
            chosen, lowest = _last_lowest(recent_hashes, chosen + 1, window + 1)
        elif current < lowest:
            chosen = window
            lowest = current
        else:
            continue
        positions[count] = chosen
        count += 1
    return count


@inlined
def _last_lowest(recent_hashes: Words, start: int, end: int) -> tuple[int, np.uint64]:
    """Return the last window of a group that has the group's lowest hash, and that hash."""
    # The group may wrap around the ring. Two plain loops over its parts can use vector instructions.
    lowest = _HIGHEST_HASH
    first_slot = start & (len(recent_hashes) - 1)
    end_slot = first_slot + end - start
    for slot in range(first_slot, min(end_slot, len(recent_hashes))):
        lowest = min(lowest, recent_hashes[np.uint64(slot)])
    for slot in range(end_slot - len(recent_hashes)):
        lowest = min(lowest, recent_hashes[np.uint64(slot)])
    chosen = end - 1
    while recent_hashes[_slot(recent_hashes, chosen)] != lowest:
        chosen -= 1
    return chosen, lowest


@inlined
def _slot(ring: Words, window: int) -> np.uint64:
    # An unsigned index spares the test for a negative one.
    return np.uint64(window & (len(ring) - 1))


@kernel
def _choose_at_ends(texts: Texts, page_places: Ints, window_bytes: int, places: Ints) -> int:
    """Write the places of the windows at both ends of each page and line, and return their number."""
    count = 0
    for page in range(len(page_places)):
        text = texts.data[texts.starts[page] : texts.ends[page]]
        page_first = count
        count = _append_ends(places, count, text, 0, len(text), window_bytes)
        start = 0
        while start < len(text):
            end = find(text, start, len(text), LF)
            count = _append_ends(places, count, text, start, end, window_bytes)
            start = end + 1
        for key in range(page_first, count):
            places[key] += page_places[page]
    return count


@inlined
def _append_ends(positions: Ints, count: int, text: Bytes, start: int, end: int, window_bytes: int) -> int:
    """Append the first and the last window of text[start:end], stripped, if it has room for one."""
    start, end = strip(text, start, end)
    if end - start < window_bytes:
        return count
    positions[count] = start
    positions[count + 1] = end - window_bytes
    return count + 2
