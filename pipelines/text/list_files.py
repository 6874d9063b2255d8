"""Reads a short list, of words or of domains, in the forms in which people save one."""

import json
import re
from pathlib import Path

from ..errors import UsageError

# A mark within an entry, as in c# or #tag, starts no comment.
_COMMENT = re.compile(r"^(#+|//)(\s.*)?$|\s(#|//).*")
_SEPARATORS = ",;|\t"
_SEPARATOR = re.compile(f"[{_SEPARATORS}]")
_QUOTED = re.compile(r"""(["'“‘„])(?P<entry>((?!\1).)*)["'”’“]""")
# What a table's first row, or a title, calls such a list.
_TITLE = re.compile(
    r"((bad|banned|blocked|allowed)[ _-]?)?(word|term|phrase|domain|host|site)s?:?", re.IGNORECASE
)
_TOP_LEVEL_DOMAINS = ("domains", "host", "site")
# So few lines may have a comma as part of a phrase.
_MOST_PHRASES_WITH_COMMAS = 0.1


def read_entries(text: str, place: str, kind: str) -> list[str]:
    """Return the entries of a JSON list, or of a text with one a line. `kind` names an entry in messages."""
    text = text.replace("\ufeff", "\n").strip()
    entries = _json_entries(text, place, kind) if is_json(text) else _line_entries(text, place, kind)
    if not entries:
        raise UsageError(f"{place} lists no {kind}s.")
    return entries


def read_text(path: Path) -> str:
    """Return the text of a small local file that a user has written."""
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def lines_of(text: str) -> list[str]:
    """Return the stripped lines that are not empty. Files that were joined have byte order marks inside."""
    return list(filter(None, map(str.strip, text.replace("\ufeff", "\n").splitlines())))


def is_json(text: str) -> bool:
    return text.lstrip("\ufeff \t\r\n").startswith(("{", "["))


def parse_json(text: str, place: str, kind: str) -> object:
    try:
        return json.loads(text.lstrip("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"{place} must hold one {kind} a line or a JSON list, and is neither: {error}."
        ) from None


def _json_entries(text: str, place: str, kind: str) -> list[str]:
    value = parse_json(text, place, kind)
    if isinstance(value, dict):
        # As in {"updated": "2026-01-31", "domains": [...]}.
        lists = [part for part in value.values() if isinstance(part, list)]
        value = lists[0] if len(lists) == 1 else None
    if not isinstance(value, list) or not all(isinstance(entry, str) for entry in value):
        raise UsageError(f'{place} must hold exactly one list of {kind}s, such as ["a", "b"].')
    return list(filter(None, map(str.strip, value)))


def _line_entries(text: str, place: str, kind: str) -> list[str]:
    entries = []
    divided = []
    for line in lines_of(text):
        # A spreadsheet ends a row with a separator for each empty column.
        entry = _COMMENT.sub("", line).strip().rstrip(f"{_SEPARATORS} ")
        if quoted := _QUOTED.fullmatch(entry):
            entry = quoted["entry"].strip()
        elif _SEPARATOR.search(entry):
            divided.append(entry)
        if entry:
            entries.append(entry)

    may_be_phrases = len(divided) <= _MOST_PHRASES_WITH_COMMAS * len(entries)
    for entry in divided:
        if not may_be_phrases or len(_SEPARATOR.findall(entry)) > 1 or ", " not in entry:
            raise UsageError(
                f"{place} must hold one {kind} a line, and {entry!r:.80} has several columns. "
                "Save that column alone, or put an entry that has a comma in quotes."
            )
    if entries and _TITLE.fullmatch(entries[0]):
        could_be_entry = kind != "domain" or entries[0].lower() in _TOP_LEVEL_DOMAINS
        if could_be_entry and not place.lower().endswith((".csv", ".tsv")):
            raise UsageError(
                f"{place} begins with {entries[0]!r}, which may be its title. "
                "Put # and a space before a title, or move a real entry further down."
            )
        del entries[0]
    return entries
