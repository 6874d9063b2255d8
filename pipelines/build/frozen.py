"""Finds and reads the frozen corpora against which steps deduplicate. They give keys, and nothing else."""

import contextlib
import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .. import progress
from ..corpus.among_inputs import without_stray_corpora
from ..corpus.publish import refuse_replacing_inputs
from ..errors import UsageError
from ..inputs.inputs import Inputs
from ..inputs.reader import read_records, summarize
from ..inputs.records import ReadLog
from ..inputs.source import Source
from ..inputs.summary import FrozenInput
from ..recipes.recipe import Recipe
from ..steps.core import CorpusStep
from ..steps.core.file_keys import KeyCollector
from ..steps.core.page_log import PageLog
from ..steps.core.run import run_steps
from ..steps.dedup_steps import DedupStep
from ..storage import Folder
from ..text.rows import Rows, make_rows

# A frozen key needs no rank, since it beats every other.
FROZEN_KEY = np.dtype([("hash", "<u8", (2,)), ("page", "<u4"), ("position", "<u4")])


class FrozenFile(NamedTuple):
    # The number of the step that compares with it.
    step: int
    source: Source


class FrozenKeys(NamedTuple):
    summary: FrozenInput
    rows: Rows


def find_frozen_files(recipe: Recipe, step: int, output: Folder | None = None) -> list[FrozenFile]:
    """Return a step's frozen files, if it has any. Each split counts, since a test set may be the point."""
    if step not in recipe.frozen_inputs:
        return []
    sieve = functools.partial(without_stray_corpora, output=output)
    with _blamed_on_setting(recipe, step):
        sources = Inputs.of(recipe.frozen_inputs[step]).find_sources(sieve, has_splits=False)
        if output:
            refuse_replacing_inputs(output, (source.location for source in sources))
    return [FrozenFile(step, source) for source in sources]


def read_frozen_keys(recipe: Recipe, file: FrozenFile) -> FrozenKeys:
    """Return the keys of a file's pages, each hash once. No step but extraction is applied to them."""
    step = recipe.placed_steps[file.step - 1].step
    assert isinstance(step, CorpusStep)
    extraction = [recipe.placed_steps[recipe.extraction_step - 1]]
    reading = recipe.replace(require_date=False)
    is_shard = bool(file.source.parent)
    options = recipe.frozen_options(file.step, is_shard)

    log = ReadLog()
    meter = progress.FileMeter(lambda: log.inflated_bytes)
    collector = KeyCollector(step, file.source.location)
    first_page = 0
    with _blamed_on_setting(recipe, file.step):
        for records in read_records(file.source, options, log, meter.reach):
            read = reading.batch_of_records(records, first_page, PageLog())
            first_page += records.size
            if len(pages := run_steps(extraction, read.usable_pages)):
                collector.add(pages)
    meter.reach(file.source.weight)

    rows = make_rows(FROZEN_KEY, 0)
    if collector.key_count:
        keys = collector.finish().originals
        rows = make_rows(
            FROZEN_KEY, len(keys), hash=keys["hash"], page=keys["page"], position=keys["position"]
        )
    read_input = summarize(file.source, log)
    summary = FrozenInput(**vars(read_input), step=file.step, is_shard=is_shard, key_count=len(rows))
    return FrozenKeys(summary, rows)


def refuse_frozen_without_keys(recipe: Recipe, summaries: Iterable[FrozenInput]) -> None:
    """Refuse a frozen corpus that has pages, of which none could match anything."""
    steps_with_pages = set()
    steps_with_keys = set()
    for file in summaries:
        if file.records or file.other_records:
            steps_with_pages.add(file.step)
        if file.key_count:
            steps_with_keys.add(file.step)
    if futile := steps_with_pages - steps_with_keys:
        step = recipe.placed_steps[min(futile) - 1].step
        assert isinstance(step, DedupStep)
        raise step.frozen_without_keys()


@contextlib.contextmanager
def _blamed_on_setting(recipe: Recipe, step: int) -> Iterator[None]:
    """Say that an error is about the frozen corpus, since it would otherwise seem to be about the input."""
    name = recipe.step_names[step]
    try:
        yield
    except UsageError as error:
        message = str(error).replace("--text-field", f"--set {name}.against_text_field=COLUMN")
        raise UsageError(f"{name}.against: {message}") from None
