"""Splits one chunk, which is a run of characters between white space. Its tokens are given by their ends."""

from ..chars import is_ascii_digit, is_ascii_letter
from ..kernel import Bytes, Ints, Words, helper, inlined
from ..simd import lowest_bit
from ..unicode import byte_at, char_at
from .addresses import is_address
from .affixes import infix_end, prefix_end, suffix_start
from .table import special_token_ends


@helper
def split_chunk(data: Bytes, start: int, end: int, table: Words, ends: Ints, count: int) -> int:
    """Add the chunk's tokens to ends[count:], and return the new count. `ends` needs room for each byte."""
    # Suffixes are found from last to first, so they wait at the far end of that room.
    room_end = first_suffix = count + end - start
    special = special_token_ends(table, data, start, end)
    # Each round takes off a prefix and a suffix, or only one of them if that uncovers a special case.
    while start < end and not special:
        inner_start = prefix_end(data, start, end)
        if inner_start > start:
            special = special_token_ends(table, data, inner_start, end)
        inner_end = end if special else suffix_start(data, inner_start, end, table)
        if inner_end < end:
            special = special_token_ends(table, data, start, inner_end)
            if special:
                inner_start = start
            elif inner_start > start:
                special = special_token_ends(table, data, inner_start, inner_end)

        if inner_start == start and inner_end == end:
            break
        if inner_start > start:
            count = _add_token(ends, count, inner_start)
        if inner_end < end:
            first_suffix -= 1
            ends[first_suffix] = end
        start = inner_start
        end = inner_end

    if special:
        count = add_special_case(ends, count, start, special)
    elif start < end:
        count = _split_at_infixes(data, start, end, ends, count)
    for suffix in range(first_suffix, room_end):
        count = _add_token(ends, count, ends[suffix])
    return count


@inlined
def add_special_case(ends: Ints, count: int, start: int, token_ends: int) -> int:
    """Add the tokens that `special_token_ends` gave for the text at `start`, and return the new count."""
    while token_ends:
        count = _add_token(ends, count, start + lowest_bit(token_ends))
        token_ends &= token_ends - 1
    return count


@inlined
def _split_at_infixes(data: Bytes, start: int, end: int, ends: Ints, count: int) -> int:
    """Add each infix and each token between them, and return the new count."""
    token_start = at = start
    while at < end:
        byte = byte_at(data, at)
        if is_ascii_letter(byte) or is_ascii_digit(byte):
            at += 1
            continue
        after = infix_end(data, start, at, end)
        if after == at:
            _, at = char_at(data, at)
            continue
        # Only a chunk with an infix needs this slow test.
        if token_start == start and is_address(data, start, end):
            break
        if token_start < at:
            count = _add_token(ends, count, at)
        count = _add_token(ends, count, after)
        token_start = at = after
    return _add_token(ends, count, end) if token_start < end else count


@inlined
def _add_token(ends: Ints, count: int, end: int) -> int:
    ends[count] = end
    return count + 1
