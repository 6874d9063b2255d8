"""The commands that list and describe the recipes and the steps."""

import json
import tomllib

import pytest

from c4forge.pipelines import load_recipe
from c4forge.pipelines.recipes.names import named_recipe_files
from c4forge.pipelines.steps.registry import REGISTRY


def test_recipes_lists_the_named_recipes(run):
    listed = [line.split()[0] for line in run("recipes")[1].splitlines()]
    assert listed == list(named_recipe_files())


def test_a_printed_recipe_loads_as_the_same_recipe(run, tmp_path):
    printed = run("recipes", "tfds-en")[1]
    steps = {step["step"]: step for step in tomllib.loads(printed)["steps"]}
    assert steps["clean_lines"]["min_words_per_line"] == 5
    (tmp_path / "mine.toml").write_text(printed)
    assert load_recipe(tmp_path / "mine.toml") == load_recipe("tfds-en")


def test_steps_lists_every_step_with_a_summary(run):
    status, out, _ = run("steps")
    first_lines = [line.split(maxsplit=1) for line in out.splitlines() if not line.startswith(" ")]
    assert status == 0
    assert [name for name, _summary in first_lines] == list(REGISTRY)


def test_steps_shows_one_step_with_its_settings_and_reasons(run):
    status, out, _ = run("steps", "Clean-Lines")
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert (status, lines[0]) == (0, "clean_lines, a page step")
    assert "min_sentences = 5" in lines
    assert "too_few_sentences too few sentences" in lines[lines.index("Reasons for dropping a page:") :]
    assert "no_end_mark no end mark" in lines[lines.index("Reasons for dropping a line:") :]


def test_steps_names_the_main_setting_and_an_inherited_one(run):
    out = " ".join(run("steps", "dedup")[1].split())
    assert out.startswith("dedup, a corpus step")
    assert "--set dedup=VALUE sets it." in out
    assert "min_sentences = (inherited)" in out


@pytest.mark.parametrize("name", REGISTRY)
def test_each_step_describes_itself_as_text_and_as_json(run, name):
    described = json.loads(run("steps", name, "--json")[1])
    assert described in json.loads(run("steps", "--json")[1])
    assert described["name"] == name
    assert described["summary"].endswith(".")
    assert all(setting["about"] and setting["accepts"] for setting in described["settings"])

    out = run("steps", name)[1]
    assert all(f"  {setting['name']} = " in out for setting in described["settings"])
    assert all(label in out for label in described["drop_reasons"].values())


def test_an_unknown_step_gets_one_line_with_the_nearest_name(run):
    status, out, err = run("steps", "bad_word")
    assert (status, out) == (2, "")
    assert err == "c4forge: There is no step 'bad_word'. Did you mean bad_words?\n"
