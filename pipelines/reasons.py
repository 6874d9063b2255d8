"""The reasons for which a recipe drops pages: their names, their labels and their order."""

from .fates import Fate
from .recipe import Recipe, reason_of

# The fates of a user's page rules count from here.
FIRST_OWN_RULE = 128
# Only WARC input can meet these.
OF_RESPONSES = [Fate.HTTP_ERROR, Fate.NOT_HTML, Fate.TRUNCATED, Fate.UNREADABLE_BODY, Fate.HTML_TOO_COMPLEX]

_LABELS = {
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


def label_of(reason: str) -> str:
    return next((label for fate, label in _LABELS.items() if fate.name.lower() == reason), reason)


def reasons_of(recipe: Recipe) -> dict[int, str]:
    """By fate."""
    own = dict(enumerate(map(reason_of, recipe.page_rules), FIRST_OWN_RULE))
    return {fate.value: fate.name.lower() for fate in Fate} | own


def steps_of(recipe: Recipe, has_responses: bool = True) -> dict[str, list[int]]:
    """The recipe's steps in order, each with the fates that it gives."""

    def when(applies: object, *fates: int) -> list[int]:
        return list(fates) if applies else []

    checks_english = recipe.english_only and not recipe.languages
    first = {
        "read": [
            Fate.OVERSIZE_RECORD,
            *when(has_responses, *OF_RESPONSES),
            Fate.EMPTY,
            Fate.TOO_LONG,
            *when(recipe.require_date, Fate.NO_DATE),
        ],
        "domains": when(recipe.block_domains, Fate.BLOCKED_DOMAIN)
        + when(recipe.allow_domains, Fate.UNLISTED_DOMAIN),
        "urls": [Fate.OLDER_CAPTURE, *when(recipe.allow_urls, Fate.UNLISTED_URL)],
        "clean": when(recipe.min_long_lines, Fate.TOO_FEW_LONG_LINES)
        + when(recipe.clean_lines, Fate.PLACEHOLDER, Fate.CODE)
        + when(recipe.clean_lines or recipe.line_rules, Fate.TOO_FEW_SENTENCES),
        "own_rules": [FIRST_OWN_RULE + number for number in range(len(recipe.page_rules))],
    }
    filters = {
        "english": when(checks_english, Fate.NOT_ENGLISH),
        "language": when(recipe.languages, Fate.OTHER_LANGUAGE),
        "bad_words": when(recipe.bad_words, Fate.BAD_WORD),
        "gopher": when(recipe.gopher_quality, Fate.LOW_QUALITY)
        + when(recipe.gopher_repetition, Fate.REPETITIVE),
        "decontamination": when(recipe.decontaminate, Fate.CONTAMINATED),
    }
    checks_again = checks_english and (
        recipe.masks or (recipe.filter_before_dedup and recipe.dedup != "none")
    )
    dedup = {
        "near_duplicates": when(recipe.near_duplicates, Fate.NEAR_DUPLICATE),
        "dedup": when(recipe.dedup != "none", Fate.TOO_SHORT_AFTER_DEDUP)
        + when(checks_again, Fate.NOT_ENGLISH_AFTER_DEDUP),
    }
    steps = first | filters | dedup if recipe.filter_before_dedup else first | dedup | filters
    return {name: fates for name, fates in steps.items() if fates}
