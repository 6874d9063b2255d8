"""A batch of strings as ranges of one UTF-8 buffer, which is the form in which kernels take text.

Choosing some of the texts, or splitting them into lines, makes new ranges and copies no text.
"""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .kernel import Bytes, Ints, Mask, helper, inlined, kernel
from .simd import append

LF = ord("\n")
CR = ord("\r")
BLANK = ord(" ")


def as_array(buffer: bytes | bytearray | memoryview) -> Bytes:
    """Return a read-only view of a buffer, for kernels to read."""
    return frozen(np.frombuffer(buffer, np.uint8))


def frozen(data: Bytes) -> Bytes:
    """Return a read-only view. Numba would compile a kernel a second time for text that is writable."""
    view = data.view()
    view.flags.writeable = False
    return view


def ints(size: int) -> Ints:
    """Return an array for a kernel to fill. Its items have no defined value yet."""
    return np.empty(size, np.int64)


class Texts(NamedTuple):
    """Some strings, of which the i-th is data[starts[i]:ends[i]]."""

    data: Bytes
    starts: Ints
    ends: Ints

    @staticmethod
    def packed(data: Bytes, offsets: Ints) -> Texts:
        """Return texts that follow one another. `offsets` has the start of each, and the end of the last."""
        return Texts(frozen(data), offsets[:-1], offsets[1:])

    @staticmethod
    def of(strings: Iterable[str]) -> Texts:
        """Encode some strings. A lone surrogate becomes a question mark."""
        return Texts.of_bytes([string.encode(errors="replace") for string in strings])

    @staticmethod
    def of_bytes(encoded: Sequence[bytes | memoryview]) -> Texts:
        offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
        return Texts.packed(as_array(b"".join(encoded)), offsets)

    @staticmethod
    def of_lines(joined: bytes) -> Texts:
        """Return the texts that line feeds separate, without copying them."""
        data = as_array(joined)
        ends = np.append(np.flatnonzero(data == LF), len(data))
        return Texts(data, np.append(0, ends[:-1] + 1), ends)

    @staticmethod
    def blank(count: int) -> Texts:
        """Return so many empty texts."""
        return Texts.packed(as_array(b""), np.zeros(count + 1, np.int64))

    @staticmethod
    def from_arrow(array: pa.StringArray) -> Texts:
        """Return the strings of an Arrow array, without copying their text."""
        _validity, offsets, data = array.buffers()
        bounds = np.frombuffer(offsets, np.int32, count=len(array) + 1, offset=array.offset * 4)
        return Texts.packed(as_array(data or b""), bounds.astype(np.int64))

    @property
    def size(self) -> int:
        """The number of texts. `len` would give the number of the tuple's fields."""
        return len(self.starts)

    @property
    def lengths(self) -> Ints:
        """The length of each text in bytes."""
        return self.ends - self.starts

    @property
    def bytes(self) -> int:
        """The length of all the texts together."""
        return int(self.lengths.sum())

    def take(self, chosen: Ints | Mask) -> Texts:
        return Texts(self.data, self.starts[chosen], self.ends[chosen])

    def views(self) -> list[memoryview]:
        data = self.data.data
        return [data[start:end] for start, end in zip(self.starts.tolist(), self.ends.tolist(), strict=True)]

    def strings(self) -> list[str]:
        return [str(view, "utf-8", "replace") for view in self.views()]

    def to_arrow(self) -> pa.StringArray:
        offsets = np.zeros(self.size + 1, np.int32)
        np.cumsum(self.lengths, out=offsets[1:])
        if self.size and np.array_equal(self.starts[1:], self.ends[:-1]):
            # They follow one another already, so no text need be copied.
            data = self.data[self.starts[0] : self.ends[-1]]
        else:
            data = np.empty(self.bytes, np.uint8)
            _gather(self, data)
        return pa.StringArray.from_buffers(self.size, pa.py_buffer(offsets), pa.py_buffer(data))


@kernel
def _gather(texts: Texts, out: Bytes) -> None:
    """Copy the texts to `out`, one after another."""
    size = 0
    for i in range(len(texts.starts)):
        size = append(out, size, texts.data, texts.starts[i], texts.ends[i])


@inlined
def holds_at(data: Bytes, at: int, end: int, phrases: Texts, which: int) -> bool:
    """Say whether data[at:end] begins with the phrase that has the number `which`."""
    start = phrases.starts[which]
    length = phrases.ends[which] - start
    if at + length > end:
        return False
    i = 0
    while i < length and data[at + i] == phrases.data[start + i]:
        i += 1
    return bool(i == length)


@inlined
def prefix_length(data: Bytes, start: int, end: int, phrases: Texts) -> int:
    """Return the length of the first of the phrases with which data[start:end] begins, or 0."""
    for which in range(len(phrases.starts)):
        if holds_at(data, start, end, phrases, which):
            return int(phrases.ends[which] - phrases.starts[which])
    return 0


@helper
def ends_with(data: Bytes, start: int, end: int, phrases: Texts) -> bool:
    """Say whether data[start:end] ends with any of the phrases."""
    for which in range(len(phrases.starts)):
        length = phrases.ends[which] - phrases.starts[which]
        at = end - length
        if at >= start and holds_at(data, at, end, phrases, which):
            return True
    return False


@functools.lru_cache(64)
def phrases(strings: tuple[str, ...]) -> Texts:
    """Return the phrases of a setting in the form that kernels take."""
    return Texts.of(strings)


def char_set(chars: str) -> Mask:
    """Return a set of characters for `among`: a flag for each code up to the highest, and for each byte."""
    codes = [ord(char) for char in chars]
    is_member = np.zeros(max(0xFF, *codes) + 1, np.bool_)
    is_member[codes] = True
    return is_member


@inlined
def among(code: int, chars: Mask) -> bool:
    """Say whether a character is in a set that `char_set` made."""
    return bool(code < len(chars) and chars[code])


def arrow_numbers(values: NDArray[Any], kind: pa.DataType, valid: Mask | None = None) -> pa.Array:
    """Return numbers as an Arrow array, with nulls where `valid` is false."""
    # `pa.array` would import pandas where that is installed, which takes longer than a small build.
    validity = None if valid is None else arrow_bitmap(valid)
    return pa.Array.from_buffers(kind, len(values), [validity, pa.py_buffer(np.ascontiguousarray(values))])


def numpy_numbers(array: pa.Array, kind: type[np.integer[Any]] = np.int64) -> NDArray[Any]:
    """Return a view of an Arrow array's numbers. The value in the place of a null is not defined."""
    values = array.buffers()[1]
    return np.frombuffer(values, kind, count=len(array), offset=array.offset * array.type.byte_width)


def valid_rows(array: pa.Array) -> Mask:
    """Say of each of an Arrow array's values whether it is not null."""
    if not array.null_count:
        return np.ones(len(array), np.bool_)
    return numpy_flags(array.is_valid())


def numpy_flags(flags: pa.BooleanArray) -> Mask:
    """Return Arrow's booleans, none of which may be null, as NumPy's."""
    return numpy_numbers(flags.cast(pa.uint8()), np.uint8).astype(np.bool_)


def arrow_bitmap(is_valid: Mask) -> pa.Buffer:
    """Return the buffer that tells Arrow which values of an array are not null."""
    return pa.py_buffer(np.packbits(is_valid, bitorder="little"))
