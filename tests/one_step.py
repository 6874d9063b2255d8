"""Runs one step on pages in memory, for the tests of that step."""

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
    pages = [
        Page(f"https://example.org/{number}", page) if isinstance(page, str) else page
        for number, page in enumerate(pages)
    ]
    recipe = Recipe(steps=(step,))
    batch = recipe.batch_of_pages(pages)
    kept = run_steps(recipe.placed_steps, batch)

    outcomes = dict(zip(kept.numbers.tolist(), kept.text.strings(), strict=True))
    for drop in batch.log.drops.rows():
        label = batch.log.labels[drop["label"]]
        outcomes[int(drop["page"])] = Dropped(label.kind, label.detail)
    return [outcomes[number] for number in range(len(pages))]
