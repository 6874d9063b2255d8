"""FineWeb's own rules: against a plain twin, and at each threshold."""

import random
import re

import plain_tokens
import pytest
from hypothesis import given
from hypothesis import strategies as st
from one_step import Dropped, apply_step
from strategies import SPACES, texts_of

from c4forge.pipelines.steps.fineweb_quality import FinewebQuality

KEPT = "kept"
TERMINAL_MARK = re.compile(f"[{plain_tokens.class_of('T')}]")
LENIENT = FinewebQuality(min_punctuated_line_share=0, max_short_line_share=1, max_duplicate_line_char_share=1)


def broken_rules(step, texts):
    return [outcome.detail if isinstance(outcome, Dropped) else KEPT for outcome in apply_step(step, texts)]


def plain_rule(step, text):
    lines = [line for line in text.split("\n") if line.strip()]
    if not lines:
        return "no_text"
    if (
        sum(bool(TERMINAL_MARK.match(line[-1])) for line in lines) / len(lines)
        < step.min_punctuated_line_share
    ):
        return "too_few_punctuated_lines"
    if sum(len(line) <= step.short_line_chars for line in lines) / len(lines) > step.max_short_line_share:
        return "too_many_short_lines"
    repeats = "".join(line for i, line in enumerate(lines) if line in lines[:i])
    if len(repeats) / len(text.replace("\n", "")) > step.max_duplicate_line_char_share:
        return "duplicate_line_chars"
    if text.count("\n") / len(plain_tokens.split(text)) > step.max_line_feeds_per_word:
        return "like_a_list"
    return KEPT


def test_random_pages_are_judged_as_the_plain_rules_judge_them():
    rng = random.Random(1)
    words = ["a", "é" * 14, "w" * 30, "it's", "(so),", " "]
    ends = ["", "", ".", "。", '."', ". ", ".\r", "\n"]

    def line():
        return " ".join(rng.choices(words, k=rng.randrange(5))) + rng.choice(ends)

    pages = ["\n".join(line() for _ in range(rng.randrange(9))) for _ in range(1000)]
    expected = [plain_rule(FinewebQuality(), page) for page in pages]
    assert broken_rules(FinewebQuality(), pages) == expected
    assert len(set(expected)) == 6


@given(texts_of(["\n", "\n", ".", "a", "a,b"], SPACES), st.sampled_from([0, 0.3, 1, 5]))
def test_any_text_is_judged_as_the_plain_rules_judge_it(texts, max_line_feeds_per_word):
    step = LENIENT.replace(max_duplicate_line_char_share=0.1, max_line_feeds_per_word=max_line_feeds_per_word)
    assert broken_rules(step, texts) == [plain_rule(step, text) for text in texts]


def lines(count, form):
    return "".join(form.format(number) + "\n" for number in range(count))


LONG = "This is the line that has the number {}"


@pytest.mark.parametrize(
    ("rule", "at_limit", "beyond_limit"),
    [
        ("too_few_punctuated_lines", *(lines(12, LONG + "?") + lines(more, LONG) for more in (88, 89))),
        (
            "too_many_short_lines",
            *(lines(33, "é é é {:024}.") + lines(short, "é é é {:023}.") for short in (67, 68)),
        ),
        ("duplicate_line_chars", *("a b c d.\n" * 2 + "é" * long for long in (784, 783))),
        ("like_a_list", *(f"{'w' * 31} aa, bb, cc, dd{ending}.\n\n\n" for ending in (" ee", "ee"))),
    ],
    ids=lambda value: value if "\n" not in value else "",
)
def test_a_page_is_kept_at_a_threshold_and_dropped_beyond_it(rule, at_limit, beyond_limit):
    assert broken_rules(FinewebQuality(), [at_limit, beyond_limit]) == [KEPT, rule]
