"""The passes after the first, which go over a file's staged pages."""

from collections.abc import Iterator

import numpy as np

from ..steps.core import Batch, CorpusStep
from ..steps.core.facts import PageFacts
from ..steps.core.file_answers import join_answers
from ..steps.core.run import PlacedStep, run_steps
from ..text.texts import Texts
from .exchange import KeyExchange
from .job import Job
from .packets import DuplicatePacket
from .planner import Pass
from .staging import FileState, StagedPass, read_pages
from .tasks import FileTask


def resume_file(
    job: Job, one_pass: Pass, task: FileTask, packets: list[DuplicatePacket], exchange: KeyExchange
) -> FileState:
    """Load what the previous pass left, and apply the corpus steps that it ran ahead of."""
    previous = job.passes[one_pass.number - 1]
    state = StagedPass(job, task, previous.number).load()
    for number, step, _ in previous.keyed:
        assert isinstance(step, CorpusStep)
        # The duplicates within the file have gone into the clusters, and come back with those.
        within_file = None if step.forms_clusters else state.duplicates.get(number)
        sent = [packet.answers() for packet in packets if packet.step == number]
        exchange.answers[number] = join_answers(task.number, sent, within_file)
    state.keys.clear()
    state.duplicates.clear()
    for placed in one_pass.overtaken:
        _apply_overtaken(placed, state, exchange)
    return state


def _apply_overtaken(placed: PlacedStep, state: FileState, exchange: KeyExchange) -> None:
    """Give the step every page that reached it, though later steps may have dropped the page since."""
    numbers = np.flatnonzero(state.log.reached(placed.number, state.page_count))
    pages = Batch.of(Texts.blank(len(numbers)), PageFacts.of_numbers(numbers), state.log)
    run_steps([placed], pages, exchange)
    state.log.undo_work_after(placed.number, state.page_count)


def run_on_staged_pages(job: Job, one_pass: Pass, state: FileState, exchange: KeyExchange) -> Iterator[Batch]:
    """Yield what the pass's steps leave of each staged batch."""
    # The staged file may still hold pages that were dropped after it was written.
    remains = state.log.reached(one_pass.last_step + 1, state.page_count)
    for staged in read_pages(job, state, state.summary.pages_file):
        pages = staged.subset(np.flatnonzero(remains[staged.numbers]))
        yield run_steps(one_pass.steps, pages, exchange)
