"""What the readers of archives and of lines share: a buffer of inflated bytes, and its place in the file.

A position "in the stream" counts inflated bytes from where reading began. An "offset" counts the file's own.
"""

import abc
import bisect
import dataclasses
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from ..text.kernel import Ints
from .compression import Block, read_blocks
from .records import OnOffset, ReadLog, Records, ignore_offset
from .summary import Damage


class StreamReader(abc.ABC):
    def __init__(self, max_record_bytes: int, log: ReadLog) -> None:
        self.max_bytes = max_record_bytes
        self.log = log
        self.buffer = b""
        # The position of the buffer's first byte in the stream.
        self.buffer_start = 0
        # Where each member begins, in the stream and in the file.
        self.member_starts: list[int] = []
        self.member_offsets: list[int] = []
        # While a corrupt member is being read, this is where it begins in the stream.
        self.suspect_from: int | None = None
        self.is_plain = False

    def read(self, file: BinaryIO, on_offset: OnOffset = ignore_offset) -> Iterator[Records]:
        return self._records_in(read_blocks(file), on_offset)

    @abc.abstractmethod
    def _drain(self, final: bool) -> Iterator[Records]:
        """Take the whole records out of the buffer. If `final` is set, no later byte continues them."""

    def _records_in(self, blocks: Iterator[Block], on_offset: OnOffset = ignore_offset) -> Iterator[Records]:
        waiting: list[bytes] = []
        for block in blocks:
            self._note_block(block)
            on_offset(block.offset)
            waiting += block.pieces
            waiting_bytes = self.log.inflated_bytes - self.buffer_start - len(self.buffer)
            # Waiting for as much again as is left over keeps the copying of a long record linear.
            if block.fault or waiting_bytes >= len(self.buffer):
                self.buffer = b"".join([self.buffer, *waiting])
                waiting = []
                yield from self._drain(final=bool(block.fault))
            if block.fault:
                self._note_fault(block.fault)
        self.buffer = b"".join([self.buffer, *waiting])
        yield from self._drain(final=True)

    def _note_block(self, block: Block) -> None:
        block_start = self.log.inflated_bytes
        self.is_plain = block.is_plain
        self.member_starts += [block_start + position for position in block.member_starts]
        self.member_offsets += block.member_offsets
        if block.is_suspect and self.suspect_from is None:
            self.suspect_from = block_start
        self.log.inflated_bytes += block.size
        self.log.file_bytes = max(self.log.file_bytes, block.offset)

    def _note_fault(self, fault: Damage) -> None:
        """Log a damaged member. If a record in it was reported already, the two count as one place."""
        self.suspect_from = None
        last = self.log.damage[-1] if self.log.damage else None
        if last and last.offset == fault.offset:
            self.log.damage[-1] = dataclasses.replace(last, problem=f"{last.problem}; {fault.problem}")
        else:
            self.log.note_damage(fault.offset, fault.problem)

    def _is_suspect(self, end: int) -> bool:
        """Say whether any byte of the buffer up to this position comes from a corrupt member."""
        return self.suspect_from is not None and self.buffer_start + end > self.suspect_from

    def _discard_up_to(self, at: int) -> None:
        """Remove the bytes before this position of the buffer, and forget the members that end there."""
        self.buffer = self.buffer[at:]
        self.buffer_start += at
        passed = max(0, bisect.bisect_right(self.member_starts, self.buffer_start) - 1)
        del self.member_starts[:passed]
        del self.member_offsets[:passed]

    def _file_offset_of(self, at: int) -> int:
        """Return the offset of a position of the buffer. In a compressed file it is that of its member."""
        position = self.buffer_start + int(at)
        if self.is_plain:
            return position
        return self.member_offsets[bisect.bisect_right(self.member_starts, position) - 1]

    def _places_of(self, positions: Ints) -> tuple[Ints, Ints]:
        """Return the offsets and the skips that lead to these positions of the buffer."""
        member_starts = np.array(self.member_starts)
        starts = self.buffer_start + positions
        members = np.searchsorted(member_starts, starts, "right") - 1
        offsets = np.array(self.member_offsets)[members]
        skips = starts - member_starts[members]
        return offsets, skips
