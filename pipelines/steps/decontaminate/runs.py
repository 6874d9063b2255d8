"""Finds the texts that share a run of words with an evaluation set.

Each run of words in the evaluation files is reduced to a 64-bit hash, and the hashes are kept in one sorted
array. A Bloom filter stands in front of it, in which each run sets four bits of one 64-bit cell. The kernel
takes each run of a page and reads its cell. Only if all four bits are set does it search the array, which
tells it the files that hold the run.

Runs are compared by their hashes alone, so 10^11 runs against 10^7 are expected to give 0.05 false hits.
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

# Each file has one bit of a signed 64-bit number.
MAX_FILES = 63
MAX_RUNS = 50_000_000
_BATCH_CHARACTERS = 2**22

# With these, about one in 200 of the runs that no file holds gets through the Bloom filter.
_RUNS_PER_CELL = 4
_BITS_PER_RUN = 4

# Tokenisers write "do n't" for "don't", "-LRB-" for a bracket and "&apos;" for an apostrophe.
_SPLIT_NEGATION = re.compile(r" (?=[nN] ?['’][tT]\b)", re.ASCII)
_NAMED_BRACKET = re.compile(r"-(?i:[lr][rsc]b)-")
_ENTITY = re.compile(r"&#?\w{1,8};", re.ASCII)


class EvaluationRuns(NamedTuple):
    run_words: int
    # In ascending order. A run is listed once for each file that holds it, with the number of that file.
    hashes: Words
    files: Bytes
    bloom_filter: Words


def check_number_of_files(locations: tuple[str, ...]) -> None:
    if len(locations) > MAX_FILES:
        raise UsageError(
            f"{len(locations)} evaluation files are given, and the limit is {MAX_FILES}. "
            "Put some into one zip archive, which counts as one file."
        )


def load_runs(locations: tuple[str, ...], run_words: int) -> EvaluationRuns:
    """Read the evaluation files, and index their runs of so many words."""
    check_number_of_files(locations)
    hashes_by_file: list[Words] = []
    for location in locations:
        hashes_by_file.append(_distinct_runs(location, run_words))
        if sum(map(len, hashes_by_file)) > MAX_RUNS:
            raise UsageError(
                f"With {location} the evaluation files hold more than {MAX_RUNS:,} runs, the most that "
                "a worker keeps in memory. Give only the splits on which you evaluate."
            )
    files = np.repeat(np.arange(len(locations), dtype=np.uint8), list(map(len, hashes_by_file)))
    hashes = np.concatenate([np.empty(0, np.uint64), *hashes_by_file])
    # The sort needs that memory.
    hashes_by_file.clear()

    # Each file's hashes are in order already, so a stable sort only has to merge them.
    files = files[np.argsort(hashes, kind="stable")]
    hashes.sort(kind="stable")
    bloom_filter = np.zeros(len(hashes) // _RUNS_PER_CELL + 1, np.uint64)
    _fill_bloom_filter(bloom_filter, hashes)
    return EvaluationRuns(run_words, hashes, files, bloom_filter)


def find_contamination(texts: Texts, runs: EvaluationRuns) -> Ints:
    """Return a number for each text, in which bit i is set if the text shares a run with file i."""
    file_bits = np.zeros(texts.size, np.int64)
    _look_up_runs(hash_shingles(texts, runs.run_words), runs, file_bits)
    return file_bits


def _distinct_runs(location: str, run_words: int) -> Words:
    """Return the hashes of one file's runs, in ascending order and each once."""
    # The copy lets go of the larger buffer of which the hashes are a view.
    hashes = np.concatenate([hash_shingles(batch, run_words).hashes.copy() for batch in _batches(location)])
    if not len(hashes):
        raise UsageError(
            f"{location} holds no passage of {run_words} words or more, so it could match no page. "
            "Leave it out, or lower contamination_words."
        )
    # `np.unique` takes several times as long.
    hashes.sort()
    is_new = np.concatenate([[True], hashes[1:] != hashes[:-1]])
    distinct: Words = hashes[is_new]
    return distinct


def _batches(location: str) -> Iterator[Texts]:
    """Yield each passage as it is, for a page that copies the set, and as its source would have had it."""
    batch: set[str] = set()
    characters = 0
    for passage in read_passages(location):
        batch.add(passage)
        batch.add(_detokenized(passage))
        characters += len(passage)
        if characters >= _BATCH_CHARACTERS:
            yield Texts.of(batch)
            batch = set()
            characters = 0
    yield Texts.of(batch)


def _detokenized(passage: str) -> str:
    """Undo those changes of a tokeniser that alter the words."""
    passage = _ENTITY.sub(lambda entity: html.unescape(entity[0]), passage)
    passage = compose(passage)
    passage = _SPLIT_NEGATION.sub("", passage)
    return _NAMED_BRACKET.sub(" ", passage)


@kernel
def _fill_bloom_filter(bloom_filter: Words, hashes: Words) -> None:
    for run in hashes:
        bloom_filter[_cell_of(bloom_filter, run)] |= _bits_of(run)


@kernel
def _look_up_runs(shingles: Shingles, runs: EvaluationRuns, file_bits: Ints) -> None:
    for text in range(len(file_bits)):
        for run in shingles.hashes[shingles.offsets[text] : shingles.offsets[text + 1]]:
            if _may_hold(runs.bloom_filter, run):
                file_bits[text] |= _files_that_hold(runs, run)


@inlined
def _may_hold(bloom_filter: Words, run: np.uint64) -> bool:
    missing_bits = _bits_of(run) & ~bloom_filter[_cell_of(bloom_filter, run)]
    return not missing_bits


@inlined
def _cell_of(bloom_filter: Words, run: np.uint64) -> np.uint64:
    """Scale the high half of the hash to the number of cells, which is faster than a division."""
    return ((run >> np.uint64(32)) * np.uint64(len(bloom_filter))) >> np.uint64(32)


@inlined
def _bits_of(run: np.uint64) -> np.uint64:
    """Return the run's bits of its cell. Six of the low bits of the hash choose each of them."""
    bits = 0
    for i in range(_BITS_PER_RUN):
        bit = (signed(run) >> (6 * i)) & 63
        bits |= 1 << bit
    return np.uint64(bits)


@inlined
def _files_that_hold(runs: EvaluationRuns, run: np.uint64) -> int:
    """Find the run by binary search, and return a bit for each file that holds it."""
    at = 0
    end = len(runs.hashes)
    while at < end:
        middle = (at + end) >> 1
        if runs.hashes[middle] < run:
            at = middle + 1
        else:
            end = middle

    file_bits = 0
    while at < len(runs.hashes) and runs.hashes[at] == run:
        file_bits |= 1 << signed(runs.files[at])
        at += 1
    return file_bits
