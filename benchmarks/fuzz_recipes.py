"""Fuzz targets for recipe files and for `--set`."""

import tomli_w
from fuzz_draw import SETTINGS, Draw

from c4forge.pipelines import Recipe, UsageError, load_recipe
from c4forge.pipelines.recipes.printing import as_toml
from c4forge.pipelines.recipes.typed_values import parse_settings
from c4forge.pipelines.steps.registry import REGISTRY

VALUES = [
    *("0", "1", "-1", "2", "100", "1_000_000_000", "0.5", "nan", "inf", "true", "False", "2019-04-18", "{}"),
    *('"en"', "en", '"lines"', '""', "", "[]", '["a", "İ"]', "[1]", "[[]]", '["de", "he"]', "a,b", '"m:f"'),
    *('"~"', '"~no such user/a"', '"a\\u0000"', '["\\u0000"]', '"<your file>"', '"tfds-en"'),
    *('["split", "extractor"]', '[{step = "dedup", unit = 1}]', "{min_words = 3}", "0x" + "f" * 5000),
]
# Every key that a recipe takes, and one that it does not.
KEYS = [
    *("base", "steps", "unknown", *Recipe.settings(), *REGISTRY),
    *dict.fromkeys(setting for entry in REGISTRY.values() for setting in entry.load().settings()),
    *(f"{name}.{setting}" for name, entry in REGISTRY.items() for setting in entry.load().settings()),
]


def _assignments(draw: Draw) -> list[bytes]:
    def assignment() -> bytes:
        if draw.below(2):
            name = draw.one_of(list(SETTINGS))
            return tomli_w.dumps({name: draw.one_of(SETTINGS[name])}).encode()
        return f"{draw.one_of(KEYS)} = ".encode() + draw.edited(draw.one_of(VALUES).encode())

    return [assignment() for _ in range(1 + draw.below(2))]


def _check_printed(recipe: Recipe, draw: Draw) -> None:
    try:
        load_recipe(draw.file("printed.toml", as_toml(recipe).encode()).location)
    except UsageError as error:
        raise AssertionError("A recipe is refused in the form in which it is printed.") from error


def recipe_file(draw: Draw) -> None:
    content = draw.edited(b"\n".join(_assignments(draw)))
    _check_printed(load_recipe(draw.file("recipe.toml", content).location), draw)


def recipe_settings(draw: Draw) -> None:
    settings = [setting.decode(errors="surrogateescape") for setting in _assignments(draw)]
    _check_printed(load_recipe(**parse_settings(settings)), draw)
