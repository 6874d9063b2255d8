"""What the report shows beyond the manifest. It points to pages and quotes none, so it can be published.

Each shard's tables are cut to a fixed length, which bounds memory and is the same on any runner.
"""

import dataclasses
import heapq
import json
from collections import Counter
from typing import Any

import numpy as np

from ..dedup.keys import Rows
from ..fates import Fate, Verdict
from ..reasons import reasons_of
from ..recipe import Recipe, reason_of
from ..text.kernel import Ints

EXAMPLES, REPEATS, COUNTED = 3, 15, 200
_TABLES = ("domains_kept", "domains_dropped", "bad_words", "lengths")


@dataclasses.dataclass
class Statistics:
    tables: dict[str, Counter[str]] = dataclasses.field(
        default_factory=lambda: {name: Counter() for name in _TABLES}
    )
    # By reason: the URL's hash, which picks the examples, then file and page.
    examples: dict[str, list[list[int]]] = dataclasses.field(default_factory=dict)
    # How often a run of text occurs, and the file, page and position of the one that stayed.
    repeats: list[list[int]] = dataclasses.field(default_factory=list)

    def add_file(
        self, file: int, ledger: Rows, hosts: list[str], repeats: Rows, own_lines: Rows, recipe: Recipe
    ) -> None:
        fates = ledger["fate"]
        is_kept = (fates == Fate.KEPT).tolist()
        self.tables["domains_kept"].update(host for host, kept in zip(hosts, is_kept, strict=True) if kept)
        self.tables["domains_dropped"].update(
            host for host, kept in zip(hosts, is_kept, strict=True) if not kept
        )
        self.tables["bad_words"].update(map(str, ledger["detail"][fates == Fate.BAD_WORD].tolist()))
        reasons = {reason: fates == fate for fate, reason in reasons_of(recipe).items()}
        reasons |= {f"line/{verdict.name.lower()}": ledger["lines"][:, verdict] > 0 for verdict in Verdict}
        for number, rule in enumerate(recipe.line_rules):
            pages = own_lines["page"][own_lines["rule"] == number]
            reasons[f"line/{reason_of(rule)}"] = np.isin(np.arange(len(ledger)), pages)
        for reason, applies in reasons.items():
            if len(pages := np.flatnonzero(applies)):
                chosen = pages[np.argsort(ledger["name"][pages], kind="stable")[:EXAMPLES]].tolist()
                self._add_examples(reason, [[int(ledger["name"][page]), file, page] for page in chosen])
        self._add_repeats(_most_repeated(repeats))

    def add_lengths(self, sizes: Ints) -> None:
        """By the power of two below each document's bytes."""
        self.tables["lengths"].update(str(1 << (size.bit_length() - 1)) for size in sizes.tolist())

    def merge(self, other: dict[str, Any]) -> None:
        for name in _TABLES:
            self.tables[name].update(other[name])
        for reason, examples in other["examples"].items():
            self._add_examples(reason, examples)
        self._add_repeats(other["repeats"])

    def as_json(self) -> dict[str, Any]:
        def top(table: Counter[str]) -> dict[str, int]:
            return dict(heapq.nsmallest(COUNTED, table.items(), key=lambda pair: (-pair[1], pair[0])))

        tables = {name: top(table) for name, table in self.tables.items()}
        return {**tables, "examples": dict(sorted(self.examples.items())), "repeats": self.repeats}

    def to_bytes(self) -> bytes:
        return json.dumps(self.as_json()).encode()

    def _add_examples(self, reason: str, more: list[list[int]]) -> None:
        self.examples[reason] = sorted(self.examples.get(reason, []) + more)[:EXAMPLES]

    def _add_repeats(self, more: list[list[int]]) -> None:
        """The spans of one repeated passage overlap, so a page stands here once, with its commonest."""
        best: dict[tuple[int, int], list[int]] = {}
        for row in sorted(self.repeats + more, key=lambda row: (-row[0], row[1:])):
            best.setdefault((row[1], row[2]), row)
        self.repeats = list(best.values())[:REPEATS]


def _most_repeated(losers: Rows) -> list[list[int]]:
    counts = losers["count"].astype(np.int64)
    order = np.lexsort((losers["winner_position"], -counts))
    pages = (losers["winner_file"].astype(np.int64) << 32 | losers["winner_page"])[order]
    chosen = order[np.unique(pages, return_index=True)[1]]
    rows = losers[chosen[np.argsort(-counts[chosen], kind="stable")[:REPEATS]]]
    return [list(row) for row in rows[["count", "winner_file", "winner_page", "winner_position"]].tolist()]
