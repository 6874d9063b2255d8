"""Counts what the page logs say. Counts travel as data, so work that runs twice cannot inflate them."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..corpus.manifest import Counts, Shard, StepRecord
from ..corpus.statistics import Statistics
from ..inputs.rows import no_url_column
from ..inputs.summary import FrozenInput, Input
from ..recipes.recipe import Recipe
from ..steps.core import CorpusStep, Reason
from ..steps.core.page_log import PageLog


@dataclasses.dataclass
class StepTally:
    # By drop reason: pages, and their bytes as read.
    dropped: dict[str, int] = dataclasses.field(default_factory=dict)
    dropped_bytes: dict[str, int] = dataclasses.field(default_factory=dict)
    counts: Counts = dataclasses.field(default_factory=dict)
    # Every file has the same, so they are not added up.
    facts: Counts = dataclasses.field(default_factory=dict)


@dataclasses.dataclass
class Tally:
    # One for reading, and one for each step.
    steps: list[StepTally]
    # Those that belong to no one step.
    counts: Counts = dataclasses.field(default_factory=dict)

    @staticmethod
    def empty(recipe: Recipe) -> Tally:
        return Tally([StepTally() for _ in reasons_by_step(recipe)])

    def add_file(
        self, log: PageLog, sizes: NDArray[Any], notes: Mapping[str, int], reasons: list[dict[str, Reason]]
    ) -> None:
        """Add a file's log. `sizes` has the bytes of each page as it was read."""
        drops = log.drops.rows()
        dropped = np.bincount(drops["label"], minlength=len(log.labels))
        dropped_bytes = np.bincount(drops["label"], sizes[drops["page"]], len(log.labels))
        for number in np.flatnonzero(dropped).tolist():
            step, reason, detail = log.labels[number]
            _add(self.steps[step].dropped, reason, int(dropped[number]))
            _add(self.steps[step].dropped_bytes, reason, int(dropped_bytes[number]))
            if group := reasons[step][reason].counted_in:
                add_count(self.counts, group, detail, int(dropped[number]))
        add_count(self.counts, "bytes_as_read", "kept", int(sizes.sum() - dropped_bytes.sum()))

        counts = log.counts.rows()
        amounts = np.bincount(counts["label"], counts["amount"], len(log.labels))
        for number in log.counted_labels:
            step, group, name = log.labels[number]
            add_count(self.steps[step].counts, group, name, int(amounts[number]))
        for number, value in log.facts.items():
            step, group, name = log.labels[number]
            self.steps[step].facts.setdefault(group, {})[name] = value
        for name, amount in notes.items():
            add_count(self.counts, "notes", name, amount)

    def merge(self, other: Tally) -> None:
        merge_counts(self.counts, other.counts)
        for ours, theirs in zip(self.steps, other.steps, strict=True):
            for reason, pages in theirs.dropped.items():
                _add(ours.dropped, reason, pages)
                _add(ours.dropped_bytes, reason, theirs.dropped_bytes[reason])
            merge_counts(ours.counts, theirs.counts)
            ours.facts |= theirs.facts


@dataclasses.dataclass
class ShardResult:
    """What the last pass wrote for one training shard, and what its inputs add to the manifest."""

    number: int
    # The packed types of the columns besides the corpus's own four.
    columns: bytes
    shards: list[Shard]
    extras: list[Shard]
    inputs: list[Input]
    tally: Tally
    statistics: Statistics
    # The time of each pass.
    seconds: list[float]
    # The frozen files whose tasks came by way of this shard, by their numbers.
    frozen_inputs: dict[int, FrozenInput] = dataclasses.field(default_factory=dict)


def reasons_by_step(recipe: Recipe) -> list[dict[str, Reason]]:
    """Return the drop reasons of reading and then of each step, by their names."""
    listed = [recipe.reasons, *(placed.step.all_reasons() for placed in recipe.placed_steps)]
    return [{reason.name: reason for reason in reasons} for reasons in listed]


def step_records(recipe: Recipe, tally: Tally, pages_in: int) -> list[StepRecord]:
    """Return the record of reading, and then that of each step."""
    names = recipe.step_names
    records = []
    for number, reasons in enumerate(reasons_by_step(recipe)):
        counted = tally.steps[number]
        # Most inputs have no HTML, and the funnel then leaves out an extractor that nobody asked for.
        is_idle = number == recipe.extraction_step and not recipe.lists_extractor and not counted.dropped
        listed = [] if is_idle else list(reasons)
        pages_out = pages_in - sum(counted.dropped.values())
        was_never_applied = number > 0 and not pages_in
        facts = recipe.placed_steps[number - 1].step.fixed_facts() if was_never_applied else counted.facts
        record = StepRecord(
            name=names[number],
            pages_in=pages_in,
            dropped={reason: counted.dropped.get(reason, 0) for reason in listed},
            pages_out=pages_out,
            dropped_bytes={reason: counted.dropped_bytes.get(reason, 0) for reason in listed},
            labels={reason: reasons[reason].label for reason in listed},
            counts=sorted_counts(counted.counts),
            facts=sorted_counts(facts),
        )
        records.append(record)
        pages_in = pages_out
    return records


def refuse_steps_without_urls(
    recipe: Recipe, records: list[StepRecord], notes: Mapping[str, int], inputs: str
) -> None:
    """Refuse a step that needs URLs if no row had one, unless its list named those that stand in."""
    if not records[0].pages_in or notes.get("no_url") != records[0].pages_in:
        return
    for number, step, _ in recipe.placed_steps:
        has_matched = (
            isinstance(step, CorpusStep) and 0 < records[number].pages_out < records[number].pages_in
        )
        if step.needs_url and not has_matched:
            raise no_url_column(inputs, step.name)


def sorted_counts(counts: Counts) -> Counts:
    return {group: dict(sorted(amounts.items())) for group, amounts in sorted(counts.items())}


def add_count(counts: Counts, group: str, name: str, amount: int) -> None:
    _add(counts.setdefault(group, {}), name, amount)


def merge_counts(total: Counts, more: Counts) -> None:
    for group, amounts in more.items():
        for name, amount in amounts.items():
            add_count(total, group, name, amount)


def _add(amounts: dict[str, int], name: str, amount: int) -> None:
    amounts[name] = amounts.get(name, 0) + amount
