"""What the readers of archives and of lines share: a buffer of inflated bytes, and its place in the file."""

import abc
import bisect
import dataclasses
from collections.abc import Callable, Iterator
from typing import BinaryIO

import numpy as np

from ..text.kernel import Ints
from .compression import Block, read_blocks
from .records import ReadLog, Records


class StreamReader(abc.ABC):
    def __init__(self, max_record_bytes: int, log: ReadLog) -> None:
        self.max_bytes, self.log = max_record_bytes, log
        self.buffer, self.base = b"", 0
        # Where members begin, in the stream and in the file.
        self.member_starts: list[int] = []
        self.member_offsets: list[int] = []
        self.suspect_from: int | None = None
        self.is_plain = False

    def read(self, file: BinaryIO, on_offset: Callable[[int], None] = lambda _: None) -> Iterator[Records]:
        return self._records_in(read_blocks(file), on_offset)

    def _records_in(
        self, blocks: Iterator[Block], on_offset: Callable[[int], None] = lambda _: None
    ) -> Iterator[Records]:
        waiting: list[bytes] = []
        for block in blocks:
            self._note_members(block)
            self.log.file_bytes = max(self.log.file_bytes, block.offset)
            on_offset(block.offset)
            waiting += block.pieces
            # Waiting for as much again as is left over keeps the copying of a long record linear.
            if block.fault or self.log.inflated_bytes - self.base >= 2 * len(self.buffer):
                self.buffer, waiting = b"".join([self.buffer, *waiting]), []
                yield from self._drain(final=bool(block.fault))
            if block.fault:
                self._note_fault(*block.fault)
        self.buffer = b"".join([self.buffer, *waiting])
        yield from self._drain(final=True)

    def _note_members(self, block: Block) -> None:
        start, self.is_plain = self.log.inflated_bytes, block.is_plain
        self.member_starts += [start + position for position, _ in block.members]
        self.member_offsets += [offset for _, offset in block.members]
        if block.suspect and self.suspect_from is None:
            self.suspect_from = start
        self.log.inflated_bytes += block.size

    def _note_fault(self, offset: int, problem: str) -> None:
        self.suspect_from = None
        last = self.log.damage[-1] if self.log.damage else None
        if last and last.offset == offset:
            self.log.damage[-1] = dataclasses.replace(last, problem=f"{last.problem}; {problem}")
        else:
            self.log.note_damage(offset, problem)

    @abc.abstractmethod
    def _drain(self, final: bool) -> Iterator[Records]:
        """Takes the whole records out of the buffer. If `final`, no later byte continues them."""

    def _advance(self, at: int) -> None:
        self.buffer, self.base = self.buffer[at:], self.base + at
        passed = max(0, bisect.bisect_right(self.member_starts, self.base) - 1)
        del self.member_starts[:passed], self.member_offsets[:passed]

    def _offset_of(self, at: int) -> int:
        if self.is_plain:
            return self.base + int(at)
        return self.member_offsets[bisect.bisect_right(self.member_starts, self.base + at) - 1]

    def _places(self, positions: Ints) -> tuple[Ints, Ints]:
        """The offsets and skips that lead to these positions of the buffer."""
        member_starts, starts = np.array(self.member_starts), self.base + positions
        members = np.searchsorted(member_starts, starts, "right") - 1
        return np.array(self.member_offsets)[members], starts - member_starts[members]
