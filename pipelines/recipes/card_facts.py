"""Says what the dataset card should tell of a recipe."""

import json
import re
from typing import Any

import msgspec

from ..corpus.card import RecipeFacts, StepFacts
from ..corpus.manifest import Manifest
from ..steps.core import Step
from ..steps.descriptions import summary_of
from .loading import load_recipe
from .names import is_c4, named_recipe_descriptions, named_recipe_files
from .recipe import Recipe

_MOST_ITEMS_SHOWN = 8
# A user's own step may take a path as plain text.
_LIKE_A_PATH = re.compile(r"/.|~|\.\.?/|\w+://")
_HIDDEN_PATH = "(a file)"


def card_facts(recipe: Recipe, manifest: Manifest) -> RecipeFacts:
    has_html = any(file.responses for file in manifest.inputs)
    steps = [placed.step for placed in recipe.placed_steps] if has_html else recipe.steps
    is_named = recipe.name in named_recipe_files()
    is_from_archives = all(file.is_archive for file in manifest.inputs)
    # The description of a named recipe tells of that recipe, and may not be true of this corpus.
    is_own_description = recipe.description not in named_recipe_descriptions().values()
    return RecipeFacts(
        name=recipe.name,
        description=recipe.description if is_own_description else "",
        license=recipe.license or manifest.recipe.get("license", ""),
        is_named=is_named,
        is_changed=is_named and not _does_the_same(recipe, recipe.name),
        c4_recipe=_c4_recipe_of(recipe) if is_from_archives else "",
        follows_fineweb=recipe.name == "fineweb",
        language=next((step.keeps_language for step in recipe.steps if step.keeps_language), ""),
        steps=[_step_facts(step) for step in steps],
    )


def _does_the_same(recipe: Recipe, name: str) -> bool:
    """Say whether a recipe differs from a named one only in what it says about itself."""
    named = load_recipe(name)
    return named == recipe.replace(name=named.name, description=named.description, license=named.license)


def _c4_recipe_of(recipe: Recipe) -> str:
    """Return the name of the recipe of C4 that this one equals, if any. A user's file may have any name."""
    candidates = [recipe.name] if recipe.name in named_recipe_files() else named_recipe_files()
    return next((name for name in candidates if is_c4(name) and _does_the_same(recipe, name)), "")


def _step_facts(step: Step) -> StepFacts:
    settings = step.settings()
    changed = {}
    for name, value in step.values().items():
        if value is None or value == settings[name].default:
            continue
        paths = settings[name].paths_in(value)
        changed[name] = _count_of_files(paths) if paths else _shown(msgspec.to_builtins(value, enc_hook=str))
    return StepFacts(step.name, summary_of(type(step)), changed, step.all_added_columns(), step.caveat)


def _count_of_files(paths: list[str]) -> str:
    return _HIDDEN_PATH if len(paths) == 1 else f"({len(paths):,} files)"


def _shown(value: Any) -> str:
    """Spell a value as a recipe file would, but with no path and no long list."""
    match value:
        case str() if _LIKE_A_PATH.match(value):
            return _HIDDEN_PATH
        case list() | tuple() | dict() if len(value) > _MOST_ITEMS_SHOWN:
            return f"({len(value):,} items)"
        case list() | tuple():
            return f"[{', '.join(map(_shown, value))}]"
        case dict():
            items = [f"{_shown(key)} = {_shown(item)}" for key, item in value.items()]
            return f"{{{', '.join(items)}}}"
    return json.dumps(value, ensure_ascii=False)
