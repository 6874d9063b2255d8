"""Gopher's repetition rules.

One kernel tries the rules for paragraphs and lines. Only the pages that pass those are split into tokens, and
a second kernel tries the rules for n-grams of 2 to 10 tokens on them.
"""

import functools
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ...text.kernel import Bytes, Floats, Ints, helper, inlined, kernel, signed
from ...text.repeats import Items, measure_repeats
from ...text.simd import find
from ...text.texts import LF, Texts, ints
from ...text.tokens import TokenList, Tokens, find_tokens, tokens_of
from ...text.unicode import count_chars, strip
from ..core import Batch, PageStep, Reason, Share
from .grams import (
    Grams,
    bound_on_commonest_grams,
    chars_in_commonest_gram,
    chars_in_repeated_grams,
    compare_openings,
    join_tokens,
    narrow_candidates,
)

_SHORTEST_GRAM = 2
_LONGEST_GRAM = 10
# From this length on, all repeated n-grams count, and not only the commonest.
_SHORTEST_REPEATED_GRAM = 5
# The number of line feeds in a row that end a line, and a paragraph.
_LINE_BREAK = signed(1)
_PARAGRAPH_BREAK = signed(2)


class RepetitionRule(IntEnum):
    """The rules in the order in which they are tried. In lower case, a name is the detail of a drop."""

    NONE = 0
    NO_TEXT = 1
    REPEATED_PARAGRAPHS = 2
    REPEATED_PARAGRAPH_CHARS = 3
    REPEATED_LINES = 4
    REPEATED_LINE_CHARS = 5
    DOMINANT_2_GRAM = 6
    DOMINANT_3_GRAM = 7
    DOMINANT_4_GRAM = 8
    REPEATED_5_GRAMS = 9
    REPEATED_6_GRAMS = 10
    REPEATED_7_GRAMS = 11
    REPEATED_8_GRAMS = 12
    REPEATED_9_GRAMS = 13
    REPEATED_10_GRAMS = 14


_RULE_NAMES = np.array([rule.name.lower() for rule in RepetitionRule], np.object_)
_SixShares = tuple[Share, Share, Share, Share, Share, Share]


class _Limits(NamedTuple):
    """The step's settings, in the form that a kernel takes."""

    max_repeated_paragraph_share: float
    max_repeated_paragraph_char_share: float
    max_repeated_line_share: float
    max_repeated_line_char_share: float
    # For 2-grams, 3-grams and so on.
    max_gram_shares: Floats


class GopherRepetition(PageStep):
    """Drop a page that breaks one of Gopher's repetition rules (Rae et al., 2021, table A1).

    The rules are tried in the order of the settings, and the first that a page breaks is recorded with
    the drop. A page that is exactly at a threshold is kept, and an empty one is dropped (`no_text`).

    A repeat is a paragraph, a line or an n-gram that occurred earlier in the same page. An n-gram is a
    run of n of spaCy's tokens, which are words and punctuation marks. Paragraphs are divided by empty
    lines, which `strip_lines` and `clean_lines` remove. Put this step before those two if you want its
    paragraph rules.
    """

    max_repeated_paragraph_share: Share = 0.3
    """A page is dropped if a greater share of its paragraphs are repeats (`repeated_paragraphs`)."""
    max_repeated_paragraph_char_share: Share = 0.2
    """A page is dropped if repeated paragraphs hold a greater share of its characters
    (`repeated_paragraph_chars`)."""
    max_repeated_line_share: Share = 0.3
    """A page is dropped if a greater share of its lines are repeats (`repeated_lines`)."""
    max_repeated_line_char_share: Share = 0.2
    """A page is dropped if repeated lines hold a greater share of its characters (`repeated_line_chars`)."""
    max_dominant_gram_shares: tuple[Share, Share, Share] = (0.20, 0.18, 0.16)
    """The thresholds for n = 2, 3 and 4. A page is dropped if all the occurrences of its commonest n-gram
    hold a greater share of its characters (`dominant_2_gram` and so on)."""
    max_repeated_gram_shares: _SixShares = (0.15, 0.14, 0.13, 0.12, 0.11, 0.10)
    """The thresholds for n = 5 to 10. A page is dropped if repeated n-grams hold a greater share of its
    characters (`repeated_5_grams` and so on)."""

    reasons = (Reason("repetitive", "repetitive (Gopher)", detail="First rule broken", counted_in="gopher"),)

    def apply(self, pages: Batch) -> Batch:
        broken = ints(len(pages))
        _check_each_for_parts(pages.text, self._limits, Items.with_room_for(pages.text), broken)
        pages = _without_broken(pages, broken)

        broken = ints(len(pages))
        tokens = pages.derived(find_tokens)
        _check_each_for_grams(pages.text, tokens, self._limits, Grams.with_room_for(pages.text), broken)
        return _without_broken(pages, broken)

    @functools.cached_property
    def _limits(self) -> _Limits:
        gram_shares = self.max_dominant_gram_shares + self.max_repeated_gram_shares
        return _Limits(
            max_repeated_paragraph_share=self.max_repeated_paragraph_share,
            max_repeated_paragraph_char_share=self.max_repeated_paragraph_char_share,
            max_repeated_line_share=self.max_repeated_line_share,
            max_repeated_line_char_share=self.max_repeated_line_char_share,
            max_gram_shares=np.array(gram_shares, np.float64),
        )


def _without_broken(pages: Batch, broken: Ints) -> Batch:
    return pages.drop(broken != RepetitionRule.NONE, "repetitive", detail=_RULE_NAMES[broken])


@kernel
def _check_each_for_parts(texts: Texts, limits: _Limits, items: Items, broken: Ints) -> None:
    for text in range(len(broken)):
        broken[text] = _check_parts(texts.data, texts.starts[text], texts.ends[text], limits, items).value


@inlined
def _check_parts(data: Bytes, start: int, end: int, limits: _Limits, items: Items) -> RepetitionRule:
    """Return the first rule for paragraphs or lines that the text breaks."""
    chars = count_chars(data, start, end)
    if not chars:
        return RepetitionRule.NO_TEXT

    stripped_start, stripped_end = strip(data, start, end)
    paragraphs = _list_parts(data, stripped_start, stripped_end, _PARAGRAPH_BREAK, items)
    repeats = measure_repeats(data, items, paragraphs)
    if repeats.items / paragraphs > limits.max_repeated_paragraph_share:
        return RepetitionRule.REPEATED_PARAGRAPHS
    if repeats.chars / chars > limits.max_repeated_paragraph_char_share:
        return RepetitionRule.REPEATED_PARAGRAPH_CHARS

    lines = _list_parts(data, start, end, _LINE_BREAK, items)
    repeats = measure_repeats(data, items, lines)
    if repeats.items / lines > limits.max_repeated_line_share:
        return RepetitionRule.REPEATED_LINES
    if repeats.chars / chars > limits.max_repeated_line_char_share:
        return RepetitionRule.REPEATED_LINE_CHARS
    return RepetitionRule.NONE


@helper
def _list_parts(data: Bytes, start: int, end: int, line_feeds: int, items: Items) -> int:
    """Split the text wherever it has at least so many line feeds in a row. Return the number of parts."""
    parts = 0
    part_start = at = start
    while True:
        gap_start = find(data, at, end, LF)
        at = gap_start
        while at < end and data[at] == LF:
            at += 1
        if gap_start == end or at - gap_start >= line_feeds:
            items.starts[parts] = part_start
            items.ends[parts] = gap_start
            parts += 1
            part_start = at
        if gap_start == end:
            return parts


@kernel
def _check_each_for_grams(texts: Texts, tokens: Tokens, limits: _Limits, grams: Grams, broken: Ints) -> None:
    for text in range(len(broken)):
        chars = count_chars(texts.data, texts.starts[text], texts.ends[text])
        length = _first_excessive_length(texts.data, tokens_of(tokens, text), chars, limits, grams)
        first_rule = RepetitionRule.DOMINANT_2_GRAM.value
        broken[text] = first_rule + length - _SHORTEST_GRAM if length else RepetitionRule.NONE.value


@inlined
def _first_excessive_length(data: Bytes, tokens: TokenList, chars: int, limits: _Limits, grams: Grams) -> int:
    """Return the lowest n whose n-grams hold too many of the text's characters, or 0 if there is none."""
    join_tokens(data, tokens, grams)
    bound = bound_on_commonest_grams(tokens, grams, _SHORTEST_REPEATED_GRAM - 1)
    for length in range(_SHORTEST_GRAM, _SHORTEST_REPEATED_GRAM):
        max_share = limits.max_gram_shares[length - _SHORTEST_GRAM]
        if bound / chars > max_share and chars_in_commonest_gram(tokens, grams, length) / chars > max_share:
            return length

    candidates = token_count = len(tokens.starts)
    compare_openings(grams, token_count)
    for length in range(_SHORTEST_REPEATED_GRAM, _LONGEST_GRAM + 1):
        max_share = limits.max_gram_shares[length - _SHORTEST_GRAM]
        candidates = narrow_candidates(grams, candidates, token_count, length)
        if chars_in_repeated_grams(grams, candidates, length) / chars > max_share:
            return length
    return 0
