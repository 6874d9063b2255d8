"""The runs of text that dedup compares, and the cutting of those that lost.

A unit is a line or a sentence, and a run is so many consecutive units of a page.
"""

from typing import NamedTuple

import numpy as np

from ..recipe import Recipe
from ..rules.sentences import count_sentences, split_sentences
from ..text.kernel import Bytes, Ints, Mask, Words, helper, kernel
from ..text.murmur import hash_texts
from ..text.simd import BLOCK, append, between, equal, find, first
from ..text.texts import BLANK, LF, Texts, frozen, ints
from ..text.unicode import SPACE, append_lower, char_at, room_for_lower_case, skip, strip


class _Units(NamedTuple):
    units: Texts
    lines: Texts
    # Where each line's units begin, and each page's lines.
    first_units: Ints
    first_lines: Ints


def run_length(recipe: Recipe) -> int:
    return recipe.span_sentences if recipe.dedup == "sentences" else 1


def hash_runs(texts: Texts, recipe: Recipe) -> tuple[Words, Ints, Ints]:
    """The hash of each run, its page, and the position of its first unit in that page."""
    units, _, first_units, first_lines = _split(texts, recipe)
    forms, offsets = room_for_lower_case(units.bytes + units.size), ints(units.size + 1)
    _write_forms(units, recipe.dedup == "sentences", forms, offsets)
    firsts, length = first_units[first_lines], run_length(recipe)
    runs = np.maximum(np.diff(firsts) - length + 1, 0)
    pages = np.repeat(np.arange(texts.size), runs)
    positions = np.arange(len(pages)) - (np.cumsum(runs) - runs)[pages]
    starts = firsts[pages] + positions
    return hash_texts(Texts(frozen(forms), offsets[starts], offsets[starts + length])), pages, positions


def cut_runs(texts: Texts, pages: Ints, positions: Ints, recipe: Recipe) -> tuple[Texts, Ints, Ints]:
    """The texts less the given runs, how many sentences each has left, and how many units it lost."""
    split = _split(texts, recipe)
    firsts = split.first_units[split.first_lines]
    is_cut = np.zeros(split.units.size, np.bool_)
    for step in range(run_length(recipe)):
        is_cut[firsts[pages] + positions + step] = True
    out, offsets = np.empty(texts.bytes + split.units.size + 1, np.uint8), ints(texts.size + 1)
    _join_rest(split, is_cut, out, offsets)
    rest, lost = Texts.packed(out, offsets), np.diff(np.concatenate([[0], np.cumsum(is_cut)])[firsts])
    # Where lines are cut, the original counts again, and Punkt may then join sentences across lines.
    left = (
        count_sentences(rest, recipe.sentences_needed) if recipe.dedup == "lines" else np.diff(firsts) - lost
    )
    return rest, left, lost


def runs_at(text: Texts, positions: Ints, recipe: Recipe) -> list[str]:
    """The runs of one page that begin at these positions, for people to read."""
    units = _split(text, recipe).units.strings()
    return [" ".join(units[first : first + run_length(recipe)]) for first in positions.tolist()]


def _split(texts: Texts, recipe: Recipe) -> _Units:
    most = (texts.bytes + texts.size) // 2
    starts, ends, first_lines = ints(most), ints(most), ints(texts.size + 1)
    _split_lines(texts, starts, ends, first_lines)
    lines = Texts(frozen(texts.data), starts[: first_lines[-1]], ends[: first_lines[-1]])
    units, first_units = (
        split_sentences(lines) if recipe.dedup == "sentences" else (lines, np.arange(lines.size + 1))
    )
    return _Units(units, lines, first_units, first_lines)


@kernel
def _split_lines(texts: Texts, starts: Ints, ends: Ints, first_lines: Ints) -> None:
    """The texts are cleaned, so no line is empty."""
    count = first_lines[0] = 0
    for page in range(len(texts.starts)):
        at = texts.starts[page]
        while at < texts.ends[page]:
            starts[count], ends[count] = at, find(texts.data, at, texts.ends[page], LF)
            at, count = ends[count] + 1, count + 1
        first_lines[page + 1] = count


@kernel
def _write_forms(units: Texts, collapse_spaces: bool, out: Bytes, offsets: Ints) -> None:
    """Each unit as it is compared, ended by a line feed, so that a run is one stretch of bytes."""
    size = offsets[0] = 0
    for unit in range(len(units.starts)):
        start, end = strip(units.data, units.starts[unit], units.ends[unit])
        size = append_lower(out, size, units.data, start, end)
        if collapse_spaces:
            size = _collapse_spaces(out, offsets[unit], size)
        out[size] = LF
        size = offsets[unit + 1] = size + 1


@helper
def _collapse_spaces(data: Bytes, start: int, end: int) -> int:
    """Turns each run of white space into one blank, in place, and returns the new end."""
    size = at = start
    while at < end:
        # Single blanks and visible ASCII stay as they are.
        unusual = between(data, at, 0, BLANK - 1) | between(data, at, 0x80, 0xFF)
        unusual |= equal(data, at, BLANK) & ~between(data, at + 1, BLANK + 1, 0x7F)
        stop = first(unusual | 1 << BLOCK, at, end)
        size, at = append(data, size, data, at, stop), stop
        if unusual and at < end:
            after = skip(data, at, end, SPACE)
            if after > at:
                data[size] = BLANK
                size += 1
            else:
                after = char_at(data, at)[1]
                size = append(data, size, data, at, after)
            at = after
    return size


@kernel
def _join_rest(split: _Units, is_cut: Mask, out: Bytes, offsets: Ints) -> None:
    """A line that lost nothing stays as it is. The rest of any other is joined with blanks."""
    units, lines = split.units, split.lines
    size = offsets[0] = 0
    for page in range(len(offsets) - 1):
        for line in range(split.first_lines[page], split.first_lines[page + 1]):
            line_start, lost_any = size, False
            for unit in range(split.first_units[line], split.first_units[line + 1]):
                lost_any |= is_cut[unit]
                if not is_cut[unit]:
                    size = append(out, size, units.data, units.starts[unit], units.ends[unit])
                    out[size] = BLANK
                    size += 1
            if not lost_any:
                size = append(out, line_start, lines.data, lines.starts[line], lines.ends[line]) + 1
            if size > line_start:
                out[size - 1] = LF
        size = offsets[page + 1] = max(offsets[page], size - 1)
