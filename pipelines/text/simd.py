"""Searching and copying bytes a block at a time, with whatever vector instructions the CPU has."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from .kernel import Bytes, helper, inlined

BLOCK = 32


def _address(context: Any, builder: Any, array_type: Any, array: Any, at: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [at])


_VECTOR = ir.VectorType(ir.IntType(8), BLOCK)


def _block_address(context: Any, builder: Any, array_type: Any, array: Any, at: Any) -> Any:
    return builder.bitcast(_address(context, builder, array_type, array, at), _VECTOR.as_pointer())


def _within(builder: Any, block: Any, low: Any, high: Any) -> Any:
    def repeated(byte: Any) -> Any:
        one = builder.insert_element(_VECTOR(ir.Undefined), byte, ir.IntType(32)(0))
        return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), BLOCK)(None))

    return builder.icmp_unsigned("<=", builder.sub(block, repeated(low)), repeated(builder.sub(high, low)))


def _compare_block(_typing: Any, data: Any, at: Any, low: Any, high: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        block = builder.load(_block_address(context, builder, data, args[0], args[1]), align=1)
        within = _within(builder, block, args[2], args[3])
        return builder.zext(builder.bitcast(within, ir.IntType(BLOCK)), ir.IntType(64))

    return types.int64(data, types.int64, types.uint8, types.uint8), generate


def _lower_block(_typing: Any, target: Any, to: Any, source: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        block = builder.load(_block_address(context, builder, source, args[2], args[3]), align=1)
        capitals = _within(builder, block, *map(ir.IntType(8), b"AZ"))
        lowered = builder.select(capitals, builder.or_(block, _VECTOR([0x20] * BLOCK)), block)
        builder.store(lowered, _block_address(context, builder, target, args[0], args[1]), align=1)

    return types.void(target, types.int64, source, types.int64), generate


def _move(_typing: Any, target: Any, to: Any, source: Any, start: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        into = _address(context, builder, target, args[0], args[1])
        cgutils.raw_memmove(builder, into, _address(context, builder, source, args[2], args[3]), args[4], 1)

    return types.void(target, types.int64, source, types.int64, types.int64), generate


def _prefetch_line(_typing: Any, array: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, array, args[0], args[1]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        # For reading, into every cache, as data.
        options = map(cgutils.int32_t, (0, 3, 1))
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, *options]
        )

    return types.void(array, types.int64), generate


def _load_word(_typing: Any, data: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, data, args[0], args[1])
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(data, types.int64), generate


def _trailing_zeros(_typing: Any, mask: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate


_compare, _lower, _memmove = intrinsic(_compare_block), intrinsic(_lower_block), intrinsic(_move)
_word, _prefetch, lowest_bit = intrinsic(_load_word), intrinsic(_prefetch_line), intrinsic(_trailing_zeros)


@helper
def _compare_tail(data: Bytes, at: int, low: int, high: int) -> int:
    mask = 0
    for i in range(at, len(data)):
        if low <= data[i] <= high:
            mask |= 1 << (i - at)
    return mask


@inlined
def between(data: Bytes, at: int, low: int, high: int) -> int:
    """One bit for each of the BLOCK bytes from `at` on, set if it lies from `low` to `high`."""
    if at + BLOCK > len(data):
        return _compare_tail(data, at, low, high)
    mask: int = _compare(data, at, low, high)
    return mask


@inlined
def equal(data: Bytes, at: int, byte: int) -> int:
    return between(data, at, byte, byte)


@inlined
def first(mask: int, at: int, end: int) -> int:
    """The position of the first byte that the mask marks, but no further than `end`."""
    position: int = at + lowest_bit(mask)
    return min(position, end)


@inlined
def find(data: Bytes, start: int, end: int, byte: int) -> int:
    """The first position of a byte, or `end`."""
    for at in range(start, end, BLOCK):
        mask = equal(data, at, byte)
        if mask:
            return first(mask, at, end)
    return end


@inlined
def word_at(data: Bytes, at: int, end: int) -> np.uint64:
    """Eight bytes as a little-endian number, with zeros for those from `end` on."""
    if at + 8 <= end:
        return np.uint64(_word(data, at))
    if at + 8 <= len(data):
        return np.uint64(_word(data, at)) & np.uint64((1 << 8 * max(end - at, 0)) - 1)
    word = np.uint64(0)
    for place in range(at, end):
        word |= np.uint64(data[place]) << np.uint64(8 * (place - at))
    return word


@inlined
def append(target: Bytes, size: int, source: Bytes, start: int, end: int) -> int:
    """Copies source[start:end] to target[size:], which may overlap it, and returns the new size."""
    if not (0 <= start <= end <= len(source) and 0 <= size <= len(target) - (end - start)):
        raise IndexError("copy outside the buffer")
    _memmove(target, size, source, start, end - start)
    return size + end - start


@inlined
def copy_ascii_lower(target: Bytes, to: int, source: Bytes, start: int) -> None:
    """Copies a block, or what there is of one, with A to Z in lower case."""
    if start + BLOCK <= len(source) and to + BLOCK <= len(target):
        _lower(target, to, source, start)
        return
    for i in range(min(BLOCK, len(source) - start)):
        target[to + i] = source[start + i] | 0x20 * (0x41 <= source[start + i] <= 0x5A)


@inlined
def prefetch(row: NDArray[Any]) -> None:
    for at in range(0, len(row), 64 // row.itemsize):
        _prefetch(row, at)
    _prefetch(row, len(row) - 1)
