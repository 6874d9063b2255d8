"""A 64-bit hash for each run of so many words, whatever their case, punctuation and spacing.

A word is a run of letters, digits and their marks, so "it's" and "it 's" are the same two words.
Scripts without spaces fall into pieces of about a word: each ideograph stands alone, which also
parts the kana between them, and Thai, Lao, Khmer and Burmese break at their vowel and tone marks.
"""

import unicodedata
from typing import NamedTuple

import numpy as np

from .kernel import Bytes, Ints, Words, helper, inlined, kernel, signed
from .simd import BLOCK, between, lowest_bit
from .texts import Texts, among, ints
from .unicode import WORD, append_lower, byte_at, char_at, has, room_for_lower_case

# The marks of the scripts before Thai, by the one edition of Unicode that every Python carries.
_MARKS = np.array([unicodedata.ucd_3_2_0.category(chr(code))[0] == "M" for code in range(0xE00)])
_BASE = np.uint64(0x9E3779B97F4A7C15)
_WHOLE_BLOCK = (1 << BLOCK) - 1


class Shingles(NamedTuple):
    hashes: Words
    # Where each text's hashes begin, and where the last text's end.
    offsets: Ints


def hash_shingles(texts: Texts, words: int, keep_short: bool = False) -> Shingles:
    """With `keep_short`, a text that has some words, but fewer than `words`, is one shingle."""
    longest = int(texts.lengths.max(initial=0))
    hashes, offsets = np.empty((texts.bytes + texts.size) // 2, np.uint64), ints(texts.size + 1)
    starts, ends = ints(longest // 2 + 1), ints(longest // 2 + 1)
    _hash_texts(texts, words, keep_short, room_for_lower_case(longest), starts, ends, hashes, offsets)
    return Shingles(hashes[: offsets[-1]], offsets)


@inlined
def mix(value: np.uint64) -> np.uint64:
    """A permutation in which each bit sways every other, with the constants of SplitMix64."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@kernel
def _hash_texts(
    texts: Texts,
    words: int,
    keep_short: bool,
    lowered: Bytes,
    starts: Ints,
    ends: Ints,
    hashes: Words,
    offsets: Ints,
) -> None:
    size = offsets[0] = 0
    for text in range(len(texts.starts)):
        end = append_lower(lowered, signed(0), texts.data, texts.starts[text], texts.ends[text])
        count = _find_words(lowered, end, starts, ends)
        if count >= words or (keep_short and count):
            own = hashes[size : size + count]
            for word in range(count):
                own[word] = _hash_word(lowered, starts[word], ends[word])
            size += _join_words(own, min(words, count))
        offsets[text + 1] = size


@inlined
def _is_ideograph(code: int) -> bool:
    return 0x3400 <= code < 0xA000 or 0xF900 <= code < 0xFB00 or 0x20000 <= code < 0x40000


@inlined
def _find_words(data: Bytes, end: int, starts: Ints, ends: Ints) -> int:
    """Each mask has a bit for each byte of a block, and above those what spills into the next."""
    begun = ended = letters = cuts = follows_letter = 0
    for block in range(0, end + 1, BLOCK):
        in_text = (1 << min(BLOCK, end - block)) - 1
        letters |= (between(data, block, 0x61, 0x7A) | between(data, block, 0x30, 0x39)) & in_text
        leads = between(data, block, 0xC2, 0xFF) & in_text
        while leads:
            at = lowest_bit(leads)
            code, after = char_at(data, block + at)
            first_bit, next_bit = 1 << at, 1 << (after - block)
            if _is_ideograph(code):
                letters |= next_bit - first_bit
                cuts |= first_bit | next_bit
            elif has(code, WORD) or among(code, _MARKS):
                letters |= next_bit - first_bit
            leads &= leads - 1
        follows_letter |= letters << 1
        begun = _list_bits(letters & (cuts | ~follows_letter), block, starts, begun)
        ended = _list_bits(follows_letter & (cuts | ~letters), block, ends, ended)
        letters, cuts, follows_letter = letters >> BLOCK, cuts >> BLOCK, follows_letter >> BLOCK
    return ended


@inlined
def _list_bits(mask: int, block: int, positions: Ints, count: int) -> int:
    mask &= _WHOLE_BLOCK
    while mask:
        positions[np.uint64(count)] = block + lowest_bit(mask)
        mask, count = mask & (mask - 1), count + 1
    return count


@inlined
def _eight_bytes(data: Bytes, at: int) -> np.uint64:
    """The compiler makes one load of this. The room for lower case has bytes to spare at its end."""
    value = 0
    for i in range(8):
        value |= byte_at(data, at + i) << (8 * i)
    return np.uint64(value)


@inlined
def _hash_word(data: Bytes, at: int, end: int) -> np.uint64:
    state = _BASE
    while end - at > 8:
        state, at = mix(state ^ _eight_bytes(data, at)), at + 8
    return mix(state ^ (_eight_bytes(data, at) << np.uint64(8 * (at + 8 - end))))


@helper
def _join_words(hashes: Words, words: int) -> int:
    """Replaces the hashes of words with those of runs, by a rolling polynomial, and counts the runs."""
    total, top = np.uint64(0), np.uint64(1)
    for word in range(words - 1):
        total, top = total * _BASE + hashes[word], top * _BASE
    last_words = hashes[words - 1 :]
    for run in range(len(last_words)):
        whole = total * _BASE + last_words[run]
        total = whole - hashes[run] * top
        hashes[run] = mix(whole)
    return len(last_words)
