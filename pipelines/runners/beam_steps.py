"""Runs the graph on Beam's in-memory runner, with each stage's work handed to the process pool.

Beam's own parallel modes open ports on every interface and wait for ever on a dead worker.
"""

import dataclasses
import functools
import itertools
import queue
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.transforms.window import GlobalWindows
from apache_beam.utils.windowed_value import WindowedValue

from ..graph import Message, build_from_tasks
from ..job import Task
from ..stages import Mail
from ..stages.messages import address_tasks
from .display import Display
from .pool import Pool


@dataclasses.dataclass
class _Run:
    pool: Pool
    display: Display
    # Beam's in-memory shuffle would hold each message five times over, so it carries tickets for them.
    held: dict[bytes, bytes] = dataclasses.field(default_factory=dict)
    tickets: Iterator[int] = dataclasses.field(default_factory=itertools.count)

    def check_in(self, message: bytes) -> bytes:
        ticket = next(self.tickets).to_bytes(8)
        self.held[ticket] = message
        return ticket


# Beam pickles each DoFn even within one process, so they find their run by its id.
_RUNS: dict[int, _Run] = {}


class _RunStageInPool(beam.DoFn):
    def __init__(self, run_id: int, stage: str) -> None:
        self.run_id, self.stage = run_id, stage

    def start_bundle(self) -> None:
        self.run = _RUNS[self.run_id]
        self.answers: queue.SimpleQueue[Future[Mail]] = queue.SimpleQueue()
        self.running = 0

    def process(self, group: tuple[int, Iterable[bytes]]) -> Iterator[WindowedValue]:
        key, messages = group[0], [self.run.held.pop(ticket) for ticket in group[1]]
        self.run.pool.submit("stages:run_stage", self.stage, key, messages).add_done_callback(
            self.answers.put
        )
        self.running += 1
        yield from self._collect(leave=2 * self.run.pool.size)

    def finish_bundle(self) -> Iterator[WindowedValue]:
        yield from self._collect(leave=0)

    def _collect(self, leave: int) -> Iterator[WindowedValue]:
        while self.running > leave:
            mail = self.answers.get().result()
            self.running -= 1
            self.run.display.finish(self.stage)
            for key, message in mail:
                yield GlobalWindows.windowed_value((key, self.run.check_in(message)))


def run_in_pool(tasks: list[Task], pool: Pool, display: Display) -> None:
    run = _RUNS[id(pool)] = _Run(pool, display)
    listed = [(key, run.check_in(message)) for key, message in address_tasks(tasks)]
    pipeline = beam.Pipeline(FnApiRunner(), PipelineOptions([], direct_running_mode="in_memory"))
    files = pipeline | "ListFiles" >> beam.Create(listed, reshuffle=False).with_output_types(Message)
    build_from_tasks(files, tasks[0].job.recipe, functools.partial(_RunStageInPool, id(pool)))
    # In a thread of its own, since Beam would turn a Ctrl-C into a failure of the step that it hit.
    with ThreadPoolExecutor(1) as thread:
        try:
            thread.submit(pipeline.run).result()
        except BaseException as error:
            pool.stop(error)
            # A worker's failure comes back from Beam in other words.
            raise (pool.failure or error) from None
        finally:
            del _RUNS[id(pool)]
