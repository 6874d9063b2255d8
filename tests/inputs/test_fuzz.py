"""A short, seeded form of benchmarks/fuzz.py, and what the long form has found."""

import io
import random

import fuzz_targets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from c4forge.pipelines import UsageError, load_recipe
from c4forge.pipelines.inputs.dates import UNDATED
from c4forge.pipelines.inputs.parquet import ParquetReader
from c4forge.pipelines.inputs.records import ReadLog, ReadOptions
from c4forge.pipelines.recipes.typed_values import parse_settings
from c4forge.pipelines.steps.decontaminate.evaluation_files import read_items
from c4forge.pipelines.steps.domains.lists import load_domains

FAR_DATES = pa.array([1, 2**31 - 1], pa.date32())


@pytest.mark.parametrize("target", fuzz_targets.TARGETS)
def test_any_input_is_used_or_refused(target, tmp_path):
    rng = random.Random(target)
    count = 10 if target in ("build", "warc") else 50
    accepted = [fuzz_targets.feed(target, rng.randbytes(400), tmp_path) for _ in range(count)]
    assert any(accepted)


@pytest.mark.parametrize(
    ("name", "column", "field", "expected"),
    [
        ("date", FAR_DATES, "times", [86_400_000_000, UNDATED]),
        ("id", pa.array([1, 2**62], pa.duration("s")), "record_ids", ["0:00:01", ""]),
        ("url", pa.array([b"a", b"\xff"]).view(pa.string()).dictionary_encode(), "urls", ["a", "\ufffd"]),
        (
            "meta",
            pa.array([[([1], 2)], None], pa.map_(pa.list_(pa.int8()), pa.int8())),
            "times",
            [UNDATED] * 2,
        ),
    ],
)
def test_an_odd_value_in_parquet_costs_no_row(name, column, field, expected):
    pq.write_table(pa.table({"text": ["one", "two"], name: column}), file := io.BytesIO())
    (records,) = ParquetReader("odd", ReadOptions(), ReadLog()).read(file, lambda _: None)
    assert (records.bodies.strings(), list(getattr(records, field))) == (["one", "two"], expected)


def test_a_footer_that_contradicts_itself_is_damage_and_aborts_nothing():
    pq.write_table(pa.table({"text": ["one", "two"]}), file := io.BytesIO(), row_group_size=1)
    # The schema now says that the column is required, and its statistics still count nulls.
    altered = file.getvalue().replace(b"\x25\x02\x18\x04text", b"\x25\x00\x18\x04text")
    log = ReadLog()
    assert not list(ParquetReader("odd", ReadOptions(), log).read(io.BytesIO(altered), lambda _: None))
    assert log.damaged_places == 2


def test_an_evaluation_file_with_a_date_past_the_year_9999_is_refused(tmp_path):
    pq.write_table(pa.table({"question": ["one", "two"], "date": FAR_DATES}), tmp_path / "set.parquet")
    with pytest.raises(UsageError, match=r"cannot be read as \.parquet"):
        list(read_items(str(tmp_path / "set.parquet")))


@pytest.mark.parametrize(
    "line",
    [
        pytest.param("min_sentences = " + "9" * 5000, id="long number"),
        pytest.param("min_sentences = 0x" + "f" * 5000, id="long hexadecimal number"),
        pytest.param("citations = " + "[" * 2000, id="deep list"),
        'bad_words = "~no such user/words.txt"',
        r'block_domains = "~\u0000"',
        r'decontaminate = ["a\u0000"]',
    ],
)
def test_an_odd_recipe_is_refused_as_a_file_and_as_a_setting(line, tmp_path):
    (tmp_path / "odd.toml").write_text(line)
    with pytest.raises(UsageError, match=r"odd\.toml"):
        load_recipe(tmp_path / "odd.toml")
    with pytest.raises(UsageError):
        load_recipe(**parse_settings([line]))


def test_a_list_of_domains_that_nests_without_end_is_refused(tmp_path):
    (tmp_path / "deep").write_text("[" * 100_000)
    with pytest.raises(UsageError, match="deep must hold one domain a line or a JSON list"):
        load_domains(str(tmp_path / "deep"))


def test_a_recipe_in_the_home_of_an_unknown_user_is_refused():
    with pytest.raises(UsageError, match="There is no recipe"):
        load_recipe("~no such user/recipe.toml")
