"""The settings of `exact_duplicates` and `near_duplicates`, on columns as users have them."""

import datetime
import decimal
import json

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import build, read_split, write_tables

from c4forge.pipelines import UsageError, apply_recipe, load_recipe
from c4forge.pipelines.steps.near_duplicates.bands import banding_for
from c4forge.pipelines.text.folding import fold
from c4forge.pipelines.text.texts import Texts


def kept_rows(columns, steps="exact_duplicates", **changes):
    table = pa.table({"text": ["The same."] * len(next(iter(columns.values())))} | columns)
    return apply_recipe(table, load_recipe(steps=steps, **changes)).kept_rows.tolist()


@given(st.lists(st.text("aAÉİΣȺ \t\n\xa0\u3000", max_size=80)), st.booleans(), st.booleans())
def test_folding_equals_python(strings, case, spacing):
    expected = [string.lower() if case else string for string in strings]
    expected = [" ".join(string.split()) if spacing else string for string in expected]
    assert fold(Texts.of(strings), case, spacing).strings() == expected


@pytest.mark.parametrize(
    "values",
    [
        [None, 10, -3, 9],
        [float("nan"), float("inf"), -1e-300, 0.0],
        [None, decimal.Decimal("10.5"), decimal.Decimal("0.1"), decimal.Decimal("9.5")],
        ["N/A", " 10 ", "-3", "9,5"],
        ["", "2024-05-01T12:00:00Z", "1969/12/31", "2024-05-01T13:00:00+02:00"],
        [None, datetime.date(2024, 5, 1), datetime.date(1900, 1, 1), datetime.date(2020, 1, 1)],
        [None, True, False],
        ["", "TRUE", "false"],
    ],
)
def test_keep_takes_the_highest_or_the_lowest_and_never_a_missing_value(values):
    assert kept_rows({"value": values}, keep="value") == [1]
    nested = {"meta": [{"the.value": value} for value in values]}
    assert kept_rows(nested, keep="meta.`the.value`", keep_lowest=True) == [2]


def test_keep_compares_files_whose_types_differ(tmp_path):
    tables = [{"text": ["The same."], "score": [score]} for score in (9, 10.5, 10)]
    build(write_tables(tmp_path / "in", *tables), tmp_path / "out", "exact_duplicates", keep="score")
    assert read_split(tmp_path / "out")["score"].to_pylist() == [10.5]


def test_keep_takes_the_newest():
    assert kept_rows({"date": ["2020-01-01", "2021-01-01", None]}, "near_duplicates", keep="timestamp") == [1]


@pytest.mark.parametrize(
    ("values", "rows"),
    [
        (["a", "", "N/A", None, "a", "", "N/A", None, "a "], [0, 1, 2, 3, 5, 6, 7, 8]),
        ([7, None, 7, None], [0, 1, 3]),
        ([b"\xff", b"\xfe", b"\xff", None], [0, 1, 3]),
    ],
)
def test_a_missing_value_equals_nothing(values, rows):
    assert kept_rows({"doi": values}, exact_duplicates="doi") == rows


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"keep": "scor"}, "Did you mean 'score'"),
        ({"keep": "name"}, "compares numbers or dates, and 'name' holds '1,200'"),
        ({"keep": "meta"}, "holds values of the type struct"),
        ({"keep": "meta.b"}, "has no 'b'"),
        ({"keep_lowest": True}, "needs a column"),
        ({"column": "meta"}, "compares single values"),
        ({"count_column": "URL"}, "one of the corpus's own columns"),
        ({"near_duplicates": True, "count_column": "copies"}, "second count would replace the first"),
        ({"near_duplicates": 0.8, "minhash_bands": 20}, "Leave out one or the other"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(changes, message):
    with pytest.raises(UsageError, match=message):
        kept_rows({"score": [1], "name": ["1,200"], "meta": [{"a": 1}]}, **changes)


def test_keep_refuses_a_year_among_dates_which_would_count_as_a_small_number():
    with pytest.raises(UsageError, match="holds both: '2024' and '2020-01-01'"):
        kept_rows({"published": ["N/A", "2024", "2020-01-01"]}, keep="published")


@pytest.mark.parametrize("threshold", [0.3, 0.5, 0.7, 0.8, 0.9])
def test_the_bands_turn_at_the_threshold(threshold):
    below, at, above = banding_for(threshold).chance_of_match(threshold + np.array([-0.2, 0, 0.1]))
    assert below < 0.1 and 0.25 < at < 0.65 and above > 0.7


def test_a_lower_threshold_drops_pages_that_are_less_alike():
    words = [f"w{number}" for number in range(1000)]
    # The two share 70% of their shingles.
    pages = {"text": [" ".join(words[:850]), " ".join(words[150:])]}
    kept = [len(kept_rows(pages, "near_duplicates", threshold=threshold)) for threshold in (0.4, 0.95)]
    assert kept == [1, 2]


@pytest.mark.parametrize(("column", "copies"), [("text", 2), ("doi", 0)])
def test_a_deep_check_finds_exact_copies(tmp_path, run, column, copies):
    rows = {"text": ["Tide.", "tide.", "Ebb."], "doi": ["a", None, None]}
    build(write_tables(tmp_path / "in", rows), tmp_path / "out", "exact_duplicates", column=column)
    assert run("verify", tmp_path / "out", "--deep")[0] == 0
    manifest = json.loads((tmp_path / "out/manifest.json").read_text())
    manifest["recipe"]["steps"][-1]["ignore_case"] = True
    (tmp_path / "out/manifest.json").write_text(json.dumps(manifest))
    assert run("verify", tmp_path / "out", "--deep")[1].count("is a copy of another document") == copies


def test_pages_that_only_masking_made_equal_pass_a_deep_check(tmp_path, run):
    rows = {"text": ["Ask jo@place.org.", "Ask al@place.org."]}
    build(write_tables(tmp_path / "in", rows), tmp_path / "out", ["exact_duplicates", "mask_emails"])
    assert run("verify", tmp_path / "out", "--deep")[0] == 0
