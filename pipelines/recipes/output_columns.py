"""Decides which columns a recipe's output has besides the corpus's own four."""

import difflib

import pyarrow as pa

from ..corpus.shards import SCHEMA
from ..errors import UsageError
from ..inputs.columns import ColumnTypes, storable_type
from .recipe import Recipe

_MOST_NAMES_IN_A_MESSAGE = 30


def output_columns(recipe: Recipe, seen: ColumnTypes) -> ColumnTypes:
    """Return the chosen columns among those that the pages had, and then those that the steps add."""
    added = recipe.added_columns
    chosen = [name for name in seen if recipe.columns is None or name in recipe.columns]
    names = [*(name for name in chosen if name not in added), *added]
    # If no page is left, none has shown the type of an added column.
    types = _declared_types(recipe) | {name: kind for name, kind in seen.items() if kind != pa.null()}
    return {name: storable_type(types.get(name, pa.null())) for name in names}


def _declared_types(recipe: Recipe) -> ColumnTypes:
    """Return the type of each added column, according to the last step that sets it."""
    return {
        name: step.added_column_types().get(name, pa.null())
        for step in recipe.steps
        for name in step.all_added_columns()
    }


def check_named_columns(recipe: Recipe, read: list[str], shard_keys: list[str]) -> None:
    """Refuse a column that `columns` or a step names, and that neither the input nor an earlier step has."""
    known = [*SCHEMA.names, *read]
    for name in recipe.columns or ():
        if name not in (*known, *recipe.added_columns):
            raise _no_such_column(name, "--columns names", recipe, known)
    known += shard_keys
    for step in recipe.steps:
        for name in step.all_needed_columns():
            if name not in known:
                raise _no_such_column(name, f"The step {step.name} needs", recipe, known)
        known += [*step.all_added_columns(), *step.sets_shard_keys]


def check_column_types(recipe: Recipe, types: ColumnTypes) -> None:
    """Let each step check the columns of the inputs. One that a step replaces may yet get another type."""
    read = {name: kind for name, kind in types.items() if name not in recipe.added_columns}
    for step in recipe.steps:
        step.check_column_types(read)


def _no_such_column(name: str, subject: str, recipe: Recipe, known: list[str]) -> UsageError:
    if name in recipe.added_columns:
        hint = "A later step adds it, so change their order."
    elif close := difflib.get_close_matches(name.lower(), known, 1):
        hint = f"Did you mean {close[0]!r:.80}?"
    elif recipe.columns is None:
        listed = ", ".join(f"{other!r:.60}" for other in known[:_MOST_NAMES_IN_A_MESSAGE])
        hint = f"The columns are {listed}."
    else:
        hint = "Check its spelling and its case."
    return UsageError(f"{subject} the column {name!r:.80}, which no input has. {hint}")
