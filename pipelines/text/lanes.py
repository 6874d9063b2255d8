"""Arithmetic on `LANES` unsigned 32-bit numbers at once, for loops that LLVM cannot vectorise by itself.

A kernel gets a vector from `load`, and passes it on like a number. Where a function takes several vectors,
a plain number stands for that number in every lane. The bounds of arrays are checked only with
`NUMBA_BOUNDSCHECK=1`. Like `intrinsics.py`, this module is imported only when a kernel is compiled.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from .intrinsics import address_of, repeated
from .kernel import LANES

_INT32 = ir.IntType(32)
_INT64 = ir.IntType(64)
_VECTOR = ir.VectorType(_INT32, LANES)
_HALF = LANES // 2
_HALF_VECTOR = ir.VectorType(_INT32, _HALF)
_BYTES = ir.VectorType(ir.IntType(8), LANES)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_FLAGS = ir.VectorType(ir.IntType(1), LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    """Numba's name for a vector."""


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


register_model(_LanesType)(_LanesModel)
_LANES = _LanesType("Lanes")


def _as_vector(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == _LANES:
        return value
    return repeated(builder, context.cast(builder, value, kind, types.uint32), _VECTOR)


def _on_vectors(emit: Callable[..., Any], *argument_types: Any, result: Any = _LANES) -> Any:
    """Return the signature and the `generate` of an operation whose arguments are all vectors."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = [_as_vector(context, builder, *pair) for pair in zip(signature.args, values, strict=True)]
        return emit(builder, *vectors)

    return result(*argument_types), generate


def _of_two(emit: Callable[..., Any]) -> Any:
    def operation(_typing: Any, left: Any, right: Any) -> Any:
        return _on_vectors(emit, left, right)

    return intrinsic(operation)


def _call(builder: Any, name: str, result_type: Any, *arguments: Any) -> Any:
    """Emit a call of one of LLVM's own functions."""
    function_type = ir.FunctionType(result_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), arguments)


def _minimum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.icmp_unsigned("<", left, right), left, right)


def _high_product(builder: Any, left: Any, right: Any) -> Any:
    """Emit the upper 32 bits of each 64-bit product. The CPU multiplies every other lane at a time."""
    pairs = ir.VectorType(_INT64, _HALF)
    lower_half, half_width = pairs([2**32 - 1] * _HALF), pairs([32] * _HALF)
    left, right = builder.bitcast(left, pairs), builder.bitcast(right, pairs)
    of_even_lanes = builder.mul(builder.and_(left, lower_half), builder.and_(right, lower_half))
    of_odd_lanes = builder.mul(builder.lshr(left, half_width), builder.lshr(right, half_width))
    upper_halves = [side + lane for lane in range(1, LANES, 2) for side in (0, LANES)]
    products = [builder.bitcast(product, _VECTOR) for product in (of_even_lanes, of_odd_lanes)]
    return builder.shuffle_vector(*products, _VECTOR(upper_halves))


def _interleaving_from(first_lane: int) -> Callable[..., Any]:
    """Return what emits half the lanes of two vectors, taking them from each vector in turn."""
    order = [side + lane for lane in range(first_lane, first_lane + _HALF) for side in (0, LANES)]
    return lambda builder, left, right: builder.shuffle_vector(left, right, _VECTOR(order))


def _repeat(_typing: Any, number: Any) -> Any:
    """Return a vector that has a number in every lane."""
    return _on_vectors(lambda _builder, vector: vector, number)


def _if_zero(_typing: Any, tested: Any, then: Any, otherwise: Any) -> Any:
    """Return `then` in the lanes in which `tested` is zero, and `otherwise` in the others."""

    def emit(builder: Any, tested: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.icmp_unsigned("==", tested, _VECTOR(None)), then, otherwise)

    return _on_vectors(emit, tested, then, otherwise)


def _nonzero_mask(_typing: Any, tested: Any) -> Any:
    """Return a bit for each lane, which is set unless the lane is zero."""

    def emit(builder: Any, tested: Any) -> Any:
        flags = builder.icmp_unsigned("!=", tested, _VECTOR(None))
        return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), _INT64)

    return _on_vectors(emit, tested, result=types.int64)


def _signed_low_byte(_typing: Any, vector: Any) -> Any:
    """Return the lowest byte of each lane, with its sign extended."""

    def emit(builder: Any, vector: Any) -> Any:
        upper_bits = _VECTOR([24] * LANES)
        return builder.ashr(builder.shl(vector, upper_bits), upper_bits)

    return _on_vectors(emit, vector)


def _check_bounds(context: Any, builder: Any, array_type: Any, array: Any, places: list[Any]) -> None:
    """Emit Numba's own check of each place, if `NUMBA_BOUNDSCHECK` asks for those."""
    if context.enable_boundscheck:
        length = context.make_array(array_type)(context, builder, array).nitems
        for place in places:
            cgutils.do_boundscheck(context, builder, place, length)


def _address_of_vector(context: Any, builder: Any, array_type: Any, array: Any, at: Any) -> Any:
    _check_bounds(context, builder, array_type, array, [at, builder.add(at, _INT64(LANES - 1))])
    stored = _BYTES if array_type.dtype == types.uint8 else _VECTOR
    return address_of(context, builder, array_type, array, at, stored)


def _load(_typing: Any, array_type: Any, _at: Any) -> Any:
    """Return array[at : at + LANES], of an array of bytes or of 32-bit numbers."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        loaded = builder.load(_address_of_vector(context, builder, array_type, *values), align=1)
        return builder.zext(loaded, _VECTOR)

    return _LANES(array_type, types.int64), generate


def _store(_typing: Any, array_type: Any, _at: Any, vector_type: Any) -> Any:
    """Set array[at : at + LANES], in an array of 32-bit numbers."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        array, at, vector = values
        address = _address_of_vector(context, builder, array_type, array, at)
        builder.store(_as_vector(context, builder, vector_type, vector), address, align=1)

    return types.void(array_type, types.int64, vector_type), generate


def _append(_typing: Any, array_type: Any, _count: Any, _vector: Any, _is_wanted: Any) -> Any:
    """Append the lanes in which `is_wanted` is not zero to array[:count], and return the new count.

    It may overwrite all of array[count : count + LANES].
    """

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        array, count, vector, is_wanted = values
        address = _address_of_vector(context, builder, array_type, array, count)
        flags = builder.icmp_unsigned("!=", is_wanted, _VECTOR(None))
        if _needs_table_to_append(context):
            _store_wanted_by_table(context, builder, address, vector, flags)
        else:
            name = f"llvm.experimental.vector.compress.v{LANES}i32"
            builder.store(
                _call(builder, name, _VECTOR, vector, flags, _VECTOR(ir.Undefined)), address, align=1
            )
        wanted = builder.ctpop(builder.bitcast(flags, ir.IntType(LANES)))
        return builder.add(count, builder.zext(wanted, _INT64))

    return types.int64(array_type, types.int64, _LANES, _LANES), generate


def _needs_table_to_append(context: Any) -> bool:
    """Say whether the CPU has AVX2 but not AVX-512. LLVM by itself would then move one lane at a time."""
    _triple, _cpu, features = context.codegen().magic_tuple()
    return "+avx2" in features and "+avx512f" not in features


def _store_wanted_by_table(context: Any, builder: Any, address: Any, vector: Any, flags: Any) -> None:
    """Emit a store of the flagged lanes for AVX2, which can put half a vector into any order."""
    # For each pattern of flags, a byte with the number of each lane that is wanted.
    orders = [bytes(lane for lane in range(_HALF) if mask >> lane & 1) for mask in range(2**_HALF)]
    content = b"".join(order.ljust(_HALF, b"\0") for order in orders)
    table = context.insert_const_bytes(builder.module, content, name="wanted_lanes")
    order_type = ir.VectorType(ir.IntType(8), _HALF)
    for first in (0, _HALF):
        half = _HALF_VECTOR(list(range(first, first + _HALF)))
        mask = builder.bitcast(builder.shuffle_vector(flags, flags, half), ir.IntType(_HALF))
        mask = builder.zext(mask, _INT64)
        order = builder.load(builder.gep(builder.bitcast(table, order_type.as_pointer()), [mask]), align=1)
        some = builder.shuffle_vector(vector, vector, half)
        wanted = _call(builder, "llvm.x86.avx2.permd", _HALF_VECTOR, some, builder.zext(order, _HALF_VECTOR))
        builder.store(wanted, builder.bitcast(address, _HALF_VECTOR.as_pointer()), align=1)
        address = builder.gep(builder.bitcast(address, _INT32.as_pointer()), [builder.ctpop(mask)])


def _gather(_typing: Any, array_type: Any, _places: Any) -> Any:
    """Return array[place] for the place in each lane, which must be below 2**31."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        array, places = values
        each_place = [builder.extract_element(places, _INT32(lane)) for lane in range(LANES)]
        _check_bounds(context, builder, array_type, array, [builder.sext(one, _INT64) for one in each_place])
        first = address_of(context, builder, array_type, array, _INT64(0), _INT32)
        addresses = builder.gep(first, [places], source_etype=_INT32)
        # llvmlite does not know that a vector of indices gives a vector of addresses.
        addresses.type = ir.VectorType(first.type, LANES)
        name = f"llvm.masked.gather.v{LANES}i32.v{LANES}p0"
        alignment = _INT32(4)
        return _call(builder, name, _VECTOR, addresses, alignment, _FLAGS([1] * LANES), _VECTOR(None))

    return _LANES(array_type, _LANES), generate


def _add_floats(_typing: Any, total: Any, addend: Any) -> Any:
    """Add two vectors whose lanes hold the bits of 32-bit floats."""

    def emit(builder: Any, total: Any, addend: Any) -> Any:
        added = builder.fadd(builder.bitcast(total, _FLOATS), builder.bitcast(addend, _FLOATS))
        return builder.bitcast(added, _VECTOR)

    return _on_vectors(emit, total, addend)


add = _of_two(ir.IRBuilder.add)
subtract = _of_two(ir.IRBuilder.sub)
multiply = _of_two(ir.IRBuilder.mul)
bit_and = _of_two(ir.IRBuilder.and_)
bit_or = _of_two(ir.IRBuilder.or_)
bit_xor = _of_two(ir.IRBuilder.xor)
shift_right = _of_two(ir.IRBuilder.lshr)
shift_left = _of_two(ir.IRBuilder.shl)
minimum = _of_two(_minimum)
high_product = _of_two(_high_product)
interleave_first_halves = _of_two(_interleaving_from(0))
interleave_second_halves = _of_two(_interleaving_from(_HALF))
repeat = intrinsic(_repeat)
if_zero = intrinsic(_if_zero)
nonzero_mask = intrinsic(_nonzero_mask)
signed_low_byte = intrinsic(_signed_low_byte)
load = intrinsic(_load)
store = intrinsic(_store)
append = intrinsic(_append)
gather = intrinsic(_gather)
add_floats = intrinsic(_add_floats)
