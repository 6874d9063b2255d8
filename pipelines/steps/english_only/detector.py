"""English, as langdetect 1.0.9 judges it with seed 0: the same n-grams, draws and sums."""

import functools
import math
from typing import NamedTuple

import numpy as np

from ...text.kernel import Floats, Ints, helper, inlined, kernel
from ...text.simd import prefetch
from ...text.table import look_up, prefetch_key
from ...text.texts import Texts
from .features import Features, find_grams, room_for_features, spell_gram
from .profiles import Profiles, load_profiles, profile_paths

_TRIALS, _MAX_DRAWS, _DRAWS_PER_CHECK, _CONVERGED = 7, 1000, 5, 0.99999
_ALPHA, _ALPHA_WIDTH, _BASE_FREQUENCY = 0.5, 0.05, 10_000
_WORDS_AHEAD = 32


class _Draws(NamedTuple):
    """The n-grams that a text's trials will draw. They follow from the random stream alone, so they are
    found a few ahead, and their rows are fetched from memory together."""

    # For each: the random word that chose it, its number, and its length less one.
    words: Ints
    grams: Ints
    reaches: Ints


@functools.cache
def language_names() -> list[str]:
    return [path.name for path in profile_paths()]


def language_probabilities(texts: Texts, english_needed: float = 0.0) -> Floats:
    """By text and language. All zero for a text with no features.

    Trials stop, and the sums stay partial, once English cannot reach the probability that it needs.
    """
    profiles = load_profiles()
    found = np.zeros((texts.size, profiles.counts.shape[1]))
    features, english = room_for_features(int(texts.lengths.max(initial=0))), language_names().index("en")
    draws = _Draws(*np.empty((3, len(profiles.random_words)), np.int64))
    _detect(texts, profiles, features, draws, english, english_needed - 1e-9, np.empty(found.shape[1]), found)
    return found


@kernel
def _detect(
    texts: Texts,
    profiles: Profiles,
    features: Features,
    draws: _Draws,
    english: int,
    needed: float,
    odds: Floats,
    found: Floats,
) -> None:
    for text in range(len(found)):
        grams = find_grams(texts.data, texts.starts[text], texts.ends[text], profiles, features)
        # Places in the random stream and among the draws: as far as they are used, and as they are known.
        word = used = ahead = known = 0
        noise = spare = 0.0
        for trial in range(_TRIALS if grams else 0):
            if trial % 2:
                noise = spare
            else:
                noise, spare = _two_gaussians(profiles.random_words, word)
                word += 4
            smoothing = (_ALPHA + noise * _ALPHA_WIDTH) / _BASE_FREQUENCY
            for language in range(len(odds)):
                odds[language] = 1.0 / len(odds)
            # Random n-grams are multiplied in until one language stands out.
            done = 0
            while done <= _MAX_DRAWS:
                while used + _DRAWS_PER_CHECK >= known:
                    known, ahead = (
                        _draw_ahead(features, grams, profiles, draws, known, ahead),
                        ahead + _WORDS_AHEAD,
                    )
                used += 1
                if draws.words[used - 1] >= word:
                    _multiply(odds, profiles, draws.grams[used - 1], draws.reaches[used - 1], smoothing)
                    word, done = draws.words[used - 1] + 1, done + 1
                    if done % _DRAWS_PER_CHECK == 1 and _normalize(odds):
                        break
            for language in range(len(odds)):
                found[text, language] += odds[language] / _TRIALS
            if found[text, english] + (_TRIALS - 1 - trial) / _TRIALS < needed:
                break


@helper
def _draw_ahead(
    features: Features, grams: int, profiles: Profiles, draws: _Draws, known: int, word: int
) -> int:
    """Adds the draws of the next random words, and returns how many are then known."""
    end, unused_bits = known, 32 - math.frexp(float(grams))[1]
    # As `random.choice` does: take as many bits as the count has, and pass over what is not below it.
    for at in range(word, word + _WORDS_AHEAD):
        draws.words[end], draws.grams[end] = at, profiles.random_words[at] >> unused_bits
        end += draws.grams[end] < grams
    for draw in range(known, end):
        draws.grams[draw], draws.reaches[draw] = spell_gram(features, draws.grams[draw])
        prefetch_key(profiles.grams, np.uint64(draws.grams[draw]))
    for draw in range(known, end):
        draws.grams[draw] = look_up(profiles.grams, np.uint64(draws.grams[draw]))
        prefetch(profiles.counts[draws.grams[draw]])
    return end


@inlined
def _multiply(odds: Floats, profiles: Profiles, gram: int, reach: int, smoothing: float) -> None:
    counts, totals = profiles.counts[gram], profiles.totals[reach]
    for language in range(len(odds)):
        odds[language] *= smoothing + counts[language] / totals[language]


@inlined
def _normalize(odds: Floats) -> bool:
    """Returns whether one language stands out."""
    total, stands_out = 0.0, False
    for language in range(len(odds)):
        total += odds[language]
    for language in range(len(odds)):
        odds[language] /= total
        stands_out |= odds[language] > _CONVERGED
    return stands_out


@helper
def _two_gaussians(words: Ints, at: int) -> tuple[float, float]:
    """What `random.gauss` makes of four words: it returns one and saves one."""
    angle, radius = _uniform(words, at) * math.tau, math.sqrt(-2.0 * math.log(1.0 - _uniform(words, at + 2)))
    return math.cos(angle) * radius, math.sin(angle) * radius


@inlined
def _uniform(words: Ints, at: int) -> float:
    return float(((words[at] >> 5) * 2.0**26 + (words[at + 1] >> 6)) / 2.0**53)
