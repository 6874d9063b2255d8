"""What stages send one another through the shuffle: tasks, keys and losers, as bytes.

A file's task travels along with its keys, so every file reaches every stage, also when it
has no losers, and the graph is one straight line.
"""

import pickle
import struct
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from ..crawl.inputs import WEB_LANES
from ..dedup.keys import HASH, LOSER, Rows, join_rows, key_type, pick_rows
from ..job import Job, Task
from ..named.url_lists import Piece, divide, find_url_lists

# The kind of message, the file that it is about, and the key to which an answer goes.
_HEAD = struct.Struct("<BII")
# Any other kind holds keys, and is the number of words in their rank.
_TASK, _PIECE, _LISTED, _LOSERS = 0, 253, 254, 255


def pack_task(task: Task, reply_to: int = 0) -> bytes:
    return _HEAD.pack(_TASK, task.number, reply_to) + pickle.dumps(task)


def address_tasks(tasks: list[Task]) -> list[tuple[int, bytes]]:
    """All that the scan stage gets: the files, and then the pieces of any list of URLs."""
    job = tasks[0].job
    pieces = [piece for source in find_url_lists(job.recipe) for piece in divide(source)]
    return [(task.lane, pack_task(task)) for task in tasks] + [
        (lane, _HEAD.pack(_PIECE, 0, 0) + pickle.dumps((job, piece)))
        for lane, piece in enumerate(pieces, job.files + WEB_LANES)
    ]


def pack_listed(hashes: Rows) -> bytes:
    return _HEAD.pack(_LISTED, 0, 0) + hashes.tobytes()


def pack_keys(keys: Rows, file: int, reply_to: int) -> bytes:
    return _HEAD.pack(keys["rank"].shape[1], file, reply_to) + keys.tobytes()


def pack_losers(losers: Rows, file: int) -> bytes:
    return _HEAD.pack(_LOSERS, file, 0) + losers.tobytes()


def group_rows(rows: Rows, groups: NDArray[np.int64]) -> Iterator[tuple[int, Rows]]:
    """The rows of each group that has any, in their order."""
    order = np.argsort(groups.astype(np.uint16) if groups.max(initial=0) < 2**16 else groups, kind="stable")
    rows, groups = pick_rows(rows, order), groups[order]
    bounds = [*np.flatnonzero(np.diff(groups, prepend=-1)).tolist(), len(rows)]
    for i in range(len(bounds) - 1):
        yield int(groups[bounds[i]]), rows[bounds[i] : bounds[i + 1]]


class Inbox:
    """The messages for one key, sorted by file, since a shuffle delivers them in any order."""

    def __init__(self, messages: Iterable[bytes]) -> None:
        self.task_messages: list[bytes] = []
        self.keys: dict[int, Rows] = {}
        self.pieces: list[tuple[Job, Piece]] = []
        self.listed: list[Rows] = []
        self.reply_to: dict[int, int] = {}
        self._losers: dict[int, list[Rows]] = {}
        for message in sorted(messages, key=lambda message: _HEAD.unpack_from(message)[1]):
            kind, file, reply_to = _HEAD.unpack_from(message)
            if kind == _TASK:
                self.task_messages.append(message)
            elif kind == _PIECE:
                self.pieces.append(pickle.loads(message[_HEAD.size :]))
            elif kind == _LISTED:
                self.listed.append(np.frombuffer(message, HASH, offset=_HEAD.size))
            elif kind == _LOSERS:
                self._losers.setdefault(file, []).append(np.frombuffer(message, LOSER, offset=_HEAD.size))
            else:
                self.reply_to[file] = reply_to
                self.keys[file] = np.frombuffer(message, key_type(kind), offset=_HEAD.size)

    def tasks(self) -> list[Task]:
        return [pickle.loads(message[_HEAD.size :]) for message in self.task_messages]

    def forwarded_tasks(self) -> list[tuple[int, bytes]]:
        return [(_HEAD.unpack_from(message)[2], message) for message in self.task_messages]

    def losers(self, file: int) -> Rows:
        return join_rows(LOSER, self._losers.get(file, []))
