"""The drop reasons of the line rules, as the numbers that the kernels write."""

from enum import IntEnum


class LineReason(IntEnum):
    """Why a line is dropped. The values follow the order of the rules."""

    LONG_WORD = 0
    NO_END_MARK = 1
    TOO_FEW_WORDS = 2
    PLACEHOLDER = 3
    SCRIPT = 4
    CODE = 5
    POLICY = 6
    KEPT = 7


class PageReason(IntEnum):
    """Why a page is dropped."""

    KEPT = 0
    PLACEHOLDER = 1
    CODE = 2
    TOO_FEW_SENTENCES = 3
