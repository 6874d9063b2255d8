"""The settings of the rules, and the named recipes."""

import dataclasses
import difflib
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .errors import UsageError
from .fates import Fate, Verdict
from .languages import LANGUAGES, MC4_LANGUAGES, shipped_word_lists, words_by_language
from .package import asset_lines

Phrases = tuple[str, ...]
BY_LANGUAGE = "by-language"
# Stands in a named recipe for a list that only the user can give.
YOUR_FILE = "<your file>"
MAX_OWN_RULES = 100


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


TEXT = Kind("one line of text", _is_phrase)
SWITCH = Kind("true or false", lambda value: isinstance(value, bool))
SHARE = Kind("a number from 0 to 1", lambda value: type(value) in (int, float) and 0 <= value <= 1)
PHRASES = Kind(
    "a list of strings, none empty or with a line break",
    lambda value: isinstance(value, tuple) and all(map(_is_phrase, value)),
)
WORD_LIST = Kind(
    'a list of words or the name of a shipped list, such as "en"',
    lambda value: PHRASES.accepts(value) or value in (BY_LANGUAGE, *shipped_word_lists()),
)
DOMAINS = Kind("a file or a list of domains", lambda value: _is_phrase(value) or PHRASES.accepts(value))
FILES = Kind("a list of files", PHRASES.accepts)
FOLDER = Kind("a folder", lambda value: value == "" or _is_phrase(value))
CODES = Kind(
    f"a list of CLD3's codes ({', '.join(LANGUAGES)})",
    lambda value: isinstance(value, tuple) and all(code in LANGUAGES for code in value),
)
RULES = Kind(
    f"a list of up to {MAX_OWN_RULES} functions, each as module:function",
    lambda value: (
        PHRASES.accepts(value)
        and len(value) <= MAX_OWN_RULES
        and all(re.fullmatch(r"\w+(\.\w+)*:\w+", rule) and ".py:" not in rule for rule in value)
    ),
)


class Pins(NamedTuple):
    """What the files and modules that a recipe names held when a build began."""

    digests: tuple[tuple[str, str], ...] = ()
    # The name, path and source of each module that goes to the workers.
    modules: tuple[tuple[str, str, bytes], ...] = ()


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

    block_domains: str | Phrases = _field((), DOMAINS, "Pages from these are dropped: a file or a list.")
    allow_domains: str | Phrases = _field((), DOMAINS, "If any, pages from all others are dropped.")
    allow_urls: Phrases = _field((), FILES, "Files with one URL a line. If any, all other pages are dropped.")

    min_long_lines: int = _field(0, _whole(0), "A page with fewer long lines is dropped.")
    long_line_chars: int = _field(200, _whole(1), "The characters that make a line long.")
    clean_lines: bool = _field(True, SWITCH, "Whether the fields from here to min_sentences apply.")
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

    line_rules: Phrases = _field(
        (), RULES, "Your functions, as module:function. A true result drops the line."
    )
    page_rules: Phrases = _field((), RULES, "The same for whole pages.")
    rule_folder: str = _field("", FOLDER, "Where their modules are looked for first.")

    bad_words: str | Phrases = _field(
        "en",
        WORD_LIST,
        f'These drop the page: a shipped list, "{BY_LANGUAGE}", a file with one a line, or a list.',
    )
    bad_word_share: float = _field(1.0, SHARE, "The share of pages, by URL hash, that a bad word drops.")
    english_only: bool = _field(True, SWITCH, "Whether pages in other languages are dropped.")
    min_english_probability: float = _field(0.99, SHARE, "How sure langdetect must be.")
    languages: Phrases = _field(
        (), CODES, "If any, CLD3 replaces the English check, and each of these gets shards of its own."
    )
    min_language_probability: float = _field(0.95, SHARE, 'Where CLD3 is less sure, the language is "und".')
    gopher_quality: bool = _field(False, SWITCH, "Whether Gopher's quality rules drop pages.")
    gopher_repetition: bool = _field(False, SWITCH, "Whether Gopher's repetition rules drop pages.")
    decontaminate: Phrases = _field(
        (), FILES, "Pages that share a run of words with these files are dropped."
    )
    contamination_words: int = _field(13, _whole(1, 100), "The length of that run.")
    filter_before_dedup: bool = _field(
        True, SWITCH, "Whether the checks from bad_words to here come before dedup or after it."
    )

    near_duplicates: bool = _field(False, SWITCH, "Whether pages that lose a MinHash band are dropped.")
    shingle_words: int = _field(5, _whole(1, 100), "How many consecutive words make a shingle.")
    minhash_bands: int = _field(14, _whole(1, 100), "More bands catch pages that are less alike.")
    minhash_band_size: int = _field(8, _whole(1, 100), "The hashes in each band.")
    dedup: str = _field(
        "sentences", _one_of("sentences", "lines", "none"), "The unit of text that is cut when repeated."
    )
    span_sentences: int = _field(3, _whole(1, 100), "How many consecutive sentences make a repeat.")
    validation_one_in: int = _field(1000, _whole(1), "One URL in so many goes to validation.")

    mask_emails: bool = _field(False, SWITCH, "Whether e-mail addresses are replaced.")
    mask_ips: bool = _field(False, SWITCH, "Whether public IP addresses are replaced.")

    pins: Pins = dataclasses.field(default=Pins(), repr=False)

    def __post_init__(self) -> None:
        for name, field in FIELDS.items():
            value, kind = getattr(self, name), field.metadata["kind"]
            held: Any = tuple(value) if isinstance(value, list) else value
            if not kind.accepts(held):
                raise UsageError(f"Recipe field {name} must be {kind.name}, not {value!r:.80}.")
            object.__setattr__(self, name, float(held) if kind is SHARE else held)
        reasons = [name.lower() for name in (*Fate.__members__, *Verdict.__members__)]
        for rule in (*self.line_rules, *self.page_rules):
            if reason_of(rule) in reasons:
                raise UsageError(f"A rule's name is its drop reason, and that of {rule} is taken. Rename it.")
            reasons.append(reason_of(rule))

    def changed(self, changes: Mapping[str, object]) -> Recipe:
        for name in changes:
            kind_of(name)
        return Recipe(**{**self.as_dict(), **changes})

    def as_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in FIELDS}

    @property
    def sentences_needed(self) -> int:
        return self.min_sentences if self.clean_lines else 0

    @property
    def masks(self) -> bool:
        return self.mask_emails or self.mask_ips

    def bad_word_list(self) -> Phrases:
        if self.bad_words == BY_LANGUAGE:
            return tuple(word for words in words_by_language().values() for word in words)
        if isinstance(self.bad_words, str):
            return tuple(asset_lines(f"badwords/{self.bad_words}.txt"))
        return self.bad_words


FIELDS = {field.name: field for field in dataclasses.fields(Recipe) if field.metadata}


def reason_of(rule: str) -> str:
    return rule.partition(":")[2]


def kind_of(name: str) -> Kind:
    if name not in FIELDS:
        close = difflib.get_close_matches(name.lower(), FIELDS, 1)
        hint = f"Did you mean {close[0]}?" if close else "`c4forge recipes c4` prints them all."
        raise UsageError(f"A recipe has no field {name!r}. {hint}")
    kind: Kind = FIELDS[name].metadata["kind"]
    return kind


_TFDS = Recipe(
    name="tfds-en",
    header_prefixes=("WARC", "Content-", "CONTENT-"),
    require_date=True,
    strip_after_citations=False,
    min_words_per_line=5,
    min_sentences=3,
    filter_before_dedup=False,
    dedup="lines",
)
_NAMED = {
    Recipe(): "C4 as the T5 paper describes it (the default)",
    Recipe(
        name="c4-plus",
        gopher_quality=True,
        gopher_repetition=True,
        near_duplicates=True,
        mask_emails=True,
        mask_ips=True,
    ): "c4 with MinHash, Gopher's rules and masked addresses",
    _TFDS: "c4/en as TensorFlow Datasets builds it, byte for byte",
    dataclasses.replace(_TFDS, name="tfds-en-noblocklist", bad_words=()): "c4/en without the bad words rule",
    dataclasses.replace(
        _TFDS, name="tfds-en-noclean", clean_lines=False, bad_words=(), dedup="none", filter_before_dedup=True
    ): "every English page, uncleaned",
    dataclasses.replace(
        _TFDS, name="tfds-realnewslike", allow_domains=YOUR_FILE
    ): "c4/en from the domains of --set allow_domains=FILE",
    dataclasses.replace(
        _TFDS, name="tfds-webtextlike", allow_urls=(YOUR_FILE,)
    ): "c4/en from the URLs of --set allow_urls=FILE",
    dataclasses.replace(
        _TFDS,
        name="tfds-multilingual",
        min_long_lines=3,
        clean_lines=False,
        languages=MC4_LANGUAGES,
        bad_words=BY_LANGUAGE,
        bad_word_share=0.999,
    ): "mC4, with shards for each language",
}
RECIPES = {recipe.name: recipe for recipe in _NAMED}
SUMMARIES = {recipe.name: summary for recipe, summary in _NAMED.items()}
