"""Finds the lines that have the shape of prose: no very long word, an end mark, and enough words.

Most lines of a page are menus and labels. Their last byte ends neither an end mark nor a citation, so the
kernel rejects them without reading further. It copies each other line without its citations, and checks the
copy. The copy of a line that fails is overwritten by the next, so the buffer ends up with the prose alone.
"""

from typing import NamedTuple

import numpy as np

from ...text.kernel import Bytes, Ints, Mask, helper, inlined, kernel
from ...text.lines import count_words, find_line_break
from ...text.simd import BLOCK, append, between, lowest_bit
from ...text.texts import BLANK, Texts, ends_with, frozen, ints, phrases, prefix_length
from ...text.unicode import DIGIT, SPACE, count_chars, skip, skip_others, strip
from .reasons import LineReason

_OPEN_BRACKET, _CLOSE_BRACKET = b"[]"
_NEVER_IN_UTF8 = 0xFF


class ShapeRules(NamedTuple):
    """The settings that judge a line's shape, in the form that a kernel takes."""

    max_word_chars: int
    citations: Texts
    numbered_citations: bool
    strip_after_citations: bool
    end_marks: Texts
    bad_endings: Texts
    min_words: int
    citations_count_as_words: bool
    # For each byte, whether an end mark or a citation ends in it. A line that ends otherwise is dropped.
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
        citations_count_as_words: bool,
    ) -> ShapeRules:
        removed = [citation.encode() for citation in citations]
        if numbered_citations:
            removed.append(b"[]")
        may_end_line = np.full(256, not end_marks)
        for ending in [*removed, *map(str.encode, end_marks)]:
            may_end_line[ending[-1]] = True
        first_bytes = [citation[0] for citation in removed] or [_NEVER_IN_UTF8]
        return ShapeRules(
            max_word_chars=max_word_chars,
            citations=phrases(citations),
            numbered_citations=numbered_citations,
            strip_after_citations=strip_after_citations,
            end_marks=phrases(end_marks),
            bad_endings=phrases(bad_endings),
            min_words=min_words,
            citations_count_as_words=citations_count_as_words,
            may_end_line=may_end_line,
            citation_low=min(first_bytes),
            citation_high=max(first_bytes),
        )


class ProseLines(NamedTuple):
    """The lines that have the shape of prose, without their citations."""

    lines: Texts
    # Where each page's lines begin among them, and where the last page's end.
    first_lines: Ints


class _Checked(NamedTuple):
    reason: LineReason
    # Where the copy of a line that is kept lies.
    start: int
    end: int


def find_prose_lines(pages: Texts, rules: ShapeRules, line_counts: Ints) -> ProseLines:
    """Return the lines that pass the rules, and count the others in `line_counts`."""
    out = np.empty(pages.bytes, np.uint8)
    # Each word takes a byte, and so does the space or line break after it.
    most_lines = (pages.bytes + pages.size) // (2 * rules.min_words)
    starts = ints(most_lines)
    ends = ints(most_lines)
    first_lines = ints(pages.size + 1)
    count = _copy_prose_lines(pages, rules, out, starts, ends, first_lines, line_counts)
    return ProseLines(Texts(frozen(out), starts[:count], ends[:count]), first_lines)


@kernel
def _copy_prose_lines(
    pages: Texts,
    rules: ShapeRules,
    out: Bytes,
    starts: Ints,
    ends: Ints,
    first_lines: Ints,
    line_counts: Ints,
) -> int:
    """Copy the lines that pass to `out`, note where they lie there, and return their number."""
    count = 0
    size = 0
    for page in range(len(pages.starts)):
        first_lines[page] = count
        line_start = pages.starts[page]
        page_end = pages.ends[page]
        while line_start < page_end:
            line_end, next_line_start = find_line_break(pages.data, line_start, page_end)
            checked = _check_line(pages.data, line_start, line_end, rules, out, size)
            if checked.reason == LineReason.KEPT:
                starts[count] = checked.start
                ends[count] = checked.end
                size = checked.end
                count += 1
            else:
                line_counts[page, checked.reason.value] += 1
            line_start = next_line_start
    first_lines[len(pages.starts)] = count
    return count


@inlined
def _check_line(data: Bytes, start: int, end: int, rules: ShapeRules, out: Bytes, size: int) -> _Checked:
    """Apply the rules to the line data[start:end]. If it gets far enough, it is copied to out[size:]."""
    start, end = strip(data, start, end)
    if end - start > rules.max_word_chars and _has_long_word(data, start, end, rules.max_word_chars):
        return _Checked(LineReason.LONG_WORD, 0, 0)
    if start < end and not rules.may_end_line[data[end - 1]]:
        return _Checked(LineReason.NO_END_MARK, 0, 0)

    copy_start = size
    copy_end = _append_without_citations(out, size, data, start, end, rules)
    if rules.strip_after_citations:
        copy_start, copy_end = strip(out, copy_start, copy_end)
    if not _ends_well(out, copy_start, copy_end, rules):
        return _Checked(LineReason.NO_END_MARK, 0, 0)
    if rules.citations_count_as_words:
        words = count_words(data, start, end, rules.min_words)
    else:
        words = count_words(out, copy_start, copy_end, rules.min_words)
    if words < rules.min_words:
        return _Checked(LineReason.TOO_FEW_WORDS, 0, 0)
    return _Checked(LineReason.KEPT, copy_start, copy_end)


@helper
def _has_long_word(data: Bytes, at: int, end: int, max_chars: int) -> bool:
    """Say whether data[at:end] has a word of more than `max_chars` characters."""
    while end - at > max_chars:
        # If a space lies just short of the limit, no word before it is too long. Leap there.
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
    """Append data[start:end] without its citations, and return the new size."""
    rest_start = start
    for block in range(start, end, BLOCK):
        candidates = between(data, block, rules.citation_low, rules.citation_high)
        while candidates:
            at = block + lowest_bit(candidates)
            length = _citation_length(data, at, end, rules) if rest_start <= at < end else 0
            if length:
                size = append(out, size, data, rest_start, at)
                rest_start = at + length
            candidates &= candidates - 1
    return append(out, size, data, rest_start, end)


@inlined
def _citation_length(data: Bytes, at: int, end: int, rules: ShapeRules) -> int:
    """Return the length of the citation that begins at a position, or 0 if none does."""
    if rules.numbered_citations and data[at] == _OPEN_BRACKET:
        after_digits = skip(data, at + 1, end, DIGIT)
        if after_digits < end and data[after_digits] == _CLOSE_BRACKET:
            return after_digits + 1 - at
    return prefix_length(data, at, end, rules.citations)


@inlined
def _ends_well(data: Bytes, start: int, end: int, rules: ShapeRules) -> bool:
    """Say whether a line has an end mark, if it needs one, and no bad ending."""
    needs_end_mark = len(rules.end_marks.starts) > 0
    if needs_end_mark and not ends_with(data, start, end, rules.end_marks):
        return False
    return not ends_with(data, start, end, rules.bad_endings)
