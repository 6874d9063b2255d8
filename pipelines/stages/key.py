"""Drops a file's pages that lost as a whole, and sends out the keys of the lines or spans that remain."""

import dataclasses
import time
from collections.abc import Iterable

import pyarrow as pa

from ..dedup.keys import LOSER, Rows
from ..dedup.repeats import hash_runs
from ..job import Task
from ..recipe import Recipe
from . import Mail
from .choose import send_keys, split_within_file
from .dropped import keys_of, lost_by_url
from .messages import Inbox
from .scan import StagedScan
from .sketch import lost_by_url_or_band
from .staging import read_rows


def run(_file: int, messages: list[bytes]) -> Mail:
    inbox = Inbox(messages)
    (task,) = inbox.tasks()
    job, started = task.job, time.perf_counter()
    dropped = (lost_by_url_or_band if job.recipe.near_duplicates else lost_by_url)(task, inbox)
    winners, repeated = split_within_file(
        text_keys(StagedScan(task).survivors(), dropped, job.recipe, task.source.location), task
    )
    job.staging.write(f"{task.number}.dropped", dropped.tobytes())
    job.staging.write(f"{task.number}.repeated", repeated.tobytes())
    task = dataclasses.replace(task, key_seconds=task.key_seconds + time.perf_counter() - started)
    return send_keys(winners, task, job.text_partitions, reply_to=task.shard)


def text_keys(survivors: Iterable[pa.RecordBatch], dropped: Rows, recipe: Recipe, name: str) -> Rows:
    return keys_of(
        survivors if recipe.dedup != "none" else [], dropped, lambda texts: hash_runs(texts, recipe), name
    )


def staged_losers(task: Task) -> tuple[Rows, Rows]:
    """A file's dropped pages, and the repeats that were found within the file."""
    dropped, repeated = (
        read_rows(task.job.staging, f"{task.number}.{x}", LOSER) for x in ("dropped", "repeated")
    )
    return dropped, repeated
