"""Gopher's repetition rules.

Paragraphs, lines and n-grams are each reduced to a 64-bit fingerprint, and equal ones are found with a hash
table. The n-grams grow by one word at a time, and one that is unique is not looked at again.
"""

import functools
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ...text.fingerprints import fingerprint, stir
from ...text.kernel import Bytes, Floats, Ints, Mask, helper, kernel, signed
from ...text.simd import find
from ...text.texts import LF, Texts, ints
from ...text.unicode import count_chars, strip
from ..core import Batch, PageStep, Reason, Share
from .words import Words, find_words

_UNIQUE = 0
_SHORTEST_GRAM = 2
# From this length on, all repeated n-grams count, and not only the commonest.
_SHORTEST_REPEATED_GRAM = 5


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


class _Limits(NamedTuple):
    """The step's settings, in the form that a kernel takes."""

    paragraphs: float
    paragraph_chars: float
    lines: float
    line_chars: float
    # For 2-grams, 3-grams and so on.
    gram_chars: Floats


class GopherRepetition(PageStep):
    """Drop a page that breaks one of Gopher's repetition rules (Rae et al., 2021, table A1).

    The first rule that a page breaks is the detail of its drop. Paragraphs are divided by empty lines, so
    their rules never apply after `strip_lines` or `clean_lines`.
    """

    max_repeated_paragraph_share: Share = 0.3
    """The greatest share of paragraphs that repeat an earlier one."""
    max_repeated_paragraph_char_share: Share = 0.2
    """The greatest share of the characters that such paragraphs may hold."""
    max_repeated_line_share: Share = 0.3
    """The greatest share of lines that repeat an earlier one."""
    max_repeated_line_char_share: Share = 0.2
    """The greatest share of the characters that such lines may hold."""
    max_dominant_gram_shares: tuple[Share, Share, Share] = (0.20, 0.18, 0.16)
    """The greatest share of the characters in the commonest n-gram, for n from 2 to 4."""
    max_repeated_gram_shares: tuple[Share, Share, Share, Share, Share, Share] = (
        0.15,
        0.14,
        0.13,
        0.12,
        0.11,
        0.10,
    )
    """The greatest share of the characters in all repeated n-grams, for n from 5 to 10."""

    reasons = (Reason("repetitive", "repetitive (Gopher)", detail="First rule broken", counted_in="gopher"),)

    def apply(self, pages: Batch) -> Batch:
        broken = self.broken_rules(pages.text, pages.derived(find_words))
        return pages.drop(broken != RepetitionRule.NONE, "repetitive", detail=_RULE_NAMES[broken])

    def broken_rules(self, texts: Texts, words: Words) -> Ints:
        """Return the first `RepetitionRule` that each text breaks."""
        broken = ints(texts.size)
        tally = Tally.for_items(int(texts.lengths.max(initial=0)))
        _check_texts(texts, words, self._limits, tally, broken)
        return broken

    @functools.cached_property
    def _limits(self) -> _Limits:
        return _Limits(
            paragraphs=self.max_repeated_paragraph_share,
            paragraph_chars=self.max_repeated_paragraph_char_share,
            lines=self.max_repeated_line_share,
            line_chars=self.max_repeated_line_char_share,
            gram_chars=np.array(self.max_dominant_gram_shares + self.max_repeated_gram_shares, np.float64),
        )


class Tally(NamedTuple):
    """Room to find equal items among the paragraphs, lines or n-grams of one text."""

    # By item: its fingerprint, the first item that equals it and, for such a first, how many there are.
    keys: Ints
    firsts: Ints
    counts: Ints
    is_seen: Mask
    chars_before: Ints
    word_keys: Ints
    slots: Ints

    @staticmethod
    def for_items(most: int) -> Tally:
        size = most + 2
        return Tally(
            ints(size),
            ints(size),
            ints(size),
            np.empty(size, np.bool_),
            ints(size),
            ints(size),
            ints(4 * size),
        )


@kernel
def _check_texts(texts: Texts, words: Words, limits: _Limits, tally: Tally, broken: Ints) -> None:
    for text in range(len(broken)):
        starts = words.starts[words.firsts[text] : words.stops[text]]
        ends = words.ends[words.firsts[text] : words.stops[text]]
        broken[text] = _check_text(
            texts.data, texts.starts[text], texts.ends[text], starts, ends, limits, tally
        )


@helper
def _check_text(
    data: Bytes, start: int, end: int, starts: Ints, ends: Ints, limits: _Limits, tally: Tally
) -> int:
    """Try the rules in order, and return the value of the first that the text breaks."""
    chars = count_chars(data, start, end)
    if not chars:
        return RepetitionRule.NO_TEXT.value
    first, last = strip(data, start, end)
    share, repeated_chars = _repeated_parts(data, first, last, signed(2), tally)
    if share > limits.paragraphs:
        return RepetitionRule.REPEATED_PARAGRAPHS.value
    if repeated_chars / chars > limits.paragraph_chars:
        return RepetitionRule.REPEATED_PARAGRAPH_CHARS.value
    share, repeated_chars = _repeated_parts(data, start, end, signed(1), tally)
    if share > limits.lines:
        return RepetitionRule.REPEATED_LINES.value
    if repeated_chars / chars > limits.line_chars:
        return RepetitionRule.REPEATED_LINE_CHARS.value

    _enter_words(data, starts, ends, tally)
    for rule in range(min(len(limits.gram_chars), len(starts) - 1)):
        n = _SHORTEST_GRAM + rule
        grams = len(starts) - n + 1
        _lengthen_grams(tally, grams, n)
        if n < _SHORTEST_REPEATED_GRAM:
            held = _chars_in_commonest(tally, grams, n)
        else:
            held = _chars_in_repeats(tally, grams, n)
        if held / chars > limits.gram_chars[rule]:
            return RepetitionRule.DOMINANT_2_GRAM.value + rule
    return RepetitionRule.NONE.value


@helper
def _group(tally: Tally, items: int) -> None:
    """Fills in `firsts` and `counts` from `keys`."""
    keys, slots = tally.keys, tally.slots
    candidates, size = 0, 1
    for item in range(items):
        candidates += keys[item] != _UNIQUE
    while size < 2 * candidates:
        size *= 2
    for slot in range(size):
        slots[slot] = -1
    for item in range(items):
        first = item
        if keys[item] != _UNIQUE:
            slot = keys[item] & (size - 1)
            while slots[slot] >= 0 and keys[slots[slot]] != keys[item]:
                slot = (slot + 1) & (size - 1)
            if slots[slot] < 0:
                slots[slot] = item
            first = slots[slot]
        tally.firsts[item], tally.counts[item] = first, 0
        tally.counts[first] += 1


@helper
def _repeated_parts(data: Bytes, start: int, end: int, breaks: int, tally: Tally) -> tuple[float, int]:
    """Splits at so many line breaks or more: the share of parts that repeat one, and their characters."""
    parts = tally.chars_before[0] = 0
    at = start
    while True:
        at = after = find(data, at, end, LF)
        while after < end and data[after] == LF:
            after += 1
        if at == end or after - at >= breaks:
            tally.keys[parts] = fingerprint(data, start, at)
            tally.chars_before[parts + 1] = tally.chars_before[parts] + count_chars(data, start, at)
            parts, start = parts + 1, after
        if at == end:
            break
        at = after
    _group(tally, parts)
    repeats = chars = 0
    for part in range(parts):
        if tally.firsts[part] != part:
            repeats, chars = repeats + 1, chars + tally.chars_before[part + 1] - tally.chars_before[part]
    return repeats / parts, chars


@helper
def _enter_words(data: Bytes, starts: Ints, ends: Ints, tally: Tally) -> None:
    tally.chars_before[0] = 0
    for word in range(len(starts)):
        tally.keys[word] = tally.word_keys[word] = fingerprint(data, starts[word], ends[word])
        tally.chars_before[word + 1] = tally.chars_before[word] + count_chars(data, starts[word], ends[word])


@helper
def _lengthen_grams(tally: Tally, grams: int, n: int) -> None:
    for at in range(grams):
        # What begins with a unique gram is unique, which spares most of the hashing.
        if n > 2 and tally.counts[tally.firsts[at]] == 1:
            tally.keys[at] = _UNIQUE
        else:
            # Stirred twice, or "a b" would equal "b a".
            tally.keys[at] = stir(stir(tally.keys[at], n), tally.word_keys[at + n - 1])
    _group(tally, grams)


@helper
def _chars_in_commonest(tally: Tally, grams: int, n: int) -> int:
    """With a blank between words. Of grams that are equally common, the first counts."""
    best = 0
    for at in range(grams):
        if tally.counts[at] > tally.counts[best]:
            best = at
    return int(tally.counts[best] * (tally.chars_before[best + n] - tally.chars_before[best] + n - 1))


@helper
def _chars_in_repeats(tally: Tally, grams: int, n: int) -> int:
    """Without blanks. Reading goes on after a repeat, so that no character counts twice."""
    for at in range(grams):
        tally.is_seen[at] = False
    chars = at = 0
    while at < grams:
        if tally.is_seen[tally.firsts[at]]:
            chars, at = chars + tally.chars_before[at + n] - tally.chars_before[at], at + n
        else:
            tally.is_seen[tally.firsts[at]] = True
            at += 1
    return chars
