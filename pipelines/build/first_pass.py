"""The first pass over a file, which reads it."""

import contextlib
import dataclasses
from collections import Counter
from collections.abc import Callable

import numpy as np

from .. import progress
from ..errors import MissingExtraError
from ..inputs.reader import columns_in_advance, read_records, summarize
from ..inputs.records import ReadLog, Records
from ..inputs.source import Source
from ..recipes.other_languages import Excerpts
from ..steps.core import Batch
from ..steps.core.page_log import PageLog
from ..steps.core.run import run_steps
from ..text.rows import Rows, join_rows, make_rows
from ..text.texts import Texts
from ..text.urls import hosts_of
from .columns import ColumnsSeen
from .exchange import KeyExchange
from .job import Job
from .staging import READ_PAGE, FileState, FileSummary, StagedPass
from .tasks import FileTask

Sink = Callable[[Batch], None]


def stage_file(job: Job, task: FileTask, staged: StagedPass, exchange: KeyExchange) -> FileState:
    """Read a file, and stage the pages that remain after the first pass."""
    with contextlib.ExitStack() as files:
        stage = files.enter_context(staged.write_pages(staged.pages_file))
        set_aside = files.enter_context(staged.write_pages(staged.sample_file)) if job.keep_rejected else None
        state = read_file(job, task, exchange, stage, set_aside)
    state.summary.pages_file = staged.pages_file
    state.summary.sample_file = staged.sample_file
    return state


def read_file(
    job: Job, task: FileTask, exchange: KeyExchange, keep: Sink, set_aside: Sink | None = None
) -> FileState:
    """Run the first pass's steps on each batch of the file, and hand the pages that remain to `keep`."""
    recipe = job.recipe
    steps = job.passes[0].steps
    read_log = ReadLog()
    meter = progress.FileMeter(lambda: read_log.inflated_bytes)
    seen = _PagesSeen()
    columns = ColumnsSeen(task.source.location, recipe.added_columns)
    log = PageLog()
    for records in read_records(task.source, recipe.options, read_log, meter.reach):
        read = recipe.batch_of_records(records, seen.count, log)
        usable = _in_shard_of(task.source, read.usable_pages)
        try:
            extracted = run_steps(steps[: recipe.extraction_step], usable, exchange)
        except MissingExtraError as error:
            raise MissingExtraError(f"Cannot read {task.source.location}. {error}") from None
        as_read = _with_extracted_text(read.all_pages, extracted)
        seen.add(records, as_read)
        seen.notes.update(bad_utf8=read.bad_utf8, undated=read.undated)
        if set_aside:
            set_aside(_sample(as_read, job.keep_rejected))
        remaining = run_steps(steps[recipe.extraction_step :], extracted, exchange)
        for later in recipe.steps_that_look_back(job.passes[0].last_step):
            later.step.note_text_as_read(dataclasses.replace(remaining, step=later.number))
        columns.add_cell_types(records.cell_types)
        columns.add(remaining)
        keep(remaining)
    meter.reach(task.source.weight)
    if not seen.count:
        # A table with no rows may still have columns.
        columns.types = columns_in_advance(task.source, recipe.options) or {}
        seen.column_names = dict.fromkeys(columns.types)

    summary = FileSummary(
        input=summarize(task.source, read_log),
        are_rows=seen.are_rows,
        notes=dict(seen.notes),
        columns=columns.packed(),
        read_columns=list(seen.column_names),
        excerpts=seen.excerpts.worth_staging(recipe, log),
    )
    return FileState(summary, join_rows(READ_PAGE, seen.rows), bytes(seen.hosts), log)


def _in_shard_of(source: Source, pages: Batch) -> Batch:
    """Give the pages the split and the language of their file, if it has any."""
    keys = {"split": source.split, "language": source.language}
    shard_keys = {name: np.full(len(pages), value) for name, value in keys.items() if value}
    return dataclasses.replace(pages, shard_keys=shard_keys)


class _PagesSeen:
    """Collects what the index and the statistics need of every page, kept or not."""

    def __init__(self) -> None:
        self.count = 0
        self.rows: list[Rows] = []
        self.hosts = bytearray()
        self.notes: Counter[str] = Counter()
        self.are_rows = False
        self.column_names: dict[str, None] = {}
        self.excerpts = Excerpts()

    def add(self, records: Records, pages: Batch) -> None:
        self.count += records.size
        self.are_rows = records.are_rows
        self.column_names |= dict.fromkeys(records.columns)
        self.rows.append(
            make_rows(
                READ_PAGE,
                records.size,
                url_hash=pages.url_hashes[:, 0],
                offset=records.offsets,
                skip=records.skips,
                bytes=pages.text.lengths,
            )
        )
        self.excerpts.add(pages)
        self.hosts += hosts_of(pages.normal_urls)
        if without_url := records.count_without_url():
            self.notes["no_url"] += without_url


def _with_extracted_text(all_pages: Batch, extracted: Batch) -> Batch:
    """Return every page with its text as read. A response that was not extracted has none."""
    responses = all_pages.responses
    if responses is None:
        return all_pages
    texts: list[bytes | memoryview] = [*all_pages.text.views()]
    for row in np.flatnonzero(responses.is_response):
        texts[row] = b""
    for row, text in zip(extracted.rows, extracted.text.views(), strict=True):
        texts[row] = text
    return dataclasses.replace(all_pages, text=Texts.of_bytes(texts))


def _sample(pages: Batch, share: float) -> Batch:
    """Choose by the URL's hash, since it is not yet known which pages will be dropped."""
    return pages.subset(np.flatnonzero(pages.url_hashes[:, 0] / 2**64 <= share))
