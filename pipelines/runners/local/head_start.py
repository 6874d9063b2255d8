"""Starts the workers on their first files, so that they are not idle while this process imports Beam."""

import collections
import functools
import itertools
from collections.abc import Sequence
from concurrent.futures import Future

from ...build.packets import Packet, TaskPacket
from ...build.passes import run_pass
from .pool import Pool

# The calls of the first pass that are under way, by their group. The graph takes them over.
HeadStart = dict[int, Future[Sequence[Packet]]]


def start_first_groups(packets: list[TaskPacket], pool: Pool) -> HeadStart:
    """Submit two groups for each worker, which is as many as the graph keeps in flight."""
    groups = collections.defaultdict(list)
    for packet in packets:
        groups[packet.group].append(packet)
    first_pass = functools.partial(run_pass, pass_number=0)
    first_groups = itertools.islice(groups, 2 * pool.size)
    return {group: pool.submit(first_pass, groups[group]) for group in first_groups}
