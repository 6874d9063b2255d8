"""Keeps the rows whose columns meet a condition."""

import functools
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...corpus.shards import SCHEMA
from ...errors import UsageError
from ...text.kernel import Mask
from ...text.texts import valid_rows
from ..core import Batch, PageStep, Reason, Step
from ..core.batch import Strings
from ..core.column_paths import check_path, values_at
from .parsing import parse
from .syntax import Condition, Field, Logic, Test, tests_in
from .values import MismatchError, compare, contains, numbers_in

_MAX_DETAIL_CHARS = 200


class KeepIf(PageStep):
    """Keep only the rows whose columns meet a condition, such as `quality >= 0.8 and lang in ('en', 'de')`.

    The condition is never run as Python. As in SQL, a comparison with a missing value is neither true nor
    false, and such a row is dropped. NaN counts as missing, and so does a string that is compared with a
    number and is none.
    """

    condition: str = ""
    """Comparisons of columns with values or with each other, joined by `and`, `or` and `not`."""

    main_setting = "condition"
    reasons = (
        Reason("failed_condition", "condition not met", detail="Failed test"),
        Reason("missing_value", "value missing or unreadable", detail="Column"),
    )

    @functools.cached_property
    def _parsed(self) -> Condition:
        return parse(self.condition)

    @property
    def _tests(self) -> list[Test]:
        return list(tests_in(self._parsed)) if self.condition else []

    @property
    def _fields(self) -> list[Field]:
        return list(dict.fromkeys(field for test in self._tests for field in test.fields))

    def apply(self, pages: Batch) -> Batch:
        evaluation = _Evaluation({field: values_at(pages, field.path) for field in self._fields}, len(pages))
        for field in self._fields_compared_with_numbers():
            pages.record_scores(field.name, numbers_in(evaluation.values[field]))
        result = evaluation.result(self._parsed)
        is_false = _is(result, False)
        is_unknown = ~valid_rows(result)
        pages = pages.drop(is_false, "failed_condition", evaluation.failed_tests(self._parsed))
        missing = evaluation.missing_columns(self._parsed)
        return pages.drop(is_unknown[~is_false], "missing_value", missing[~is_false])

    def _fields_compared_with_numbers(self) -> list[Field]:
        tests = [
            test
            for test in self._tests
            if test.operator[0] in "<>"
            or any(type(side) in (int, float) for side in (test.left, *test.right))
        ]
        fields = [field for test in tests for field in test.fields if field.name not in SCHEMA.names]
        return list(dict.fromkeys(fields))

    def all_needed_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(field.path[0] for field in self._fields))

    def check_column_types(self, types: Mapping[str, pa.DataType]) -> None:
        for field in self._fields:
            check_path(field.path, types, self.name)

    def values_seen(self, page: Batch) -> dict[str, object]:
        fields = [field for field in self._fields if field.path[0] in page.carried]
        return {field.name: _shown(values_at(page, field.path)) for field in fields}

    def in_context(self, earlier: Sequence[Step], later: Sequence[Step]) -> Self:
        """Refuse a mistake in the condition as soon as the recipe is loaded."""
        self.all_needed_columns()
        return self

    def missing_main_setting(self) -> UsageError:
        return UsageError("The step keep_if needs a condition. Add one, as in --set 'keep_if=quality>=0.8'.")


class _Evaluation:
    """Works out a condition and its parts for one batch."""

    def __init__(self, values: dict[Field, pa.Array], size: int) -> None:
        self.values = values
        self.size = size
        self._results: dict[int, pa.Array] = {}

    def result(self, condition: Condition) -> pa.Array:
        if id(condition) not in self._results:
            is_test = isinstance(condition, Test)
            self._results[id(condition)] = self._test(condition) if is_test else self._logic(condition)
        return self._results[id(condition)]

    def _logic(self, logic: Condition) -> pa.Array:
        assert isinstance(logic, Logic)
        parts = list(map(self.result, logic.parts))
        if logic.operator == "not":
            return pc.invert(parts[0])
        return functools.reduce(pc.and_kleene if logic.operator == "and" else pc.or_kleene, parts)

    def _test(self, test: Condition) -> pa.Array:
        assert isinstance(test, Test)
        sides = (test.left, *test.right)
        left, *right = (self.values[side] if isinstance(side, Field) else side for side in sides)
        try:
            if test.operator == "is null":
                return pc.is_null(left)
            if test.operator == "in":
                return contains(right[0], left)
            operator = "==" if test.operator == "among" else test.operator
            return functools.reduce(pc.or_kleene, (compare(left, operator, other) for other in right))
        except MismatchError, IndexError, pa.ArrowException:
            types = " and ".join(f"{field.name} is {self.values[field].type}" for field in test.fields)
            raise UsageError(
                f"keep_if cannot work out {test.source!r:.200}, since {types:.300}. Compare like with like, "
                "write a date as 2020-01-31, and look into a list with `in`."
            ) from None

    def failed_tests(self, condition: Condition) -> Strings:
        """Return, for each row that fails the condition, the first part of it that is false."""
        sources = np.full(self.size, condition.source[:_MAX_DETAIL_CHARS], np.object_)
        if isinstance(condition, Logic) and condition.operator == "and":
            for part in reversed(condition.parts):
                sources = np.where(_is(self.result(part), False), self.failed_tests(part), sources)
        return sources

    def missing_columns(self, condition: Condition) -> Strings:
        """Return, for each row with no result, the columns of the first test that has none."""
        if isinstance(condition, Test):
            return np.full(self.size, " or ".join(field.name for field in condition.fields), np.object_)
        names = np.full(self.size, "", np.object_)
        for part in reversed(condition.parts):
            names = np.where(valid_rows(self.result(part)), names, self.missing_columns(part))
        return names


def _is(result: pa.Array, wanted: bool) -> Mask:
    rows: Mask = result.fill_null(not wanted).to_numpy(zero_copy_only=False) == wanted
    return rows


def _shown(values: pa.Array) -> object:
    """Return the one value. Arrow spells a float32 or a date as the user would."""
    is_spelled = pa.types.is_floating(values.type) or pa.types.is_temporal(values.type)
    return (values.cast(pa.string()) if is_spelled else values)[0].as_py()
