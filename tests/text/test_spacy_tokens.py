"""spaCy's tokens and sentences: against a plain twin, and against spaCy."""

import json
import random
import subprocess

import plain_tokens
import pytest
from hypothesis import given
from strategies import SPACES, texts_of

from c4forge.pipelines.text.texts import Texts
from c4forge.pipelines.text.tokens import find_tokens, table
from c4forge.pipelines.text.tokens.sentences import count_spacy_sentences

MARKS = [
    *"..,:;!?()[]<>_#*&'\"’“…—–--~=/+^%$€°²@|©😀。·",
    *("...", "--", "——", "……", "'s", "’S", "US$", "A$", "://", ".com", "km", "m/s", "км²", "°C"),
]
WORDS = ["a", "B", "o", "D", "s", "the", "USA", "é", "Ж", "中", "ก", "𠀀", "1", "3", "8", "1990", "y" * 31]
SPECIAL_CASES = list(plain_tokens.SPECIAL_CASES)
EMOTICONS = [case for case in SPECIAL_CASES if not case[0].isalnum()]
# An address has one choice from each of these, and spaCy takes some such texts for URLs.
PARTS_OF_ADDRESSES = [
    ["", "", "http://", "a://", "x+é.-://", "("],
    ["", "", "u@", "u:p-a@", "@", "a-b@c@"],
    ["a-b.", "-a.", "a_.", "é.", "a..", "x" * 64 + ".", "x" * 65 + ".", "1.", "10.", "172.", "192.", "224."],
    ["", "", "b.", "16.1.", "254.0.", "168.00.", "256.1.", "32.099."],
    ["com", "com", "c", "Com", "中文", "1", "254", "255", "01", "x" * 63, "x" * 64],
    ["", "", ":80", ":1", ":123456", ":"],
    ["", "/a-b", "?a=b", "#a-b", "-x", "/@a-b"],
]
PEER = """
import json, sys
from datatrove.utils.text import split_into_sentences, split_into_words

texts = json.load(sys.stdin)
print(json.dumps([[split_into_words(text), len(split_into_sentences(text))] for text in texts]))
"""


def split_all(strings):
    texts = Texts.of(strings)
    tokens = find_tokens(texts)
    return [
        Texts(texts.data, tokens.all.starts[first:stop], tokens.all.ends[first:stop]).strings()
        for first, stop in zip(tokens.firsts, tokens.stops, strict=True)
    ]


def tokens_and_sentences(texts):
    counts = count_spacy_sentences(Texts.of(texts)).tolist()
    return [[tokens, count] for tokens, count in zip(split_all(texts), counts, strict=True)]


def by_the_plain_twin(texts):
    return [[plain_tokens.split(text), plain_tokens.count_sentences(text)] for text in texts]


@pytest.fixture(scope="module")
def hard_texts():
    rng = random.Random(1)
    kinds = [MARKS, MARKS, MARKS, WORDS, WORDS, SPECIAL_CASES, EMOTICONS, [" ", " ", " ", "  ", "\n"]]
    texts = ["".join(rng.choice(rng.choice(kinds)) for _ in range(rng.randrange(12))) for _ in range(3000)]
    texts += ["".join(map(rng.choice, PARTS_OF_ADDRESSES)) for _ in range(1500)]
    return texts + [f"{case} x:{case}" for case in SPECIAL_CASES]


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ('("Hello, world!")', '( " Hello , world ! " )'),
        ("It's Bob’s, isn't it? We cannot", "It 's Bob ’s , is n't it ? We can not"),
        ("Mr. J. Doe, e.g. in the U.S. or the USA.", "Mr. J. Doe , e.g. in the U.S. or the USA ."),
        ("well-known and/or either/or this--that", "well - known and/or either / or this -- that"),
        ("$1,200.50 for 10km, 5% in 1990-95", "$ 1,200.50 for 10 km , 5 % in 1990 - 95"),
        ("(https://a.org/b-c) my-site.com/x-y", "( https://a.org/b-c ) my-site.com/x-y"),
        ("8.8.8.8/a-b 10.0.0.1/a-b jo-b@c.de.", "8.8.8.8/a-b 10.0.0.1 / a - b jo-b@c.de ."),
        ("wait...what… end.Next ©2020", "wait ... what … end . Next © 2020"),
        ("fun:) said:Mr. X", "fun :) said : Mr. X"),
        # The longer pattern of ":))" wins, although its blank keeps it from being joined.
        ("fun:) )", "fun : ) )"),
    ],
)
def test_marks_and_endings_are_tokens_of_their_own(text, tokens):
    assert split_all([text]) == [tokens.split()]


@given(texts_of(MARKS, MARKS, WORDS, EMOTICONS, SPACES, size=20))
def test_any_texts_are_split_as_by_the_plain_twin(texts):
    assert tokens_and_sentences(texts) == by_the_plain_twin(texts)


def test_hard_texts_are_split_as_by_the_plain_twin(hard_texts):
    assert tokens_and_sentences(hard_texts) == by_the_plain_twin(hard_texts)


def test_hard_texts_are_split_as_by_spacy(hard_texts, yardsticks):
    _, python = yardsticks
    expected = subprocess.check_output([python, "-c", PEER], input=json.dumps(hard_texts), text=True)
    assert tokens_and_sentences(hard_texts) == json.loads(expected)


def test_the_limits_of_the_kernels_fit_the_tables():
    assert max(len(unit.encode()) for unit in plain_tokens.UNITS) == table.LONGEST_UNIT_BYTES
    assert max(len(case.encode()) for case in SPECIAL_CASES) == table.LONGEST_CASE_BYTES
    assert max(map(len, plain_tokens.PATTERNS)) == table.MOST_TOKENS_IN_A_PATTERN


def test_long_runs_of_one_thing_are_split_without_loss():
    """Any rule that is quadratic would keep this from ending."""
    pieces = (*"@.:7(©a+-", "n't", "a.", "5m", "a-", "a-b@", "a.a-", ":)", ": ) ", "1-")
    runs = [piece * (500_000 // len(piece)) for piece in pieces]
    tokens = find_tokens(Texts.of(runs))
    count = tokens.stops[-1]
    lengths = tokens.all.ends[:count] - tokens.all.starts[:count]
    assert lengths.min() > 0
    assert lengths.sum() == len("".join(runs).replace(" ", "").encode())
