"""The page log: what the steps did to the pages of one file.

Steps write to it through their batch. The funnel, the index and the statistics are all made from it.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ...text.kernel import Ints, Mask
from ...text.rows import Rows, RowType, make_rows, row_type
from .matches import Match
from .page_rows import PageRows, StoredRows

# In place of an original, for a page or line that is no duplicate.
NOWHERE = 2**32 - 1

DROP = row_type("page", "label", "original_file", "original_page")
COUNT = row_type("page", "label", "amount")
CUT = row_type("page", "label", "position", "original_file", "original_page", "original_position", "copies")
SCORE = np.dtype([("page", "<u4"), ("label", "<u4"), ("value", "<f8")])
# Its label has the source and the field of a `Match`.
MATCH = row_type("page", "label", "row", "number")
# What a step noted of a page's text as read. Only that step knows what the key and the value mean.
NOTE = np.dtype([("page", "<u4"), ("label", "<u4"), ("key", "<u4"), ("value", "<u8")])


class Label(NamedTuple):
    """The words for a row of the log, which holds only the label's number."""

    step: int
    # The reason for a drop or a cut, the group of a count, or the name of a score.
    kind: str
    # The detail of a drop, or the name of a count.
    detail: str = ""


class StoredTables(NamedTuple):
    """All of a log but its labels, in a form that can be staged."""

    drops: bytes = b""
    counts: bytes = b""
    cuts: StoredRows = StoredRows()
    counted_labels: tuple[int, ...] = ()
    scores: bytes = b""
    matches: bytes = b""
    notes: bytes = b""
    facts: tuple[tuple[int, int], ...] = ()


class LogTable:
    """Rows of one type that grow batch by batch."""

    def __init__(self, kind: RowType, content: bytes = b"") -> None:
        self.kind = kind
        self.content = bytearray(content)

    def __len__(self) -> int:
        return len(self.content) // self.kind.itemsize

    def add(self, pages: Ints, **fields: Any) -> None:
        self.content += make_rows(self.kind, len(pages), page=pages, **fields).tobytes()

    def rows(self, start: int = 0) -> Rows:
        """Return a copy of the rows from `start` on."""
        return np.frombuffer(self.content[start * self.kind.itemsize :], self.kind)

    def view(self) -> Rows:
        """Return all the rows without copying them. The table cannot grow while the result is held."""
        return np.frombuffer(self.content, self.kind)

    def remove(self, which: Mask) -> None:
        self.content = bytearray(np.compress(~which, self.rows()).tobytes())


class PageLog:
    """Holds what the steps recorded of one file. A page is dropped at most once."""

    def __init__(self, labels: Iterable[Label] = (), tables: StoredTables | None = None) -> None:
        tables = tables or StoredTables()
        self.labels = list(labels)
        self._numbers = {label: number for number, label in enumerate(self.labels)}
        self.counted_labels = set(tables.counted_labels)
        self.drops = LogTable(DROP, tables.drops)
        self.counts = LogTable(COUNT, tables.counts)
        # A page may have hundreds of these.
        self.cuts = PageRows(CUT, tables.cuts)
        self.scores = LogTable(SCORE, tables.scores)
        self.matches = LogTable(MATCH, tables.matches)
        self.notes = LogTable(NOTE, tables.notes)
        # Numbers that describe a step and not the pages, by the number of their label.
        self.facts = dict(tables.facts)
        # How often a step has set the text or a column of a batch.
        self.edits = 0

    def stored_tables(self) -> StoredTables:
        return StoredTables(
            drops=bytes(self.drops.content),
            counts=bytes(self.counts.content),
            cuts=self.cuts.stored(),
            scores=bytes(self.scores.content),
            matches=bytes(self.matches.content),
            notes=bytes(self.notes.content),
            facts=tuple(self.facts.items()),
            counted_labels=tuple(sorted(self.counted_labels)),
        )

    def number_of(self, label: Label) -> int:
        if label not in self._numbers:
            self._numbers[label] = len(self.labels)
            self.labels.append(label)
        return self._numbers[label]

    def add_cuts(self, pages: Ints, **fields: Any) -> None:
        self.cuts.add(make_rows(CUT, len(pages), page=pages, **fields))

    def match_of(self, row: np.void) -> Match:
        """Return the item that a row of `matches` names."""
        _, source, field = self.labels[row["label"]]
        return Match(source, field, int(row["row"]), int(row["number"]))

    def reasons_since(self, start: int) -> set[str]:
        """Return the reasons of the drops from this one on."""
        if start == len(self.drops):
            return set()
        return {self.labels[number].kind for number in set(self.drops.rows(start)["label"].tolist())}

    def drop_labels(self, pages: int) -> Ints:
        """Return the number of each page's label among the drops, or -1 for a page that is kept."""
        drops = self.drops.rows()
        labels = np.full(pages, -1)
        labels[drops["page"]] = drops["label"]
        return labels

    def steps_of(self, rows: Rows) -> Ints:
        """Return the number of the step that wrote each row."""
        steps = np.array([label.step for label in self.labels], np.int64)
        return np.take(steps, rows["label"])

    def reached(self, step: int, pages: int) -> Mask:
        """Say which of the file's pages were not dropped before this step."""
        drops = self.drops.rows()
        is_present = np.ones(pages, np.bool_)
        is_present[drops["page"][self.steps_of(drops) < step]] = False
        return is_present

    def undo_work_after(self, step: int, pages: int) -> None:
        """Forget what later steps, which ran ahead, did to the pages that this step has now dropped."""
        is_gone = ~self.reached(step + 1, pages)

        def is_undone(rows: Rows) -> Mask:
            return np.take(is_gone, rows["page"]) & (self.steps_of(rows) > step)

        for table in (self.drops, self.counts, self.scores, self.matches, self.notes):
            table.remove(is_undone(table.rows()))
        all_cuts = self.cuts
        self.cuts = PageRows(CUT)
        for cuts in all_cuts.parts():
            self.cuts.add(np.compress(~is_undone(cuts), cuts))
