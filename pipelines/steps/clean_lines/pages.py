"""Joins the kept lines into pages, and decides which pages stay.

The kernel goes through each page's prose lines, whose phrases have been checked. It copies the kept ones,
and counts their sentences only until the page has enough. The first line with a placeholder or with code
drops the page. The copy of a dropped page is overwritten by the next page.
"""

from typing import NamedTuple

import numpy as np

from ...text.kernel import Bytes, Ints, Mask, Words, kernel
from ...text.punkt import punkt_words
from ...text.sentences import count_sentences_in
from ...text.simd import append
from ...text.texts import LF, Texts, ints
from ...text.unicode import strip
from .reasons import LineReason, PageReason
from .shapes import ProseLines


class Cleaned(NamedTuple):
    # The text of a page that is dropped is empty.
    texts: Texts
    # The `PageReason` of each page.
    reasons: Ints
    # For each page and each `LineReason`, the number of such lines.
    line_counts: Ints

    def without_short_pages(self, is_short: Mask) -> Cleaned:
        """Drop these pages for having too few sentences, unless they are dropped already."""
        is_dropped = is_short & (self.reasons == PageReason.KEPT)
        ends = np.where(is_dropped, self.texts.starts, self.texts.ends)
        reasons = np.where(is_dropped, PageReason.TOO_FEW_SENTENCES, self.reasons)
        return Cleaned(self.texts._replace(ends=ends), reasons, self.line_counts)


def join_pages(prose: ProseLines, line_reasons: Ints, min_sentences: int, line_counts: Ints) -> Cleaned:
    """Return the pages that the lines make, and add these lines to `line_counts`. Punkt counts sentences."""
    page_count = len(line_counts)
    out = np.empty(prose.lines.bytes + prose.lines.size, np.uint8)
    offsets = ints(page_count + 1)
    page_reasons = ints(page_count)
    _join_pages(prose, line_reasons, min_sentences, punkt_words(), out, offsets, page_reasons, line_counts)
    return Cleaned(Texts.packed(out, offsets), page_reasons, line_counts)


@kernel
def _join_pages(
    prose: ProseLines,
    line_reasons: Ints,
    min_sentences: int,
    words: Words,
    out: Bytes,
    offsets: Ints,
    page_reasons: Ints,
    line_counts: Ints,
) -> None:
    lines = prose.lines
    size = 0
    offsets[0] = 0
    for page in range(len(page_reasons)):
        page_start = size
        page_reason = PageReason.KEPT
        sentences = 0
        for line in range(prose.first_lines[page], prose.first_lines[page + 1]):
            line_reason = line_reasons[line]
            line_counts[page, line_reason] += 1
            if page_reason == PageReason.KEPT and line_reason == LineReason.PLACEHOLDER.value:
                page_reason = PageReason.PLACEHOLDER
            elif page_reason == PageReason.KEPT and line_reason == LineReason.CODE.value:
                page_reason = PageReason.CODE
            elif line_reason == LineReason.KEPT.value:
                start = lines.starts[line]
                end = lines.ends[line]
                sentences += count_sentences_in(lines.data, start, end, words, min_sentences - sentences)
                size = append(out, size, lines.data, start, end)
                out[size] = LF
                size += 1
        if page_reason == PageReason.KEPT and sentences < min_sentences:
            page_reason = PageReason.TOO_FEW_SENTENCES

        if page_reason == PageReason.KEPT:
            # This removes the last line feed, and any space that a citation left at the start.
            start, end = strip(out, page_start, size)
            size = append(out, page_start, out, start, end)
        else:
            size = page_start
        offsets[page + 1] = size
        page_reasons[page] = page_reason.value
