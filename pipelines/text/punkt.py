"""Decides whether a mark ends a sentence, as Punkt (Kiss and Strunk, 2006) does in NLTK 3.10.

`sentences.py` finds each candidate mark, and passes its context: from the start of the word before the mark
to the end of the token after it. The context is split into tokens, which are then looked at twice.

1. On its own, a token seems to end a sentence if it is `.`, `?` or `!`, or if it ends in a period and is
   neither a known abbreviation nor an ellipsis.
2. A token that ends in a period is then weighed against the next one. A known pair of words, or an initial
   before a name, is no sentence end. An abbreviation before a word that usually starts a sentence is one.

All that the trained model knows of a word is one set of bits, in a table by the hash of its lower case.
"""

import functools
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ..package import asset_lines
from .kernel import Bytes, Words, helper, inlined, kernel
from .table import look_up, make_table
from .texts import LF, Texts, among, char_set
from .unicode import (
    LOWER,
    PUNKT_DIGIT,
    PUNKT_LETTER,
    PUNKT_SPACE,
    SPACE,
    UPPER,
    char_at,
    has,
    simple_lower,
    skip,
)

DOT, HYPHEN, _COMMA = b".-,"
END_MARKS = char_set(".?!")
# A word stops before one of these.
ENDS_WORD = char_set("()[]{}\"';:*@?!‘’“”«»")
# No word begins with one of these, so each is then a token of its own.
_STANDS_ALONE = char_set('()[]{}"`;:*@&#-,')
_PUNCTUATION = char_set(";:,.!?")
_IN_NUMBERS = char_set(",.-")

# In which case and place the training text had a word. These bits are NLTK's own.
_UPPER_AT_START = 1 << 1
_UPPER_MID_SENTENCE = 1 << 2
_UPPER_ELSEWHERE = 1 << 3
_LOWER_AT_START = 1 << 4
_LOWER_MID_SENTENCE = 1 << 5
_LOWER_ELSEWHERE = 1 << 6
_SEEN_UPPER = _UPPER_AT_START | _UPPER_MID_SENTENCE | _UPPER_ELSEWHERE
_SEEN_LOWER = _LOWER_AT_START | _LOWER_MID_SENTENCE | _LOWER_ELSEWHERE
# In which of the model's lists a word, or a pair of words, is.
_ABBREVIATION = 1 << 7
_SENTENCE_STARTER = 1 << 8
_COLLOCATION = 1 << 9

_FNV_BASIS = np.uint64(0xCBF29CE484222325)
_FNV_PRIME = np.uint64(0x100000001B3)
# The model treats all numbers as one word, which has this spelling in its files and this key in the table.
_NUMBER_WORD = "##number##"
_NUMBER_KEY = np.uint64(1)


class _Kind(IntEnum):
    """What a token seems to be on its own."""

    PLAIN = 0
    SENTENCE_END = 1
    ABBREVIATION_OR_ELLIPSIS = 2


class _Token(NamedTuple):
    start: int
    end: int
    kind: _Kind


# The model


@functools.cache
def punkt_words() -> Words:
    """Return the table of what the English model knows about each word and each pair of words."""
    seen_words, cases = _two_columns("punkt/orthography.tsv")
    keys = [_keys_of(seen_words)]
    values = [np.array([int(bits) for bits in cases])]

    first_words, second_words = _two_columns("punkt/collocations.tsv")
    lists = {
        _ABBREVIATION: _keys_of(asset_lines("punkt/abbreviations.txt")),
        _SENTENCE_STARTER: _keys_of(asset_lines("punkt/sentence_starters.txt")),
        _COLLOCATION: _pair_key(_keys_of(first_words), _keys_of(second_words)),
    }
    for bit, listed_keys in lists.items():
        keys.append(listed_keys)
        values.append(np.full(len(listed_keys), bit))
    return make_table(np.concatenate(keys), np.concatenate(values))


def _two_columns(asset: str) -> tuple[list[str], list[str]]:
    cells = "\t".join(asset_lines(asset)).split("\t")
    return cells[0::2], cells[1::2]


def _keys_of(words: list[str]) -> Words:
    keys = np.empty(len(words), np.uint64)
    _hash_words(Texts.of(words), keys)
    is_number = [word == _NUMBER_WORD for word in words]
    keys[is_number] = _NUMBER_KEY
    return keys


@kernel
def _hash_words(words: Texts, keys: Words) -> None:
    for i in range(len(keys)):
        keys[i] = _hash_lower(words.data, words.starts[i], words.ends[i])


@helper
def _hash_lower(data: Bytes, at: int, end: int) -> np.uint64:
    """Return the FNV-1a hash of a word's characters in lower case."""
    key = _FNV_BASIS
    while at < end:
        code, at = char_at(data, at)
        key = (key ^ np.uint64(simple_lower(code))) * _FNV_PRIME
    return key


@inlined
def _pair_key(first: Any, second: Any) -> Any:
    """Return the key of two words in a row. This takes two keys, or two arrays of them."""
    return first * _FNV_BASIS + second


# The decision


@helper
def holds_sentence_end(data: Bytes, start: int, end: int, words: Words) -> bool:
    """Say whether any token of a context but the last ends a sentence."""
    token_start, token_end = _next_token(data, _skip_blank_lines(data, start, end), end)
    token = _Token(token_start, token_end, _classify(data, token_start, token_end, words))
    while True:
        token_start, token_end = _next_token(data, token.end, end)
        if token_start == end:
            return False
        following = _Token(token_start, token_end, _classify(data, token_start, token_end, words))
        if data[token.end - 1] == DOT:
            if _period_ends_sentence(data, token, following, words):
                return True
        elif token.kind == _Kind.SENTENCE_END:
            return True
        token = following


@helper
def _classify(data: Bytes, start: int, end: int, words: Words) -> _Kind:
    """Return what a token seems to be on its own."""
    if end - start == 1 and among(data[start], END_MARKS):
        return _Kind.SENTENCE_END
    if end == start or data[end - 1] != DOT:
        return _Kind.PLAIN
    if data[end - 2] == DOT:
        return _Kind.ABBREVIATION_OR_ELLIPSIS

    period = end - 1
    known = look_up(words, _hash_lower(data, start, period))
    # A word such as "co-inc." is an abbreviation if the part after its last hyphen is one.
    last_part = period
    while last_part > start and data[last_part - 1] != HYPHEN:
        last_part -= 1
    if last_part > start:
        known |= look_up(words, _hash_lower(data, last_part, period))
    return _Kind.ABBREVIATION_OR_ELLIPSIS if known & _ABBREVIATION else _Kind.SENTENCE_END


@helper
def _period_ends_sentence(data: Bytes, token: _Token, following: _Token, words: Words) -> bool:
    """Say whether a token that ends in a period ends a sentence, given the token after it."""
    key = _word_key(data, token, True)
    following_key = _word_key(data, following, following.kind == _Kind.SENTENCE_END)
    if look_up(words, _pair_key(key, following_key)) & _COLLOCATION:
        return False

    letter, after_letter = char_at(data, token.start)
    is_initial = after_letter == token.end - 1 and has(letter, PUNKT_LETTER)
    if token.kind == _Kind.SENTENCE_END and not is_initial and key != _NUMBER_KEY:
        return True

    # After an abbreviation, an ellipsis, an initial or a number, the case of the next word decides.
    known = look_up(words, following_key)
    next_char = char_at(data, following.start)[0]
    if token.kind == _Kind.ABBREVIATION_OR_ELLIPSIS:
        return not is_initial and has(next_char, UPPER) and _capital_starts_sentence(known)
    if following.end - following.start == 1 and among(next_char, _PUNCTUATION):
        return False
    if has(next_char, LOWER):
        return _small_letter_starts_sentence(known)
    # An initial before a word that is always capitalised is part of a name.
    is_in_name = is_initial and has(next_char, UPPER) and not known & _SEEN_LOWER
    return not is_in_name


@inlined
def _capital_starts_sentence(known: int) -> bool:
    """Say whether a word of which this is known starts a sentence when it is capitalised."""
    is_capitalised_only_at_starts = (known & _SEEN_LOWER) != 0 and (known & _UPPER_MID_SENTENCE) == 0
    return is_capitalised_only_at_starts or (known & _SENTENCE_STARTER) != 0


@inlined
def _small_letter_starts_sentence(known: int) -> bool:
    """Say whether a word of which this is known may start a sentence even in lower case."""
    return (known & _SEEN_UPPER) == 0 and (known & _LOWER_AT_START) != 0


@helper
def _word_key(data: Bytes, token: _Token, without_period: bool) -> np.uint64:
    """Return the key under which the model knows a token."""
    if _is_number(data, token.start, token.end):
        return _NUMBER_KEY
    end = token.end
    if without_period and end - token.start > 1 and data[end - 1] == DOT:
        end -= 1
    return _hash_lower(data, token.start, end)


@inlined
def _is_number(data: Bytes, at: int, end: int) -> bool:
    # NLTK also allows a leading minus or comma, but either would be a token of its own.
    if data[at] == DOT:
        at += 1
    if skip(data, at, end, PUNKT_DIGIT) == at:
        return False
    while at < end:
        code, at = char_at(data, at)
        if not has(code, PUNKT_DIGIT) and not among(code, _IN_NUMBERS):
            return False
    return True


# Tokens


@helper
def _next_token(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Return where the next token begins and ends. Both are `end` if there is none."""
    while at < end:
        code, after = char_at(data, at)
        if code == LF:
            at = _skip_blank_lines(data, after, end)
        elif has(code, PUNKT_SPACE):
            at = after
        else:
            run_end = _end_of_dash_or_ellipsis(data, at, end)
            if run_end > at:
                return at, run_end
            if among(code, _STANDS_ALONE):
                return at, after
            return at, _end_of_word(data, after, end)
    return end, end


@inlined
def _end_of_word(data: Bytes, at: int, end: int) -> int:
    """Return where the word ends that has reached a position. A comma at its end is not part of it."""
    while not _stops_word(data, at, end):
        if data[at] == _COMMA and _stops_word(data, at + 1, end):
            break
        at = char_at(data, at)[1]
    return at


@inlined
def _stops_word(data: Bytes, at: int, end: int) -> bool:
    """Say whether what stands at a position cannot continue a word."""
    if at == end:
        return True
    code = char_at(data, at)[0]
    if code == DOT or code == HYPHEN:  # noqa: SIM109
        return _end_of_dash_or_ellipsis(data, at, end) > at
    return has(code, PUNKT_SPACE) or among(code, ENDS_WORD)


@helper
def _end_of_dash_or_ellipsis(data: Bytes, start: int, end: int) -> int:
    """Return the end of a dash (`--`) or an ellipsis (`..` or `. . .`) at `start`, or else `start`."""
    mark = data[start]
    if mark != DOT and mark != HYPHEN:
        return start
    at = start + 1
    while at < end and data[at] == mark:
        at += 1
    if at > start + 1:
        return at

    spaced_dots = 1
    while mark == DOT and at < end:
        code, after = char_at(data, at)
        if code == LF or not has(code, PUNKT_SPACE) or after == end or data[after] != DOT:
            break
        spaced_dots += 1
        at = after + 1
    return at if spaced_dots >= 3 else start


@helper
def _skip_blank_lines(data: Bytes, line_start: int, end: int) -> int:
    """Return the start of the first line that holds more than white space, or `end`.

    This differs from skipping spaces: NLTK takes U+001C to U+001F for tokens, except on a blank line.
    """
    at = line_start
    while at < end:
        code, at = char_at(data, at)
        if not has(code, SPACE):
            return line_start
        if code == LF:
            line_start = at
    return end
