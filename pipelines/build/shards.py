"""The last pass, which writes one training shard with its index and its counts."""

import contextlib
import functools
import time
from collections.abc import Iterator, Sequence

import numpy as np

from ..corpus.layout import SPLITS, UNDETERMINED, document_path, shard_path
from ..corpus.shards import SplitWriter, rejected_schema, shard_schema, with_columns, write_shard
from ..corpus.statistics import Statistics, add_counts
from ..corpus.url_index import URL_ROW, write_urls
from ..inputs.columns import pack_types, unpack_types
from ..recipes.other_languages import estimate_dropped_languages
from ..recipes.output_columns import output_columns
from ..steps.core import Batch
from ..steps.core.arrow import to_documents
from ..steps.core.batch import Strings
from ..text.kernel import Ints
from ..text.rows import group_rows, join_rows
from ..text.texts import Texts
from .exchange import KeyExchange
from .file_statistics import statistics_of_file
from .first_pass import read_file
from .index_tables import IndexTables
from .job import Job
from .later_passes import resume_file, run_on_staged_pages
from .markers import Marker
from .packets import DuplicatePacket, ResultPacket, ResultsAndUrls, TasksAndDuplicates, UrlPacket
from .passes import tasks_with_duplicates
from .staging import FileState, read_pages, write_batches
from .tally import ShardResult, Tally, add_count, reasons_by_step
from .tasks import FileTask, FrozenTask, Layout


def validation_file(shard: int) -> str:
    """Return the name of the staged file in which a shard's held-out documents wait for the commit."""
    return f"{shard}.validation"


def write_training_shard(job: Job, packets: Sequence[TasksAndDuplicates]) -> list[ResultsAndUrls]:
    """Run the last pass on one shard's files, unless that is done already, and send on the shard's result."""
    job.prepared.install_modules()
    tasks = tasks_with_duplicates(packets)
    files = [(task, found) for task, found in tasks if isinstance(task, FileTask)]
    first_task, _ = files[0]
    layout, shard = first_task.layout, first_task.shard
    marker = Marker(layout.staging(job), f"{shard}.json", ShardResult)
    result = marker.read_if_sound()
    if not result or any(file.problem_in(layout.pending(job)) for file in result.shards + result.extras):
        with _ShardWriter(job, first_task, marker) as writer:
            for task, duplicates in files:
                writer.add_file(task, duplicates)
        result = writer.finish()
        frozen = [task for task, _ in tasks if isinstance(task, FrozenTask)]
        result.frozen_inputs = {task.number: task.summary for task in frozen if task.summary}
        marker.write(result)
    return list(_packets_for_index(job, layout, result))


def _packets_for_index(job: Job, layout: Layout, result: ShardResult) -> Iterator[ResultsAndUrls]:
    urls = np.frombuffer(layout.staging(job).read(f"{result.number}.urls"), URL_ROW)
    for part, rows in group_rows(urls, (urls["hash"] % np.uint64(layout.index_parts)).astype(np.int64)):
        yield UrlPacket(part, rows.tobytes())
    # Each part gets the layout from one shard, so that a part with no rows is written too.
    for part in range(result.number, layout.index_parts, layout.shards):
        yield ResultPacket(part, layout, [], [])
    yield ResultPacket(result.number % layout.index_parts, layout, [result], [])


def write_url_index_part(job: Job, packets: Sequence[ResultsAndUrls]) -> list[ResultPacket]:
    """Write one part of the URL index, and pass the shards' results on to the commit."""
    results = [packet for packet in packets if isinstance(packet, ResultPacket)]
    parts = [np.frombuffer(packet.rows, URL_ROW) for packet in packets if isinstance(packet, UrlPacket)]
    layout = results[0].layout
    written = write_urls(layout.pending(job), results[0].group, layout.index_parts, join_rows(URL_ROW, parts))
    shard_results = [result for packet in results for result in packet.shard_results]
    return [ResultPacket(0, layout, shard_results, [written])]


class _ShardWriter(contextlib.ExitStack):
    """Holds the open files of one training shard, and what its inputs have added up to so far."""

    def __init__(self, job: Job, first_task: FileTask, marker: Marker[ShardResult]) -> None:
        super().__init__()
        self.job = job
        self.layout = first_task.layout
        self.shard = first_task.shard
        self.columns = output_columns(job.recipe, unpack_types(first_task.columns))
        # A rejected page is as it was read, so it has nothing that a step added.
        added = job.recipe.added_columns
        self.rejected_columns = {name: kind for name, kind in self.columns.items() if name not in added}
        self.marker = marker
        self.started = time.perf_counter()
        self.reasons = reasons_by_step(job.recipe)
        self.index = IndexTables()
        self.result = ShardResult(
            number=self.shard,
            columns=pack_types(self.columns),
            shards=[],
            extras=[],
            inputs=[],
            tally=Tally.empty(job.recipe),
            statistics=Statistics.empty(len(self.reasons)),
            seconds=[0.0] * len(job.passes),
        )

    def __enter__(self) -> _ShardWriter:
        pending = self.layout.pending(self.job)
        self.train = None
        if self.shard < self.layout.training_shards:
            train = SplitWriter(
                folder=pending,
                split="train",
                number=self.shard,
                count=self.layout.training_shards,
                schema=shard_schema(self.columns),
                by_language=self.layout.has_language_shards,
            )
            self.train = self.enter_context(train)
        held_out = self.enter_context(self.marker.create(validation_file(self.shard)))
        self.hold_out = self.enter_context(write_batches(held_out))
        if self.job.keep_rejected:
            path = shard_path("rejected", self.shard, self.layout.shards)
            self.rejected = self.enter_context(
                write_shard(pending, path, rejected_schema(self.rejected_columns))
            )
        return self

    def add_file(self, task: FileTask, duplicates: list[DuplicatePacket]) -> None:
        last_pass = self.job.passes[-1]
        exchange = KeyExchange(task.source.location)
        written = _Written()
        if task.is_unread:
            state = read_file(self.job, task, exchange, functools.partial(self._write_documents, written))
        else:
            state = resume_file(self.job, last_pass, task, duplicates, exchange)
            for documents in run_on_staged_pages(self.job, last_pass, state, exchange):
                self._write_documents(written, documents)
        self.job.recipe.mask_details(state.log)
        if self.job.keep_rejected:
            self._write_rejected(state)

        document_sizes = np.concatenate(written.sizes)
        result = self.result
        result.inputs.append(state.summary.input)
        result.tally.add_file(state.log, state.read_pages["bytes"], state.summary.notes, self.reasons)
        add_count(result.tally.counts, "text_bytes", "written", int(document_sizes.sum()))
        result.statistics.merge(statistics_of_file(task.number, state, document_sizes, len(self.reasons)))
        languages = estimate_dropped_languages(
            self.job.recipe, state.log, state.page_count, state.summary.excerpts
        )
        add_counts(result.statistics.dropped_languages, languages)
        for number, seconds in enumerate(state.summary.seconds):
            result.seconds[number] += seconds
        self.index.add_file(task.number, state, written.paths(state.page_count))

    def _write_documents(self, written: _Written, documents: Batch) -> None:
        splits = documents.shard_keys.get("split", np.full(len(documents), "train"))
        # Where only some inputs are known by language, the others need a shard of their own too.
        no_language = UNDETERMINED if self.layout.has_language_shards else ""
        for split in SPLITS:
            chosen = documents.subset(np.flatnonzero(splits == split))
            if not len(chosen):
                continue
            languages = chosen.shard_keys.get("language", np.full(len(chosen), no_language))
            self._note_places(chosen, split, languages, written)
            rows = to_documents(chosen, self.columns)
            if split == "train":
                assert self.train
                self.train.add(rows, languages)
            else:
                self.hold_out(rows.append_column("language", Texts.of(languages.tolist()).to_arrow()))

    def _note_places(self, documents: Batch, split: str, languages: Strings, written: _Written) -> None:
        written.sizes.append(documents.text.lengths)
        shards = self.layout.training_shards if split == "train" else self.layout.shards
        for language in set(languages.tolist()):
            numbers = documents.numbers[languages == language]
            written.add(numbers, document_path(split, self.shard, shards, language))
            if language:
                add_count(self.result.tally.counts, "languages_kept", language, len(numbers))

    def _write_rejected(self, state: FileState) -> None:
        label_of_page = state.log.drop_labels(state.page_count)
        reasons = Texts.of(label.kind for label in state.log.labels)
        for sampled in read_pages(self.job, state, state.summary.sample_file):
            dropped = sampled.subset(np.flatnonzero(label_of_page[sampled.numbers] >= 0))
            rows = to_documents(self.job.recipe.mask_pages(dropped), self.rejected_columns)
            reason_column = reasons.take(label_of_page[dropped.numbers]).to_arrow()
            self.rejected.add(with_columns(rows, {"reason": reason_column}))

    def finish(self) -> ShardResult:
        """Write the index and return the result. The shard's own files must be closed by now."""
        pending = self.layout.pending(self.job)
        with self.marker.create(f"{self.shard}.urls") as file:
            file.write(self.index.urls().tobytes())
        result = self.result
        result.shards = self.train.records() if self.train else []
        result.extras += self.index.write(pending, self.shard, self.layout.shards)
        if self.job.keep_rejected:
            result.extras.append(self.rejected.record())
        result.statistics.trim()
        result.seconds[-1] = time.perf_counter() - self.started
        return result


class _Written:
    """The size of each document of a file, and the shard that it was written to."""

    def __init__(self) -> None:
        self.sizes = [np.zeros(0, np.int64)]
        self._pages_by_path: dict[str, list[Ints]] = {}

    def add(self, pages: Ints, path: str) -> None:
        self._pages_by_path.setdefault(path, []).append(pages)

    def paths(self, page_count: int) -> Texts:
        """Return a path for each page, which is empty for a dropped one."""
        path_numbers = np.zeros(page_count, np.int64)
        for number, parts in enumerate(self._pages_by_path.values(), start=1):
            path_numbers[np.concatenate(parts)] = number
        return Texts.of(["", *self._pages_by_path]).take(path_numbers)
