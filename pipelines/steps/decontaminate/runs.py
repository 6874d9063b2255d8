"""Finds the texts that share a run of words with an evaluation set.

Runs are compared by 64-bit hashes, so 10^11 runs against 10^7 are expected to give 0.05 false hits.
"""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...errors import UsageError
from ...text.kernel import Bytes, Ints, Words, inlined, kernel, signed
from ...text.shingles import Shingles, hash_shingles
from ...text.strings import compose
from ...text.texts import Texts
from .evaluation_files import read_passages

# One bit each of a signed 64-bit mask.
MAX_FILES = 63
MAX_RUNS = 50_000_000
_BATCH_CHARACTERS = 2**22
# With four bits for each run, about one other run in 200 gets through the sieve.
_RUNS_PER_CELL = 4
# Tokenisers write "do n't" for "don't", "-LRB-" for a bracket and "&apos;" for an apostrophe.
_SPLIT_NEGATION = re.compile(r" (?=[nN] ?['’][tT]\b)", re.ASCII)
_NAMED_BRACKET = re.compile(r"-(?i:[lr][rsc]b)-")
_ENTITY = re.compile(r"&#?\w{1,8};", re.ASCII)


class EvaluationRuns(NamedTuple):
    run_words: int
    # In ascending order, with a run once for each file that holds it.
    hashes: Words
    files: Bytes
    # A Bloom filter that settles nearly every run of a page with one read of memory.
    sieve: Words


def load_runs(locations: tuple[str, ...], run_words: int) -> EvaluationRuns:
    if len(locations) > MAX_FILES:
        raise UsageError(
            f"{len(locations)} evaluation files are given, and the limit is {MAX_FILES}. "
            "Put some into one zip archive, which counts as one file."
        )
    parts: list[Words] = []
    for location in locations:
        parts.append(_runs_of(location, run_words))
        if sum(map(len, parts)) > MAX_RUNS:
            raise UsageError(
                f"With {location} the evaluation files hold more than {MAX_RUNS:,} runs, the most that "
                "a worker keeps in memory. Give only the splits on which you evaluate."
            )
    files = np.repeat(np.arange(len(parts), dtype=np.uint8), list(map(len, parts)))
    hashes = np.concatenate([np.empty(0, np.uint64), *parts])
    parts.clear()
    # A stable sort only has to merge the files' runs.
    files = files[np.argsort(hashes, kind="stable")]
    hashes.sort(kind="stable")
    sieve = np.zeros(len(hashes) // _RUNS_PER_CELL + 1, np.uint64)
    _fill(sieve, hashes)
    return EvaluationRuns(run_words, hashes, files, sieve)


def find_contamination(texts: Texts, runs: EvaluationRuns) -> Ints:
    """For each text, a mask in which bit i is set if it shares a run with file i."""
    masks = np.zeros(texts.size, np.int64)
    _mark(hash_shingles(texts, runs.run_words), runs, masks)
    return masks


def _runs_of(location: str, run_words: int) -> Words:
    hashes = np.concatenate([hash_shingles(batch, run_words).hashes.copy() for batch in _batches(location)])
    if not len(hashes):
        raise UsageError(
            f"{location} holds no passage of {run_words} words or more, so it could match no page. "
            "Leave it out, or compare shorter runs."
        )
    # `np.unique` takes several times as long.
    hashes.sort()
    distinct: Words = hashes[np.concatenate([[True], hashes[1:] != hashes[:-1]])]
    return distinct


def _batches(location: str) -> Iterator[Texts]:
    """Each passage as it is, for a page that copies the set, and as its source would have had it."""
    batch: set[str] = set()
    size = 0
    for passage in read_passages(location):
        batch.update((passage, _as_written(passage)))
        size += len(passage)
        if size >= _BATCH_CHARACTERS:
            yield Texts.of(batch)
            batch, size = set(), 0
    yield Texts.of(batch)


def _as_written(passage: str) -> str:
    passage = compose(_ENTITY.sub(lambda entity: html.unescape(entity[0]), passage))
    return _NAMED_BRACKET.sub(" ", _SPLIT_NEGATION.sub("", passage))


@inlined
def _cell(sieve: Words, run: np.uint64) -> np.uint64:
    return ((run >> np.uint64(32)) * np.uint64(len(sieve))) >> np.uint64(32)


@inlined
def _bits(run: np.uint64) -> np.uint64:
    bits = 0
    for i in range(4):
        bits |= 1 << ((signed(run) >> (6 * i)) & 63)
    return np.uint64(bits)


@inlined
def _files_with(runs: EvaluationRuns, run: np.uint64) -> int:
    at, end, mask = 0, len(runs.hashes), 0
    while at < end:
        middle = (at + end) >> 1
        at, end = (middle + 1, end) if runs.hashes[middle] < run else (at, middle)
    while at < len(runs.hashes) and runs.hashes[at] == run:
        at, mask = at + 1, mask | 1 << signed(runs.files[at])
    return mask


@kernel
def _fill(sieve: Words, hashes: Words) -> None:
    for run in hashes:
        sieve[_cell(sieve, run)] |= _bits(run)


@kernel
def _mark(shingles: Shingles, runs: EvaluationRuns, masks: Ints) -> None:
    for text in range(len(masks)):
        for run in shingles.hashes[shingles.offsets[text] : shingles.offsets[text + 1]]:
            if not _bits(run) & ~runs.sieve[_cell(runs.sieve, run)]:
                masks[text] |= _files_with(runs, run)
