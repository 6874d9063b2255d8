"""The kernel that finds WARC records in a buffer.

A record is a version line such as WARC/1.0, header lines, an empty line, and a body of Content-Length bytes.
For each record the kernel:

1. reads the header line by line, and notes where the values of the fields that we use lie;
2. jumps over the body, and checks that an empty line or the next record follows it;
3. searches the body for a version line, since a record that was cut short swallows those after it.

It copies nothing: a record becomes a row of positions in the buffer. It stops at the first record that is
not plainly whole, and says why. `archives.py` then decides what that record is, and where to go on.
"""

from enum import IntEnum

import numpy as np

from ..text.kernel import Bytes, Ints, helper, inlined, kernel
from ..text.simd import BLOCK, equal, find, lowest_bit
from ..text.texts import BLANK, CR, LF, as_array

MAX_HEADER_BYTES = 2**20
MAX_HEADER_LINES = 200
MAX_VERSION_LINE_BYTES = len(b"WARC/0.18\r\n")
_MIN_VERSION_LINE_BYTES = len(b"WARC/1.0\n")
# A longer number might not fit in 64 bits.
_MAX_DIGITS = 18
# So many blanks after a body count as its end, whatever follows them.
_MAX_TRAILING_BLANKS = 4096

# The columns of a record's row. A header field has two: the start of its value, and then the end.
# Both are 0 if the field is absent. The fields are in the order of `_FIELD_NAMES`.
TYPE, URL, DATE, RECORD_ID, DIGEST, LENGTH, TRUNCATED = range(0, 14, 2)
# Where the record, its body and the bytes after its body begin, and its `Kind`.
START, BODY, END, KIND = range(14, 18)
COLUMNS = 18

_FIELD_NAMES = (
    b"warc-type",
    b"warc-target-uri",
    b"warc-date",
    b"warc-record-id",
    b"warc-block-digest",
    b"content-length",
    b"warc-truncated",
)
_JOINED_NAMES = as_array(b"".join(_FIELD_NAMES))
_NAME_BOUNDS = np.cumsum([0, *map(len, _FIELD_NAMES)])
_CONVERSION = as_array(b"conversion")
_RESPONSE = as_array(b"response")
_VERSION_PREFIX = as_array(b"WARC/")
_COLON, _DOT, _TAB, _ZERO, _NINE = b":.\t09"
_LOWER_CASE_BIT = 0x20


class Kind(IntEnum):
    OTHER = 0
    # The text of a page, as in a WET file.
    CONVERSION = 1
    # An HTTP response, as in a WARC file.
    RESPONSE = 2


class Stop(IntEnum):
    """Why the kernel stopped."""

    # Nothing is wrong. From `frame_records`, it means that the rows are full.
    WHOLE = 0
    # The buffer ends too soon to tell.
    NEEDS_MORE = 1
    NO_HEADER = 2
    BAD_HEADER = 3
    OVERSIZE = 4
    CUT_OFF = 5
    # The body does not end where Content-Length says.
    WRONG_LENGTH = 6
    # The body holds a header. It is quoted text, or this is a short record that ran over later ones.
    NESTED = 7


@kernel
def frame_records(data: Bytes, at: int, final: bool, max_bytes: int, rows: Ints) -> tuple[int, int, int]:
    """Fill the rows with whole records. Return their number, the position of the stop, and its cause.

    The next row holds what is known of the record at which it stopped. `final` says that no more data comes.
    """
    capacity = len(rows) - 1
    for count in range(capacity):
        at = _skip_blanks(data, at, len(data))
        stop = _frame_record(data, at, final, max_bytes, rows[count])
        if stop != Stop.WHOLE:
            return count, at, stop.value
        at = rows[count, END]
    return capacity, at, Stop.WHOLE.value


@helper
def _frame_record(data: Bytes, at: int, final: bool, max_bytes: int, row: Ints) -> Stop:
    if at == len(data) or (not final and at + MAX_VERSION_LINE_BYTES > len(data)):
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
    uses_crlf = data[row[BODY] - 2] == CR
    stop = _check_end_of_body(data, row[END], uses_crlf, final)
    if stop == Stop.WHOLE and _holds_record(data, row[BODY], row[END]):
        return Stop.NESTED
    return stop


@helper
def _read_header(data: Bytes, start: int, row: Ints) -> Stop:
    """Fill the row from the header that begins at `start`."""
    for column in range(COLUMNS):
        row[column] = 0
    row[START] = start
    limit = min(len(data), start + MAX_HEADER_BYTES)
    line_start = find(data, start, limit, LF) + 1
    lines = 0
    while True:
        line_end = find(data, line_start, limit, LF)
        lines += 1
        if lines > MAX_HEADER_LINES:
            return Stop.BAD_HEADER
        if line_end == limit:
            return Stop.NEEDS_MORE
        is_empty = line_end == line_start or (line_end == line_start + 1 and data[line_start] == CR)
        if is_empty:
            break
        is_continuation = data[line_start] == BLANK or data[line_start] == _TAB
        if not is_continuation and not _read_field(data, line_start, line_end, row):
            return Stop.BAD_HEADER
        line_start = line_end + 1

    length = _whole_number(data, row[LENGTH], row[LENGTH + 1])
    if length < 0:
        return Stop.BAD_HEADER
    row[BODY] = line_end + 1
    row[END] = row[BODY] + length
    if _equals_word(data, row[TYPE], row[TYPE + 1], _CONVERSION, 0, len(_CONVERSION)):
        row[KIND] = Kind.CONVERSION.value
    elif _equals_word(data, row[TYPE], row[TYPE + 1], _RESPONSE, 0, len(_RESPONSE)):
        row[KIND] = Kind.RESPONSE.value
    return Stop.WHOLE


@inlined
def _read_field(data: Bytes, start: int, end: int, row: Ints) -> bool:
    """Note the line's value if we use its field. Return False if the header has run into the next one."""
    colon = find(data, start, end, _COLON)
    if colon >= end:
        return not _holds_record(data, start, end)
    for field in range(len(_NAME_BOUNDS) - 1):
        if _equals_word(data, start, colon, _JOINED_NAMES, _NAME_BOUNDS[field], _NAME_BOUNDS[field + 1]):
            column = 2 * field
            if row[column]:
                # Of a repeated field the first value counts, unless a version line lies in between.
                return not _holds_record(data, row[START] + 1, start)
            value_start = _skip_blanks(data, colon + 1, end)
            while end > value_start and data[end - 1] <= BLANK:
                end -= 1
            row[column] = value_start
            row[column + 1] = end
            return True
    return True


@inlined
def _equals_word(data: Bytes, start: int, end: int, words: Bytes, word_start: int, word_end: int) -> bool:
    """Say whether the bytes, in any case, spell a word that is given in lower-case ASCII."""
    if end - start != word_end - word_start:
        return False
    i = 0
    while start + i < end and data[start + i] | _LOWER_CASE_BIT == words[word_start + i]:
        i += 1
    return start + i == end


@helper
def _whole_number(data: Bytes, start: int, end: int) -> int:
    """Return the number that the digits spell, or -1 if they spell none."""
    if not 0 < end - start <= _MAX_DIGITS:
        return -1
    number = 0
    for at in range(start, end):
        if not _is_digit(data[at]):
            return -1
        number = number * 10 + data[at] - _ZERO
    return number


@helper
def _check_end_of_body(data: Bytes, end: int, uses_crlf: bool, final: bool) -> Stop:
    """Check that an empty line follows the body, or else only blanks and the next record."""
    if _count_line_ends(data, end, uses_crlf) == 2:
        return Stop.WHOLE
    limit = min(len(data), end + _MAX_TRAILING_BLANKS)
    after_blanks = _skip_blanks(data, end, limit)
    if not final and after_blanks + MAX_VERSION_LINE_BYTES > len(data):
        return Stop.NEEDS_MORE
    if after_blanks == limit or _starts_record(data, after_blanks):
        return Stop.WHOLE
    return Stop.WRONG_LENGTH


@inlined
def _count_line_ends(data: Bytes, at: int, uses_crlf: bool) -> int:
    """Count the line ends that follow one another here, up to two."""
    width = 2 if uses_crlf else 1
    count = 0
    while count < 2 and at + width <= len(data):
        if data[at + width - 1] != LF or (uses_crlf and data[at] != CR):
            break
        at += width
        count += 1
    return count


@inlined
def _skip_blanks(data: Bytes, at: int, end: int) -> int:
    # Zeros do not count as blanks, since they are what a crashed download leaves.
    while at < end and 0 < data[at] <= BLANK:
        at += 1
    return at


@inlined
def _is_digit(byte: int) -> bool:
    return _ZERO <= byte <= _NINE


@helper
def _starts_record(data: Bytes, at: int) -> bool:
    """Say whether a version line, such as WARC/1.0 or WARC/0.18, begins here."""
    if at + _MIN_VERSION_LINE_BYTES > len(data):
        return False
    for i in range(len(_VERSION_PREFIX)):
        if data[at + i] != _VERSION_PREFIX[i]:
            return False
    at += len(_VERSION_PREFIX)
    if not (_is_digit(data[at]) and data[at + 1] == _DOT and _is_digit(data[at + 2])):
        return False
    at += 3
    if _is_digit(data[at]):
        at += 1
    if at < len(data) and data[at] == CR:
        at += 1
    return bool(at < len(data) and data[at] == LF)


@helper
def _holds_record(data: Bytes, start: int, end: int) -> bool:
    """Say whether a version line begins anywhere in this range.

    A block of positions is tested at once for a W with a slash four bytes on. Only those are looked at.
    """
    for block in range(start, end, BLOCK):
        candidates = equal(data, block, _VERSION_PREFIX[0]) & equal(data, block + 4, _VERSION_PREFIX[4])
        while candidates:
            at = block + lowest_bit(candidates)
            if at < end and _starts_record(data, at):
                return True
            candidates &= candidates - 1
    return False
