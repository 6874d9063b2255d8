"""What can happen to a page or a line. In lower case, these names are the manifest's reasons.

The index stores a fate as its number, so only append.
"""

from enum import IntEnum


class Fate(IntEnum):
    KEPT = 0
    OVERSIZE_RECORD = 1
    EMPTY = 2
    TOO_LONG = 3
    NO_DATE = 4
    OLDER_CAPTURE = 5
    PLACEHOLDER = 6
    CODE = 7
    TOO_FEW_SENTENCES = 8
    NOT_ENGLISH = 9
    BAD_WORD = 10
    TOO_SHORT_AFTER_DEDUP = 11
    NOT_ENGLISH_AFTER_DEDUP = 12
    HTTP_ERROR = 13
    NOT_HTML = 14
    TRUNCATED = 15
    UNREADABLE_BODY = 16
    HTML_TOO_COMPLEX = 17
    BLOCKED_DOMAIN = 18
    UNLISTED_DOMAIN = 19
    UNLISTED_URL = 20
    TOO_FEW_LONG_LINES = 21
    OTHER_LANGUAGE = 22
    LOW_QUALITY = 23
    REPETITIVE = 24
    CONTAMINATED = 25
    NEAR_DUPLICATE = 26


class Verdict(IntEnum):
    """A line's fate. The first rule that objects decides, so the values follow the rules' order."""

    LONG_WORD = 0
    NO_END_MARK = 1
    TOO_FEW_WORDS = 2
    PLACEHOLDER = 3
    SCRIPT = 4
    CODE = 5
    POLICY = 6
    KEPT = 7
