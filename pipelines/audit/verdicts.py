"""What the build's own rules say of one text, line by line. Nothing here decides anything itself."""

import dataclasses

import numpy as np

from ..fates import Fate, Verdict
from ..page import Page
from ..reasons import reasons_of
from ..recipe import Recipe, reason_of
from ..rules.cleaning import clean
from ..rules.filters import describe, filter_pages, mask
from ..rules.lines import clean_pages, phrase_rules
from ..rules.own import apply_own_rules, without_lines
from ..rules.tidy import tidy_pages
from ..text.texts import Texts

_LINE_LABELS = {
    "long_word": "a word is too long",
    "no_end_mark": "no end mark",
    "too_few_words": "too few words",
    "placeholder": "placeholder text: drops the page",
    "script": "asks for a script",
    "code": "code: drops the page",
    "policy": "policy notice",
}


@dataclasses.dataclass
class Line:
    text: str
    verdict: str
    # The listed phrase that the verdict is about.
    phrase: str = ""


@dataclasses.dataclass
class Judgement:
    fate: str
    # The bad word, the language, the rule of Gopher's or the evaluation files.
    detail: str
    lines: list[Line]
    # Before dedup.
    cleaned: str

    def drop_lines(self, own_lines: dict[int, int], recipe: Recipe) -> None:
        """Takes out the cleaned lines that the user's rules took."""
        kept = [line for line in self.lines if line.verdict == "kept"]
        for number in own_lines.keys() & range(len(kept)):
            kept[number].verdict = reason_of(recipe.line_rules[own_lines[number]])
        self.cleaned = without_lines(self.cleaned, set(own_lines))


def line_label(verdict: str) -> str:
    return _LINE_LABELS.get(verdict, verdict)


def judge_lines(body: Texts, recipe: Recipe) -> Judgement:
    """Reading and cleaning, which need none of the user's lists and run none of the user's code."""
    texts, fates, _ = tidy_pages(body, recipe)
    if fates[0] != Fate.KEPT:
        return Judgement(Fate(fates[0]).name.lower(), "", [], "")
    cleaned, fates, _ = clean(texts, recipe)
    if recipe.clean_lines:
        # As a page of its own, each line shows its one verdict.
        lines = [line for line in texts.strings()[0].splitlines() if line]
        verdicts = clean_pages(Texts.of(lines), recipe).line_counts.argmax(axis=1).tolist()
    else:
        lines = texts.strings()[0].split("\n")
        verdicts = [Verdict.KEPT] * len(lines)
    judged = [
        _line(line, Verdict(v), recipe) for line, v in zip(masked(lines, recipe), verdicts, strict=True)
    ]
    return Judgement(Fate(fates[0]).name.lower(), "", judged, cleaned.strings()[0])


def judge_text(body: Texts, recipe: Recipe) -> Judgement:
    """One page on its own, so with no URL and no dedup."""
    judged, fates = judge_lines(body, recipe), np.zeros(1, np.int64)
    if judged.fate == "too_few_sentences" and recipe.line_rules and recipe.min_sentences > 1:
        # A line or two is how a rule is tried out.
        judged.lines = judge_text(body, dataclasses.replace(recipe, min_sentences=1, page_rules=())).lines
    if judged.fate == "kept":
        text, lost = apply_own_rules(
            Texts.of([judged.cleaned]), fates, lambda _, text: Page("", text), recipe
        )
        judged.drop_lines(dict(lost[["line", "rule"]].tolist()), recipe)
        detail = filter_pages(text, [""], fates, recipe)[0]
        judged.fate, judged.detail = (
            reasons_of(recipe)[fates[0]],
            ", ".join(describe(fates[0], detail, recipe)),
        )
        judged.cleaned = masked([judged.cleaned], recipe)[0]
    return judged


def masked(strings: list[str], recipe: Recipe) -> list[str]:
    """What is quoted shows no address that the corpus hides."""
    return mask(Texts.of(strings), recipe)[0].strings()


def _line(text: str, verdict: Verdict, recipe: Recipe) -> Line:
    listed = phrase_rules(recipe).get(verdict, ())
    return Line(text, verdict.name.lower(), next((p for p in listed if p.lower() in text.lower()), ""))
