"""Scores each page with a fastText classifier, as DCLM does for quality."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Self

import numpy as np
import pyarrow as pa

from ...corpus.shards import SCHEMA
from ...errors import UsageError
from ...text.texts import arrow_numbers
from ..core import Batch, Step
from ..core.settings import OneLine
from .model_step import ModelStep

# The labels of good pages in the models of `train-classifier` and of DCLM.
_DEFAULT_LABELS = ("good", "hq")


class Classifier(ModelStep):
    """Store the probability of one of a fastText model's labels in a column.

    It drops no page. To filter by the score, follow it with a step such as `keep_if=quality>=0.9`.
    """

    label: OneLine = ""
    """The label to score, with or without `__label__`. By default it is `good`, as in a model from
    `train-classifier`, or `hq`, as in DCLM's. A model that has neither, or both, needs this setting."""
    column: OneLine = ""
    """The name of the column. By default it is that of the model's file: `quality` for `quality.bin`, and
    `edu_v2` for `edu-v2.ftz`. It replaces an input's column of that name, such as an earlier score."""

    main_setting = "model"

    def apply(self, pages: Batch) -> Batch:
        label = self._scored_label()
        scores = [rows[:, label].copy() for rows in self._opened().probabilities_in_parts(pages.text)]
        return pages.with_column(self._column_name, arrow_numbers(np.concatenate(scores), pa.float64()))

    def _scored_label(self) -> int:
        if self.label:
            return self._number_of_label(self.label)
        usual = [label for label in _DEFAULT_LABELS if label in self._opened().labels]
        if len(usual) != 1:
            raise UsageError(
                f"classifier cannot tell which label of {self.model} to score. {self._list_labels()} "
                "Add --set classifier.label=LABEL."
            )
        return self._number_of_label(usual[0])

    @property
    def _column_name(self) -> str:
        """The name that is set, or else one from the file's that `keep_if` takes without quotes."""
        file_name = re.sub(r"\.(bin|ftz)$", "", PurePosixPath(self.model).name, flags=re.IGNORECASE)
        name = re.sub(r"\W+", "_", file_name)
        return self.column or (f"model_{name}" if name[:1].isdigit() else name)

    def all_added_columns(self) -> tuple[str, ...]:
        return (self._column_name,) if self.model else ()

    def added_column_types(self) -> dict[str, pa.DataType]:
        return {self._column_name: pa.float64()}

    def in_context(self, earlier: Sequence[Step], later: Sequence[Step]) -> Self:
        """Refuse a name from the model's file that would replace another column."""
        is_added_earlier = any(self._column_name in step.all_added_columns() for step in earlier)
        if self._column_name.lower() in SCHEMA.names or (is_added_earlier and not self.column):
            raise UsageError(
                f"classifier cannot store its score as {self._column_name!r:.80}, since another column has "
                "that name. Add --set classifier.column=NAME, or set `column` in the recipe."
            )
        return self

    def check(self) -> None:
        self._scored_label()
        super().check()

    def missing_main_setting(self) -> UsageError:
        return UsageError("The step classifier needs a fastText model. Add --set classifier=FILE.")
