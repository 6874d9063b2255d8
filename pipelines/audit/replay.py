"""Takes a page through the steps again, as the build did.

The index says which step dropped the page and what was cut from it. Only steps that rewrite text are run, to
show what they did. A corpus may come from anyone, so the user's own code is never run.
"""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np

from ..corpus.index import Cut, Outcome
from ..corpus.url_index import Place
from ..errors import MissingExtraError, UsageError
from ..recipes.recipe import Recipe
from ..steps.core import Batch, CorpusStep, Duplicates, Page
from ..steps.core.keys import DUPLICATE
from ..steps.core.page_log import PageLog
from ..steps.core.run import PlacedStep, run_steps
from ..text.rows import make_rows
from .corpus import OpenCorpus
from .trace import Trace, trace_page


def replay(corpus: OpenCorpus, place: Place, outcome: Outcome) -> Trace:
    """Return the page's trace. It lacks the texts if the input is gone, or a user's code made them."""
    recipe = corpus.recipe
    steps = recipe.placed_steps[: outcome.step]
    cuts = corpus.index.cuts(place)

    def without_text(some: Sequence[PlacedStep]) -> Trace:
        blank = recipe.batch_of_pages([Page("", "")])
        return trace_page(recipe, some, blank, _Replayer(outcome, cuts, runs_steps=False), has_text=False)

    if own_masks := _own_masks(recipe):
        return dataclasses.replace(without_text(steps), hidden_by=own_masks[0])
    record = corpus.record(place)
    if not record:
        return without_text(steps)

    known = list(itertools.takewhile(_leaves_known_text, steps))
    page = recipe.batch_of_records(record, first_page=0, log=PageLog()).usable_pages
    try:
        trace = trace_page(recipe, known, page, _Replayer(outcome, cuts, runs_steps=True))
    except MissingExtraError:
        raise
    except _DiffersError, IndexError, UsageError:
        # Another version extracts other text, or a step's file is gone.
        return without_text(steps)
    if unknown := steps[len(known) :]:
        trace.hidden_by = unknown[0].step.name
        trace.steps += without_text(unknown).steps
    return trace


def text_given_to(corpus: OpenCorpus, place: Place, step_number: int) -> str | None:
    """Return a page's unmasked text as a step got it, or None if it is not known or cannot be masked."""
    if not corpus.index.is_frozen(place):
        return replay(corpus, place, corpus.index.outcome(place)).texts.get(step_number)

    recipe = corpus.recipe
    record = None if _own_masks(recipe) else corpus.record(place)
    if not record:
        return None
    # No step but the extractor is applied to a frozen page.
    extractor = recipe.placed_steps[recipe.extraction_step - 1]
    page = recipe.batch_of_records(record, first_page=0, log=PageLog()).all_pages
    return next(iter(run_steps([extractor], page).text.strings()), None)


def _own_masks(recipe: Recipe) -> list[str]:
    return [step.name for step in recipe.steps if step.masks and step.runs_own_code]


def _leaves_known_text(placed: PlacedStep) -> bool:
    """Say whether the text after a step can be had without running the user's code."""
    step = placed.step
    # `line_rules` only cuts lines, and the index records which.
    only_cuts_lines = not step.is_own() and bool(step.all_line_reasons())
    return only_cuts_lines or not (step.runs_own_code and step.rewrites_text)


class _DiffersError(Exception):
    """A step dropped the page, though it did not in the build."""


class _Replayer:
    def __init__(self, outcome: Outcome, cuts: list[Cut], runs_steps: bool) -> None:
        self.outcome = outcome
        self.cuts = cuts
        self.runs_steps = runs_steps

    def __call__(self, placed: PlacedStep, page: Batch) -> Batch:
        step = placed.step
        cuts = [cut for cut in self.cuts if cut.step == placed.number]
        drops_page = self.outcome.step == placed.number
        lacks_detail = drops_page and self.outcome.detail is None
        if self.runs_steps and not step.runs_own_code and (step.rewrites_text or lacks_detail):

            def find_duplicates(_step: CorpusStep, _page: Batch) -> Duplicates:
                return _duplicates(cuts)

            page = run_steps([placed._replace(repeats=None)], page, find_duplicates)
        else:
            page = _apply_recorded_cuts(page, cuts)

        if not len(page) and not drops_page:
            raise _DiffersError
        if len(page) and drops_page:
            page = page.drop([True], self.outcome.reason, detail=[self.outcome.detail or ""])
        return page


def _duplicates(cuts: list[Cut]) -> Duplicates:
    repeats = [(cut.position, cut.original) for cut in cuts if cut.original]
    found = make_rows(
        DUPLICATE,
        len(repeats),
        position=[position for position, _ in repeats],
        original_file=[original.file for _, original in repeats],
        original_page=[original.page for _, original in repeats],
    )
    return Duplicates(np.zeros(len(repeats), np.int64), found)


def _apply_recorded_cuts(page: Batch, cuts: list[Cut]) -> Batch:
    page.record_cut_duplicates(_duplicates(cuts), "repeat")
    cut_lines = {cut.position: cut.reason for cut in cuts if not cut.original}
    if not cut_lines:
        return page
    for line, reason in cut_lines.items():
        page.record_cut_lines(np.array([0]), np.array([line]), reason)
    (text,) = page.text.strings()
    rest = [line for number, line in enumerate(text.split("\n")) if number not in cut_lines]
    return page.with_text(["\n".join(rest)])
