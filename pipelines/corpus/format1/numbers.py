"""What the numbers in a format 1 index and its statistics stand for."""

from typing import Any

from ...package import asset_lines
from ...text.word_lists import shipped_words
from ..manifest import Manifest
from .manifest import function_name

# A page's reason code was a place in this list. The user's page rules counted from `_FIRST_OWN_RULE`.
_REASONS = (
    *("kept", "oversize_record", "empty", "too_long", "no_date", "older_capture", "placeholder", "code"),
    *("too_few_sentences", "not_english", "bad_word", "too_short_after_dedup", "not_english_after_dedup"),
    *("http_error", "not_html", "truncated", "unreadable_body", "html_too_complex", "blocked_domain"),
    *("unlisted_domain", "unlisted_url", "too_few_long_lines", "other_language", "low_quality", "repetitive"),
    *("contaminated", "near_duplicate"),
)
_FIRST_OWN_RULE = 128
# A broken rule of Gopher's was a place in these two lists together, counted from 1.
QUALITY_RULES = (
    *("too_few_words", "too_many_words", "words_too_short", "words_too_long", "too_many_hashes"),
    *("too_many_ellipses", "too_many_bullet_lines", "too_many_ellipsis_lines", "too_few_alphabetic_words"),
    "too_few_stop_words",
)
REPETITION_RULES = (
    *("no_text", "repeated_paragraphs", "repeated_paragraph_chars", "repeated_lines", "repeated_line_chars"),
    *(f"dominant_{n}_gram" for n in range(2, 5)),
    *(f"repeated_{n}_grams" for n in range(5, 11)),
)


class Numbers:
    """Names the numbers of one corpus, many of which depend on its recipe."""

    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self.settings: dict[str, dict[str, Any]] = {step["step"]: step for step in manifest.recipe["steps"]}

    def reason(self, code: int) -> str:
        if code >= _FIRST_OWN_RULE:
            return function_name(self.settings["page_rules"]["functions"][code - _FIRST_OWN_RULE])
        return _REASONS[code]

    def line_rule(self, number: int) -> str:
        return function_name(self.settings["line_rules"]["functions"][number])

    def step_named(self, name: str) -> int:
        return [step.name for step in self.manifest.steps].index(name)

    def step_that_drops(self, reason: str) -> int | None:
        """Return the first step that has this reason, or None for a page that was kept."""
        return next(
            (number for number, step in enumerate(self.manifest.steps) if reason in step.labels), None
        )

    def language(self, number: int) -> str:
        return ["und", *asset_lines("languages.txt")][number]

    def bad_word(self, number: int) -> str:
        words = self.settings["bad_words"]["words"]
        return str((shipped_words(words) if isinstance(words, str) else words)[number])

    def detail(self, reason: str, number: int) -> str:
        match reason:
            case "other_language":
                return self.language(number)
            case "bad_word":
                return self.bad_word(number)
            case "low_quality" | "repetitive":
                return (QUALITY_RULES + REPETITION_RULES)[number - 1]
            case "contaminated":
                files = self.settings["decontaminate"]["files"]
                return ", ".join(file for bit, file in enumerate(files) if number >> bit & 1)
        return ""
