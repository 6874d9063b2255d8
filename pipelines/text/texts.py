"""A batch of strings as ranges of one UTF-8 buffer."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .kernel import Bytes, Ints, Mask, helper, inlined, kernel
from .simd import append

LF, CR, BLANK = 10, 13, 32


def as_array(buffer: bytes | bytearray | memoryview) -> Bytes:
    """A view for kernels to read. All such views are read-only, so each kernel is compiled once."""
    return frozen(np.frombuffer(buffer, np.uint8))


def frozen(data: Bytes) -> Bytes:
    view = data.view()
    view.flags.writeable = False
    return view


def ints(size: int) -> Ints:
    return np.empty(size, np.int64)


class Texts(NamedTuple):
    data: Bytes
    starts: Ints
    ends: Ints

    @staticmethod
    def packed(data: Bytes, offsets: Ints) -> Texts:
        """Texts that follow one another."""
        return Texts(frozen(data), offsets[:-1], offsets[1:])

    @staticmethod
    def of(strings: Iterable[str]) -> Texts:
        return Texts.of_bytes([string.encode(errors="replace") for string in strings])

    @staticmethod
    def of_bytes(encoded: Sequence[bytes | memoryview]) -> Texts:
        offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
        return Texts.packed(as_array(b"".join(encoded)), offsets)

    @staticmethod
    def blank(count: int) -> Texts:
        """Return so many empty texts."""
        return Texts.packed(as_array(b""), np.zeros(count + 1, np.int64))

    @staticmethod
    def from_arrow(array: pa.StringArray) -> Texts:
        _, offsets, data = array.buffers()
        bounds = np.frombuffer(offsets, np.int32, len(array) + 1, array.offset * 4)
        return Texts.packed(as_array(data or b""), bounds.astype(np.int64))

    @property
    def size(self) -> int:
        return len(self.starts)

    @property
    def lengths(self) -> Ints:
        return self.ends - self.starts

    @property
    def bytes(self) -> int:
        return int(self.lengths.sum())

    def take(self, chosen: Ints | Mask) -> Texts:
        return Texts(self.data, self.starts[chosen], self.ends[chosen])

    def views(self) -> list[memoryview]:
        data = self.data.data
        return [data[start:end] for start, end in zip(self.starts.tolist(), self.ends.tolist(), strict=True)]

    def strings(self) -> list[str]:
        return [str(view, "utf-8", "replace") for view in self.views()]

    def to_arrow(self) -> pa.StringArray:
        data, offsets = np.empty(self.bytes, np.uint8), np.zeros(self.size + 1, np.int32)
        np.cumsum(self.lengths, out=offsets[1:])
        _gather(self, data)
        return pa.StringArray.from_buffers(self.size, pa.py_buffer(offsets), pa.py_buffer(data))


@kernel
def _gather(texts: Texts, out: Bytes) -> None:
    size = 0
    for i in range(len(texts.starts)):
        size = append(out, size, texts.data, texts.starts[i], texts.ends[i])


@inlined
def holds_at(data: Bytes, at: int, end: int, phrases: Texts, which: int) -> bool:
    start, length = phrases.starts[which], phrases.ends[which] - phrases.starts[which]
    if at + length > end:
        return False
    i = 0
    while i < length and data[at + i] == phrases.data[start + i]:
        i += 1
    return bool(i == length)


@inlined
def prefix_length(data: Bytes, start: int, end: int, phrases: Texts) -> int:
    """The length of the first of the phrases with which data[start:end] begins, or 0."""
    for which in range(len(phrases.starts)):
        if holds_at(data, start, end, phrases, which):
            return int(phrases.ends[which] - phrases.starts[which])
    return 0


@helper
def ends_with(data: Bytes, start: int, end: int, phrases: Texts) -> bool:
    for which in range(len(phrases.starts)):
        at = end - (phrases.ends[which] - phrases.starts[which])
        if at >= start and holds_at(data, at, end, phrases, which):
            return True
    return False


@functools.lru_cache(64)
def phrases(strings: tuple[str, ...]) -> Texts:
    """A list of a recipe, in the form that kernels take."""
    return Texts.of(strings)


def char_set(chars: str) -> Mask:
    """A set of characters, for `among`."""
    return np.isin(np.arange(max(0xFF, *map(ord, chars)) + 1), list(map(ord, chars)))


@inlined
def among(code: int, chars: Mask) -> bool:
    return bool(code < len(chars) and chars[code])


def arrow_numbers(values: NDArray[Any], kind: pa.DataType, valid: Mask | None = None) -> pa.Array:
    """`pa.array` would import pandas where that is installed, which takes longer than a small build."""
    validity = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    return pa.Array.from_buffers(kind, len(values), [validity, pa.py_buffer(np.ascontiguousarray(values))])


def numpy_numbers(array: pa.Array, kind: type[np.integer[Any]] = np.int64) -> NDArray[Any]:
    return np.frombuffer(array.buffers()[1], kind, len(array), array.offset * array.type.byte_width)
