"""Arrays of fixed-width rows with named fields. They hold keys and logs with no Python object for a row."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.void]
RowType = np.dtype[np.void]


def row_type(*names: str) -> RowType:
    """Return a type whose fields are all unsigned 32-bit numbers."""
    return np.dtype([(name, "<u4") for name in names])


def make_rows(kind: RowType, size: int, /, **fields: Any) -> Rows:
    """Return rows in which each field that is not given is zero."""
    rows = np.zeros(size, kind)
    for name, values in fields.items():
        rows[name] = values
    return rows


def bytes_of(rows: Rows) -> memoryview:
    """Return the bytes of the rows. They are copied only if the rows are not contiguous."""
    return np.ascontiguousarray(rows).view(np.uint8).data


def join_rows(kind: RowType, parts: Iterable[Rows]) -> Rows:
    # `np.concatenate` would copy such rows field by field.
    return np.frombuffer(bytearray().join(map(bytes_of, parts)), kind)


def pick_rows(rows: Rows, chosen: NDArray[np.int64]) -> Rows:
    # `rows[chosen]` would copy them field by field too.
    picked: Rows = np.take(rows, chosen)
    return picked


def group_rows(rows: Rows, groups: NDArray[np.int64]) -> Iterator[tuple[int, Rows]]:
    """Yield the number and the rows of each group that has any. Rows keep their order within a group."""
    # NumPy sorts 16-bit numbers in linear time.
    sort_keys = groups.astype(np.uint16) if groups.max(initial=0) < 2**16 else groups
    order = np.argsort(sort_keys, kind="stable")
    rows = pick_rows(rows, order)
    groups = groups[order]
    starts = np.flatnonzero(np.diff(groups, prepend=-1)).tolist()
    for start, end in zip(starts, [*starts[1:], len(rows)], strict=False):
        yield int(groups[start]), rows[start:end]
