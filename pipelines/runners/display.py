"""The progress bar. In a log, where a bar would be noise, it is one line every half minute."""

import sys
import threading
import time
from collections import Counter

from tqdm import tqdm

from ..build.job import Job
from ..build.tasks import FileTask, Task
from ..progress import Advance, Stage

# Roughly how a build's time divides among the stages.
_WEIGHTS = {Stage.READ: 0.75, Stage.PASS: 0.08, Stage.WRITE: 0.17}
_TITLES = {Stage.READ: "Reading", Stage.PASS: "Deduplicating", Stage.WRITE: "Writing"}


class Display:
    def __init__(self, visible: bool) -> None:
        self.visible, self.on_terminal = visible, sys.stderr.isatty()
        self.lock = threading.Lock()
        self.totals: dict[Stage, int] = {}
        self.done: Counter[Stage] = Counter()
        self.inflated = self.skipped = 0
        self.started = self.drawn = self.scanned = time.monotonic()
        self.width, self.titles = 0, _TITLES
        self.told: set[str] = set()

    def start(self, job: Job, tasks: list[Task], message: str) -> None:
        files = [task for task in tasks if isinstance(task, FileTask)]
        self.totals = {Stage.READ: sum(task.source.weight for task in files)}
        if middle_passes := len(job.passes) - 2:
            self.totals[Stage.PASS] = middle_passes * len(files)
        self.totals[Stage.WRITE] = files[0].layout.shards
        if self.on_terminal:
            self._draw(message)

    def start_copying(self, size: int) -> None:
        self.totals, self.titles = {Stage.READ: size}, {Stage.READ: "Copying"}

    def tell(self, news: str) -> None:
        """Prints a line that stays, once."""
        with self.lock:
            if self.visible and news not in self.told:
                self.told.add(news)
                if self.width:
                    self._draw("")
                print(news, file=sys.stderr)

    def advance(self, advance: Advance) -> None:
        with self.lock:
            self.done[Stage.READ] += advance.read + advance.skipped
            self.inflated += advance.inflated
            self.skipped += advance.skipped
            self.scanned = time.monotonic()
            self._refresh()

    def finish(self, stage: Stage) -> None:
        if stage != Stage.READ:
            with self.lock:
                self.done[stage] += 1
                self._refresh()

    def close(self) -> None:
        with self.lock:
            if self.width:
                self._draw("")
            self.visible = False

    def _refresh(self) -> None:
        now = time.monotonic()
        if not self.totals or now - self.drawn < (0.1 if self.on_terminal else 30):
            return
        self.drawn = now
        shares = {stage: min(1, self.done[stage] / max(total, 1)) for stage, total in self.totals.items()}
        whole = sum(_WEIGHTS[stage] for stage in shares)
        share = sum(_WEIGHTS[stage] * part for stage, part in shares.items()) / whole
        earned = share - _WEIGHTS[Stage.READ] / whole * self.skipped / max(self.totals[Stage.READ], 1)
        left = tqdm.format_interval((now - self.started) * (1 - share) / earned) if earned > 1e-9 else "?"
        title = self.titles[next((stage for stage, part in shares.items() if part < 1), list(shares)[-1])]
        rate = self.inflated / 1e6 / max(self.scanned - self.started, 1e-3)
        layout = f"{title:<13} {{percentage:3.0f}}% |{{bar}}| {rate:,.0f} MB/s, {left} left"
        self._draw(
            tqdm.format_meter(min(share, 1), 1, 0, ncols=72, bar_format=layout, ascii=not self.on_terminal)
        )

    def _draw(self, line: str) -> None:
        if self.visible:
            sys.stderr.write(f"\r{line:<{self.width}}\r" if self.on_terminal else f"{line}\n")
            sys.stderr.flush()
            self.width = len(line) if self.on_terminal else 0
