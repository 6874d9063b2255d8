"""Follows a cluster's progress by the markers that its passes leave, since no metrics come back."""

import contextlib
import time

from ..build.job import Job
from ..build.staging import StagedPass
from ..build.tasks import FileTask, Task
from ..progress import Advance, Stage
from .display import Display


class MarkerWatch:
    def __init__(self, job: Job, tasks: list[Task], display: Display) -> None:
        self.display = display
        self.passes_folder = job.work.passes
        files = [task for task in tasks if isinstance(task, FileTask)]
        self.shards_folder = files[0].layout.staging(job)
        # The markers that have yet to appear, by their names.
        self.unread = {_marker_name(job, task, 0): task for task in files}
        self.later = {_marker_name(job, task, one.number) for task in files for one in job.passes[1:-1]}
        self.shards = {f"{task.shard}.json" for task in files}
        self.job = job
        self.next_look = 0.0
        for name in self.unread.keys() & self.passes_folder.names():
            display.advance(Advance(skipped=self.unread.pop(name).source.weight))

    def look(self) -> None:
        started = time.monotonic()
        if started < self.next_look or not self.display.visible:
            return
        # The commit may remove the folder under us, and a lost look costs nothing.
        with contextlib.suppress(OSError):
            self._count()
        # Listing a whole crawl's markers is slow, so it takes a tenth of the time at most.
        self.next_look = started + max(1, 10 * (time.monotonic() - started))

    def _count(self) -> None:
        names = self.passes_folder.names() if self.unread or self.later else []
        for name in self.unread.keys() & names:
            task = self.unread.pop(name)
            summary = StagedPass(self.job, task, 0).marker.read()
            self.display.advance(Advance(read=task.source.weight, inflated=summary.input.inflated_bytes))
        self._finish(Stage.PASS, self.later, names)
        self._finish(Stage.WRITE, self.shards, self.shards_folder.names())

    def _finish(self, stage: Stage, awaited: set[str], present: list[str]) -> None:
        for name in awaited.intersection(present):
            awaited.remove(name)
            self.display.finish(stage)


def _marker_name(job: Job, task: FileTask, pass_number: int) -> str:
    return StagedPass(job, task, pass_number).marker.name
