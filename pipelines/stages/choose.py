"""Keys in, losers out: for one partition of the hashes, which keys lose and to whom."""

import numpy as np

from ..dedup.keys import Rows, join_rows
from ..dedup.winners import split_keys
from ..job import Task
from . import Mail
from .messages import Inbox, group_rows, pack_keys, pack_losers, pack_task


def split_within_file(keys: Rows, task: Task) -> tuple[Rows, Rows]:
    """The winners and losers within one file. So a line on a million pages is no hot key."""
    winners, losers, _ = split_keys(keys, np.full(len(keys), task.number))
    return winners, losers


def send_keys(keys: Rows, task: Task, partitions: int, reply_to: int) -> Mail:
    parts = group_rows(keys, (keys["hash"][:, 0] % np.uint64(partitions)).astype(np.int64))
    mail = [(partition, pack_keys(rows, task.number, reply_to)) for partition, rows in parts]
    return [*mail, (task.number % partitions, pack_task(task, reply_to))]


def run(_partition: int, messages: list[bytes]) -> Mail:
    inbox = Inbox(messages)
    mail = inbox.forwarded_tasks()
    if inbox.keys:
        parts = list(inbox.keys.values())
        files = np.repeat(list(inbox.keys), [len(part) for part in parts])
        _, losers, loser_files = split_keys(join_rows(parts[0].dtype, parts), files)
        mail += [
            (inbox.reply_to[file], pack_losers(rows, file)) for file, rows in group_rows(losers, loser_files)
        ]
    return mail
