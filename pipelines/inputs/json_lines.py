"""Reads JSON Lines. A line that is not an object with a text is reported as damaged and skipped."""

import dataclasses
import json
import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from ..text.texts import Texts
from .compression import bytes_from
from .records import BATCH_RECORDS, OnOffset, ReadLog, ReadOptions, Records, ignore_offset
from .rows import Row, no_text_column, records_of, text_column
from .stream import StreamReader
from .summary import Damage

# If none of the first so many objects has the text, the column's name is wrong and the file is sound.
_OBJECTS_TO_TRY = 1000
_SURROGATE = re.compile("[\ud800-\udfff]")
_decode = json.JSONDecoder(strict=False).decode


class LineReader(StreamReader):
    def __init__(self, location: str, options: ReadOptions, log: ReadLog) -> None:
        super().__init__(options.max_record_bytes, log)
        self.location = location
        self.text_field = options.text_field
        self.lines_seen = 0
        self.suspect_lines = 0
        # Whether the buffer begins within an oversize line, whose rest is dropped as it comes.
        self.is_skipping = False
        self.has_seen_text = False
        # Until a text is seen: the number of objects, and their keys in order, for the error message.
        self.objects_without_text = 0
        self.columns: dict[str, None] = {}

    def read(self, file: BinaryIO, on_offset: OnOffset = ignore_offset) -> Iterator[Records]:
        yield from super().read(file, on_offset)
        if self.objects_without_text and not self.has_seen_text:
            raise no_text_column(self.location, self.text_field, self.columns)

    def find(self, file: BinaryIO, offset: int, skip: int) -> Records | None:
        """Return the row that begins at this place, if one does."""
        line = bytearray()
        for piece in bytes_from(file, offset, skip):
            part, line_feed, _ = piece.partition(b"\n")
            line += part
            if line_feed or len(line) > self.max_bytes:
                break
        self.buffer = bytes(line)
        self.member_starts = [-skip]
        self.member_offsets = [offset]
        return next(self._drain(final=True), None)

    def _drain(self, final: bool) -> Iterator[Records]:
        buffer = self.buffer
        lines: list[slice] = []
        start = 0
        while start < len(buffer):
            line_feed = buffer.find(b"\n", start)
            is_unfinished = line_feed < 0 and not final
            end = len(buffer) if line_feed < 0 else line_feed
            if not self.is_skipping:
                if is_unfinished and end - start <= self.max_bytes:
                    break
                lines.append(slice(start, end))
            self.is_skipping = is_unfinished
            start = min(end + 1, len(buffer))
            if len(lines) == BATCH_RECORDS:
                yield from self._records(lines)
                lines = []
        if final:
            self.is_skipping = False
        yield from self._records(lines)
        self._discard_up_to(start)

    def _note_fault(self, fault: Damage) -> None:
        if self.suspect_lines:
            problem = f"{fault.problem}, so its {self.suspect_lines:,} lines cannot be trusted"
            fault = dataclasses.replace(fault, problem=problem)
        self.suspect_lines = 0
        super()._note_fault(fault)

    def _records(self, lines: list[slice]) -> Iterator[Records]:
        """Yield one batch with the usable lines among these, if there are any."""
        rows: list[Row] = []
        texts: list[bytes] = []
        starts: list[int] = []
        oversize: list[bool] = []
        for line in lines:
            self.lines_seen += 1
            # A line has no digest, so none from a corrupt member can be shown to be as it was written.
            if self._is_suspect(line.stop):
                self.suspect_lines += 1
                continue
            is_oversize = line.stop - line.start > self.max_bytes
            row = {self.text_field: None} if is_oversize else self._parse(line)
            if row:
                texts.append(_utf8(row.pop(self.text_field) or ""))
                rows.append(row)
                starts.append(line.start)
                oversize.append(is_oversize)
        if rows:
            self.log.text_records += len(rows)
            offsets, skips = self._places_of(np.array(starts))
            yield records_of(Texts.of_bytes(texts), rows, offsets, skips, np.array(oversize))

    def _parse(self, line: slice) -> Row | None:
        """Return the line's object, with its text under `text_field`, or None if it is blank or damaged."""
        # Files that were joined have a byte order mark on later lines too.
        source = self.buffer[line].decode(errors="surrogateescape").removeprefix("\ufeff")
        if not source or source.isspace():
            return None
        try:
            row = _decode(source)
        except ValueError, RecursionError:
            row = None
        if not isinstance(row, dict):
            self._note_damaged_line(line, "is no JSON object")
            return None

        if self.text_field not in row and (name := text_column(row, self.text_field)):
            row[self.text_field] = row.pop(name)
        if self.text_field in row and isinstance(row[self.text_field], str | None):
            self.has_seen_text = True
            return row
        self._note_object_without_text(row)
        self._note_damaged_line(line, f"has no text in {self.text_field!r}")
        return None

    def _note_object_without_text(self, row: Row) -> None:
        if self.has_seen_text:
            return
        self.objects_without_text += 1
        self.columns |= dict.fromkeys(row)
        if self.objects_without_text >= _OBJECTS_TO_TRY:
            raise no_text_column(self.location, self.text_field, self.columns)

    def _note_damaged_line(self, line: slice, problem: str) -> None:
        self.log.note_damage(self._file_offset_of(line.start), f"line {self.lines_seen:,} {problem}")


def _utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        # A bad byte or half of a surrogate pair goes on as one bad byte, to be replaced and counted later.
        return _SURROGATE.sub("\udcff", text).encode(errors="surrogateescape")
