"""Splits pages into units, hashes their spans, and joins what is left after a cut.

A unit is a sentence, or a line that is not blank. A span is a fixed number of consecutive units of a page.

To hash the spans, a kernel writes each unit in the form in which it is compared, one after another in one
buffer. A span is then one range of that buffer, however many spans overlap. To cut spans, their units are
marked, and a kernel copies each line: whole if none of its units is marked, and else its other units.
"""

from typing import NamedTuple

import numpy as np

from ...text.folding import Folding, folded
from ...text.kernel import Bytes, Ints, Mask, helper, inlined, kernel
from ...text.murmur import hash_texts
from ...text.sentences import split_sentences
from ...text.simd import append, find
from ...text.texts import BLANK, CR, LF, Texts, frozen, ints
from ...text.unicode import SPACE, skip, strip
from ..core import Keys


class Units(NamedTuple):
    """The units of a batch of pages, and the lines and pages to which they belong."""

    units: Texts
    lines: Texts
    # Where each line's units begin, and where each page's lines begin. Both end with the total.
    first_units: Ints
    first_lines: Ints

    @property
    def page_bounds(self) -> Ints:
        """Where each page's units begin, and where the last page's end."""
        return self.first_units[self.first_lines]


class Rest(NamedTuple):
    """What is left of each page."""

    texts: Texts
    units_left: Ints
    units_cut: Ints

    @staticmethod
    def of(texts: Texts, page_bounds: Ints, is_cut: Mask) -> Rest:
        units_cut = np.diff(running_total(is_cut)[page_bounds])
        return Rest(texts, np.diff(page_bounds) - units_cut, units_cut)


def split_units(texts: Texts, into_sentences: bool) -> Units:
    """Split pages into lines, and those into sentences if that is the unit."""
    most_lines = texts.bytes + texts.size
    starts = ints(most_lines)
    ends = ints(most_lines)
    has_text = np.empty(most_lines, np.bool_)
    first_lines = ints(texts.size + 1)
    _split_lines(texts, starts, ends, has_text, first_lines)
    count = first_lines[-1]
    lines = Texts(frozen(texts.data), starts[:count], ends[:count])
    if into_sentences:
        units, first_units = split_sentences(lines)
    else:
        units = lines.take(has_text[:count])
        first_units = running_total(has_text[:count])
    return Units(units, lines, first_units, first_lines)


def hash_spans(units: Texts, bounds: Ints, span_units: int, collapses: bool) -> Keys:
    """Return a key for each span. Its position is the number of its first unit in the page."""
    forms = folded(units, Folding(lowers=True, strips=True, collapses=collapses, ends_lines=True))

    spans_in_page = np.maximum(np.diff(bounds) - span_units + 1, 0)
    rows = np.repeat(np.arange(len(spans_in_page)), spans_in_page)
    positions = np.arange(len(rows)) - running_total(spans_in_page)[rows]
    first_units = bounds[rows] + positions
    spans = Texts(forms.data, forms.starts[first_units], forms.ends[first_units + span_units - 1])
    return Keys(hash_texts(spans), rows, positions)


def cut_spans(split: Units, span_units: int, rows: Ints, positions: Ints, keeps_spacing: bool) -> Rest:
    """Cut the spans at these positions of these pages."""
    bounds = split.page_bounds
    is_cut = np.zeros(split.units.size, np.bool_)
    for unit in range(span_units):
        is_cut[bounds[rows] + positions + unit] = True
    out = np.empty(split.lines.bytes + split.lines.size + split.units.size, np.uint8)
    offsets = ints(len(bounds))
    _join_rest(split, is_cut, keeps_spacing, out, offsets)
    return Rest.of(Texts.packed(out, offsets), bounds, is_cut)


def running_total(counts: Ints | Mask) -> Ints:
    """Return the sum before each item, and then the sum of all."""
    return np.cumulative_sum(counts, dtype=np.int64, include_initial=True)


@kernel
def _split_lines(texts: Texts, starts: Ints, ends: Ints, has_text: Mask, first_lines: Ints) -> None:
    """Split each text at its line feeds, and note which lines hold more than white space."""
    count = 0
    first_lines[0] = 0
    for page in range(len(texts.starts)):
        start = texts.starts[page]
        while start <= texts.ends[page]:
            end = find(texts.data, start, texts.ends[page], LF)
            starts[count] = start
            ends[count] = end
            has_text[count] = skip(texts.data, start, end, SPACE) < end
            count += 1
            start = end + 1
        first_lines[page + 1] = count


@kernel
def _join_rest(split: Units, is_cut: Mask, keeps_spacing: bool, out: Bytes, offsets: Ints) -> None:
    """Write each page without its cut units, and note where it ends in `out`."""
    size = 0
    offsets[0] = 0
    for page in range(len(offsets) - 1):
        line_start = size
        for line in range(split.first_lines[page], split.first_lines[page + 1]):
            line_start = size
            size = _append_rest_of_line(out, size, split, line, is_cut, keeps_spacing)
        # The last line needs no line break. If it was cut, the break before it may be CR LF.
        is_last_line_cut = size == line_start
        size = max(offsets[page], size - 1)
        if is_last_line_cut and size > offsets[page] and out[size - 1] == CR:
            size -= 1
        offsets[page + 1] = size


@inlined
def _append_rest_of_line(
    out: Bytes, size: int, split: Units, line: int, is_cut: Mask, keeps_spacing: bool
) -> int:
    """Append what is left of a line and a line feed, or nothing if all of it was cut. Return the new size."""
    units = range(split.first_units[line], split.first_units[line + 1])
    cut_units = 0
    for unit in units:
        cut_units += is_cut[unit]
    if not cut_units:
        size = append(out, size, split.lines.data, split.lines.starts[line], split.lines.ends[line])
    elif cut_units == len(units):
        return size
    elif keeps_spacing:
        size = _append_with_own_spacing(out, size, split, line, is_cut)
    else:
        for unit in units:
            if not is_cut[unit]:
                size = append(out, size, split.units.data, split.units.starts[unit], split.units.ends[unit])
                out[size] = BLANK
                size += 1
        # The line feed takes the place of the space after the last unit.
        size -= 1
    out[size] = LF
    return size + 1


@helper
def _append_with_own_spacing(out: Bytes, size: int, split: Units, line: int, is_cut: Mask) -> int:
    """Append a line's indentation, its other sentences with the white space after each, and its own end."""
    data, starts, ends = split.units
    text_start, text_end = strip(data, split.lines.starts[line], split.lines.ends[line])
    size = append(out, size, data, split.lines.starts[line], text_start)
    previous = -1
    for unit in range(split.first_units[line], split.first_units[line + 1]):
        if is_cut[unit]:
            continue
        if previous >= 0:
            size = append(out, size, data, ends[previous], starts[previous + 1])
            if ends[previous] == starts[previous + 1] and unit > previous + 1:
                # The cut would otherwise join two words.
                out[size] = BLANK
                size += 1
        size = append(out, size, data, max(starts[unit], text_start), ends[unit])
        previous = unit
    return append(out, size, data, text_end, split.lines.ends[line])
