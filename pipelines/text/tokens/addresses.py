"""spaCy's test for a URL, which also takes in bare hosts and e-mail addresses. These stay in one piece."""

from ..chars import DOT, HYPHEN, is_ascii_digit, is_ascii_letter
from ..kernel import Bytes, helper, inlined
from ..simd import find
from ..texts import among, char_set
from ..unicode import DIGIT, WORD, byte_at, char_at, count_chars, has, skip
from .characters import SMALL, are_all

_AT_SIGN, _COLON, _SLASH, _UNDERSCORE, _ZERO = b"@:/_0"
_MARKS_IN_SCHEMES = char_set("+-.")
_PATH_STARTS = char_set("/?#")
_HOST_ENDS = char_set(":/?#@")
_MOST_LABEL_CHARS = 64
_MOST_TOP_LEVEL_CHARS = 63
_NO_NUMBER = -1


@helper
def is_address(data: Bytes, start: int, end: int) -> bool:
    """Say whether data[start:end] is `[scheme://][user@]host[:port][/path]`, where a user is any text."""
    if _is_host_and_path(data, start, end) or _is_host_and_path(data, _scheme_end(data, start, end), end):
        return True
    at_sign = find(data, start + 1, end, _AT_SIGN)
    while at_sign < end:
        if _is_host_and_path(data, at_sign + 1, end):
            return True
        at_sign = find(data, at_sign + 1, end, _AT_SIGN)
    return False


@inlined
def _scheme_end(data: Bytes, start: int, end: int) -> int:
    """Return the position after a leading scheme and its `://`, or `end` if there is none."""
    at = start
    chars = 0
    while at < end:
        code, after = char_at(data, at)
        if not (has(code, WORD) or among(code, _MARKS_IN_SCHEMES)):
            break
        at = after
        chars += 1
    if chars < 2 or at + 3 > end:
        return end
    return at + 3 if data[at] == _COLON and data[at + 1] == data[at + 2] == _SLASH else end


@helper
def _is_host_and_path(data: Bytes, start: int, end: int) -> bool:
    host_end = start
    while host_end < end and not among(byte_at(data, host_end), _HOST_ENDS):
        host_end += 1
    path = host_end
    if host_end < end and data[host_end] == _COLON:
        path = skip(data, host_end + 1, end, DIGIT)
        if not 2 <= count_chars(data, host_end + 1, path) <= 5:
            return False
    if path < end and not among(byte_at(data, path), _PATH_STARTS):
        return False
    return _is_domain(data, start, host_end) or _is_public_ip_address(data, start, host_end)


@inlined
def _is_domain(data: Bytes, start: int, end: int) -> bool:
    """Say whether this is one or more labels, each with its dot, and a top-level domain in small letters."""
    at = start
    dot = find(data, at, end, DOT)
    while dot < end:
        if not _is_label(data, at, dot):
            return False
        at = dot + 1
        dot = find(data, at, end, DOT)
    if at == start:
        return False
    return 2 <= count_chars(data, at, end) <= _MOST_TOP_LEVEL_CHARS and are_all(data, at, end, SMALL)


@inlined
def _is_label(data: Bytes, start: int, end: int) -> bool:
    at = start
    while at < end:
        code, after = char_at(data, at)
        is_plain = is_ascii_letter(code) or is_ascii_digit(code) or 0xA1 <= code <= 0xFFFF
        is_inner_mark = code in (HYPHEN, _UNDERSCORE) and start < at < end - 1
        if not (is_plain or is_inner_mark):
            return False
        at = after
    return 1 <= count_chars(data, start, end) <= _MOST_LABEL_CHARS


@inlined
def _is_public_ip_address(data: Bytes, start: int, end: int) -> bool:
    first_dot = find(data, start, end, DOT)
    second_dot = find(data, first_dot + 1, end, DOT)
    third_dot = find(data, second_dot + 1, end, DOT)
    if third_dot == end or data[start] == _ZERO:
        return False
    first = _number(data, start, first_dot)
    second = _number(data, first_dot + 1, second_dot)
    third = _number(data, second_dot + 1, third_dot)
    last = _number(data, third_dot + 1, end)
    if not (1 <= first <= 223 and 0 <= second <= 255 and 0 <= third <= 255 and 1 <= last <= 254):
        return False
    is_private = first in (10, 127) or (first == 172 and 16 <= second <= 31)
    is_local = (first == 169 and second == 254) or (first == 192 and second == 168)
    return not (is_private or is_local) and data[third_dot + 1] != _ZERO


@helper
def _number(data: Bytes, start: int, end: int) -> int:
    """Return the value of one to three ASCII digits, of which three do not begin with a zero."""
    digits = end - start
    if not 1 <= digits <= 3 or (digits == 3 and data[start] == _ZERO):
        return _NO_NUMBER
    value = 0
    for at in range(start, end):
        if not is_ascii_digit(byte_at(data, at)):
            return _NO_NUMBER
        value = 10 * value + byte_at(data, at) - _ZERO
    return value
