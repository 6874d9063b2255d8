"""The funnel: pages in, pages dropped for each reason, and pages out."""

from typing import NamedTuple

from .manifest import Manifest


class Drop(NamedTuple):
    """The pages that one step dropped for one reason."""

    step_number: int
    step: str
    reason: str
    label: str
    pages: int
    bytes: int
    # How many pages remain after this drop and all earlier ones.
    pages_left: int


class FunnelRow(NamedTuple):
    step: str
    label: str
    pages: str
    share: str


def drops_of(manifest: Manifest) -> list[Drop]:
    """Return every reason of every step, in the recipe's order."""
    drops = []
    pages_left = manifest.pages_in
    for number, step in enumerate(manifest.steps):
        for reason, pages in step.dropped.items():
            pages_left -= pages
            label = step.labels.get(reason, reason)
            size = step.dropped_bytes.get(reason, 0)
            drops.append(Drop(number, step.name, reason, label, pages, size, pages_left))
    return drops


def funnel_rows(manifest: Manifest) -> list[FunnelRow]:
    """Return the table that a build prints, and that the dataset card holds."""

    def row(step: str, label: str, pages: int) -> FunnelRow:
        return FunnelRow(step, label, f"{pages:,}", f"{pages / max(manifest.pages_in, 1):.1%}")

    return [
        row("Pages in", "", manifest.pages_in),
        *(row(f"  {drop.step}", drop.label, drop.pages) for drop in drops_of(manifest)),
        row("Pages out", "", manifest.pages_out),
        row("  train", "", manifest.rows("train")),
        row("  validation", "", manifest.rows("validation")),
    ]
