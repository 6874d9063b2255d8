"""Runs steps on a batch. A build, the Beam transforms, `try`, `explain` and `verify` all go through here."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ...errors import StepError
from ...text.kernel import Ints
from ...text.rows import Rows, make_rows
from .batch import Batch
from .blame import blamed_on
from .file_answers import FileAnswers
from .keys import Duplicates, Keys, Resolve, key_type, resolve_keys
from .page_rows import PageRows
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
    with blamed_on(step):
        keys = step.keys(pages)
    if not isinstance(keys, Keys):
        raise StepError(f"{type(step).__name__}.keys must return `Keys`, and it returned {keys!r:.80}.")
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


def resolver_of(step: CorpusStep) -> Resolve:
    """Return the step's `resolve`, whose exceptions are the user's if the step is."""
    return blamed_on(step)(step.resolve)


def duplicates_within(step: CorpusStep, pages: Batch) -> Duplicates:
    """Find the duplicates of a batch that is the whole input."""
    keys = key_rows(step, pages)
    resolved = resolve_keys(keys, np.zeros(len(keys), np.int64), resolver_of(step))
    return FileAnswers(PageRows.of(resolved.duplicates)).for_pages(pages.numbers)


def run_steps(
    steps: Iterable[PlacedStep], pages: Batch, find_duplicates: FindDuplicates = duplicates_within
) -> Batch:
    """Apply the steps in order, and return the pages that remain. The batch's log says what happened."""
    for placed in steps:
        if not len(pages):
            break
        pages = _run_step(placed, dataclasses.replace(pages, step=placed.number), find_duplicates)
    return pages


def _run_step(placed: PlacedStep, pages: Batch, find_duplicates: FindDuplicates) -> Batch:
    step = placed.step
    if isinstance(step, CorpusStep):
        duplicates = find_duplicates(step, pages)
        return pages if duplicates is None else _apply(step, pages, duplicates)
    assert isinstance(step, PageStep)
    if placed.repeats is None:
        return _apply(step, pages)
    return _apply_to_some(step, pages, np.flatnonzero(pages.changed_by > placed.repeats))


def _apply_to_some(step: PageStep, pages: Batch, chosen: Ints) -> Batch:
    """Apply a step that changes no text or column to some pages, and let the others pass as they are."""
    if not len(chosen):
        return pages
    passed = _apply(step, pages.subset(chosen))
    places = np.searchsorted(pages.rows, passed.rows)

    shard_keys = dict(pages.shard_keys)
    for name in step.sets_shard_keys:
        # The new values may be longer strings than the array had room for.
        wide_enough = np.promote_types(shard_keys[name].dtype, passed.shard_keys[name].dtype)
        shard_keys[name] = shard_keys[name].astype(wide_enough)
        shard_keys[name][places] = passed.shard_keys[name]
    changed_by = pages.changed_by.copy()
    changed_by[places] = passed.changed_by

    remains = np.ones(len(pages), np.bool_)
    remains[chosen] = False
    remains[places] = True
    merged = dataclasses.replace(pages, shard_keys=shard_keys, changed_by=changed_by)
    return merged.subset(np.flatnonzero(remains))


def _apply(step: PageStep | CorpusStep, pages: Batch, *duplicates: Duplicates) -> Batch:
    """Call the step's `apply`. Raise if it did what it has not declared, which would corrupt the build."""
    owner = type(step).__name__
    log = pages.log
    drops_before = len(log.drops)
    with blamed_on(step):
        result = step.apply(dataclasses.replace(pages, edit=log.edits), *duplicates)

    if not isinstance(result, Batch):
        raise StepError(f"{owner}.apply must return a batch, and it returned {result!r:.80}.")
    has_lost_drops = len(pages) - len(result) != len(log.drops) - drops_before
    if has_lost_drops or result.edit != log.edits:
        raise StepError(
            f"{owner}.apply lost a batch that `drop` or `with_text` returned. "
            "Keep each result, as in `pages = pages.with_text(texts)`, and return the last."
        )
    if result.text.data is not pages.text.data and not step.rewrites_text:
        raise StepError(f"{owner} changes text, so it must set `rewrites_text = True`.")
    if undeclared := set(result.columns_changed_since(pages)) - _columns_it_may_change(step, pages):
        raise StepError(f"{owner} must list {undeclared.pop()!r} in `adds_columns`.")
    if undeclared := result.shard_keys.keys() - pages.shard_keys.keys() - set(step.sets_shard_keys):
        raise StepError(f"{owner} must list {undeclared.pop()!r} in `sets_shard_keys`.")
    declared = {reason.name for reason in step.all_reasons()}
    if undeclared := log.reasons_since(drops_before) - declared:
        raise StepError(f"{owner} must list {undeclared.pop()!r} in `reasons`.")
    return result


def _columns_it_may_change(step: Step, pages: Batch) -> set[str]:
    return {*step.all_added_columns(), *(pages.carried if step.masks else ())}
