"""The two checks of a whole page, English and bad words, in the recipe's order."""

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

    def check_bad_words() -> None:
        kept = np.flatnonzero(fates == Fate.KEPT)
        found = find_bad_words(texts.take(kept), recipe)
        failed = kept[found >= 0]
        fates[failed], details[failed] = Fate.BAD_WORD, found[found >= 0]

    def check_english() -> None:
        kept = np.flatnonzero(fates == Fate.KEPT)
        passed, languages = judge_english(texts.take(kept), recipe)
        failed = kept[~passed]
        fates[failed], details[failed] = Fate.NOT_ENGLISH, languages[~passed]

    checks = [check_bad_words, check_english]
    for check in checks if recipe.filter_before_dedup else reversed(checks):
        check()
    return details
