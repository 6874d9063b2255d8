"""English, as langdetect 1.0.9 judges it with seed 0."""

import functools
from pathlib import Path
from typing import Any

import langdetect
import numpy as np

from ..recipe import Recipe
from ..text.kernel import Ints, Mask
from ..text.texts import Texts


@functools.cache
def _factory() -> Any:
    factory = langdetect.DetectorFactory()
    profiles = sorted(Path(langdetect.PROFILES_DIRECTORY).iterdir())
    factory.load_json_profile([path.read_text("utf-8") for path in profiles])
    factory.set_seed(0)
    return factory


def language_names() -> list[str]:
    return [*_factory().get_lang_list(), "unknown"]


def judge_english(texts: Texts, recipe: Recipe) -> tuple[Mask, Ints]:
    passed, languages = np.ones(texts.size, np.bool_), np.zeros(texts.size, np.int64)
    for i, text in enumerate(texts.strings() if recipe.english_only else []):
        detector = _factory().create()
        detector.append(text)
        try:
            name, probability = next(((g.lang, g.prob) for g in detector.get_probabilities()), ("unknown", 0))
        except langdetect.LangDetectException:
            name, probability = "unknown", 0
        passed[i] = name == "en" and probability >= recipe.min_english_probability
        languages[i] = language_names().index(name)
    return passed, languages
