"""Listed words and phrases, with no word character on either side in languages that have spaces."""

import functools

import numpy as np

from ..languages import LANGUAGES, UNSPACED, words_by_language
from ..recipe import BY_LANGUAGE, Phrases, Recipe
from ..text.kernel import Ints, kernel
from ..text.texts import Texts
from ..text.unicode import WORD, char_at, char_before, has
from .phrases import find_phrases, lower_case

_word_list = functools.lru_cache(16)(Recipe.bad_word_list)
# Text in Latin letters, such as ru-Latn, has the list of its language.
_LIST_NAMES = np.array([code.partition("-")[0] for code in LANGUAGES])


def find_bad_words(texts: Texts, recipe: Recipe, languages: Ints | None = None) -> Ints:
    """For each text, the number of the listed word that ends first in it, or -1.

    `languages` are places in `LANGUAGES`. Without them, the texts are English.
    """
    if recipe.bad_words != BY_LANGUAGE:
        return _find(texts, _word_list(recipe), recipe.bad_words in UNSPACED)
    names = np.full(texts.size, "en") if languages is None else _LIST_NAMES[languages]
    found, first_word = np.full(texts.size, -1, np.int64), 0
    for name, words in words_by_language().items():
        if len(chosen := np.flatnonzero(names == name)):
            hits = _find(texts.take(chosen), words, name in UNSPACED)
            found[chosen[hits >= 0]] = first_word + hits[hits >= 0]
        first_word += len(words)
    return found


def _find(texts: Texts, words: Phrases, within_words: bool) -> Ints:
    found = np.full(texts.size, -1, np.int64)
    if words:
        lowered = lower_case(texts)
        for hits in find_phrases(lowered, words, overlapping=True):
            _keep_first(lowered, hits, np.searchsorted(lowered.ends, hits[:, 2]), within_words, found)
    return found


@kernel
def _keep_first(texts: Texts, hits: Ints, owners: Ints, within_words: bool, found: Ints) -> None:
    for hit in range(len(hits)):
        word, start, end, text = hits[hit, 0], hits[hit, 1], hits[hit, 2], owners[hit]
        is_joined_before = start > texts.starts[text] and has(char_before(texts.data, start)[0], WORD)
        is_joined_after = end < texts.ends[text] and has(char_at(texts.data, end)[0], WORD)
        if found[text] < 0 and (within_words or not (is_joined_before or is_joined_after)):
            found[text] = word
