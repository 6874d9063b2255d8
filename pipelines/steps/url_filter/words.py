"""Finds listed words in URLs.

The URLs of a batch are joined into one buffer, in which all but ASCII letters and digits is replaced or
deleted. One search of that buffer then serves the whole batch.
"""

import collections
import re
import string
from typing import NamedTuple

import numpy as np

from ...errors import UsageError
from ...text.list_files import lines_of, read_entries
from ...text.phrases import find_phrases
from ...text.texts import Texts
from ..core.batch import Strings
from ..domains.lists import decode_list
from .files import WORD_KINDS, Kind, ListContent, lists_of_kinds, read_lists

_KEPT_BYTES = f"{string.ascii_letters}{string.digits}\n".encode()
_PUNCTUATION = bytes(byte for byte in range(256) if byte not in _KEPT_BYTES)
_PUNCTUATION_TO_SPACES = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))
_NOT_IN_A_WORD = re.compile(r"[^A-Za-z0-9]")
# Deleting such a letter would leave another word: "caf" of "café".
_FOREIGN_LETTER = re.compile(r"[^\W\x00-\x7f]|[\u0300-\u036f]")


class FoundWords(NamedTuple):
    """What was found in each URL, or an empty string."""

    word: Strings
    soft_words: Strings
    subword: Strings


class WordLists(NamedTuple):
    # Each word has a space on either side, so that a search finds only whole words.
    words: tuple[str, ...]
    soft_words: tuple[str, ...]
    subwords: tuple[str, ...]

    def find(self, urls: list[str], min_soft_words: int) -> FoundWords:
        joined = " \n ".join(urls).encode(errors="replace")
        spaced = Texts.of_lines(b" %b " % joined.translate(_PUNCTUATION_TO_SPACES))
        squeezed = Texts.of_lines(joined.translate(None, _PUNCTUATION).lower())
        return FoundWords(
            word=_first_entries(spaced, self.words, count=1),
            soft_words=_first_entries(spaced, self.soft_words, count=min_soft_words),
            subword=_first_entries(squeezed, self.subwords, count=1),
        )


def _first_entries(urls: Texts, entries: tuple[str, ...], count: int) -> Strings:
    """Name the first few entries of the list that each URL has, or none if it has fewer than `count`."""
    numbers_by_row: dict[int, set[int]] = collections.defaultdict(set)
    for hits in find_phrases(urls, entries, overlapping=True):
        for row, number in zip(hits.texts.tolist(), hits.phrases.tolist(), strict=True):
            numbers_by_row[row].add(number)
    found = np.full(urls.size, "", np.object_)
    for row, numbers in numbers_by_row.items():
        if len(numbers) >= count:
            found[row] = ", ".join(entries[number].strip() for number in sorted(numbers)[:count])
    return found


def read_word_lists(names: tuple[str, ...]) -> WordLists:
    words: dict[Kind, set[str]] = {kind: set() for kind in WORD_KINDS}
    for content in read_lists(lists_of_kinds(names, WORD_KINDS)):
        words[content.kind].update(_words_in(content))
    return WordLists(
        words=tuple(f" {word} " for word in sorted(words[Kind.BANNED_WORDS])),
        soft_words=tuple(f" {word} " for word in sorted(words[Kind.SOFT_BANNED_WORDS])),
        subwords=tuple(sorted(words[Kind.BANNED_SUBWORDS])),
    )


def _words_in(content: ListContent) -> list[str]:
    """Return the entries in lower case, without their spaces and punctuation."""
    # No word has a #, so it begins a comment even with no space after it.
    lines = [line for line in lines_of(decode_list(content.data, content.place)) if not line.startswith("#")]
    words = []
    for entry in read_entries("\n".join(lines), content.place, "word"):
        word = _NOT_IN_A_WORD.sub("", entry).lower()
        if not word or _FOREIGN_LETTER.search(entry):
            raise UsageError(
                f"{content.place} lists {entry!r:.80}, and url_filter finds only words of ASCII letters and "
                "digits. Remove that line."
            )
        words.append(word)
    return words
