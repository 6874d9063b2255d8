"""Gopher's quality rules."""

import functools
import string
from enum import IntEnum
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from ...text.chars import DOT, ELLIPSIS, code_at, code_before, is_ascii_letter, is_letter
from ...text.fingerprints import listed, place_in
from ...text.kernel import Bytes, Ints, helper, kernel
from ...text.simd import find
from ...text.texts import LF, Texts, among, char_set, ints
from ...text.unicode import byte_at, char_at, count_chars, strip
from ..core import Batch, Count, Number, PageStep, Reason, Share
from .words import Words, find_words

_HASH, _ELLIPSIS_LEAD = ord("#"), "…".encode()[0]
_BULLETS = char_set("•-")
_CONTROLS = "".join(map(chr, [*range(0x20), *range(0x7F, 0xA0)]))
_PUNCTUATION = char_set(
    string.punctuation + _CONTROLS + "–—…´’“”„«»►、。，．：；！？～％（）「」【】《》〈〉।؟۔"
)
# Each gets a bit of a signed 64-bit mask.
_StopWords = Annotated[
    tuple[Annotated[str, Meta(pattern=r"\A[^\s\ud800-\udfff]+\Z")], ...],
    Meta(min_length=1, max_length=62, description="a list of 1 to 62 single words"),
]


class QualityRule(IntEnum):
    """The rules in the order in which they are tried. In lower case, a name is the detail of a drop."""

    NONE = 0
    TOO_FEW_WORDS = 1
    TOO_MANY_WORDS = 2
    WORDS_TOO_SHORT = 3
    WORDS_TOO_LONG = 4
    TOO_MANY_HASHES = 5
    TOO_MANY_ELLIPSES = 6
    TOO_MANY_BULLET_LINES = 7
    TOO_MANY_ELLIPSIS_LINES = 8
    TOO_FEW_ALPHABETIC_WORDS = 9
    TOO_FEW_STOP_WORDS = 10


_RULE_NAMES = np.array([rule.name.lower() for rule in QualityRule], np.object_)


class _Limits(NamedTuple):
    """The step's settings, in the form that a kernel takes."""

    min_words: int
    max_words: int
    min_mean_word_chars: float
    max_mean_word_chars: float
    max_hashes_per_word: float
    max_ellipses_per_word: float
    max_bullet_line_share: float
    max_ellipsis_line_share: float
    min_alphabetic_word_share: float
    min_stop_words: int
    stop_words: Ints


class GopherQuality(PageStep):
    """Drop a page that breaks one of Gopher's quality rules (Rae et al., 2021). The rules are for English.

    The first rule that a page breaks is the detail of its drop. As in datatrove, a punctuation mark counts
    as a word in every share, but not in the number of words or their mean length.
    """

    min_words: Count = 50
    """A page with fewer words is dropped."""
    max_words: Count = 100_000
    """A page with more words is dropped."""
    min_mean_word_chars: Number = 3.0
    """The least mean length of a word."""
    max_mean_word_chars: Number = 10.0
    """The greatest mean length of a word."""
    max_hashes_per_word: Number = 0.1
    """The most `#` signs for each word."""
    max_ellipses_per_word: Number = 0.1
    """The most ellipses for each word."""
    max_bullet_line_share: Share = 0.9
    """The greatest share of lines that begin with `•` or `-`."""
    max_ellipsis_line_share: Share = 0.3
    """The greatest share of lines that end in an ellipsis."""
    min_alphabetic_word_share: Share = 0.8
    """The least share of words that hold a letter."""
    min_stop_words: Count = 2
    """A page must hold so many different stop words."""
    stop_words: _StopWords = ("the", "be", "to", "of", "and", "that", "have", "with")
    """The stop words. Their case must match."""

    reasons = (
        Reason("low_quality", "low quality (Gopher)", detail="First rule broken", counted_in="gopher"),
    )

    def apply(self, pages: Batch) -> Batch:
        broken = self.broken_rules(pages.text, pages.derived(find_words))
        return pages.drop(broken != QualityRule.NONE, "low_quality", detail=_RULE_NAMES[broken])

    def broken_rules(self, texts: Texts, words: Words) -> Ints:
        """Return the first `QualityRule` that each text breaks."""
        broken = ints(texts.size)
        _check_texts(texts, words, self._limits, broken)
        return broken

    @functools.cached_property
    def _limits(self) -> _Limits:
        limits = self.values()
        limits["stop_words"] = listed(" ".join(self.stop_words))
        return _Limits(**limits)


@kernel
def _check_texts(texts: Texts, words: Words, limits: _Limits, broken: Ints) -> None:
    for text in range(len(broken)):
        starts = words.starts[words.firsts[text] : words.stops[text]]
        ends = words.ends[words.firsts[text] : words.stops[text]]
        broken[text] = _check_text(
            texts.data, texts.starts[text], texts.ends[text], starts, ends, limits
        ).value


@helper
def _check_text(data: Bytes, start: int, end: int, starts: Ints, ends: Ints, limits: _Limits) -> QualityRule:
    """Try the rules in order. A share of nothing is NaN, which breaks none of them."""
    tokens = len(starts)
    words, chars, alphabetic = _measure_words(data, starts, ends)
    if words < limits.min_words:
        return QualityRule.TOO_FEW_WORDS
    if words > limits.max_words:
        return QualityRule.TOO_MANY_WORDS
    if chars / words < limits.min_mean_word_chars:
        return QualityRule.WORDS_TOO_SHORT
    if chars / words > limits.max_mean_word_chars:
        return QualityRule.WORDS_TOO_LONG
    hashes, ellipses = _count_symbols(data, start, end)
    if hashes / tokens > limits.max_hashes_per_word:
        return QualityRule.TOO_MANY_HASHES
    if ellipses / tokens > limits.max_ellipses_per_word:
        return QualityRule.TOO_MANY_ELLIPSES
    lines, bullet_lines, ellipsis_lines = _count_lines(data, start, end)
    if bullet_lines / lines > limits.max_bullet_line_share:
        return QualityRule.TOO_MANY_BULLET_LINES
    if ellipsis_lines / lines > limits.max_ellipsis_line_share:
        return QualityRule.TOO_MANY_ELLIPSIS_LINES
    if alphabetic / tokens < limits.min_alphabetic_word_share:
        return QualityRule.TOO_FEW_ALPHABETIC_WORDS
    if _count_stop_words(data, starts, ends, limits) < limits.min_stop_words:
        return QualityRule.TOO_FEW_STOP_WORDS
    return QualityRule.NONE


@helper
def _measure_words(data: Bytes, starts: Ints, ends: Ints) -> tuple[int, int, int]:
    """How many are more than punctuation, the characters in those, and how many hold a letter."""
    words = chars = alphabetic = 0
    for word in range(len(starts)):
        at, end = starts[word], ends[word]
        is_word = has_letter = is_ascii_letter(byte_at(data, at))
        while at < end and not has_letter:
            code, at = char_at(data, at)
            is_word, has_letter = is_word or not among(code, _PUNCTUATION), is_letter(code)
        if is_word:
            words, chars = words + 1, chars + count_chars(data, starts[word], end)
        alphabetic += has_letter
    return words, chars, alphabetic


@helper
def _count_symbols(data: Bytes, start: int, end: int) -> tuple[int, int]:
    hashes = ellipses = dots = 0
    for at in range(start, end):
        byte = byte_at(data, at)
        hashes += byte == _HASH
        dots = dots + 1 if byte == DOT else 0
        if dots == 3 or (byte == _ELLIPSIS_LEAD and code_at(data, at, end) == ELLIPSIS):
            ellipses, dots = ellipses + 1, 0
    return hashes, ellipses


@helper
def _count_lines(data: Bytes, at: int, end: int) -> tuple[int, int, int]:
    """All lines, those that begin with a bullet, and those that end in an ellipsis."""
    lines = bullets = ellipses = 0
    while at < end:
        line_end = find(data, at, end, LF)
        first, last = strip(data, at, line_end)
        bullets += among(code_at(data, first, last), _BULLETS)
        has_dots = last - first >= 3 and data[last - 3] == data[last - 2] == data[last - 1] == DOT
        ellipses += has_dots or code_before(data, first, last) == ELLIPSIS
        lines, at = lines + 1, line_end + 1
    return lines, bullets, ellipses


@helper
def _count_stop_words(data: Bytes, starts: Ints, ends: Ints, limits: _Limits) -> int:
    """Count the different stop words, up to the number that is needed."""
    count = 0
    seen = 0
    for word in range(len(starts)):
        if count >= limits.min_stop_words:
            break
        which = place_in(limits.stop_words, data, starts[word], ends[word])
        if which and not seen >> which & 1:
            seen |= 1 << which
            count += 1
    return count
