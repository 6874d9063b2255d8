"""Follows a job's progress by the markers that its passes write, since Spark sends no metrics back."""

import contextlib
import time

from ...build.frozen_passes import StagedFrozenKeys
from ...build.job import Job
from ...build.markers import Marker
from ...build.staging import FileSummary, StagedPass
from ...build.tasks import FileTask, FrozenTask, Task
from ...inputs.summary import FrozenInput
from ...progress import Advance, Stage
from ..display import Display


class MarkerWatch:
    """Reports each marker to the display once, when it has appeared."""

    def __init__(self, job: Job, tasks: list[Task], display: Display) -> None:
        self._job = job
        self._display = display
        self._next_look = 0.0
        files = [task for task in tasks if isinstance(task, FileTask)]
        self._shards_folder = files[0].layout.staging(job)

        # These hold the names of the markers that have yet to appear.
        read = [task for task in tasks if isinstance(task, FileTask | FrozenTask)]
        self._first_passes = {self._first_marker(task).name: task for task in read}
        self._middle_passes = {
            self._marker_name(task, one_pass.number) for task in files for one_pass in job.passes[1:-1]
        }
        self._shards = {f"{task.shard}.json" for task in files}

        for name in self._first_passes.keys() & job.work.passes.names():
            read_earlier = self._first_passes.pop(name)
            display.advance(Advance(skipped=read_earlier.source.weight))

    def look(self) -> None:
        """Report the new markers, unless the last look was too recent."""
        started = time.monotonic()
        if started < self._next_look or not self._display.is_visible:
            return
        # The commit may delete the folders meanwhile, and a failed look does no harm.
        with contextlib.suppress(OSError):
            self._report_new_markers()
        # Listing a whole crawl's markers is slow, so it gets a tenth of the time at most.
        duration = time.monotonic() - started
        self._next_look = started + max(1, 10 * duration)

    def _report_new_markers(self) -> None:
        if self._first_passes or self._middle_passes:
            present = self._job.work.passes.names()
            self._report_files_read(present)
            self._report_finished(Stage.PASS, self._middle_passes, present)
        self._report_finished(Stage.WRITE, self._shards, self._shards_folder.names())

    def _report_files_read(self, present: list[str]) -> None:
        for name in self._first_passes.keys() & present:
            task = self._first_passes.pop(name)
            summary = self._first_marker(task).read()
            file = summary.input if isinstance(summary, FileSummary) else summary
            self._display.advance(Advance(read=task.source.weight, inflated=file.inflated_bytes))

    def _report_finished(self, stage: Stage, awaited: set[str], present: list[str]) -> None:
        for name in awaited.intersection(present):
            awaited.remove(name)
            self._display.finish(stage)

    def _first_marker(self, task: FileTask | FrozenTask) -> Marker[FileSummary] | Marker[FrozenInput]:
        if isinstance(task, FrozenTask):
            return StagedFrozenKeys(self._job, task).marker
        return StagedPass(self._job, task, 0).marker

    def _marker_name(self, task: FileTask, pass_number: int) -> str:
        return StagedPass(self._job, task, pass_number).marker.name
