"""Writes fastText models with random weights, of any shape, for the tests, the fuzzer and the benchmark."""

import collections
import contextlib
import dataclasses
import io
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any, BinaryIO
from unittest import mock

import numpy as np
from numpy.typing import NDArray

from c4forge.pipelines.steps.fasttext.file_format import Loss
from c4forge.pipelines.storage.mapped_arrays import Arrays

_ROWS_AT_ONCE = 10_000


@dataclasses.dataclass(frozen=True)
class RandomModel:
    words: Sequence[str] = ("</s>", "the", "river", "né", "中文")
    labels: Sequence[str] = ("__label__good", "__label__bad")
    loss: Loss = Loss.SOFTMAX
    dimensions: int = 10
    buckets: int = 1000
    min_chars: int = 0
    max_chars: int = 0
    max_words: int = 2
    # The width of a quantiser's parts, or zero for a `.bin`. The three settings after it need a quantiser.
    part_width: int = 0
    has_norms: bool = False
    is_output_quantised: bool = False
    # The share of the buckets that pruning leaves, or None for a model that is not pruned.
    kept_share: float | None = None
    version: int = 12
    seed: int = 0

    def content(self) -> bytes:
        file = io.BytesIO()
        self.write(file)
        return file.getvalue()

    def write(self, file: BinaryIO) -> None:
        rng = np.random.default_rng(self.seed)
        file.write(struct.pack("<ii", 793712314, self.version))
        file.write(struct.pack("<6i", self.dimensions, 5, 5, 1, 5, self.max_words))
        file.write(struct.pack("<6id", self.loss, 3, self.buckets, self.min_chars, self.max_chars, 100, 1e-4))
        input_rows = self._write_dictionary(file, rng)
        is_quantised = self.part_width > 0
        self._write_matrix(file, rng, input_rows, is_quantised)
        self._write_matrix(file, rng, len(self.labels), is_quantised and self.is_output_quantised)

    def _write_dictionary(self, file: BinaryIO, rng: np.random.Generator) -> int:
        """Write the words, the labels and the buckets that are kept. Return the rows that they need."""
        is_pruned = self.part_width > 0 and self.kept_share is not None
        kept_count = int(self.buckets * (self.kept_share or 0)) if is_pruned else -1
        sizes = (len(self.words) + len(self.labels), len(self.words), len(self.labels), 1000, kept_count)
        file.write(struct.pack("<iiiqq", *sizes))
        for kind, entries in enumerate((self.words, self.labels)):
            counts = np.sort(rng.integers(1, 20, len(entries)))[::-1].tolist()
            for entry, count in zip(entries, counts, strict=True):
                file.write(entry.encode() + struct.pack("<xqb", count, kind))
        if not is_pruned:
            return len(self.words) + self.buckets
        pairs = np.column_stack([rng.permutation(self.buckets)[:kept_count], rng.permutation(kept_count)])
        file.write(pairs.astype("<i4").tobytes())
        return len(self.words) + kept_count

    def _write_matrix(self, file: BinaryIO, rng: np.random.Generator, rows: int, is_quantised: bool) -> None:
        if not is_quantised:
            file.write(struct.pack("<?qq", False, rows, self.dimensions))
            for start in range(0, rows, _ROWS_AT_ONCE):
                file.write(_weights(rng, min(_ROWS_AT_ONCE, rows - start) * self.dimensions))
            return
        parts = -(-self.dimensions // self.part_width)
        last_width = self.dimensions - (parts - 1) * self.part_width
        file.write(struct.pack("<??qqi", True, self.has_norms, rows, self.dimensions, rows * parts))
        file.write(rng.bytes(rows * parts))
        file.write(struct.pack("<4i", self.dimensions, parts, self.part_width, last_width))
        file.write(_weights(rng, 256 * self.dimensions))
        if self.has_norms:
            file.write(rng.bytes(rows) + struct.pack("<4i", 1, 1, 1, 1) + _weights(rng, 256))


def _weights(rng: np.random.Generator, count: int) -> bytes:
    """Return weights that are large enough to give probabilities near 0 and 1 too."""
    return (4 * rng.random(count, np.float32) - 2).tobytes()


@contextlib.contextmanager
def tables_in_memory() -> Iterator[None]:
    """Keep the tables of throwaway models out of the cache, where they would push out useful ones."""
    with mock.patch("c4forge.pipelines.steps.fasttext.model.mapped_arrays", _arrays_in_memory):
        yield


class _ListWriter:
    def __init__(self) -> None:
        self.pieces: dict[str, list[NDArray[Any]]] = collections.defaultdict(list)

    def append(self, name: str, values: NDArray[Any]) -> None:
        self.pieces[name].append(values)


def _arrays_in_memory(_kind: str, _version: object, build: Callable[[Any], None]) -> Arrays:
    writer = _ListWriter()
    build(writer)
    joined = {name: np.concatenate(pieces) for name, pieces in writer.pieces.items()}
    return {name: np.frombuffer(array.tobytes(), array.dtype) for name, array in joined.items()}


def library_probabilities(library_model: Any, texts: Sequence[str]) -> NDArray[np.float64]:
    """Return what fastText itself gives each text, with a column for each label."""
    columns = {label: column for column, label in enumerate(library_model.labels)}
    probabilities = np.zeros((len(texts), len(columns)))
    for row, text in enumerate(texts):
        labels, scores = library_model.predict(text.replace("\n", " "), k=-1)
        probabilities[row, [columns[label] for label in labels]] = scores
    return probabilities
