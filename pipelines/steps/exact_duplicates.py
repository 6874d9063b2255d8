"""Keeps one of each set of pages with equal text."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ..errors import UsageError
from ..inputs.columns import is_string
from ..inputs.fields import lines_of, python_values
from ..text.folding import fold
from ..text.murmur import hash_texts
from ..text.texts import Texts
from .core import Batch, Keys, Phrase, Reason, Step
from .core.column_paths import ColumnPath, path_of, values_at
from .dedup_steps import PageDedupStep


class ExactDuplicates(PageDedupStep):
    """Keep one of each set of pages with equal text, or with an equal value in another column.

    Texts are compared by a hash of 128 bits, so two different ones are in practice never taken for equal.
    """

    column: Phrase = "text"
    """What is compared, such as `doi` or `meta.title`. In any column but `text`, a null, a blank or a
    placeholder such as `N/A` equals nothing, so those pages all stay."""
    ignore_case: bool = False
    """Whether `Tide` equals `tide`."""
    ignore_spacing: bool = False
    """Whether any run of white space equals any other, and that at either end is left out."""

    main_setting = "column"
    drop_reason = "exact_duplicate"
    reasons = (Reason(drop_reason, "copy of another page"),)
    repeat_problem = "is a copy of another document"

    def keys(self, pages: Batch) -> Keys:
        keys = self._unranked_keys(pages)
        return dataclasses.replace(keys, ranks=self.ranks(pages)[keys.rows])

    def unique_keys(self, documents: Batch, later: Sequence[Step]) -> Keys | None:
        # A later step may make two values equal, as a mask does for two addresses.
        if self.column == "text":
            may_change = any(step.rewrites_text for step in later)
        else:
            name = path_of(self.column)[0]
            may_change = any(step.masks or name in step.all_added_columns() for step in (self, *later))
        return None if may_change else self._unranked_keys(documents)

    def _unranked_keys(self, pages: Batch) -> Keys:
        if self.column == "text":
            texts = pages.text
            rows = np.arange(len(pages))
        else:
            values = self._values_as_text(pages)
            rows = np.flatnonzero(values.lengths)
            texts = values.take(rows)
        hashes = hash_texts(fold(texts, self.ignore_case, self.ignore_spacing))
        return Keys(hashes, rows)

    def _values_as_text(self, pages: Batch) -> Texts:
        """Spell each value, so that 7 in one file equals "7" in another. A missing one is empty."""
        values = values_at(pages, path_of(self.column))
        if pa.types.is_nested(values.type):
            raise UsageError(
                f"exact_duplicates compares single values, and {self.column!r:.80} is {values.type!s:.200}. "
                "Name a field within it, as in meta.title, or another column."
            )
        if values.type in (pa.binary(), pa.large_binary()) or pa.types.is_fixed_size_binary(values.type):
            # Such as a digest, which would not survive being read as text.
            return Texts.of_bytes([value or b"" for value in values.to_pylist()])
        lines = lines_of(values)
        if not is_string(values.type):
            return Texts.of(lines)
        # `lines_of` knows the placeholders, but it also strips the other strings.
        return Texts.of(
            string if line else "" for string, line in zip(python_values(values), lines, strict=True)
        )

    def column_paths(self) -> list[ColumnPath]:
        compared = [] if self.column == "text" else [path_of(self.column)]
        return [*compared, *super().column_paths()]

    def compared_columns(self) -> tuple[str, ...]:
        return path_of(self.column)[:1]
