"""The progress bar. In a log, where a bar would be noise, it is one line every half minute."""

import sys
import threading
import time
from collections import Counter

from tqdm import tqdm

from ..job import Task
from ..progress import Advance

# Roughly how a build's time divides among the stages.
_WEIGHTS = {"scan": 0.75, "key": 0.08, "finish": 0.17}
_TITLES = {"scan": "Scanning", "key": "Deduplicating", "finish": "Writing"}


class Display:
    def __init__(self, visible: bool) -> None:
        self.visible, self.on_terminal = visible, sys.stderr.isatty()
        self.lock = threading.Lock()
        self.totals: dict[str, int] = {}
        self.done: Counter[str] = Counter()
        self.inflated = self.skipped = 0
        self.started = self.drawn = self.scanned = time.monotonic()
        self.width, self.titles = 0, _TITLES
        self.told: set[str] = set()

    def start(self, tasks: list[Task], message: str) -> None:
        size = sum(task.source.weight for task in tasks)
        self.totals = {"scan": size, "key": len(tasks), "finish": tasks[0].job.shards}
        if self.on_terminal:
            self._draw(message)

    def start_copying(self, size: int) -> None:
        self.totals, self.titles = {"scan": size}, {"scan": "Copying"}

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
            self.done["scan"] += advance.read + advance.skipped
            self.inflated += advance.inflated
            self.skipped += advance.skipped
            self.scanned = time.monotonic()
            self._refresh()

    def finish(self, stage: str) -> None:
        if stage != "scan":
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
        earned = share - _WEIGHTS["scan"] / whole * self.skipped / max(self.totals["scan"], 1)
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
