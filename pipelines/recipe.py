"""The settings of the rules, and the named recipes."""

import dataclasses
import difflib
from collections.abc import Callable, Mapping
from typing import Any

from .errors import UsageError
from .package import ASSETS, asset_lines

Phrases = tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Kind:
    """The values that a field accepts."""

    name: str
    accepts: Callable[[Any], bool]


def _whole(low: int, high: int = 1_000_000_000) -> Kind:
    return Kind(f"a whole number from {low:,} to {high:,}", lambda v: type(v) is int and low <= v <= high)


def _one_of(*choices: str) -> Kind:
    return Kind(" or ".join(f'"{choice}"' for choice in choices), lambda value: value in choices)


def _is_phrase(value: Any) -> bool:
    return (
        isinstance(value, str)
        and value.splitlines() == [value]
        and value.encode(errors="replace").decode() == value
    )


def shipped_word_lists() -> list[str]:
    return sorted(path.stem for path in (ASSETS / "badwords").glob("*.txt"))


TEXT = Kind("one line of text", _is_phrase)
SWITCH = Kind("true or false", lambda value: isinstance(value, bool))
SHARE = Kind("a number from 0 to 1", lambda value: type(value) in (int, float) and 0 <= value <= 1)
PHRASES = Kind(
    "a list of strings, none empty or with a line break",
    lambda value: isinstance(value, tuple) and all(map(_is_phrase, value)),
)
WORD_LIST = Kind(
    'a list of words or the name of a shipped list, such as "en"',
    lambda value: PHRASES.accepts(value) or value in shipped_word_lists(),
)


def _field(default: object, kind: Kind, about: str) -> Any:
    return dataclasses.field(default=default, metadata={"kind": kind, "about": about})


@dataclasses.dataclass(frozen=True)
class Recipe:
    """Every threshold and list of a build. The defaults are the `c4` recipe."""

    name: str = _field("c4", TEXT, "The title of the dataset card.")

    max_record_bytes: int = _field(
        32 * 2**20, _whole(1, 2**28), "A larger record is skipped without being loaded."
    )
    max_page_chars: int = _field(190_000, _whole(1), "A page with more characters is dropped.")
    header_prefixes: Phrases = _field((), PHRASES, "Lines that begin so are removed on reading.")
    require_date: bool = _field(False, SWITCH, "Whether a record with no date is dropped.")
    text_field: str = _field("text", TEXT, "The column with the text, in JSON Lines and Parquet.")
    url_cut_marks: Phrases = _field(
        ("?utm_", "?ref", "?feed"), PHRASES, "URLs are compared up to the first of these."
    )

    max_word_chars: int = _field(1000, _whole(1), "A line with a longer word is dropped.")
    citations: Phrases = _field(("[edit]", "[citation needed]"), PHRASES, "Removed from every line.")
    numbered_citations: bool = _field(True, SWITCH, "Whether [] and [12] are removed too.")
    strip_after_citations: bool = _field(True, SWITCH, "Whether the line is then stripped again.")
    end_marks: Phrases = _field(
        (".", "?", "!", '"'), PHRASES, "A line must end in one of these. An empty list allows any end."
    )
    bad_endings: Phrases = _field(("...",), PHRASES, "A line must not end in one of these.")
    min_words_per_line: int = _field(3, _whole(1), "A line with fewer words is dropped.")
    placeholder_phrases: Phrases = _field(("lorem ipsum",), PHRASES, "These drop the page, in any case.")
    script_phrases: Phrases = _field(("javascript",), PHRASES, "These drop the line, in any case.")
    code_marks: Phrases = _field(("{",), PHRASES, "These drop the page, in any case.")
    policy_phrases: Phrases = _field(
        ("terms of use", "privacy policy", "cookie policy", "uses cookies", "use of cookies", "use cookies"),
        PHRASES,
        "These drop the line, in any case.",
    )
    min_sentences: int = _field(5, _whole(1), "A page with fewer is dropped, before and after dedup.")

    bad_words: str | Phrases = _field(
        "en", WORD_LIST, "These drop the page: a shipped list, a file with one a line, or a list."
    )
    english_only: bool = _field(True, SWITCH, "Whether pages in other languages are dropped.")
    min_english_probability: float = _field(0.99, SHARE, "How sure langdetect must be.")
    filter_before_dedup: bool = _field(
        True, SWITCH, "Whether bad words and English are checked before dedup or after it."
    )

    dedup: str = _field(
        "sentences", _one_of("sentences", "lines", "none"), "The unit of text that is cut when repeated."
    )
    span_sentences: int = _field(3, _whole(1, 100), "How many consecutive sentences make a repeat.")
    validation_one_in: int = _field(1000, _whole(1), "One URL in so many goes to validation.")

    def __post_init__(self) -> None:
        for name, field in FIELDS.items():
            value, kind = getattr(self, name), field.metadata["kind"]
            held: Any = tuple(value) if isinstance(value, list) else value
            if not kind.accepts(held):
                raise UsageError(f"Recipe field {name} must be {kind.name}, not {value!r:.80}.")
            object.__setattr__(self, name, float(held) if kind is SHARE else held)

    def changed(self, changes: Mapping[str, object]) -> "Recipe":
        for name in changes:
            kind_of(name)
        return Recipe(**{**self.as_dict(), **changes})

    def as_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in FIELDS}

    def bad_word_list(self) -> Phrases:
        if isinstance(self.bad_words, str):
            return tuple(asset_lines(f"badwords/{self.bad_words}.txt"))
        return self.bad_words


FIELDS = {field.name: field for field in dataclasses.fields(Recipe)}


def kind_of(name: str) -> Kind:
    if name not in FIELDS:
        close = difflib.get_close_matches(name.lower(), FIELDS, 1)
        hint = f"Did you mean {close[0]}?" if close else "`c4forge recipes c4` prints them all."
        raise UsageError(f"A recipe has no field {name!r}. {hint}")
    kind: Kind = FIELDS[name].metadata["kind"]
    return kind


RECIPES = {
    "c4": Recipe(),
    "tfds-en": Recipe(
        name="tfds-en",
        header_prefixes=("WARC", "Content-", "CONTENT-"),
        require_date=True,
        strip_after_citations=False,
        min_words_per_line=5,
        min_sentences=3,
        filter_before_dedup=False,
        dedup="lines",
    ),
}
SUMMARIES = {
    "c4": "C4 as the T5 paper describes it (the default)",
    "tfds-en": "c4/en as TensorFlow Datasets builds it, byte for byte",
}
