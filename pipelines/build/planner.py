"""Cuts a recipe's steps into passes over the files, with a round of keys between each pass and the next.

    c4 = strip_lines, newest_capture, clean_lines, english_only, bad_words | dedup | english_only, split

A pass applies the duplicates of the previous round, runs page steps on the same batch in memory, and ends
with the keys of the next corpus step. `newest_capture` lets later steps run ahead, so it does not end its
pass. Its duplicates are dropped at the start of the next one, which overrides what those steps decided.
"""

import dataclasses
from collections.abc import Sequence

from ..steps.core import CorpusStep
from ..steps.core.run import PlacedStep


@dataclasses.dataclass(frozen=True)
class Pass:
    # The first pass, which reads the input, has the number 0.
    number: int
    # Corpus steps that the previous pass ran ahead of. Their duplicates are dropped before pages are loaded.
    overtaken: tuple[PlacedStep, ...]
    # What runs on each batch. The first may be the corpus step with which the previous pass ended.
    steps: tuple[PlacedStep, ...]
    # The corpus steps whose keys it gives.
    keyed: tuple[PlacedStep, ...]
    # The number of the last step that this pass or an earlier one has reached.
    last_step: int
    is_last: bool

    @property
    def applied(self) -> list[PlacedStep]:
        """The steps that act on the pages, and do not merely give keys."""
        return [placed for placed in self.steps if placed not in self.keyed]

    @property
    def forms_clusters(self) -> bool:
        """Whether the round after it goes on to join its duplicates into clusters."""
        return any(isinstance(step, CorpusStep) and step.forms_clusters for _, step, _ in self.keyed)

    @property
    def stages_pages(self) -> bool:
        """Whether it changes pages. If not, the next pass reads the pages that an earlier one staged."""
        return self.number == 0 or any(placed.step.changes_pages for placed in self.applied)

    @property
    def title(self) -> str:
        """A name such as "Pass 1 (extractor to bad_words)"."""
        names = [placed.step.name for placed in (*self.overtaken, *self.steps)]
        span = " to ".join(dict.fromkeys([*names[:1], *names[-1:]]))
        return f"Pass {self.number + 1} ({span or 'no step'})"


def plan_passes(steps: Sequence[PlacedStep]) -> list[Pass]:
    """Return at least two passes: the first reads the input, and the last writes the shards."""
    passes: list[Pass] = []
    waiting = list(steps)
    answered: tuple[PlacedStep, ...] = ()
    while True:
        taken = _take_one_pass(waiting)
        del waiting[: len(taken)]
        keyed = tuple(placed for placed in taken if isinstance(placed.step, CorpusStep))
        overtaken = tuple(placed for placed in answered if _lets_steps_run_ahead(placed))
        resumed = [placed for placed in answered if placed not in overtaken]
        # All shards have the same columns, so the type of each must be known before the first is written.
        adds_columns = any(placed.step.all_added_columns() for placed in (*resumed, *taken))
        is_last = bool(passes) and not keyed and not adds_columns
        last_step = len(steps) - len(waiting)
        passes.append(Pass(len(passes), overtaken, (*resumed, *taken), keyed, last_step, is_last))
        if is_last:
            return passes
        answered = keyed


def _take_one_pass(waiting: list[PlacedStep]) -> list[PlacedStep]:
    """Return the leading steps that can run before any more duplicates are known."""
    taken: list[PlacedStep] = []
    is_running_ahead = False
    for placed in waiting:
        if isinstance(placed.step, CorpusStep):
            # Its keys would include pages that the step which was overtaken is going to drop.
            if is_running_ahead and not placed.step.judges_pages_alone:
                break
            if not placed.step.later_steps_run_ahead:
                return [*taken, placed]
            is_running_ahead = True
        taken.append(placed)
    return taken


def _lets_steps_run_ahead(placed: PlacedStep) -> bool:
    return isinstance(placed.step, CorpusStep) and placed.step.later_steps_run_ahead
