"""Prints a page's way through the steps, for `try` and `explain`."""

from typing import TYPE_CHECKING

from .terminal import say

if TYPE_CHECKING:
    from ..audit.corpus import PageName
    from ..audit.trace import StepTrace, TracedLine

_TEXT_WIDTH = 400


def describe_drop(label: str, detail: str) -> str:
    return f"dropped: {label} ({detail})" if detail else f"dropped: {label}"


def describe_page(page: PageName) -> str:
    place = f"{page.input}, record {page.record:,}"
    if page.is_frozen:
        place = f"in the frozen corpus: {place}" if page.url else f"{place} (in the frozen corpus)"
    if not page.url:
        return place
    # A frozen page cannot be explained in turn, so its id is the way to find it.
    record_id = f"; id {_shortened(page.record_id)}" if page.is_frozen and page.record_id else ""
    return f"{page.url} ({page.date or 'no date'}{record_id}; {place})"


def print_steps(steps: list[StepTrace]) -> None:
    """Print each step's outcome, and below it what the step found, counted and cut."""
    for step in steps:
        say(f"  {step.step}: {_describe_outcome(step)}")
        if step.detail:
            say(f"    {step.detail_label or 'Detail'}: {step.detail}")
        say(*(f"    {name} = {_shortened(value)}" for name, value in step.values.items()))
        for group, amounts in step.counts.items():
            say(*(f"    {_describe_count(group, name)}: {amount:,}" for name, amount in amounts.items()))
        for item in step.items:
            say(f"    Found {item.place}: {item.text or '(its file is gone or has changed)'}")
        print_lines(step.lines)
        for repeat in step.repeats:
            say(f"    Cut as a repeat: {_shortened(repeat.text or '(text not available)')}")
            if repeat.kept_by and repeat.original_dropped_by:
                original = describe_page(repeat.kept_by)
                say(f"      left to {original}, which {repeat.original_dropped_by} then dropped")
            elif repeat.kept_by:
                say(f"      kept by {describe_page(repeat.kept_by)}")


def print_lines(lines: list[TracedLine]) -> None:
    for line in lines:
        if not line.reason:
            say(f"    + {_shortened(line.text)}")
            continue
        why = f'{line.label} ("{line.phrase}")' if line.phrase else line.label
        say(f"    - [{why}] {_shortened(line.text)}")


def _describe_outcome(step: StepTrace) -> str:
    if step.reason:
        return "dropped the page"
    removed = sum(bool(line.reason) for line in step.lines)
    if removed:
        return "removed 1 line" if removed == 1 else f"removed {removed:,} lines"
    return "cut repeated text" if step.repeats else "passed"


def _describe_count(group: str, name: str) -> str:
    """Return words such as "Sentences cut as repeats". A name such as a file's path stays as it is."""
    if name.isidentifier():
        return f"{name} {group}".replace("_", " ").capitalize()
    return f"{group.replace('_', ' ').capitalize()} ({name})"


def _shortened(text: str) -> str:
    return text if len(text) <= _TEXT_WIDTH else f"{text[:_TEXT_WIDTH]}..."
