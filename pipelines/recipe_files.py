"""Recipes as users write them: names, TOML files and KEY=VALUE settings."""

import contextlib
import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, cast

import tomli_w

from .errors import UsageError
from .languages import LANGUAGES, shipped_word_lists
from .list_files import read_entries
from .recipe import (
    BY_LANGUAGE,
    CODES,
    DOMAINS,
    FIELDS,
    FILES,
    FOLDER,
    PHRASES,
    RECIPES,
    RULES,
    SWITCH,
    TEXT,
    YOUR_FILE,
    Recipe,
    kind_of,
)
from .storage import absolute

RecipeLike = str | os.PathLike[str] | Recipe
_LISTS = (PHRASES, FILES, CODES, RULES)


def load_recipe(recipe: RecipeLike = "c4", **changes: object) -> Recipe:
    """A named recipe or a TOML file, with some fields changed."""
    if isinstance(recipe, str) and recipe.lower() in RECIPES:
        recipe = RECIPES[recipe.lower()]
    if not isinstance(recipe, Recipe):
        path = Path(_expanded(recipe))
        recipe = _changed(_read_recipe(path), changes, Path())
        has_rules = (recipe.line_rules or recipe.page_rules) and not recipe.rule_folder
        return recipe.changed({"rule_folder": absolute(path.parent)}) if has_rules else recipe
    return _changed(recipe, changes, Path())


def parse_settings(settings: Iterable[str]) -> dict[str, object]:
    """The changes that `--set KEY=VALUE` arguments ask for."""
    changes = {}
    for setting in settings:
        key, equals, text = setting.partition("=")
        if not equals:
            raise UsageError(f"--set takes KEY=VALUE, not {setting!r}.")
        key = key.strip().lower().replace("-", "_")
        changes[key] = _parse_value(key, text.strip())
    return changes


def as_toml(recipe: Recipe) -> str:
    return "\n".join(
        f"# {FIELDS[name].metadata['about']}\n{tomli_w.dumps({name: value})}"
        for name, value in recipe.as_dict().items()
    )


def _parse_value(key: str, text: str) -> object:
    kind = kind_of(key)
    with contextlib.suppress(ValueError):
        value = _parse_toml(f"value = {text.lower() if kind is SWITCH else text}")["value"]
        if kind not in (TEXT, FOLDER, *_LISTS) or isinstance(value, list if kind in _LISTS else str):
            return value
    if not text and (key == "bad_words" or kind is DOMAINS):
        return []
    if kind in _LISTS:
        # The shell has often eaten the quotes of a list, and brackets would then be taken for text.
        if text.startswith(("[", '"', "'")):
            raise UsageError(f'--set {key} takes a,b or, in quotes, a TOML list: \'{key}=["a", "b"]\'.')
        return [phrase.strip() for phrase in text.split(",") if phrase.strip()]
    return text


def _read_recipe(path: Path) -> Recipe:
    if not path.exists():
        raise UsageError(f"There is no recipe {path}. Give {', '.join(RECIPES)} or a TOML file.")
    fields = read_toml(path)
    try:
        base = fields.pop("base", "c4")
        if not isinstance(base, str) or base not in RECIPES:
            raise UsageError(f"base must be one of {', '.join(RECIPES)}, not {base!r}.")
        return _changed(RECIPES[base], {"name": path.stem, **fields}, path.parent)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def _changed(recipe: Recipe, changes: Mapping[str, object], folder: Path) -> Recipe:
    """Paths are relative to the folder, and one item may stand for a list of one."""
    fields = dict(_with_word_file(changes, folder))
    for name, value in changes.items():
        kind = kind_of(name)
        if kind in (FILES, CODES, RULES) and isinstance(value, str | os.PathLike):
            fields[name] = value = (
                _parse_value(name, value) if kind is CODES and isinstance(value, str) else [value]
            )
        if kind in (DOMAINS, FOLDER):
            fields[name] = _located(value, folder)
        elif kind is FILES and isinstance(value, list | tuple):
            fields[name] = [_located(path, folder) for path in value]
        elif kind is CODES and isinstance(value, list | tuple):
            # CLD3 keeps an old code for Hebrew.
            codes = {code.lower(): code for code in LANGUAGES} | {"he": "iw"}
            fields[name] = list(dict.fromkeys(codes.get(str(code).lower(), str(code)) for code in value))
        # An unset variable of the shell must not turn off the list that makes the recipe.
        if not value and getattr(recipe, name) in (YOUR_FILE, (YOUR_FILE,)):
            del fields[name]
    return recipe.changed(fields)


def _located(value: object, folder: Path) -> object:
    is_path = isinstance(value, str | os.PathLike) and value not in ("", YOUR_FILE)
    return absolute(_expanded(cast(str, value)), folder) if is_path else value


def _expanded(path: str | os.PathLike[str]) -> str:
    if "\0" in os.fspath(path):
        raise UsageError(f"{os.fspath(path)!r:.80} is no path, since it holds a NUL character. Remove it.")
    # Unlike `Path.expanduser`, this leaves the name of an unknown user as it is.
    return os.path.expanduser(path)


def _with_word_file(changes: Mapping[str, object], folder: Path) -> Mapping[str, object]:
    """Reads a named word file into the recipe, so that workers need no file and edits are noticed."""
    named = changes.get("bad_words")
    if not isinstance(named, str | os.PathLike) or named in (BY_LANGUAGE, *shipped_word_lists()):
        return changes
    path = folder / _expanded(named)
    if not os.path.isfile(path):
        lists = ", ".join([*shipped_word_lists(), BY_LANGUAGE])
        raise UsageError(f'bad_words takes {lists}, a list such as ["a", "b"] or a file, and {path} is none.')
    return {**changes, "bad_words": read_entries(_read_text(path), str(path), "word")}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return _parse_toml(_read_text(path))
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None


def _parse_toml(text: str) -> dict[str, Any]:
    """Raises nothing but `ValueError`."""
    try:
        fields = tomllib.loads(text)
        # Errors quote values, and Python refuses to print the longest numbers that it reads.
        repr(fields)
    except tomllib.TOMLDecodeError:
        raise
    except ValueError, RecursionError:
        raise ValueError("A number is too long, or a value is nested too deeply. Shorten it.") from None
    return fields


def _read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
