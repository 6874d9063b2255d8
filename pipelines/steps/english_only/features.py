"""The n-grams that langdetect 1.0.9 sees in a text."""

import string
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...text.kernel import Bytes, Mask, helper, inlined, signed
from ...text.simd import BLOCK, append, between, find
from ...text.texts import BLANK, among, as_array, char_set
from ...text.unicode import UPPER, byte_at, char_at, has
from .profiles import BLANK_SYMBOL, UNKNOWN_SYMBOL, VIETNAMESE_MARKS, Profiles, gram_key

Numbers = NDArray[np.int32]

MAX_CHARS = 10_000
_ALPHANUMERIC = string.ascii_letters + string.digits
_IN_URLS = char_set(_ALPHANUMERIC + "-_.?&~;+=/#")
_IN_LABELS, _IN_ADDRESSES = char_set(_ALPHANUMERIC + "-_"), char_set(_ALPHANUMERIC + "-_.")
_HTTP = as_array(b"http")
_COLON, _SLASH, _AT, _SECURE, _FIRST_LATIN, _LAST_LATIN = b":/@sAz"
_LEAD = 2
_FIRST_MARK = VIETNAMESE_MARKS.start


class Features(NamedTuple):
    """Room for one text. Few n-grams are ever drawn, so each is noted by its place and named on demand."""

    text: Bytes
    # Characters, which then become their symbols. Two blanks stand before them.
    chars: Numbers
    # For each known n-gram in order: four times where it ends in `chars`, plus its length less one.
    places: NDArray[np.uint16]


def room_for_features(longest: int) -> Features:
    chars = np.full(_LEAD + MAX_CHARS + 1, BLANK_SYMBOL, np.int32)
    return Features(np.empty(longest, np.uint8), chars, np.empty(3 * MAX_CHARS + 3, np.uint16))


@helper
def find_grams(data: Bytes, start: int, end: int, profiles: Profiles, features: Features) -> int:
    """Notes the text's known n-grams, and returns how many there are."""
    size = _blank_addresses(features.text, _blank_urls(features.text, data, start, end))
    chars = features.chars[_LEAD:]
    count = _drop_stray_latin(chars, _decode(features.text, size, profiles, chars))
    return _note_grams(features, count, profiles)


@inlined
def spell_gram(features: Features, which: int) -> tuple[int, int]:
    """The key of one of the noted n-grams, and its length less one."""
    place, reach = signed(features.places[which]) >> 2, signed(features.places[which]) & 3
    first, second = (
        signed(features.chars[place - 2]) * (reach > 1),
        signed(features.chars[place - 1]) * (reach > 0),
    )
    return gram_key(first, second, signed(features.chars[place])), reach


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
        if at + BLOCK <= end and count + BLOCK <= MAX_CHARS and not between(data, at, 0x80, 0xFF):
            for i in range(BLOCK):
                chars[np.uint64(count + i)] = data[np.uint64(at + i)]
            count, at, last = count + BLOCK, at + BLOCK, byte_at(data, at + BLOCK - 1)
            continue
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
def _note_grams(features: Features, count: int, profiles: Profiles) -> int:
    """A word in capitals gives no n-grams after its first letter."""
    chars, places = features.chars, features.places
    size, second, beginning, was_upper = 0, BLANK_SYMBOL, 0, 0
    for place in range(_LEAD, _LEAD + count):
        code = chars[np.uint64(place)]
        entry = signed(
            profiles.symbols[np.uint64(code)] if code < 0x10000 else 4 * UNKNOWN_SYMBOL + has(code, UPPER)
        )
        third, counts = entry >> 2, 1 - (entry & was_upper & 1)
        pair = signed(profiles.pairs[np.uint64(second), np.uint64(third)])
        triple = signed(profiles.thirds[np.uint64(third >> 6), np.uint64(beginning)]) >> (third & 63)
        # Each is written whether it is known or not: a branch here could not be predicted.
        for reach, is_known in enumerate((entry >> 1, pair, triple)):
            places[np.uint64(size)] = 4 * place + reach
            size += is_known & counts
        chars[np.uint64(place)] = third
        second, beginning, was_upper = third, pair >> 1, entry
    return size
