"""English, as langdetect 1.0.9 judges it with seed 0: the same n-grams, draws and sums."""

import functools
import math

import numpy as np

from ..recipe import Recipe
from ..text.kernel import Floats, Ints, Mask, helper, inlined, kernel
from ..text.simd import prefetch
from ..text.texts import Texts
from .language_features import DRAWS_PER_CHECK, Features, find_grams, name_gram, room_for_features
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
    found = language_probabilities(texts, recipe.min_english_probability)
    languages = np.where(found.any(axis=1), found.argmax(axis=1), found.shape[1])
    return (languages == english) & (found[:, english] >= recipe.min_english_probability), languages


def language_probabilities(texts: Texts, english_needed: float = 0.0) -> Floats:
    """By text and language. All zero for a text with no features.

    Trials stop, and the sums stay partial, once English cannot reach the probability that it needs.
    """
    profiles = load_profiles()
    found = np.zeros((texts.size, profiles.counts.shape[1]))
    features, english = room_for_features(texts.lengths.max(initial=0)), language_names().index("en")
    _detect(texts, profiles, features, english, english_needed - 1e-9, np.empty(found.shape[1]), found)
    return found


@kernel
def _detect(
    texts: Texts,
    profiles: Profiles,
    features: Features,
    english: int,
    needed: float,
    odds: Floats,
    found: Floats,
) -> None:
    for text in range(len(found)):
        grams = find_grams(texts.data, texts.starts[text], texts.ends[text], profiles, features)
        drawn, noise, spare = 0, 0.0, 0.0
        for trial in range(_TRIALS if grams else 0):
            if trial % 2:
                noise = spare
            else:
                noise, spare = _two_gaussians(profiles.random_words, drawn)
                drawn += 4
            drawn = _run_trial(features, grams, profiles, _ALPHA + noise * _ALPHA_WIDTH, drawn, odds)
            for language in range(len(odds)):
                found[text, language] += odds[language] / _TRIALS
            if found[text, english] + (_TRIALS - 1 - trial) / _TRIALS < needed:
                break


@helper
def _run_trial(
    features: Features, grams: int, profiles: Profiles, alpha: float, drawn: int, odds: Floats
) -> int:
    """Multiplies in random n-grams until one language stands out. Returns the place in the random stream."""
    for language in range(len(odds)):
        odds[language] = 1.0 / len(odds)
    smoothing, unused_bits = alpha / _BASE_FREQUENCY, 32 - math.frexp(float(grams))[1]
    rows, lengths = features.drawn[0], features.drawn[1]
    for done in range(0, _MAX_DRAWS + 1, DRAWS_PER_CHECK):
        # Drawing all that come before the next check lets their rows be fetched from memory together.
        count = DRAWS_PER_CHECK if done else 1
        for i in range(count):
            # As `random.choice` does: take as many bits as the count has, until they are below it.
            while profiles.random_words[drawn] >> unused_bits >= grams:
                drawn += 1
            rows[i], drawn = profiles.random_words[drawn] >> unused_bits, drawn + 1
        for i in range(count):
            rows[i], lengths[i] = name_gram(features, rows[i], profiles)
            prefetch(profiles.counts[rows[i]])
        for i in range(count):
            counts, totals = profiles.counts[rows[i]], profiles.totals[lengths[i]]
            for language in range(len(odds)):
                odds[language] *= smoothing + counts[language] / totals[language]
        if _normalize(odds) > _CONVERGED:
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
