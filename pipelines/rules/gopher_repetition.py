"""Gopher's repetition rules (Rae et al. 2021, table A1)."""

from typing import NamedTuple

import numpy as np

from ..text.kernel import Bytes, Ints, Mask, helper, signed
from ..text.simd import find
from ..text.texts import LF, ints
from ..text.unicode import count_chars, strip
from .fingerprints import fingerprint, stir
from .flaws import Flaw

# By n: the share of the characters that the commonest n-gram may hold, or from 5 on, all repeated ones.
_MOST_SHARE = np.array([1, 1, 0.20, 0.18, 0.16, 0.15, 0.14, 0.13, 0.12, 0.11, 0.10])
_UNIQUE = 0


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


@helper
def judge_repetition(data: Bytes, start: int, end: int, starts: Ints, ends: Ints, tally: Tally) -> int:
    chars = count_chars(data, start, end)
    if not chars:
        return Flaw.NO_TEXT.value
    first, last = strip(data, start, end)
    share, repeated_chars = _repeated_parts(data, first, last, signed(2), tally)
    if share > 0.3:
        return Flaw.REPEATED_PARAGRAPHS.value
    if repeated_chars / chars > 0.2:
        return Flaw.REPEATED_PARAGRAPH_CHARS.value
    share, repeated_chars = _repeated_parts(data, start, end, signed(1), tally)
    if share > 0.3:
        return Flaw.REPEATED_LINES.value
    if repeated_chars / chars > 0.2:
        return Flaw.REPEATED_LINE_CHARS.value
    _enter_words(data, starts, ends, tally)
    for n in range(2, min(len(_MOST_SHARE), len(starts) + 1)):
        grams = len(starts) - n + 1
        _lengthen_grams(tally, grams, n)
        held = _chars_in_commonest(tally, grams, n) if n < 5 else _chars_in_repeats(tally, grams, n)
        if held / chars > _MOST_SHARE[n]:
            return Flaw.DOMINANT_2_GRAM.value + n - 2
    return Flaw.NONE.value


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
