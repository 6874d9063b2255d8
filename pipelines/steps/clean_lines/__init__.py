"""C4's line rules, which keep the lines that look like prose."""

import functools
from collections.abc import Sequence
from typing import Literal

import numpy as np

from ...text.kernel import Ints, Mask
from ...text.languages import Language
from ...text.phrases import find_phrases, lower_case
from ...text.sentences import count_sentences
from ...text.strings import lower
from ...text.texts import Texts
from ...text.tokens.sentences import count_spacy_sentences
from ..core import Batch, Line, PageStep, Phrases, Positive, Reason, Step
from .pages import Cleaned, join_pages
from .reasons import LineReason, PageReason
from .shapes import ProseLines, ShapeRules, find_prose_lines


class CleanLines(PageStep):
    """Keep the lines that look like prose, and drop a page that has too little of it.

    Each line is stripped, and the first of these rules that applies decides:

    1. A line with a very long word is dropped.
    2. Citations are removed. The line is dropped unless it then has an end mark.
    3. A line with too few words is dropped.
    4. A placeholder phrase drops the page, a script phrase the line, a code mark the page, and a policy
       phrase the line. They match in any case.

    The kept lines must have enough sentences, which are counted line by line.
    """

    max_word_chars: Positive = 1000
    """A line with a longer word is dropped."""
    citations: Phrases = ("[edit]", "[citation needed]")
    """These are removed from every line."""
    numbered_citations: bool = True
    """Whether `[]` and `[12]` are removed too."""
    strip_after_citations: bool = True
    """Whether the line is then stripped again."""
    end_marks: Phrases = (".", "?", "!", '"')
    """A line must end in one of these. An empty list allows any end."""
    bad_endings: Phrases = ("...",)
    """A line must not end in one of these."""
    min_words_per_line: Positive = 3
    """A line with fewer words is dropped."""
    citations_count_as_words: bool = False
    """Whether a line's words are counted before its citations are removed, as in datatrove."""
    placeholder_phrases: Phrases = ("lorem ipsum",)
    """A line with one of these drops the page."""
    script_phrases: Phrases = ("javascript",)
    """A line with one of these is dropped."""
    code_marks: Phrases = ("{",)
    """A line with one of these drops the page."""
    policy_phrases: Phrases = (
        "terms of use",
        "privacy policy",
        "cookie policy",
        "uses cookies",
        "use of cookies",
        "use cookies",
    )
    """A line with one of these is dropped."""
    min_sentences: Positive = 5
    """A page with fewer sentences is dropped."""
    sentence_splitter: Literal["punkt", "spacy"] = "punkt"
    """Whether sentences are counted as NLTK's Punkt finds them, or as spaCy's sentencizer does."""

    rewrites_text = True
    made_for_english = True
    reasons = (
        Reason("placeholder", "placeholder text (lorem ipsum)"),
        Reason("code", "code (curly brace)"),
        Reason("too_few_sentences", "too few sentences"),
    )
    line_reasons = (
        Reason("long_word", "a word is too long"),
        Reason("no_end_mark", "no end mark"),
        Reason("too_few_words", "too few words"),
        Reason("placeholder", "placeholder text: drops the page"),
        Reason("script", "asks for a script"),
        Reason("code", "code: drops the page"),
        Reason("policy", "policy notice"),
    )

    def apply(self, pages: Batch) -> Batch:
        cleaned = self.clean(pages.text)
        for reason in LineReason:
            pages.count("lines", reason.name.lower(), cleaned.line_counts[:, reason])
        return pages.with_text(cleaned.texts).drop_by_code(cleaned.reasons, PageReason)

    def advice_for_language(self, language: Language) -> str:
        if language.has_full_stops:
            return ""
        return (
            "It looks for English ends of sentences. "
            "Use mC4's rule instead, with --set clean_lines=false --set min_long_lines=true."
        )

    def clean(self, pages: Texts) -> Cleaned:
        """Check the shape of every line, then the phrases of the few that pass, and join what is left."""
        line_counts = np.zeros((pages.size, len(LineReason)), np.int64)
        prose = find_prose_lines(pages, self._shape_rules, line_counts)
        line_reasons = self._check_phrases(prose.lines)
        if self.sentence_splitter == "punkt":
            return join_pages(prose, line_reasons, self.min_sentences, line_counts)
        cleaned = join_pages(prose, line_reasons, 0, line_counts)
        return cleaned.without_short_pages(self._are_short_for_spacy(prose, line_reasons))

    def _are_short_for_spacy(self, prose: ProseLines, line_reasons: Ints) -> Mask:
        """Say of each page whether spaCy finds too few sentences in its kept lines."""
        page_count = len(prose.first_lines) - 1
        page_of_line = np.repeat(np.arange(page_count), np.diff(prose.first_lines))
        is_kept = line_reasons == LineReason.KEPT
        # Each line has a sentence, so only the pages with few lines need be split into tokens.
        has_few_lines = np.bincount(page_of_line[is_kept], minlength=page_count) < self.min_sentences
        is_counted = is_kept & has_few_lines[page_of_line]
        of_lines = count_spacy_sentences(prose.lines.take(is_counted))
        of_pages = np.bincount(page_of_line[is_counted], weights=of_lines, minlength=page_count)
        return has_few_lines & (of_pages < self.min_sentences)

    def _check_phrases(self, lines: Texts) -> Ints:
        """Return the `LineReason` that the phrase rules give each line."""
        reasons = np.full(lines.size, LineReason.KEPT, np.int64)
        lowered = lower_case(lines)
        # The rules are applied from last to first, so that the first one that matches decides.
        for reason, listed in reversed(self._phrase_rules.items()):
            for hits in find_phrases(lowered, listed):
                reasons[hits.texts] = reason
        return reasons

    @functools.cached_property
    def _phrase_rules(self) -> dict[LineReason, tuple[str, ...]]:
        return {
            LineReason.PLACEHOLDER: self.placeholder_phrases,
            LineReason.SCRIPT: self.script_phrases,
            LineReason.CODE: self.code_marks,
            LineReason.POLICY: self.policy_phrases,
        }

    @functools.cached_property
    def _shape_rules(self) -> ShapeRules:
        return ShapeRules.of(
            max_word_chars=self.max_word_chars,
            citations=self.citations,
            numbered_citations=self.numbered_citations,
            strip_after_citations=self.strip_after_citations,
            end_marks=self.end_marks,
            bad_endings=self.bad_endings,
            min_words=self.min_words_per_line,
            citations_count_as_words=self.citations_count_as_words,
        )

    def judge_lines(self, text: str) -> list[Line]:
        lines = [line for line in text.splitlines() if line]
        # As a page of its own, each line has a count for just one reason.
        codes = self.clean(Texts.of(lines)).line_counts.argmax(axis=1).tolist()
        return [self._judged(line, LineReason(code)) for line, code in zip(lines, codes, strict=True)]

    def _judged(self, line: str, reason: LineReason) -> Line:
        """Return a line with its drop reason, and with the phrase that caused it if there is one."""
        if reason == LineReason.KEPT:
            return Line(line)
        matching = (phrase for phrase in self._phrase_rules.get(reason, ()) if lower(phrase) in lower(line))
        return Line(line, reason.name.lower(), next(matching, ""))

    def find_problems(self, documents: Batch, later: Sequence[Step]) -> dict[str, Mask]:
        """Apply the rules again, relaxed by as much as the later steps that cut text make necessary."""
        cutters = [step.values() for step in later if step.name in ("dedup", "line_rules")]
        rewriters = [step for step in later if step.rewrites_text and not step.masks]
        if len(rewriters) > len(cutters):
            # Some other step may have written anything.
            return {}
        min_sentences = min([self.min_sentences, *(cutter["min_sentences"] for cutter in cutters)])
        # Removing a citation can uncover another, which the build left in.
        relaxed = self.replace(citations=(), numbered_citations=False, min_sentences=min_sentences)
        if any(cutter.get("unit") == "sentences" for cutter in cutters):
            # What is left of a line may end anywhere, and may be short.
            relaxed = relaxed.replace(end_marks=(), bad_endings=(), min_words_per_line=1)

        cleaned = relaxed.clean(documents.text)
        is_short = cleaned.reasons == PageReason.TOO_FEW_SENTENCES
        if cutters:
            # After a cut the build may have counted the sentences of the whole page, which can give more.
            is_short &= count_sentences(documents.text, min_sentences) < min_sentences
        if self.citations_count_as_words or self.sentence_splitter == "spacy":
            # Citations, and the blanks that they leave, may have counted as words and sentences.
            is_short[:] = False
            cleaned.line_counts[:, LineReason.TOO_FEW_WORDS] = 0
        # Long words do not count, since removing a citation can join two words into one.
        dropped_lines = cleaned.line_counts[:, LineReason.NO_END_MARK : LineReason.KEPT]
        return {"a line breaks the line rules": dropped_lines.any(axis=1), "too few sentences": is_short}


def inherited_min_sentences(own: int | None, earlier: Sequence[Step]) -> int:
    """Return a step's own minimum of sentences, or that of the last `clean_lines` before it, or 0."""
    if own is not None:
        return own
    return next((step.min_sentences for step in reversed(earlier) if isinstance(step, CleanLines)), 0)
