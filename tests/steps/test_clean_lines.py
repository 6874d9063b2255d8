"""The line rules, against the plain rules."""

import plain
from hypothesis import given
from hypothesis import strategies as st
from strategies import CASES, LINES, SPACES, texts_of

from c4forge.pipelines.steps.clean_lines import CleanLines
from c4forge.pipelines.steps.clean_lines.reasons import LineReason, PageReason
from c4forge.pipelines.text.texts import Texts

AS_IN_TFDS = CleanLines(min_words_per_line=5, strip_after_citations=False)
AS_IN_FINEWEB = CleanLines(
    end_marks=(),
    bad_endings=(),
    strip_after_citations=False,
    citations_count_as_words=True,
    sentence_splitter="spacy",
)
STEPS = [
    AS_IN_FINEWEB.replace(min_sentences=2),
    AS_IN_FINEWEB.replace(min_sentences=4, min_words_per_line=1),
    CleanLines(min_sentences=2, max_word_chars=45),
    CleanLines(min_sentences=1, min_words_per_line=1, end_marks=(), citations=("Σ", "[e")),
    AS_IN_TFDS.replace(min_sentences=1, max_word_chars=45),
    AS_IN_TFDS.replace(min_sentences=2, end_marks=("σ", "d."), numbered_citations=False, code_marks=("İ",)),
]


def name_of(reason):
    """Return a reason as the plain rules give it."""
    return "" if reason.name == "KEPT" else reason.name.lower()


@given(texts_of(LINES, LINES, SPACES, CASES), st.sampled_from(STEPS))
def test_pages_and_lines_are_dropped_as_by_the_plain_rules(texts, step):
    cleaned = step.clean(Texts.of(texts))
    for i, text in enumerate(texts):
        expected = plain.clean(text, step)
        assert name_of(PageReason(cleaned.reasons[i])) == expected.reason
        assert cleaned.texts.strings()[i] == expected.text
        line_counts = [expected.line_reasons.count(name_of(reason)) for reason in LineReason]
        assert cleaned.line_counts[i].tolist() == line_counts
