"""Gopher's repetition rules.

The kernel takes one text at a time and tries the rules in order: paragraphs, lines, and then n-grams of 2
to 10 words. Each rule asks which of some items are equal. Every item is reduced to a 64-bit fingerprint,
and a hash table gives each item the number of the first one that equals it.

The n-grams grow by one word at a time, so a fingerprint follows from the one before. An n-gram that occurs
once cannot begin a longer one that repeats, so it is not hashed again.
"""

import functools
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ...text.fingerprints import fingerprint, stir
from ...text.kernel import Bytes, Floats, Ints, Mask, helper, inlined, kernel, signed
from ...text.simd import find
from ...text.texts import LF, Texts, ints
from ...text.unicode import count_chars, strip
from ..core import Batch, PageStep, Reason, Share
from .words import WordBounds, find_words

# This stands in place of the fingerprint of an n-gram that is known to occur once.
_UNIQUE = 0
_EMPTY_SLOT = -1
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
    run of n words, and a punctuation mark counts as a word. Paragraphs are divided by empty lines, which
    `strip_lines` and `clean_lines` remove. Put this step before those two if you want its paragraph rules.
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
        broken = self.broken_rules(pages.text, pages.derived(find_words))
        return pages.drop(broken != RepetitionRule.NONE, "repetitive", detail=_RULE_NAMES[broken])

    def broken_rules(self, texts: Texts, words: WordBounds) -> Ints:
        """Return the first `RepetitionRule` that each text breaks."""
        broken = ints(texts.size)
        # A text has no more paragraphs, lines or words than it has bytes.
        items = _Items.with_room_for(int(texts.lengths.max(initial=0)))
        _check_texts(texts, words, self._limits, items, broken)
        return broken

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


class _Items(NamedTuple):
    """The paragraphs, lines or n-grams of one text. The same arrays serve each rule and each text."""

    fingerprints: Ints
    # The number of the first item that equals each item.
    first_equal: Ints
    # For such a first item, how often it occurs and whether a scan has passed it.
    occurrences: Ints
    is_seen: Mask
    # The characters in all the paragraphs, lines or words before each one.
    chars_before: Ints
    word_fingerprints: Ints
    # A hash table with open addressing, which holds the numbers of items.
    slots: Ints

    @staticmethod
    def with_room_for(count: int) -> _Items:
        size = count + 2
        return _Items(
            fingerprints=ints(size),
            first_equal=ints(size),
            occurrences=ints(size),
            is_seen=np.empty(size, np.bool_),
            chars_before=ints(size),
            word_fingerprints=ints(size),
            slots=ints(4 * size),
        )


class _Repeats(NamedTuple):
    """The share of a text's paragraphs or lines that are repeats, and the characters in those."""

    share: float
    chars: int


@kernel
def _check_texts(texts: Texts, words: WordBounds, limits: _Limits, items: _Items, broken: Ints) -> None:
    for text in range(len(broken)):
        word_starts = words.starts[words.firsts[text] : words.stops[text]]
        word_ends = words.ends[words.firsts[text] : words.stops[text]]
        broken[text] = _check_text(
            texts.data, texts.starts[text], texts.ends[text], word_starts, word_ends, limits, items
        )


@helper
def _check_text(
    data: Bytes, start: int, end: int, word_starts: Ints, word_ends: Ints, limits: _Limits, items: _Items
) -> int:
    """Return the value of the first rule that the text breaks."""
    chars = count_chars(data, start, end)
    if not chars:
        return RepetitionRule.NO_TEXT.value

    stripped_start, stripped_end = strip(data, start, end)
    paragraphs = _find_repeats(data, stripped_start, stripped_end, _PARAGRAPH_BREAK, items)
    if paragraphs.share > limits.max_repeated_paragraph_share:
        return RepetitionRule.REPEATED_PARAGRAPHS.value
    if paragraphs.chars / chars > limits.max_repeated_paragraph_char_share:
        return RepetitionRule.REPEATED_PARAGRAPH_CHARS.value

    lines = _find_repeats(data, start, end, _LINE_BREAK, items)
    if lines.share > limits.max_repeated_line_share:
        return RepetitionRule.REPEATED_LINES.value
    if lines.chars / chars > limits.max_repeated_line_char_share:
        return RepetitionRule.REPEATED_LINE_CHARS.value

    words = len(word_starts)
    _list_words(data, word_starts, word_ends, items)
    for length in range(_SHORTEST_GRAM, min(_LONGEST_GRAM, words) + 1):
        grams = words - length + 1
        _lengthen_grams(items, grams, length)
        if length < _SHORTEST_REPEATED_GRAM:
            gram_chars = _chars_in_commonest_gram(items, grams, length)
        else:
            gram_chars = _chars_in_repeated_grams(items, grams, length)
        gram_rule = length - _SHORTEST_GRAM
        if gram_chars / chars > limits.max_gram_shares[gram_rule]:
            return RepetitionRule.DOMINANT_2_GRAM.value + gram_rule
    return RepetitionRule.NONE.value


@helper
def _find_repeats(data: Bytes, start: int, end: int, line_feeds: int, items: _Items) -> _Repeats:
    """Split the text wherever it has at least so many line feeds in a row, and measure the repeats."""
    parts = _list_parts(data, start, end, line_feeds, items)
    _group_equal_items(items, parts)
    repeats = chars = 0
    for part in range(parts):
        if items.first_equal[part] != part:
            repeats += 1
            chars += _chars_in(items, part, part + 1)
    return _Repeats(repeats / parts, chars)


@helper
def _list_parts(data: Bytes, start: int, end: int, line_feeds: int, items: _Items) -> int:
    """Make an item of each paragraph or line, and return their number."""
    parts = 0
    items.chars_before[0] = 0
    part_start = at = start
    while True:
        gap_start = find(data, at, end, LF)
        at = gap_start
        while at < end and data[at] == LF:
            at += 1
        if gap_start == end or at - gap_start >= line_feeds:
            _set_item(items, parts, data, part_start, gap_start)
            parts += 1
            part_start = at
        if gap_start == end:
            return parts


@helper
def _list_words(data: Bytes, starts: Ints, ends: Ints, items: _Items) -> None:
    """Make an item of each word. These are the 1-grams, from which the longer ones grow."""
    items.chars_before[0] = 0
    for word in range(len(starts)):
        _set_item(items, word, data, starts[word], ends[word])
        items.word_fingerprints[word] = items.fingerprints[word]


@inlined
def _set_item(items: _Items, item: int, data: Bytes, start: int, end: int) -> None:
    items.fingerprints[item] = fingerprint(data, start, end)
    items.chars_before[item + 1] = items.chars_before[item] + count_chars(data, start, end)


@inlined
def _chars_in(items: _Items, first: int, stop: int) -> int:
    """Return the characters in the paragraphs, lines or words from `first` to the one before `stop`."""
    return int(items.chars_before[stop] - items.chars_before[first])


@helper
def _lengthen_grams(items: _Items, grams: int, length: int) -> None:
    """Add the following word to each n-gram, which then has this length, and group the equal ones."""
    for gram in range(grams):
        # Single words are never grouped, so nothing is known of them.
        if length > _SHORTEST_GRAM and items.occurrences[items.first_equal[gram]] == 1:
            items.fingerprints[gram] = _UNIQUE
        else:
            # Without this first stir, "a b" would equal "b a".
            beginning = stir(items.fingerprints[gram], length)
            items.fingerprints[gram] = stir(beginning, items.word_fingerprints[gram + length - 1])
    _group_equal_items(items, grams)


@helper
def _chars_in_commonest_gram(items: _Items, grams: int, length: int) -> int:
    """Count the characters in all its occurrences, with a blank between words. A tie goes to the first."""
    commonest = 0
    for gram in range(grams):
        if items.occurrences[gram] > items.occurrences[commonest]:
            commonest = gram
    blanks = length - 1
    chars = _chars_in(items, commonest, commonest + length) + blanks
    return int(items.occurrences[commonest] * chars)


@helper
def _chars_in_repeated_grams(items: _Items, grams: int, length: int) -> int:
    """Count the characters in the n-grams that occurred before, without the blanks between words."""
    for gram in range(grams):
        items.is_seen[gram] = False
    chars = 0
    gram = 0
    while gram < grams:
        first = items.first_equal[gram]
        if items.is_seen[first]:
            chars += _chars_in(items, gram, gram + length)
            # The scan goes on after the repeat, so that no character counts twice.
            gram += length
        else:
            items.is_seen[first] = True
            gram += 1
    return chars


@helper
def _group_equal_items(items: _Items, count: int) -> None:
    """Fill in `first_equal` and `occurrences` for so many items, from their fingerprints."""
    fingerprints = items.fingerprints
    slots = items.slots
    last_slot = _clear_table(items, count) - 1
    for item in range(count):
        first = item
        if fingerprints[item] != _UNIQUE:
            slot = fingerprints[item] & last_slot
            while slots[slot] >= 0 and fingerprints[slots[slot]] != fingerprints[item]:
                slot = (slot + 1) & last_slot
            if slots[slot] == _EMPTY_SLOT:
                slots[slot] = item
            first = slots[slot]
        items.first_equal[item] = first
        items.occurrences[item] = 0
        items.occurrences[first] += 1


@inlined
def _clear_table(items: _Items, count: int) -> int:
    """Empty enough slots for these items to fill at most half, and return their number, a power of two."""
    to_insert = 0
    for item in range(count):
        to_insert += items.fingerprints[item] != _UNIQUE
    size = 1
    while size < 2 * to_insert:
        size *= 2
    for slot in range(size):
        items.slots[slot] = _EMPTY_SLOT
    return size
