"""Finds the special cases that the rules have cut into pieces, such as `Mr.` in `said:Mr.`.

Like spaCy, this looks for their patterns among the tokens of a whole text. A match may span single blanks.
Such a match changes nothing, but it can still beat another match that it overlaps.
"""

from typing import NamedTuple

import numpy as np

from ..fingerprints import extend_key
from ..kernel import Bytes, Ints, Words, helper, inlined
from ..table import look_up
from ..texts import BLANK
from .table import BEGINS_PATTERN, IS_PATTERN, MOST_TOKENS_IN_A_PATTERN


class TokenList(NamedTuple):
    """Some tokens in order, or the room for them."""

    starts: Ints
    ends: Ints
    fingerprints: Ints


@helper
def match_length(data: Bytes, tokens: TokenList, count: int, first: int, table: Words) -> int:
    """Return the number of tokens in the longest pattern that begins with this one of `count`, or 0."""
    length = 0
    key = tokens.fingerprints[first]
    for token in range(first + 1, count):
        if has_space_token(data, tokens.ends[token - 1], tokens.starts[token]):
            break
        key = extend_key(key, tokens.fingerprints[token])
        flags = look_up(table, np.uint64(key))
        if flags & IS_PATTERN:
            length = token + 1 - first
        if not flags & BEGINS_PATTERN:
            break
    return length


@inlined
def is_beaten(data: Bytes, tokens: TokenList, count: int, first: int, length: int, table: Words) -> bool:
    """Say whether a match overlaps a longer one, or an earlier one that is as long."""
    for other in range(max(0, first + 1 - MOST_TOKENS_IN_A_PATTERN), first + length):
        other_length = match_length(data, tokens, count, other, table)
        is_better = other_length > length or (other_length == length and other < first)
        if is_better and other + other_length > first:
            return True
    return False


@inlined
def has_space_token(data: Bytes, gap_start: int, gap_end: int) -> bool:
    """Say whether spaCy makes a token of the white space between two others, as of all but one blank."""
    gap = gap_end - gap_start
    return gap > 1 or (gap == 1 and data[gap_start] != BLANK)
