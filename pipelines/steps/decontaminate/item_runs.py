"""Hashes the runs of evaluation items, a batch of bounded size at a time."""

import html
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ...text.invisible import whole_readings_of
from ...text.kernel import Ints, Words, inlined, kernel
from ...text.rows import Rows
from ...text.shingles import Shingles, hash_words
from ...text.strings import compose
from ...text.texts import Texts
from .items import Item
from .runs import hash_run

# The hash of a run, that of its first words, and the item in which it begins.
RUN = np.dtype([("hash", "<u8"), ("beginning", "<u8"), ("item", "<u4")])

_BATCH_CHARACTERS = 2**20
# Where a text is cut, both sides get so many characters of it, which is far more than any run has.
_OVERLAP = 2**14

# Tokenisers write "do n't" for "don't", "-LRB-" for a bracket and "&apos;" for an apostrophe.
_SPLIT_NEGATION = re.compile(r" (?=[nN] ?['’][tT]\b)", re.ASCII)
_NAMED_BRACKET = re.compile(r"-(?i:[lr][rsc]b)-")
_ENTITY = re.compile(r"&#?\w{1,8};", re.ASCII)


class _Part(NamedTuple):
    """The text of an item, or a stretch of a very long one."""

    item: int
    text: str
    # Whether runs reach into it from the part before, as they do from one line of a text file to the next.
    continues: bool


class HashedItems(NamedTuple):
    runs: Rows
    # The items of the batch that have enough words to match.
    long_enough: Ints


def hash_items(items: Iterable[tuple[int, Item]], shortest: int, longest: int) -> Iterator[HashedItems]:
    """Yield the runs of some numbered items. A run may come more than once."""
    for parts in _batches(items):
        numbers = np.array([part.item for part in parts])
        is_last_of_stretch = np.array([*(not part.continues for part in parts[1:]), True])
        stretch_of_part = np.cumsum(is_last_of_stretch) - is_last_of_stretch
        for texts in _spellings([part.text for part in parts]):
            words = hash_words(texts)
            limits = words.offsets[1:][is_last_of_stretch][stretch_of_part]
            runs = np.empty(len(words.hashes) + len(parts), RUN)
            count = _hash_runs(words, limits, numbers, shortest, longest, runs)
            yield HashedItems(runs[:count], numbers[np.diff(words.offsets) >= shortest])


def _batches(items: Iterable[tuple[int, Item]]) -> Iterator[list[_Part]]:
    batch: list[_Part] = []
    characters = 0
    for number, item in items:
        for part in _parts(number, item):
            if characters >= _BATCH_CHARACTERS:
                yield batch
                batch = _last_parts(batch) if part.continues else []
                characters = 0
            batch.append(part)
            # The extra bounds a batch of very many small items.
            characters += len(part.text) + 16
    if batch:
        yield batch


def _parts(number: int, item: Item) -> Iterator[_Part]:
    """Cut a very long item into stretches that overlap, at a space if there is one."""
    text = item.text
    start = 0
    while len(text) - start > _BATCH_CHARACTERS + 4 * _OVERLAP:
        next_start = _next_space(text, start + _BATCH_CHARACTERS)
        end = _next_space(text, next_start + _OVERLAP)
        yield _Part(number, text[start:end], item.continues and not start)
        start = next_start
    yield _Part(number, text[start:], item.continues and not start)


def _next_space(text: str, at: int) -> int:
    return max(at, text.find(" ", at, at + _OVERLAP))


def _last_parts(batch: list[_Part]) -> list[_Part]:
    """Return the parts from which runs may reach into the next batch."""
    first = len(batch) - 1
    characters = len(batch[first].text)
    while first and batch[first].continues and characters < _OVERLAP:
        first -= 1
        characters += len(batch[first].text)
    return batch[first:]


def _spellings(texts: list[str]) -> list[Texts]:
    """Return the texts as they are, for a page that copies the set, and as their source had them."""
    # One long string is much faster to search than many short ones.
    joined = "\0".join(text.replace("\0", " ") for text in texts)
    forms = dict.fromkeys([joined, _detokenized(joined)])
    return [reading for form in forms for reading in whole_readings_of(Texts.of(form.split("\0")))]


def _detokenized(text: str) -> str:
    """Undo those changes of a tokeniser that alter the words."""
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    text = compose(text)
    text = _SPLIT_NEGATION.sub("", text)
    return _NAMED_BRACKET.sub(" ", text)


@kernel
def _hash_runs(words: Shingles, limits: Ints, items: Ints, shortest: int, longest: int, runs: Rows) -> int:
    """Write the runs that begin in each part and end by its limit, and return their number."""
    count = 0
    for part in range(len(items)):
        first = words.offsets[part]
        end = words.offsets[part + 1]
        if shortest <= end - first < longest:
            _set_run(runs, count, words.hashes[first:end], shortest, items[part])
            count += 1
        for start in range(first, min(end, limits[part] - longest + 1)):
            _set_run(runs, count, words.hashes[start : start + longest], shortest, items[part])
            count += 1
    return count


@inlined
def _set_run(runs: Rows, at: int, words: Words, shortest: int, item: int) -> None:
    run = runs[at]
    run["hash"] = hash_run(words, 0, len(words))
    run["beginning"] = hash_run(words, 0, shortest)
    run["item"] = item
