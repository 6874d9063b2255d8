"""Compares a column with a value or another column, as the user means it whatever their Arrow types."""

import datetime
import decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...inputs.columns import is_string
from ...inputs.dates import UNDATED, as_iso, microseconds, read_dates, times_to_arrow
from .syntax import Value

_FUNCTIONS = {
    "==": "equal",
    "!=": "not_equal",
    "<": "less",
    "<=": "less_equal",
    ">": "greater",
    ">=": "greater_equal",
}
_NUMBER = r"^[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?|inf)$"
# As in 0,125 and 12,5. In 1,200 the comma may part thousands, so that is not read.
_DECIMAL_COMMA = r"^([+-]?0),([0-9]+)$|^([+-]?[0-9]+),([0-9]{1,2}|[0-9]{4,})$"
_WHOLE_NUMBER = r"^[+-]?[0-9]{1,38}$"
_WHOLE = pa.decimal128(38, 0)
_BOOLEAN = r"^(true|false|1|0)$"

# One side of a comparison.
type Side = pa.Array | Value


class MismatchError(Exception):
    """The two sides are of kinds that cannot be compared."""


def compare(left: Side, operator: str, right: Side) -> pa.Array:
    """Return the result for each row, which is null where a value is missing or cannot be read."""
    function = _FUNCTIONS[operator]
    kinds = {_kind_of(left), _kind_of(right)}
    columns = [side for side in (left, right) if isinstance(side, pa.Array)]
    if "null" in kinds:
        return pa.nulls(len(columns[0]), pa.bool_())
    if "date" in kinds and kinds <= {"date", "string"}:
        by_day = _is_day(left) or _is_day(right)
        return pc.call_function(function, [_as_times(left, by_day), _as_times(right, by_day)])
    if "number" in kinds and kinds <= {"number", "string", "boolean"}:
        return pc.call_function(function, _as_numbers(left, right))
    if "boolean" in kinds and kinds <= {"boolean", "string"}:
        return pc.call_function(function, [_parsed(side, _BOOLEAN, pa.bool_()) for side in (left, right)])
    if kinds != {"string"}:
        raise MismatchError
    as_text = pc.call_function(function, [_as_arrow(left), _as_arrow(right)])
    if len(columns) == 1 or operator in ("==", "!="):
        return as_text
    # Two columns of a CSV file may hold numbers, and as text 10 comes before 9.
    return pc.coalesce(pc.call_function(function, _as_numbers(left, right)), as_text)


def contains(collection: pa.Array, item: Side) -> pa.Array:
    """Say whether each row's list has the item, or its string has the item in it."""
    if pa.types.is_null(collection.type):
        return pa.nulls(len(collection), pa.bool_())
    if is_string(collection.type) and isinstance(item, str):
        return pc.match_substring(collection, item)
    if not hasattr(collection.type, "value_type"):
        raise MismatchError
    rows = np.repeat(np.arange(len(collection)), pc.list_value_length(collection).fill_null(0).to_numpy())
    is_unknown = collection.is_null()
    if isinstance(item, pa.Array):
        is_unknown = pc.or_(is_unknown, item.is_null())
        item = item.take(rows)
    is_equal = compare(pc.list_flatten(collection), "==", item).fill_null(False)
    found = np.bincount(rows[is_equal.to_numpy(zero_copy_only=False)], minlength=len(collection)) > 0
    return pc.if_else(is_unknown, None, pa.array(found))


def numbers_in(values: pa.Array) -> pa.Array:
    """Return strings as the numbers that they spell, and any other column as it is."""
    return as_floats(values) if is_string(values.type) else values


def _as_arrow(side: Side) -> pa.Array | pa.Scalar:
    if isinstance(side, pa.Array):
        return side
    return pa.scalar(decimal.Decimal(side), _WHOLE) if type(side) is int else pa.scalar(side)


def _kind_of(side: Side) -> str:
    kind = _as_arrow(side).type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return "number"
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return "date"
    return "string" if is_string(kind) else {pa.bool_(): "boolean", pa.null(): "null"}.get(kind, "other")


def _parsed(side: Side, pattern: str, kind: pa.DataType) -> pa.Array | pa.Scalar:
    """Cast to a type. A string that does not match the pattern becomes null, unless the user wrote it."""
    values = _as_arrow(side)
    if is_string(values.type):
        trimmed = pc.ascii_trim_whitespace(values)
        values = pc.if_else(pc.match_substring_regex(trimmed, pattern, ignore_case=True), trimmed, None)
        if isinstance(side, str) and not values.is_valid:
            raise MismatchError
    elif pa.types.is_decimal(values.type) and kind != _WHOLE:
        # Arrow's own way from a decimal to a float may miss the nearest one.
        values = values.cast(pa.string())
    return pc.cast(values, kind, safe=False)


def as_floats(side: Side) -> pa.Array | pa.Scalar:
    """Return numbers, and the strings that spell one, as floats. Any other string becomes null."""
    values = _as_arrow(side)
    if not is_string(values.type):
        return _parsed(side, _NUMBER, pa.float64())
    with_points = pc.replace_substring_regex(pc.ascii_trim_whitespace(values), _DECIMAL_COMMA, r"\1\3.\2\4")
    # What the user wrote stays a string, so that `_parsed` refuses it if it is no number.
    return _parsed(with_points.as_py() if isinstance(side, str) else with_points, _NUMBER, pa.float64())


def _as_numbers(left: Side, right: Side) -> list[pa.Array | pa.Scalar]:
    sides = (left, right)
    kinds = [_as_arrow(side).type for side in sides]
    are_whole = [kind == _WHOLE or pa.types.is_integer(kind) for kind in kinds]
    # A float cannot tell long ids apart.
    is_long_id = any(type(side) is int and abs(side) >= 2**53 for side in sides)
    if all(are_whole) or (is_long_id and any(map(is_string, kinds))):
        return [_parsed(side, _WHOLE_NUMBER, _WHOLE) for side in sides]
    # A float32 column holds 0.7 as 0.69999999, so the other side is rounded in the same way.
    kind = pa.float32() if pa.float32() in kinds else pa.float64()
    return [pc.cast(as_floats(side), kind, safe=False) for side in sides]


def _is_day(side: Side) -> bool:
    """Say whether it is a date with no time, which stands for the whole day."""
    return ":" not in side if isinstance(side, str) else pa.types.is_date(_as_arrow(side).type)


def _as_times(side: Side, by_day: bool) -> pa.Array | pa.Scalar:
    if isinstance(side, pa.Array):
        times = times_to_arrow(read_dates(side).times)
    else:
        time = microseconds(side.isoformat() if isinstance(side, datetime.date) else as_iso(str(side)))
        if time == UNDATED:
            raise MismatchError
        times = times_to_arrow(np.array([time]))[0]
    return pc.floor_temporal(times, unit="day") if by_day else times
