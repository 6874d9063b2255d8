"""Finds phrases in text, in any case.

A kernel copies the texts of a batch into one buffer in lower case, with a line feed after each. An
Aho-Corasick matcher then searches the whole buffer. No phrase holds a line feed, so no hit spans two texts.
"""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

from .kernel import Bytes, Ints, kernel
from .strings import lower
from .texts import LF, Texts, frozen, ints
from .unicode import append_lower, room_for_lower_case

# The matcher returns a list, and every byte may be a hit. So it gets only this much at a time.
_WINDOW_BYTES = 2**17
# Past this many bytes of phrases, a full table of transitions takes more memory than it saves time.
_MAX_TABLE_BYTES = 50_000


class Hits(NamedTuple):
    """Some occurrences of phrases. Each array has one item for each occurrence."""

    # The number of the phrase, and that of the text in which it occurs.
    phrases: Ints
    texts: Ints
    # Where it lies in the buffer of the texts in lower case.
    starts: Ints
    ends: Ints


class _Matcher(NamedTuple):
    automaton: BytesAhoCorasick
    longest_phrase_bytes: int


def lower_case(texts: Texts) -> Texts:
    """Return the texts in lower case, in the form that `find_phrases` takes."""
    out = room_for_lower_case(texts.bytes + texts.size)
    starts = ints(texts.size)
    ends = ints(texts.size)
    size = _lower(texts, out, starts, ends)
    return Texts(frozen(out[:size]), starts, ends)


def find_phrases(lowered: Texts, phrases: tuple[str, ...], overlapping: bool = False) -> Iterator[Hits]:
    """Yield the hits in the result of `lower_case`, some at a time. A hit may be yielded twice.

    Leaving out overlapping hits is several times faster, and still finds each text that has any hit.
    """
    if not phrases:
        return
    matcher = _matcher(phrases, overlapping)
    for window_start in range(0, len(lowered.data), _WINDOW_BYTES):
        # Windows overlap, so that each holds the whole of a phrase that begins in it.
        window_end = window_start + _WINDOW_BYTES + matcher.longest_phrase_bytes
        window = lowered.data[window_start:window_end].data
        found = matcher.automaton.find_matches_as_indexes(window, overlapping=overlapping)
        if not found:
            continue
        rows = np.fromiter(itertools.chain.from_iterable(found), np.int64).reshape(-1, 3)
        ends = rows[:, 2] + window_start
        yield Hits(
            # A copy is contiguous like the other arrays, so a kernel that takes hits is compiled once.
            phrases=rows[:, 0].copy(),
            texts=np.searchsorted(lowered.ends, ends),
            starts=rows[:, 1] + window_start,
            ends=ends,
        )


@functools.lru_cache(64)
def _matcher(phrases: tuple[str, ...], overlapping: bool) -> _Matcher:
    patterns = [lower(phrase).encode() for phrase in phrases]
    lengths = [len(pattern) for pattern in patterns]
    form = Implementation.DFA if sum(lengths) <= _MAX_TABLE_BYTES else Implementation.ContiguousNFA
    kind = MatchKind.Standard if overlapping else MatchKind.LeftmostFirst
    return _Matcher(BytesAhoCorasick(patterns, kind, form), max(lengths))


@kernel
def _lower(texts: Texts, out: Bytes, starts: Ints, ends: Ints) -> int:
    """Write each text in lower case and a line feed, and note where it lies. Return the size of all."""
    size = 0
    for i in range(len(starts)):
        starts[i] = size
        size = append_lower(out, size, texts.data, texts.starts[i], texts.ends[i])
        ends[i] = size
        out[size] = LF
        size += 1
    return size
