"""The kernels of C4's line rules.

Most lines of a page are menus and labels, which fail on their last byte. So the first kernel checks only
the shape of each line, and copies the few that pass. Once their phrases have been checked, the second
kernel joins them into pages and counts their sentences.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ...text.kernel import Bytes, Ints, Mask, Words, helper, inlined, kernel
from ...text.punkt import punkt_words
from ...text.sentences import count_sentences_in
from ...text.simd import BLOCK, append, between, equal, lowest_bit
from ...text.texts import BLANK, CR, LF, Texts, ends_with, frozen, ints, phrases, prefix_length
from ...text.unicode import DIGIT, LINE_BREAK, SPACE, char_at, count_chars, has, skip, skip_others, strip

_OPEN, _CLOSE = b"[]"


class LineReason(IntEnum):
    """Why a line is dropped. The values follow the order of the rules."""

    LONG_WORD = 0
    NO_END_MARK = 1
    TOO_FEW_WORDS = 2
    PLACEHOLDER = 3
    SCRIPT = 4
    CODE = 5
    POLICY = 6
    KEPT = 7


class PageReason(IntEnum):
    KEPT = 0
    PLACEHOLDER = 1
    CODE = 2
    TOO_FEW_SENTENCES = 3


class ShapeRules(NamedTuple):
    """The settings that judge a line's shape, in the form that a kernel takes."""

    max_word_chars: int
    citations: Texts
    numbered_citations: bool
    strip_after_citations: bool
    end_marks: Texts
    bad_endings: Texts
    min_words: int
    # For each byte, whether an end mark or a citation ends in it. Other lines need no more reading.
    may_end_line: Mask
    # The bytes with which citations begin lie in this range.
    citation_low: int
    citation_high: int

    @staticmethod
    def of(
        *,
        max_word_chars: int,
        citations: tuple[str, ...],
        numbered_citations: bool,
        strip_after_citations: bool,
        end_marks: tuple[str, ...],
        bad_endings: tuple[str, ...],
        min_words: int,
    ) -> ShapeRules:
        removed = [citation.encode() for citation in citations]
        if numbered_citations:
            removed.append(b"[]")
        may_end_line = np.full(256, not end_marks)
        for ending in [*removed, *map(str.encode, end_marks)]:
            may_end_line[ending[-1]] = True
        first_bytes = [citation[0] for citation in removed] or [0xFF]
        return ShapeRules(
            max_word_chars=max_word_chars,
            citations=phrases(citations),
            numbered_citations=numbered_citations,
            strip_after_citations=strip_after_citations,
            end_marks=phrases(end_marks),
            bad_endings=phrases(bad_endings),
            min_words=min_words,
            may_end_line=may_end_line,
            citation_low=min(first_bytes),
            citation_high=max(first_bytes),
        )


class ProseLines(NamedTuple):
    """The lines that have the shape of prose, without their citations."""

    lines: Texts
    # Where each page's lines begin among them, and where the last page's end.
    first_lines: Ints


def find_prose_lines(pages: Texts, rules: ShapeRules, line_counts: Ints) -> ProseLines:
    """Return the lines that pass the rules, and count the others in `line_counts`."""
    out = np.empty(pages.bytes, np.uint8)
    # Each word takes a byte, and so does the space or line break after it.
    most_lines = (pages.bytes + pages.size) // (2 * rules.min_words)
    starts = ints(most_lines)
    ends = ints(most_lines)
    first_lines = ints(pages.size + 1)
    count = _judge_shapes(pages, rules, out, starts, ends, first_lines, line_counts)
    return ProseLines(Texts(frozen(out), starts[:count], ends[:count]), first_lines)


def join_pages(
    prose: ProseLines, line_reasons: Ints, min_sentences: int, line_counts: Ints
) -> tuple[Texts, Ints]:
    """Return the text and the `PageReason` of each page, and count these lines too in `line_counts`."""
    pages = len(line_counts)
    out = np.empty(prose.lines.bytes + prose.lines.size, np.uint8)
    offsets = ints(pages + 1)
    reasons = ints(pages)
    _join_pages(
        prose.lines,
        prose.first_lines,
        line_reasons,
        min_sentences,
        punkt_words(),
        out,
        offsets,
        reasons,
        line_counts,
    )
    return Texts.packed(out, offsets), reasons


@inlined
def _judge_shape(
    data: Bytes, start: int, end: int, rules: ShapeRules, out: Bytes, size: int
) -> tuple[LineReason, int, int]:
    """The line_reason on a line and, if it stays, where it now lies in `out`."""
    start, end = strip(data, start, end)
    if end - start > rules.max_word_chars and _has_long_word(data, start, end, rules.max_word_chars):
        return LineReason.LONG_WORD, 0, 0
    if start < end and not rules.may_end_line[data[end - 1]]:
        return LineReason.NO_END_MARK, 0, 0
    start, end = size, _append_without_citations(out, size, data, start, end, rules)
    if rules.strip_after_citations:
        start, end = strip(out, start, end)
    has_end_mark = not len(rules.end_marks.starts) or ends_with(out, start, end, rules.end_marks)
    if not has_end_mark or ends_with(out, start, end, rules.bad_endings):
        return LineReason.NO_END_MARK, 0, 0
    if _count_words(out, start, end, rules.min_words) < rules.min_words:
        return LineReason.TOO_FEW_WORDS, 0, 0
    return LineReason.KEPT, start, end


@kernel
def _judge_shapes(
    pages: Texts,
    rules: ShapeRules,
    out: Bytes,
    starts: Ints,
    ends: Ints,
    first_lines: Ints,
    line_counts: Ints,
) -> int:
    count = size = 0
    for page in range(len(pages.starts)):
        first_lines[page] = count
        line, page_end = pages.starts[page], pages.ends[page]
        while line < page_end:
            line_end, next_line = _find_line_break(pages.data, line, page_end)
            line_reason, start, end = _judge_shape(pages.data, line, line_end, rules, out, size)
            if line_reason == LineReason.KEPT:
                starts[count], ends[count], size = start, end, end
                count += 1
            else:
                line_counts[page, line_reason.value] += 1
            line = next_line
    first_lines[len(pages.starts)] = count
    return count


@inlined
def _find_line_break(data: Bytes, start: int, end: int) -> tuple[int, int]:
    """The start and end of the next break at which `str.splitlines` splits."""
    for block in range(start, end, BLOCK):
        # Control characters, and what may be U+0085, U+2028 or U+2029.
        maybe = between(data, block, LF, 0x1E) | equal(data, block, 0xC2) & equal(data, block + 1, 0x85)
        maybe |= equal(data, block, 0xE2) & between(data, block + 2, 0xA8, 0xA9)
        while maybe:
            at = block + lowest_bit(maybe)
            if at >= end:
                return end, end
            code, after = char_at(data, at)
            if has(code, LINE_BREAK):
                return at, after + (code == CR and after < end and data[after] == LF)
            maybe &= maybe - 1
    return end, end


@helper
def _has_long_word(data: Bytes, at: int, end: int, max_chars: int) -> bool:
    while end - at > max_chars:
        # No word that ends at a blank within reach is too long, so leap to the last such blank.
        blank = at + max_chars
        while blank > max(at, at + max_chars - BLOCK) and data[blank] != BLANK:
            blank -= 1
        if data[blank] == BLANK:
            at = blank + 1
            continue
        word_end = skip_others(data, at, end, SPACE)
        if word_end - at > max_chars and count_chars(data, at, word_end) > max_chars:
            return True
        at = skip(data, word_end, end, SPACE)
    return False


@helper
def _append_without_citations(
    out: Bytes, size: int, data: Bytes, start: int, end: int, rules: ShapeRules
) -> int:
    for block in range(start, end, BLOCK):
        openings = between(data, block, rules.citation_low, rules.citation_high)
        while openings:
            at = block + lowest_bit(openings)
            length = _citation_length(data, at, end, rules) if start <= at < end else 0
            if length:
                size, start = append(out, size, data, start, at), at + length
            openings &= openings - 1
    return append(out, size, data, start, end)


@inlined
def _citation_length(data: Bytes, at: int, end: int, rules: ShapeRules) -> int:
    if rules.numbered_citations and data[at] == _OPEN:
        after = skip(data, at + 1, end, DIGIT)
        if after < end and data[after] == _CLOSE:
            return after + 1 - at
    return prefix_length(data, at, end, rules.citations)


@helper
def _count_words(data: Bytes, at: int, end: int, stop_at: int) -> int:
    count, at = 0, skip(data, at, end, SPACE)
    while at < end and count < stop_at:
        count, at = count + 1, skip(data, skip_others(data, at, end, SPACE), end, SPACE)
    return count


@kernel
def _join_pages(
    lines: Texts,
    first_lines: Ints,
    line_reasons: Ints,
    min_sentences: int,
    words: Words,
    out: Bytes,
    offsets: Ints,
    page_reasons: Ints,
    line_counts: Ints,
) -> None:
    size = offsets[0] = 0
    for page in range(len(page_reasons)):
        page_reason, sentences = PageReason.KEPT, 0
        for line in range(first_lines[page], first_lines[page + 1]):
            line_reason, start, end = line_reasons[line], lines.starts[line], lines.ends[line]
            line_counts[page, line_reason] += 1
            if page_reason == PageReason.KEPT and line_reason == LineReason.PLACEHOLDER.value:
                page_reason = PageReason.PLACEHOLDER
            elif page_reason == PageReason.KEPT and line_reason == LineReason.CODE.value:
                page_reason = PageReason.CODE
            elif line_reason == LineReason.KEPT.value:
                sentences += count_sentences_in(lines.data, start, end, words, min_sentences - sentences)
                size = append(out, size, lines.data, start, end)
                out[size] = LF
                size += 1
        if page_reason == PageReason.KEPT and sentences < min_sentences:
            page_reason = PageReason.TOO_FEW_SENTENCES
        start, end = strip(out, offsets[page], size if page_reason == PageReason.KEPT else offsets[page])
        size = offsets[page + 1] = append(out, offsets[page], out, start, end)
        page_reasons[page] = page_reason.value
