"""English, as langdetect 1.0.9 judges it with seed 0: the same n-grams, draws and sums."""

import functools
import math

import numpy as np

from ..recipe import Recipe
from ..text.kernel import Bytes, Floats, Ints, Mask, helper, inlined, kernel
from ..text.texts import Texts
from .language_features import MAX_CHARS, Numbers, find_grams
from .language_profiles import Profiles, load_profiles, profile_paths

_TRIALS, _MAX_DRAWS, _CONVERGED = 7, 1000, 0.99999
_ALPHA, _ALPHA_WIDTH, _BASE_FREQUENCY = 0.5, 0.05, 10_000


@functools.cache
def language_names() -> list[str]:
    """The last name is for text with no features."""
    return [*(path.name for path in profile_paths()), "unknown"]


def judge_english(texts: Texts, recipe: Recipe) -> tuple[Mask, Ints]:
    """Whether each text passes, and the number of its likeliest language."""
    english = language_names().index("en")
    if not recipe.english_only:
        return np.ones(texts.size, np.bool_), np.full(texts.size, english)
    found = language_probabilities(texts)
    languages = np.where(found.any(axis=1), found.argmax(axis=1), found.shape[1])
    return (languages == english) & (found[:, english] >= recipe.min_english_probability), languages


def language_probabilities(texts: Texts) -> Floats:
    """By text and language. All zero for a text with no features."""
    profiles = load_profiles()
    languages = profiles.frequencies.shape[1]
    found, scratch = np.zeros((texts.size, languages)), np.empty(texts.lengths.max(initial=0), np.uint8)
    chars, grams = np.empty(MAX_CHARS + 1, np.int32), np.empty(3 * MAX_CHARS + 1, np.int32)
    _detect(texts, profiles, scratch, chars, grams, np.empty(languages), found)
    return found


@kernel
def _detect(
    texts: Texts,
    profiles: Profiles,
    scratch: Bytes,
    chars: Numbers,
    grams: Numbers,
    trial: Floats,
    found: Floats,
) -> None:
    for text in range(len(found)):
        count = find_grams(texts.data, texts.starts[text], texts.ends[text], profiles, scratch, chars, grams)
        if count:
            _average_trials(grams[:count], profiles, trial, found[text])


@helper
def _average_trials(grams: Numbers, profiles: Profiles, trial: Floats, average: Floats) -> None:
    drawn, noise, spare = 0, 0.0, 0.0
    for number in range(_TRIALS):
        if number % 2:
            noise = spare
        else:
            noise, spare = _two_gaussians(profiles.random_words, drawn)
            drawn += 4
        drawn = _run_trial(grams, profiles, (_ALPHA + noise * _ALPHA_WIDTH) / _BASE_FREQUENCY, drawn, trial)
        for language in range(len(trial)):
            average[language] += trial[language] / _TRIALS


@helper
def _run_trial(grams: Numbers, profiles: Profiles, smoothing: float, drawn: int, odds: Floats) -> int:
    """Multiplies in random n-grams until one language stands out. Returns the place in the random stream."""
    for language in range(len(odds)):
        odds[language] = 1.0 / len(odds)
    unused_bits = 32 - math.frexp(float(len(grams)))[1]
    for draw in range(_MAX_DRAWS + 1):
        # As `random.choice` does: take as many bits as the length has, until they are below it.
        while profiles.random_words[drawn] >> unused_bits >= len(grams):
            drawn += 1
        frequencies = profiles.frequencies[grams[profiles.random_words[drawn] >> unused_bits]]
        drawn += 1
        for language in range(len(odds)):
            odds[language] *= smoothing + frequencies[language]
        if draw % 5 == 0 and _normalize(odds) > _CONVERGED:
            break
    return drawn


@inlined
def _normalize(odds: Floats) -> float:
    """Returns the highest probability."""
    total = highest = 0.0
    for language in range(len(odds)):
        total += odds[language]
        highest = odds[language] if odds[language] > highest else highest
    for language in range(len(odds)):
        odds[language] /= total
    return highest / total


@helper
def _two_gaussians(words: Ints, at: int) -> tuple[float, float]:
    """What `random.gauss` makes of four words: it returns one and saves one."""
    angle, radius = _uniform(words, at) * math.tau, math.sqrt(-2.0 * math.log(1.0 - _uniform(words, at + 2)))
    return math.cos(angle) * radius, math.sin(angle) * radius


@inlined
def _uniform(words: Ints, at: int) -> float:
    return float(((words[at] >> 5) * 2.0**26 + (words[at + 1] >> 6)) / 2.0**53)
