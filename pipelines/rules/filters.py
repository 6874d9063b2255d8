"""The two checks of a whole page: English, then bad words."""

import numpy as np

from ..fates import Fate
from ..recipe import Recipe
from ..text.kernel import Ints
from ..text.texts import Texts
from .bad_words import find_bad_words
from .language import judge_english


def filter_pages(texts: Texts, fates: Ints, recipe: Recipe) -> Ints:
    """Changes the fates of the kept pages that fail, and returns a detail for each.

    The detail is the number of the bad word or of the language that was found.
    """
    details = np.zeros(texts.size, np.int64)

    kept = np.flatnonzero(fates == Fate.KEPT)
    passed, languages = judge_english(texts.take(kept), recipe)
    fates[kept[~passed]], details[kept[~passed]] = Fate.NOT_ENGLISH, languages[~passed]
    kept = kept[passed]
    words = find_bad_words(texts.take(kept), recipe)
    fates[kept[words >= 0]], details[kept[words >= 0]] = Fate.BAD_WORD, words[words >= 0]
    return details
