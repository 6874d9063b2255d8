"""What a shard's files add to the counts, the statistics and the index."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from ..corpus.index import PAGE, URL, cut_rows, page_rows
from ..corpus.statistics import Statistics
from ..dedup.keys import Rows, make_rows
from ..fates import Fate, Verdict
from ..job import Task
from ..rules.language import language_names

# Counted by "group/name". Counts travel as data, so a step that is run again adds nothing.
Tally = Counter[str]


class Account:
    def __init__(self) -> None:
        self.tally: Tally = Counter()
        self.statistics = Statistics()
        self.inputs: list[dict[str, Any]] = []
        self.seconds: dict[str, float] = defaultdict(float)
        self.urls, self.pages, self.cuts = bytearray(), bytearray(), bytearray()

    def add_file(
        self,
        task: Task,
        scanned: dict[str, Any],
        ledger: Rows,
        hosts: list[str],
        recaptured: Rows,
        repeats: Rows,
    ) -> None:
        self.inputs.append(scanned["input"])
        self.seconds["scan"] += scanned["seconds"]
        self.seconds["key"] += task.key_seconds
        self.tally.update({f"notes/{name}": count for name, count in scanned["notes"].items()})
        _count(ledger, self.tally)
        self.statistics.add_file(task.number, ledger, hosts, repeats)
        self.urls += make_rows(
            URL, len(ledger), hash=ledger["name"], file=task.number, page=np.arange(len(ledger))
        ).tobytes()
        self.cuts += cut_rows(recaptured, repeats, len(self.pages) // PAGE.itemsize).tobytes()
        self.pages += page_rows(ledger).tobytes()


def _count(ledger: Rows, tally: Tally) -> None:
    pages = np.bincount(ledger["fate"], minlength=len(Fate))
    sizes = np.bincount(ledger["fate"], ledger["bytes"], len(Fate))
    for fate in Fate:
        tally[f"pages/{fate.name.lower()}"] += int(pages[fate])
        tally[f"bytes_as_read/{fate.name.lower()}"] += int(sizes[fate])
    for verdict, lines in zip(Verdict, ledger["lines"].sum(axis=0).tolist(), strict=True):
        tally[f"lines/{verdict.name.lower()}"] += lines
    foreign = np.isin(ledger["fate"], [Fate.NOT_ENGLISH, Fate.NOT_ENGLISH_AFTER_DEDUP])
    for language, count in Counter(ledger["detail"][foreign].tolist()).items():
        tally[f"languages_dropped/{language_names()[language]}"] += count
