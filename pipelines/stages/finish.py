"""Cuts the repeats from a shard's files, runs the last rules and writes the shard."""

import dataclasses
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from ..corpus.index import URL, index_path
from ..corpus.manifest import Shard
from ..corpus.shards import REJECTED, SCHEMA, SplitWriter, shard_path, take_rows, write_extra, write_shard
from ..dedup.keys import Rows
from ..dedup.repeats import cut_runs
from ..dedup.winners import merge_losers
from ..fates import Fate
from ..job import Job, Task
from ..reasons import reasons_of
from ..recipe import Recipe
from ..rules.filters import check_again, filter_pages, mask
from ..rules.urls import is_validation, normalize_urls
from ..text.kernel import Ints, Mask
from ..text.texts import Texts, arrow_numbers, numpy_numbers
from . import Mail
from .account import BEFORE_CLEANING, Account, Tally
from .dropped import losers_among, remains
from .index import send_to_index
from .key import staged_losers
from .messages import Inbox
from .scan import StagedScan
from .staging import HELD_OUT, Marker, read_rows, write_batches


def validation_name(shard: int) -> str:
    return f"{shard}.validation"


def run(shard: int, messages: list[bytes]) -> Mail:
    inbox = Inbox(messages)
    tasks = inbox.tasks()
    job = tasks[0].job
    marker = Marker(job.staging, f"{shard}.json")
    result = marker.read()
    if not result or not _are_shards_sound(job, result):
        result = _write(job, shard, tasks, inbox, marker)
        marker.write(result)
    return send_to_index(job, shard, result, read_rows(job.staging, f"{shard}.urls", URL))


def _are_shards_sound(job: Job, result: dict[str, Any]) -> bool:
    files = [Shard(**file) for file in result["shards"] + result["extras"]]
    return not any(file.problem_in(job.pending) for file in files)


def _write(job: Job, shard: int, tasks: list[Task], inbox: Inbox, marker: Marker) -> dict[str, Any]:
    started, account, rejected = time.perf_counter(), Account(), None
    with SplitWriter(job.pending, "train", shard, job.shards, bool(job.recipe.languages)) as train:
        validation = train.enter_context(marker.create(validation_name(shard)))
        hold_out = train.enter_context(write_batches(validation, HELD_OUT))
        if job.settings.keep_rejected:
            rejected = train.enter_context(
                write_shard(job.pending, shard_path("rejected", shard, job.shards), REJECTED)
            )
        for task in tasks:
            scan = StagedScan(task)
            summary = scan.marker.result()
            ledger, hosts = scan.ledger(summary["input"]["records"])
            dropped, repeated_here = staged_losers(task)
            repeats = merge_losers(repeated_here, inbox.losers(task.number))
            for documents, languages, held in _documents(scan, ledger, dropped, repeats, account):
                if held.any():
                    columns = take_rows(documents, np.flatnonzero(held)).columns
                    hold_out(
                        pa.RecordBatch.from_arrays(
                            [*columns, arrow_numbers(languages[held], pa.int64())], schema=HELD_OUT
                        )
                    )
                    documents = take_rows(documents, np.flatnonzero(~held))
                train.add(documents, languages[~held])
            if rejected:
                for batch in scan.sampled():
                    rejected.add(_with_reasons(batch, ledger, job.recipe))
            account.add_file(scan, summary, ledger, hosts, dropped, repeats)
    with marker.create(f"{shard}.urls") as urls:
        urls.write(account.urls)
    extras = [
        write_extra(job.pending, index_path(kind, shard, job.shards), bytes(rows), len(rows) // 16)
        for kind, rows in (("pages", account.pages), ("cuts", account.cuts))
    ]
    return {
        "number": shard,
        "shards": [dataclasses.asdict(file) for file in train.records()],
        "extras": [dataclasses.asdict(file) for file in extras + ([rejected.record()] if rejected else [])],
        "inputs": account.inputs,
        "tally": account.tally,
        "statistics": account.statistics.as_json(),
        "seconds": {**account.seconds, "finish": time.perf_counter() - started},
    }


def _documents(
    scan: StagedScan, ledger: Rows, dropped: Rows, repeats: Rows, account: Account
) -> Iterator[tuple[pa.RecordBatch, Ints, Mask]]:
    """Batches with their languages, and which rows are held out. Writes the last fates into the ledger."""
    recipe, tally = scan.task.job.recipe, account.tally
    ledger["fate"][dropped["page"]] = dropped["position"]
    ledger["lines"][np.isin(ledger["fate"], BEFORE_CLEANING)] = 0
    for survivors in scan.survivors():
        pages = numpy_numbers(survivors["page"])
        rows, cuts = np.flatnonzero(remains(pages, dropped)), losers_among(pages, repeats)
        pages, texts = pages[rows], Texts.from_arrow(survivors["text"]).take(rows)
        compared = normalize_urls(Texts.from_arrow(survivors["url"]).take(rows).strings(), recipe)
        details = ledger["detail"][pages].astype(np.int64)
        texts, fates = _last_rules(
            texts, compared, np.searchsorted(pages, cuts["page"]), cuts, details, recipe, tally
        )
        ledger["fate"][pages], ledger["detail"][pages] = fates, details
        kept = np.flatnonzero(fates == Fate.KEPT)
        texts, facts = texts.take(kept), take_rows(survivors.select(SCHEMA.names[1:]), rows[kept])
        tally["text_bytes/written"] += texts.bytes
        account.statistics.add_lengths(texts.lengths)
        documents = pa.RecordBatch.from_arrays([texts.to_arrow(), *facts.columns], schema=SCHEMA)
        yield documents, details[kept], is_validation([compared[i] for i in kept.tolist()], recipe)


def _with_reasons(sampled: pa.RecordBatch, ledger: Rows, recipe: Recipe) -> pa.RecordBatch:
    fates = ledger["fate"][numpy_numbers(sampled["page"])] if sampled.num_rows else np.zeros(0, np.uint8)
    dropped = np.flatnonzero(fates != Fate.KEPT)
    reasons = Texts.of(map(reasons_of(recipe).__getitem__, fates[dropped].tolist())).to_arrow()
    text, *facts, _ = take_rows(sampled, dropped).columns
    text = mask(Texts.from_arrow(text), recipe)[0].to_arrow()
    return pa.RecordBatch.from_arrays([text, *facts, reasons], schema=REJECTED)


def _last_rules(
    texts: Texts,
    compared_urls: list[str],
    owners: Ints,
    cuts: Rows,
    details: Ints,
    recipe: Recipe,
    tally: Tally,
) -> tuple[Texts, Ints]:
    """The texts as they are written, and their fates. Changes the details of those."""
    fates, lost = np.zeros(texts.size, np.int64), np.zeros(texts.size, np.int64)
    if recipe.dedup != "none":
        texts, sentences, lost = cut_runs(texts, owners, cuts["position"].astype(np.int64), recipe)
        fates[(sentences < recipe.sentences_needed) | (texts.lengths == 0)] = Fate.TOO_SHORT_AFTER_DEDUP
        tally[f"cut_as_repeats/{recipe.dedup}"] += int(lost.sum())
    if not recipe.filter_before_dedup:
        details[:], lost[:] = filter_pages(texts, compared_urls, fates, recipe), 0
    texts, masked = mask(texts, recipe)
    if len(changed := np.flatnonzero(((lost > 0) | masked.any(axis=1)) & (fates == Fate.KEPT))):
        urls = [compared_urls[i] for i in changed.tolist()]
        fates[changed], details[changed] = check_again(texts.take(changed), urls, recipe)
    if recipe.masks:
        emails, ips = masked[fates == Fate.KEPT].sum(axis=0).tolist()
        tally.update({"masked/emails": emails, "masked/ip_addresses": ips})
    return texts, fates
