"""Runs the graph on Beam's in-memory runner, with each stage's work handed to the process pool.

Beam's own parallel modes open ports on every interface and wait for ever on a dead worker.
"""

import functools
import queue
from collections.abc import Iterable, Iterator
from concurrent.futures import Future

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.transforms.window import GlobalWindows
from apache_beam.utils.windowed_value import WindowedValue

from ..graph import Message, address_tasks, build_from_tasks
from ..job import Task
from ..stages import Mail
from .display import Display
from .pool import Pool

# Beam pickles each DoFn even within one process, so they find their pool by its id.
_RUNS: dict[int, tuple[Pool, Display]] = {}


class _RunStageInPool(beam.DoFn):
    def __init__(self, run_id: int, stage: str) -> None:
        self.run_id, self.stage = run_id, stage

    def start_bundle(self) -> None:
        self.pool, self.display = _RUNS[self.run_id]
        self.answers: queue.SimpleQueue[Future[Mail]] = queue.SimpleQueue()
        self.running = 0

    def process(self, group: tuple[int, Iterable[bytes]]) -> Iterator[WindowedValue]:
        future = self.pool.submit("stages:run_stage", self.stage, group[0], list(group[1]))
        future.add_done_callback(self.answers.put)
        self.running += 1
        yield from self._collect(leave=2 * self.pool.size)

    def finish_bundle(self) -> Iterator[WindowedValue]:
        yield from self._collect(leave=0)

    def _collect(self, leave: int) -> Iterator[WindowedValue]:
        while self.running > leave:
            mail = self.answers.get().result()
            self.running -= 1
            self.display.finish(self.stage)
            yield from map(GlobalWindows.windowed_value, mail)


def run_in_pool(tasks: list[Task], pool: Pool, display: Display) -> None:
    _RUNS[id(pool)] = pool, display
    try:
        pipeline = beam.Pipeline(FnApiRunner(), PipelineOptions([], direct_running_mode="in_memory"))
        listed = pipeline | "ListFiles" >> beam.Create(
            address_tasks(tasks), reshuffle=False
        ).with_output_types(Message)
        build_from_tasks(listed, functools.partial(_RunStageInPool, id(pool)))
        pipeline.run().wait_until_finish()
    except Exception:
        # Beam wraps the error in its own words.
        if pool.failure:
            raise pool.failure from None
        raise
    finally:
        del _RUNS[id(pool)]
