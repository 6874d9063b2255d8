"""Folds the case and the spacing of texts, so that those which differ only in these compare as equal."""

from typing import NamedTuple

from .kernel import Bytes, Ints, helper, kernel
from .simd import BLOCK, append, between, equal, first
from .texts import BLANK, LF, Texts, ints
from .unicode import SPACE, append_lower, char_at, room_for_lower_case, skip, strip


class Folding(NamedTuple):
    lowers: bool
    strips: bool
    # Whether each run of white space becomes one space.
    collapses: bool
    # Whether each text gets a line feed, so that neighbours in the buffer stay apart.
    ends_lines: bool


def fold(texts: Texts, case: bool, spacing: bool) -> Texts:
    """Return the texts in lower case, or stripped and with one space for each run of white space, or both."""
    if not (case or spacing):
        return texts
    return folded(texts, Folding(lowers=case, strips=spacing, collapses=spacing, ends_lines=False))


def folded(texts: Texts, folding: Folding) -> Texts:
    """Return the folded texts, which follow one another in one buffer."""
    out = room_for_lower_case(texts.bytes + texts.size)
    offsets = ints(texts.size + 1)
    _fold(texts, folding, out, offsets)
    return Texts.packed(out, offsets)


@kernel
def _fold(texts: Texts, folding: Folding, out: Bytes, offsets: Ints) -> None:
    size = 0
    offsets[0] = 0
    for text in range(len(texts.starts)):
        start = texts.starts[text]
        end = texts.ends[text]
        if folding.strips:
            start, end = strip(texts.data, start, end)
        if folding.lowers:
            size = append_lower(out, size, texts.data, start, end)
        else:
            size = append(out, size, texts.data, start, end)
        if folding.collapses:
            size = _collapse_spaces(out, offsets[text], size)
        if folding.ends_lines:
            out[size] = LF
            size += 1
        offsets[text + 1] = size


@helper
def _collapse_spaces(data: Bytes, start: int, end: int) -> int:
    """Turn each run of white space into one space, in place, and return the new end."""
    size = start
    at = start
    while at < end:
        # Visible ASCII, and a space before it, stay as they are. They are copied up to a block at a time.
        unusual = between(data, at, 0, BLANK - 1) | between(data, at, 0x80, 0xFF)
        unusual |= equal(data, at, BLANK) & ~between(data, at + 1, BLANK + 1, 0x7F)
        past_the_block = 1 << BLOCK
        usual_end = first(unusual | past_the_block, at, end)
        size = append(data, size, data, at, usual_end)
        at = usual_end
        if not unusual or at == end:
            continue

        after = skip(data, at, end, SPACE)
        if after > at:
            data[size] = BLANK
            size += 1
        else:
            after = char_at(data, at)[1]
            size = append(data, size, data, at, after)
        at = after
    return size
