"""Runs one step on pages in memory, for the tests of that step."""

import collections
from typing import NamedTuple

from c4forge.pipelines import Page, Recipe
from c4forge.pipelines.steps.core.run import run_steps


class Dropped(NamedTuple):
    reason: str
    detail: str = ""


def apply_step(step, pages):
    """Return, for each page, its text after the step or why it was `Dropped`.

    A page is a `Page` or just its text. A corpus step takes the pages for the whole input.
    """
    kept = _run(step, pages)
    outcomes = dict(zip(kept.numbers.tolist(), kept.text.strings(), strict=True))
    for drop in kept.log.drops.rows():
        label = kept.log.labels[drop["label"]]
        outcomes[int(drop["page"])] = Dropped(label.kind, label.detail)
    return [outcomes[number] for number in range(len(pages))]


def counts_of(step, pages):
    """Return the step's counts over all the pages, as in {"masked": {"emails": 3}}."""
    log = _run(step, pages).log
    counts = collections.defaultdict(collections.Counter)
    for count in log.counts.rows():
        label = log.labels[count["label"]]
        counts[label.kind][label.detail] += int(count["amount"])
    return counts


def _run(step, pages):
    pages = [
        Page(f"https://example.org/{number}", page) if isinstance(page, str) else page
        for number, page in enumerate(pages)
    ]
    recipe = Recipe(steps=(step,))
    return run_steps(recipe.placed_steps, recipe.batch_of_pages(pages))
