"""Runs every kind of step on batches that are all in memory."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..inputs.own_columns import with_named_fields
from ..inputs.records import Records
from ..inputs.rows import records_of_table
from ..recipes.recipe import Recipe
from ..steps.core import Batch, CorpusStep, Duplicates
from ..steps.core.file_answers import FileAnswers
from ..steps.core.page_log import PageLog
from ..steps.core.run import PlacedStep, run_steps
from .rounds import find_answers
from .tables import batches_of

# What messages call the input.
LOCATION = "The data"


@dataclasses.dataclass
class Progress:
    """One batch on its way through the steps."""

    as_read: Batch
    remaining: Batch
    # The pages that reading and each step dropped, with the columns that they had by then.
    dropped: list[Batch] = dataclasses.field(default_factory=list)

    def go_on_with(self, remaining: Batch) -> None:
        if len(remaining) < len(self.remaining):
            is_gone = np.isin(self.remaining.rows, remaining.rows, invert=True)
            gone = self.remaining.subset(np.flatnonzero(is_gone))
            self.dropped.append(dataclasses.replace(gone, text=self.as_read.text.take(gone.rows)))
        self.remaining = remaining


@dataclasses.dataclass
class Run:
    """Some data on its way through a recipe. All its batches share one log, as those of a file do."""

    recipe: Recipe
    log: PageLog
    batches: list[Progress] = dataclasses.field(default_factory=list)
    notes: Counter[str] = dataclasses.field(default_factory=Counter)

    @staticmethod
    def of_table(recipe: Recipe, table: pa.Table) -> Run:
        run = Run(recipe, PageLog())
        first_page = 0
        for records in with_named_fields(_records_of(table, recipe)):
            read = recipe.batch_of_records(records, first_page, run.log)
            run.notes.update(no_url=records.count_without_url(), bad_utf8=read.bad_utf8)
            run.batches.append(Progress(read.all_pages, read.all_pages))
            run.batches[-1].go_on_with(read.usable_pages)
            first_page += records.size
        return run

    @staticmethod
    def of_batch(recipe: Recipe, pages: Batch) -> Run:
        return Run(recipe, pages.log, [Progress(pages, pages)])

    def apply_steps(self) -> None:
        """Take all the batches through one step after another, so that a corpus step sees them all."""
        for placed in self.recipe.placed_steps:
            find_duplicates = functools.partial(_duplicates_of_batch, self._answers_for(placed))
            for batch in self.batches:
                batch.go_on_with(run_steps([placed], batch.remaining, find_duplicates))
        self.recipe.mask_details(self.log)

    def _answers_for(self, placed: PlacedStep) -> FileAnswers | None:
        if not isinstance(placed.step, CorpusStep):
            return None
        remaining = [batch.remaining for batch in self.batches if len(batch.remaining)]
        batches = [dataclasses.replace(pages, step=placed.number) for pages in remaining]
        return find_answers(self.recipe, placed.step, batches, LOCATION) if batches else None


def _records_of(table: pa.Table, recipe: Recipe) -> Iterator[Records]:
    for rows in batches_of(table):
        # Rows in memory are never looked up by their place.
        places = np.zeros(rows.num_rows, np.int64)
        yield records_of_table(rows, LOCATION, recipe.options, places, places)


def _duplicates_of_batch(answers: FileAnswers | None, _step: CorpusStep, pages: Batch) -> Duplicates:
    assert answers
    return answers.for_pages(pages.numbers)
