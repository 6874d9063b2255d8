"""Starts the workers on their first files, so that they are not idle while this process imports Beam."""

import functools
import itertools
from collections.abc import Sequence
from concurrent.futures import Future

from ...build.packets import Packet, TaskPacket, by_group
from ...build.passes import run_pass
from .pool import Pool

# The calls of the first pass that are under way, by their group. The graph takes them over.
HeadStart = dict[int, Future[Sequence[Packet]]]


def start_first_groups(packets: list[TaskPacket], pool: Pool) -> HeadStart:
    """Submit two groups for each worker, which is as many as the graph keeps in flight."""
    groups = by_group(packets)
    first_pass = functools.partial(run_pass, pass_number=0)
    first_groups = itertools.islice(groups, 2 * pool.size)
    return {group: pool.submit(first_pass, groups[group]) for group in first_groups}
