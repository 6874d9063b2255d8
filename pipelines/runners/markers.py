"""Follows a cluster's progress by the markers that its stages leave, since no metrics come back."""

import contextlib
import time

from ..job import Task
from ..progress import Advance
from .display import Display


class MarkerWatch:
    def __init__(self, tasks: list[Task], display: Display) -> None:
        self.job, self.display = tasks[0].job, display
        self.unscanned = {f"{task.scan_id}.json": task.source.weight for task in tasks}
        self.seen: set[str] = set()
        self.next_look = 0.0
        for name in self.unscanned.keys() & self.job.scans.names():
            display.advance(Advance(skipped=self.unscanned.pop(name)))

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
        for name in self.unscanned.keys() & (self.job.scans.names() if self.unscanned else []):
            if marker := self.job.scans.read_json(name):
                self.display.advance(
                    Advance(self.unscanned.pop(name), marker["result"]["input"]["inflated_bytes"])
                )
        for name in set(self.job.staging.names()) - self.seen:
            self.seen.add(name)
            if stage := {"repeated": "key", "json": "finish"}.get(name.rpartition(".")[2]):
                self.display.finish(stage)
