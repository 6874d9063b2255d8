"""Pages in, pages dropped by each rule and pages out: the numbers and their table."""

from collections.abc import Mapping

from ..fates import LABELS, Fate, steps_of
from ..recipe import Recipe
from .manifest import Manifest, Step


def count_steps(pages_by_fate: Mapping[str, int], recipe: Recipe) -> list[Step]:
    steps, pages = [], sum(pages_by_fate.values())
    for name, fates in steps_of(recipe).items():
        dropped = {fate.name.lower(): pages_by_fate.get(fate.name.lower(), 0) for fate in fates}
        steps.append(Step(name, pages, dropped, pages - sum(dropped.values())))
        pages = steps[-1].pages_out
    return steps


def drops(manifest: Manifest) -> dict[str, int]:
    """Pages dropped, by the rule's label, in the order of the rules."""
    return {
        LABELS[Fate[name.upper()]]: pages for step in manifest.steps for name, pages in step.dropped.items()
    }


def funnel_rows(manifest: Manifest) -> list[tuple[str, str, str]]:
    rows = [
        ("Pages in", manifest.pages_in),
        *((f"  - {label}", pages) for label, pages in drops(manifest).items()),
        ("Pages out", manifest.pages_out),
        ("  train", manifest.rows("train")),
        ("  validation", manifest.rows("validation")),
    ]
    return [(label, f"{pages:,}", f"{pages / max(manifest.pages_in, 1):.1%}") for label, pages in rows]
