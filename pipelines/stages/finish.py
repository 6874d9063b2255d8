"""Cuts the repeats from a shard's files, runs the last rules and writes the shard."""

import dataclasses
import time
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np
import pyarrow as pa

from ..corpus.index import URL, index_path
from ..corpus.shards import REJECTED, SCHEMA, shard_path, write_extra, write_shard
from ..dedup.keys import Rows
from ..dedup.repeats import cut_runs
from ..dedup.winners import merge_losers
from ..fates import Fate
from ..job import Job, Task
from ..recipe import Recipe
from ..rules.filters import filter_pages
from ..rules.language import judge_english
from ..rules.urls import is_validation
from ..text.kernel import Ints
from ..text.texts import Texts, arrow_numbers, numpy_numbers
from . import Mail
from .account import Account, Tally
from .index import send_to_index
from .key import is_newest, losers_among, staged_losers
from .messages import Inbox
from .scan import StagedScan
from .staging import Marker, read_rows, write_batches


def validation_name(shard: int) -> str:
    return f"{shard}.validation"


def run(shard: int, messages: list[bytes]) -> Mail:
    inbox = Inbox(messages)
    tasks = inbox.tasks()
    job = tasks[0].job
    paths = [
        shard_path("train", shard, job.shards),
        *(index_path(k, shard, job.shards) for k in ("pages", "cuts")),
    ]
    paths += [shard_path("rejected", shard, job.shards)] * bool(job.settings.keep_rejected)
    staged = dict.fromkeys((validation_name(shard), f"{shard}.urls"), job.staging)
    marker = Marker(job.staging, f"{shard}.json", dict.fromkeys(paths, job.pending) | staged)
    if not (result := marker.read()):
        result = _write(job, shard, tasks, inbox, paths)
        marker.write(result)
    return send_to_index(job, shard, result, read_rows(job.staging, f"{shard}.urls", URL))


def _write(job: Job, shard: int, tasks: list[Task], inbox: Inbox, paths: list[str]) -> dict[str, Any]:
    started, account = time.perf_counter(), Account()
    with (
        write_shard(job.pending, paths[0]) as train,
        write_batches(job.staging, validation_name(shard), SCHEMA) as hold_out,
        write_shard(job.pending, paths[3], REJECTED)
        if job.settings.keep_rejected
        else nullcontext() as rejected,
    ):
        for task in tasks:
            scan = StagedScan(task)
            summary = scan.marker.read()
            ledger, hosts = scan.ledger(summary["input"]["records"])
            recaptured, repeated_here = staged_losers(task)
            repeats = merge_losers(repeated_here, inbox.losers(task.number))
            for documents in _documents(scan, ledger, recaptured, repeats, account):
                held = is_validation(documents["url"].to_pylist(), job.recipe)
                if held.any():
                    hold_out(_take(documents, np.flatnonzero(held)))
                    documents = _take(documents, np.flatnonzero(~held))
                train.add(documents)
            for batch in scan.sampled() if rejected else []:
                assert rejected
                rejected.add(_with_reasons(batch, ledger))
            account.add_file(task, summary, ledger, hosts, recaptured, repeats)
    job.staging.write(f"{shard}.urls", bytes(account.urls))
    tables = zip(paths[1:3], (account.pages, account.cuts), strict=True)
    extras = [write_extra(job.pending, path, bytes(rows), len(rows) // 16) for path, rows in tables]
    return {
        "number": shard,
        "shard": dataclasses.asdict(train.record()),
        "extras": [dataclasses.asdict(file) for file in extras + ([rejected.record()] if rejected else [])],
        "inputs": account.inputs,
        "tally": account.tally,
        "statistics": account.statistics.as_json(),
        "seconds": {**account.seconds, "finish": time.perf_counter() - started},
    }


def _documents(
    scan: StagedScan, ledger: Rows, recaptured: Rows, repeats: Rows, account: Account
) -> Iterator[pa.RecordBatch]:
    """Also writes each page's last fate into the ledger."""
    recipe, tally = scan.task.job.recipe, account.tally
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
        account.statistics.add_lengths(texts.lengths)
        yield pa.RecordBatch.from_arrays([texts.to_arrow(), *facts.columns], schema=SCHEMA)


def _with_reasons(sampled: pa.RecordBatch, ledger: Rows) -> pa.RecordBatch:
    fates = ledger["fate"][numpy_numbers(sampled["page"])] if sampled.num_rows else np.zeros(0, np.uint8)
    dropped = np.flatnonzero(fates != Fate.KEPT)
    reasons = Texts.of(Fate(fate).name.lower() for fate in fates[dropped].tolist()).to_arrow()
    return pa.RecordBatch.from_arrays([*_take(sampled, dropped).columns[:-1], reasons], schema=REJECTED)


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
