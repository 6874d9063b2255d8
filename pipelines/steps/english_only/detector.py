"""Gives the probabilities that langdetect 1.0.9 gives with seed 0: the same n-grams, draws and sums.

langdetect is a naive Bayes classifier over character n-grams. It averages seven trials. Each trial starts
with equal odds for all languages, and multiplies in the frequencies of randomly drawn n-grams of the text
until one language stands out.

With a fixed seed, every text sees the same stream of random 32-bit words, so that stream is stored with the
profiles. The n-gram that a word draws depends only on the word and on the text, never on the odds. The
kernel therefore works out the draws a few ahead, and fetches their rows of frequencies from memory together.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from ...text.kernel import Floats, Ints, helper, inlined, kernel
from ...text.simd import prefetch
from ...text.table import look_up, prefetch_key
from ...text.texts import Texts, ints
from .features import Features, find_grams, key_of_gram, room_for_features
from .profiles import Profiles, load_profiles, profile_paths

# These are langdetect's own constants.
_TRIALS = 7
_MAX_DRAWS = 1000
_DRAWS_PER_CHECK = 5
_CONVERGED = 0.99999
_ALPHA = 0.5
_ALPHA_WIDTH = 0.05
_BASE_FREQUENCY = 10_000

# `random.gauss` makes two numbers from this many random words.
_WORDS_FOR_GAUSSIANS = 4
_WORDS_AHEAD = 32
# Trials stop early only if English falls short by more than rounding could explain.
_ROUNDING_MARGIN = 1e-9


class _Draws(NamedTuple):
    """Room for the draws of one text. Each array has an item for each draw."""

    # The place in the random stream of the word that made the draw.
    words: Ints
    # The row of the n-gram in `Profiles.counts`, and its row in `Profiles.totals`.
    grams: Ints
    total_rows: Ints


class _Progress(NamedTuple):
    """How far a text's trials have come in the random stream and among the draws."""

    words_used: int
    draws_used: int
    # These run ahead of the two above.
    words_prepared: int
    draws_prepared: int


@functools.cache
def language_names() -> list[str]:
    """Return langdetect's code for each column of the probabilities."""
    return [path.name for path in profile_paths()]


def language_probabilities(texts: Texts, english_needed: float = 0.0) -> Floats:
    """Return a row for each text, with the probability of each language. It is zero if no n-gram is known.

    A text's trials stop, and its sums stay partial, once English cannot reach `english_needed`.
    """
    profiles = load_profiles()
    languages = len(language_names())
    english = language_names().index("en")
    features = room_for_features(int(texts.lengths.max(initial=0)))
    most_draws = len(profiles.random_words)
    draws = _Draws(ints(most_draws), ints(most_draws), ints(most_draws))
    odds = np.empty(languages)
    probabilities = np.zeros((texts.size, languages))
    _detect(texts, profiles, features, draws, english, english_needed - _ROUNDING_MARGIN, odds, probabilities)
    return probabilities


@kernel
def _detect(
    texts: Texts,
    profiles: Profiles,
    features: Features,
    draws: _Draws,
    english: int,
    english_needed: float,
    odds: Floats,
    probabilities: Floats,
) -> None:
    """Run the trials of each text, and add their results to its row of `probabilities`."""
    for text in range(len(probabilities)):
        gram_count = find_grams(texts.data, texts.starts[text], texts.ends[text], profiles, features)
        if gram_count == 0:
            continue
        progress = _Progress(words_used=0, draws_used=0, words_prepared=0, draws_prepared=0)
        saved_noise = 0.0
        for trial in range(_TRIALS):
            # `random.gauss` makes two numbers at a time, and saves one for its next call.
            if trial % 2 == 0:
                noise, saved_noise = _two_gaussians(profiles.random_words, progress.words_used)
                progress = _skip_words(progress, _WORDS_FOR_GAUSSIANS)
            else:
                noise = saved_noise
            smoothing = (_ALPHA + noise * _ALPHA_WIDTH) / _BASE_FREQUENCY
            progress = _run_trial(odds, smoothing, features, gram_count, profiles, draws, progress)

            for language in range(len(odds)):
                probabilities[text, language] += odds[language] / _TRIALS
            trials_left = _TRIALS - 1 - trial
            if probabilities[text, english] + trials_left / _TRIALS < english_needed:
                break


@inlined
def _skip_words(progress: _Progress, count: int) -> _Progress:
    words_used, draws_used, words_prepared, draws_prepared = progress
    return _Progress(words_used + count, draws_used, words_prepared, draws_prepared)


@inlined
def _run_trial(
    odds: Floats,
    smoothing: float,
    features: Features,
    gram_count: int,
    profiles: Profiles,
    draws: _Draws,
    progress: _Progress,
) -> _Progress:
    """Multiply random n-grams into equal odds until one language stands out. Return the new progress."""
    words_used, draws_used, words_prepared, draws_prepared = progress
    for language in range(len(odds)):
        odds[language] = 1.0 / len(odds)

    multiplied = 0
    while multiplied <= _MAX_DRAWS:
        while draws_used + _DRAWS_PER_CHECK >= draws_prepared:
            draws_prepared = _draw_ahead(
                features, gram_count, profiles, draws, draws_prepared, words_prepared
            )
            words_prepared += _WORDS_AHEAD
        draw = draws_used
        draws_used += 1
        if draws.words[draw] < words_used:
            # This word went into the noise of a trial, so it draws nothing.
            continue
        words_used = draws.words[draw] + 1

        _multiply(odds, profiles, draws.grams[draw], draws.total_rows[draw], smoothing)
        multiplied += 1
        # langdetect checks after the first n-gram, the sixth, and so on.
        if multiplied % _DRAWS_PER_CHECK == 1 and _normalize(odds):
            break
    return _Progress(words_used, draws_used, words_prepared, draws_prepared)


@helper
def _draw_ahead(
    features: Features, gram_count: int, profiles: Profiles, draws: _Draws, first_draw: int, first_word: int
) -> int:
    """Add the draws of the next random words, and return how many draws there then are.

    Each loop asks the memory for what the next one needs. On the way, `draws.grams` holds first a place
    among the text's n-grams, then the key of that n-gram, and at last its row.
    """
    # `random.choice` takes as many bits as the count has, and rejects a number that is not below the count.
    bits_of_count = math.frexp(float(gram_count))[1]
    unused_bits = 32 - bits_of_count
    end = first_draw
    for word in range(first_word, first_word + _WORDS_AHEAD):
        chosen = profiles.random_words[word] >> unused_bits
        # A rejected draw is overwritten by the next. A branch here could not be predicted.
        draws.words[end] = word
        draws.grams[end] = chosen
        end += chosen < gram_count

    for draw in range(first_draw, end):
        key, length = key_of_gram(features, draws.grams[draw])
        draws.grams[draw] = key
        draws.total_rows[draw] = length - 1
        prefetch_key(profiles.gram_rows, np.uint64(key))

    for draw in range(first_draw, end):
        row = look_up(profiles.gram_rows, np.uint64(draws.grams[draw]))
        draws.grams[draw] = row
        prefetch(profiles.counts[row])
    return end


@inlined
def _multiply(odds: Floats, profiles: Profiles, gram: int, total_row: int, smoothing: float) -> None:
    """Multiply the odds of each language by the smoothed frequency that an n-gram has in it."""
    counts = profiles.counts[gram]
    totals = profiles.totals[total_row]
    for language in range(len(odds)):
        odds[language] *= smoothing + counts[language] / totals[language]


@inlined
def _normalize(odds: Floats) -> bool:
    """Scale the odds so that their sum is 1, and say whether one language stands out."""
    total = 0.0
    for language in range(len(odds)):
        total += odds[language]
    stands_out = False
    for language in range(len(odds)):
        odds[language] /= total
        stands_out |= odds[language] > _CONVERGED
    return stands_out


@helper
def _two_gaussians(random_words: Ints, at: int) -> tuple[float, float]:
    """Return the two numbers that `random.gauss` makes of four words, by the Box-Muller transform."""
    angle = _uniform(random_words, at) * math.tau
    radius = math.sqrt(-2.0 * math.log(1.0 - _uniform(random_words, at + 2)))
    return math.cos(angle) * radius, math.sin(angle) * radius


@inlined
def _uniform(random_words: Ints, at: int) -> float:
    """Return the number that `random.random` makes of two words."""
    high_27_bits = random_words[at] >> 5
    low_26_bits = random_words[at + 1] >> 6
    return float((high_27_bits * 2.0**26 + low_26_bits) / 2.0**53)
