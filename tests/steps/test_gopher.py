"""Gopher's rules: against a plain twin, at each threshold, and against datatrove."""

import itertools
import random
import re
import runpy
import string
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from c4forge.pipelines.rules.flaws import QUALITY_FLAWS, Flaw
from c4forge.pipelines.rules.gopher import judge_gopher
from c4forge.pipelines.rules.words import split_words
from c4forge.pipelines.text.kernel import kernel
from c4forge.pipelines.text.texts import Texts, ints

STOP_WORDS = {"the", "be", "to", "of", "and", "that", "have", "with"}
# Distinct words of five letters.
WORDS = ["w" + "".join(letters) for letters in itertools.product(string.ascii_lowercase, repeat=4)][:3000]
GRAM_SHARES = {2: 0.2, 3: 0.18, 4: 0.16, 5: 0.15, 6: 0.14, 7: 0.13, 8: 0.12, 9: 0.11, 10: 0.1}
_split = kernel(split_words)


def split(text):
    data = Texts.of([text]).data
    starts, ends = ints(len(data) + 1), ints(len(data) + 1)
    count = _split(data, 0, len(data), starts, ends)
    return Texts(data, starts[:count], ends[:count]).strings()


def judge(texts, quality=False, repetition=False):
    return list(map(Flaw, judge_gopher(Texts.of(texts), quality, repetition)))


def plain_quality(text):
    tokens, lines = split(text), [line.strip() for line in text.removesuffix("\n").split("\n")]
    words = [token for token in tokens if token.strip(string.punctuation + "…—")]
    if len(words) < 50:
        return Flaw.TOO_FEW_WORDS
    mean_length = len("".join(words)) / len(words)
    broken = {
        Flaw.WORDS_TOO_SHORT: mean_length < 3,
        Flaw.WORDS_TOO_LONG: mean_length > 10,
        Flaw.TOO_MANY_HASHES: text.count("#") / len(tokens) > 0.1,
        Flaw.TOO_MANY_ELLIPSES: len(re.findall(r"\.\.\.|…", text)) / len(tokens) > 0.1,
        Flaw.TOO_MANY_BULLET_LINES: share(line.startswith(("•", "-")) for line in lines) > 0.9,
        Flaw.TOO_MANY_ELLIPSIS_LINES: share(line.endswith(("...", "…")) for line in lines) > 0.3,
        Flaw.TOO_FEW_ALPHABETIC_WORDS: share(any(map(str.isalpha, token)) for token in tokens) < 0.8,
        Flaw.TOO_FEW_STOP_WORDS: len(STOP_WORDS & set(tokens)) < 2,
    }
    return next(filter(broken.get, broken), Flaw.NONE)


def share(truths):
    truths = list(truths)
    return sum(truths) / len(truths)


def plain_repetition(text):
    if not text:
        return Flaw.NO_TEXT
    for name, parts in ("PARAGRAPH", re.split("\n\n+", text.strip())), ("LINE", re.split("\n+", text)):
        repeats = [part for i, part in enumerate(parts) if part in parts[:i]]
        if len(repeats) / len(parts) > 0.3:
            return Flaw[f"REPEATED_{name}S"]
        if len("".join(repeats)) / len(text) > 0.2:
            return Flaw[f"REPEATED_{name}_CHARS"]
    words = split(text)
    for n, most in GRAM_SHARES.items():
        grams = list(zip(*(words[i:] for i in range(n)), strict=False))
        if n < 5 and grams:
            gram, count = Counter(grams).most_common(1)[0]
            if count * len(" ".join(gram)) / len(text) > most:
                return Flaw[f"DOMINANT_{n}_GRAM"]
        elif chars_in_repeats(grams) / len(text) > most:
            return Flaw[f"REPEATED_{n}_GRAMS"]
    return Flaw.NONE


def chars_in_repeats(grams):
    seen, chars, resume = set(), 0, 0
    for at, gram in enumerate(grams):
        if at >= resume and gram in seen:
            chars, resume = chars + len("".join(gram)), at + len(gram)
        elif at >= resume:
            seen.add(gram)
    return chars


def random_page(rng):
    """Each page has its own bent, so that every rule gets to be the first one broken."""
    odd = rng.choice(["#", "...", "…", "....", "42", "é", "x", "überlange" * 5, "it's", "(so),", "—", "•"])
    oddness, bullets, trailing, copying = (rng.choice([0, 0, rng.random(), 1]) for _ in range(4))
    vocabulary = WORDS + ["the", "with"] * rng.choice([0, 200, 200])
    phrase, quoting = rng.sample(WORDS, rng.randint(2, 11)), rng.random() * 0.6
    lines = []
    for _ in range(rng.randint(0, 25)):
        words = [
            odd if rng.random() < oddness * 0.7 else rng.choice(vocabulary) for _ in range(rng.randint(0, 14))
        ]
        line = " ".join(words + phrase * (rng.random() < quoting))
        line = (
            rng.choice(["- ", " •"]) * (rng.random() < bullets) + line + "… " * (rng.random() < trailing / 2)
        )
        lines.append(rng.choice(lines) if lines and rng.random() < copying / 3 else line)
    return rng.choice(["\n", "\n", "\n\n", "\n\n\n"]).join(lines) + rng.choice(["", "\n"])


def test_random_pages_are_judged_as_the_plain_rules_judge_them():
    rng = random.Random(1)
    pages = [random_page(rng) for _ in range(2000)]
    quality, repetition = list(map(plain_quality, pages)), list(map(plain_repetition, pages))
    assert judge(pages, quality=True) == quality
    assert judge(pages, repetition=True) == repetition
    assert judge(pages, True, True) == [one or other for one, other in zip(quality, repetition, strict=True)]
    assert set(judge(pages)) == {Flaw.NONE}
    assert set(quality) == {Flaw.NONE, *QUALITY_FLAWS} - {Flaw.TOO_MANY_WORDS}
    assert set(repetition) == set(Flaw) - set(QUALITY_FLAWS)


PIECES = st.sampled_from([*" \n\xa0.,'’-+/:($%#…©5aZ", "n't", "km", "://", "Mr", ".com", "--"])
ANY_TEXTS = st.lists(
    st.lists(PIECES | st.characters(codec="utf-8", max_codepoint=0x1FAFF)).map("".join), max_size=4
)


@given(ANY_TEXTS)
def test_any_text_is_split_without_loss_and_judged_apart_from_its_neighbours(texts):
    for text in texts:
        assert all(split(text))
        assert "".join(split(text)) == "".join(text.split())
    assert judge(texts, repetition=True) == list(map(plain_repetition, texts))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('("Hello, world!")', '( " Hello , world ! " )'),
        ("It's Bob’s, isn't it?", "It 's Bob ’s , is n't it ?"),
        ("Mr. J. Doe, e.g. in the U.S. or the USA.", "Mr. J. Doe , e.g. in the U.S. or the USA ."),
        ("well-known and/or this--that", "well - known and / or this -- that"),
        ("$1,200.50 for 10km, 5% in 1990-95", "$ 1,200.50 for 10 km , 5 % in 1990 - 95"),
        (
            "(https://a.org/b-c) my-site.com/x-y jo-b@c.de.",
            "( https://a.org/b-c ) my-site.com/x-y jo-b@c.de .",
        ),
        ("wait...what… end.Next ©2020", "wait ... what … end . Next © 2020"),
    ],
)
def test_marks_and_endings_are_words_of_their_own(text, words):
    assert split(text) == words.split()


def prose(count, *more):
    return " ".join(["that", "with", *WORDS[: count - 2], *more])


def in_lines(count, marked, form):
    return "\n".join((form if i < marked else "{}").format(prose(20)) for i in range(count))


@pytest.mark.parametrize(
    ("flaw", "passes", "fails"),
    [
        (Flaw.TOO_FEW_WORDS, prose(50), prose(49, "!")),
        (Flaw.TOO_MANY_WORDS, "that with " * 50_000, "that with " * 50_000 + "more"),
        (Flaw.WORDS_TOO_SHORT, "the and " * 25, "the and " * 24 + "the of"),
        (Flaw.WORDS_TOO_LONG, f"the and {'é' * 24} " * 20, f"the and {'é' * 24} " * 20 + "é" * 11),
        (Flaw.TOO_MANY_HASHES, prose(90, *"#" * 10), prose(89, *"#" * 10)),
        (Flaw.TOO_MANY_ELLIPSES, "... … " * 5 + prose(90), "... … " * 5 + prose(89)),
        (Flaw.TOO_MANY_BULLET_LINES, in_lines(20, 18, "• {}"), in_lines(20, 19, " - {}")),
        (Flaw.TOO_MANY_ELLIPSIS_LINES, in_lines(20, 6, "{}…"), in_lines(20, 7, "{}... ")),
        (Flaw.TOO_FEW_ALPHABETIC_WORDS, prose(80, *"7" * 20), prose(79, *"7" * 20)),
        (Flaw.TOO_FEW_STOP_WORDS, "the word of " * 20, "the word The " * 20),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_quality_thresholds(flaw, passes, fails):
    assert judge([passes, fails], quality=True) == [Flaw.NONE, flaw]


@pytest.mark.parametrize(("name", "gap"), [("PARAGRAPH", "\n\n"), ("LINE", "\n")])
def test_thresholds_of_repeated_parts(name, gap):
    parts = [" ".join(WORDS[i : i + 10]) for i in range(0, 60, 10)]
    pages = [gap.join([*parts[:count], *"xxxx"]) for count in (6, 5)]
    assert judge(pages, repetition=True) == [Flaw.NONE, Flaw[f"REPEATED_{name}S"]]
    start = gap.join(["é" * 200, *parts, "é" * 200, "a b c d "])
    # The filler must not make the first n-grams long, as those win a tie.
    pages = [("e f g h" + gap + start).ljust(size, "z") for size in (1000, 999)]
    assert judge(pages, repetition=True) == [Flaw.NONE, Flaw[f"REPEATED_{name}_CHARS"]]


@pytest.mark.parametrize("n", GRAM_SHARES)
def test_thresholds_of_grams(n):
    held = round(GRAM_SHARES[n] * 1000)
    if n < 5:
        flaw, gram = Flaw[f"DOMINANT_{n}_GRAM"], " ".join("abcd"[:n]).ljust(held // 2, "é")
    else:
        flaw, gram = Flaw[f"REPEATED_{n}_GRAMS"], " ".join("abcdefghij"[:n]).ljust(held + n - 1, "é")
    pages = [f"{gram} one {gram} two ".ljust(size, "z") for size in (1000, 999)]
    assert judge(pages, repetition=True) == [Flaw.NONE, flaw]


def test_long_runs_of_one_thing():
    """Any step that is quadratic would keep this from ending."""
    runs = [piece * (190_000 // len(piece)) for piece in (*"@.:7(\n©a", "word ", "n't", "a.", "5m", "a-")]
    assert Flaw.NONE not in judge(runs, True, True)
    assert judge(["word " * 38_000], repetition=True) == [Flaw.DOMINANT_2_GRAM]


def test_no_texts():
    assert judge([], True, True) == []


def test_agreement_with_datatrove(data, yardsticks):
    benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/gopher.py"))
    pages = benchmark["read_texts"](sorted(data.glob("pages/*.wet.gz")))
    pages = [page for page in pages if len(page) < 6000][::10]
    pages += benchmark["cleaned"](pages)
    assert len(pages) > 200
    for name, peer in benchmark["run_peer"](pages, yardsticks[1]).items():
        assert 0.05 < share(map(bool, peer.reasons)) < 0.95
        assert len(benchmark["disagreements"](benchmark["run_ours"](pages, name), peer)) <= 0.02 * len(pages)
