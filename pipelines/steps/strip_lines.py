"""Strips each line and removes the empty ones, as C4 does when it reads a page.

The kernel finds the line breaks of a block of bytes at once, and copies each stripped line that stays.
"""

from enum import IntEnum

import numpy as np

from ..text.kernel import Bytes, Ints, inlined, kernel
from ..text.simd import BLOCK, append, bits_before, equal, lowest_bit
from ..text.texts import CR, LF, Texts, ints, phrases, prefix_length
from ..text.unicode import count_chars, strip
from .core import Batch, PageStep, Phrases, Positive, Reason


class _PageReason(IntEnum):
    KEPT = 0
    EMPTY = 1
    TOO_LONG = 2


class StripLines(PageStep):
    """Strip each line, remove the empty ones, and drop a page that is then empty or too long.

    Lines end at CR or LF, and are joined again with LF.
    """

    header_prefixes: Phrases = ()
    """Lines that begin with one of these are removed too."""
    max_page_chars: Positive = 190_000
    """A page with more characters is dropped."""

    rewrites_text = True
    reasons = (Reason("empty", "empty"), Reason("too_long", "too long"))

    def apply(self, pages: Batch) -> Batch:
        out = np.empty(pages.text.bytes + 1, np.uint8)
        offsets = ints(len(pages) + 1)
        reasons = ints(len(pages))
        _strip_pages(pages.text, phrases(self.header_prefixes), self.max_page_chars, out, offsets, reasons)
        return pages.with_text(Texts.packed(out, offsets)).drop_by_code(reasons, _PageReason)


@kernel
def _strip_pages(
    pages: Texts, prefixes: Texts, max_chars: int, out: Bytes, offsets: Ints, reasons: Ints
) -> None:
    """Copy the stripped lines of each page to `out`, and note where the page ends there and its reason."""
    data = pages.data
    size = 0
    offsets[0] = 0
    for page in range(len(reasons)):
        line_start = pages.starts[page]
        page_end = pages.ends[page]
        for block in range(line_start, page_end, BLOCK):
            breaks = (equal(data, block, LF) | equal(data, block, CR)) & bits_before(block, page_end)
            while breaks:
                line_end = block + lowest_bit(breaks)
                size = _append_line(out, size, data, line_start, line_end, prefixes)
                line_start = line_end + 1
                breaks &= breaks - 1
        size = _append_line(out, size, data, line_start, page_end, prefixes)

        # The last line needs no line feed.
        start = offsets[page]
        size = max(start, size - 1)
        offsets[page + 1] = size
        if size == start:
            reasons[page] = _PageReason.EMPTY.value
        elif size - start > max_chars and count_chars(out, start, size) > max_chars:
            reasons[page] = _PageReason.TOO_LONG.value
        else:
            reasons[page] = _PageReason.KEPT.value


@inlined
def _append_line(out: Bytes, size: int, data: Bytes, start: int, end: int, prefixes: Texts) -> int:
    """Append the stripped line and a line feed, unless it is empty or a header. Return the new size."""
    start, end = strip(data, start, end)
    if start == end or prefix_length(data, start, end, prefixes):
        return size
    size = append(out, size, data, start, end)
    out[size] = LF
    return size + 1
