"""The checks of a whole page: its language, bad words, Gopher's rules and evaluation files."""

import dataclasses
import functools
from typing import TYPE_CHECKING

import numpy as np

from ..fates import Fate
from ..languages import LANGUAGES
from ..recipe import Recipe
from ..text.kernel import Ints, Mask
from ..text.texts import Texts
from .bad_words import find_bad_words
from .cld3 import detect_languages
from .flaws import QUALITY_FLAWS, Flaw
from .language import judge_english, language_names
from .urls import is_in_share

if TYPE_CHECKING:
    from .contamination import EvaluationRuns


def filter_pages(texts: Texts, compared_urls: list[str], fates: Ints, recipe: Recipe) -> Ints:
    """Changes the fates of the kept pages that fail, and returns a detail for each page: see `describe`."""
    details, kept = np.zeros(texts.size, np.int64), np.flatnonzero(fates == Fate.KEPT)

    def drop(fails: Mask, fate: Fate | Ints, found: Ints) -> Ints:
        fates[kept[fails]], details[kept[fails]] = fate, found[fails]
        return kept[~fails]

    passed, details[kept] = _judge_language(texts.take(kept), recipe)
    kept = drop(~passed, Fate.OTHER_LANGUAGE if recipe.languages else Fate.NOT_ENGLISH, details[kept])

    words = find_bad_words(texts.take(kept), recipe, details[kept] if recipe.languages else None)
    fails = words >= 0
    if recipe.bad_word_share < 1:
        fails[fails] = is_in_share([compared_urls[i] for i in kept[fails]], recipe.bad_word_share)
    kept = drop(fails, Fate.BAD_WORD, words)

    # The modules of the newer steps are loaded only by the recipes that have them.
    if (recipe.gopher_quality or recipe.gopher_repetition) and len(kept):
        from .gopher import judge_gopher

        flaws = judge_gopher(texts.take(kept), recipe.gopher_quality, recipe.gopher_repetition)
        of_quality = np.isin(flaws[flaws > 0], QUALITY_FLAWS)
        kept = drop(flaws > 0, np.where(of_quality, Fate.LOW_QUALITY, Fate.REPETITIVE), flaws)

    if recipe.decontaminate and len(kept):
        from .contamination import find_contamination

        files = find_contamination(texts.take(kept), _evaluation_runs(recipe))
        drop(files > 0, Fate.CONTAMINATED, files)
    return details


def check_again(texts: Texts, compared_urls: list[str], recipe: Recipe) -> tuple[Ints, Ints]:
    """The fates and details of pages that changed. One in a new language meets its bad words."""
    fates, words = np.zeros(texts.size, np.int64), recipe.bad_words if recipe.languages else ()
    fewer = dataclasses.replace(
        recipe, bad_words=words, gopher_quality=False, gopher_repetition=False, decontaminate=()
    )
    details = filter_pages(texts, compared_urls, fates, fewer)
    return np.where(fates == Fate.NOT_ENGLISH, Fate.NOT_ENGLISH_AFTER_DEDUP, fates), details


def _judge_language(texts: Texts, recipe: Recipe) -> tuple[Mask, Ints]:
    """Whether each text is in a language that the recipe keeps, and the number of its language."""
    if not recipe.languages:
        return judge_english(texts, recipe)
    found = np.array(detect_languages(texts.views(), recipe.min_language_probability), np.int64)
    return np.isin(found, list(map(LANGUAGES.index, recipe.languages))), found


def mask(texts: Texts, recipe: Recipe) -> tuple[Texts, Ints]:
    """The texts as the recipe masks them, and how many e-mail and IP addresses each had."""
    if not recipe.masks:
        return texts, np.zeros((texts.size, 2), np.int64)
    from .masking import mask_addresses

    return mask_addresses(texts, recipe.mask_emails, recipe.mask_ips)


def describe(fate: int, detail: int, recipe: Recipe) -> list[str]:
    """What a detail stands for: a language, a bad word, the rule that was broken, or evaluation files."""
    if fate in (Fate.NOT_ENGLISH, Fate.NOT_ENGLISH_AFTER_DEDUP):
        return [language_names()[detail]]
    if fate == Fate.OTHER_LANGUAGE or (fate == Fate.KEPT and recipe.languages):
        return [LANGUAGES[detail]]
    if fate == Fate.BAD_WORD:
        return [recipe.bad_word_list()[detail]]
    if fate in (Fate.LOW_QUALITY, Fate.REPETITIVE):
        return [Flaw(detail).name.lower()]
    if fate == Fate.CONTAMINATED:
        return [file for number, file in enumerate(recipe.decontaminate) if detail >> number & 1]
    return []


@functools.lru_cache(1)
def _evaluation_runs(recipe: Recipe) -> EvaluationRuns:
    from .contamination import load_runs

    return load_runs(recipe.decontaminate, recipe.contamination_words)
