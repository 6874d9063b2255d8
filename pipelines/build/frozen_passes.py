"""Stages the keys of a frozen file. The first pass does so, whichever needs them, so a fault shows early."""

import dataclasses

import numpy as np

from .. import progress
from ..inputs.summary import FrozenInput
from ..text.rows import Rows, bytes_of
from .frozen import FROZEN_KEY, FrozenFile, read_frozen_keys
from .job import Job
from .markers import Marker
from .tasks import FrozenTask


class StagedFrozenKeys:
    """The keys of one frozen file in the work folder."""

    def __init__(self, job: Job, task: FrozenTask) -> None:
        self.job = job
        self.task = task
        name = task.staged_name(job)
        self.marker = Marker(job.work.passes, f"{name}.json", FrozenInput)
        self._keys_file = f"{name}.keys"

    def stage(self) -> FrozenTask:
        """Read the file, unless an earlier build did, and return the task with what was found."""
        if summary := self.marker.read_if_sound():
            progress.report(skipped=self.task.source.weight)
        else:
            summary, rows = read_frozen_keys(self.job.recipe, FrozenFile(self.task.step, self.task.source))
            with self.marker.create(self._keys_file) as file:
                file.write(bytes_of(rows))
            self.marker.write(summary)
        return dataclasses.replace(self.task, summary=summary)

    def load(self) -> Rows:
        return np.frombuffer(self.job.work.passes.read(self._keys_file), FROZEN_KEY)
