"""Cuts the repeats from a shard's files, runs the last rules and writes the shard."""

import dataclasses
import json
import pickle
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..corpus.shards import SCHEMA, shard_path, write_shard
from ..dedup.keys import Rows
from ..dedup.repeats import cut_runs
from ..dedup.winners import merge_losers
from ..fates import Fate, Verdict
from ..job import Job, Task
from ..recipe import Recipe
from ..rules.filters import filter_pages
from ..rules.language import judge_english, language_names
from ..rules.urls import is_validation
from ..text.kernel import Ints
from ..text.texts import Texts, arrow_numbers, numpy_numbers
from . import Mail
from .key import is_newest, losers_among, staged_losers
from .messages import Inbox
from .scan import StagedScan
from .staging import Marker, write_batches

# Counted by "group/name". Counts travel as data, so a step that is run again adds nothing.
Tally = Counter[str]


def validation_name(shard: int) -> str:
    return f"{shard}.validation"


def run(shard: int, messages: list[bytes]) -> Mail:
    inbox = Inbox(messages)
    tasks = inbox.tasks()
    job = tasks[0].job
    path = shard_path("train", shard, job.shards)
    marker = Marker(job.staging, f"{shard}.json", {path: job.pending, validation_name(shard): job.staging})
    if not marker.read():
        marker.write(_write(job, shard, tasks, inbox))
    return [(0, pickle.dumps((shard, job, json.dumps(marker.read()))))]


def _write(job: Job, shard: int, tasks: list[Task], inbox: Inbox) -> dict[str, object]:
    tally: Tally = Counter()
    inputs = []
    with (
        write_shard(job.pending, shard_path("train", shard, job.shards)) as train,
        write_batches(job.staging, validation_name(shard), SCHEMA) as hold_out,
    ):
        for task in tasks:
            summary = StagedScan(task).marker.read()
            inputs.append(summary["input"])
            tally.update({f"notes/{name}": count for name, count in summary["notes"].items()})
            for documents in _documents(task, inbox.losers(task.number), tally):
                held = is_validation(documents["url"].to_pylist(), job.recipe)
                if held.any():
                    hold_out(_take(documents, np.flatnonzero(held)))
                    documents = _take(documents, np.flatnonzero(~held))
                train.add(documents)
    return {"shard": dataclasses.asdict(train.record()), "inputs": inputs, "tally": tally}


def _documents(task: Task, repeated_elsewhere: Rows, tally: Tally) -> Iterator[pa.RecordBatch]:
    scan, recipe = StagedScan(task), task.job.recipe
    recaptured, repeated_here = staged_losers(task)
    repeats = merge_losers(repeated_here, repeated_elsewhere)
    ledger = scan.ledger().copy()
    ledger["fate"][recaptured["page"]], ledger["lines"][recaptured["page"]] = Fate.OLDER_CAPTURE, 0
    for survivors in scan.survivors():
        pages = numpy_numbers(survivors["page"])
        rows, cuts = np.flatnonzero(is_newest(pages, recaptured)), losers_among(pages, repeats)
        pages, texts = pages[rows], Texts.from_arrow(survivors["text"]).take(rows)
        texts, fates, details = _last_rules(texts, np.searchsorted(pages, cuts["page"]), cuts, recipe, tally)
        ledger["fate"][pages], ledger["detail"][pages] = fates, details
        kept = np.flatnonzero(fates == Fate.KEPT)
        texts, facts = texts.take(kept), _take(survivors.select(SCHEMA.names[1:]), rows[kept])
        tally["text_bytes/written"] += texts.bytes
        yield pa.RecordBatch.from_arrays([texts.to_arrow(), *facts.columns], schema=SCHEMA)
    _count(ledger, tally)


def _last_rules(
    texts: Texts, owners: Ints, cuts: Rows, recipe: Recipe, tally: Tally
) -> tuple[Texts, Ints, Ints]:
    """The texts without their repeats, their fates, and the details of those."""
    fates, details, lost = (np.zeros(texts.size, np.int64) for _ in range(3))
    if recipe.dedup != "none":
        texts, sentences, lost = cut_runs(texts, owners, cuts["position"].astype(np.int64), recipe)
        fates[sentences < recipe.min_sentences] = Fate.TOO_SHORT_AFTER_DEDUP
        tally[f"cut_as_repeats/{recipe.dedup}"] += int(lost.sum())
    if not recipe.filter_before_dedup:
        return texts, fates, filter_pages(texts, fates, recipe)
    changed = np.flatnonzero((lost > 0) & (fates == Fate.KEPT))
    passed, details[changed] = judge_english(texts.take(changed), recipe)
    fates[changed[~passed]] = Fate.NOT_ENGLISH_AFTER_DEDUP
    return texts, fates, details


def _take(batch: pa.RecordBatch, rows: Ints) -> pa.RecordBatch:
    return batch.take(arrow_numbers(rows, pa.int64()))


def _count(ledger: Rows, tally: Tally) -> None:
    pages = np.bincount(ledger["fate"], minlength=len(Fate))
    sizes = np.bincount(ledger["fate"], ledger["bytes"], len(Fate))
    for fate in Fate:
        tally[f"pages/{fate.name.lower()}"] += int(pages[fate])
        tally[f"bytes_as_read/{fate.name.lower()}"] += int(sizes[fate])
    for verdict, lines in zip(Verdict, ledger["lines"].sum(axis=0).tolist(), strict=True):
        tally[f"lines/{verdict.name.lower()}"] += lines
    foreign = np.isin(ledger["fate"], [Fate.NOT_ENGLISH, Fate.NOT_ENGLISH_AFTER_DEDUP])
    for language, count in Counter(ledger["detail"][foreign].tolist()).items():
        tally[f"languages_dropped/{language_names()[language]}"] += count
