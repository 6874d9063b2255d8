"""Prints a page's way through the steps, for `try` and `explain`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from .terminal import say

if TYPE_CHECKING:
    from ..audit.trace import StepTrace

_TEXT_WIDTH = 400


def describe_drop(label: str, detail: str) -> str:
    return f"dropped: {label} ({detail})" if detail else f"dropped: {label}"


def print_steps(steps: list[StepTrace], kept_by: Iterator[str] | None = None) -> None:
    """Print each step's outcome, lines and cuts. `kept_by` names the original of each repeat in turn."""
    for step in steps:
        outcome = describe_drop(step.label, step.detail) if step.reason else "passed"
        counts = ", ".join(f"{name}: {count:,}" for name, count in step.counts.items())
        say(f"  {step.step}: {outcome}; {counts}" if counts else f"  {step.step}: {outcome}")
        for line in step.lines:
            why = f'{line.label} ("{line.phrase}")' if line.phrase else line.label
            say(f"    - [{why}] {_shortened(line.text)}" if line.reason else f"    + {_shortened(line.text)}")
        for repeat in step.repeats:
            say(f"    Cut as a repeat: {_shortened(repeat.text or '')}")
            if kept_by:
                say(f"      kept by {next(kept_by)}")


def _shortened(text: str) -> str:
    return text if len(text) <= _TEXT_WIDTH else f"{text[:_TEXT_WIDTH]}..."
