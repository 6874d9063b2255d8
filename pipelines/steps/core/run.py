"""Runs steps on a batch. A build, the Beam transforms, `try`, `explain` and `verify` all go through here."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ...text.kernel import Ints
from ...text.rows import Rows, make_rows
from .batch import Batch
from .keys import Duplicates, key_type, resolve_keys
from .step import CorpusStep, PageStep, Step


class PlacedStep(NamedTuple):
    """A step at its place in a recipe."""

    # Its place in the manifest's `steps`, where 0 is reading.
    number: int
    step: Step
    # The number of an earlier step that it repeats, so that it need only look at pages that have changed.
    repeats: int | None = None


# Gives the duplicates of a batch for a corpus step, or None if they are not known yet.
FindDuplicates = Callable[[CorpusStep, Batch], Duplicates | None]


def key_rows(step: CorpusStep, pages: Batch) -> Rows:
    """Return a batch's keys as the rows in which they travel."""
    keys = step.keys(pages)
    ranks = pages.url_ranks[keys.rows] if keys.ranks is None else keys.ranks
    if ranks.ndim == 1:
        ranks = ranks[:, np.newaxis]
    return make_rows(
        key_type(ranks.shape[1]),
        len(keys.hashes),
        hash=keys.hashes,
        rank=ranks,
        page=pages.numbers[keys.rows],
        position=keys.positions,
        copies=1,
    )


def duplicates_within(step: CorpusStep, pages: Batch) -> Duplicates:
    """Find the duplicates of a batch that is the whole input."""
    keys = key_rows(step, pages)
    resolved = resolve_keys(keys, np.zeros(len(keys), np.int64), step.resolve)
    return Duplicates.among(pages.numbers, resolved.duplicates)


def run_steps(
    steps: Iterable[PlacedStep], pages: Batch, find_duplicates: FindDuplicates = duplicates_within
) -> Batch:
    """Apply the steps in order, and return the pages that remain. The batch's log says what happened."""
    for placed in steps:
        if not len(pages):
            break
        before = dataclasses.replace(pages, step=placed.number)
        drops_before = len(pages.log.drops)
        pages = _run_step(placed, before, find_duplicates)
        _check_result(placed.step, before, pages, drops_before)
    return pages


def _run_step(placed: PlacedStep, pages: Batch, find_duplicates: FindDuplicates) -> Batch:
    step = placed.step
    if isinstance(step, CorpusStep):
        duplicates = find_duplicates(step, pages)
        return pages if duplicates is None else step.apply(pages, duplicates)
    assert isinstance(step, PageStep)
    if placed.repeats is None:
        return step.apply(pages)
    return _apply_to_some(step, pages, np.flatnonzero(pages.changed_by > placed.repeats))


def _apply_to_some(step: PageStep, pages: Batch, chosen: Ints) -> Batch:
    """Apply a step that rewrites no text to some pages, and let the others pass as they are."""
    if not len(chosen):
        return pages
    passed = step.apply(pages.subset(chosen))
    places = np.searchsorted(pages.rows, passed.rows)

    columns = dict(pages.columns)
    for name in step.adds_columns:
        # The new values may be longer strings than the column had room for.
        columns[name] = columns[name].astype(
            np.promote_types(columns[name].dtype, passed.columns[name].dtype)
        )
        columns[name][places] = passed.columns[name]
    changed_by = pages.changed_by.copy()
    changed_by[places] = passed.changed_by

    remains = np.ones(len(pages), np.bool_)
    remains[chosen] = False
    remains[places] = True
    merged = dataclasses.replace(pages, columns=columns, changed_by=changed_by)
    return merged.subset(np.flatnonzero(remains))


def _check_result(step: Step, before: Batch, after: Batch, drops_before: int) -> None:
    """Raise if a step did what it has not declared, since a build would then go wrong in silence."""
    owner = type(step).__name__
    if len(before) - len(after) != len(after.log.drops) - drops_before:
        raise TypeError(f"{owner}.apply must return the batch that its last call of `drop` gave.")
    if after.text.data is not before.text.data and not step.rewrites_text:
        raise TypeError(f"{owner} changes text, so it must set `rewrites_text = True`.")
    if undeclared := after.columns.keys() - before.columns.keys() - set(step.adds_columns):
        raise TypeError(f"{owner} must list {undeclared.pop()!r} in `adds_columns`.")
    declared = {reason.name for reason in step.all_reasons()}
    if undeclared := after.log.reasons_since(drops_before) - declared:
        raise TypeError(f"{owner} must list {undeclared.pop()!r} in `reasons`.")
