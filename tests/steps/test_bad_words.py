"""The search for bad words, against a plain regular expression."""

import plain
from hypothesis import given
from one_step import Dropped, apply_step
from strategies import CASES, texts_of

from c4forge.pipelines.steps.bad_words import BadWords

PIECES = ["ass", "ASS", "g-spot", "two girls", "one cup", "🖕", "s&m", "xx", "_", "-", "é", "²"]
STEPS = [BadWords(), BadWords(words=("Σ", "ς", "-x", "i")), BadWords(words=())]


@given(texts_of(PIECES, CASES, size=5))
def test_a_page_is_dropped_for_a_listed_word_that_it_holds(texts):
    for step in STEPS:
        for text, outcome in zip(texts, apply_step(step, texts), strict=True):
            assert isinstance(outcome, Dropped) == plain.has_bad_word(text, step)
            if isinstance(outcome, Dropped):
                assert outcome.detail in step.word_list
                assert plain.has_bad_word(text, BadWords(words=(outcome.detail,)))


def test_the_share_of_mc4_spares_one_url_in_a_thousand():
    outcomes = apply_step(BadWords(words=("x",), bad_word_share=0.999), ["x"] * 100_000)
    assert 70 < outcomes.count("x") < 130
