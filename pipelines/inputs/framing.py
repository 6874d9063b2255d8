"""The kernel that finds WARC records in a buffer. It stops at the first that is not plainly whole."""

from enum import IntEnum

import numpy as np

from ..text.kernel import Bytes, Ints, helper, inlined, kernel
from ..text.simd import BLOCK, equal, find, lowest_bit
from ..text.texts import BLANK, CR, LF, as_array

MAX_HEADER_BYTES, MAX_HEADER_LINES = 2**20, 200
# The longest first line of a record: WARC/0.18, CR, LF.
VERSION_BYTES = 11

# A record is a row of positions in the buffer. Each header field takes two: its start and its end.
TYPE, URL, DATE, RECORD_ID, DIGEST, LENGTH, TRUNCATED = range(0, 14, 2)
START, BODY, END, KIND, COLUMNS = range(14, 19)
_FIELDS = (
    b"warc-type",
    b"warc-target-uri",
    b"warc-date",
    b"warc-record-id",
    b"warc-block-digest",
    b"content-length",
    b"warc-truncated",
)
_NAMES = as_array(b"".join(_FIELDS))
_NAME_BOUNDS = np.cumsum([0, *map(len, _FIELDS)])
_CONVERSION, _RESPONSE, _VERSION = as_array(b"conversion"), as_array(b"response"), as_array(b"WARC/")
_COLON, _DOT, _TAB, _ZERO, _NINE = b":.\t09"


class Kind(IntEnum):
    OTHER = 0
    CONVERSION = 1
    RESPONSE = 2


class Stop(IntEnum):
    WHOLE = 0
    NEEDS_MORE = 1
    NO_HEADER = 2
    BAD_HEADER = 3
    OVERSIZE = 4
    CUT_OFF = 5
    MISFIT = 6
    # The body fits but holds a header: quoted text, or a short record that ran over later ones.
    NESTED = 7


@kernel
def frame_records(data: Bytes, at: int, final: bool, max_bytes: int, rows: Ints) -> tuple[int, int, int]:
    """Fills rows with whole records: their number, where it stopped, and why.

    The row after them holds what is known of the record at which it stopped.
    """
    for count in range(len(rows) - 1):
        at = _skip_blanks(data, at, len(data))
        stop = _frame(data, at, final, max_bytes, rows[count])
        if stop != Stop.WHOLE:
            return count, at, stop.value
        at = rows[count, END]
    return len(rows) - 1, at, Stop.WHOLE.value


@helper
def _frame(data: Bytes, at: int, final: bool, max_bytes: int, row: Ints) -> Stop:
    if at == len(data) or (not final and at + VERSION_BYTES > len(data)):
        return Stop.NEEDS_MORE
    if not _starts_record(data, at):
        return Stop.NO_HEADER
    stop = _read_header(data, at, row)
    if stop == Stop.NEEDS_MORE and (final or len(data) - at > MAX_HEADER_BYTES):
        return Stop.BAD_HEADER
    if stop != Stop.WHOLE:
        return stop
    if row[END] - row[BODY] > max_bytes:
        return Stop.OVERSIZE
    if row[END] > len(data):
        return Stop.CUT_OFF if final else Stop.NEEDS_MORE
    stop = _check_end(data, row[END], data[row[BODY] - 2] == CR, final)
    if stop == Stop.WHOLE and _holds_record(data, row[BODY], row[END]):
        return Stop.NESTED
    return stop


@helper
def _read_header(data: Bytes, start: int, row: Ints) -> Stop:
    for column in range(COLUMNS):
        row[column] = 0
    row[START] = start
    limit = min(len(data), start + MAX_HEADER_BYTES)
    line = find(data, start, limit, LF) + 1
    lines = 0
    while True:
        end, lines = find(data, line, limit, LF), lines + 1
        if lines > MAX_HEADER_LINES:
            return Stop.BAD_HEADER
        if end == limit:
            return Stop.NEEDS_MORE
        if end == line or (end == line + 1 and data[line] == CR):
            break
        is_continuation = data[line] == BLANK or data[line] == _TAB
        if not is_continuation and not _read_field(data, line, end, row):
            return Stop.BAD_HEADER
        line = end + 1
    length = _whole_number(data, row[LENGTH], row[LENGTH + 1])
    if length < 0:
        return Stop.BAD_HEADER
    row[BODY], row[END] = end + 1, end + 1 + length
    if _spells(data, row[TYPE], row[TYPE + 1], _CONVERSION, 0, len(_CONVERSION)):
        row[KIND] = Kind.CONVERSION.value
    elif _spells(data, row[TYPE], row[TYPE + 1], _RESPONSE, 0, len(_RESPONSE)):
        row[KIND] = Kind.RESPONSE.value
    return Stop.WHOLE


@inlined
def _read_field(data: Bytes, start: int, end: int, row: Ints) -> bool:
    """Notes the value if we use the field. False if the header was cut off and ran into the next."""
    colon = find(data, start, end, _COLON)
    for field in range(len(_NAME_BOUNDS) - 1):
        if colon < end and _spells(data, start, colon, _NAMES, _NAME_BOUNDS[field], _NAME_BOUNDS[field + 1]):
            if row[2 * field]:
                return not _holds_record(data, row[START] + 1, start)
            value = _skip_blanks(data, colon + 1, end)
            while end > value and data[end - 1] <= BLANK:
                end -= 1
            row[2 * field], row[2 * field + 1] = value, end
            return True
    return colon < end or not _holds_record(data, start, end)


@inlined
def _spells(data: Bytes, start: int, end: int, word: Bytes, word_start: int, word_end: int) -> bool:
    """Compares with a lower-case ASCII word, in any case."""
    if end - start != word_end - word_start:
        return False
    i = 0
    while start + i < end and data[start + i] | 0x20 == word[word_start + i]:
        i += 1
    return start + i == end


@helper
def _whole_number(data: Bytes, start: int, end: int) -> int:
    if not 0 < end - start <= 18:
        return -1
    number = 0
    for at in range(start, end):
        if not _ZERO <= data[at] <= _NINE:
            return -1
        number = number * 10 + data[at] - _ZERO
    return number


@helper
def _check_end(data: Bytes, end: int, uses_crlf: bool, final: bool) -> Stop:
    """A body fits its length if an empty line follows it, or only blanks and the next record."""
    if _line_ends(data, end, uses_crlf) == 2:
        return Stop.WHOLE
    limit = end + 4096
    after = _skip_blanks(data, end, min(len(data), limit))
    if not final and after + VERSION_BYTES > len(data):
        return Stop.NEEDS_MORE
    fits = after == min(len(data), limit) or _starts_record(data, after)
    return Stop.WHOLE if fits else Stop.MISFIT


@inlined
def _line_ends(data: Bytes, at: int, uses_crlf: bool) -> int:
    width, count = 1 + uses_crlf, 0
    while count < 2 and at + width <= len(data):
        if data[at + width - 1] != LF or (uses_crlf and data[at] != CR):
            break
        at, count = at + width, count + 1
    return count


@inlined
def _skip_blanks(data: Bytes, at: int, end: int) -> int:
    # Zeros are no blanks: they are what a crashed download leaves.
    while at < end and 0 < data[at] <= BLANK:
        at += 1
    return at


@helper
def _starts_record(data: Bytes, at: int) -> bool:
    """Whether a line such as WARC/1.0 begins here."""
    if at + 9 > len(data):
        return False
    for i in range(len(_VERSION)):
        if data[at + i] != _VERSION[i]:
            return False
    if not (_ZERO <= data[at + 5] <= _NINE and data[at + 6] == _DOT and _ZERO <= data[at + 7] <= _NINE):
        return False
    after = at + 8 + (_ZERO <= data[at + 8] <= _NINE)
    after += after < len(data) and data[after] == CR
    return bool(after < len(data) and data[after] == LF)


@helper
def _holds_record(data: Bytes, start: int, end: int) -> bool:
    for block in range(start, end, BLOCK):
        mask = equal(data, block, _VERSION[0]) & equal(data, block + 4, _VERSION[4])
        while mask:
            at = block + lowest_bit(mask)
            if at < end and _starts_record(data, at):
                return True
            mask &= mask - 1
    return False
