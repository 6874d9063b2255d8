"""The progress bar. In a log, where a bar would be noise, it is one line every half minute."""

import io
import sys
import threading
import time
from collections import Counter
from typing import NamedTuple

from tqdm import tqdm

from ..build.job import Job
from ..build.tasks import FileTask, FrozenTask, Task
from ..progress import Advance, Stage

_FORMAT = "{desc:<13} {percentage:3.0f}% |{bar}| {remaining} left{postfix}"
# The bar counts in these steps, since the stages measure their work in different units.
_STEPS = 100_000
_SECONDS_BETWEEN_LOG_LINES = 30


class _Part(NamedTuple):
    """The part of the bar that one stage fills."""

    title: str
    # Roughly the stage's share of a build's time.
    weight: float
    # Its amount of work: bytes of input for reading, and otherwise files or shards.
    total: int


class _Bar(tqdm):  # type: ignore[type-arg]
    # tqdm's monitor thread is only needed by bars that skip updates.
    monitor_interval = 0


# tqdm's own lock is shared between processes, and creating it would start one more process.
_Bar.set_lock(threading.RLock())


class _LogLines(io.TextIOBase):
    """Prints each state of a bar on a line of its own."""

    def write(self, text: str) -> int:
        if line := text.strip():
            print(line, file=sys.stderr, flush=True)
        return len(text)


class Display:
    """One bar for a whole build, with its rate and the time left. Any thread may report to it."""

    def __init__(self, is_visible: bool) -> None:
        self.is_visible = is_visible
        self._lock = threading.Lock()
        self._bar: _Bar | None = None
        self._parts: dict[Stage, _Part] = {}
        self._done: Counter[Stage] = Counter()
        self._skipped_bytes = 0
        self._inflated_bytes = 0
        self._started = time.monotonic()
        self._told: set[str] = set()

    def start(self, job: Job, tasks: list[Task], message: str) -> None:
        """Begin the bar of a build. A terminal shows the message until there is progress to show."""
        files = [task for task in tasks if isinstance(task, FileTask)]
        read = [task.source for task in tasks if isinstance(task, FileTask | FrozenTask)]
        parts = {Stage.READ: _Part("Reading", weight=0.75, total=sum(source.weight for source in read))}
        if middle_passes := job.passes[1:-1]:
            parts[Stage.PASS] = _Part("Deduplicating", weight=0.08, total=len(middle_passes) * len(files))
        parts[Stage.WRITE] = _Part("Writing", weight=0.17, total=files[0].layout.shards)
        self._start(parts, message)

    def start_copying(self, total_bytes: int) -> None:
        self._start({Stage.READ: _Part("Copying", weight=1, total=total_bytes)}, "Copying")

    def _start(self, parts: dict[Stage, _Part], message: str) -> None:
        with self._lock:
            self._parts = parts
            self._started = time.monotonic()
            if self.is_visible:
                self._bar = _open_bar(message)

    def tell(self, message: str) -> None:
        """Print a line above the bar, unless it has been printed before."""
        with self._lock:
            if self.is_visible and message not in self._told:
                self._told.add(message)
                _Bar.write(message, file=sys.stderr)

    def advance(self, advance: Advance) -> None:
        """Count bytes of the input."""
        with self._lock:
            self._done[Stage.READ] += advance.read + advance.skipped
            self._skipped_bytes += advance.skipped
            self._inflated_bytes += advance.inflated
            if self._bar is not None:
                seconds = max(time.monotonic() - self._started, 1e-3)
                rate = self._inflated_bytes / 1e6 / seconds
                self._bar.set_postfix_str(f"{rate:,.0f} MB/s", refresh=False)
                self._move(self._bar)

    def finish(self, stage: Stage) -> None:
        """Count one finished file or shard. Reading is counted in bytes, by `advance`."""
        if stage == Stage.READ:
            return
        with self._lock:
            self._done[stage] += 1
            if self._bar is not None and stage in self._parts:
                self._move(self._bar)

    def close(self) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.close()
            self._bar = None
            self.is_visible = False

    def _move(self, bar: _Bar) -> None:
        bar.bar_format = _FORMAT
        bar.set_description_str(self._title(), refresh=False)
        # What an earlier run had read took no time now, so the estimate of the time left leaves it out.
        bar.initial = self._position(Counter({Stage.READ: self._skipped_bytes}))
        bar.update(self._position(self._done) - bar.n)

    def _position(self, done: Counter[Stage]) -> int:
        """Return the number of the bar's steps that this much work stands for."""
        filled = 0.0
        for stage, part in self._parts.items():
            filled += part.weight * min(1, done[stage] / max(part.total, 1))
        return round(_STEPS * filled / sum(part.weight for part in self._parts.values()))

    def _title(self) -> str:
        """Return the title of the first unfinished stage, or else that of the last one."""
        for stage, part in self._parts.items():
            if self._done[stage] < part.total:
                break
        return part.title


def _open_bar(message: str) -> _Bar:
    is_terminal = sys.stderr.isatty()
    return _Bar(
        desc=message,
        bar_format="{desc}",
        total=_STEPS,
        file=sys.stderr if is_terminal else _LogLines(),
        ascii=None if is_terminal else True,
        delay=0 if is_terminal else _SECONDS_BETWEEN_LOG_LINES,
        mininterval=0.1 if is_terminal else _SECONDS_BETWEEN_LOG_LINES,
        miniters=0,
        # The stages differ in speed, so the average since the start predicts better than the recent rate.
        smoothing=0,
        leave=False,
        position=0,
        ncols=72,
        # Some terminals report a height of zero, and tqdm would then draw nothing.
        nrows=24,
    )
