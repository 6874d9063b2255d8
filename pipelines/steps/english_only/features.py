"""Finds the n-grams that langdetect 1.0.9 sees in a text.

1. URLs, and then e-mail addresses, are each replaced by a space.
2. The first 10,000 characters are decoded, and Vietnamese letters are composed with their marks.
3. Latin letters are removed if the text has more than twice as many characters of other scripts.
4. Each character becomes its symbol, and each run of one, two or three symbols that the profiles know is
   noted.

A text has thousands of n-grams, and few of them are ever drawn. So step 4 notes only where each one lies,
and `key_of_gram` spells it out when it is drawn.
"""

import string
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...text.kernel import Bytes, Mask, helper, inlined, signed
from ...text.simd import BLOCK, append, between, find
from ...text.texts import BLANK, among, as_array, char_set
from ...text.unicode import UPPER, byte_at, char_at, has
from .profiles import (
    BASIC_PLANE,
    BLANK_SYMBOL,
    FIRST_VIETNAMESE_MARK,
    UNKNOWN_SYMBOL,
    Profiles,
    char_entry,
    gram_key,
)

Chars = NDArray[np.int32]

# These limits and sets are langdetect's own.
MAX_CHARS = 10_000
_MAX_URL_BYTES = 2076
_MAX_NAME_BYTES = 64
_MAX_DOMAIN_PART_BYTES = 255
_ALPHANUMERIC = string.ascii_letters + string.digits
_IN_URLS = char_set(_ALPHANUMERIC + "-_.?&~;+=/#")
_IN_LABELS = char_set(_ALPHANUMERIC + "-_")
_IN_ADDRESSES = char_set(_ALPHANUMERIC + "-_.")
# Its range of Latin letters takes in the six marks between Z and a.
_FIRST_LATIN, _LAST_LATIN = b"Az"
_FIRST_NON_LATIN = 0x300

_HTTP = as_array(b"http")
_COLON, _SLASH, _AT_SIGN, _SMALL_S = b":/@s"
# This many blanks stand before a text's characters, so that an n-gram can always look back.
_LEADING_BLANKS = 2
_LENGTH_BITS = 2


class Features(NamedTuple):
    """Room for the n-grams of one text."""

    # The text without its URLs and addresses.
    text: Bytes
    # Its characters, which then become their symbols.
    chars: Chars
    # For each known n-gram in order: its last place in `chars`, above two bits for its length less one.
    grams: NDArray[np.uint16]


def room_for_features(longest_text: int) -> Features:
    # Decoding looks one character past the limit, since that one may be a mark on the last.
    most_chars = MAX_CHARS + 1
    return Features(
        text=np.empty(longest_text, np.uint8),
        chars=np.full(_LEADING_BLANKS + most_chars, BLANK_SYMBOL, np.int32),
        grams=np.empty(3 * most_chars, np.uint16),
    )


@helper
def find_grams(data: Bytes, start: int, end: int, profiles: Profiles, features: Features) -> int:
    """Note the known n-grams of data[start:end] in `features`, and return how many there are."""
    size = _copy_without_urls(features.text, data, start, end)
    size = _remove_addresses(features.text, size)
    chars = features.chars[_LEADING_BLANKS:]
    count = _decode(features.text, size, profiles, chars)
    count = _remove_stray_latin(chars, count)
    return _note_grams(features, count, profiles)


@inlined
def key_of_gram(features: Features, which: int) -> tuple[int, int]:
    """Return the key and the length of one of the n-grams that `find_grams` noted."""
    noted = signed(features.grams[which])
    place = noted >> _LENGTH_BITS
    length = (noted & ((1 << _LENGTH_BITS) - 1)) + 1
    # A symbol that the n-gram is too short for becomes `NO_SYMBOL`, which is 0, without a branch.
    first = signed(features.chars[place - 2]) * (length > 2)
    second = signed(features.chars[place - 1]) * (length > 1)
    return gram_key(first, second, signed(features.chars[place])), length


@helper
def _copy_without_urls(out: Bytes, data: Bytes, start: int, end: int) -> int:
    """Copy a text to `out` with a space in place of each URL, and return its size there."""
    size = 0
    colon = find(data, start, end, _COLON)
    while colon + len("://") < end:
        url_start = _scheme_start(data, start, colon)
        if url_start < colon:
            after_scheme = colon + len("://")
            url_end = _run_end(data, after_scheme, end, _IN_URLS, _MAX_URL_BYTES)
            if url_end > after_scheme:
                size = _append_with_blank(out, size, data, start, url_start)
                start = url_end
        colon = find(data, max(colon + 1, start), end, _COLON)
    return append(out, size, data, start, end)


@inlined
def _scheme_start(data: Bytes, start: int, colon: int) -> int:
    """Return the start of the `http://` or `https://` to which a colon belongs, or else the colon's place."""
    scheme_start = colon - len(_HTTP)
    if colon > start and data[colon - 1] == _SMALL_S:
        scheme_start -= 1
    if scheme_start < start or data[colon + 1] != _SLASH or data[colon + 2] != _SLASH:
        return colon
    for i in range(len(_HTTP)):
        if data[scheme_start + i] != _HTTP[i]:
            return colon
    return scheme_start


@helper
def _remove_addresses(data: Bytes, end: int) -> int:
    """Put a space in place of each e-mail address in data[:end], and return the new size."""
    size = 0
    start = 0
    at_sign = find(data, 0, end, _AT_SIGN)
    while at_sign < end:
        name_start = at_sign
        earliest_start = max(start, at_sign - _MAX_NAME_BYTES)
        while name_start > earliest_start and among(data[name_start - 1], _IN_ADDRESSES):
            name_start -= 1
        domain_start = at_sign + 1
        label_end = _run_end(data, domain_start, end, _IN_LABELS, _MAX_DOMAIN_PART_BYTES)
        address_end = _run_end(data, label_end, end, _IN_ADDRESSES, _MAX_DOMAIN_PART_BYTES)
        has_domain = label_end > domain_start and address_end - domain_start >= 2
        if name_start < at_sign and has_domain:
            size = _append_with_blank(data, size, data, start, name_start)
            start = address_end
        at_sign = find(data, max(at_sign + 1, start), end, _AT_SIGN)
    return append(data, size, data, start, end)


@inlined
def _run_end(data: Bytes, at: int, end: int, chars: Mask, max_bytes: int) -> int:
    """Return the end of the run of bytes from a set that begins at a position, up to a length."""
    end = min(end, at + max_bytes)
    while at < end and among(data[at], chars):
        at += 1
    return at


@inlined
def _append_with_blank(out: Bytes, size: int, data: Bytes, start: int, end: int) -> int:
    size = append(out, size, data, start, end)
    out[size] = BLANK
    return size + 1


@helper
def _decode(data: Bytes, end: int, profiles: Profiles, chars: Chars) -> int:
    """Write the first `MAX_CHARS` characters of data[:end] to `chars`, and return how many there are."""
    marks, letters = profiles.composed.shape
    count = 0
    at = 0
    previous = 0
    while at < end and count <= MAX_CHARS:
        has_room_for_block = at + BLOCK <= end and count + BLOCK <= MAX_CHARS
        if has_room_for_block and not between(data, at, 0x80, 0xFF):
            # A block of ASCII needs no decoding. With unsigned indexes, this loop becomes vector code.
            for i in range(BLOCK):
                chars[np.uint64(count + i)] = data[np.uint64(at + i)]
            count += BLOCK
            at += BLOCK
            previous = byte_at(data, at - 1)
            continue

        code, at = char_at(data, at)
        mark = code - FIRST_VIETNAMESE_MARK
        if 0 <= mark < marks and previous < letters and profiles.composed[mark, previous]:
            chars[count - 1] = profiles.composed[mark, previous]
        else:
            chars[count] = code
            count += 1
        previous = code
    return min(count, MAX_CHARS)


@helper
def _remove_stray_latin(chars: Chars, count: int) -> int:
    """Remove the Latin letters from a text that is mostly in other scripts, and return the new count."""
    latin = 0
    non_latin = 0
    for i in range(count):
        latin += _is_latin(chars[i])
        non_latin += chars[i] >= _FIRST_NON_LATIN
    if 2 * latin >= non_latin:
        return count

    kept = 0
    for i in range(count):
        chars[kept] = chars[i]
        kept += not _is_latin(chars[i])
    return kept


@inlined
def _is_latin(code: int) -> bool:
    # `&` takes no branch, where `and` would.
    return (code >= _FIRST_LATIN) & (code <= _LAST_LATIN)


@helper
def _note_grams(features: Features, count: int, profiles: Profiles) -> int:
    """Turn the characters into symbols, note the known n-grams that end at each, and return their number.

    Whether an n-gram is known could not be predicted, so the loop has no branch on that. It writes every
    n-gram, and moves on only past one that counts. `Profiles` describes the packed entries that it reads.
    """
    size = 0
    previous_symbol = BLANK_SYMBOL
    previous_entry = 0
    # The number of the pair of symbols before this one, or 0 if no known 3-gram begins with them.
    prefix = 0
    for place in range(_LEADING_BLANKS, _LEADING_BLANKS + count):
        entry = _entry_of(features.chars[np.uint64(place)], profiles)
        symbol = entry >> 2
        features.chars[np.uint64(place)] = symbol
        pair_entry = signed(profiles.pair_entries[np.uint64(previous_symbol), np.uint64(symbol)])
        third_symbols = signed(profiles.third_symbols[np.uint64(symbol >> 6), np.uint64(prefix)])

        # The lowest bit of each says whether the n-gram of that length is known.
        known_bits = (entry >> 1, pair_entry, third_symbols >> (symbol & 63))
        # A capital that follows a capital ends no n-gram.
        is_second_capital = entry & previous_entry & 1
        counted_bit = 1 - is_second_capital
        for length_less_one, known_bit in enumerate(known_bits):
            features.grams[np.uint64(size)] = (place << _LENGTH_BITS) + length_less_one
            size += known_bit & counted_bit

        previous_symbol = symbol
        previous_entry = entry
        prefix = pair_entry >> 1
    return size


@inlined
def _entry_of(code: int, profiles: Profiles) -> int:
    if code < BASIC_PLANE:
        return signed(profiles.char_entries[np.uint64(code)])
    return char_entry(UNKNOWN_SYMBOL, False, has(code, UPPER))
