"""Finds the runs of words that texts share with the items of evaluation files.

An item is indexed by each of its runs of `longest` words, or as a whole if it is shorter. Each run is reduced
to a 64-bit hash, and the hashes are kept in one sorted array. A Bloom filter holds them too, and the hash
of the first `shortest` words of each. So a page is hashed at one length only, and the longer runs are tried
only at the few places where the filter knows how they begin.

Runs are compared by their hashes alone, so 10^11 runs against 10^7 are expected to give 0.05 false hits.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...text.kernel import Words, helper, inlined, kernel
from ...text.rows import Rows
from ...text.shingles import Shingles, combine_words, extended, mix
from .bloom_filter import may_hold

# A run of an item, at a place among the words of a text.
HIT = np.dtype([("text", "<i8"), ("item", "<i8"), ("start", "<i8"), ("words", "<i8")])
_USUAL_HITS = 1024


class RunTable(NamedTuple):
    # The fewest and the most words in a run.
    shortest: int
    longest: int
    # In ascending order. A run is listed once for each item that holds it, with the number of that item.
    hashes: Words
    items: NDArray[np.uint32]
    bloom_filter: Words


def find_hits(words: Shingles, table: RunTable) -> Rows:
    """Return each run of an item in these texts, which are given as the hashes of their words."""
    beginnings = np.empty(np.diff(words.offsets).max(initial=0), np.uint64)
    hits = np.empty(_USUAL_HITS, HIT)
    count = _look_up_runs(words, table, beginnings, hits)
    if count > len(hits):
        hits = np.empty(count, HIT)
        _look_up_runs(words, table, beginnings, hits)
    return hits[:count]


@inlined
def hash_run(words: Words, start: int, length: int) -> np.uint64:
    """Return the hash that `combine_words` gives these words."""
    polynomial = np.uint64(0)
    for at in range(start, start + length):
        polynomial = extended(polynomial, words[at])
    return mix(polynomial)


@kernel
def _look_up_runs(words: Shingles, table: RunTable, beginnings: Words, hits: Rows) -> int:
    """Write as many of the hits as there is room for, and return the number of all."""
    count = 0
    for text in range(len(words.offsets) - 1):
        own_words = words.hashes[words.offsets[text] : words.offsets[text + 1]]
        if len(own_words) < table.shortest:
            continue
        for start in range(combine_words(own_words, beginnings, table.shortest)):
            if may_hold(table.bloom_filter, beginnings[start]):
                count = _add_hits_at(table, own_words, text, start, hits, count)
    return count


@helper
def _add_hits_at(table: RunTable, words: Words, text: int, start: int, hits: Rows, count: int) -> int:
    """Add the runs of each length that begin at one word, and return the new number of hits."""
    for length in range(table.shortest, min(table.longest, len(words) - start) + 1):
        run = hash_run(words, start, length)
        if not may_hold(table.bloom_filter, run):
            continue
        at = _first_at_least(table.hashes, run)
        while at < len(table.hashes) and table.hashes[at] == run:
            if count < len(hits):
                hit = hits[count]
                hit["text"] = text
                hit["item"] = table.items[at]
                hit["start"] = start
                hit["words"] = length
            count += 1
            at += 1
    return count


@inlined
def _first_at_least(hashes: Words, run: np.uint64) -> int:
    at = 0
    end = len(hashes)
    while at < end:
        middle = (at + end) >> 1
        if hashes[middle] < run:
            at = middle + 1
        else:
            end = middle
    return at
