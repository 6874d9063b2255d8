"""Finds the words of a text in a model's dictionary.

Most words of a page are not in a small model. A bit for the hash of each entry's length and first eight
bytes rules those out, with no branch that the CPU could mispredict. The others are looked up in a hash table.
"""

from typing import NamedTuple

import numpy as np

from ...storage.mapped_arrays import Arrays, ArrayWriter
from ...text.kernel import Bytes, Ints, Words, inlined, kernel, signed
from ...text.simd import find, word_at
from ...text.texts import ints
from .file_format import ENTRY_END_BYTES, ModelFile

UNKNOWN = -1
_FILTER_BITS_PER_ENTRY = 16
_MAX_FILTER_BITS = 2**27
# An odd number whose bits look random, so that each bit of a factor shapes the upper bits of the product.
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_ALL_BITS = np.uint64(2**64 - 1)
_HALF = np.uint64(32)


class Vocabulary(NamedTuple):
    """The entries of a dictionary, which are numbered from the first word to the last label."""

    dictionary: Bytes
    # Where each entry begins in `dictionary`, and where the last one ends.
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


def write_vocabulary(model: ModelFile, writer: ArrayWriter) -> None:
    count = model.word_count + len(model.labels)
    filter_bits = min(_power_of_two(_FILTER_BITS_PER_ENTRY * count), _MAX_FILTER_BITS)
    arrays: Arrays = {
        "dictionary": model.dictionary,
        "starts": ints(count + 1),
        "filter": np.zeros(filter_bits // 64, np.uint64),
        "slots": np.zeros(_power_of_two(2 * count), np.uint64),
    }
    _fill(Vocabulary.of(arrays, model.word_count))
    for name, array in arrays.items():
        writer.append(name, array)


def _power_of_two(least: int) -> int:
    return max(1 << (least - 1).bit_length(), 64)


@kernel
def _fill(vocabulary: Vocabulary) -> None:
    dictionary = vocabulary.dictionary
    vocabulary.starts[0] = 0
    for entry in range(len(vocabulary.starts) - 1):
        start = vocabulary.starts[entry]
        end = find(dictionary, start, len(dictionary), 0)
        vocabulary.starts[entry + 1] = end + ENTRY_END_BYTES
        bit = _filter_bit(vocabulary, head_of(dictionary, start, end), end - start)
        vocabulary.filter[bit >> np.uint64(6)] |= np.uint64(1) << (bit & np.uint64(63))
        # As in the library, the later of two equal entries takes the slot.
        hashed = _hash_of(dictionary, start, end)
        slot = _slot_of(vocabulary, hashed, dictionary, start, end)
        vocabulary.slots[slot] = (hashed >> _HALF << _HALF) | np.uint64(entry + 1)


@inlined
def head_of(data: Bytes, start: int, end: int) -> np.uint64:
    """Return the first eight bytes of a word that is not empty, with zeros for any that it lacks."""
    unwanted_bits = np.uint64(64 - 8 * min(end - start, 8))
    return word_at(data, start, len(data)) & (_ALL_BITS >> unwanted_bits)


@inlined
def may_be_entry(vocabulary: Vocabulary, head: np.uint64, length: int) -> int:
    """Return 1 if a word with this head and length may be in the dictionary, and 0 if it is not."""
    bit = _filter_bit(vocabulary, head, length)
    return signed(vocabulary.filter[bit >> np.uint64(6)] >> (bit & np.uint64(63))) & 1


@inlined
def entry_of(vocabulary: Vocabulary, data: Bytes, start: int, end: int) -> int:
    """Return the number of a word's entry, or `UNKNOWN`."""
    slot = _slot_of(vocabulary, _hash_of(data, start, end), data, start, end)
    return signed(np.uint32(vocabulary.slots[slot])) - 1


@inlined
def _filter_bit(vocabulary: Vocabulary, head: np.uint64, length: int) -> np.uint64:
    return _scaled((head + np.uint64(length)) * _MIXER, 64 * len(vocabulary.filter))


@inlined
def _scaled(hashed: np.uint64, size: int) -> np.uint64:
    """Turn the upper bits of a hash, which are its best, into a number below `size`."""
    return (hashed >> _HALF) * np.uint64(size) >> _HALF


@inlined
def _hash_of(data: Bytes, start: int, end: int) -> np.uint64:
    hashed = np.uint64(0)
    for at in range(start, end, 8):
        hashed = (hashed ^ (hashed >> _HALF) ^ head_of(data, at, end)) * _MIXER
    return hashed


@inlined
def _slot_of(vocabulary: Vocabulary, hashed: np.uint64, data: Bytes, start: int, end: int) -> np.uint64:
    """Return the slot that holds a word, or else the empty one in which it belongs."""
    slot = _scaled(hashed, len(vocabulary.slots))
    while True:
        held = vocabulary.slots[slot]
        if not held:
            return slot
        if held >> _HALF == hashed >> _HALF and _is_entry(vocabulary, np.uint32(held), data, start, end):
            return slot
        slot = (slot + np.uint64(1)) & np.uint64(len(vocabulary.slots) - 1)


@inlined
def _is_entry(vocabulary: Vocabulary, next_entry: np.uint32, data: Bytes, start: int, end: int) -> bool:
    """Say whether data[start:end] is the entry before the one with this number."""
    entry_start = vocabulary.starts[next_entry - np.uint32(1)]
    entry_end = vocabulary.starts[next_entry] - ENTRY_END_BYTES
    if entry_end - entry_start != end - start:
        return False
    difference = np.uint64(0)
    for offset in range(0, end - start, 8):
        expected = head_of(vocabulary.dictionary, entry_start + offset, entry_end)
        difference |= head_of(data, start + offset, end) ^ expected
    return not difference
