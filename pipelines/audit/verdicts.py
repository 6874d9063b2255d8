"""What the build's own rules say of one text, line by line. Nothing here decides anything itself."""

import dataclasses

import numpy as np

from ..fates import Fate, Verdict
from ..recipe import Recipe
from ..rules.filters import filter_pages
from ..rules.language import language_names
from ..rules.lines import clean_pages, phrase_rules
from ..rules.tidy import tidy_pages
from ..text.texts import Texts

LINE_LABELS = {
    Verdict.LONG_WORD: "a word is too long",
    Verdict.NO_END_MARK: "no end mark",
    Verdict.TOO_FEW_WORDS: "too few words",
    Verdict.PLACEHOLDER: "placeholder text: drops the page",
    Verdict.SCRIPT: "asks for a script",
    Verdict.CODE: "code: drops the page",
    Verdict.POLICY: "policy notice",
    Verdict.KEPT: "kept",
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
    # The bad word, or the likeliest language.
    detail: str
    lines: list[Line]
    # Before dedup.
    cleaned: str


def judge_text(body: Texts, recipe: Recipe) -> Judgement:
    """One page on its own, so with no dedup."""
    texts, fates, _ = tidy_pages(body, recipe)
    if fates[0] != Fate.KEPT:
        return Judgement(Fate(fates[0]).name.lower(), "", [], "")
    cleaned, fates, _ = clean_pages(texts, recipe)
    # As a page of its own, each line shows its one verdict.
    lines = [line for line in texts.strings()[0].splitlines() if line]
    verdicts = map(Verdict, clean_pages(Texts.of(lines), recipe).line_counts.argmax(axis=1).tolist())
    judged = [_line(line, verdict, recipe) for line, verdict in zip(lines, verdicts, strict=True)]
    fate, detail = check_page(cleaned, recipe) if fates[0] == Fate.KEPT else (Fate(fates[0]), "")
    return Judgement(fate.name.lower(), detail, judged, cleaned.strings()[0])


def check_page(text: Texts, recipe: Recipe) -> tuple[Fate, str]:
    fates = np.zeros(1, np.int64)
    detail, fate = filter_pages(text, fates, recipe)[0], Fate(fates[0])
    names = {Fate.BAD_WORD: recipe.bad_word_list(), Fate.NOT_ENGLISH: language_names()}
    return fate, names[fate][detail] if fate in names else ""


def _line(text: str, verdict: Verdict, recipe: Recipe) -> Line:
    listed = phrase_rules(recipe).get(verdict, ())
    return Line(text, verdict.name.lower(), next((p for p in listed if p.lower() in text.lower()), ""))
