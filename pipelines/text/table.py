"""A hash table from non-zero 64-bit keys to small numbers, for kernels."""

import numpy as np

from .kernel import Ints, Words, inlined, kernel, signed
from .simd import prefetch

_SPREAD = np.uint64(0x9E3779B97F4A7C15)


def make_table(keys: Words, values: Ints) -> Words:
    """The values of a repeated key are joined bit by bit."""
    table = np.zeros((1 << (2 * len(keys)).bit_length(), 2), np.uint64)
    _fill(table, keys, values)
    return table


@inlined
def _first_slot(table: Words, key: np.uint64) -> int:
    return signed((key * _SPREAD) >> np.uint64(40)) & (len(table) - 1)


@inlined
def prefetch_key(table: Words, key: np.uint64) -> None:
    prefetch(table[_first_slot(table, key)])


@inlined
def _slot(table: Words, key: np.uint64) -> int:
    last, slot = len(table) - 1, _first_slot(table, key)
    while table[slot, 0] != key and table[slot, 0]:
        slot = (slot + 1) & last
    return slot


@inlined
def look_up(table: Words, key: np.uint64) -> int:
    """The key's value, or 0."""
    return signed(table[_slot(table, key), 1])


@kernel
def _fill(table: Words, keys: Words, values: Ints) -> None:
    for i in range(len(keys)):
        slot = _slot(table, keys[i])
        table[slot, 0] = keys[i]
        table[slot, 1] |= np.uint64(values[i])
