"""A 64-bit hash for each shingle, a run of so many words, whatever their case, punctuation and spacing.

A word is a run of letters, digits and their marks, so "it's" and "it 's" are the same two words. Scripts
without spaces fall into pieces of about a word: each ideograph stands alone, which also separates the kana
between them, and Thai, Lao, Khmer and Burmese break at their vowel and tone marks.

The kernel takes one text at a time:

1. It copies the text in lower case.
2. It marks the bytes of letters in a mask, a block at a time. Words begin and end where the mask changes.
3. It hashes each word, eight bytes at a time.
4. It combines the hashes of consecutive words in a rolling polynomial, so that a shingle costs the same
   whatever its length.
"""

import unicodedata
from typing import NamedTuple

import numpy as np

from .kernel import Bytes, Ints, Words, helper, inlined, kernel, signed
from .simd import BLOCK, WHOLE_BLOCK, between, bits_before, lowest_bit
from .texts import Texts, among, ints
from .unicode import WORD, append_lower, byte_at, char_at, has, room_for_lower_case

_FIRST_THAI = 0xE00
# The combining marks of the scripts before Thai, by the one edition of Unicode that every Python carries.
_MARKS = np.array([unicodedata.ucd_3_2_0.category(chr(code)).startswith("M") for code in range(_FIRST_THAI)])
_SMALL_A, _SMALL_Z = b"az"
_ZERO, _NINE = b"09"
# The base of the polynomial, and the state from which a word's hash starts.
_BASE = np.uint64(0x9E3779B97F4A7C15)


class Shingles(NamedTuple):
    hashes: Words
    # Where each text's hashes begin, and where the last text's end.
    offsets: Ints


class _Scratch(NamedTuple):
    """Room for one text in lower case, and for where its words lie."""

    lowered: Bytes
    word_starts: Ints
    word_ends: Ints


def hash_shingles(texts: Texts, words: int, keep_short: bool = False) -> Shingles:
    """Return the hash of each run of `words` words in each text.

    With `keep_short`, a text that has some words, but fewer than that, is one shingle.
    """
    longest = int(texts.lengths.max(initial=0))
    # Every word but a text's last takes at least two bytes, with what separates it from the next.
    most_words = longest // 2 + 1
    scratch = _Scratch(room_for_lower_case(longest), ints(most_words), ints(most_words))
    hashes = np.empty((texts.bytes + texts.size) // 2, np.uint64)
    offsets = ints(texts.size + 1)
    _hash_texts(texts, words, keep_short, scratch, hashes, offsets)
    return Shingles(hashes[: offsets[-1]], offsets)


def hash_words(texts: Texts) -> Shingles:
    """Return the hash of each word in each text, for a kernel that needs runs of several lengths."""
    return hash_shingles(texts, 1)


@inlined
def extended(run: np.uint64, word: np.uint64) -> np.uint64:
    """Return the polynomial of a run with one more word. That of no words is 0."""
    return run * _BASE + word


@inlined
def mix(value: np.uint64) -> np.uint64:
    """Permute 64-bit numbers so that each bit affects every other, with the constants of SplitMix64."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@kernel
def _hash_texts(
    texts: Texts, words: int, keep_short: bool, scratch: _Scratch, hashes: Words, offsets: Ints
) -> None:
    size = 0
    offsets[0] = 0
    for text in range(len(texts.starts)):
        end = append_lower(scratch.lowered, signed(0), texts.data, texts.starts[text], texts.ends[text])
        count = _find_words(scratch.lowered, end, scratch.word_starts, scratch.word_ends)
        if count >= words or (keep_short and count):
            own_hashes = hashes[size : size + count]
            for word in range(count):
                word_start = scratch.word_starts[word]
                own_hashes[word] = _hash_word(scratch.lowered, word_start, scratch.word_ends[word])
            size += combine_words(own_hashes, own_hashes, min(words, count))
        offsets[text + 1] = size


@inlined
def _find_words(data: Bytes, end: int, starts: Ints, ends: Ints) -> int:
    """Note where each word of data[:end] begins and ends, and return the number of words."""
    start_count = 0
    end_count = 0
    # Each mask has a bit for each byte of the block. The bits above those carry over into the next block.
    letters = 0
    after_letters = 0
    ideograph_edges = 0
    # The last block reaches past the text, so that it sees the last word end.
    for block in range(0, end + 1, BLOCK):
        in_text = bits_before(block, end)
        letters |= (between(data, block, _SMALL_A, _SMALL_Z) | between(data, block, _ZERO, _NINE)) & in_text
        lead_bytes = between(data, block, 0xC2, 0xFF) & in_text
        while lead_bytes:
            place = lowest_bit(lead_bytes)
            code, after = char_at(data, block + place)
            first_bit = 1 << place
            next_bit = 1 << (after - block)
            bits_of_char = next_bit - first_bit
            if _is_ideograph(code):
                letters |= bits_of_char
                ideograph_edges |= first_bit | next_bit
            elif has(code, WORD) or among(code, _MARKS):
                letters |= bits_of_char
            lead_bytes &= lead_bytes - 1
        after_letters |= letters << 1

        word_starts = letters & (ideograph_edges | ~after_letters)
        word_ends = after_letters & (ideograph_edges | ~letters)
        start_count = _append_positions(starts, start_count, word_starts, block)
        end_count = _append_positions(ends, end_count, word_ends, block)

        letters >>= BLOCK
        after_letters >>= BLOCK
        ideograph_edges >>= BLOCK
    return end_count


@inlined
def _is_ideograph(code: int) -> bool:
    return 0x3400 <= code < 0xA000 or 0xF900 <= code < 0xFB00 or 0x20000 <= code < 0x40000


@inlined
def _append_positions(positions: Ints, count: int, mask: int, block: int) -> int:
    """Append the position of each byte of a block that the mask marks, and return the new count."""
    mask &= WHOLE_BLOCK
    while mask:
        positions[np.uint64(count)] = block + lowest_bit(mask)
        count += 1
        mask &= mask - 1
    return count


@inlined
def _hash_word(data: Bytes, at: int, end: int) -> np.uint64:
    state = _BASE
    while end - at > 8:
        state = mix(state ^ _eight_bytes(data, at))
        at += 8
    # The shift drops the bytes that lie past the word.
    extra_bits = np.uint64(8 * (at + 8 - end))
    return mix(state ^ (_eight_bytes(data, at) << extra_bits))


@inlined
def _eight_bytes(data: Bytes, at: int) -> np.uint64:
    """Return eight bytes as a little-endian number. The room for lower case has bytes to spare at its end."""
    # The compiler turns this loop into one load.
    value = 0
    for i in range(8):
        value |= byte_at(data, at + i) << (8 * i)
    return np.uint64(value)


@helper
def combine_words(hashes: Words, out: Words, words: int) -> int:
    """Write the hashes of the words' shingles to `out`, which may be `hashes`, and return their number."""
    # The polynomial of a shingle without its last word, and the factor of the shingle's first word.
    partial = np.uint64(0)
    first_factor = np.uint64(1)
    for word in range(words - 1):
        partial = extended(partial, hashes[word])
        first_factor *= _BASE

    last_words = hashes[words - 1 :]
    for shingle in range(len(last_words)):
        whole = extended(partial, last_words[shingle])
        partial = whole - hashes[shingle] * first_factor
        out[shingle] = mix(whole)
    return len(last_words)
