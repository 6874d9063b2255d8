"""What the steps that deduplicate have in common."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, ClassVar, Self

import numpy as np
import pyarrow as pa
from msgspec import Meta

from ..corpus.shards import SCHEMA
from ..errors import UsageError
from ..inputs.lists import is_crawl_id
from ..text.kernel import Words
from ..text.texts import arrow_numbers
from .core import Batch, CorpusStep, Duplicates, Phrase, Step
from .core.column_paths import ColumnPath, check_path, path_of
from .core.step import FrozenPages

InputPaths = Annotated[tuple[Phrase, ...], Meta(description="a list of inputs")]


class DedupStep(CorpusStep, kw_only=True):
    """A step that removes repeats, also those of a frozen corpus."""

    against: InputPaths = ()
    """A frozen corpus: any inputs that `build` reads. Its pages beat all others, and are never written or
    changed. They are compared as they are, without the recipe's earlier steps."""
    against_text_field: Phrase | None = None
    """The column of the frozen corpus that holds the text. By default the recipe's `text_field`, or `text`
    if c4forge built it."""

    @property
    def frozen(self) -> FrozenPages | None:
        if not self.against:
            return None
        return FrozenPages(self.against, self.against_text_field, self.compared_columns())

    def compared_columns(self) -> tuple[str, ...]:
        """Return the columns from which the hashes of its keys come."""
        return ()

    def frozen_without_keys(self) -> UsageError:
        return UsageError(
            f"Nothing in {self.name}.against could ever match: its pages lack what {self.name} compares, "
            "or are too short. Check the column and against_text_field. For short test items, use "
            "decontaminate."
        )

    def with_paths(self, convert: Callable[[str], str]) -> Self:
        against = tuple(name if is_crawl_id(name) else convert(name) for name in self.against)
        return super().with_paths(convert).replace(against=against)


class PageDedupStep(DedupStep, kw_only=True):
    """A step that keeps one page of each set of duplicates, and drops the others whole."""

    keep: Phrase | None = None
    """A column of numbers or dates, such as `timestamp` or `meta.score`. The copy with the highest value
    stays, and one with no value comes last. A tie, and by default every choice, goes to the URL with the
    lowest MD5."""
    keep_lowest: bool = False
    """Whether the copy with the lowest value stays instead, such as the oldest."""
    count_column: Phrase | None = None
    """The name of a column to add. It holds the number of pages that each kept page stands for, itself
    included, so it is 1 for a page with no copy. Pages that earlier steps dropped do not count."""

    drop_reason: ClassVar[str]

    def ranks(self, pages: Batch) -> Words:
        """Return a row of words for each page. The page with the lowest is kept."""
        if not self.keep:
            return pages.url_ranks[:, np.newaxis]
        from .value_ranks import ranks_by_value  # Other builds need not load Arrow's compute functions.

        by_value = ranks_by_value(pages, path_of(self.keep), self.keep_lowest, f"{self.name}.keep")
        return np.column_stack([by_value, pages.url_ranks])

    def apply(self, pages: Batch, duplicates: Duplicates) -> Batch:
        if self.count_column:
            pages = pages.with_column(self.count_column, arrow_numbers(duplicates.copies, pa.int64()))
        return pages.drop_duplicates(duplicates, self.drop_reason)

    @property
    def counts_copies(self) -> bool:
        return bool(self.count_column)

    def column_paths(self) -> list[ColumnPath]:
        """Return the columns that it reads, with the way into each."""
        return [path_of(self.keep)] if self.keep else []

    def all_needed_columns(self) -> tuple[str, ...]:
        return tuple(path[0] for path in self.column_paths())

    def all_added_columns(self) -> tuple[str, ...]:
        return (self.count_column,) if self.count_column else ()

    def added_column_types(self) -> dict[str, pa.DataType]:
        return dict.fromkeys(self.all_added_columns(), pa.int64())

    def check_column_types(self, types: Mapping[str, pa.DataType]) -> None:
        for path in self.column_paths():
            check_path(path, types, self.name)

    def in_context(self, earlier: Sequence[Step], later: Sequence[Step]) -> Self:
        for step in earlier:
            if (
                self.count_column
                and isinstance(step, PageDedupStep)
                and step.count_column == self.count_column
            ):
                raise UsageError(
                    f"{step.name} and {self.name} both have the count_column {self.count_column!r}, so the "
                    "second count would replace the first. Give each step its own, as in "
                    f"--set {step.name}.count_column=copies --set {self.name}.count_column=similar."
                )
        return self

    def check(self) -> None:
        if self.keep_lowest and not self.keep:
            raise UsageError(f"{self.name}.keep_lowest needs a column. Add --set {self.name}.keep=COLUMN.")
        if self.count_column and self.count_column.lower() in SCHEMA.names:
            raise UsageError(
                f"{self.name}.count_column cannot be {self.count_column!r}, which is one of the corpus's own "
                "columns. Choose a new name, such as copies."
            )
