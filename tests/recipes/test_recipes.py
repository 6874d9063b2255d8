"""Recipes as users type and save them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from c4forge.pipelines import Recipe, UsageError, load_recipe
from c4forge.pipelines.recipe import FIELDS
from c4forge.pipelines.recipe_files import parse_settings


@pytest.mark.parametrize(
    ("setting", "field", "value"),
    [
        ("min_sentences=7", "min_sentences", 7),
        ("Min-Sentences = 7", "min_sentences", 7),
        ("english_only=False", "english_only", False),
        ("min_english_probability=1", "min_english_probability", 1.0),
        ("dedup=lines", "dedup", "lines"),
        ('dedup="lines"', "dedup", "lines"),
        ("name=2019", "name", "2019"),
        ("script_phrases=flash, java applet", "script_phrases", ("flash", "java applet")),
        ('end_marks=[".", ","]', "end_marks", (".", ",")),
        ("code_marks=", "code_marks", ()),
        ("bad_words=[]", "bad_words", ()),
        ("bad_words=", "bad_words", ()),
    ],
)
def test_settings(setting, field, value):
    assert getattr(load_recipe(**parse_settings([setting])), field) == value


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--set", "min_sentence=3"], "Did you mean min_sentences?"),
        (["--set", "recipe=3"], "no field 'recipe'"),
        (["--set", "min_sentences"], "KEY=VALUE"),
        (["--set", "min_sentences=many"], "must be a whole number"),
        (["--set", "min_sentences=true"], "must be a whole number"),
        (["--set", "min_sentences=-1"], "must be a whole number"),
        (["--set", "min_english_probability=99"], "from 0 to 1"),
        (["--set", "min_english_probability=0,9"], "from 0 to 1"),
        (["--set", "min_english_probability=nan"], "from 0 to 1"),
        (["--set", "dedup=words"], '"sentences" or "lines"'),
        (["--set", 'code_marks=[""]'], "none empty"),
        (["--set", "code_marks=[a, b]"], "TOML list"),
        (["--set", "bad_words=missing.txt"], "missing.txt is none"),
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
        "tfds-en", name="mine", bad_words=["Spam", "free money"]
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"min_sentences: 3", "line 1"),
        (b"base = 'c5'", "base must be"),
        (b"[clean]\nmin_sentences = 3", "no field 'clean'"),
        ("name = 'x'".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, content, cause):
    (tmp_path / "mine.toml").write_bytes(content)
    with pytest.raises(UsageError, match=f"mine.toml.*{cause}"):
        load_recipe(tmp_path / "mine.toml")


@given(st.sampled_from(list(FIELDS)), st.text() | st.text("[]{}\"',.=-0159e\\u\n"))
def test_any_setting_gives_a_recipe_or_a_refusal(field, text):
    try:
        recipe = load_recipe(**parse_settings([f"{field}={text}"]))
    except UsageError as error:
        assert field in str(error)
    else:
        assert Recipe(**recipe.as_dict()) == recipe
