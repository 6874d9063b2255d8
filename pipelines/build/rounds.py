"""A round of keys. One partition holds all the keys with some hashes, and tells each file its duplicates."""

import collections
from collections.abc import Iterator, Sequence

import numpy as np

from ..steps.core import CorpusStep
from ..steps.core.keys import OUTSIDE, OUTSIDE_HASH, FileKeys, key_type, resolve_across_files
from ..steps.core.run import resolver_of
from .columns import with_unified_columns
from .frozen import FROZEN_KEY, refuse_frozen_without_keys
from .job import Job
from .packets import DuplicatePacket, KeyPacket, OutsidePacket, TaskPacket, TasksAndDuplicates, TasksAndKeys
from .tasks import FileTask, FrozenTask


def resolve_partition(job: Job, packets: Sequence[TasksAndKeys]) -> list[TasksAndDuplicates]:
    """Find the duplicates among one partition's keys, and send them and the tasks to the next pass."""
    job.prepared.install_modules()
    tasks = []
    keys = collections.defaultdict(list)
    outside = collections.defaultdict(list)
    for packet in packets:
        match packet:
            case TaskPacket():
                tasks.append(packet)
            case KeyPacket():
                keys[packet.step].append(packet)
            case OutsidePacket():
                outside[packet.step].append(packet)
    sent: list[TasksAndDuplicates] = [*_send_on(job, tasks)]
    for number in keys:
        step = job.recipe.placed_steps[number - 1].step
        assert isinstance(step, CorpusStep)
        sent += _resolve(step, keys[number], outside[number])
    return sent


def _send_on(job: Job, packets: list[TaskPacket]) -> Iterator[TaskPacket]:
    """Address the tasks to the next pass. All come through one partition, which unifies their columns."""
    files = [packet.task for packet in packets if isinstance(packet.task, FileTask)]
    unified = {task.number: task for task in with_unified_columns(files, job.recipe)} if files else {}
    frozen = [packet.task.summary for packet in packets if isinstance(packet.task, FrozenTask)]
    refuse_frozen_without_keys(job.recipe, filter(None, frozen))
    for packet in packets:
        yield TaskPacket(packet.next_group, unified.get(packet.task.number, packet.task))


def _resolve(
    step: CorpusStep, packets: list[KeyPacket], outside: list[OutsidePacket]
) -> Iterator[DuplicatePacket]:
    kind = key_type(packets[0].rank_words)
    own = [FileKeys(packet.file, np.frombuffer(packet.rows, kind)) for packet in packets]
    others = list(map(_keys_from_outside, outside))
    next_groups = {packet.file: packet.next_group for packet in packets}
    for file, answers in resolve_across_files(own, others, resolver_of(step), step.counts_copies):
        yield DuplicatePacket.of(next_groups[file], packets[0].step, file, answers)


def _keys_from_outside(packet: OutsidePacket) -> FileKeys:
    kind = OUTSIDE_HASH if packet.file == OUTSIDE else FROZEN_KEY
    return FileKeys(packet.file, np.frombuffer(packet.rows, kind))
