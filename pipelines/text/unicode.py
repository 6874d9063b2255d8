"""Characters for kernels: decoding, properties and lower case, as Python 3.11 has them.

A position is a byte position in valid UTF-8, and a character is its code point. Properties come from the
table that `unicode_table.py` loads. ASCII has a small table of its own, since most text needs no other.
"""

import numpy as np

from .kernel import Bytes, helper, inlined, signed
from .simd import BLOCK, between, bits_before, copy_ascii_lower, count_between, lowest_bit
from .unicode_table import PAGE_SIZE, PropertyFile, class_in, load_table

# It describes Unicode 14. `tools/make_unicode_table.py` writes it.
_FILE = PropertyFile("unicode.tsv", letters="sbdwulciSDLa")

# The properties that `has` tests. The comments give the test in Python that each one stands for.
SPACE = _FILE.flag_of("s")  # str.isspace
LINE_BREAK = _FILE.flag_of("b")  # str.splitlines splits at it
DIGIT = _FILE.flag_of("d")  # \d
WORD = _FILE.flag_of("w")  # \w
UPPER = _FILE.flag_of("u")  # str.isupper
LOWER = _FILE.flag_of("l")  # str.islower
ASSIGNED = _FILE.flag_of("a")  # Its category is not Cn
# NLTK runs its patterns on the `regex` package, whose classes differ a little from those of `re`.
PUNKT_SPACE = _FILE.flag_of("S")  # \s
PUNKT_DIGIT = _FILE.flag_of("D")  # \d
PUNKT_LETTER = _FILE.flag_of("L")  # [^\W\d]
# These two decide whether a sigma is at the end of a word.
_CASED = _FILE.flag_of("c")
_CASE_IGNORABLE = _FILE.flag_of("i")

_DOTTED_I = ord("İ")
_SMALL_I = ord("i")
_DOT_ABOVE = 0x307
_SIGMA = ord("Σ")
_FINAL_SIGMA = ord("ς")

# Numba compiles a global array into a kernel as a constant.
_PAGES, _CLASSES, _FLAGS, _LOWER_SHIFTS = load_table(_FILE)
_ASCII_FLAGS = _FLAGS[_CLASSES[:0x80]]


def _encoded_spaces() -> list[bytes]:
    """Return each white space character in UTF-8. None lies beyond the basic plane."""
    basic_pages = _PAGES[: 0x10000 // PAGE_SIZE]
    basic_classes = _CLASSES.reshape(-1, PAGE_SIZE)[basic_pages].ravel()
    codes = np.flatnonzero(_FLAGS[basic_classes] & SPACE)
    return [chr(code).encode() for code in codes.tolist()]


# For each byte, whether some white space character begins with it, or ends with it.
_SPACES = _encoded_spaces()
_MAY_BEGIN_SPACE = np.isin(np.arange(256), [space[0] for space in _SPACES])
_MAY_END_SPACE = np.isin(np.arange(256), [space[-1] for space in _SPACES])


# Properties


@inlined
def has(code: int, flags: int) -> bool:
    """Say whether a character has any of these properties."""
    own_flags = _ASCII_FLAGS[code] if code < 0x80 else _FLAGS[class_in(_PAGES, _CLASSES, code)]
    return bool(own_flags & flags)


@inlined
def simple_lower(code: int) -> int:
    """Return a character in lower case. This leaves İ as it is, and ignores the place of a sigma."""
    shift: int = _LOWER_SHIFTS[class_in(_PAGES, _CLASSES, code)]
    return code + shift


# UTF-8


@inlined
def byte_at(data: Bytes, at: int) -> int:
    # An unsigned index spares the test for a negative one.
    return signed(data[np.uint64(at)])


@inlined
def char_at(data: Bytes, at: int) -> tuple[int, int]:
    """Return the character that begins at a position, and where it ends."""
    lead = byte_at(data, at)
    if lead < 0x80:
        return lead, at + 1
    # Each further byte adds six bits. The last mask removes the bits of the lead byte that give the length.
    code = (lead << 6) | (byte_at(data, at + 1) & 0x3F)
    if lead < 0xE0:
        return code & 0x7FF, at + 2
    code = (code << 6) | (byte_at(data, at + 2) & 0x3F)
    if lead < 0xF0:
        return code & 0xFFFF, at + 3
    code = (code << 6) | (byte_at(data, at + 3) & 0x3F)
    return code & 0x1FFFFF, at + 4


@inlined
def char_before(data: Bytes, end: int) -> tuple[int, int]:
    """Return the character that ends at a position, and where it begins."""
    at = end - 1
    while _is_continuation(byte_at(data, at)):
        at -= 1
    return char_at(data, at)[0], at


@inlined
def _is_continuation(byte: int) -> bool:
    return (byte & 0xC0) == 0x80


@inlined
def put_char(out: Bytes, size: int, code: int) -> int:
    """Write a character to out[size:], and return the new size."""
    if code < 0x80:
        out[size] = code
        return size + 1
    continuations = 1 + (code >= 0x800) + (code >= 0x10000)
    # The lead byte starts with a 1 for each byte of the character.
    length_bits = (0xFF80 >> continuations) & 0xFF
    out[size] = length_bits | (code >> (6 * continuations))
    for i in range(continuations):
        out[size + continuations - i] = 0x80 | ((code >> (6 * i)) & 0x3F)
    return size + continuations + 1


@inlined
def count_chars(data: Bytes, start: int, end: int) -> int:
    continuations = count_between(data, start, end, 0x80, 0xBF)
    return end - start - continuations


# Runs of characters


@inlined
def skip(data: Bytes, at: int, end: int, flags: int) -> int:
    """Move forward over the characters that have a property, and return the position after them."""
    while at < end:
        code, after = char_at(data, at)
        if not has(code, flags):
            break
        at = after
    return at


@inlined
def skip_others(data: Bytes, at: int, end: int, flags: int) -> int:
    """Return the position of the next character that has a property, or `end`."""
    while at < end:
        code, after = char_at(data, at)
        if has(code, flags):
            break
        at = after
    return at


@inlined
def skip_back(data: Bytes, start: int, end: int, flags: int) -> int:
    """Move back from `end` over the characters that have a property, and return where they begin."""
    while end > start:
        code, before = char_before(data, end)
        if not has(code, flags):
            break
        end = before
    return end


@inlined
def strip(data: Bytes, start: int, end: int) -> tuple[int, int]:
    """Return the start and the end of what `str.strip` leaves of data[start:end]."""
    # The first and the last byte settle most lines, in any script, with no decoding and with one branch.
    if start < end and not (_MAY_BEGIN_SPACE[byte_at(data, start)] | _MAY_END_SPACE[byte_at(data, end - 1)]):
        return start, end
    start = skip(data, start, end, SPACE)
    return start, skip_back(data, start, end, SPACE)


# Lower case


def room_for_lower_case(size: int) -> Bytes:
    """Return a buffer that is large enough for `append_lower` to write text of this many bytes."""
    # A few letters take two bytes in upper case and three in lower. Whole blocks are written past the end.
    return np.empty(size * 3 // 2 + BLOCK, np.uint8)


@helper
def append_lower(out: Bytes, size: int, data: Bytes, start: int, end: int) -> int:
    """Append what `str.lower` makes of data[start:end], and return the new size.

    Each block is copied with its ASCII letters lowered, and then its other letters are lowered in place.
    If one of them changes its length, or reaches past the block, the next block starts right after it.
    """
    block = start
    while block < end:
        copy_ascii_lower(out, size, data, block)
        block_end = min(block + BLOCK, end)
        # The copy of data[at] is out[at + shift].
        shift = size - block
        size = block_end + shift
        # No capital has the lead byte 0xC2.
        lead_bytes = between(data, block, 0xC3, 0xFF) & bits_before(block, end)
        while lead_bytes:
            at = block + lowest_bit(lead_bytes)
            lead_bytes &= lead_bytes - 1
            code, after = char_at(data, at)
            is_cut_off = after > block_end
            if code == _DOTTED_I:
                written_end = put_char(out, at + shift, _SMALL_I)
                written_end = put_char(out, written_end, _DOT_ABOVE)
            elif code == _SIGMA and _is_last_letter(data, start, end, at, after):
                written_end = put_char(out, at + shift, _FINAL_SIGMA)
            elif simple_lower(code) != code or is_cut_off:
                written_end = put_char(out, at + shift, simple_lower(code))
            else:
                continue
            if written_end != after + shift or is_cut_off:
                size = written_end
                block_end = after
                break
        block = block_end
    return size


@helper
def _is_last_letter(data: Bytes, start: int, end: int, char_start: int, char_end: int) -> bool:
    """Say whether a character of data[start:end] has a cased letter before it, and none after it."""
    before = skip_back(data, start, char_start, _CASE_IGNORABLE)
    if before == start or not has(char_before(data, before)[0], _CASED):
        return False
    after = skip(data, char_end, end, _CASE_IGNORABLE)
    return after == end or not has(char_at(data, after)[0], _CASED)
