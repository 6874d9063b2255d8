"""The n-grams that langdetect 1.0.9 sees in a text."""

import string

import numpy as np
from numpy.typing import NDArray

from ..text.kernel import Bytes, Mask, helper, inlined
from ..text.simd import append, find
from ..text.table import look_up
from ..text.texts import BLANK, among, as_array, char_set
from ..text.unicode import UPPER, char_at, has
from .language_profiles import (
    BLANK_SYMBOL,
    NO_SYMBOL,
    SMALL_BITS,
    UNKNOWN_SYMBOL,
    VIETNAMESE_MARKS,
    Profiles,
    gram_key,
)

Numbers = NDArray[np.int32]

MAX_CHARS = 10_000
_ALPHANUMERIC = string.ascii_letters + string.digits
_IN_URLS = char_set(_ALPHANUMERIC + "-_.?&~;+=/#")
_IN_LABELS, _IN_ADDRESSES = char_set(_ALPHANUMERIC + "-_"), char_set(_ALPHANUMERIC + "-_.")
_HTTP = as_array(b"http")
_COLON, _SLASH, _AT, _SECURE, _FIRST_LATIN, _LAST_LATIN = b":/@sAz"
_FIRST_MARK = VIETNAMESE_MARKS.start


@helper
def find_grams(
    data: Bytes, start: int, end: int, profiles: Profiles, scratch: Bytes, chars: Numbers, grams: Numbers
) -> int:
    """Fills `grams` with the numbers of the text's known n-grams, in order, and returns how many."""
    size = _blank_addresses(scratch, _blank_urls(scratch, data, start, end))
    count = _decode(scratch, size, profiles, chars)
    return _number_grams(chars, _drop_stray_latin(chars, count), profiles, grams)


@inlined
def _run_end(data: Bytes, at: int, end: int, chars: Mask, most: int) -> int:
    end = min(end, at + most)
    while at < end and among(data[at], chars):
        at += 1
    return at


@inlined
def _append_with_blank(out: Bytes, size: int, data: Bytes, start: int, end: int) -> int:
    size = append(out, size, data, start, end)
    out[size] = BLANK
    return size + 1


@helper
def _blank_urls(out: Bytes, data: Bytes, start: int, end: int) -> int:
    size, colon = 0, find(data, start, end, _COLON)
    while colon + 3 < end:
        scheme = colon - len(_HTTP) - (colon > start and data[colon - 1] == _SECURE)
        is_url = scheme >= start and data[colon + 1] == _SLASH and data[colon + 2] == _SLASH
        for i in range(len(_HTTP)):
            is_url = is_url and data[scheme + i] == _HTTP[i]
        url_end = _run_end(data, colon + 3, end, _IN_URLS, 2076) if is_url else 0
        if url_end > colon + 3:
            size, start = _append_with_blank(out, size, data, start, scheme), url_end
        colon = find(data, max(colon + 1, start), end, _COLON)
    return append(out, size, data, start, end)


@helper
def _blank_addresses(data: Bytes, end: int) -> int:
    """E-mail addresses, in place."""
    size = start = 0
    sign = find(data, 0, end, _AT)
    while sign < end:
        name = sign
        while name > max(start, sign - 64) and among(data[name - 1], _IN_ADDRESSES):
            name -= 1
        label_end = _run_end(data, sign + 1, end, _IN_LABELS, 255)
        address_end = _run_end(data, label_end, end, _IN_ADDRESSES, 255)
        if name < sign and label_end > sign + 1 and address_end > sign + 2:
            size, start = _append_with_blank(data, size, data, start, name), address_end
        sign = find(data, max(sign + 1, start), end, _AT)
    return append(data, size, data, start, end)


@helper
def _decode(data: Bytes, end: int, profiles: Profiles, chars: Numbers) -> int:
    """The first MAX_CHARS characters, with Vietnamese letters and their marks composed."""
    marks, letters = profiles.composed.shape
    count = at = last = 0
    while at < end and count <= MAX_CHARS:
        code, at = char_at(data, at)
        if 0 <= code - _FIRST_MARK < marks and last < letters and profiles.composed[code - _FIRST_MARK, last]:
            chars[count - 1] = profiles.composed[code - _FIRST_MARK, last]
        else:
            chars[count] = code
            count += 1
        last = code
    return min(count, MAX_CHARS)


@helper
def _drop_stray_latin(chars: Numbers, count: int) -> int:
    latin = other = 0
    for i in range(count):
        latin += (chars[i] >= _FIRST_LATIN) & (chars[i] <= _LAST_LATIN)
        other += chars[i] >= 0x300
    if 2 * latin >= other:
        return count
    kept = 0
    for i in range(count):
        chars[kept] = chars[i]
        kept += not _FIRST_LATIN <= chars[i] <= _LAST_LATIN
    return kept


@helper
def _number_grams(chars: Numbers, count: int, profiles: Profiles, grams: Numbers) -> int:
    """No n-gram reaches back past a blank, and a word in capitals gives none after its first letter."""
    size, first, second, was_upper = 0, NO_SYMBOL, BLANK_SYMBOL, 0
    for i in range(count):
        code = chars[i]
        entry = profiles.symbols[code] if code < 0x10000 else 2 * UNKNOWN_SYMBOL + has(code, UPPER)
        third, is_upper = np.int64(entry) >> 1, np.int64(entry) & 1
        is_in_word = second != BLANK_SYMBOL
        counts = (is_in_word | (third != BLANK_SYMBOL)) & (is_upper & was_upper == 0)
        size = _append_gram(grams, size, _gram(profiles, NO_SYMBOL, NO_SYMBOL, third), counts)
        size = _append_gram(grams, size, _gram(profiles, NO_SYMBOL, second, third), counts)
        size = _append_gram(grams, size, _gram(profiles, first, second, third), counts & is_in_word)
        first, second, was_upper = second, third, is_upper
    return size


@inlined
def _gram(profiles: Profiles, first: int, second: int, third: int) -> int:
    if first | second | third < 1 << SMALL_BITS:
        number: int = profiles.small_grams[np.uint64(gram_key(first, second, third, SMALL_BITS))]
        return number
    return look_up(profiles.grams, np.uint64(gram_key(first, second, third, 16)))


@inlined
def _append_gram(grams: Numbers, size: int, number: int, counts: bool) -> int:
    # Written whether or not it counts: a branch here could not be predicted.
    grams[np.uint64(size)] = number
    return size + (counts & (number != 0))
