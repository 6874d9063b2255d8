"""Finds words in a model's dictionary.

Most words of a page are not in a small model. A filter, with a bit for the hash of each entry's first eight
bytes, rules those out cheaply. The others are looked up in a hash table.

A word is given by its start. It ends at a `SEPARATOR`, which at least seven more bytes must follow.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...storage.mapped_arrays import Arrays, ArrayWriter
from ...text.kernel import Bytes, Ints, Words, helper, inlined, kernel, signed
from ...text.simd import intrinsics
from ...text.texts import ints
from .file_format import ENTRY_END_BYTES, ModelFile

UNKNOWN = -1
LABEL_PREFIX = "__label__"
# This ends each entry in the file, and no word has it.
SEPARATOR = 0

_FILTER_BITS_PER_ENTRY = 16
_MAX_FILTER_BITS = 2**27
# An odd number whose bits look random, so that each bit of a factor shapes the upper bits of the product.
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_LOW_BIT_OF_EACH_BYTE = np.uint64(0x0101010101010101)
_HIGH_BIT_OF_EACH_BYTE = np.uint64(0x8080808080808080)
_ONE = np.uint64(1)
_HALF = np.uint64(32)
_LAST_BYTE_SHIFT = np.uint64(56)


class Vocabulary(NamedTuple):
    """The entries of a dictionary, which are numbered from the first word to the last label."""

    dictionary: Bytes
    # Where each entry begins in `dictionary`.
    starts: Ints
    filter: Words
    # The upper half of a slot is that of its entry's hash. The lower half is the entry's number plus one.
    slots: Words
    word_count: int

    @staticmethod
    def of(arrays: Arrays, word_count: int) -> Vocabulary:
        return Vocabulary(
            arrays["dictionary"], arrays["starts"], arrays["filter"], arrays["slots"], word_count
        )


def write_vocabulary(model: ModelFile, special_starts: Sequence[bytes], writer: ArrayWriter) -> None:
    """Write the arrays of a `Vocabulary`. Its filter also lets the words with the special starts pass."""
    count = model.word_count + len(model.labels)
    filter_bits = min(_power_of_two(_FILTER_BITS_PER_ENTRY * count), _MAX_FILTER_BITS)
    arrays: Arrays = {
        "dictionary": model.dictionary,
        "starts": ints(count),
        "filter": np.zeros(filter_bits // 64, np.uint64),
        "slots": np.zeros(_power_of_two(2 * count), np.uint64),
    }
    special_heads = np.array([int.from_bytes(start[:8], "little") for start in special_starts], np.uint64)
    _fill(Vocabulary.of(arrays, model.word_count), special_heads)
    for name, array in arrays.items():
        writer.append(name, array)


def _power_of_two(least: int) -> int:
    return max(1 << (least - 1).bit_length(), 64)


@kernel
def _fill(vocabulary: Vocabulary, special_heads: Words) -> None:
    for head in special_heads:
        _let_pass(vocabulary, head)
    dictionary = vocabulary.dictionary
    start = 0
    for entry in range(len(vocabulary.starts)):
        vocabulary.starts[entry] = start
        _let_pass(vocabulary, head_of(dictionary, start))
        # As in the library, the later of two equal entries takes the slot.
        hashed = _hash_of(dictionary, start)
        slot = _slot_of(vocabulary, hashed, dictionary, start)
        vocabulary.slots[slot] = (hashed >> _HALF << _HALF) | np.uint64(entry + 1)
        start = end_of(dictionary, start) + ENTRY_END_BYTES


@inlined
def head_of(text: Bytes, start: int) -> np.uint64:
    """Return the first eight bytes of a word as a number, with zeros for any that it lacks."""
    eight = np.uint64(intrinsics.load_word(text, start))
    # Subtracting one from each byte sets the high bit of the first that is zero, and of none before it.
    zeros = (eight - _LOW_BIT_OF_EACH_BYTE) & ~eight & _HIGH_BIT_OF_EACH_BYTE
    return eight & (zeros ^ (zeros - _ONE))


@helper
def end_of(text: Bytes, start: int) -> int:
    while text[start] != SEPARATOR:
        start += 1
    return start


@inlined
def may_be_entry(vocabulary: Vocabulary, head: np.uint64) -> np.uint64:
    """Return 1 if a word with this head may be in the dictionary, and 0 if it is not."""
    bit = _filter_bit(vocabulary, head)
    return np.uint64(vocabulary.filter[bit >> np.uint64(6)] >> (bit & np.uint64(63))) & _ONE


@inlined
def _let_pass(vocabulary: Vocabulary, head: np.uint64) -> None:
    bit = _filter_bit(vocabulary, head)
    vocabulary.filter[bit >> np.uint64(6)] |= _ONE << (bit & np.uint64(63))


@inlined
def _filter_bit(vocabulary: Vocabulary, head: np.uint64) -> np.uint64:
    return _scaled(head * _MIXER, 64 * len(vocabulary.filter))


@inlined
def entry_of(vocabulary: Vocabulary, text: Bytes, start: int) -> int:
    """Return the number of a word's entry, or `UNKNOWN`."""
    slot = _slot_of(vocabulary, _hash_of(text, start), text, start)
    return signed(np.uint32(vocabulary.slots[slot])) - 1


@inlined
def _scaled(hashed: np.uint64, size: int) -> np.uint64:
    """Turn the upper bits of a hash, which are its best, into a number below `size`."""
    return (hashed >> _HALF) * np.uint64(size) >> _HALF


@inlined
def _hash_of(text: Bytes, start: int) -> np.uint64:
    hashed = np.uint64(0)
    while True:
        head = head_of(text, start)
        hashed = (hashed ^ (hashed >> _HALF) ^ head) * _MIXER
        if not head >> _LAST_BYTE_SHIFT:
            return hashed
        start += 8


@inlined
def _slot_of(vocabulary: Vocabulary, hashed: np.uint64, text: Bytes, start: int) -> np.uint64:
    """Return the slot that holds a word, or else the empty one in which it belongs."""
    slot = _scaled(hashed, len(vocabulary.slots))
    while True:
        held = vocabulary.slots[slot]
        if not held:
            return slot
        if held >> _HALF == hashed >> _HALF:
            entry_start = vocabulary.starts[np.uint32(held) - _ONE]
            if _are_equal(text, start, vocabulary.dictionary, entry_start):
                return slot
        slot = (slot + _ONE) & np.uint64(len(vocabulary.slots) - 1)


@inlined
def _are_equal(text: Bytes, start: int, other_text: Bytes, other_start: int) -> bool:
    while True:
        head = head_of(text, start)
        if head != head_of(other_text, other_start):
            return False
        if not head >> _LAST_BYTE_SHIFT:
            return True
        start += 8
        other_start += 8
