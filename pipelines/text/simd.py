"""Searches and copies bytes a block at a time, with whatever vector instructions the CPU has.

A search compares the `BLOCK` bytes from some position on at once. It gives a mask, in which bit i stands
for the byte i places further. Kernels combine masks with `&` and `|`, and visit the marked bytes in order:

    for block in range(start, end, BLOCK):
        breaks = equal(data, block, LF) & bits_before(block, end)
        while breaks:
            at = block + lowest_bit(breaks)
            ...
            breaks &= breaks - 1  # This clears the lowest bit.

A block may reach past the end of a text, into the next one. It never reaches past the end of the buffer:
there, each function falls back to single bytes.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..package import import_on_first_use
from .kernel import BLOCK as BLOCK
from .kernel import Bytes, helper, inlined

# It imports Numba, and is needed only to compile.
intrinsics = import_on_first_use(".intrinsics", __package__)

# The mask that marks every byte of a block.
WHOLE_BLOCK = (1 << BLOCK) - 1

_CAPITAL_A, _CAPITAL_Z = b"AZ"
_CASE_BIT = 0x20
_CACHE_LINE_BYTES = 64
# The masks of the first 0 to 16 bytes of two words.
_LOW_BYTES = np.array([[0xFF] * count + [0] * (16 - count) for count in range(17)], np.uint8).view(np.uint64)


@inlined
def lowest_bit(mask: int) -> int:
    """Return the place in its block of the first byte that a mask marks."""
    place: int = intrinsics.trailing_zeros(mask)
    return place


@inlined
def between(data: Bytes, at: int, low: int, high: int) -> int:
    """Return the mask of the bytes from `low` to `high`, both included, in the block at a position."""
    if at + BLOCK > len(data):
        return _compare_last_bytes(data, at, low, high)
    mask: int = intrinsics.compare_block(data, at, low, high)
    return mask


@helper
def _compare_last_bytes(data: Bytes, at: int, low: int, high: int) -> int:
    # This loop and that of `_last_bytes` go backwards. LLVM would spend long on vectorising a forward one.
    mask = 0
    for i in range(len(data) - 1, at - 1, -1):
        mask = 2 * mask + int(low <= data[i] <= high)
    return mask


@inlined
def equal(data: Bytes, at: int, byte: int) -> int:
    """Return the mask of one byte's occurrences in the block at a position."""
    return between(data, at, byte, byte)


@inlined
def bits_before(block: int, end: int) -> int:
    """Return the mask of those bytes of a block that lie before `end`."""
    return (1 << min(BLOCK, end - block)) - 1


@inlined
def first(mask: int, at: int, end: int) -> int:
    """Return the position of the first byte that a block's mask marks, or `end` if that comes first."""
    position: int = at + lowest_bit(mask)
    return min(position, end)


@inlined
def find(data: Bytes, start: int, end: int, byte: int) -> int:
    """Return the first position of a byte in data[start:end], or `end`."""
    for at in range(start, end, BLOCK):
        mask = equal(data, at, byte)
        if mask:
            return first(mask, at, end)
    return end


@inlined
def count_between(data: Bytes, start: int, end: int, low: int, high: int) -> int:
    """Count the bytes of data[start:end] from `low` to `high`, both included."""
    count = 0
    for block in range(start, end, BLOCK):
        count += intrinsics.count_bits(between(data, block, low, high) & bits_before(block, end))
    return count


@inlined
def word_at(data: Bytes, at: int, end: int) -> np.uint64:
    """Return eight bytes as a little-endian number, with zeros for those from `end` on."""
    if at + 8 <= end:
        return np.uint64(intrinsics.load_word(data, at))
    if at + 8 <= len(data):
        wanted_bits = 8 * max(end - at, 0)
        return np.uint64(intrinsics.load_word(data, at)) & np.uint64((1 << wanted_bits) - 1)
    return _last_bytes(data, at, end)


@helper
def _last_bytes(data: Bytes, at: int, end: int) -> np.uint64:
    word = np.uint64(0)
    for place in range(min(end, at + 8) - 1, at - 1, -1):
        word = (word << np.uint64(8)) | np.uint64(data[place])
    return word


@inlined
def two_words_at(data: Bytes, at: int, end: int) -> tuple[np.uint64, np.uint64]:
    """Return what `word_at` does here and eight bytes on, with no branch that depends on `end`."""
    if at + 16 > len(data):
        return _last_bytes(data, at, end), _last_bytes(data, at + 8, end)
    wanted_bytes = np.uint64(min(end - at, 16))
    low = intrinsics.load_word(data, at) & _LOW_BYTES[wanted_bytes, 0]
    high = intrinsics.load_word(data, at + 8) & _LOW_BYTES[wanted_bytes, 1]
    return low, high


@inlined
def append(target: NDArray[Any], size: int, source: NDArray[Any], start: int, end: int) -> int:
    """Copy source[start:end] to target[size:], which may overlap it, and return the new size.

    The two arrays must have the same type of item.
    """
    length = end - start
    if not (0 <= start <= end <= len(source) and 0 <= size <= len(target) - length):
        raise IndexError("copy outside the buffer")
    intrinsics.move_items(target, size, source, start, length)
    return size + length


@inlined
def append_short(target: Bytes, size: int, source: Bytes, start: int, end: int) -> int:
    """Append like `append`, but faster if the text fits in a block. This may overwrite a block after it."""
    if end - start <= BLOCK and start + BLOCK <= len(source) and size + BLOCK <= len(target):
        # A copy of a fixed size is one load and one store.
        intrinsics.move_items(target, size, source, start, BLOCK)
        return size + end - start
    return append(target, size, source, start, end)


@inlined
def copy_ascii_lower(target: Bytes, to: int, source: Bytes, start: int) -> None:
    """Copy a block, or as much of one as the source has, with A to Z in lower case."""
    if start + BLOCK <= len(source) and to + BLOCK <= len(target):
        intrinsics.lower_block(target, to, source, start)
        return
    for i in range(min(BLOCK, len(source) - start)):
        byte = source[start + i]
        is_capital = _CAPITAL_A <= byte <= _CAPITAL_Z
        target[to + i] = (byte | _CASE_BIT) if is_capital else byte


@inlined
def prefetch(row: NDArray[Any]) -> None:
    """Start to fetch a whole row from memory, so that reading it later need not wait."""
    for at in range(0, len(row), _CACHE_LINE_BYTES // row.itemsize):
        intrinsics.prefetch_item(row, at)
    # A row that does not start on a cache line may reach into one more.
    intrinsics.prefetch_item(row, len(row) - 1)
