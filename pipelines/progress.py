"""Reports how far a build has come, for the progress bar. Nothing in the corpus depends on it."""

import enum
from collections.abc import Callable
from typing import NamedTuple


class Stage(enum.StrEnum):
    """The kinds of work in a build, in order. A round and a middle pass may come several times."""

    CHECK = "check"
    LIST = "list"
    READ = "read"
    ROUND = "round"
    PASS = "pass"
    WRITE = "write"
    INDEX = "index"
    COMMIT = "commit"


class Advance(NamedTuple):
    """Bytes of input dealt with since the last report."""

    # As they are stored, and after decompression.
    read: int = 0
    inflated: int = 0
    # The stored bytes of files that an earlier run had read.
    skipped: int = 0


# A runner that can carry reports back from this process sets this.
listener: Callable[[Advance], None] | None = None


def report(read: int = 0, inflated: int = 0, skipped: int = 0) -> None:
    if listener:
        listener(Advance(read, inflated, skipped))


class FileMeter:
    """Turns positions in a file into reports."""

    def __init__(self, inflated_so_far: Callable[[], int]) -> None:
        self.inflated_so_far = inflated_so_far
        self.offset = 0
        self.inflated = 0

    def reach(self, offset: int) -> None:
        """Report the bytes between the previous offset and this one."""
        offset = max(offset, self.offset)
        inflated = self.inflated_so_far()
        report(read=offset - self.offset, inflated=inflated - self.inflated)
        self.offset = offset
        self.inflated = inflated
