"""Recipes as users write them: names, TOML files and KEY=VALUE settings."""

import contextlib
import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from .errors import UsageError
from .recipe import FIELDS, PHRASES, RECIPES, SWITCH, TEXT, Recipe, kind_of, shipped_word_lists

RecipeLike = str | os.PathLike[str] | Recipe


def load_recipe(recipe: RecipeLike = "c4", **changes: object) -> Recipe:
    """A named recipe or a TOML file, with some fields changed."""
    if isinstance(recipe, str) and recipe.lower() in RECIPES:
        recipe = RECIPES[recipe.lower()]
    if not isinstance(recipe, Recipe):
        recipe = _read_recipe(Path(recipe).expanduser())
    return recipe.changed(_with_word_file(changes, Path()))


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
    with contextlib.suppress(tomllib.TOMLDecodeError):
        value = tomllib.loads(f"value = {text.lower() if kind is SWITCH else text}")["value"]
        if kind not in (TEXT, PHRASES) or isinstance(value, str if kind is TEXT else list):
            return value
    if not text and key == "bad_words":
        return []
    if kind is PHRASES:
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
        return RECIPES[base].changed({"name": path.stem, **_with_word_file(fields, path.parent)})
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def _with_word_file(changes: Mapping[str, object], folder: Path) -> Mapping[str, object]:
    """Reads a named word file into the recipe, so that workers need no file and edits are noticed."""
    named = changes.get("bad_words")
    if not isinstance(named, str | os.PathLike) or named in shipped_word_lists():
        return changes
    path = folder / Path(named).expanduser()
    if not os.path.isfile(path):
        lists = ", ".join(shipped_word_lists())
        raise UsageError(f'bad_words takes {lists}, a list such as ["a", "b"] or a file, and {path} is none.')
    words = [line.strip() for line in _read_text(path).splitlines() if line.strip()]
    if words and (words[0].startswith("[") or (len(words) == 1 and "," in words[0])):
        raise UsageError(f"{path} must hold one word or phrase a line, with no brackets or commas between.")
    return {**changes, "bad_words": words}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: {error}") from None


def _read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
