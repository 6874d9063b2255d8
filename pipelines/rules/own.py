"""Runs a user's own rules on cleaned pages."""

import traceback
from collections.abc import Callable

import numpy as np

from ..dedup.keys import Rows
from ..errors import UsageError
from ..fates import Fate
from ..named.own_modules import load_rule
from ..page import Page
from ..reasons import FIRST_OWN_RULE
from ..recipe import Recipe
from ..text.kernel import Ints
from ..text.texts import Texts
from .sentences import count_sentences

# A line that a rule dropped, by its place among the page's cleaned lines.
DROPPED_LINE = np.dtype([("page", "<u4"), ("line", "<u4"), ("rule", "<u4")])


class _Rules:
    def __init__(self, names: tuple[str, ...], recipe: Recipe) -> None:
        self.names, self.functions = names, [load_rule(name, recipe.pins) for name in names]

    def first_to_drop(self, subject: str | Page, url: str) -> int | None:
        for number, function in enumerate(self.functions):
            try:
                if function(subject):
                    return number
            except (Exception, SystemExit) as error:
                frame = traceback.extract_tb(error.__traceback__)[:2][-1]
                raise UsageError(
                    f"The rule {self.names[number]} raised {error!r:.300} at {frame.filename}, "
                    f"line {frame.lineno}, on the page {url:.500}"
                ) from None
        return None


def apply_own_rules(
    texts: Texts, fates: Ints, page_of: Callable[[int, str], Page], recipe: Recipe
) -> tuple[Texts, Rows]:
    """Changes the fates of the kept pages that fail. Returns the texts, and the lines that they lost."""
    dropped: list[tuple[int, int, int]] = []
    if not recipe.line_rules and not recipe.page_rules:
        return texts, np.array(dropped, DROPPED_LINE)
    line_rules, page_rules = _Rules(recipe.line_rules, recipe), _Rules(recipe.page_rules, recipe)
    strings = texts.strings()
    for i in np.flatnonzero(fates == Fate.KEPT).tolist():
        page = page_of(i, strings[i])
        lines = page.text.split("\n") if recipe.line_rules else []
        verdicts = [line_rules.first_to_drop(line, page.url) for line in lines]
        if lost := [(i, line, rule) for line, rule in enumerate(verdicts) if rule is not None]:
            dropped += lost
            strings[i] = without_lines(page.text, {line for _, line, _ in lost})
            page = page_of(i, strings[i])
            sentences = count_sentences(Texts.of(page.text.split("\n")), recipe.sentences_needed).sum()
            if not page.text or sentences < recipe.sentences_needed:
                fates[i] = Fate.TOO_FEW_SENTENCES
                continue
        if (rule := page_rules.first_to_drop(page, page.url)) is not None:
            fates[i] = FIRST_OWN_RULE + rule
    return Texts.of(strings), np.array(dropped, DROPPED_LINE)


def without_lines(text: str, numbers: set[int]) -> str:
    return "\n".join(line for number, line in enumerate(text.split("\n")) if number not in numbers)
