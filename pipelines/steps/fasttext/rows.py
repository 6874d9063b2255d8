"""Sums the rows of a model's input matrix that belong to a page's features.

A feature is a word of the dictionary or a bucket of n-grams. Features are numbered from 1, the words first,
so that 0 can stand for none. A pruned model has rows for only some of the buckets.

The rows are added in the library's order and precision. Any other sum would drift from the library's on a
long page, and a one-vs-all model turns the smallest difference into a whole step of its sigmoid table.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...package import import_on_first_use
from ...storage.mapped_arrays import Arrays, ArrayWriter
from ...text.kernel import LANES, Singles, helper, inlined, signed
from ...text.simd import intrinsics
from .file_format import DenseMatrix, ModelFile, QuantisedMatrix

lanes = import_on_first_use("...text.lanes", __package__)

Features = NDArray[np.uint32]
NO_FEATURE = 0
_VALUES_AT_ONCE = 2**20


class Rows(NamedTuple):
    # The bits of the floats, row after row. At least `LANES` more items follow the last row.
    values: NDArray[np.uint32]
    dimensions: int
    is_pruned: bool
    # If it is pruned: a bit for each feature that has a row, and the number of such before each 32 features.
    kept: NDArray[np.uint32]
    kept_before: NDArray[np.uint32]

    @staticmethod
    def of(model: ModelFile, arrays: Arrays) -> Rows:
        unpruned = np.frombuffer(b"", np.uint32)
        return Rows(
            values=arrays["values"] if "values" in arrays else _values_in_place(model),
            dimensions=model.shape.dimensions,
            is_pruned=model.kept_buckets is not None,
            kept=arrays.get("kept", unpruned),
            kept_before=arrays.get("kept_before", unpruned),
        )


def _values_in_place(model: ModelFile) -> NDArray[np.uint32]:
    assert isinstance(model.input, DenseMatrix)
    return np.frombuffer(model.input.onward, np.uint32, count=len(model.input.onward) // 4)


def write_rows(model: ModelFile, writer: ArrayWriter) -> None:
    """Write what `Rows` needs besides the model's file."""
    if isinstance(model.input, QuantisedMatrix):
        order = np.arange(len(model.input.codes))
        if model.kept_buckets is not None:
            buckets, places = model.kept_buckets[np.argsort(model.kept_buckets[:, 0])].T
            order[model.word_count :] = model.word_count + places
            _write_kept_features(model, buckets, writer)
        _write_unpacked(model.input, order, model.shape.dimensions, writer)
    elif len(_values_in_place(model)) >= model.input.values.size + LANES:
        return
    else:
        # With so few dimensions and labels, the file ends too soon after the last row.
        writer.append("values", model.input.values.ravel().view(np.uint32))
    writer.append("values", np.zeros(LANES, np.uint32))


def _write_kept_features(model: ModelFile, buckets: NDArray[np.int32], writer: ArrayWriter) -> None:
    first_bucket = 1 + model.word_count
    features = np.concatenate([np.arange(1, first_bucket), first_bucket + buckets.astype(np.int64)])
    kept = np.zeros((first_bucket + model.shape.buckets) // 32 + 1, np.uint32)
    np.bitwise_or.at(kept, features // 32, (1 << features % 32).astype(np.uint32))
    counts = np.bitwise_count(kept)
    writer.append("kept", kept)
    writer.append("kept_before", np.cumsum(counts, dtype=np.uint32) - counts)


def _write_unpacked(
    matrix: QuantisedMatrix, order: NDArray[np.int64], dimensions: int, writer: ArrayWriter
) -> None:
    step = _VALUES_AT_ONCE // dimensions
    for start in range(0, len(order), step):
        rows = order[start : start + step]
        values = matrix.directions(rows) * matrix.norms(rows)[:, np.newaxis]
        writer.append("values", values.ravel().view(np.uint32))


@helper
def add_rows(rows: Rows, features: Features, numbers: Features, total: Singles) -> int:
    """Add the row of each feature that has one to `total`, and return how many did.

    `numbers` is room for the numbers of the rows. It and `total` need `LANES` items more than they hold.
    """
    count = _copy_features(features, numbers)
    if rows.is_pruned:
        count = _remove_pruned(rows, numbers, count)
    for i in range(count):
        numbers[i] = _row_of(rows, numbers[i])
    # A row's last vector may reach into the next row. Those lanes of `total` are never read.
    for column in range(0, rows.dimensions, LANES):
        running = lanes.load(total, column)
        for i in range(count):
            row = lanes.load(rows.values, signed(numbers[i]) * rows.dimensions + column)
            running = lanes.add_floats(running, row)
        lanes.store(total, column, running)
    return count


@inlined
def _copy_features(features: Features, target: Features) -> int:
    """Copy all but `NO_FEATURE`, and return their number."""
    count = 0
    whole_vectors_end = len(features) // LANES * LANES
    for at in range(0, whole_vectors_end, LANES):
        some = lanes.load(features, at)
        count = lanes.append(target, count, some, some)
    for feature in features[whole_vectors_end:]:
        target[count] = feature
        count += feature != NO_FEATURE
    return count


@inlined
def _remove_pruned(rows: Rows, features: Features, count: int) -> int:
    lanes.store(features, count, NO_FEATURE)
    remaining = 0
    for at in range(0, count, LANES):
        some = lanes.load(features, at)
        bits = lanes.gather(rows.kept, lanes.shift_right(some, 5))
        is_kept = lanes.bit_and(lanes.shift_right(bits, lanes.bit_and(some, 31)), 1)
        remaining = lanes.append(features, remaining, some, is_kept)
    return remaining


@inlined
def _row_of(rows: Rows, feature: np.uint32) -> int:
    if not rows.is_pruned:
        return signed(feature) - 1
    group = feature >> np.uint32(5)
    earlier_in_group = signed(rows.kept[group]) & ((1 << (signed(feature) & 31)) - 1)
    return signed(rows.kept_before[group] + intrinsics.count_bits(earlier_in_group))
