"""Splits pages into paragraphs, and joins those that are left after a cut.

A paragraph is a run of lines between blank lines. In a page with no blank line between two lines of text,
each line is a paragraph, since WET files and `clean_lines` put one on each line.
"""

from typing import NamedTuple

import numpy as np

from ...text.kernel import Bytes, Ints, Mask, kernel
from ...text.simd import append
from ...text.texts import CR, Texts, ints
from .units import Rest, running_total, split_units


class Paragraphs(NamedTuple):
    pages: Texts
    units: Texts
    # Where each page's paragraphs begin, and where the last page's end.
    page_bounds: Ints


def split_paragraphs(pages: Texts) -> Paragraphs:
    """Return each paragraph from the start of its first line to the line break after its last."""
    split = split_units(pages, into_sentences=False)
    lines = split.units
    rows = np.repeat(np.arange(pages.size), np.diff(split.page_bounds))
    begins_page = np.diff(rows, prepend=-1) > 0
    follows_blank_line = (lines.starts > np.roll(lines.ends, 1) + 1) & ~begins_page
    has_blank_lines = np.zeros(pages.size, np.bool_)
    has_blank_lines[rows[follows_blank_line]] = True

    is_first = begins_page | follows_blank_line | ~has_blank_lines[rows]
    ends = lines.ends[np.roll(is_first, -1)]
    # The CR of a CR LF belongs to the line break.
    ends -= lines.data[ends - 1] == CR
    units = Texts(lines.data, lines.starts[is_first], ends)
    return Paragraphs(pages, units, running_total(is_first)[split.page_bounds])


def cut_paragraphs(split: Paragraphs, rows: Ints, positions: Ints) -> Rest:
    """Cut the paragraphs with these numbers from these pages."""
    is_cut = np.zeros(split.units.size, np.bool_)
    is_cut[split.page_bounds[rows] + positions] = True
    out = np.empty(split.pages.bytes, np.uint8)
    offsets = ints(split.pages.size + 1)
    _join_rest(split, is_cut, out, offsets)
    return Rest.of(Texts.packed(out, offsets), split.page_bounds, is_cut)


@kernel
def _join_rest(split: Paragraphs, is_cut: Mask, out: Bytes, offsets: Ints) -> None:
    """Write each page's own start and end, and between them each kept paragraph with the gap after it."""
    data, starts, ends = split.units
    size = 0
    offsets[0] = 0
    for page in range(len(offsets) - 1):
        first = split.page_bounds[page]
        last = split.page_bounds[page + 1] - 1
        if first <= last:
            size = append(out, size, data, split.pages.starts[page], starts[first])
            previous = -1
            for paragraph in range(first, last + 1):
                if is_cut[paragraph]:
                    continue
                if previous >= 0:
                    size = append(out, size, data, ends[previous], starts[previous + 1])
                size = append(out, size, data, starts[paragraph], ends[paragraph])
                previous = paragraph
            size = append(out, size, data, ends[last], split.pages.ends[page])
        offsets[page + 1] = size
