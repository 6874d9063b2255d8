"""Finds the features of a section's words, for a model with character n-grams.

The words are first spelled out with one number for each character. The n-grams that begin at `LANES`
characters in a row are then hashed side by side, each length extending the one before. That gives a table
with a line for each length. The library's order is that of its columns, so the table is transposed.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...text.kernel import LANES, helper, inlined
from .file_format import MAX_NGRAM, Shape
from .rows import NO_FEATURE, Features, lanes
from .vocabulary import SEPARATOR
from .words import Section

# The constants of the hash FNV-1a.
FNV_BASIS = 2166136261
FNV_PRIME = 16777619
# The number of characters whose features are found at once.
GROUP = 16 * LANES

# A separator stands for the first of these at the start of an n-gram, and for the second at its end.
_OPENING, _CLOSING = b"<>"
# In UTF-8, the first byte of a character that has a second, a third or a fourth byte has these bits set.
_LEADING_BITS = (0xC0, 0xE0, 0xF0)
_CONTINUATION_BITS = 0x80
_PADDING = MAX_NGRAM + LANES


class Spelling(NamedTuple):
    # A separator before each word, and then the bytes of each of its characters, the first being the lowest.
    chars: NDArray[np.uint32]
    # At the separator before a word, the word's own feature. Elsewhere `NO_FEATURE`.
    word_features: Features
    # A column for each character of a group. Its lines have the word features, and then the n-grams of each
    # length. Lines with `NO_FEATURE` bring their number to a power of two, which `_transpose` needs.
    # Room for a second table follows it.
    table: Features
    lines: int

    @staticmethod
    def with_room(shape: Shape, size: int) -> Spelling:
        """Return room for the words in so many bytes."""
        chars, word_features = np.empty((2, 1 + size + _PADDING + LANES), np.uint32)
        lines = 1 << max(shape.max_chars - shape.min_chars + 1, 0).bit_length()
        return Spelling(chars, word_features, np.empty(2 * lines * GROUP, np.uint32), lines)


@helper
def spell_words(section: Section, size: int, known: int, spelling: Spelling) -> int:
    """Spell out a section that has so many bytes and known words. Return the number of characters."""
    word_features = spelling.word_features
    for at in range(0, size, LANES):
        lanes.store(word_features, at, NO_FEATURE)
    for word in range(known):
        word_features[section.starts[word] - np.uint64(1)] = section.features[word]

    count = 0
    for at in range(0, size, LANES):
        firsts = lanes.load(section.text, at)
        chars = firsts
        for place in range(1, 4):
            lacks_bits = lanes.bit_xor(
                lanes.bit_and(firsts, _LEADING_BITS[place - 1]), _LEADING_BITS[place - 1]
            )
            byte = lanes.shift_left(lanes.load(section.text, at + place), 8 * place)
            chars = lanes.bit_or(chars, lanes.if_zero(lacks_bits, byte, 0))
        begins_char = lanes.bit_xor(lanes.bit_and(firsts, _LEADING_BITS[0]), _CONTINUATION_BITS)
        # Of several separators in a row, only the one before a word stays.
        is_wanted = lanes.if_zero(firsts, lanes.load(section.text, at + 1), begins_char)
        lanes.append(word_features, count, lanes.load(word_features, at), is_wanted)
        count = lanes.append(spelling.chars, count, chars, is_wanted)

    for at in range(count, count + _PADDING, LANES):
        lanes.store(spelling.chars, at, SEPARATOR)
        lanes.store(word_features, at, NO_FEATURE)
    return count


@helper
def find_features(
    shape: Shape, first_bucket: int, spelling: Spelling, start: int, end: int
) -> tuple[int, int]:
    """Find the features that begin at up to `GROUP` characters, and return their bounds in `spelling.table`.

    A word's own feature comes first, and then its n-grams by their start and their length. `NO_FEATURE` may
    stand anywhere between them.
    """
    columns = min(GROUP, (end - start + LANES - 1) // LANES * LANES)
    inverse = (2**32 - 1) // shape.buckets
    table = spelling.table
    for column in range(0, columns, LANES):
        at = start + column
        lanes.store(table, column, lanes.load(spelling.word_features, at))
        place = column + columns

        chars = lanes.load(spelling.chars, at)
        hashes = _extended(lanes.repeat(FNV_BASIS), lanes.if_zero(chars, _OPENING, chars))
        if shape.min_chars == 1:
            features = lanes.add(_remainder(hashes, shape.buckets, inverse), first_bucket)
            lanes.store(table, place, lanes.if_zero(chars, NO_FEATURE, features))
            place += columns
        # This becomes zero in each lane whose n-gram has reached the end of its word.
        goes_on = lanes.bit_or(chars, lanes.load(spelling.chars, at + 1))
        for length in range(2, shape.max_chars + 1):
            chars = lanes.load(spelling.chars, at + length - 1)
            hashes = _extended(hashes, lanes.if_zero(chars, _CLOSING, chars))
            if length >= shape.min_chars:
                features = lanes.add(_remainder(hashes, shape.buckets, inverse), first_bucket)
                lanes.store(table, place, lanes.if_zero(goes_on, NO_FEATURE, features))
                place += columns
            goes_on = lanes.minimum(goes_on, chars)

    size = spelling.lines * columns
    for place in range((shape.max_chars - shape.min_chars + 2) * columns, size, LANES):
        lanes.store(table, place, NO_FEATURE)
    first = _transpose(table, size, spelling.lines)
    return first, first + size


@inlined
def _extended(hashes: Any, chars: Any) -> Any:
    """Go on hashing with one character in each lane. fastText takes each byte as a signed number."""
    hashes = lanes.multiply(lanes.bit_xor(hashes, lanes.signed_low_byte(chars)), FNV_PRIME)
    rest = lanes.shift_right(chars, 8)
    while lanes.nonzero_mask(rest):
        with_byte = lanes.multiply(lanes.bit_xor(hashes, lanes.signed_low_byte(rest)), FNV_PRIME)
        hashes = lanes.if_zero(rest, hashes, with_byte)
        rest = lanes.shift_right(rest, 8)
    return hashes


@inlined
def _remainder(numbers: Any, divisor: int, inverse: int) -> Any:
    """Return each number modulo the divisor. Vector units cannot divide, so this takes its inverse too."""
    quotient = lanes.high_product(numbers, inverse)
    remainder = lanes.subtract(numbers, lanes.multiply(quotient, divisor))
    # The quotient may be one too small. If it is not, the subtraction wraps around to a large number.
    return lanes.minimum(remainder, lanes.subtract(remainder, divisor))


@inlined
def _transpose(table: Features, size: int, lines: int) -> int:
    """Put the columns of table[:size] one after another, there or right after it. Return where they begin."""
    source = 0
    target = size
    # Interleaving the upper and the lower half gives a table with half as many lines, each twice as long.
    while lines > 1:
        for at in range(0, size // 2, LANES):
            upper = lanes.load(table, source + at)
            lower = lanes.load(table, source + size // 2 + at)
            lanes.store(table, target + 2 * at, lanes.interleave_first_halves(upper, lower))
            lanes.store(table, target + 2 * at + LANES, lanes.interleave_second_halves(upper, lower))
        source, target = target, source
        lines //= 2
    return source
