"""The second half of a round, for a step that forms clusters.

Each file turns its duplicates into pairs of pages. One worker then joins the pairs of all the files, and
sends each file new duplicates, which name the pages that their clusters keep.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ..steps.core import CorpusStep
from ..steps.core.clusters import PAIR, Links, candidate_type, links_of, resolve_clusters
from ..steps.core.file_answers import join_answers
from .job import Job
from .packets import DuplicatePacket, LinkPacket, TaskPacket, TasksAndDuplicates, TasksAndLinks
from .passes import tasks_with_duplicates
from .planner import Pass
from .staging import StagedPass
from .tasks import FileTask


def link_pages(job: Job, packets: Sequence[TasksAndDuplicates], pass_number: int) -> list[TasksAndLinks]:
    """Send the tasks of one group, and the pairs of its files, to the worker that finds the clusters."""
    job.prepared.install_modules()
    sent: list[TasksAndLinks] = []
    for task, duplicates in tasks_with_duplicates(packets):
        sent.append(TaskPacket(0, task, next_group=packets[0].group))
        if isinstance(task, FileTask):
            sent += _link_packets(job, job.passes[pass_number], task, duplicates)
    return sent


def _link_packets(
    job: Job, one_pass: Pass, task: FileTask, packets: list[DuplicatePacket]
) -> Iterator[LinkPacket]:
    # Such a step lets none run ahead, and waits for any that does, so it has the round to itself.
    ((number, step, _),) = one_pass.keyed
    assert isinstance(step, CorpusStep)
    # A file with copies of its own has been told of them too, so this one has no pairs.
    if not packets:
        return
    state = StagedPass(job, task, one_pass.number).load()
    answers = join_answers(task.number, [packet.answers() for packet in packets], state.duplicates[number])
    keys = state.keys[number]
    pairs, candidates = links_of(step, task.number, answers, keys)
    yield LinkPacket(0, number, task.number, keys["rank"].shape[1], pairs.tobytes(), candidates.tobytes())


def find_clusters(job: Job, packets: Sequence[TasksAndLinks]) -> list[TasksAndDuplicates]:
    """Join all the pairs, and send the answers and the tasks to the next pass."""
    tasks = [packet for packet in packets if isinstance(packet, TaskPacket)]
    linked = [packet for packet in packets if isinstance(packet, LinkPacket)]
    sent: list[TasksAndDuplicates] = [TaskPacket(packet.next_group, packet.task) for packet in tasks]
    if not linked:
        return sent
    next_groups = {packet.task.number: packet.next_group for packet in tasks}
    for file, answers in resolve_clusters(list(map(_links_in, linked)), tasks[0].task.layout.files):
        sent.append(DuplicatePacket.of(next_groups[file], linked[0].step, file, answers))
    return sent


def _links_in(packet: LinkPacket) -> Links:
    candidates = np.frombuffer(packet.candidates, candidate_type(packet.rank_words))
    return Links(np.frombuffer(packet.pairs, PAIR), candidates)
