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


def _minimum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.icmp_unsigned("<", left, right), left, right)


def _high_product(builder: Any, left: Any, right: Any) -> Any:
    """Emit the upper 32 bits of each 64-bit product."""
    wide = ir.VectorType(_INT64, LANES)
    product = builder.mul(builder.zext(left, wide), builder.zext(right, wide))
    return builder.trunc(builder.lshr(product, wide([32] * LANES)), _VECTOR)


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


def _gather(_typing: Any, array_type: Any, _places: Any) -> Any:
    """Return array[place] for the place in each lane, which must be below 2**31."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        array, places = values
        each_place = [builder.extract_element(places, _INT32(lane)) for lane in range(LANES)]
        _check_bounds(context, builder, array_type, array, [builder.sext(one, _INT64) for one in each_place])
        first = address_of(context, builder, array_type, array, _INT64(0), _INT32)
        pointers = ir.VectorType(first.type, LANES)
        addresses = builder.gep(first, [places], source_etype=_INT32)
        # llvmlite does not know that a vector of indices gives a vector of addresses.
        addresses.type = pointers
        function_type = ir.FunctionType(_VECTOR, [pointers, _INT32, _FLAGS, _VECTOR])
        function = cgutils.get_or_insert_function(
            builder.module, function_type, f"llvm.masked.gather.v{LANES}i32.v{LANES}p0"
        )
        alignment = _INT32(4)
        return builder.call(function, [addresses, alignment, _FLAGS([1] * LANES), _VECTOR(None)])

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
minimum = _of_two(_minimum)
high_product = _of_two(_high_product)
if_zero = intrinsic(_if_zero)
nonzero_mask = intrinsic(_nonzero_mask)
signed_low_byte = intrinsic(_signed_low_byte)
load = intrinsic(_load)
store = intrinsic(_store)
gather = intrinsic(_gather)
add_floats = intrinsic(_add_floats)
