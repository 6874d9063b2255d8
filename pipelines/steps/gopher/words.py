"""Words for Gopher's rules: runs between spaces, with marks and endings split off as words of their own.

The paper does not say what a word is. This follows the outline of spaCy's English tokenizer, which
datatrove uses, without its long list of special cases.
"""

import string
from typing import NamedTuple

import numpy as np

from ...text.chars import (
    DOT,
    ELLIPSIS,
    HYPHEN,
    ascii_word_start,
    code_at,
    code_before,
    is_ascii_digit,
    is_ascii_letter,
    is_letter,
)
from ...text.fingerprints import listed, place_in
from ...text.kernel import Bytes, Ints, Mask, helper, kernel
from ...text.texts import BLANK, Texts, among, char_set, ints
from ...text.unicode import (
    LOWER,
    SPACE,
    UPPER,
    WORD,
    byte_at,
    char_at,
    char_before,
    has,
    skip,
    skip_others,
)

_PLUS, _COMMA, _COLON, _SLASH, _N, _T = b"+,:/nt"

_QUOTE_MARKS = "'\"`´‘’‚“”„«»,「」『』（）〔〕【】《》〈〉"
_EDGE_MARKS = _QUOTE_MARKS + "()[]{}<>:;!?¡¿_#*&·…–—。，、：；！？～।،؛؟۔"
_CURRENCY_SIGNS = "$£¥฿" + "".join(map(chr, range(0x20A0, 0x20C0)))
_QUOTES, _APOSTROPHES = char_set(_QUOTE_MARKS), char_set("'’")
_OPENERS, _CLOSERS = char_set(_EDGE_MARKS + _CURRENCY_SIGNS + "§%="), char_set(_EDGE_MARKS)
_AFTER_NUMBERS = char_set(_CURRENCY_SIGNS + "%+")
_BEFORE_FULL_STOPS = char_set(_EDGE_MARKS + string.digits + "%+-²|")
_JOINERS, _OPERATORS = char_set("-–—~:<>=/"), char_set("+-*^")
_IN_HOSTS, _AFTER_HOSTS = char_set(string.ascii_letters + string.digits + "-_.@"), char_set("/?#:")

_PICTURE_RANGES = (
    *((code, code) for code in map(ord, "¦©®°℃℉№™\ufffd")),
    *((0x2195, 0x21F3), (0x2300, 0x245F), (0x2500, 0x2767), (0x2794, 0x27BF), (0x2B00, 0x2BFF)),
    (0x1F000, 0x1F9FF),
)
_PICTURES = np.zeros(0x1FA00, np.bool_)
for _low, _high in _PICTURE_RANGES:
    _PICTURES[_low : _high + 1] = True

_CONTRACTIONS = listed("s S d m ll re ve")
_UNITS = listed("mm cm m km in ft mph mg g kg oz lb t kb KB mb MB gb GB TB K M G T am pm")
_ABBREVIATIONS = listed(
    "Mr Mrs Ms Dr Prof Rev Gen Gov Sen Rep Jr St Mt Inc Ltd Corp Co co Bros Ph.D vs e.g i.e a.m p.m "
    "Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec " + " ".join(string.ascii_lowercase)
)


class Words(NamedTuple):
    """Where the words of some texts lie in their buffer."""

    starts: Ints
    ends: Ints
    # For each text: the number of its first word, and that of the word after its last.
    firsts: Ints
    stops: Ints

    def take(self, chosen: Ints | Mask) -> Words:
        return Words(self.starts, self.ends, self.firsts[chosen], self.stops[chosen])


def find_words(texts: Texts) -> Words:
    """Split each text into words."""
    room = texts.bytes + 1
    words = Words(starts=ints(room), ends=ints(room), firsts=ints(texts.size), stops=ints(texts.size))
    _find_all_words(texts, words)
    return words


@kernel
def _find_all_words(texts: Texts, words: Words) -> None:
    count = 0
    for text in range(len(texts.starts)):
        start, end = texts.starts[text], texts.ends[text]
        room = count + end - start + 1
        words.firsts[text] = count
        count += _split_words(texts.data, start, end, words.starts[count:room], words.ends[count:room])
        words.stops[text] = count


@helper
def _split_words(data: Bytes, at: int, end: int, starts: Ints, ends: Ints) -> int:
    """Fills in the words and returns their number. The arrays need an entry for each byte, and one more."""
    count = 0
    while at < end:
        start = at
        while at < end and is_ascii_letter(byte_at(data, at)):
            at += 1
        if start < at < end and byte_at(data, at) == BLANK:
            starts[count], ends[count] = start, at
            count, at = count + 1, at + 1
            continue
        at = skip_others(data, at, end, SPACE)
        starts[count] = start
        after = _split_run(data, start, at, ends, count)
        for word in range(count + 1, after):
            starts[word] = ends[word - 1]
        count, at = after, skip(data, at, end, SPACE)
    return count


@helper
def _split_run(data: Bytes, start: int, end: int, ends: Ints, count: int) -> int:
    """Appends the ends of the words in a run that holds no space."""
    while start < end:
        after = _opener_end(data, start, end)
        if after == start:
            break
        ends[count], count, start = after, count + 1, after
    # Closers are found last to first, so they wait at the far end of the array.
    waiting = len(ends)
    while start < end:
        before = _closer_start(data, start, end)
        if before == end:
            break
        waiting -= 1
        ends[waiting], end = end, before
    at = end if _is_address(data, start, end) else start
    word = start
    while at < end:
        after = _divider_end(data, start, at, end)
        if after == at:
            at = char_at(data, at)[1]
            continue
        if word < at:
            ends[count], count = at, count + 1
        ends[count], count, word, at = after, count + 1, after, after
    if word < end:
        ends[count], count = end, count + 1
    for closer in range(waiting, len(ends)):
        ends[count], count = ends[closer], count + 1
    return count


@helper
def _run_end(data: Bytes, at: int, end: int, byte: int) -> int:
    while at < end and byte_at(data, at) == byte:
        at += 1
    return at


@helper
def _opener_end(data: Bytes, start: int, end: int) -> int:
    code, after = char_at(data, start)
    following = code_at(data, after, end)
    if code == DOT and following == DOT:
        return _run_end(data, start, end, code)
    is_lone_plus = code == _PLUS and not is_ascii_digit(following)
    return after if among(code, _OPENERS) or among(code, _PICTURES) or is_lone_plus else start


@helper
def _closer_start(data: Bytes, start: int, end: int) -> int:
    code, at = char_before(data, end)
    previous = code_before(data, start, at)
    if code == DOT and previous == DOT:
        while at > start and byte_at(data, at - 1) == DOT:
            at -= 1
        return at
    if code == DOT:
        return at if _is_full_stop(data, start, at) else end
    if is_ascii_letter(code):
        return _ending_start(data, start, end)
    is_unit = among(code, _AFTER_NUMBERS) and is_ascii_digit(previous)
    return at if among(code, _CLOSERS) or among(code, _PICTURES) or is_unit else end


@helper
def _is_full_stop(data: Bytes, start: int, dot: int) -> bool:
    if dot == start or (dot - start <= 4 and place_in(_ABBREVIATIONS, data, start, dot)):
        return False
    code, at = char_before(data, dot)
    if has(code, UPPER):
        return has(code_before(data, start, at), UPPER)
    return is_letter(code) or among(code, _BEFORE_FULL_STOPS)


@helper
def _ending_start(data: Bytes, start: int, end: int) -> int:
    """Where a contraction or a number's unit begins, or `end`."""
    letters = ascii_word_start(data, start, end)
    if letters == start:
        return end
    code, at = char_before(data, letters)
    if is_ascii_digit(code) and place_in(_UNITS, data, letters, end):
        return letters
    if not among(code, _APOSTROPHES):
        return end
    if letters + 1 == end and data[letters] == _T and code_before(data, start, at) == _N:
        return at - 1
    return at if place_in(_CONTRACTIONS, data, letters, end) else end


@helper
def _is_address(data: Bytes, start: int, end: int) -> bool:
    """A URL, a host or an e-mail address, which stays in one piece."""
    at = start
    while at < end and among(byte_at(data, at), _IN_HOSTS):
        at += 1
    if at + 2 < end and data[at] == _COLON and data[at + 1] == _SLASH and data[at + 2] == _SLASH:
        return True
    if at < end and not among(byte_at(data, at), _AFTER_HOSTS):
        return False
    suffix = ascii_word_start(data, start, at)
    if not start + 1 < suffix < at - 1:
        return False
    return data[suffix - 2] != DOT and data[suffix - 1] == DOT and has(byte_at(data, suffix), LOWER)


@helper
def _divider_end(data: Bytes, start: int, at: int, end: int) -> int:
    """The end of the mark that begins here if it parts two words, or `at`."""
    code, after = char_at(data, at)
    if has(code, WORD):
        return at
    previous, following = code_before(data, start, at), code_at(data, after, end)
    if code == DOT and following == DOT:
        return _run_end(data, at, end, code)
    if code == HYPHEN and following == HYPHEN and is_letter(previous):
        after = _run_end(data, at, min(at + 3, end), code)
        following = code_at(data, after, end)
    if code == DOT:
        is_after_word = (is_letter(previous) and not has(previous, UPPER)) or among(previous, _QUOTES)
        is_before_word = (is_letter(following) and not has(following, LOWER)) or among(following, _QUOTES)
        divides = is_after_word and is_before_word
    elif is_letter(following) and among(code, _JOINERS):
        divides = is_letter(previous) or is_ascii_digit(previous)
    elif code == _COMMA:
        divides = is_letter(previous) and is_letter(following)
    elif among(code, _OPERATORS):
        divides = is_ascii_digit(previous) and (is_ascii_digit(following) or following == HYPHEN)
    else:
        divides = code == ELLIPSIS or among(code, _PICTURES)
    return after if divides else at
