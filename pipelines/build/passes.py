"""Runs a pass on the tasks of one group, unless it is staged already, and sends out their keys."""

import collections
import dataclasses
import time
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from .. import progress
from ..inputs.columns import pack_types
from ..inputs.reader import columns_in_advance
from ..steps.core import CorpusStep
from ..steps.core.keys import OUTSIDE, OUTSIDE_HASH
from ..text.rows import Rows, group_rows, make_rows
from .columns import ColumnsSeen
from .exchange import KeyExchange
from .first_pass import stage_file
from .frozen_passes import StagedFrozenKeys
from .job import Job
from .later_passes import resume_file, run_on_staged_pages
from .packets import DuplicatePacket, KeyPacket, OutsidePacket, TaskPacket, TasksAndDuplicates, TasksAndKeys
from .planner import Pass
from .staging import FileState, StagedPass
from .tasks import FileTask, FrozenTask, OutsideTask, Task


def run_pass(job: Job, packets: Sequence[TasksAndDuplicates], pass_number: int) -> list[TasksAndKeys]:
    """Run a pass on each task of one group, and return the keys and the tasks for the round after it."""
    job.prepared.install_modules()
    one_pass = job.passes[pass_number]
    sent: list[TasksAndKeys] = []
    for task, duplicates in tasks_with_duplicates(packets):
        if isinstance(task, OutsideTask):
            sent += _outside_packets(job, one_pass, task)
        elif isinstance(task, FrozenTask):
            sent += _frozen_packets(job, one_pass, task)
        elif unread := left_for_last_pass(job, task):
            sent.append(_task_packet(job, one_pass, unread))
        else:
            state = _load_or_run(job, one_pass, task, duplicates)
            sent += _key_packets(job, one_pass, task, state)
    return sent


def tasks_with_duplicates(packets: Iterable[TasksAndDuplicates]) -> list[tuple[Task, list[DuplicatePacket]]]:
    """Return each task with its packets, in the order of the files. A shuffle delivers them in any order."""
    tasks = []
    duplicates = collections.defaultdict(list)
    for packet in packets:
        if isinstance(packet, TaskPacket):
            tasks.append(packet.task)
        else:
            duplicates[packet.file].append(packet)
    return [(task, duplicates[task.number]) for task in sorted(tasks, key=lambda task: task.number)]


def left_for_last_pass(job: Job, task: FileTask) -> FileTask | None:
    """Return the task with the file's columns, if that is all that the other files need to know of it."""
    columns = columns_in_advance(task.source, job.recipe.options) if job.may_skip_staging else None
    if columns is None:
        return None
    return dataclasses.replace(task, columns=pack_types(columns), read_columns=tuple(columns), is_unread=True)


def _load_or_run(job: Job, one_pass: Pass, task: FileTask, duplicates: list[DuplicatePacket]) -> FileState:
    staged = StagedPass(job, task, one_pass.number)
    if state := staged.load_if_sound():
        if one_pass.number == 0:
            progress.report(skipped=task.source.weight)
        return state

    started = time.perf_counter()
    exchange = KeyExchange(task.source.location)
    if one_pass.number == 0:
        state = stage_file(job, task, staged, exchange)
    else:
        state = resume_file(job, one_pass, task, duplicates, exchange)
        _run_later_pass(job, one_pass, state, staged, exchange)
    exchange.hand_over_keys(state)
    state.summary.seconds.append(time.perf_counter() - started)
    staged.save(state)
    return state


def _run_later_pass(
    job: Job, one_pass: Pass, state: FileState, staged: StagedPass, exchange: KeyExchange
) -> None:
    batches = run_on_staged_pages(job, one_pass, state, exchange)
    if not one_pass.stages_pages:
        # Only the keys and the log are wanted.
        collections.deque(batches, maxlen=0)
        return
    added = job.recipe.added_columns
    columns = ColumnsSeen(state.summary.input.path, added, state.summary.columns)
    columns.forget(name for placed in one_pass.applied for name in placed.step.all_added_columns())
    with staged.write_pages(staged.pages_file) as stage:
        for pages in batches:
            columns.add(pages)
            stage(pages)
    state.summary.columns = columns.packed()
    state.summary.pages_file = staged.pages_file


def _key_packets(job: Job, one_pass: Pass, task: FileTask, state: FileState) -> Iterator[TasksAndKeys]:
    summary = state.summary
    task = dataclasses.replace(task, columns=summary.columns, read_columns=tuple(summary.read_columns))
    task_packet = _task_packet(job, one_pass, task)
    yield task_packet
    for step, keys in state.keys.items():
        rank_words = keys["rank"].shape[1]
        for partition, rows in _partitioned(keys, task, one_pass):
            yield KeyPacket(partition, step, task.number, task_packet.next_group, rank_words, rows.tobytes())


def _outside_packets(job: Job, one_pass: Pass, task: OutsideTask) -> Iterator[TasksAndKeys]:
    if task.step > one_pass.last_step:
        yield _task_packet(job, one_pass, task)
        return
    step = job.recipe.placed_steps[task.step - 1].step
    assert isinstance(step, CorpusStep)
    parts = list(step.outside_hashes(task.piece, job.recipe.url_cut_marks))
    if parts:
        hashes = np.concatenate(parts)
        all_rows = make_rows(OUTSIDE_HASH, len(hashes), hash=hashes)
        for partition, rows in _partitioned(all_rows, task, one_pass):
            yield OutsidePacket(partition, task.step, OUTSIDE, rows.tobytes())


def _frozen_packets(job: Job, one_pass: Pass, task: FrozenTask) -> Iterator[TasksAndKeys]:
    staged = StagedFrozenKeys(job, task)
    yield _task_packet(job, one_pass, staged.stage() if one_pass.number == 0 else task)
    if any(placed.number == task.step for placed in one_pass.keyed):
        for partition, rows in _partitioned(staged.load(), task, one_pass):
            yield OutsidePacket(partition, task.step, task.number, rows.tobytes())


def _task_packet(job: Job, one_pass: Pass, task: Task) -> TaskPacket:
    """Send a task through the round's first partition, and on to the next pass."""
    return TaskPacket(0, task, next_group=task.group_in(job.passes[one_pass.number + 1]))


def _partitioned(rows: Rows, task: Task, one_pass: Pass) -> Iterator[tuple[int, Rows]]:
    partitions = np.uint64(task.layout.partitions[one_pass.number])
    return group_rows(rows, (rows["hash"][:, 0] % partitions).astype(np.int64))
