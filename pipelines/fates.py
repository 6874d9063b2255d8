"""What can happen to a page or a line. In lower case, these names are the manifest's reasons."""

from enum import IntEnum

from .recipe import Recipe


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


LABELS = {
    Fate.OVERSIZE_RECORD: "record too large to load",
    Fate.EMPTY: "empty",
    Fate.TOO_LONG: "too long",
    Fate.NO_DATE: "no date",
    Fate.OLDER_CAPTURE: "another capture of the URL was kept",
    Fate.PLACEHOLDER: "placeholder text (lorem ipsum)",
    Fate.CODE: "code (curly brace)",
    Fate.TOO_FEW_SENTENCES: "too few sentences",
    Fate.BAD_WORD: "bad word",
    Fate.NOT_ENGLISH: "not English",
    Fate.TOO_SHORT_AFTER_DEDUP: "too few sentences after dedup",
    Fate.NOT_ENGLISH_AFTER_DEDUP: "not English after dedup",
    Fate.HTTP_ERROR: "the server sent no page",
    Fate.NOT_HTML: "not HTML",
    Fate.TRUNCATED: "cut short by the crawler",
    Fate.UNREADABLE_BODY: "unreadable response",
    Fate.HTML_TOO_COMPLEX: "HTML too large or complex",
    Fate.BLOCKED_DOMAIN: "blocked domain",
    Fate.UNLISTED_DOMAIN: "domain not in the list",
    Fate.UNLISTED_URL: "URL not in the list",
    Fate.TOO_FEW_LONG_LINES: "too few long lines",
    Fate.OTHER_LANGUAGE: "another language",
    Fate.LOW_QUALITY: "low quality (Gopher)",
    Fate.REPETITIVE: "repetitive (Gopher)",
    Fate.CONTAMINATED: "shares text with an evaluation file",
    Fate.NEAR_DUPLICATE: "near-duplicate of another page",
}


def steps_of(recipe: Recipe) -> dict[str, list[Fate]]:
    """The recipe's steps in order, each with the reasons for which it drops a page."""
    undated = [Fate.NO_DATE] if recipe.require_date else []
    first = {
        "read": [Fate.OVERSIZE_RECORD, Fate.EMPTY, Fate.TOO_LONG, *undated],
        "urls": [Fate.OLDER_CAPTURE],
        "clean": [Fate.PLACEHOLDER, Fate.CODE, Fate.TOO_FEW_SENTENCES],
    }
    filters = {"english": [Fate.NOT_ENGLISH], "bad_words": [Fate.BAD_WORD]}
    if recipe.filter_before_dedup:
        return first | filters | {"dedup": [Fate.TOO_SHORT_AFTER_DEDUP, Fate.NOT_ENGLISH_AFTER_DEDUP]}
    return first | {"dedup": [Fate.TOO_SHORT_AFTER_DEDUP]} | filters
