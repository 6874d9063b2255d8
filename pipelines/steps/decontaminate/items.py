"""An item of an evaluation file, and the choice of items by their field."""

import dataclasses
from typing import NamedTuple

# The fields of what has no name in its file: a line of text, a bare JSON string, and a table's first row.
LINE = "line"
VALUE = "value"
HEADER = "header row"


class Item(NamedTuple):
    """One string of an evaluation file, such as a question."""

    text: str
    # Its column, or its dotted path in JSON.
    field: str
    # Counted from 1: its line in text or JSON, or its row in a table.
    row: int
    # Counted from 1 among the strings of that field and row, of which a list has several.
    number: int = 1
    # Whether the text goes on from the item before, as the lines of a text file may.
    continues: bool = False


@dataclasses.dataclass
class FieldChoice:
    """Says which fields of a file are wanted, and notes which it has."""

    # With none, every field is wanted.
    wanted: tuple[str, ...]
    # For each field that has been seen, the wanted names that choose it.
    seen: dict[str, list[str]] = dataclasses.field(default_factory=dict)

    def takes(self, field: str) -> bool:
        if field not in self.seen:
            self.seen[field] = self.names_for(field)
        return not self.wanted or bool(self.seen[field])

    def names_for(self, field: str) -> list[str]:
        """Return the wanted names that choose a field. `answers` also chooses `answers.text`."""
        path = f"{field.strip().casefold()}."
        return [name for name in self.wanted if path.startswith(f"{name.strip().casefold()}.")]

    @property
    def found(self) -> set[str]:
        return {name for names in self.seen.values() for name in names}
