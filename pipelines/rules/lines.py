"""Step 3: which lines stay, and whether enough of a page is left."""

import functools
from typing import NamedTuple

import numpy as np

from ..fates import Fate, Verdict
from ..recipe import Recipe
from ..text.kernel import Bytes, Ints, Mask, Words, helper, inlined, kernel
from ..text.simd import BLOCK, append, between, equal, lowest_bit
from ..text.texts import BLANK, CR, LF, Texts, ends_with, frozen, ints, phrases, prefix_length
from ..text.unicode import DIGIT, LINE_BREAK, SPACE, char_at, count_chars, has, skip, skip_others, strip
from .phrases import find_phrases, lower_case
from .punkt import punkt_words
from .sentences import count_sentences_in

_OPEN, _CLOSE = b"[]"


class Cleaned(NamedTuple):
    # Empty for a page that is dropped.
    texts: Texts
    fates: Ints
    # For each page, how many of its lines met each verdict.
    line_counts: Ints


class _Rules(NamedTuple):
    max_word_chars: int
    citations: Texts
    numbered_citations: bool
    strip_after_citations: bool
    end_marks: Texts
    bad_endings: Texts
    min_words: int
    # By byte. Most lines end in none that could close an end mark or a citation, and need no more reading.
    may_end_line: Mask
    # The bytes with which citations begin lie in this range.
    citation_low: int
    citation_high: int


def clean_pages(pages: Texts, recipe: Recipe) -> Cleaned:
    line_counts = np.zeros((pages.size, len(Verdict)), np.int64)
    lines, first_lines = _lines_of_prose(pages, recipe, line_counts)
    verdicts = _judge_phrases(lines, recipe)
    out, offsets, fates = np.empty(lines.bytes + lines.size, np.uint8), ints(pages.size + 1), ints(pages.size)
    _join_pages(
        lines, first_lines, verdicts, recipe.min_sentences, punkt_words(), out, offsets, fates, line_counts
    )
    return Cleaned(Texts.packed(out, offsets), fates, line_counts)


def _lines_of_prose(pages: Texts, recipe: Recipe, line_counts: Ints) -> tuple[Texts, Ints]:
    """The lines that have the shape of prose, less their citations, and where each page's begin."""
    out, first_lines = np.empty(pages.bytes, np.uint8), ints(pages.size + 1)
    most_lines = (pages.bytes + pages.size) // (2 * recipe.min_words_per_line)
    starts, ends = ints(most_lines), ints(most_lines)
    count = _judge_shapes(pages, _rules(recipe), out, starts, ends, first_lines, line_counts)
    return Texts(frozen(out), starts[:count], ends[:count]), first_lines


def phrase_rules(recipe: Recipe) -> dict[Verdict, tuple[str, ...]]:
    return {
        Verdict.PLACEHOLDER: recipe.placeholder_phrases,
        Verdict.SCRIPT: recipe.script_phrases,
        Verdict.CODE: recipe.code_marks,
        Verdict.POLICY: recipe.policy_phrases,
    }


def _judge_phrases(lines: Texts, recipe: Recipe) -> Ints:
    verdicts, lowered = np.full(lines.size, Verdict.KEPT, np.int64), lower_case(lines)
    # From the last rule to the first, so that the first has the last word.
    for verdict, listed in reversed(phrase_rules(recipe).items()):
        for hits in find_phrases(lowered, listed):
            verdicts[np.searchsorted(lowered.ends, hits[:, 2])] = verdict
    return verdicts


@functools.lru_cache(16)
def _rules(recipe: Recipe) -> _Rules:
    citations = [citation.encode() for citation in recipe.citations] + [b"[]"] * recipe.numbered_citations
    may_end_line = np.full(256, not recipe.end_marks)
    may_end_line[[ending[-1] for ending in (*citations, *map(str.encode, recipe.end_marks))]] = True
    return _Rules(
        recipe.max_word_chars,
        phrases(recipe.citations),
        recipe.numbered_citations,
        recipe.strip_after_citations,
        phrases(recipe.end_marks),
        phrases(recipe.bad_endings),
        recipe.min_words_per_line,
        may_end_line,
        min((citation[0] for citation in citations), default=0xFF),
        max((citation[0] for citation in citations), default=0xFF),
    )


@inlined
def _judge_shape(
    data: Bytes, start: int, end: int, rules: _Rules, out: Bytes, size: int
) -> tuple[Verdict, int, int]:
    """The verdict on a line and, if it stays, where it now lies in `out`."""
    start, end = strip(data, start, end)
    if end - start > rules.max_word_chars and _has_long_word(data, start, end, rules.max_word_chars):
        return Verdict.LONG_WORD, 0, 0
    if start < end and not rules.may_end_line[data[end - 1]]:
        return Verdict.NO_END_MARK, 0, 0
    start, end = size, _append_without_citations(out, size, data, start, end, rules)
    if rules.strip_after_citations:
        start, end = strip(out, start, end)
    has_end_mark = not len(rules.end_marks.starts) or ends_with(out, start, end, rules.end_marks)
    if not has_end_mark or ends_with(out, start, end, rules.bad_endings):
        return Verdict.NO_END_MARK, 0, 0
    if _count_words(out, start, end, rules.min_words) < rules.min_words:
        return Verdict.TOO_FEW_WORDS, 0, 0
    return Verdict.KEPT, start, end


@kernel
def _judge_shapes(
    pages: Texts, rules: _Rules, out: Bytes, starts: Ints, ends: Ints, first_lines: Ints, line_counts: Ints
) -> int:
    count = size = 0
    for page in range(len(pages.starts)):
        first_lines[page] = count
        line, page_end = pages.starts[page], pages.ends[page]
        while line < page_end:
            line_end, next_line = _find_line_break(pages.data, line, page_end)
            verdict, start, end = _judge_shape(pages.data, line, line_end, rules, out, size)
            if verdict == Verdict.KEPT:
                starts[count], ends[count], size = start, end, end
                count += 1
            else:
                line_counts[page, verdict.value] += 1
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
def _append_without_citations(out: Bytes, size: int, data: Bytes, start: int, end: int, rules: _Rules) -> int:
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
def _citation_length(data: Bytes, at: int, end: int, rules: _Rules) -> int:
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
    verdicts: Ints,
    min_sentences: int,
    words: Words,
    out: Bytes,
    offsets: Ints,
    fates: Ints,
    line_counts: Ints,
) -> None:
    size = offsets[0] = 0
    for page in range(len(fates)):
        fate, sentences = Fate.KEPT, 0
        for line in range(first_lines[page], first_lines[page + 1]):
            verdict, start, end = verdicts[line], lines.starts[line], lines.ends[line]
            line_counts[page, verdict] += 1
            if fate == Fate.KEPT and verdict == Verdict.PLACEHOLDER.value:
                fate = Fate.PLACEHOLDER
            elif fate == Fate.KEPT and verdict == Verdict.CODE.value:
                fate = Fate.CODE
            elif verdict == Verdict.KEPT.value:
                sentences += count_sentences_in(lines.data, start, end, words, min_sentences - sentences)
                size = append(out, size, lines.data, start, end)
                out[size] = LF
                size += 1
        if fate == Fate.KEPT and sentences < min_sentences:
            fate = Fate.TOO_FEW_SENTENCES
        start, end = strip(out, offsets[page], size if fate == Fate.KEPT else offsets[page])
        size = offsets[page + 1] = append(out, offsets[page], out, start, end)
        fates[page] = fate.value
