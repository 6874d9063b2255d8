"""Drops a file's older captures, and sends out the keys of the lines or spans that remain."""

import dataclasses
import time

import numpy as np
import pyarrow as pa

from ..dedup.keys import LOSER, TEXT_KEY, Rows, join_rows, make_rows
from ..dedup.repeats import hash_runs
from ..dedup.winners import merge_losers
from ..job import Task
from ..recipe import Recipe
from ..text.kernel import Ints, Mask
from ..text.texts import Texts, numpy_numbers
from . import Mail
from .choose import send_keys, split_within_file
from .messages import Inbox
from .scan import StagedScan
from .staging import read_rows


def run(_file: int, messages: list[bytes]) -> Mail:
    inbox = Inbox(messages)
    (task,) = inbox.tasks()
    scan, job, started = StagedScan(task), task.job, time.perf_counter()
    _, recaptured = split_within_file(scan.url_keys(), task)
    recaptured = merge_losers(recaptured, inbox.losers(task.number))
    batches = scan.survivors() if job.recipe.dedup != "none" else []
    keys = join_rows(TEXT_KEY, (text_keys(batch, recaptured, job.recipe) for batch in batches))
    winners, repeated = split_within_file(keys, task)
    job.staging.write(f"{task.number}.recaptured", recaptured.tobytes())
    job.staging.write(f"{task.number}.repeated", repeated.tobytes())
    task = dataclasses.replace(task, key_seconds=time.perf_counter() - started)
    return send_keys(winners, task, job.text_partitions, reply_to=task.shard)


def staged_losers(task: Task) -> tuple[Rows, Rows]:
    """A file's older captures, and the repeats that were found within the file."""
    folder = task.job.staging
    return read_rows(folder, f"{task.number}.recaptured", LOSER), read_rows(
        folder, f"{task.number}.repeated", LOSER
    )


def losers_among(pages: Ints, losers: Rows) -> Rows:
    """The losers from the first of these pages to the last. Both are in order."""
    start, end = np.searchsorted(losers["page"], np.array([pages[0], pages[-1] + 1], np.uint32))
    return losers[start:end]


def is_newest(pages: Ints, recaptured: Rows) -> Mask:
    return np.isin(pages, losers_among(pages, recaptured)["page"], invert=True)


def text_keys(survivors: pa.RecordBatch, recaptured: Rows, recipe: Recipe) -> Rows:
    pages = numpy_numbers(survivors["page"])
    rows = np.flatnonzero(is_newest(pages, recaptured))
    hashes, owners, positions = hash_runs(Texts.from_arrow(survivors["text"]).take(rows), recipe)
    owners = rows[owners]
    ranks = numpy_numbers(survivors["rank"], np.uint64)[owners, None]
    return make_rows(
        TEXT_KEY, len(hashes), hash=hashes, rank=ranks, page=pages[owners], position=positions, count=1
    )
