"""Sentence splitting, against NLTK's Punkt."""

import random

import plain
from hypothesis import given
from hypothesis import strategies as st
from strategies import CASES, SENTENCES, SPACES, texts_of

from c4forge.pipelines.text.sentences import count_sentences, split_sentences
from c4forge.pipelines.text.texts import Texts


def byte_spans_of_punkt(text):
    spans = plain.punkt().span_tokenize(text)
    return [(len(text[:start].encode()), len(text[:end].encode())) for start, end in spans]


def assert_spans_equal_those_of_punkt(texts):
    batch = Texts.of(texts)
    sentences, offsets = split_sentences(batch)
    for i, text in enumerate(texts):
        own = slice(offsets[i], offsets[i + 1])
        starts = sentences.starts[own] - batch.starts[i]
        ends = sentences.ends[own] - batch.starts[i]
        assert list(zip(starts, ends, strict=True)) == byte_spans_of_punkt(text), text


@given(texts_of(SENTENCES, SENTENCES, SPACES, CASES), st.integers(1, 9))
def test_counts(texts, stop_at):
    expected = [min(stop_at, len(plain.punkt().tokenize(text))) for text in texts]
    assert count_sentences(Texts.of(texts), stop_at).tolist() == expected


@given(texts_of(SENTENCES, SENTENCES, SPACES, CASES))
def test_spans(texts):
    assert_spans_equal_those_of_punkt(texts)


def test_spans_with_every_kind_of_word_that_the_model_knows():
    rng = random.Random(0)
    model = plain.punkt()._params
    pairs = [f"{first}. {second}".replace("##number##", "12") for first, second in model.collocations]
    word_lists = [
        sorted(model.abbrev_types),
        sorted(model.sent_starters),
        sorted(model.ortho_context),
        sorted(pairs),
        SENTENCES,
        SENTENCES,
        SPACES,
    ]

    def random_word():
        word = rng.choice(rng.choice(word_lists))
        in_either_case = rng.choice([word, word.title()])
        return in_either_case + rng.choice(["", "", " ", ". ", "."])

    def random_text():
        return "".join(random_word() for _ in range(rng.randrange(12)))

    assert_spans_equal_those_of_punkt([random_text() for _ in range(20_000)])
