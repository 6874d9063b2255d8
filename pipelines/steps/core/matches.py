"""An item of a step's own files that it found in a page."""

from typing import NamedTuple


class Match(NamedTuple):
    """Says where the item stands. A corpus records this, and never the item's text."""

    # The file, as the manifest names it.
    source: str
    # The column or the path within that file.
    field: str
    # Both count from 1. A row may have several items in one field.
    row: int
    number: int = 1

    def describe(self) -> str:
        """Return words such as "quiz.jsonl, row 3, question"."""
        which = f" no. {self.number:,}" if self.number > 1 else ""
        return f"{self.source}, row {self.row:,}, {self.field}{which}"
