"""Drops the pages that hold a listed word or phrase.

One search finds every occurrence of every entry in the lower-cased pages, also within other words. A kernel
then looks at the character on each side of each occurrence, and notes the first that stands alone.
"""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from msgspec import Meta

from ..errors import UsageError
from ..text.kernel import Ints, kernel
from ..text.list_files import read_entries, read_text
from ..text.phrases import Hits, find_phrases, lower_case
from ..text.strings import compose
from ..text.texts import Texts
from ..text.unicode import WORD, char_at, char_before, has
from ..text.urls import md5_numbers
from ..text.word_lists import BY_LANGUAGE, UNSPACED, shipped_list_names, shipped_words, words_by_language
from .core import Batch, CorpusStep, PageStep, Phrases, Reason, Share, Step
from .core.batch import Strings

_ListName = Annotated[str, Meta(pattern=r"\A[^\0]+\Z", description="the name of a shipped list, a file")]
_NOT_FOUND = -1


class BadWords(PageStep):
    """Drop a page that holds a listed word or phrase, in any case, with no word character on either side.

    In the shipped lists for Chinese, Japanese and Thai, an entry also counts within a word. The shipped
    lists remove harmless pages too, such as those on health, on birds and in some dialects.
    """

    words: _ListName | Phrases = "en"
    """A shipped list such as `en`, a file with one entry a line, or a list. With `by-language`, each page
    meets the list of the language that `languages` gave it."""
    bad_word_share: Share = 1.0
    """The share of pages, chosen by the hash of their URL, that a bad word drops."""

    main_setting = "words"
    caveat = "A list of bad words also removes harmless pages, such as those on health and in some dialects."
    reasons = (Reason("bad_word", "bad word", detail="Word", detail_is_quote=True),)

    def apply(self, pages: Batch) -> Batch:
        if self.words == BY_LANGUAGE:
            found = _first_word_by_language(pages)
        else:
            found = _first_word(pages.text, self.word_list, within_words=self.words in UNSPACED)
        is_dropped = found != ""
        if self.bad_word_share < 1:
            rows = np.flatnonzero(is_dropped)
            is_dropped[rows] = _is_in_share(pages.subset(rows).normal_urls, self.bad_word_share)
        return pages.drop(is_dropped, "bad_word", detail=found)

    @functools.cached_property
    def word_list(self) -> tuple[str, ...]:
        return shipped_words(self.words) if isinstance(self.words, str) else self.words

    def tidied(self, folder: Path) -> Self:
        """Read a file of words into the step, so that the workers need no file and the manifest has them."""
        names = (*shipped_list_names(), BY_LANGUAGE)
        if not isinstance(self.words, str) or self.words in names:
            return self
        path = folder / os.path.expanduser(self.words)
        if not os.path.isfile(path):
            raise UsageError(
                f'bad_words takes {", ".join(names)}, a list such as ["a", "b"] or a file. '
                f"{path} is none of these."
            )
        entries = read_entries(read_text(path), str(path), "word")
        return self.replace(words=_with_usual_spellings(entries))

    def in_context(self, earlier: Sequence[Step], later: Sequence[Step]) -> Self:
        if self.words == BY_LANGUAGE and _names_languages(later) and not _names_languages(earlier):
            raise UsageError(f"bad_words={BY_LANGUAGE} needs each page's language. Put languages before it.")
        stores_language = any(step.name == "fasttext_language" for step in earlier)
        if self.words == BY_LANGUAGE and stores_language and not _names_languages(earlier):
            raise UsageError(
                f"bad_words={BY_LANGUAGE} goes by a page's shard. Add --set language_shards=true."
            )
        return self

    def still_holds(self, later: Sequence[Step]) -> bool:
        if self.words == BY_LANGUAGE and _names_languages(later):
            return False
        # Cutting whole sentences and masking addresses make no new words.
        return all(isinstance(step, CorpusStep) or step.masks for step in later if step.rewrites_text)


def _is_in_share(normal_urls: list[str], share: float) -> list[bool]:
    """Say which URLs are in a fixed share of all URLs, drawn by their MD5 as mC4 draws them."""
    numerator, denominator = share.as_integer_ratio()
    return [md5 % denominator < numerator for md5 in md5_numbers(normal_urls)]


def _with_usual_spellings(entries: list[str]) -> tuple[str, ...]:
    """Add the usual spelling of each entry in which an editor split an accent off or curled an apostrophe."""
    listed = set(entries)
    usual = dict.fromkeys(compose(entry).replace("’", "'") for entry in entries)
    return (*entries, *(entry for entry in usual if entry not in listed))


def _names_languages(steps: Sequence[Step]) -> bool:
    return any("language" in step.sets_shard_keys for step in steps)


def _first_word_by_language(pages: Batch) -> Strings:
    """Check each page against its language's list. Pages whose language is not known count as English."""
    languages = pages.shard_keys.get("language", np.full(len(pages), "en"))
    # Text in Latin letters, such as ru-Latn, has the list of its language.
    list_names = np.strings.partition(languages, "-")[0]
    found = np.full(len(pages), "", np.object_)
    for name, words in words_by_language().items():
        chosen = np.flatnonzero(list_names == name)
        if len(chosen):
            found[chosen] = _first_word(pages.text.take(chosen), words, within_words=name in UNSPACED)
    return found


def _first_word(texts: Texts, words: tuple[str, ...], within_words: bool) -> Strings:
    """Return, for each text, the listed word that ends first in it, or an empty string."""
    numbers = np.full(texts.size, _NOT_FOUND, np.int64)
    lowered = lower_case(texts)
    for hits in find_phrases(lowered, words, overlapping=True):
        _note_first_hits(lowered, hits, within_words, numbers)
    found = np.full(texts.size, "", np.object_)
    for row in np.flatnonzero(numbers != _NOT_FOUND).tolist():
        found[row] = words[numbers[row]]
    return found


@kernel
def _note_first_hits(texts: Texts, hits: Hits, within_words: bool, numbers: Ints) -> None:
    """Note, for each text that has none yet, the first of these hits that stands as a word of its own."""
    for hit in range(len(hits.texts)):
        text = hits.texts[hit]
        start = hits.starts[hit]
        end = hits.ends[hit]
        is_joined_before = start > texts.starts[text] and has(char_before(texts.data, start)[0], WORD)
        is_joined_after = end < texts.ends[text] and has(char_at(texts.data, end)[0], WORD)
        stands_alone = not (is_joined_before or is_joined_after)
        if (stands_alone or within_words) and numbers[text] == _NOT_FOUND:
            numbers[text] = hits.phrases[hit]
