"""Ranks pages by a column of numbers or dates, so that the ranks of any two files can be compared."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import UsageError
from ..inputs.columns import is_string
from ..inputs.dates import UNDATED, Dates, read_dates
from ..text.kernel import Floats, Words
from .core import Batch
from .core.column_paths import ColumnPath, values_at
from .keep_if.values import as_floats

_SIGN_BIT = np.uint64(2**63)
_LAST = np.uint64(2**64 - 1)
_NUMBER_OF_WORD = {"true": 1.0, "false": 0.0}


def ranks_by_value(pages: Batch, path: ColumnPath, lowest_first: bool, setting: str) -> Words:
    """Return a word for each page, which is lowest for the best value and highest for a missing one."""
    try:
        numbers = _numbers_of(values_at(pages, path))
    except _UnorderedError as error:
        raise UsageError(
            f"{setting} compares numbers or dates, and {'.'.join(path)!r:.80} holds {error}. "
            "Write a date as 2020-01-31 and a number as 1200.5, or choose another column."
        ) from None
    # Adding zero turns -0.0 into 0.0.
    bits = ((numbers if lowest_first else -numbers) + 0.0).view(np.uint64)
    # Floats sort as their bits do, once the negative ones are inverted and put before the others.
    in_order = np.where(bits & _SIGN_BIT, ~bits, bits | _SIGN_BIT)
    return np.where(np.isnan(numbers), _LAST, in_order)


class _UnorderedError(Exception):
    """Names the values, or the type, that cannot be put in order."""


def _numbers_of(values: pa.Array) -> Floats:
    """Return each value as a float, a date in microseconds, and NaN for a missing one."""
    kind = values.type
    if is_string(kind):
        return _numbers_of_strings(values)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return _times_of(read_dates(values))
    try:
        return _floats_of(values)
    except pa.ArrowException:
        raise _UnorderedError(f"values of the type {kind!s:.200}") from None


def _numbers_of_strings(strings: pa.Array) -> Floats:
    """Read the cells of a CSV file, and the dates of JSON. A placeholder such as N/A is a missing value."""
    numbers = _floats_of(strings)
    others = np.flatnonzero(np.isnan(numbers))
    rest = pc.take(strings, others)
    dates = read_dates(rest)
    date_rows = others[dates.times != UNDATED]
    number_rows = np.flatnonzero(~np.isnan(numbers))
    if len(date_rows) and len(number_rows):
        # The year 2024 would lose against any date, since dates count microseconds.
        number = strings[number_rows[0]].as_py()
        date = strings[date_rows[0]].as_py()
        raise _UnorderedError(f"both: {number!r:.80} and {date!r:.80}")
    numbers[others] = _times_of(dates)
    for row in np.flatnonzero(dates.is_unreadable).tolist():
        word = rest[row].as_py()
        if word.strip().lower() not in _NUMBER_OF_WORD:
            raise _UnorderedError(f"{word!r:.80}")
        numbers[others[row]] = _NUMBER_OF_WORD[word.strip().lower()]
    return numbers


def _floats_of(values: pa.Array) -> Floats:
    return np.array(as_floats(values).to_numpy(zero_copy_only=False), np.float64)


def _times_of(dates: Dates) -> Floats:
    return np.where(dates.times == UNDATED, np.nan, dates.times)
