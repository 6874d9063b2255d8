"""Takes the characters that nobody sees out of a text, so that they do not split its words.

Such a character may also stand in place of a space, as a zero-width space often does. A text can therefore be
read in up to three ways, which `READINGS` lists.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .kernel import Bytes, Ints, inlined, kernel
from .simd import BLOCK, between, bits_before, lowest_bit
from .texts import BLANK, Texts, ints
from .unicode import char_at, put_char

# The kinds of invisible character, as bits.
_SOFT_HYPHEN, _ZERO_WIDTH_SPACE, _OTHER = 1, 2, 4
# The kinds that each reading takes for spaces. It leaves out the others. A soft hyphen is never a space.
READINGS = (0, _ZERO_WIDTH_SPACE, _ZERO_WIDTH_SPACE | _OTHER)


class Reading(NamedTuple):
    """Some texts without their invisible characters, and the place of each among all the texts."""

    texts: Texts
    rows: Ints


def readings_of(texts: Texts) -> Iterator[Reading]:
    """Yield each text in each way in which it can be read. Most have one, and are not copied."""
    kinds = _kinds_in(texts)
    plain = np.flatnonzero(kinds == 0)
    yield Reading(texts.take(plain), plain)
    for spaces, needed_for in zip(READINGS, (kinds, kinds & _ZERO_WIDTH_SPACE, kinds & _OTHER), strict=True):
        rows = np.flatnonzero(needed_for)
        if len(rows):
            yield Reading(_read(texts.take(rows), spaces), rows)


def whole_readings_of(texts: Texts) -> list[Texts]:
    """Return all the texts once for each way in which any of them can be read."""
    if not _kinds_in(texts).any():
        return [texts]
    return [_read(texts, spaces) for spaces in READINGS]


def _kinds_in(texts: Texts) -> Ints:
    kinds = ints(texts.size)
    _find_kinds(texts, kinds)
    return kinds


def _read(texts: Texts, spaces: int) -> Texts:
    out = np.empty(texts.bytes, np.uint8)
    offsets = ints(texts.size + 1)
    _copy_visible(texts, spaces, out, offsets)
    return Texts.packed(out[: offsets[-1]], offsets)


@inlined
def _kind_of(code: int) -> int:
    """Return the kind of one of Unicode's default ignorable code points, or 0 for any other."""
    if code == 0xAD:
        return _SOFT_HYPHEN
    if code == 0x200B:
        return _ZERO_WIDTH_SPACE
    is_invisible = (
        0x200C <= code <= 0x200F  # Joiners and direction marks
        or 0x202A <= code <= 0x202E  # Embeddings and overrides of the direction
        or 0x2060 <= code <= 0x206F  # The word joiner, invisible operators and isolates
        or 0xFE00 <= code <= 0xFE0F  # Variation selectors
        or code in (0x34F, 0x61C, 0xFEFF)  # The grapheme joiner, the Arabic letter mark, the byte order mark
        or code in (0x115F, 0x1160, 0x3164, 0xFFA0)  # Hangul fillers
        or 0x17B4 <= code <= 0x17B5  # Khmer's inherent vowels
        or 0x180B <= code <= 0x180F  # Mongolian selectors
        or 0xFFF0 <= code <= 0xFFF8  # Reserved
        or 0x1BCA0 <= code <= 0x1BCA3  # Controls for shorthand
        or 0x1D173 <= code <= 0x1D17A  # Controls for music
        or 0xE0000 <= code <= 0xE0FFF  # Tags, and more variation selectors
    )
    return _OTHER if is_invisible else 0


@kernel
def _find_kinds(texts: Texts, kinds: Ints) -> None:
    for text in range(len(kinds)):
        found = 0
        end = texts.ends[text]
        for block in range(texts.starts[text], end, BLOCK):
            lead_bytes = between(texts.data, block, 0xC2, 0xFF) & bits_before(block, end)
            while lead_bytes:
                found |= _kind_of(char_at(texts.data, block + lowest_bit(lead_bytes))[0])
                lead_bytes &= lead_bytes - 1
        kinds[text] = found


@kernel
def _copy_visible(texts: Texts, spaces: int, out: Bytes, offsets: Ints) -> None:
    size = 0
    offsets[0] = 0
    for text in range(len(texts.starts)):
        at = texts.starts[text]
        while at < texts.ends[text]:
            code, at = char_at(texts.data, at)
            kind = 0 if code < 0x80 else _kind_of(code)
            if not kind:
                size = put_char(out, size, code)
            elif kind & spaces:
                size = put_char(out, size, BLANK)
        offsets[text + 1] = size
