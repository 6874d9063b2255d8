"""spaCy's special cases and units, in one hash table whose keys are fingerprints.

A special case is a text with fixed tokens, such as `do` and `n't`. Its *pattern* is the run of tokens that
the rules would make of it if it were not special, such as `Mr` and `.`. The table has each pattern and each
of its beginnings, so that a search can go on token by token.
"""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from ...package import asset_lines
from ..fingerprints import extend_key, fingerprint, fingerprint_of
from ..kernel import Bytes, Words, helper, inlined
from ..table import look_up, make_table
from ..unicode import byte_at

LONGEST_UNIT_BYTES = 10
MOST_TOKENS_IN_A_PATTERN = 11
LONGEST_CASE_BYTES = 29

# In the value of a special case, bit i is set if a token ends after i bytes. The flags lie above those.
_TOKEN_ENDS = (2 << LONGEST_CASE_BYTES) - 1
_UNIT = 1 << 32
BEGINS_PATTERN = 1 << 33
IS_PATTERN = 1 << 34
# Under one bit in a hundred is set, and all of them fit in the CPU's fastest cache.
_HINT_BITS = 1 << 18


class TokenTable(NamedTuple):
    entries: Words
    # A bit for the low bits of each special case, and of the first two tokens of each pattern. One look
    # here rules out most keys, with no search.
    hints: Bytes


@functools.cache
def token_table() -> TokenTable:
    entries = [(fingerprint_of(unit), _UNIT) for unit in asset_lines("tokens/units.txt")]
    hinted = []
    for row in asset_lines("tokens/special_cases.tsv"):
        tokens, pattern = (cell.split() for cell in row.split("\t"))
        ends = itertools.accumulate(len(token.encode()) for token in tokens)
        key = fingerprint_of("".join(tokens))
        entries.append((key, sum(1 << end for end in ends)))
        hinted.append(key)
        # A pattern of one token can change nothing.
        if len(pattern) > 1:
            with np.errstate(over="ignore"):
                _, *runs = itertools.accumulate(map(fingerprint_of, pattern), extend_key)
            entries += [(beginning, BEGINS_PATTERN) for beginning in runs[:-1]]
            entries.append((runs[-1], IS_PATTERN))
            hinted.append(runs[0])

    keys, values = np.array(entries, np.int64).T.copy()
    hints = np.zeros(_HINT_BITS, np.bool_)
    hints[np.array(hinted) & (_HINT_BITS - 1)] = True
    return TokenTable(make_table(keys.view(np.uint64), values), np.packbits(hints, bitorder="little"))


@inlined
def may_have(hints: Bytes, key: int) -> bool:
    bit = key & (_HINT_BITS - 1)
    return bool(byte_at(hints, bit >> 3) >> (bit & 7) & 1)


@helper
def special_token_ends(entries: Words, data: Bytes, start: int, end: int) -> int:
    """Return a bit for the end of each token of data[start:end] if that is a special case, or else 0."""
    if end - start > LONGEST_CASE_BYTES:
        return 0
    return look_up(entries, np.uint64(fingerprint(data, start, end))) & _TOKEN_ENDS


@inlined
def is_unit(entries: Words, data: Bytes, start: int, end: int) -> bool:
    return bool(look_up(entries, np.uint64(fingerprint(data, start, end))) & _UNIT)
