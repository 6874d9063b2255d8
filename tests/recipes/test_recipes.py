"""Recipes as users type and save them."""

import pytest
import released
from hypothesis import example, given
from hypothesis import strategies as st

from c4forge.pipelines import Recipe, UsageError, load_recipe
from c4forge.pipelines.recipes.names import named_recipe_files
from c4forge.pipelines.recipes.typed_values import parse_settings
from c4forge.pipelines.steps.registry import REGISTRY

STEP_SETTINGS = [(name, setting) for name, entry in REGISTRY.items() for setting in entry.load().settings()]
KEYS = [
    *REGISTRY,
    *Recipe.settings(),
    *(setting for _, setting in STEP_SETTINGS),
    *(f"{name}.{setting}" for name, setting in STEP_SETTINGS),
]


@pytest.mark.parametrize(
    ("typed", "step", "setting", "value"),
    [
        ("min_sentences=7", "clean_lines", "min_sentences", 7),
        ("Min-Sentences = 7", "clean_lines", "min_sentences", 7),
        ("numbered_citations=False", "clean_lines", "numbered_citations", False),
        ("min_english_probability=1", "english_only", "min_english_probability", 1.0),
        ("dedup=lines", "dedup", "unit", "lines"),
        ('dedup="lines"', "dedup", "unit", "lines"),
        ("script_phrases=flash, java applet", "clean_lines", "script_phrases", ("flash", "java applet")),
        ('end_marks=[".", ","]', "clean_lines", "end_marks", (".", ",")),
        ("code_marks=", "clean_lines", "code_marks", ()),
    ],
)
def test_a_typed_value_takes_the_type_of_its_setting(typed, step, setting, value):
    recipe = load_recipe(**parse_settings([typed]))
    assert {getattr(one, setting) for one in recipe.steps if one.name == step} == {value}


def test_a_number_is_text_where_text_is_wanted():
    assert load_recipe(**parse_settings(["name=2019"])).name == "2019"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--set", "min_sentence=3"], "Did you mean min_sentences?"),
        (["--set", "recipe=3"], "no step or setting 'recipe'"),
        (["--set", "min_sentences"], "KEY=VALUE"),
        (["--set", "min_sentences=many"], "must be a whole number"),
        (["--set", "min_sentences=true"], "must be a whole number"),
        (["--set", "min_sentences=-1"], "must be a whole number"),
        (["--set", "min_english_probability=99"], "from 0 to 1"),
        (["--set", "min_english_probability=0,9"], "from 0 to 1"),
        (["--set", "min_english_probability=nan"], "from 0 to 1"),
        (["--set", "dedup=words"], '"lines" or "paragraphs" or "sentences"'),
        (["--set", 'code_marks=[""]'], "none empty"),
        (["--set", "code_marks=[a, b]"], "TOML list"),
        (["--set", "bad_words=missing.txt"], "missing.txt is none"),
        (["--set", "dedup.units=lines"], "The step dedup has no setting 'units'. Did you mean unit?"),
        (["--set", "gopher_quality=20"], "must be true or false"),
        (["--set", "filter_before_dedup=false"], "Give the order with --steps"),
        (["--set", "decontaminate=true"], "Add --set decontaminate=FILE"),
        (["--steps", "strip_line"], "Did you mean strip_lines?"),
        (["--steps", ","], "write --steps none"),
        (["--steps", "clean_lines,extractor"], "clean_lines cannot come before extractor"),
        (["--steps", "extractor,extractor"], "only once"),
        (["--steps", "bad_words,languages", "--set", "bad_words=by-language"], "Put languages before it"),
        (["--steps", ",".join(["split"] * 201)], "up to 200 steps"),
        (["--recipe", "c5"], "There is no recipe c5"),
        (["--workers", "0"], "at least one worker"),
        (["--worker-count", "2"], "unrecognized"),
    ],
)
def test_a_bad_value_is_refused_before_any_work(sample, tmp_path, run, arguments, cause):
    status, out, err = run("build", sample, "-o", tmp_path / "out", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert not (tmp_path / "out").exists()


def test_a_file_builds_on_its_base_and_finds_its_word_list(tmp_path):
    (tmp_path / "words.txt").write_bytes("\ufeffSpam\r\n\r\n  free money \r\n".encode())
    (tmp_path / "mine.toml").write_bytes('\ufeffbase = "tfds-en"\r\nbad_words = "words.txt"\r\n'.encode())
    assert load_recipe(tmp_path / "mine.toml") == load_recipe(
        "tfds-en", name="mine", description="", bad_words=["Spam", "free money"]
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"min_sentences: 3", "line 1"),
        (b"", "is empty"),
        (b"base = 'c5'", "base must be"),
        (b"[clean]\nmin_sentences = 3", "no step or setting 'clean'"),
        (b"[[steps]]\nmin_words = 3", "needs its name"),
        (b"[[steps]]\nstep = 'dedup'\nmin_words = 3", "dedup has no setting 'min_words'"),
        (b"[steps]\nstep = 'dedup'", "must be a list"),
        ("name = 'x'".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, content, cause):
    (tmp_path / "mine.toml").write_bytes(content)
    with pytest.raises(UsageError, match=f"mine.toml.*{cause}"):
        load_recipe(tmp_path / "mine.toml")


def test_a_file_of_steps_has_no_others(tmp_path):
    (tmp_path / "forum.toml").write_text('[[steps]]\nstep = "gopher_quality"\nmin_words = 20\n')
    recipe = load_recipe(tmp_path / "forum.toml")
    assert recipe.name == "forum"
    assert [(step.name, step.min_words) for step in recipe.steps] == [("gopher_quality", 20)]


@pytest.mark.parametrize("name", named_recipe_files())
def test_a_printed_recipe_reads_back(name, tmp_path, run):
    status, printed, _ = run("recipes", name)
    assert status == 0
    (tmp_path / "printed.toml").write_text(printed)
    assert load_recipe(tmp_path / "printed.toml") == load_recipe(name)


@pytest.mark.parametrize("path", sorted((released.FOLDER / "recipes").iterdir()), ids=lambda path: path.stem)
def test_a_recipe_that_the_release_printed_has_the_steps_of_today(path):
    assert load_recipe(path) == load_recipe(path.stem, description="")


@given(st.sampled_from(KEYS), st.text() | st.text("[]{}\"',.=-0159e\\u\n"))
@example("classifier.label", "good")
def test_any_setting_gives_a_recipe_or_a_refusal(key, text):
    try:
        recipe = load_recipe(**parse_settings([f"{key}={text}"]))
    except UsageError as error:
        assert key.partition(".")[0] in str(error)
    else:
        assert Recipe.from_dict(recipe.as_dict()) == recipe
