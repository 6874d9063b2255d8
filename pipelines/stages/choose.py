"""Keys in, losers out: for one partition of the hashes, which keys lose and to whom."""

from collections.abc import Iterator

import numpy as np

from ..dedup.keys import HASH, LISTED, LOSER, Rows, join_rows, make_rows
from ..dedup.winners import is_listed, split_keys
from ..job import Task
from . import Mail
from .messages import Inbox, group_rows, pack_keys, pack_listed, pack_losers, pack_task


def split_within_file(keys: Rows, task: Task) -> tuple[Rows, Rows]:
    """The winners and losers within one file. So a line on a million pages is no hot key."""
    winners, losers, _ = split_keys(keys, np.full(len(keys), task.number))
    return winners, losers


def _partition(rows: Rows, partitions: int) -> Iterator[tuple[int, Rows]]:
    return group_rows(rows, (rows["hash"][:, 0] % np.uint64(partitions)).astype(np.int64))


def send_keys(keys: Rows, task: Task, partitions: int, reply_to: int) -> Mail:
    mail = [(part, pack_keys(rows, task.number, reply_to)) for part, rows in _partition(keys, partitions)]
    return [*mail, (task.number % partitions, pack_task(task, reply_to))]


def send_listed(hashes: Rows, partitions: int) -> Mail:
    """A file learns which of its keys have one of these hashes."""
    return [(part, pack_listed(rows)) for part, rows in _partition(hashes, partitions)]


def run(_partition: int, messages: list[bytes]) -> Mail:
    inbox = Inbox(messages)
    mail = inbox.forwarded_tasks()
    if inbox.keys:
        parts = list(inbox.keys.values())
        keys, files = join_rows(parts[0].dtype, parts), np.repeat(list(inbox.keys), list(map(len, parts)))
        _, answers, owners = split_keys(keys, files)
        if inbox.listed:
            found = is_listed(keys, join_rows(HASH, inbox.listed))
            hits = make_rows(LOSER, int(found.sum()), page=keys["page"][found], position=LISTED)
            answers, owners = join_rows(LOSER, [answers, hits]), np.concatenate([owners, files[found]])
        mail += [
            (inbox.reply_to[file], pack_losers(rows, file)) for file, rows in group_rows(answers, owners)
        ]
    return mail
