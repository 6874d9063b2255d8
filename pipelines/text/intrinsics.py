"""Machine operations that Numba does not offer, written as LLVM instructions. `simd.py` makes them safe.

Numba calls each function here with the types of the arguments. The function returns its signature, and a
`generate` that emits the instructions for the values. LLVM then picks the vector instructions that the CPU
has. Nothing here checks the bounds of an array.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .kernel import BLOCK

_BYTE = ir.IntType(8)
_INT32 = ir.IntType(32)
_INT64 = ir.IntType(64)
_VECTOR = ir.VectorType(_BYTE, BLOCK)


def address_of(context: Any, builder: Any, array_type: Any, array: Any, at: Any, kind: Any = _BYTE) -> Any:
    """Emit the address of array[at], as a pointer to a value of some kind."""
    first_item = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(first_item, [at]), kind.as_pointer())


def repeated(builder: Any, value: Any, kind: Any = _VECTOR) -> Any:
    """Emit a vector that has the same value in every place."""
    in_first_place = builder.insert_element(kind(ir.Undefined), value, _INT32(0))
    all_from_first_place = ir.VectorType(_INT32, kind.count)(None)
    return builder.shuffle_vector(in_first_place, in_first_place, all_from_first_place)


def _in_range(builder: Any, block: Any, low: Any, high: Any) -> Any:
    """Emit `low <= byte <= high` for each byte. One comparison does, as a byte below `low` wraps around."""
    above_low = builder.sub(block, repeated(builder, low))
    width = repeated(builder, builder.sub(high, low))
    return builder.icmp_unsigned("<=", above_low, width)


def _compare_block(_typing: Any, data_type: Any, _at: Any, _low: Any, _high: Any) -> Any:
    """Return a bit for each byte of the block at data[at], which is set if `low <= byte <= high`."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        data, at, low, high = values
        block = builder.load(address_of(context, builder, data_type, data, at, _VECTOR), align=1)
        mask = builder.bitcast(_in_range(builder, block, low, high), ir.IntType(BLOCK))
        return builder.zext(mask, _INT64)

    return types.int64(data_type, types.int64, types.uint8, types.uint8), generate


def _lower_block(_typing: Any, target_type: Any, _to: Any, source_type: Any, _start: Any) -> Any:
    """Copy the block at source[start] to target[to], with A to Z in lower case."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        target, to, source, start = values
        block = builder.load(address_of(context, builder, source_type, source, start, _VECTOR), align=1)
        is_capital = _in_range(builder, block, _BYTE(ord("A")), _BYTE(ord("Z")))
        with_case_bit = builder.or_(block, _VECTOR([0x20] * BLOCK))
        lowered = builder.select(is_capital, with_case_bit, block)
        builder.store(lowered, address_of(context, builder, target_type, target, to, _VECTOR), align=1)

    return types.void(target_type, types.int64, source_type, types.int64), generate


def _move_items(_typing: Any, target_type: Any, _to: Any, source_type: Any, _start: Any, _size: Any) -> Any:
    """Copy `size` items from source[start] to target[to]. The two ranges may overlap."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        target, to, source, start, size = values
        target_address = address_of(context, builder, target_type, target, to)
        source_address = address_of(context, builder, source_type, source, start)
        item_bytes = target_type.dtype.bitwidth // 8
        cgutils.raw_memmove(builder, target_address, source_address, size, item_bytes)

    return types.void(target_type, types.int64, source_type, types.int64, types.int64), generate


def _load_word(_typing: Any, data_type: Any, _at: Any) -> Any:
    """Return the eight bytes at data[at] as one number."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        data, at = values
        return builder.load(address_of(context, builder, data_type, data, at, _INT64), align=1)

    return types.uint64(data_type, types.int64), generate


def _prefetch_item(_typing: Any, array_type: Any, _at: Any) -> Any:
    """Start to fetch the cache line that holds array[at]."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        array, at = values
        address = address_of(context, builder, array_type, array, at)
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        for_reading = _INT32(0)
        into_every_cache = _INT32(3)
        as_data = _INT32(1)
        builder.call(function, [address, for_reading, into_every_cache, as_data])

    return types.void(array_type, types.int64), generate


def _trailing_zeros(_typing: Any, _mask: Any) -> Any:
    """Return the place of the lowest bit that is set, or 64 if none is."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        (mask,) = values
        is_undefined_for_zero = ir.IntType(1)(0)
        return builder.cttz(mask, is_undefined_for_zero)

    return types.int64(types.int64), generate


def _count_bits(_typing: Any, _mask: Any) -> Any:
    """Return the number of bits that are set."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        (mask,) = values
        return builder.ctpop(mask)

    return types.int64(types.int64), generate


compare_block = intrinsic(_compare_block)
lower_block = intrinsic(_lower_block)
move_items = intrinsic(_move_items)
load_word = intrinsic(_load_word)
prefetch_item = intrinsic(_prefetch_item)
trailing_zeros = intrinsic(_trailing_zeros)
count_bits = intrinsic(_count_bits)
