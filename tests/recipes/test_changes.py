"""Where --set and --steps put steps, and which settings they change."""

import itertools

import pytest

from c4forge.pipelines import load_recipe
from c4forge.pipelines.recipes.typed_values import parse_settings
from c4forge.pipelines.steps.registry import REGISTRY

START = "strip_lines newest_capture clean_lines"


def changed(recipe, *settings):
    return load_recipe(recipe, **parse_settings(settings))


def names(recipe):
    return " ".join(step.name for step in recipe.steps)


def as_run(recipe, name):
    """Return the first step of this name, with the settings that it inherits."""
    return next(placed.step for placed in recipe.placed_steps if placed.step.name == name)


@pytest.mark.parametrize(
    ("recipe", "setting", "expected"),
    [
        ("c4", "gopher_quality=true", "english_only bad_words gopher_quality dedup english_only"),
        ("c4", "gopher_quality.min_words=20", "english_only bad_words gopher_quality dedup english_only"),
        ("tfds-en", "gopher_quality=true", "dedup english_only bad_words gopher_quality"),
        ("c4", "near_duplicates=true", "english_only bad_words near_duplicates dedup english_only"),
        ("c4", "bad_words=false", "english_only dedup english_only"),
        ("c4", "bad_words=", "english_only dedup english_only"),
        ("c4", "bad_words=[]", "english_only dedup english_only"),
        ("c4", "english_only=False", "bad_words dedup"),
        ("c4", "dedup=none", "english_only bad_words"),
        ("c4", "mask_ips=true", "english_only bad_words dedup mask_ips english_only"),
        ("tfds-en", "mask_ips=true", "dedup english_only bad_words mask_ips english_only"),
        ("c4", "languages=de,fr", "languages bad_words dedup languages bad_words"),
        ("tfds-en", "languages=de", "dedup languages bad_words"),
    ],
)
def test_a_step_is_added_at_its_usual_place_or_removed_everywhere(recipe, setting, expected):
    assert names(changed(recipe, setting)) == f"{START} {expected} split"


def test_a_setting_changes_every_step_that_has_it_unless_it_names_one():
    recipe = changed("c4", "min_sentences=4", "dedup.min_sentences=2")
    assert as_run(recipe, "clean_lines").min_sentences == 4
    assert as_run(recipe, "dedup").min_sentences == 2


def test_dedup_inherits_its_minimum_of_sentences():
    assert as_run(changed("c4", "clean_lines.min_sentences=7"), "dedup").min_sentences == 7
    assert as_run(load_recipe(steps="dedup,clean_lines"), "dedup").min_sentences == 0


def test_the_order_of_the_changes_does_not_matter():
    settings = ["min_words=20", "gopher_quality=true", "bad_words=false", "mask_emails=true"]
    recipes = [changed("c4", *order) for order in itertools.permutations(settings)]
    assert as_run(recipes[0], "gopher_quality").min_words == 20
    assert all(recipe == recipes[0] for recipe in recipes)


def test_a_setting_of_an_absent_step_is_mentioned(run):
    status, _, err = run("recipes", "c4", "--set", "minhash_bands=20")
    assert status == 0
    assert "it is a setting of near_duplicates, which the recipe does not have" in err


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("bad_words,strip_lines,bad_words", "bad_words strip_lines bad_words"),
        (" Strip-Lines, split, ", "strip_lines split"),
        ("english_only,mask_emails", "english_only mask_emails"),
        ("none", ""),
    ],
)
def test_steps_gives_exactly_the_steps_named(typed, expected):
    recipe = load_recipe(steps=typed)
    assert names(recipe) == expected
    assert recipe.name == "custom"


def test_a_named_step_keeps_the_settings_that_it_has_in_the_recipe():
    (step,) = load_recipe("tfds-en", steps="clean_lines").steps
    assert step.min_words_per_line == 5


@pytest.mark.parametrize("zero", [0, *parse_settings(["any=0"]).values()])
def test_zero_removes_a_step_only_if_its_main_setting_cannot_be_zero(zero, monkeypatch):
    assert "min_long_lines" not in names(load_recipe("tfds-multilingual", min_long_lines=zero))
    monkeypatch.setattr(REGISTRY["gopher_quality"].load(), "main_setting", "min_words")
    assert as_run(load_recipe(gopher_quality=zero), "gopher_quality").min_words == 0
