"""Gopher's quality rules.

The kernel takes one text at a time, already split into tokens. It tries the rules in order and stops at the
first that the text breaks, so a count is taken only when a rule needs it. There are at most four counts: of
the tokens, of the symbols, of the lines and of the stop words.
"""

import functools
from enum import IntEnum
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from ...errors import UsageError
from ...text.chars import DOT, ELLIPSIS, code_at, code_before, is_ascii_letter
from ...text.fingerprints import listed, place_of
from ...text.kernel import Bytes, Ints, helper, inlined, kernel
from ...text.languages import Language
from ...text.lines import find_line_break
from ...text.simd import BLOCK, bits_before, count_between, equal, lowest_bit
from ...text.texts import Texts, among, char_set, ints
from ...text.tokens import TokenList, Tokens, find_tokens, tokens_of
from ...text.tokens.characters import LETTER, MARK, is_a
from ...text.unicode import byte_at, char_at, count_chars, strip
from ..core import Batch, Count, Number, PageStep, Reason, Share

_HASH = ord("#")
_ELLIPSIS_BYTES = tuple("…".encode())
_BULLETS = char_set("•-")
# The kernel notes the stop words that it has seen in the bits of one signed 64-bit number.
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

    The rules are tried in the order of the settings, and the first that a page breaks is recorded with
    the drop. A page that is exactly at a threshold is kept.

    As in datatrove, the text is split into spaCy's tokens, which are words and punctuation marks. The
    number of words and their mean length leave out the marks. The other rules count all tokens.
    """

    min_words: Count = 50
    """A page with fewer words is dropped (`too_few_words`)."""
    max_words: Count = 100_000
    """A page with more words is dropped (`too_many_words`)."""
    min_mean_word_chars: Number = 3.0
    """A page is dropped if its words have fewer characters on average (`words_too_short`)."""
    max_mean_word_chars: Number = 10.0
    """A page is dropped if its words have more characters on average (`words_too_long`)."""
    max_hashes_per_word: Number = 0.1
    """A page with more `#` signs per token is dropped (`too_many_hashes`)."""
    max_ellipses_per_word: Number = 0.1
    """A page with more ellipses per token is dropped (`too_many_ellipses`). Both `...` and `…` count."""
    max_bullet_line_share: Share = 0.9
    """A page is dropped if a greater share of its lines begin with `•` or `-` (`too_many_bullet_lines`)."""
    max_ellipsis_line_share: Share = 0.3
    """A page is dropped if a greater share of its lines end in an ellipsis (`too_many_ellipsis_lines`)."""
    min_alphabetic_word_share: Share = 0.8
    """A page is dropped if a smaller share of its tokens contain a letter (`too_few_alphabetic_words`)."""
    min_stop_words: Count = 2
    """A page with fewer different words from `stop_words` is dropped (`too_few_stop_words`)."""
    stop_words: _StopWords = ("the", "be", "to", "of", "and", "that", "have", "with")
    """The words that `min_stop_words` counts. Case matters, so `The` does not count as `the`."""

    made_for_english = True
    reasons = (
        Reason("low_quality", "low quality (Gopher)", detail="First rule broken", counted_in="gopher"),
    )

    def apply(self, pages: Batch) -> Batch:
        broken = ints(len(pages))
        _check_texts(pages.text, pages.derived(find_tokens), self._limits, broken)
        return pages.drop(broken != QualityRule.NONE, "low_quality", detail=_RULE_NAMES[broken])

    def advice_for_language(self, language: Language) -> str:
        if not language.has_spaces:
            return "Its rules need spaces between words. Leave it out, with --set gopher_quality=false."
        if self.min_stop_words and self.stop_words == self.settings()["stop_words"].default:
            return (
                f"Its stop words are English. List common {language.name} words with --set stop_words=A,B,C, "
                "or add --set min_stop_words=0."
            )
        return ""

    def check(self) -> None:
        listed_words = len(set(self.stop_words))
        if self.min_stop_words > listed_words:
            raise UsageError(
                f"gopher_quality would drop every page: min_stop_words asks for {self.min_stop_words} "
                f"different stop words, and stop_words has {listed_words}. Lower it, or list more words."
            )

    @functools.cached_property
    def _limits(self) -> _Limits:
        limits = self.values()
        limits["stop_words"] = listed(" ".join(self.stop_words))
        return _Limits(**limits)


class _TokenCounts(NamedTuple):
    total: int
    # The tokens that are more than punctuation, and the characters in them.
    words: int
    word_chars: int
    # The tokens that contain a letter.
    alphabetic: int


class _LineCounts(NamedTuple):
    total: int
    begin_with_bullet: int
    end_in_ellipsis: int


@kernel
def _check_texts(texts: Texts, tokens: Tokens, limits: _Limits, broken: Ints) -> None:
    for text in range(len(broken)):
        rule = _check_text(texts.data, texts.starts[text], texts.ends[text], tokens_of(tokens, text), limits)
        broken[text] = rule.value


@inlined
def _check_text(data: Bytes, start: int, end: int, tokens: TokenList, limits: _Limits) -> QualityRule:
    """Return the first rule that the text breaks. In a kernel 0 / 0 is NaN, which breaks no rule."""
    counts = _count_tokens(data, tokens.starts, tokens.ends)
    if counts.words < limits.min_words:
        return QualityRule.TOO_FEW_WORDS
    if counts.words > limits.max_words:
        return QualityRule.TOO_MANY_WORDS

    mean_word_chars = counts.word_chars / counts.words
    if mean_word_chars < limits.min_mean_word_chars:
        return QualityRule.WORDS_TOO_SHORT
    if mean_word_chars > limits.max_mean_word_chars:
        return QualityRule.WORDS_TOO_LONG

    if count_between(data, start, end, _HASH, _HASH) / counts.total > limits.max_hashes_per_word:
        return QualityRule.TOO_MANY_HASHES
    if _count_ellipses(data, start, end) / counts.total > limits.max_ellipses_per_word:
        return QualityRule.TOO_MANY_ELLIPSES

    lines = _count_lines(data, start, end)
    if lines.begin_with_bullet / lines.total > limits.max_bullet_line_share:
        return QualityRule.TOO_MANY_BULLET_LINES
    if lines.end_in_ellipsis / lines.total > limits.max_ellipsis_line_share:
        return QualityRule.TOO_MANY_ELLIPSIS_LINES

    if counts.alphabetic / counts.total < limits.min_alphabetic_word_share:
        return QualityRule.TOO_FEW_ALPHABETIC_WORDS
    if _count_stop_words(tokens.fingerprints, limits) < limits.min_stop_words:
        return QualityRule.TOO_FEW_STOP_WORDS
    return QualityRule.NONE


@helper
def _count_tokens(data: Bytes, starts: Ints, ends: Ints) -> _TokenCounts:
    words = word_chars = alphabetic = 0
    for token in range(len(starts)):
        at = starts[token]
        end = ends[token]
        # The first byte settles both questions for most tokens.
        has_letter = is_ascii_letter(byte_at(data, at))
        is_word = has_letter
        while at < end and not has_letter:
            code, at = char_at(data, at)
            has_letter = is_a(code, LETTER)
            is_word = is_word or not is_a(code, MARK)
        if is_word:
            words += 1
            word_chars += count_chars(data, starts[token], end)
        alphabetic += has_letter
    return _TokenCounts(len(starts), words, word_chars, alphabetic)


@helper
def _count_ellipses(data: Bytes, start: int, end: int) -> int:
    """Count `...` and `…`, each of which has three bytes. Two that overlap count as one."""
    first, second, third = _ELLIPSIS_BYTES
    count = 0
    previous_end = start
    for block in range(start, end - 2, BLOCK):
        found = equal(data, block, DOT) & equal(data, block + 1, DOT) & equal(data, block + 2, DOT)
        found |= equal(data, block, first) & equal(data, block + 1, second) & equal(data, block + 2, third)
        found &= bits_before(block, end - 2)
        while found:
            at = block + lowest_bit(found)
            if at >= previous_end:
                count += 1
                previous_end = at + 3
            found &= found - 1
    return count


@helper
def _count_lines(data: Bytes, at: int, end: int) -> _LineCounts:
    total = begin_with_bullet = end_in_ellipsis = 0
    while at < end:
        line_end, next_line = find_line_break(data, at, end)
        stripped_start, stripped_end = strip(data, at, line_end)
        total += 1
        begin_with_bullet += among(code_at(data, stripped_start, stripped_end), _BULLETS)
        end_in_ellipsis += _ends_in_ellipsis(data, stripped_start, stripped_end)
        at = next_line
    return _LineCounts(total, begin_with_bullet, end_in_ellipsis)


@inlined
def _ends_in_ellipsis(data: Bytes, start: int, end: int) -> bool:
    if end - start >= 3 and data[end - 3] == data[end - 2] == data[end - 1] == DOT:
        return True
    return code_before(data, start, end) == ELLIPSIS


@helper
def _count_stop_words(fingerprints: Ints, limits: _Limits) -> int:
    """Count the different stop words, up to the number that is needed."""
    count = 0
    seen_bits = 0
    for token in range(len(fingerprints)):
        if count >= limits.min_stop_words:
            break
        place = place_of(limits.stop_words, fingerprints[token])
        if place and not seen_bits & (1 << place):
            seen_bits |= 1 << place
            count += 1
    return count
