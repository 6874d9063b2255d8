"""Characters for kernels: decoding, classes and lower case, as Python 3.11 has them.

Positions are byte positions in valid UTF-8. The table ships with the package, so that the corpus
does not depend on the Python that builds it.
"""

import numpy as np
from numpy.typing import NDArray

from ..package import asset_lines
from .kernel import Bytes, helper, inlined, signed
from .simd import BLOCK, between, copy_ascii_lower, lowest_bit

_LETTERS = "sbdwulciSDLa"
(
    SPACE,
    LINE_BREAK,
    DIGIT,
    WORD,
    UPPER,
    LOWER,
    _CASED,
    _CASE_IGNORABLE,
    PUNKT_SPACE,
    PUNKT_DIGIT,
    PUNKT_LETTER,
    ASSIGNED,
) = (1 << bit for bit in range(len(_LETTERS)))
_DOTTED_I, _SMALL_I, _DOT_ABOVE, _SIGMA, _FINAL_SIGMA = map(ord, "İi\u0307Σς")
_PAGE_BITS = 7


def _load() -> tuple[NDArray[np.uint16], NDArray[np.uint16], NDArray[np.uint16], NDArray[np.int32]]:
    """Pages of code points that are alike share one row of classes, which keeps the tables small."""
    classes: dict[str, int] = {}
    firsts, kinds = [], []
    for first, _, description in (row.partition("\t") for row in asset_lines("unicode.tsv")):
        firsts.append(int(first, 16))
        kinds.append(classes.setdefault(description, len(classes)))
    by_code = np.repeat(np.array(kinds, np.uint16), np.diff([*firsts, 0x110000]))
    rows: dict[bytes, int] = {}
    pages = [rows.setdefault(page.tobytes(), len(rows)) for page in by_code.reshape(-1, 1 << _PAGE_BITS)]
    letters, shifts = zip(*(description.split("\t") for description in classes), strict=True)
    flags = [sum(1 << _LETTERS.index(letter) for letter in held) for held in letters]
    return (
        np.array(pages, np.uint16),
        np.frombuffer(b"".join(rows), np.uint16),
        np.array(flags, np.uint16),
        np.array(shifts, np.int32),
    )


_PAGES, _CLASSES, _FLAGS, _LOWER_SHIFTS = _load()
_ASCII_FLAGS = _FLAGS[_CLASSES[:0x80]]
_LOW_CLASSES = _CLASSES.reshape(-1, 1 << _PAGE_BITS)[_PAGES[: 0x10000 >> _PAGE_BITS]].ravel()
# No space lies beyond the basic plane.
_SPACES = [chr(code).encode() for code in np.flatnonzero(_FLAGS[_LOW_CLASSES] & SPACE).tolist()]
_MAY_BEGIN_SPACE, _MAY_END_SPACE = (np.isin(np.arange(256), [space[i] for space in _SPACES]) for i in (0, -1))


@inlined
def _class_of(code: int) -> int:
    row = signed(_PAGES[code >> _PAGE_BITS]) << _PAGE_BITS
    kind: int = _CLASSES[row + (code & ((1 << _PAGE_BITS) - 1))]
    return kind


@inlined
def has(code: int, flags: int) -> bool:
    return bool((_ASCII_FLAGS[code] if code < 0x80 else _FLAGS[_class_of(code)]) & flags)


@inlined
def simple_lower(code: int) -> int:
    """Lower case, leaving İ as it is and without regard to the place of a sigma."""
    shift: int = _LOWER_SHIFTS[_class_of(code)]
    return code + shift


@inlined
def byte_at(data: Bytes, at: int) -> int:
    # An unsigned index spares the test for a negative one.
    return signed(data[np.uint64(at)])


@inlined
def char_at(data: Bytes, at: int) -> tuple[int, int]:
    """The character that begins here, and where it ends."""
    lead = byte_at(data, at)
    if lead < 0x80:
        return lead, at + 1
    code = (lead << 6) | (byte_at(data, at + 1) & 0x3F)
    if lead < 0xE0:
        return code & 0x7FF, at + 2
    code = (code << 6) | (byte_at(data, at + 2) & 0x3F)
    if lead < 0xF0:
        return code & 0xFFFF, at + 3
    return ((code << 6) | (byte_at(data, at + 3) & 0x3F)) & 0x1FFFFF, at + 4


@inlined
def char_before(data: Bytes, end: int) -> tuple[int, int]:
    """The character that ends here, and where it begins."""
    at = end - 1
    while byte_at(data, at) & 0xC0 == 0x80:
        at -= 1
    return char_at(data, at)[0], at


@inlined
def put_char(out: Bytes, size: int, code: int) -> int:
    if code < 0x80:
        out[size] = code
        return size + 1
    trailing = 1 + (code >= 0x800) + (code >= 0x10000)
    out[size] = ((0xFF80 >> trailing) | (code >> (6 * trailing))) & 0xFF
    for i in range(trailing):
        out[size + trailing - i] = 0x80 | ((code >> (6 * i)) & 0x3F)
    return size + trailing + 1


@inlined
def skip(data: Bytes, at: int, end: int, flags: int) -> int:
    """The end of the run of such characters that begins here."""
    while at < end:
        code, after = char_at(data, at)
        if not has(code, flags):
            break
        at = after
    return at


@inlined
def skip_others(data: Bytes, at: int, end: int, flags: int) -> int:
    """The position of the next such character, or `end`."""
    while at < end:
        code, after = char_at(data, at)
        if has(code, flags):
            break
        at = after
    return at


@inlined
def skip_back(data: Bytes, start: int, end: int, flags: int) -> int:
    """The start of the run of such characters that ends here."""
    while end > start:
        code, before = char_before(data, end)
        if not has(code, flags):
            break
        end = before
    return end


@inlined
def _is_never_space(first: int, last: int) -> bool:
    """Settles most lines, in any script, without decoding and with one branch."""
    return not (_MAY_BEGIN_SPACE[first] | _MAY_END_SPACE[last])


@inlined
def strip(data: Bytes, start: int, end: int) -> tuple[int, int]:
    if start < end and _is_never_space(byte_at(data, start), byte_at(data, end - 1)):
        return start, end
    start = skip(data, start, end, SPACE)
    return start, skip_back(data, start, end, SPACE)


@helper
def count_chars(data: Bytes, start: int, end: int) -> int:
    count = 0
    for at in range(start, end):
        count += byte_at(data, at) & 0xC0 != 0x80
    return count


def room_for_lower_case(size: int) -> Bytes:
    """A few letters take three bytes in lower case and two in upper."""
    return np.empty(size * 3 // 2 + BLOCK, np.uint8)


@helper
def append_lower(out: Bytes, size: int, data: Bytes, start: int, end: int) -> int:
    """Appends what `str.lower` makes of data[start:end], and returns the new size."""
    block = start
    while block < end:
        copy_ascii_lower(out, size, data, block)
        # Positions in `out` are `shift` ahead of those in `data`, until a character changes its length.
        shift, stop = size - block, min(block + BLOCK, end)
        size, leads = stop + shift, between(data, block, 0xC3, 0xFF) & ((1 << (stop - block)) - 1)
        while leads:
            at = block + lowest_bit(leads)
            code, after = char_at(data, at)
            leads &= leads - 1
            if code == _DOTTED_I:
                written = put_char(out, put_char(out, at + shift, _SMALL_I), _DOT_ABOVE)
            elif code == _SIGMA and _ends_word(data, start, at, after, end):
                written = put_char(out, at + shift, _FINAL_SIGMA)
            elif simple_lower(code) != code or after > stop:
                written = put_char(out, at + shift, simple_lower(code))
            else:
                continue
            if written != after + shift or after > stop:
                size, stop = written, after
                break
        block = stop
    return size


@helper
def _ends_word(data: Bytes, start: int, before: int, after: int, end: int) -> bool:
    before, after = skip_back(data, start, before, _CASE_IGNORABLE), skip(data, after, end, _CASE_IGNORABLE)
    follows_letter = before > start and has(char_before(data, before)[0], _CASED)
    return follows_letter and not (after < end and has(char_at(data, after)[0], _CASED))
