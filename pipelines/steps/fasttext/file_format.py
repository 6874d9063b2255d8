"""Reads the parts of a fastText file, `.bin` or `.ftz`, and refuses one that is cut off or corrupt.

The kernels rely on these checks for their bounds. Matrices are views of the file, and no kernel is needed
here, so the driver can check a model of gigabytes quickly.
"""

import enum
import re
import struct
from collections.abc import Buffer
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import UsageError
from ...text.kernel import Bytes, Singles

MAX_DIMENSIONS = 4096
MAX_BUCKETS = 2**28
MAX_LABELS = 2**20
# In characters, and in words.
MAX_NGRAM = 64
# A quantised matrix is unpacked on the disk.
MAX_UNPACKED_BYTES = 16 * 2**30
# Trained weights are far below this, and no sum or product of such numbers overflows.
MAX_WEIGHT = 1e6
# The library's own limit.
_MAX_ENTRIES = 30_000_000

_MAGIC = struct.pack("<i", 793712314)
_VERSIONS = (11, 12)
_SUPERVISED = 3
_CENTROIDS = 256
# Each entry of the dictionary is its text and then these: a zero byte, a count and a type.
ENTRY_END_BYTES = 10
_WORD_ENTRY = rb"[^\0]++\0.{8}\0"
_LABEL_ENTRY = re.compile(rb"(?P<text>[^\0]++)\0(?P<count>.{8})\x01", re.DOTALL)
# The library builds its tree with this count for a node that is not yet filled in.
UNFILLED_COUNT = 10**15
_WEIGHTS_AT_ONCE = 2**20


class Loss(enum.IntEnum):
    HIERARCHICAL_SOFTMAX = 1
    NEGATIVE_SAMPLING = 2
    SOFTMAX = 3
    ONE_VS_ALL = 4


class Shape(NamedTuple):
    """The settings of training that matter for prediction."""

    dimensions: int
    loss: int
    # The n-grams are hashed into so many buckets, each of which has a row of the input matrix.
    buckets: int
    # The lengths of character n-grams. The maximum is zero if the model uses none.
    min_chars: int
    max_chars: int
    # The length of the longest word n-gram, which is one if the model uses none.
    max_words: int


class Label(NamedTuple):
    text: str
    # How often it occurred in training.
    frequency: int


class DenseMatrix(NamedTuple):
    # They may lie at any address, since words of any length come before them in the file.
    values: Singles
    # The same bytes, and all that follow them in the file.
    onward: memoryview


class QuantisedMatrix(NamedTuple):
    """Each row is a norm times some centroids laid end to end, of which a code chooses each."""

    # [row, part]
    codes: Bytes
    # For each part: [code, dimension within the part]
    centroids: list[Singles]
    norm_codes: Bytes
    norm_centroids: Singles

    def directions(self, rows: NDArray[Any]) -> Singles:
        """Return some rows without their norms."""
        codes = self.codes[rows]
        return np.hstack([choices[codes[:, part]] for part, choices in enumerate(self.centroids)])

    def norms(self, rows: NDArray[Any]) -> Singles:
        norms: Singles = self.norm_centroids[self.norm_codes[rows]]
        return norms


type Matrix = DenseMatrix | QuantisedMatrix


class ModelFile(NamedTuple):
    shape: Shape
    word_count: int
    # The entries of the words and then of the labels, as the file has them.
    dictionary: Bytes
    labels: list[Label]
    # None unless the model is pruned. Each row has a bucket, and then its place among the buckets' rows.
    kept_buckets: NDArray[np.int32] | None
    # A row for each word and then for each bucket.
    input: Matrix
    # A row for each label.
    output: Matrix


def parse_model(content: Buffer, name: str) -> ModelFile:
    """Return the parts of a model, or raise a `UsageError` that names it."""
    reader = _Reader(memoryview(content), name)
    shape = _read_shape(reader)

    entry_count, word_count, label_count, _tokens, kept_count = reader.numbers("iiiqq", "dictionary")
    reader.require(word_count >= 0 and label_count > 0, "its dictionary has no labels or a negative size")
    reader.require(entry_count == word_count + label_count, "the sizes of its dictionary do not add up")
    reader.limit(entry_count, _MAX_ENTRIES, "words")
    reader.limit(label_count, MAX_LABELS, "labels")
    dictionary_start = reader.position
    reader.match(re.compile(b"(?:%s){%d}+" % (_WORD_ENTRY, word_count), re.DOTALL))
    labels = _read_labels(reader, label_count)
    dictionary = np.frombuffer(reader.content[dictionary_start : reader.position], np.uint8)
    kept_buckets = _read_kept_buckets(reader, kept_count, shape.buckets) if kept_count >= 0 else None

    is_quantised = reader.flag("input matrix")
    reader.require(is_quantised or kept_buckets is None, "it is pruned but not quantised")
    input_rows = word_count + (shape.buckets if kept_buckets is None else kept_count)
    input_matrix = _read_matrix(reader, is_quantised, input_rows, shape.dimensions, "input matrix")
    is_output_quantised = reader.flag("output matrix") and is_quantised
    output_matrix = _read_matrix(reader, is_output_quantised, label_count, shape.dimensions, "output matrix")
    reader.require(reader.position == len(reader.content), "it goes on after its output matrix")
    return ModelFile(shape, word_count, dictionary, labels, kept_buckets, input_matrix, output_matrix)


def check_weights(model: ModelFile, name: str) -> None:
    """Refuse a model with a weight that is huge or not a number. This reads the whole file."""
    for matrix in (model.input, model.output):
        arrays = (
            [matrix.values] if isinstance(matrix, DenseMatrix) else [*matrix.centroids, matrix.norm_centroids]
        )
        for weights in map(np.ravel, arrays):
            for start in range(0, len(weights), _WEIGHTS_AT_ONCE):
                if not np.abs(weights[start : start + _WEIGHTS_AT_ONCE]).max() <= MAX_WEIGHT:
                    raise _corrupt(name, "it has a weight that is huge or not a number")


def _corrupt(name: str, cause: str) -> UsageError:
    return UsageError(f"The fastText model {name} is corrupt: {cause}. Download or train it again.")


class _Reader:
    """Reads on through a file, and never past its end."""

    def __init__(self, content: memoryview, name: str) -> None:
        self.content = content
        self.name = name
        self.position = 0

    def take(self, size: int, part: str) -> memoryview:
        end = self.position + size
        if end > len(self.content):
            raise UsageError(
                f"The fastText model {self.name} ends inside its {part} "
                f"({len(self.content):,} of at least {end:,} bytes). Download or train it again."
            )
        taken = self.content[self.position : end]
        self.position = end
        return taken

    def numbers(self, layout: str, part: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{layout}", self.take(struct.calcsize(f"<{layout}"), part))

    def array(self, kind: type[np.generic], rows: int, columns: int, part: str) -> NDArray[Any]:
        content = self.take(rows * columns * np.dtype(kind).itemsize, part)
        return np.frombuffer(content, kind).reshape(rows, columns)

    def flag(self, part: str) -> bool:
        (value,) = self.numbers("B", part)
        self.require(value <= 1, f"a flag of its {part} is neither true nor false")
        return bool(value)

    def match(self, entries: re.Pattern[bytes]) -> re.Match[bytes]:
        found = entries.match(self.content, self.position)
        if not found:
            raise _corrupt(self.name, "its dictionary is damaged or cut off")
        self.position = found.end()
        return found

    def require(self, condition: object, cause: str) -> None:
        if not condition:
            raise _corrupt(self.name, cause)

    def limit(self, count: int, most: int, things: str) -> None:
        if count > most:
            raise UsageError(
                f"The fastText model {self.name} has {count:,} {things}, and the limit is {most:,}. "
                "If that number is wrong, the file is corrupt: download or train it again."
            )


def _read_shape(reader: _Reader) -> Shape:
    if reader.content[: len(_MAGIC)] != _MAGIC:
        raise UsageError(f"{reader.name} is not a fastText model. {_advice_for(bytes(reader.content[:64]))}")
    _magic, version = reader.numbers("ii", "header")
    if version not in _VERSIONS:
        raise UsageError(f"{reader.name} has version {version} of fastText's format. Give one of 11 or 12.")
    dimensions, _window, _epochs, _min_count, _negatives, max_words = reader.numbers("6i", "header")
    loss, purpose, buckets, min_chars, max_chars, _update_rate, _sampling = reader.numbers("6id", "header")
    if purpose != _SUPERVISED:
        raise UsageError(
            f"{reader.name} holds word vectors and no classifier. Give a model from supervised training."
        )
    # The library ignores the character n-grams of version 11.
    if version == 11 or min_chars > max_chars >= 0:
        min_chars = max_chars = 0

    reader.require(loss in Loss, "its loss function is unknown")
    reader.require(
        dimensions > 0 and min(buckets, min_chars, max_chars) >= 0, "its header has an impossible size"
    )
    reader.require(buckets or (max_chars == 0 and max_words <= 1), "it has n-grams but no buckets")
    reader.limit(dimensions, MAX_DIMENSIONS, "dimensions")
    reader.limit(buckets, MAX_BUCKETS, "buckets")
    reader.limit(max_chars, MAX_NGRAM, "characters in an n-gram")
    reader.limit(max_words, MAX_NGRAM, "words in an n-gram")
    return Shape(dimensions, loss, buckets, max(min_chars, 1), max_chars, max(max_words, 1))


def _advice_for(start: bytes) -> str:
    """Say what to do about a file that begins with these bytes, in place of a model."""
    if not start:
        return "The file is empty. Download or train it again."
    if start.startswith(b"version https://git-lfs"):
        return "It is a pointer of Git LFS. Run `git lfs pull` to get the model."
    if start.startswith((b"\x1f\x8b", b"PK\x03\x04", b"\x28\xb5\x2f\xfd")):
        return "It is compressed. Unpack it, and give the .bin or .ftz file."
    if start.lstrip().startswith(b"<"):
        return "It is a web page. Use the link that downloads the .bin or .ftz file itself."
    return "Give a .bin or .ftz file."


def _read_labels(reader: _Reader, count: int) -> list[Label]:
    labels = []
    for _ in range(count):
        entry = reader.match(_LABEL_ENTRY)
        labels.append(Label(entry["text"].decode(errors="replace"), int.from_bytes(entry["count"], "little")))
    total = sum(label.frequency for label in labels)
    reader.require(total < UNFILLED_COUNT, "the counts of its labels are impossible")
    return labels


def _read_kept_buckets(reader: _Reader, count: int, buckets: int) -> NDArray[np.int32]:
    pairs = reader.array(np.int32, count, 2, "list of buckets")
    kept, places = np.sort(pairs, axis=0).T
    are_distinct = np.all(kept[1:] != kept[:-1]) and np.array_equal(places, np.arange(count))
    are_in_range = np.all((kept >= 0) & (kept < buckets))
    reader.require(are_distinct and are_in_range, "its list of buckets is damaged")
    return pairs


def _read_matrix(reader: _Reader, is_quantised: bool, rows: int, dimensions: int, part: str) -> Matrix:
    has_norms = is_quantised and reader.flag(part)
    reader.require(reader.numbers("qq", part) == (rows, dimensions), f"its {part} has the wrong size")
    if not is_quantised:
        onward = reader.content[reader.position :]
        return DenseMatrix(reader.array(np.float32, rows, dimensions, part), onward)

    reader.limit(4 * rows * dimensions, MAX_UNPACKED_BYTES, f"bytes in its unpacked {part}")
    (code_count,) = reader.numbers("I", part)
    codes = np.frombuffer(reader.take(code_count, part), np.uint8)
    centroids = _read_centroids(reader, dimensions, part)
    reader.require(code_count == rows * len(centroids), f"its {part} has the wrong number of codes")
    if has_norms:
        norm_codes = np.frombuffer(reader.take(rows, part), np.uint8)
        norm_centroids = _read_centroids(reader, 1, part)[0].ravel()
    else:
        norm_codes = np.zeros(rows, np.uint8)
        norm_centroids = np.ones(1, np.float32)
    return QuantisedMatrix(codes.reshape(rows, len(centroids)), centroids, norm_codes, norm_centroids)


def _read_centroids(reader: _Reader, dimensions: int, part: str) -> list[Singles]:
    """Read a product quantiser. All its parts but the last have the same width."""
    stated_dimensions, part_count, width, last_width = reader.numbers("4i", part)
    is_sound = 0 < last_width <= width and (part_count - 1) * width + last_width == dimensions
    reader.require(is_sound and stated_dimensions == dimensions, f"the quantiser of its {part} is damaged")
    widths = [width] * (part_count - 1) + [last_width]
    return [reader.array(np.float32, _CENTROIDS, one_width, part) for one_width in widths]
