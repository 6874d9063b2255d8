"""Reads the records of a WET or WARC file that are pages, and accounts for every byte that is not one."""

import base64
import bisect
import codecs
import dataclasses
import hashlib
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from ..text.kernel import Ints, Mask
from ..text.texts import CR, Texts, as_array
from . import framing
from .compression import RECORD_START, read_blocks
from .framing import (
    BODY,
    COLUMNS,
    DATE,
    DIGEST,
    END,
    KIND,
    RECORD_ID,
    START,
    TRUNCATED,
    TYPE,
    URL,
    Kind,
    Stop,
)
from .records import BATCH_RECORDS, ReadLog, Records
from .stream import StreamReader

# A value of so few bytes may be only brackets or spaces.
_SHORTEST_URL = 8
# Looking for one record, inflate so much at a time.
_ONE_PAGE_BYTES = 2**15
# The types of the WARC standard. Any other name is crawled text, and is not copied into reports.
_TYPES = {"warcinfo", "resource", "request", "metadata", "revisit", "continuation"}


@dataclasses.dataclass
class _Gap:
    """A stretch that is skipped up to the next header. Positions count from the start of the stream."""

    stop: Stop
    offset: int
    body: int = 0
    length: int = 0
    is_text: bool = False
    is_harmless: bool = False
    has_crlf_text: bool = False
    oversize: Records | None = None
    # The end of the last byte seen that is no blank.
    filled: int = 0


class RecordReader(StreamReader):
    def __init__(self, max_record_bytes: int, log: ReadLog) -> None:
        super().__init__(max_record_bytes, log)
        self.rows = np.empty((BATCH_RECORDS + 1, COLUMNS), np.int64)
        self.gap: _Gap | None = None
        self.records_seen = 0

    def find(self, file: BinaryIO, offset: int, skip: int) -> Records | None:
        for batch in self._records_in(read_blocks(file, offset, _ONE_PAGE_BYTES)):
            if (found := np.flatnonzero((batch.offsets == offset) & (batch.skips == skip))).size:
                return batch.part(found[0], found[0] + 1)
            if batch.offsets[-1] > offset:
                break
        return None

    def _drain(self, final: bool) -> Iterator[Records]:
        data = as_array(self.buffer)
        at = len(codecs.BOM_UTF8) if self.base == 0 and self.buffer.startswith(codecs.BOM_UTF8) else 0
        while True:
            if self.gap:
                at, closed = self._cross_gap(self.gap, at, final)
                if not closed:
                    break
                yield from self._close_gap(self.gap, self.base + at, at == len(self.buffer))
            count, at, code = framing.frame_records(data, at, final, self.max_bytes, self.rows)
            stop, row = Stop(code), self.rows[count]
            if stop == Stop.NESTED and self._only_quotes_headers(row):
                count, at, stop = count + 1, int(row[END]), Stop.WHOLE
            if count and (rows := self._usable(self.rows[:count])).size:
                yield self._records(rows)
            if stop == Stop.NEEDS_MORE:
                break
            if stop != Stop.WHOLE:
                at = self._open_gap(stop, row, at)
        self._advance(at)

    def _usable(self, rows: Ints) -> Ints:
        """Counts the framed records, and returns those that are pages."""
        first, self.records_seen = self.records_seen + 1, self.records_seen + len(rows)
        usable: Mask = rows[:, KIND] != Kind.OTHER
        for row in rows[~usable]:
            self._count_other(row)
        doubtful = rows[:, URL + 1] - rows[:, URL] <= _SHORTEST_URL
        if self.suspect_from is not None:
            doubtful |= self.base + rows[:, END] > self.suspect_from
        for i in np.flatnonzero(usable & doubtful).tolist():
            if problem := self._problem(rows[i]):
                self.log.note_damage(self._offset_of(rows[i, START]), f"record {first + i:,} {problem}")
                usable[i] = False
        self.log.text_records += int(usable.sum())
        return rows[usable]

    def _problem(self, row: Ints) -> str | None:
        if not self._field(row, URL).strip().strip("<>"):
            return "has no URL"
        if self.suspect_from is None or self.base + row[END] <= self.suspect_from:
            return None
        # If the member holds nothing else, the fault is in this record, perhaps in its header.
        if self.base + row[START] == self.suspect_from and not RECORD_START.search(self.buffer, row[END]):
            return "cannot be trusted"
        agrees = self._digest_agrees(row)
        if agrees is None:
            return "has no digest to show that it is sound"
        return None if agrees else "does not match its digest"

    def _only_quotes_headers(self, row: Ints) -> bool:
        agrees = self._digest_agrees(row)
        if agrees is not None or self.is_plain:
            return agrees is not False
        # A header that begins a compressed member is a record of its own.
        first, last = (
            bisect.bisect_left(self.member_starts, self.base + row[column]) for column in (BODY, END)
        )
        return not any(
            RECORD_START.match(self.buffer, at - self.base) for at in self.member_starts[first:last]
        )

    def _digest_agrees(self, row: Ints) -> bool | None:
        algorithm, _, stated = self._field(row, DIGEST).lower().partition(":")
        if algorithm not in ("sha1", "sha256", "md5"):
            return None
        actual = hashlib.new(algorithm, memoryview(self.buffer)[row[BODY] : row[END]]).digest()
        return stated.rstrip("=") in (actual.hex(), base64.b32encode(actual).decode().lower().rstrip("="))

    def _count_other(self, row: Ints) -> None:
        kind = self._field(row, TYPE).lower()
        self.log.other_records[kind if kind in _TYPES else "unknown"] += 1

    def _open_gap(self, stop: Stop, row: Ints, at: int) -> int:
        self.gap = gap = _Gap(stop, self._offset_of(at))
        self.records_seen += stop != Stop.NO_HEADER
        if stop in (Stop.NO_HEADER, Stop.BAD_HEADER):
            return at + 1
        gap.body = gap.filled = self.base + int(row[BODY])
        gap.length, gap.is_text = int(row[END] - row[BODY]), bool(row[KIND] != Kind.OTHER)
        # Converting a file to LF line ends shortens its warcinfo, and no page.
        gap.is_harmless = self._field(row, TYPE) == "warcinfo" and self.buffer[row[BODY] - 2] != CR
        first_line = self.buffer[row[BODY] : min(row[END], row[BODY] + 4096)].partition(b"\n")
        is_wet = bool(row[KIND] == Kind.CONVERSION)
        gap.has_crlf_text = is_wet and first_line[0].endswith(b"\r") and bool(first_line[2].strip())
        if gap.is_text and stop == Stop.OVERSIZE:
            gap.oversize = self._records(row[None].copy(), oversize=True)
        elif not gap.is_text:
            self._count_other(row)
        return int(row[BODY])

    def _cross_gap(self, gap: _Gap, at: int, final: bool) -> tuple[int, bool]:
        """Moves on to the next header, and says whether the gap ends there."""
        match = RECORD_START.search(self.buffer, at)
        held_back = 0 if final else framing.VERSION_BYTES
        end = match.start() if match else max(at, len(self.buffer) - held_back)
        if filled := len(self.buffer[at:end].rstrip()):
            gap.filled = self.base + at + filled
        return end, bool(match) or final

    def _close_gap(self, gap: _Gap, end: int, at_end: bool) -> Iterator[Records]:
        self.gap = None
        record = f"record {self.records_seen:,}"
        if gap.stop == Stop.NO_HEADER:
            self.log.note_damage(gap.offset, "bytes that belong to no record")
        elif gap.stop == Stop.BAD_HEADER:
            self.log.note_damage(gap.offset, f"{record} has a broken header")
        elif gap.stop == Stop.OVERSIZE and gap.filled <= gap.body + gap.length <= end:
            if gap.oversize:
                self.log.text_records += 1
                yield gap.oversize
        elif at_end and end - gap.body < gap.length:
            self.log.note_damage(
                gap.offset, f"ends inside {record} ({end - gap.body:,} of {gap.length:,} bytes)"
            )
        elif not gap.is_harmless:
            sizes = f"{gap.filled - gap.body:,} bytes where its header says {gap.length:,}"
            was_converted = gap.has_crlf_text and gap.filled - gap.body > gap.length
            cause = ", as if its line ends had been converted to CRLF" if was_converted else ""
            self.log.note_damage(gap.offset, f"{record} holds {sizes}{cause}")

    def _field(self, row: Ints, column: int) -> str:
        return self.buffer[row[column] : row[column + 1]].decode(errors="replace")

    def _records(self, rows: Ints, oversize: bool = False) -> Records:
        def values(column: int) -> list[str]:
            buffer, spans = self.buffer, rows[:, column : column + 2].tolist()
            return (
                b"\n".join([buffer[start:end] for start, end in spans]).decode(errors="replace").split("\n")
            )

        offsets, skips = self._places(rows[:, START])
        return Records(
            bodies=Texts(
                as_array(self.buffer), rows[:, BODY].copy(), rows[:, BODY if oversize else END].copy()
            ),
            urls=[
                url[1:-1] if url[:1] == "<" and url[-1] == ">" else url for url in map(str.strip, values(URL))
            ],
            dates=values(DATE),
            record_ids=values(RECORD_ID),
            offsets=offsets,
            skips=skips,
            oversize=np.full(len(rows), oversize),
            is_response=rows[:, KIND] == Kind.RESPONSE,
            is_truncated=rows[:, TRUNCATED] > 0,
        )
