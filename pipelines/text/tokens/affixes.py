"""spaCy's rules for the marks at the front of a chunk, at its back and within it."""

from ..chars import DOT, ELLIPSIS, HYPHEN, code_at, code_before, is_ascii_digit
from ..kernel import Bytes, Words, helper, inlined
from ..texts import among, char_set
from ..unicode import byte_at, char_at, char_before
from .characters import ALPHA, BEFORE_FULL_STOP, CAPITAL, ICON, PREFIX, QUOTE, SMALL, SUFFIX, is_a
from .table import LONGEST_UNIT_BYTES, is_unit

_COMMA, _DOLLAR, _PLUS = b",$+"
_CAPITAL_A, _CAPITAL_C, _CAPITAL_S, _CAPITAL_U, _SMALL_S = b"ACSUs"
_DEGREE = ord("°")
_EM_DASH = ord("—")
_APOSTROPHES = char_set("'’")
_TEMPERATURE_SCALES = char_set("CFKcfk")
_OPERATORS = char_set("+-*^")
_INFIXES_BEFORE_LETTERS = char_set("-–—~:<>=/")


@helper
def prefix_end(data: Bytes, start: int, end: int) -> int:
    """Return where the first prefix of data[start:end] ends, or `start` if it has none."""
    code, after = char_at(data, start)
    following = code_at(data, after, end)
    if code == _PLUS and is_ascii_digit(following):
        return start
    if is_a(code, PREFIX):
        return after
    if code == DOT and following == DOT:
        return _end_of_dots(data, start, end)
    # These are A$, C$ and US$.
    if following == _DOLLAR and code in (_CAPITAL_A, _CAPITAL_C):
        return start + 2
    if code == _CAPITAL_U and following == _CAPITAL_S and code_at(data, start + 2, end) == _DOLLAR:
        return start + 3
    return start


@helper
def suffix_start(data: Bytes, start: int, end: int, table: Words) -> int:
    """Return where the last suffix of data[start:end] begins, or `end` if it has none."""
    if start == end:
        return end
    code, at = char_before(data, end)
    previous = code_before(data, start, at)
    if code == DOT and previous == DOT:
        while at > start and byte_at(data, at - 1) == DOT:
            at -= 1
        return at
    if code == DOT:
        return at if _is_full_stop(data, start, at) else end
    is_possessive = code in (_SMALL_S, _CAPITAL_S) and among(previous, _APOSTROPHES)
    if is_possessive or code == previous == ELLIPSIS:
        return char_before(data, at)[1]
    if is_a(code, SUFFIX):
        return at
    return _unit_start(data, start, end, table)


@inlined
def _is_full_stop(data: Bytes, start: int, dot: int) -> bool:
    """Say whether the dot that ends a chunk is a token of its own."""
    if dot == start:
        return False
    last, last_start = char_before(data, dot)
    if is_a(last, BEFORE_FULL_STOP):
        return True
    second_last = code_before(data, start, last_start)
    if second_last == _DEGREE:
        return among(last, _TEMPERATURE_SCALES)
    # The dot of "USA." is a full stop, and the last one of "U.S." is not.
    return is_a(second_last, CAPITAL) and is_a(last, CAPITAL)


@inlined
def _unit_start(data: Bytes, start: int, end: int, table: Words) -> int:
    """Return where an ending such as that of "10km" or "5%" begins, or `end` if there is none."""
    for at in range(end, max(start, end - LONGEST_UNIT_BYTES - 1), -1):
        if is_ascii_digit(byte_at(data, at - 1)):
            return at if is_unit(table, data, at, end) else end
    return end


@helper
def infix_end(data: Bytes, start: int, at: int, end: int) -> int:
    """Return the end of the infix that begins at this position of data[start:end], or `at` if none does."""
    mark, after = char_at(data, at)
    if mark == ELLIPSIS or is_a(mark, ICON):
        return after
    previous = code_before(data, start, at)
    following = code_at(data, after, end)
    if mark == DOT and following == DOT:
        return _end_of_dots(data, at, end)
    if mark == DOT:
        # As in "end.Next".
        return after if is_a(previous, SMALL | QUOTE) and is_a(following, CAPITAL | QUOTE) else at
    if mark == _COMMA:
        return after if is_a(previous, ALPHA) and is_a(following, ALPHA) else at
    is_after_digit = is_ascii_digit(previous)
    if is_after_digit and among(mark, _OPERATORS) and (is_ascii_digit(following) or following == HYPHEN):
        # As in "1990-95".
        return after
    if among(mark, _INFIXES_BEFORE_LETTERS) and (is_after_digit or is_a(previous, ALPHA)):
        # As in "well-known", "this--that" and "either/or".
        after = _end_of_dash(data, mark, after, end)
        return after if is_a(code_at(data, after, end), ALPHA) else at
    return at


@inlined
def _end_of_dash(data: Bytes, mark: int, after: int, end: int) -> int:
    """Move over the repeats of a mark that still make one dash: up to three hyphens, or two em dashes."""
    repeats = 2 if mark == HYPHEN else 1 if mark == _EM_DASH else 0
    while repeats and code_at(data, after, end) == mark:
        after = char_at(data, after)[1]
        repeats -= 1
    return after


@inlined
def _end_of_dots(data: Bytes, at: int, end: int) -> int:
    while at < end and byte_at(data, at) == DOT:
        at += 1
    return at
