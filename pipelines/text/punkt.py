"""Punkt's judgement of one possible sentence end (Kiss and Strunk, 2006), as NLTK 3.10 makes it."""

import functools
from enum import IntEnum
from typing import Any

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
ENDS_WORD = char_set("()[]{}\"';:*@?!‘’“”«»")
_STANDS_ALONE = char_set('()[]{}"`;:*@&#-,')
_PUNCTUATION = char_set(";:,.!?")
_IN_NUMBERS = char_set(",.-")

# What is known of a word: in which case and place the training text had it, and its lists.
_UPPER_MID_SENTENCE, _LOWER_AT_START, _SEEN_UPPER, _SEEN_LOWER = 0b100, 0b10000, 0b1110, 0b1110000
_ABBREVIATION, _STARTER, _COLLOCATION = 1 << 7, 1 << 8, 1 << 9

_FNV_BASIS, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_NUMBER = np.uint64(1)


class _Token(IntEnum):
    PLAIN = 0
    SENTENCE_END = 1
    # An abbreviation or an ellipsis.
    SHORTENED = 2


@functools.cache
def punkt_words() -> Words:
    """What the English model knows, by the hash of a word or of a pair of words."""

    def hashes(words: list[str]) -> Words:
        keys = np.empty(len(words), np.uint64)
        _hash_words(Texts.of(words), keys)
        keys[[word == "##number##" for word in words]] = _NUMBER
        return keys

    def columns(name: str) -> tuple[list[str], list[str]]:
        cells = "\t".join(asset_lines(f"punkt/{name}.tsv")).split("\t")
        return cells[::2], cells[1::2]

    seen, cases = columns("orthography")
    entries: list[tuple[Words, Any]] = [
        (hashes(seen), np.array(list(map(int, cases)))),
        (hashes(asset_lines("punkt/abbreviations.txt")), _ABBREVIATION),
        (hashes(asset_lines("punkt/sentence_starters.txt")), _STARTER),
        (_pair(*map(hashes, columns("collocations"))), _COLLOCATION),
    ]
    values = np.concatenate([np.broadcast_to(value, len(keys)) for keys, value in entries])
    return make_table(np.concatenate([keys for keys, _ in entries]), values)


@kernel
def _hash_words(words: Texts, keys: Words) -> None:
    for i in range(len(keys)):
        keys[i] = _hash_lower(words.data, words.starts[i], words.ends[i])


@helper
def _hash_lower(data: Bytes, at: int, end: int) -> np.uint64:
    key = _FNV_BASIS
    while at < end:
        code, at = char_at(data, at)
        key = (key ^ np.uint64(simple_lower(code))) * _FNV_PRIME
    return key


@inlined
def _pair(first: Any, second: Any) -> Any:
    return first * _FNV_BASIS + second


@helper
def holds_sentence_end(data: Bytes, start: int, end: int, words: Words) -> bool:
    """Whether any token of the context but the last ends a sentence."""
    start, stop = _next_token(data, _skip_blank_lines(data, start, end), end)
    kind = _classify(data, start, stop, words)
    while True:
        next_start, next_stop = _next_token(data, stop, end)
        if next_start == end:
            return False
        next_kind = _classify(data, next_start, next_stop, words)
        if data[stop - 1] == DOT:
            if _period_ends_sentence(data, start, stop, kind, next_start, next_stop, next_kind, words):
                return True
        elif kind == _Token.SENTENCE_END:
            return True
        start, stop, kind = next_start, next_stop, next_kind


@helper
def _classify(data: Bytes, start: int, end: int, words: Words) -> _Token:
    """What a token seems to be on its own."""
    if end - start == 1 and among(data[start], END_MARKS):
        return _Token.SENTENCE_END
    if end == start or data[end - 1] != DOT:
        return _Token.PLAIN
    if data[end - 2] == DOT:
        return _Token.SHORTENED
    last_part = end - 1
    while last_part > start and data[last_part - 1] != HYPHEN:
        last_part -= 1
    known = look_up(words, _hash_lower(data, start, end - 1))
    if last_part > start:
        known |= look_up(words, _hash_lower(data, last_part, end - 1))
    return _Token.SHORTENED if known & _ABBREVIATION else _Token.SENTENCE_END


@helper
def _period_ends_sentence(
    data: Bytes,
    start: int,
    end: int,
    kind: _Token,
    next_start: int,
    next_end: int,
    next_kind: _Token,
    words: Words,
) -> bool:
    """Weighs a token that ends in a period against the token after it."""
    word = _word_key(data, start, end, True)
    next_word = _word_key(data, next_start, next_end, next_kind == _Token.SENTENCE_END)
    if look_up(words, _pair(word, next_word)) & _COLLOCATION:
        return False
    letter, after_letter = char_at(data, start)
    is_initial = after_letter == end - 1 and has(letter, PUNKT_LETTER)
    if kind == _Token.SENTENCE_END and not is_initial and word != _NUMBER:
        return True

    known, first = look_up(words, next_word), char_at(data, next_start)[0]
    if kind == _Token.SHORTENED:
        is_capital_only_at_starts = known & _SEEN_LOWER != 0 and not known & _UPPER_MID_SENTENCE
        return not is_initial and has(first, UPPER) and (is_capital_only_at_starts or known & _STARTER != 0)
    if next_end - next_start == 1 and among(first, _PUNCTUATION):
        return False
    if has(first, LOWER):
        return not known & _SEEN_UPPER and known & _LOWER_AT_START != 0
    # An initial before a word that is always capitalised is part of a name.
    return not (is_initial and has(first, UPPER) and not known & _SEEN_LOWER)


@helper
def _word_key(data: Bytes, start: int, end: int, without_period: bool) -> np.uint64:
    if _is_number(data, start, end):
        return _NUMBER
    return _hash_lower(data, start, end - (without_period and end - start > 1 and data[end - 1] == DOT))


@inlined
def _is_number(data: Bytes, at: int, end: int) -> bool:
    # A leading minus or comma would be a token of its own.
    at += data[at] == DOT
    if skip(data, at, end, PUNKT_DIGIT) == at:
        return False
    while at < end:
        code, at = char_at(data, at)
        if not has(code, PUNKT_DIGIT) and not among(code, _IN_NUMBERS):
            return False
    return True


@helper
def _next_token(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Where the next token begins and ends; `end` for both if there is none."""
    while at < end:
        code, after = char_at(data, at)
        if code == LF:
            at = _skip_blank_lines(data, after, end)
        elif has(code, PUNKT_SPACE):
            at = after
        else:
            run_end = _end_of_run(data, at, end)
            if run_end > at:
                return at, run_end
            while not among(code, _STANDS_ALONE) and not _word_ends(data, after, end):
                if data[after] == _COMMA and _word_ends(data, after + 1, end):
                    break
                after = char_at(data, after)[1]
            return at, after
    return end, end


@inlined
def _word_ends(data: Bytes, at: int, end: int) -> bool:
    if at == end:
        return True
    code = char_at(data, at)[0]
    if code == DOT or code == HYPHEN:  # noqa: SIM109
        return _end_of_run(data, at, end) > at
    return has(code, PUNKT_SPACE) or among(code, ENDS_WORD)


@helper
def _end_of_run(data: Bytes, start: int, end: int) -> int:
    """The end of a dash (--) or an ellipsis (.. or . . .) that begins here, or else `start`."""
    mark, at = data[start], start + 1
    if mark != DOT and mark != HYPHEN:
        return start
    while at < end and data[at] == mark:
        at += 1
    if at > start + 1:
        return at
    dots = 1
    while mark == DOT and at < end:
        code, after = char_at(data, at)
        if code == LF or not has(code, PUNKT_SPACE) or after == end or data[after] != DOT:
            break
        dots, at = dots + 1, after + 1
    return at if dots >= 3 else start


@helper
def _skip_blank_lines(data: Bytes, line: int, end: int) -> int:
    """U+001C to U+001F are tokens to NLTK, except on a line that holds nothing else."""
    at = line
    while at < end:
        code, at = char_at(data, at)
        if not has(code, SPACE):
            return line
        if code == LF:
            line = at
    return end
