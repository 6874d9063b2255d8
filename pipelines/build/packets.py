"""What travels through the shuffles. No packet holds page text.

Each packet names the group that it goes to, and one call of a function gets all the packets of a group. A
file's task travels along with its keys. So every file reaches every pass, even with no duplicates.
"""

import pickle
import typing
from collections.abc import Iterable
from typing import Self

import msgspec
import numpy as np

from ..corpus.manifest import Shard
from ..inputs.inputs import Inputs
from ..inputs.source import Source
from ..steps.core.keys import COPIES, DUPLICATE, Answers
from .tally import ShardResult
from .tasks import Layout, Task


@typing.dataclass_transform(frozen_default=True)
class Packet(msgspec.Struct, frozen=True, array_like=True, tag=True):
    group: int

    def sent_to(self, group: int) -> Self:
        return msgspec.structs.replace(self, group=group)


class LaunchPacket(Packet):
    """Starts a build on a cluster. The list of files stays out of the graph, whose size is limited."""

    min_partitions: int
    # Either a worker finds the files, or the submitter has left their list in the work folder.
    inputs: Inputs | None = None
    # The files that hold the pages of a user's pipeline.
    saved_pages: tuple[Source, ...] = ()
    # Marks what the submitter left, so that no older file is taken for it.
    token: str = ""
    first_source: Source | None = None


class TaskPacket(Packet):
    task: Task
    # On its way into a round: the group of the next pass, to which the round sends it on.
    next_group: int = 0


class KeyPacket(Packet):
    """One step's keys from one file, for one partition."""

    step: int
    file: int
    # The group in which the next pass expects the file's duplicates.
    next_group: int
    rank_words: int
    rows: bytes


class OutsidePacket(Packet):
    """Keys from outside the input for one partition: those of a frozen file, or the hashes of a list."""

    step: int
    # `OUTSIDE` for a list.
    file: int
    rows: bytes


class DuplicatePacket(Packet):
    """The answers of one partition for one step and one file."""

    step: int
    file: int
    duplicates: bytes
    copies: bytes

    @staticmethod
    def of(group: int, step: int, file: int, answers: Answers) -> DuplicatePacket:
        return DuplicatePacket(group, step, file, answers.duplicates.tobytes(), answers.copies.tobytes())

    def answers(self) -> Answers:
        return Answers(np.frombuffer(self.duplicates, DUPLICATE), np.frombuffer(self.copies, COPIES))


class LinkPacket(Packet):
    """What one file adds to the clusters of one step."""

    step: int
    file: int
    rank_words: int
    pairs: bytes
    candidates: bytes


class UrlPacket(Packet):
    """Rows for one part of the URL index."""

    rows: bytes


class ResultPacket(Packet):
    """What has been written so far, on its way to the commit."""

    layout: Layout
    shard_results: list[ShardResult]
    url_index_parts: list[Shard]


class CorpusPacket(Packet):
    shards: list[Shard]


# What flows between the transforms of the graph.
TasksAndDuplicates = TaskPacket | DuplicatePacket
TasksAndKeys = TaskPacket | KeyPacket | OutsidePacket
TasksAndLinks = TaskPacket | LinkPacket
ResultsAndUrls = ResultPacket | UrlPacket

# A whole crawl has billions of these, so they have a compact form. The others are few, and are pickled.
_Numerous = KeyPacket | OutsidePacket | DuplicatePacket | LinkPacket | UrlPacket
_DECODER = msgspec.msgpack.Decoder(_Numerous)


def encode(packet: Packet) -> bytes:
    return msgspec.msgpack.encode(packet) if isinstance(packet, _Numerous) else pickle.dumps(packet)


def decode(data: bytes) -> Packet:
    # No array in MessagePack begins with this byte.
    packet: Packet = pickle.loads(data) if data.startswith(pickle.PROTO) else _DECODER.decode(data)
    return packet


def by_group[Kind: Packet](packets: Iterable[Kind]) -> dict[int, list[Kind]]:
    """Bring the packets of each group together, as a shuffle does. Groups keep their first order."""
    groups: dict[int, list[Kind]] = {}
    for packet in packets:
        groups.setdefault(packet.group, []).append(packet)
    return groups
