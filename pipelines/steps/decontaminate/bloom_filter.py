"""A Bloom filter for 64-bit hashes, in which each sets four bits of one cell. A look-up reads one cell."""

import numpy as np

from ...text.kernel import Words, inlined, kernel, signed

# With these, about one in 200 of the hashes that were never added gets through.
_HASHES_PER_CELL = 4
_BITS_PER_HASH = 4


def empty_bloom_filter(hash_count: int) -> Words:
    return np.zeros(hash_count // _HASHES_PER_CELL + 1, np.uint64)


@kernel
def add_to_bloom_filter(bloom_filter: Words, hashes: Words) -> None:
    for value in hashes:
        bloom_filter[_cell_of(bloom_filter, value)] |= _bits_of(value)


@inlined
def may_hold(bloom_filter: Words, value: np.uint64) -> bool:
    missing_bits = _bits_of(value) & ~bloom_filter[_cell_of(bloom_filter, value)]
    return not missing_bits


@inlined
def _cell_of(bloom_filter: Words, value: np.uint64) -> np.uint64:
    """Scale the high half of the hash to the number of cells, which is faster than a division."""
    return ((value >> np.uint64(32)) * np.uint64(len(bloom_filter))) >> np.uint64(32)


@inlined
def _bits_of(value: np.uint64) -> np.uint64:
    """Return the hash's bits of its cell. Six of the low bits of the hash choose each of them."""
    bits = 0
    for i in range(_BITS_PER_HASH):
        bit = (signed(value) >> (6 * i)) & 63
        bits |= 1 << bit
    return np.uint64(bits)
