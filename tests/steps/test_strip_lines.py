"""Stripping lines, against the plain rules."""

import plain
from hypothesis import given
from hypothesis import strategies as st
from one_step import Dropped, apply_step
from strategies import LINES, SPACES, texts_of, with_bad_utf8

from c4forge.pipelines.steps.strip_lines import StripLines

STEPS = [
    StripLines(),
    StripLines(max_page_chars=150),
    StripLines(header_prefixes=("WARC", "Content-", "CONTENT-")),
]


def plain_outcome(body, step):
    text = plain.tidy(body, step)
    if not text:
        return Dropped("empty")
    return Dropped("too_long") if len(text) > step.max_page_chars else text


@given(with_bad_utf8(texts_of(SPACES, LINES)), st.sampled_from(STEPS))
def test_pages_are_stripped_and_dropped_as_by_the_plain_rules(bodies, step):
    texts = [body.decode(errors="replace") for body in bodies]
    assert apply_step(step, texts) == [plain_outcome(body, step) for body in bodies]


def test_the_limit_counts_the_characters_that_are_left():
    outcomes = apply_step(StripLines(max_page_chars=4), [" éé \r\n\né ", "éé\néé"])
    assert outcomes == ["éé\né", Dropped("too_long")]
