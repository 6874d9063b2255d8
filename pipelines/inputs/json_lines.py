"""Reads JSON Lines. A line that is no object with a text is damage, and costs only itself."""

import json
import re
from collections.abc import Callable, Iterator
from typing import BinaryIO

import numpy as np

from ..text.texts import Texts
from .compression import bytes_from
from .records import BATCH_RECORDS, ReadLog, ReadOptions, Records
from .rows import Row, no_text_column, records_of, text_column
from .stream import StreamReader

# If none of the first so many objects has the text, the column's name is wrong and the file is sound.
_OBJECTS_TO_TRY = 1000
_SURROGATE = re.compile("[\ud800-\udfff]")
_decode = json.JSONDecoder(strict=False).decode


class LineReader(StreamReader):
    def __init__(self, location: str, options: ReadOptions, log: ReadLog) -> None:
        super().__init__(options.max_record_bytes, log)
        self.location, self.text_field = location, options.text_field
        self.lines_seen, self.is_skipping = 0, False
        self.has_text, self.objects_without_text = False, 0
        self.suspect_lines = 0
        self.columns: dict[str, None] = {}

    def read(self, file: BinaryIO, on_offset: Callable[[int], None] = lambda _: None) -> Iterator[Records]:
        yield from super().read(file, on_offset)
        self._check_column(after=1)

    def find(self, file: BinaryIO, offset: int, skip: int) -> Records | None:
        line = bytearray()
        for piece in bytes_from(file, offset, skip):
            more, end, _ = piece.partition(b"\n")
            line += more
            if end or len(line) > self.max_bytes:
                break
        self.buffer, self.member_starts, self.member_offsets = bytes(line), [-skip], [offset]
        return next(self._drain(final=True), None)

    def _drain(self, final: bool) -> Iterator[Records]:
        buffer, at = self.buffer, 0
        spans: list[tuple[int, int]] = []
        while at < len(buffer):
            end = buffer.find(b"\n", at)
            is_open = end < 0 and not final
            end = len(buffer) if end < 0 else end
            if not self.is_skipping:
                if is_open and end - at <= self.max_bytes:
                    break
                spans.append((at, end))
            # The rest of an oversize line is dropped as it comes.
            self.is_skipping, at = is_open, min(end + 1, len(buffer))
            if len(spans) == BATCH_RECORDS:
                yield from self._records(spans)
                spans = []
        self.is_skipping &= not final
        yield from self._records(spans)
        self._advance(at)

    def _note_fault(self, offset: int, problem: str) -> None:
        if self.suspect_lines:
            problem += f", so its {self.suspect_lines:,} lines cannot be trusted"
        self.suspect_lines = 0
        super()._note_fault(offset, problem)

    def _records(self, spans: list[tuple[int, int]]) -> Iterator[Records]:
        rows: list[Row] = []
        texts, starts, oversize = [], [], []
        for start, end in spans:
            self.lines_seen += 1
            # A line has no digest, so none from a corrupt member can be shown to be as it was written.
            if self.suspect_from is not None and self.base + end > self.suspect_from:
                self.suspect_lines += 1
                continue
            is_oversize = end - start > self.max_bytes
            if row := {self.text_field: None} if is_oversize else self._parse(start, end):
                texts.append(_utf8(row.pop(self.text_field) or ""))
                rows.append(row)
                starts.append(start)
                oversize.append(is_oversize)
        if rows:
            self.log.text_records += len(rows)
            yield records_of(Texts.of_bytes(texts), rows, *self._places(np.array(starts)), np.array(oversize))

    def _parse(self, start: int, end: int) -> Row | None:
        # Files that were joined have a byte order mark on later lines too.
        line = self.buffer[start:end].decode(errors="surrogateescape").removeprefix("\ufeff")
        if not line or line.isspace():
            return None
        try:
            row = _decode(line)
        except ValueError, RecursionError:
            row = None
        if (
            isinstance(row, dict)
            and self.text_field not in row
            and (name := text_column(row, self.text_field))
        ):
            row[self.text_field] = row.pop(name)
        if not isinstance(row, dict):
            problem = "is no JSON object"
        elif isinstance(row.get(self.text_field, 0), str | None):
            self.has_text = True
            return row
        else:
            problem = f"has no text in {self.text_field!r}"
            if not self.has_text:
                self.objects_without_text += 1
                self.columns |= dict.fromkeys(row)
                self._check_column(after=_OBJECTS_TO_TRY)
        self.log.note_damage(self._offset_of(start), f"line {self.lines_seen:,} {problem}")
        return None

    def _check_column(self, after: int) -> None:
        if not self.has_text and self.objects_without_text >= after:
            raise no_text_column(self.location, self.text_field, self.columns)


def _utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        # A bad byte or half of a pair. It goes on as one bad byte, to be replaced and counted like any other.
        return _SURROGATE.sub("\udcff", text).encode(errors="surrogateescape")
