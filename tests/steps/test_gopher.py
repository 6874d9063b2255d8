"""Gopher's rules, against a plain twin and at each threshold. test_fineweb.py has datatrove's results."""

import itertools
import random
import re
import string
from collections import Counter
from typing import NamedTuple

import plain_tokens
import pytest
from hypothesis import given
from strategies import SPACES, texts_of

from c4forge.pipelines import UsageError, load_recipe
from c4forge.pipelines.recipes.typed_values import parse_settings
from c4forge.pipelines.steps.core import Page
from c4forge.pipelines.steps.core.run import run_steps
from c4forge.pipelines.steps.gopher.quality import GopherQuality, QualityRule
from c4forge.pipelines.steps.gopher.repetition import GopherRepetition, RepetitionRule

QUALITY = "gopher_quality"
REPETITION = "gopher_repetition"
KEPT = "none"
STOP_WORDS = {"the", "be", "to", "of", "and", "that", "have", "with"}
# Distinct words of five letters.
WORDS = ["w" + "".join(letters) for letters in itertools.product(string.ascii_lowercase, repeat=4)][:3000]
GRAM_SHARES = {2: 0.2, 3: 0.18, 4: 0.16, 5: 0.15, 6: 0.14, 7: 0.13, 8: 0.12, 9: 0.11, 10: 0.1}
MARKS = re.compile(f"[{plain_tokens.class_of('M')}]+")


def broken_rules(texts, steps, *settings):
    """Return the first rule that each text breaks, with these steps and these arguments of `--set`."""
    recipe = load_recipe(steps=steps, **parse_settings(settings))
    pages = recipe.batch_of_pages([Page("", text) for text in texts])
    run_steps(recipe.placed_steps, pages)
    rules = [KEPT] * len(texts)
    for drop in pages.log.drops.rows():
        rules[drop["page"]] = pages.log.labels[drop["label"]].detail
    return rules


def share(truths):
    truths = list(truths)
    return sum(truths) / len(truths)


def plain_quality(text, min_words=50):
    tokens = plain_tokens.split(text)
    words = [token for token in tokens if not MARKS.fullmatch(token)]
    lines = [line.strip() for line in text.splitlines()]
    if len(words) < min_words:
        return "too_few_words"
    mean_length = len("".join(words)) / len(words)
    is_broken = {
        "words_too_short": mean_length < 3,
        "words_too_long": mean_length > 10,
        "too_many_hashes": text.count("#") / len(tokens) > 0.1,
        "too_many_ellipses": len(re.findall(r"\.\.\.|…", text)) / len(tokens) > 0.1,
        "too_many_bullet_lines": share(line.startswith(("•", "-")) for line in lines) > 0.9,
        "too_many_ellipsis_lines": share(line.endswith(("...", "…")) for line in lines) > 0.3,
        "too_few_alphabetic_words": share(any(map(str.isalpha, token)) for token in tokens) < 0.8,
        "too_few_stop_words": len(STOP_WORDS & set(tokens)) < 2,
    }
    return next((rule for rule in is_broken if is_broken[rule]), KEPT)


def plain_repetition(text):
    if not text:
        return "no_text"
    parts_by_name = {"paragraph": re.split("\n\n+", text.strip()), "line": re.split("\n+", text)}
    for name, parts in parts_by_name.items():
        repeats = [part for i, part in enumerate(parts) if part in parts[:i]]
        if len(repeats) / len(parts) > 0.3:
            return f"repeated_{name}s"
        if len("".join(repeats)) / len(text) > 0.2:
            return f"repeated_{name}_chars"
    words = plain_tokens.split(text)
    for length, most in GRAM_SHARES.items():
        grams = [tuple(words[i : i + length]) for i in range(len(words) - length + 1)]
        if length < 5 and grams:
            gram, count = Counter(grams).most_common(1)[0]
            if count * len(" ".join(gram)) / len(text) > most:
                return f"dominant_{length}_gram"
        elif chars_in_repeats(["".join(gram) for gram in grams], length) / len(text) > most:
            return f"repeated_{length}_grams"
    return KEPT


def chars_in_repeats(grams, length):
    seen = set()
    chars = 0
    at = 0
    while at < len(grams):
        if grams[at] in seen:
            chars += len(grams[at])
            at += length
        else:
            seen.add(grams[at])
            at += 1
    return chars


def random_page(rng):
    """Return a page with faults of its own, so that every rule gets to be the first one broken."""
    odd = rng.choice(["#", "...", "…", "....", "42", "é", "x", "überlange" * 5, "it's", "(so),", "—", "•"])
    oddness, bullets, trailing, copying = (rng.choice([0, 0, rng.random(), 1]) for _ in range(4))
    vocabulary = WORDS + ["the", "with"] * rng.choice([0, 200, 200])
    phrase = rng.sample(WORDS, rng.randint(2, 11))
    quoting = rng.random() * 0.6

    def random_word():
        return odd if rng.random() < oddness * 0.7 else rng.choice(vocabulary)

    lines = []
    for _ in range(rng.randint(0, 25)):
        words = [random_word() for _ in range(rng.randint(0, 14))]
        if rng.random() < quoting:
            words += phrase
        line = " ".join(words)
        bullet = rng.choice(["- ", " •"])
        if rng.random() < bullets:
            line = bullet + line
        if rng.random() < trailing / 2:
            line += "… "
        if lines and rng.random() < copying / 3:
            line = rng.choice(lines)
        lines.append(line)
    return rng.choice(["\n", "\n", "\n\n", "\n\n\n"]).join(lines) + rng.choice(["", "\n"])


def test_random_pages_are_judged_as_the_plain_rules_judge_them():
    rng = random.Random(1)
    pages = [random_page(rng) for _ in range(1000)]
    quality = list(map(plain_quality, pages))
    repetition = list(map(plain_repetition, pages))
    both = [second if first == KEPT else first for first, second in zip(quality, repetition, strict=True)]

    assert broken_rules(pages, QUALITY) == quality
    assert broken_rules(pages, REPETITION) == repetition
    assert broken_rules(pages, [QUALITY, REPETITION]) == both
    assert set(broken_rules(pages, "none")) == {KEPT}
    assert set(quality) == {rule.name.lower() for rule in QualityRule} - {"too_many_words"}
    assert set(repetition) == {rule.name.lower() for rule in RepetitionRule}


@given(texts_of(["the word ", "of words ", "the word ", ".", "...", "…", "#", "\n-", "•", "²", "１"], SPACES))
def test_any_text_is_judged_as_the_plain_rules_judge_it(texts):
    assert broken_rules(texts, QUALITY, "min_words=1") == [plain_quality(text, min_words=1) for text in texts]
    assert broken_rules(texts, REPETITION) == list(map(plain_repetition, texts))


@pytest.mark.parametrize("repeat", ["ab c d e f", "abc defghijklmnopqrs t u v"])
def test_long_grams_are_compared_without_their_blanks(repeat):
    moved_blank = repeat.replace(" ", "", 1).replace("a", "a ")
    settings = ["max_dominant_gram_shares=1,1,1"]
    assert broken_rules([f"{moved_blank} x {repeat}"], REPETITION, *settings) == ["repeated_5_grams"]


def prose(count, *more):
    """Return so many words that break no rule, and then some more."""
    return " ".join(["that", "with", *WORDS[: count - 2], *more])


def twenty_lines(marked, form):
    """Return twenty lines, of which the first few have this form."""
    lines = [form.format(prose(20))] * marked + [prose(20)] * (20 - marked)
    return "\n".join(lines)


class Threshold(NamedTuple):
    step: str
    rule: str
    # One page is exactly at the default threshold, and the other is just beyond it.
    at_limit: str
    beyond_limit: str
    setting: str
    # The first value keeps both pages, and the second drops both.
    looser: object
    stricter: object


def quality_thresholds():
    long_words = f"the and {'é' * 24} " * 20
    many_words = "that with " * 50_000
    pages = {
        "too_few_words": (prose(50), prose(49, "!")),
        "too_many_words": (many_words, many_words + "more"),
        "words_too_short": ("the and " * 25, "the and " * 24 + "the of"),
        "words_too_long": (long_words, long_words + "é" * 11),
        "too_many_hashes": (prose(90, *"#" * 10), prose(89, *"#" * 10)),
        "too_many_ellipses": ("... … " * 5 + prose(90), "... … " * 5 + prose(89)),
        "too_many_bullet_lines": (twenty_lines(18, "• {}"), twenty_lines(19, " - {}")),
        "too_many_ellipsis_lines": (twenty_lines(6, "{}…"), twenty_lines(7, "{}... ")),
        "too_few_alphabetic_words": (prose(80, *"7" * 20), prose(79, *"7" * 20)),
        "too_few_stop_words": ("the word of " * 20, "the word The " * 20),
    }
    for rule, setting, looser, stricter in [
        ("too_few_words", "min_words", 20, 51),
        ("too_many_words", "max_words", 100_001, 99_999),
        ("words_too_short", "min_mean_word_chars", 2.9, 3.1),
        ("words_too_long", "max_mean_word_chars", 11, 9.9),
        ("too_many_hashes", "max_hashes_per_word", 0.11, 0.09),
        ("too_many_ellipses", "max_ellipses_per_word", 0.11, 0.09),
        ("too_many_bullet_lines", "max_bullet_line_share", 0.95, 0.85),
        ("too_many_ellipsis_lines", "max_ellipsis_line_share", 0.35, 0.25),
        ("too_few_alphabetic_words", "min_alphabetic_word_share", 0.79, 0.81),
        ("too_few_stop_words", "min_stop_words", 1, 3),
        ("too_few_stop_words", "stop_words", "the,word", "der,die,word"),
    ]:
        yield Threshold(QUALITY, rule, *pages[rule], setting, looser, stricter)


def padded(text):
    """Return the text with 1,000 characters and with 999, of which its repeats are a greater share."""
    return text.ljust(1000, "z"), text.ljust(999, "z")


def part_thresholds(name, gap):
    parts = [" ".join(WORDS[i : i + 10]) for i in range(0, 60, 10)]
    pages = gap.join([*parts, *"xxxx"]), gap.join([*parts[:5], *"xxxx"])
    yield Threshold(REPETITION, f"repeated_{name}s", *pages, f"max_repeated_{name}_share", 0.34, 0.29)

    # Of n-grams that are equally common the first counts, so the page begins with short ones.
    pages = padded(gap.join(["e f g h", "é" * 200, *parts, "é" * 200, "a b c d "]))
    setting = f"max_repeated_{name}_char_share"
    yield Threshold(REPETITION, f"repeated_{name}_chars", *pages, setting, 0.21, 0.19)


def gram_threshold(length):
    chars = round(GRAM_SHARES[length] * 1000)
    letters = " ".join(string.ascii_lowercase[:length])
    if length < 5:
        rule, setting, lengths = f"dominant_{length}_gram", "max_dominant_gram_shares", range(2, 5)
        # Both occurrences count, with their blanks.
        gram = letters.ljust(chars // 2, "é")
    else:
        rule, setting, lengths = f"repeated_{length}_grams", "max_repeated_gram_shares", range(5, 11)
        # Only the repeat counts, without its blanks.
        gram = letters.ljust(chars + length - 1, "é")

    def shifted(change):
        return ",".join(str(GRAM_SHARES[each] + (change if each == length else 0)) for each in lengths)

    pages = padded(f"{gram} one {gram} two ")
    return Threshold(REPETITION, rule, *pages, setting, shifted(0.001), shifted(-0.001))


THRESHOLDS = [
    *quality_thresholds(),
    *part_thresholds("paragraph", "\n\n"),
    *part_thresholds("line", "\n"),
    *map(gram_threshold, GRAM_SHARES),
]
each_threshold = pytest.mark.parametrize("case", THRESHOLDS, ids=lambda case: f"{case.setting}-{case.rule}")


@each_threshold
def test_a_page_is_kept_at_a_threshold_and_dropped_beyond_it(case):
    assert broken_rules([case.at_limit, case.beyond_limit], case.step) == [KEPT, case.rule]


@each_threshold
def test_each_threshold_is_a_setting_that_changes_the_outcome(case):
    pages = [case.at_limit, case.beyond_limit]
    key = f"{case.step}.{case.setting}"
    looser = [f"{key}={case.looser}"]
    if "paragraph" in case.setting:
        # A repeated paragraph is a repeated line too.
        looser.append(looser[0].replace("paragraph", "line"))
    assert broken_rules(pages, case.step, *looser) == [KEPT, KEPT]
    assert broken_rules(pages, case.step, f"{key}={case.stricter}") == [case.rule, case.rule]


@pytest.mark.parametrize(
    ("step", "rules"), [(GopherQuality, QualityRule), (GopherRepetition, RepetitionRule)]
)
def test_the_thresholds_above_cover_every_rule_and_every_setting(step, rules):
    cases = [case for case in THRESHOLDS if case.step == step.name]
    assert {case.setting for case in cases} == set(step.settings())
    assert {case.rule for case in cases} == {rule.name.lower() for rule in rules} - {KEPT, "no_text"}


def test_a_threshold_is_set_on_the_command_line(tmp_path, run):
    (tmp_path / "page.txt").write_text(prose(30))
    command = ["try", tmp_path / "page.txt", "--steps", QUALITY]
    assert "too_few_words" in run(*command)[1]
    assert "this page is kept" in run(*command, "--set", "gopher_quality.min_words=20")[1]


def test_a_page_without_words_breaks_no_rule_about_a_share():
    assert broken_rules(["", " \n"], QUALITY, "min_words=0", "min_stop_words=0") == [KEPT, KEPT]


def test_a_list_of_stop_words_that_no_page_could_satisfy_is_refused():
    GopherQuality(stop_words=("der", "die")).check()
    with pytest.raises(UsageError, match="asks for 2 different stop words, and stop_words has 1"):
        GopherQuality(stop_words=("der", "der")).check()


def test_long_runs_of_one_thing():
    """Any step that is quadratic would keep this from ending."""
    runs = [piece * (190_000 // len(piece)) for piece in (*"@.:7(\n©a", "word ", "n't", "a.", "5m", "a-")]
    assert KEPT not in broken_rules(runs, [QUALITY, REPETITION])
    assert broken_rules(["word " * 38_000], REPETITION) == ["dominant_2_gram"]


def test_no_page_is_left_for_the_rules_about_grams():
    assert broken_rules(["", "a\na"], [REPETITION, QUALITY]) == ["no_text", "repeated_lines"]
