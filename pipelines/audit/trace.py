"""Follows one page through a recipe's steps, for `try`, `explain` and the report.

The steps run one at a time on a batch of that page. What each did is then read from the batch's log.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterable

import pyarrow as pa

from ..corpus.manifest import Counts
from ..corpus.url_index import Place
from ..recipes.recipe import Recipe
from ..steps.core import Batch, Line, Reason, Step
from ..steps.core.page_log import NOWHERE, PageLog
from ..steps.core.run import PlacedStep
from .corpus import PageName
from .matches import FoundItem, quoted_items

# Runs one step on the page, or stands in for it.
Advance = Callable[[PlacedStep, Batch], Batch]
_REMOVED = Reason("removed", "removed")


@dataclasses.dataclass
class TracedLine:
    text: str
    # Why the step dropped it, as a name and in words. Both are empty for a line that it kept or wrote.
    reason: str = ""
    label: str = ""
    # The phrase in it that the reason is about.
    phrase: str = ""


@dataclasses.dataclass
class TracedRepeat:
    # None if the page's text is not known.
    text: str | None
    position: int
    original: Place
    # The original by its name, which only `explain` looks up.
    kept_by: PageName | None = None
    # The step that dropped the original after all, if `explain` found one.
    original_dropped_by: str | None = None


@dataclasses.dataclass
class StepTrace:
    """What one step did to the page. Every quotation is masked as the recipe masks."""

    number: int
    step: str
    # Why the step dropped the page, if it did.
    reason: str = ""
    label: str = ""
    detail: str = ""
    # What the detail is, such as "Likeliest language".
    detail_label: str = ""
    lines: list[TracedLine] = dataclasses.field(default_factory=list)
    repeats: list[TracedRepeat] = dataclasses.field(default_factory=list)
    # The items of its own files that it found in the page.
    items: list[FoundItem] = dataclasses.field(default_factory=list)
    # Its counts for this page that are not zero, such as {"masked": {"emails": 2}}.
    counts: Counts = dataclasses.field(default_factory=dict)
    # The values of the input's columns by which it judged the page, and the scores that it gave.
    values: dict[str, str] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass
class Trace:
    steps: list[StepTrace]
    # The text that each of these steps was given, by the step's number. It is not masked.
    texts: dict[int, str]
    # What remains, which is nothing if the page was dropped.
    remaining: Batch
    has_text: bool
    # The step of the user's whose rewriting or masking a replay cannot repeat, so that texts are missing.
    hidden_by: str = ""

    def has_text_at(self, step_number: int) -> bool:
        return step_number in self.texts if self.hidden_by else self.has_text


def trace_page(
    recipe: Recipe, steps: Iterable[PlacedStep], page: Batch, advance: Advance, has_text: bool = True
) -> Trace:
    """Take the page through the steps until one of them drops it."""
    trace = Trace([], {}, page, has_text)
    for placed in steps:
        if not len(trace.remaining):
            break
        before = dataclasses.replace(trace.remaining, step=placed.number, log=PageLog())
        is_response = before.responses is not None and placed.number <= recipe.extraction_step
        after = advance(placed, before)
        trace.remaining = after
        if placed.number == recipe.extraction_step and not (is_response or before.log.drops):
            # The page was text already, so there is nothing to show.
            continue
        step_trace = _read_log(placed, before.log)
        if has_text and not is_response:
            (text,) = before.text.strings()
            trace.texts[placed.number] = text
            _add_quotations(step_trace, placed.step, text, after, before.log)
        step_trace.repeats = _first_of_each_passage(step_trace.repeats, placed.step.cut_reach())
        if has_text and not is_response:
            _mask(step_trace, recipe)
            step_trace.values |= _values_seen(placed.step, before, recipe)
        matches = list(map(before.log.match_of, before.log.matches.rows()))
        step_trace.items = quoted_items(recipe, placed.step, matches)
        trace.steps.append(step_trace)
    return trace


def _read_log(placed: PlacedStep, log: PageLog) -> StepTrace:
    trace = StepTrace(placed.number, placed.step.name)
    for label in log.drops.rows()["label"].tolist():
        _, trace.reason, trace.detail = log.labels[label]
        reason = _find_reason(trace.reason, placed.step.all_reasons())
        trace.label = reason.label
        trace.detail_label = reason.detail
    for _, label, amount in log.counts.rows().tolist():
        _, group, name = log.labels[label]
        # The lines themselves are shown.
        if group != "lines":
            trace.counts.setdefault(group, {})[name] = amount
    for _, label, score in log.scores.rows().tolist():
        name = log.labels[label].kind
        if placed.step.added_column_types().get(name) == pa.float64():
            trace.values[name] = f"{score:.6g}"
    for cut in log.cuts.rows():
        if cut["original_file"] != NOWHERE:
            original = Place(int(cut["original_file"]), int(cut["original_page"]))
            trace.repeats.append(TracedRepeat(None, int(cut["position"]), original))
    return trace


def _add_quotations(trace: StepTrace, step: Step, text: str, after: Batch, log: PageLog) -> None:
    """Add the text of the step's repeats, and the lines that it judged, cut or changed."""
    quotes = step.quote(text, [repeat.position for repeat in trace.repeats]) if trace.repeats else []
    for repeat, quote in zip(trace.repeats, quotes, strict=True):
        repeat.text = quote

    lines = step.judge_lines(text) or _cut_lines(step, text, log)
    if not lines and not trace.repeats and step.rewrites_text and not step.masks and len(after):
        lines = _changed_lines(text, *after.text.strings())
    labels = {reason.name: reason.label for reason in (_REMOVED, *step.all_line_reasons())}
    for line in lines:
        label = labels.get(line.reason, line.reason)
        trace.lines.append(TracedLine(line.text, line.reason, label, line.phrase))


def _first_of_each_passage(repeats: list[TracedRepeat], reach: int) -> list[TracedRepeat]:
    """Leave out each repeat that continues the one before it, whose quotation covers both."""
    pairs = itertools.pairwise(repeats)
    return repeats[:1] + [repeat for before, repeat in pairs if repeat.position - before.position > reach]


def _cut_lines(step: Step, text: str, log: PageLog) -> list[Line]:
    """Return the lines that the step recorded as cut for a reason of its own, in their order."""
    cuts = [cut for cut in log.cuts.rows() if cut["original_file"] == NOWHERE]
    cuts.sort(key=lambda cut: cut["position"])
    quotes = step.quote(text, [int(cut["position"]) for cut in cuts]) if cuts else []
    return [Line(quote, log.labels[cut["label"]].kind) for quote, cut in zip(quotes, cuts, strict=True)]


def _changed_lines(before: str, after: str) -> list[Line]:
    """Return the lines that only one of the texts has, apart from white space."""
    old = dict.fromkeys(filter(None, map(str.strip, before.splitlines())))
    new = dict.fromkeys(filter(None, map(str.strip, after.splitlines())))
    removed = [Line(line, _REMOVED.name) for line in old if line not in new]
    return removed + [Line(line) for line in new if line not in old]


def _values_seen(step: Step, page: Batch, recipe: Recipe) -> dict[str, str]:
    if not step.all_needed_columns():
        return {}
    # A replay runs no code of the user's, so it does not know the columns that steps added.
    read = {name: column for name, column in page.carried.items() if name not in recipe.added_columns}
    masked = recipe.mask_pages(dataclasses.replace(page, carried=read))
    return {name: "null" if value is None else str(value) for name, value in step.values_seen(masked).items()}


def _mask(trace: StepTrace, recipe: Recipe) -> None:
    quoted: list[TracedLine | TracedRepeat] = [*trace.lines, *trace.repeats]
    for item, masked in zip(quoted, recipe.mask([item.text or "" for item in quoted]), strict=True):
        item.text = masked


def _find_reason(name: str, reasons: Iterable[Reason]) -> Reason:
    return next((reason for reason in reasons if reason.name == name), Reason(name, name))
