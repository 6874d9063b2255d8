"""Pages in, pages dropped by each rule and pages out: the numbers and their table."""

from collections.abc import Mapping

from ..reasons import OF_RESPONSES, label_of, reasons_of, steps_of
from ..recipe import Recipe
from .manifest import Manifest, Step


def count_steps(pages_by_reason: Mapping[str, int], recipe: Recipe) -> list[Step]:
    steps, pages, reasons = [], sum(pages_by_reason.values()), reasons_of(recipe)
    has_responses = any(pages_by_reason.get(reasons[fate]) for fate in OF_RESPONSES)
    for name, fates in steps_of(recipe, has_responses).items():
        dropped = {reasons[fate]: pages_by_reason.get(reasons[fate], 0) for fate in fates}
        steps.append(Step(name, pages, dropped, pages - sum(dropped.values())))
        pages = steps[-1].pages_out
    return steps


def drops(manifest: Manifest) -> dict[str, int]:
    """Pages dropped, by the rule's label, in the order of the rules."""
    return {label_of(reason): pages for step in manifest.steps for reason, pages in step.dropped.items()}


def funnel_rows(manifest: Manifest) -> list[tuple[str, str, str]]:
    rows = [
        ("Pages in", manifest.pages_in),
        *((f"  - {label}", pages) for label, pages in drops(manifest).items()),
        ("Pages out", manifest.pages_out),
        ("  train", manifest.rows("train")),
        ("  validation", manifest.rows("validation")),
    ]
    return [(label, f"{pages:,}", f"{pages / max(manifest.pages_in, 1):.1%}") for label, pages in rows]
