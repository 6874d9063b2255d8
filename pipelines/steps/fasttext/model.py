"""A supervised fastText model, of which all the workers on a machine share one copy in memory."""

import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...storage.downloads import LocalFile
from ...storage.mapped_arrays import ArrayWriter, map_file, mapped_arrays
from ...text.kernel import Floats, Singles
from ...text.texts import Texts
from .file_format import check_weights, parse_model
from .losses import Output, label_probabilities
from .page_vectors import page_vectors
from .rows import Rows, write_rows
from .vocabulary import LABEL_PREFIX, Vocabulary, write_vocabulary
from .words import SPECIAL_STARTS

_VALUES_AT_ONCE = 2**22


class Model:
    """Opening it runs no kernel, so that the driver can look at its labels."""

    def __init__(self, file: LocalFile, name: str) -> None:
        self._sha256 = file.sha256
        self._name = name
        self._parts = parse_model(map_file(Path(file.path)), name)
        self._are_weights_checked = False
        # Without their prefix.
        self.labels = [label.text.removeprefix(LABEL_PREFIX) for label in self._parts.labels]

    def check_weights(self) -> None:
        """Read the whole file, and refuse it if a weight is corrupt. The driver does this for all workers."""
        if not self._are_weights_checked:
            check_weights(self._parts, self._name)
            self._are_weights_checked = True

    def probabilities(self, texts: Texts) -> Singles:
        """Return a row for each text, with the probability of each label.

        They are what the library predicts once each line feed is a space, and zero where it gives none.
        """
        vocabulary, rows, output = self._tables
        vectors, row_counts = page_vectors(self._parts.shape, vocabulary, rows, texts)
        probabilities = label_probabilities(output, vectors)
        probabilities[row_counts == 0] = 0
        return probabilities

    def probabilities_in_parts(self, texts: Texts) -> Iterator[Floats]:
        """Yield the rows of `probabilities` some at a time, since a model may have very many labels."""
        step = _VALUES_AT_ONCE // max(len(self.labels), self._parts.shape.dimensions)
        for start in range(0, max(texts.size, 1), step):
            part = texts.take(np.arange(start, min(start + step, texts.size)))
            # NumPy would round a threshold to 32 bits before it compared the two.
            yield self.probabilities(part).astype(np.float64)

    @functools.cached_property
    def _tables(self) -> tuple[Vocabulary, Rows, Output]:
        parts = self._parts
        arrays = mapped_arrays("fasttext-tables", self._sha256, self._write_tables)
        return Vocabulary.of(arrays, parts.word_count), Rows.of(parts, arrays), Output.of(parts)

    def _write_tables(self, writer: ArrayWriter) -> None:
        write_vocabulary(self._parts, SPECIAL_STARTS, writer)
        write_rows(self._parts, writer)


@functools.lru_cache(8)
def open_model(file: LocalFile, name: str = "") -> Model:
    """Return the model in a file, or refuse one that is corrupt. `name` stands for its path in messages."""
    return Model(file, name or file.path)
