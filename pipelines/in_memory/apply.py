"""A recipe as one Python call on data in memory."""

from typing import Any

import numpy as np
import pyarrow as pa

from ..build.columns import ColumnsSeen
from ..build.tally import Tally, reasons_by_step, refuse_steps_without_urls, step_records
from ..corpus.manifest import StepRecord
from ..corpus.shards import with_columns
from ..inputs.columns import ColumnTypes, take_rows
from ..recipes.loading import RecipeLike, load_recipe
from ..recipes.other_languages import Excerpts, estimate_dropped_languages, remarks_on_language
from ..recipes.output_columns import check_column_types, check_named_columns, output_columns
from ..recipes.prepared import prepare_recipe
from ..recipes.recipe import Recipe
from ..steps.core import Batch
from ..steps.core.arrow import to_documents
from ..text.kernel import Ints
from ..text.texts import Texts
from .result import RecipeResult
from .run import LOCATION, Progress, Run
from .tables import table_of


def apply_recipe(data: Any, recipe: RecipeLike = "c4") -> RecipeResult:
    """Run a recipe, or a list of steps, on data in memory. It gives the rows that a build would.

    The data is a list of strings, dictionaries or `Page`s, an Arrow table, a data frame or a
    `datasets.Dataset`. It is never changed.
    """
    prepared = prepare_recipe(load_recipe(recipe))
    prepared.install_modules()
    run = Run.of_table(prepared.recipe, table_of(data, prepared.recipe.text_field))
    _check_columns(run)
    run.apply_steps()

    kept = [batch.remaining for batch in run.batches]
    dropped = [part for batch in run.batches for part in batch.dropped]
    kept_columns = _columns_of(run.recipe, kept)
    kept_rows = np.concatenate([pages.numbers for pages in kept])
    steps = _step_records(run)
    refuse_steps_without_urls(run.recipe, steps, run.notes, LOCATION.lower())
    return RecipeResult(
        kept=pa.Table.from_batches([_kept_rows(run.recipe, pages, kept_columns) for pages in kept]),
        dropped=_dropped_table(run, _columns_of(run.recipe, [*kept, *dropped])),
        kept_rows=kept_rows,
        dropped_rows=np.delete(np.arange(steps[0].pages_in), kept_rows),
        steps=steps,
        held_out=sum(int(np.sum(pages.shard_keys.get("split") == "validation")) for pages in kept),
        remarks=_remarks(run, steps),
    )


def _check_columns(run: Run) -> None:
    read = [name for batch in run.batches for name in batch.as_read.carried]
    check_named_columns(run.recipe, list(dict.fromkeys(read)), shard_keys=[])
    check_column_types(run.recipe, _columns_of(run.recipe, [batch.as_read for batch in run.batches]))


def _step_records(run: Run) -> list[StepRecord]:
    sizes = np.concatenate([batch.as_read.text.lengths for batch in run.batches])
    tally = Tally.empty(run.recipe)
    tally.add_file(run.log, sizes, run.notes, reasons_by_step(run.recipe))
    return step_records(run.recipe, tally, pages_in=len(sizes))


def _remarks(run: Run, steps: list[StepRecord]) -> list[str]:
    excerpts = Excerpts()
    for batch in run.batches:
        excerpts.add(batch.as_read)
    dropped = estimate_dropped_languages(run.recipe, run.log, steps[0].pages_in, excerpts.by_page)
    return run.recipe.remarks_of_steps(steps) + remarks_on_language(run.recipe, steps, dropped)


def _columns_of(recipe: Recipe, batches: list[Batch]) -> ColumnTypes:
    seen = ColumnsSeen(LOCATION.lower(), recipe.added_columns)
    for pages in batches:
        seen.add(pages)
    return output_columns(recipe, seen.types)


def _kept_rows(recipe: Recipe, pages: Batch, columns: ColumnTypes) -> pa.RecordBatch:
    keys = [key for key in ("split", "language") if recipe.sets(key) and not _is_stored(key, recipe)]
    # A batch that lost all its pages has not reached the step that sets a key.
    values = {key: Texts.of(map(str, pages.shard_keys.get(key, []))).to_arrow() for key in keys}
    return with_columns(to_documents(pages, columns), values)


def _is_stored(shard_key: str, recipe: Recipe) -> bool:
    """Say whether the last step that sets a key, or a column of that name, sets both."""
    for step in reversed(recipe.steps):
        sets_key = shard_key in step.sets_shard_keys
        sets_column = shard_key in step.all_added_columns()
        if sets_key or sets_column:
            return sets_key and sets_column
    return False


def _dropped_table(run: Run, columns: ColumnTypes) -> pa.Table:
    page_count = sum(len(batch.as_read) for batch in run.batches)
    label_of_page = run.log.drop_labels(page_count)
    step_names = run.recipe.step_names
    words_of_labels = {
        "step": Texts.of(step_names[label.step] for label in run.log.labels),
        "reason": Texts.of(label.kind for label in run.log.labels),
        "detail": Texts.of(label.detail for label in run.log.labels),
    }
    batches = []
    for batch in run.batches:
        numbers, rows = _dropped_in_order(run.recipe, batch, columns)
        why = {name: words.take(label_of_page[numbers]).to_arrow() for name, words in words_of_labels.items()}
        batches.append(with_columns(rows, why))
    return pa.Table.from_batches(batches)


def _dropped_in_order(recipe: Recipe, batch: Progress, columns: ColumnTypes) -> tuple[Ints, pa.RecordBatch]:
    """Return the numbers and the rows of a batch's dropped pages, masked as the recipe says."""
    parts = batch.dropped or [batch.remaining.subset(np.zeros(0, np.int64))]
    numbers = np.concatenate([pages.numbers for pages in parts])
    rows = pa.concat_batches([to_documents(recipe.mask_pages(pages), columns) for pages in parts])
    order = np.argsort(numbers)
    in_order = [take_rows(column, order) for column in rows.columns]
    return numbers[order], pa.RecordBatch.from_arrays(in_order, schema=rows.schema)
