"""How a scan tells whoever is watching how far it has come. Nothing in the corpus depends on it."""

from collections.abc import Callable
from typing import NamedTuple


class Advance(NamedTuple):
    """Bytes of input dealt with since the last report."""

    read: int = 0
    inflated: int = 0
    # In files that an earlier run had scanned.
    skipped: int = 0


# A runner that can carry reports back from this process sets this.
listener: Callable[[Advance], None] | None = None


def report(read: int = 0, inflated: int = 0, skipped: int = 0) -> None:
    if listener:
        listener(Advance(read, inflated, skipped))


class FileMeter:
    """Turns positions in a file into reports."""

    def __init__(self) -> None:
        self.offset = self.inflated = 0

    def reach(self, offset: int, inflated: int) -> None:
        offset = max(offset, self.offset)
        report(offset - self.offset, inflated - self.inflated)
        self.offset, self.inflated = offset, inflated
