"""Finds the features of words for a model with character n-grams.

The words are first spelled out with one number for each character, and a boundary between words. The n-grams
that begin at `LANES` characters in a row are then hashed side by side, each length extending the one before.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...text.kernel import BLOCK, LANES, Bytes, helper, inlined, signed
from ...text.simd import between, bits_before, lowest_bit, word_at
from .file_format import MAX_NGRAM, Shape
from .rows import NO_FEATURE, Features, Rows, lanes
from .words import Section, bounds_of

# The constants of the hash FNV-1a.
FNV_BASIS = 2166136261
FNV_PRIME = 16777619
# The characters whose features are found at once. A mask has a bit for each.
GROUP = 4 * LANES

# It stands for `<` at the start of an n-gram, and for `>` at its end. No word has a zero byte.
_BOUNDARY = 0
_OPENING, _CLOSING = b"<>"
_MAX_CHAR_BYTES = 4


class Spelling(NamedTuple):
    # The bytes of each character in UTF-8, the first being the lowest.
    chars: NDArray[np.uint32]
    # At the boundary before a word, the word's own feature. Elsewhere `NO_FEATURE`.
    word_features: Features
    # For a group of characters: `GROUP` features of the shortest n-grams, then of the next longer, and so on.
    ngram_features: Features

    @staticmethod
    def with_room(size: int) -> Spelling:
        """Return room for the words in so many bytes. The vectors of the last group reach further."""
        room = size + 1 + GROUP + MAX_NGRAM
        return Spelling(
            np.zeros(room, np.uint32), np.zeros(room, np.uint32), np.zeros(MAX_NGRAM * GROUP, np.uint32)
        )


@helper
def spell_words(data: Bytes, section: Section, count: int, spelling: Spelling) -> int:
    """Spell out the words, each after a boundary, and return the place of the boundary after the last."""
    chars = spelling.chars
    size = 0
    for word in range(count):
        start, end = bounds_of(section, word)
        chars[np.uint64(size)] = _BOUNDARY
        spelling.word_features[np.uint64(size)] = section.features[word]
        size += 1
        length = end - start
        is_short = length <= LANES and start + BLOCK <= len(data)
        if is_short and lowest_bit(between(data, start, 0x80, 0xFF)) >= length:
            # In ASCII each byte is a character. The next word overwrites the lanes that are not wanted.
            lanes.store(chars, size, lanes.load(data, start))
            size += length
        else:
            size = _spell_any_word(data, start, end, chars, size)
    for at in range(size, size + GROUP + MAX_NGRAM, LANES):
        lanes.store(chars, at, _BOUNDARY)
    return size


@inlined
def _spell_any_word(data: Bytes, start: int, end: int, chars: NDArray[np.uint32], size: int) -> int:
    char_start = start
    for block in range(start + 1, end, BLOCK):
        next_starts = ~between(data, block, 0x80, 0xBF) & bits_before(block, end)
        while next_starts:
            char_end = block + lowest_bit(next_starts)
            chars[np.uint64(size)] = _char_at(data, char_start, char_end)
            size += 1
            char_start = char_end
            next_starts &= next_starts - 1
    chars[np.uint64(size)] = _char_at(data, char_start, end)
    return size + 1


@inlined
def _char_at(data: Bytes, start: int, end: int) -> int:
    return signed(word_at(data, start, len(data))) & ((1 << 8 * min(end - start, _MAX_CHAR_BYTES)) - 1)


@inlined
def find_features(
    shape: Shape,
    rows: Rows,
    first_bucket: int,
    spelling: Spelling,
    start: int,
    end: int,
    found: Features,
    count: int,
) -> int:
    """Append the features of the group of characters at `start` to found[:count], and return the new count.

    A word's own feature comes first, and then its n-grams by their start and their length.
    """
    has_features = 0
    for offset in range(0, GROUP, LANES):
        has_features |= _hash_ngrams(shape, rows, first_bucket, spelling, start + offset, offset) << offset
    if end - start < GROUP:
        has_features &= (1 << (end - start)) - 1

    size = np.uint64(count)
    ngrams_end = GROUP * (shape.max_chars - shape.min_chars + 1)
    while has_features:
        offset = lowest_bit(has_features)
        has_features &= has_features - 1
        # Every feature is written, and the next overwrites one that is none. That needs no branch.
        feature = spelling.word_features[np.uint64(start + offset)]
        found[size] = feature
        size += np.uint64(feature != NO_FEATURE)
        for place in range(0, ngrams_end, GROUP):
            feature = spelling.ngram_features[np.uint64(place + offset)]
            found[size] = feature
            size += np.uint64(feature != NO_FEATURE)

    # The next words that are spelled set only the features at their boundaries.
    for offset in range(0, GROUP, LANES):
        lanes.store(spelling.word_features, start + offset, NO_FEATURE)
    return signed(size)


@inlined
def _hash_ngrams(
    shape: Shape, rows: Rows, first_bucket: int, spelling: Spelling, at: int, offset: int
) -> int:
    """Note the features of the n-grams that begin at `LANES` characters. Return which of those have any."""
    any_feature = lanes.load(spelling.word_features, at)
    chars = lanes.load(spelling.chars, at)
    hashes = _extended(lanes.if_zero(chars, FNV_BASIS, FNV_BASIS), lanes.if_zero(chars, _OPENING, chars))
    # These are zero in the lanes that have no n-gram of this length, and none of the next length.
    exists = chars
    goes_on = lanes.bit_or(chars, 1)
    for length in range(1, shape.max_chars + 1):
        if length > 1:
            chars = lanes.load(spelling.chars, at + length - 1)
            hashes = _extended(hashes, lanes.if_zero(chars, _CLOSING, chars))
            exists = goes_on
            goes_on = lanes.minimum(goes_on, chars)
        if length >= shape.min_chars:
            features = lanes.add(_remainder(hashes, shape.buckets), first_bucket)
            features = lanes.if_zero(exists, NO_FEATURE, features)
            if rows.is_pruned:
                kept = lanes.gather(rows.kept, lanes.shift_right(features, 5))
                is_kept = lanes.bit_and(lanes.shift_right(kept, lanes.bit_and(features, 31)), 1)
                features = lanes.if_zero(is_kept, NO_FEATURE, features)
            lanes.store(spelling.ngram_features, GROUP * (length - shape.min_chars) + offset, features)
            any_feature = lanes.bit_or(any_feature, features)
    mask: int = lanes.nonzero_mask(any_feature)
    return mask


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
def _remainder(numbers: Any, divisor: int) -> Any:
    """Return each number modulo the divisor. Vector units cannot divide, so this multiplies by an inverse."""
    quotient = lanes.high_product(numbers, (2**32 - 1) // divisor)
    remainder = lanes.subtract(numbers, lanes.multiply(quotient, divisor))
    # The quotient may be one too small. If it is not, the subtraction wraps around to a large number.
    return lanes.minimum(remainder, lanes.subtract(remainder, divisor))
