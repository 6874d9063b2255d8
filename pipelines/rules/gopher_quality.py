"""Gopher's quality rules (Rae et al. 2021)."""

import string

from ..text.kernel import Bytes, Ints, helper
from ..text.simd import find
from ..text.texts import LF, among, char_set
from ..text.unicode import byte_at, char_at, count_chars, strip
from .fingerprints import listed, place_in
from .flaws import Flaw
from .words import DOT, ELLIPSIS, code_at, code_before, is_ascii_letter, is_letter

_HASH, _ELLIPSIS_LEAD = ord("#"), "…".encode()[0]
_BULLETS = char_set("•-")
_STOP_WORDS = listed("the be to of and that have with")
_CONTROLS = "".join(map(chr, [*range(0x20), *range(0x7F, 0xA0)]))
_PUNCTUATION = char_set(
    string.punctuation + _CONTROLS + "–—…´’“”„«»►、。，．：；！？～％（）「」【】《》〈〉।؟۔"
)


@helper
def judge_quality(data: Bytes, start: int, end: int, starts: Ints, ends: Ints) -> Flaw:
    """As in datatrove, punctuation is left out of the words' number and length, but not out of ratios."""
    tokens = len(starts)
    words, chars, alphabetic = _measure_words(data, starts, ends)
    if words < 50:
        return Flaw.TOO_FEW_WORDS
    if words > 100_000:
        return Flaw.TOO_MANY_WORDS
    if chars / words < 3:
        return Flaw.WORDS_TOO_SHORT
    if chars / words > 10:
        return Flaw.WORDS_TOO_LONG
    hashes, ellipses = _count_symbols(data, start, end)
    if hashes / tokens > 0.1:
        return Flaw.TOO_MANY_HASHES
    if ellipses / tokens > 0.1:
        return Flaw.TOO_MANY_ELLIPSES
    lines, bullet_lines, ellipsis_lines = _count_lines(data, start, end)
    if bullet_lines / lines > 0.9:
        return Flaw.TOO_MANY_BULLET_LINES
    if ellipsis_lines / lines > 0.3:
        return Flaw.TOO_MANY_ELLIPSIS_LINES
    if alphabetic / tokens < 0.8:
        return Flaw.TOO_FEW_ALPHABETIC_WORDS
    if not _has_two_stop_words(data, starts, ends):
        return Flaw.TOO_FEW_STOP_WORDS
    return Flaw.NONE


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
def _has_two_stop_words(data: Bytes, starts: Ints, ends: Ints) -> bool:
    """Two different ones."""
    seen = 0
    for word in range(len(starts)):
        which = place_in(_STOP_WORDS, data, starts[word], ends[word])
        if which and seen and which != seen:
            return True
        seen = seen or which
    return False
