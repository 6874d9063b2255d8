"""A hash table from 64-bit keys to small numbers, for kernels.

The table is an array with a row for each slot: a key and its value. A key of 0 marks an empty slot, so no
real key may be 0. A search starts at the slot that the key's hash gives, and moves on by one until it meets
the key or an empty slot. The number of slots is a power of two, and more than half of them stay empty.
"""

import numpy as np

from .kernel import Ints, Words, inlined, kernel, signed
from .simd import prefetch

# The columns of the table.
_KEY = 0
_VALUE = 1
# 2**64 divided by the golden ratio. The high bits of a product with it are spread evenly.
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_UNUSED_LOW_BITS = np.uint64(40)


def make_table(keys: Words, values: Ints) -> Words:
    """Return a table of these keys. A key that is repeated gets the bitwise OR of its values."""
    slots = 1 << (2 * len(keys)).bit_length()
    table = np.zeros((slots, 2), np.uint64)
    _fill(table, keys, values)
    return table


@inlined
def look_up(table: Words, key: np.uint64) -> int:
    """Return a key's value, or 0 if the table does not have the key."""
    return signed(table[_find_slot(table, key), _VALUE])


@inlined
def prefetch_key(table: Words, key: np.uint64) -> None:
    """Start to fetch a key's slot from memory, so that a later `look_up` need not wait for it."""
    prefetch(table[_first_slot(table, key)])


@kernel
def _fill(table: Words, keys: Words, values: Ints) -> None:
    for i in range(len(keys)):
        slot = _find_slot(table, keys[i])
        table[slot, _KEY] = keys[i]
        table[slot, _VALUE] |= np.uint64(values[i])


@inlined
def _find_slot(table: Words, key: np.uint64) -> int:
    """Return the slot that holds a key, or the empty one where it would go."""
    last_slot = len(table) - 1
    slot = _first_slot(table, key)
    while table[slot, _KEY] != key and table[slot, _KEY]:
        slot = (slot + 1) & last_slot
    return slot


@inlined
def _first_slot(table: Words, key: np.uint64) -> int:
    return signed((key * _MULTIPLIER) >> _UNUSED_LOW_BITS) & (len(table) - 1)
