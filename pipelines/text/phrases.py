"""Finds phrases in text, in any case."""

import functools
import itertools
from collections.abc import Iterator

import numpy as np
from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

from .kernel import Bytes, Ints, kernel
from .strings import lower
from .texts import LF, Texts, frozen, ints
from .unicode import append_lower, room_for_lower_case

# The matcher returns a list, so it sees only so much at a time: every byte may be a hit.
_WINDOW = 2**17
# Past this many bytes of phrases, a full table of transitions takes more memory than it saves time.
_MAX_TABLE_BYTES = 50_000


def lower_case(texts: Texts) -> Texts:
    """Each text is followed by a line feed, which no phrase holds."""
    out, starts, ends = room_for_lower_case(texts.bytes + texts.size), ints(texts.size), ints(texts.size)
    size = _lower(texts, out, starts, ends)
    return Texts(frozen(out[:size]), starts, ends)


def find_phrases(lowered: Texts, phrases: tuple[str, ...], overlapping: bool = False) -> Iterator[Ints]:
    """Batches of hits. A hit is a row: the phrase's number, its start and its end.

    Leaving out overlapping hits is several times faster, and still finds each text that has any.
    """
    if not phrases:
        return
    matcher, longest = _matcher(phrases, overlapping)
    for at in range(0, len(lowered.data), _WINDOW):
        window = lowered.data[at : at + _WINDOW + longest].data
        if hits := matcher.find_matches_as_indexes(window, overlapping=overlapping):
            rows = np.fromiter(itertools.chain.from_iterable(hits), np.int64).reshape(-1, 3)
            rows[:, 1:] += at
            yield rows


@functools.lru_cache(64)
def _matcher(phrases: tuple[str, ...], overlapping: bool) -> tuple[BytesAhoCorasick, int]:
    patterns = [lower(phrase).encode() for phrase in phrases]
    form = Implementation.DFA if sum(map(len, patterns)) <= _MAX_TABLE_BYTES else Implementation.ContiguousNFA
    kind = MatchKind.Standard if overlapping else MatchKind.LeftmostFirst
    return BytesAhoCorasick(patterns, kind, form), max(map(len, patterns))


@kernel
def _lower(texts: Texts, out: Bytes, starts: Ints, ends: Ints) -> int:
    size = 0
    for i in range(len(starts)):
        starts[i] = size
        size = ends[i] = append_lower(out, size, texts.data, texts.starts[i], texts.ends[i])
        out[size] = LF
        size += 1
    return size
