"""Listed words and phrases, with no word character on either side."""

import functools

import numpy as np

from ..recipe import Recipe
from ..text.kernel import Ints, kernel
from ..text.texts import Texts
from ..text.unicode import WORD, char_at, char_before, has
from .phrases import find_phrases, lower_case

_word_list = functools.lru_cache(16)(Recipe.bad_word_list)


def find_bad_words(texts: Texts, recipe: Recipe) -> Ints:
    """For each text, the number of the listed word that ends first in it, or -1."""
    found = np.full(texts.size, -1, np.int64)
    if words := _word_list(recipe):
        lowered = lower_case(texts)
        for hits in find_phrases(lowered, words, overlapping=True):
            _keep_whole_words(lowered, hits, np.searchsorted(lowered.ends, hits[:, 2]), found)
    return found


@kernel
def _keep_whole_words(texts: Texts, hits: Ints, owners: Ints, found: Ints) -> None:
    for hit in range(len(hits)):
        word, start, end, text = hits[hit, 0], hits[hit, 1], hits[hit, 2], owners[hit]
        is_joined_before = start > texts.starts[text] and has(char_before(texts.data, start)[0], WORD)
        is_joined_after = end < texts.ends[text] and has(char_at(texts.data, end)[0], WORD)
        if found[text] < 0 and not is_joined_before and not is_joined_after:
            found[text] = word
