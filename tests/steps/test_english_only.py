"""The language detector, against langdetect itself."""

import numpy as np
import plain
from hypothesis import given
from hypothesis import strategies as st
from one_step import Dropped, apply_step
from strategies import texts_of

from c4forge.pipelines.steps.english_only import EnglishOnly
from c4forge.pipelines.steps.english_only.detector import language_names, language_probabilities
from c4forge.pipelines.steps.english_only.profiles import load_profiles
from c4forge.pipelines.text.texts import Texts

PHRASES = ["the weather is fine today ", "und ", "der Hund ", "le chat ", "12"]
# What langdetect treats in a way of its own.
PIECES = [
    # Capitals, and scripts whose characters it normalises.
    *("the weather ", "NASA ", "McDonald ", "über ", "собака ", "漢字", "ひらカタ", "한글"),
    *("ی", "ș", "ế", "𝐀𝐁", "_^`"),
    # Vietnamese marks.
    *("a\u0300", "Ơ\u0323\u0301", "\u0301"),
    # Parts of URLs and of e-mail addresses.
    *("http://", "https://", "http:/", "s", "a.b/c?d", "@", "x@y", ".", "-", "  "),
]
GERMAN = " und der Hund"


def assert_probabilities_equal_those_of_langdetect(texts):
    for text, found in zip(texts, language_probabilities(Texts.of(texts)), strict=True):
        expected = [plain.probabilities(text).get(name, 0) for name in language_names()]
        assert np.abs(found - expected).max() <= 1e-12, text[:200]


@given(texts_of(PHRASES, size=6), st.floats(0.1, 1))
def test_the_pages_that_langdetect_takes_for_english_are_kept(texts, probability):
    # The threshold is never a multiple of 1/7, where the last bit of a sum of trials would decide.
    step = EnglishOnly(min_english_probability=round(probability, 2) - 0.001)
    are_kept = [not isinstance(outcome, Dropped) for outcome in apply_step(step, texts)]
    assert are_kept == [plain.is_english(text, step) for text in texts]


@given(texts_of(PIECES, PIECES, size=15))
def test_probabilities(texts):
    assert_probabilities_equal_those_of_langdetect(texts)


def test_probabilities_with_a_mark_at_the_limit_of_the_text():
    texts = ["1" * digits + "a\u0301" + GERMAN for digits in (9990, 9998, 9999, 10_000)]
    assert_probabilities_equal_those_of_langdetect(texts)


def test_probabilities_at_the_limit_of_a_url():
    texts = [f"http://{'ab' * 1036}{'cdefghi'[:extra]}https://the.end{GERMAN}" for extra in range(7)]
    assert_probabilities_equal_those_of_langdetect(texts)


def test_probabilities_at_the_limits_of_an_address():
    hosts = ["host" * repeats for repeats in (0, 63, 64, 130)]
    endings = ["", "de" * 130]
    texts = [f"{'name' * 17}@{host}.{ending}@x.y{GERMAN}" for host in hosts for ending in endings]
    assert_probabilities_equal_those_of_langdetect(texts)


def test_the_random_stream_outlasts_the_longest_detection():
    # The worst number of n-grams is a power of two: every word with its top bit set is then rejected.
    accepted_words = (load_profiles().random_words < 2**31).sum()
    words_for_draws = 7 * 1001
    words_for_noise = 4 * 4
    assert accepted_words > words_for_draws + words_for_noise
