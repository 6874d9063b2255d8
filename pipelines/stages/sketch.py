"""Drops the pages of a file that lost by their URL, and sends out the MinHash bands of the others."""

import dataclasses
import time
from collections.abc import Iterable

import pyarrow as pa

from ..dedup.keys import LOSER, Rows
from ..dedup.winners import merge_losers
from ..fates import Fate
from ..job import Task
from ..recipe import Recipe
from . import Mail
from .choose import send_keys, split_within_file
from .dropped import first_for_each_page, keys_of, lost_by_url
from .messages import Inbox
from .scan import StagedScan
from .staging import read_rows


def run(_file: int, messages: list[bytes]) -> Mail:
    inbox = Inbox(messages)
    (task,) = inbox.tasks()
    job, started, dropped = task.job, time.perf_counter(), lost_by_url(task, inbox)
    winners, losers = split_within_file(
        band_keys(StagedScan(task).survivors(), dropped, job.recipe, task.source.location), task
    )
    job.staging.write(f"{task.number}.lost-by-url", dropped.tobytes())
    job.staging.write(f"{task.number}.lost-bands", losers.tobytes())
    task = dataclasses.replace(task, key_seconds=time.perf_counter() - started)
    return send_keys(winners, task, job.text_partitions, reply_to=task.number)


def band_keys(survivors: Iterable[pa.RecordBatch], dropped: Rows, recipe: Recipe, name: str) -> Rows:
    from ..dedup.minhash import band_hashes  # Other recipes need not load it.

    shape = recipe.shingle_words, recipe.minhash_bands, recipe.minhash_band_size
    return keys_of(survivors, dropped, lambda texts: band_hashes(texts, *shape), name)


def lost_by_url_or_band(task: Task, inbox: Inbox) -> Rows:
    by_url, here = (
        read_rows(task.job.staging, f"{task.number}.{x}", LOSER) for x in ("lost-by-url", "lost-bands")
    )
    by_band = merge_losers(here, inbox.losers(task.number))
    by_band["position"] = Fate.NEAR_DUPLICATE
    return first_for_each_page(by_url, by_band)
