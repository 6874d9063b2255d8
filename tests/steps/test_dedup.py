"""Cutting repeated lines and spans of sentences, against the plain rules."""

import plain
import plain_dedup
from hypothesis import given
from hypothesis import strategies as st
from one_step import Dropped, apply_step
from strategies import CASES, texts_of

from c4forge.pipelines import Page
from c4forge.pipelines.steps.dedup import Dedup

# Sentences that are equal but for their case or white space, and lines that are equal but for a space.
REPEATS = [
    *("It rains. ", "IT  RAINS. ", "We stay in.\xa0", "ΟΔΟΣ! ", "οδος! ", 'Go home." ', "Dr. Who? "),
    *("x.\n", "x.\n "),
]
STEPS = [
    Dedup(min_sentences=2, keep_spacing=False),
    Dedup(span_sentences=2, min_sentences=1, keep_spacing=False),
    Dedup(span_sentences=1, min_sentences=1, keep_spacing=True),
    Dedup(unit="lines", min_sentences=1),
    Dedup(unit="lines", min_sentences=2),
]


def as_cleaned(text):
    """Return a text as the line rules may leave it. A citation can leave a space at the start of a line."""
    return "\n".join(line.rstrip() for line in text.split("\n") if line.strip())


def plain_outcomes(pages, step):
    seen = set()
    outcomes = {}
    for page in sorted(pages, key=lambda page: plain.md5(page.url)):
        rest, sentences = plain.cut_repeats(page.text, seen, step)
        is_short = not rest or sentences < step.min_sentences
        outcomes[page.url] = Dropped("too_short_after_dedup") if is_short else rest
    return [outcomes[page.url] for page in pages]


@given(texts_of(*[REPEATS] * 8, CASES, size=20), st.sampled_from(STEPS))
def test_repeats_are_cut_as_by_the_plain_rules(texts, step):
    pages = [Page(f"example.org/{i}", as_cleaned(text)) for i, text in enumerate(texts) if text.strip()]
    assert apply_step(step, pages) == plain_outcomes(pages, step)
    # With no minimum, what is left of a short page is compared too.
    lenient = step.replace(min_sentences=0)
    assert apply_step(lenient, pages) == plain_outcomes(pages, lenient)


PARAGRAPH_PIECES = [
    "It rains.",
    "IT\nrains. ",
    "  Οδός!",
    "Go. Now.",
    "\n",
    "\n\n",
    "\r\n",
    "\r\n\r\n",
    "\n \xa0\n",
]


@given(texts_of(PARAGRAPH_PIECES, size=12), st.sampled_from([0, 2]))
def test_paragraphs_are_cut_as_by_the_plain_rules(texts, min_sentences):
    pages = [Page(f"example.org/{i}", text) for i, text in enumerate(texts) if text.strip()]
    pages.sort(key=lambda page: plain.md5(page.url))
    rests = plain_dedup.cut_paragraphs([page.text for page in pages], min_sentences)
    step = Dedup(unit="paragraphs", min_sentences=min_sentences)
    assert apply_step(step, pages) == [rest or Dropped("too_short_after_dedup") for rest in rests]


def test_a_paragraph_goes_with_one_gap_and_a_page_without_blank_lines_has_one_on_each_line():
    texts = ["A\nb\n\nC\n\nD\n", "C\r\n\r\nE\r\n \r\na b\r\n\r\nF\r\n\r\nD\r\n", "G\nC\nH"]
    urls = sorted(("example.org/1", "example.org/2", "example.org/3"), key=plain.md5)
    outcomes = apply_step(Dedup(unit="paragraphs"), list(map(Page, urls, texts, strict=True)))
    assert outcomes == [texts[0], "E\r\n \r\nF\r\n", "G\nH"]
