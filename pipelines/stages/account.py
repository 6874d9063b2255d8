"""What a shard's files add to the counts, the statistics and the index."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from ..corpus.index import PAGE, URL, cut_rows, page_rows
from ..corpus.statistics import Statistics
from ..dedup.keys import Rows, make_rows
from ..fates import Fate, Verdict
from ..reasons import reasons_of, steps_of
from ..recipe import Recipe, reason_of
from ..rules.filters import describe
from .scan import StagedScan

# Counted by "group/name". Counts travel as data, so a step that is run again adds nothing.
Tally = Counter[str]
# The scan cleans such pages before it can know, and their lines are not counted.
BEFORE_CLEANING = [Fate.OLDER_CAPTURE, Fate.UNLISTED_URL]
_DETAIL_GROUPS = {
    Fate.KEPT: "languages_kept",
    **dict.fromkeys(
        (Fate.NOT_ENGLISH, Fate.NOT_ENGLISH_AFTER_DEDUP, Fate.OTHER_LANGUAGE), "languages_dropped"
    ),
    **dict.fromkeys((Fate.LOW_QUALITY, Fate.REPETITIVE), "gopher"),
    Fate.CONTAMINATED: "contamination",
}


class Account:
    def __init__(self) -> None:
        self.tally: Tally = Counter()
        self.statistics = Statistics()
        self.inputs: list[dict[str, Any]] = []
        self.seconds: dict[str, float] = defaultdict(float)
        self.urls, self.pages, self.cuts = bytearray(), bytearray(), bytearray()

    def add_file(
        self,
        scan: StagedScan,
        summary: dict[str, Any],
        ledger: Rows,
        hosts: list[str],
        dropped: Rows,
        repeats: Rows,
    ) -> None:
        task, recipe, own_lines = scan.task, scan.task.job.recipe, scan.dropped_lines()
        own_lines = own_lines[~np.isin(ledger["fate"][own_lines["page"]], BEFORE_CLEANING)]
        self.inputs.append(summary["input"])
        self.seconds["scan"] += summary["seconds"]
        self.seconds["key"] += task.key_seconds
        self.tally.update({f"notes/{name}": count for name, count in summary["notes"].items()})
        _count_pages(ledger, recipe, self.tally)
        _count_lines(ledger, own_lines, recipe, self.tally)
        self.statistics.add_file(task.number, ledger, hosts, repeats, own_lines, recipe)
        pages, first_row = np.arange(len(ledger)), len(self.pages) // PAGE.itemsize
        self.urls += make_rows(URL, len(ledger), hash=ledger["name"], file=task.number, page=pages).tobytes()
        self.cuts += cut_rows(ledger, dropped, repeats, own_lines, recipe, first_row).tobytes()
        self.pages += page_rows(ledger).tobytes()


def _count_pages(ledger: Rows, recipe: Recipe, tally: Tally) -> None:
    pages = np.bincount(ledger["fate"], minlength=256)
    sizes = np.bincount(ledger["fate"], ledger["bytes"], 256)
    listed = {
        Fate.KEPT,
        *(fate for fates in steps_of(recipe, has_responses=False).values() for fate in fates),
    }
    for fate, reason in reasons_of(recipe).items():
        if pages[fate] or fate in listed:
            tally[f"pages/{reason}"] += int(pages[fate])
            tally[f"bytes_as_read/{reason}"] += int(sizes[fate])
    tally.update({f"contamination/{file}": 0 for file in recipe.decontaminate})
    for fate, group in _DETAIL_GROUPS.items():
        for detail, count in Counter(ledger["detail"][ledger["fate"] == fate].tolist()).items():
            tally.update({f"{group}/{name}": count for name in describe(fate, detail, recipe)})


def _count_lines(ledger: Rows, own_lines: Rows, recipe: Recipe, tally: Tally) -> None:
    for verdict, lines in zip(Verdict, ledger["lines"].sum(axis=0).tolist(), strict=True):
        tally[f"lines/{verdict.name.lower()}"] += lines
    for number, rule in enumerate(recipe.line_rules):
        tally[f"lines/{reason_of(rule)}"] += int((own_lines["rule"] == number).sum())
    tally["lines/kept"] -= len(own_lines) if recipe.clean_lines else 0
