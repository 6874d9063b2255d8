"""What `against` reads, records and refuses. tests/build/test_duplicates.py checks which pages stay."""

import gzip
import json
import shutil

import pyarrow.parquet as pq
import pytest
from crawls import article, record, write_wet
from tables import build, read_split, write_tables

from c4forge.pipelines import DamageError, UsageError, apply_recipe, load_recipe
from c4forge.pipelines.build import frozen_passes

OLD, NEW = article("old"), article("new")


@pytest.fixture(autouse=True)
def new_pages(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tables(tmp_path / "in", {"text": [OLD, NEW], "doi": ["10.1/a", "10.1/b"]})


def write_lines(path, *rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))


def kept(against, output="out", **changes):
    build("in", output, "exact_duplicates", against=against, **changes)
    return read_split(output)["text"].to_pylist()


def test_every_split_and_format_counts(tmp_path):
    write_lines(tmp_path / "set/train.jsonl", {"text": "Something else."})
    write_lines(tmp_path / "set/test.jsonl", {"text": OLD})
    assert kept("set") == [NEW]

    write_wet(tmp_path / "crawl/0.gz", [record("https://example.org/", NEW)])
    assert kept("crawl/*.gz", "from-glob") == [OLD]
    assert kept(["crawl", "set"], "from-both") == []


def test_the_index_names_the_frozen_page_and_the_corpus_is_untouched(tmp_path):
    write_tables(tmp_path / "raw", {"content": ["One."]}, {"content": ["Two.", OLD]})
    build("raw", "old", text_field="content")
    before = {path: path.read_bytes() for path in (tmp_path / "old").rglob("*") if path.is_file()}
    write_tables(tmp_path / "in", {"content": [NEW, OLD]})
    manifest = build("in", "out", "exact_duplicates", text_field="content", against="old")

    (_, dropped) = pq.read_table("out/index/pages-00000-of-00001.parquet").to_pylist()
    file = manifest.files_read[dropped["original_file"]]
    assert (file.name, file.is_shard, dropped["original_page"]) == ("part-00001-of-00002.parquet", True, 1)
    assert manifest.steps[file.step].name == "exact_duplicates"
    assert (manifest.pages_in, manifest.pages_out, manifest.parents) == (2, 1, [])
    assert before == {path: path.read_bytes() for path in (tmp_path / "old").rglob("*") if path.is_file()}


def test_a_folder_of_corpora_may_hold_the_output(tmp_path):
    write_tables(tmp_path / "raw", {"text": [OLD]})
    build("raw", "months/january")
    assert kept("months", "months/february") == [NEW]
    # The corpus that is being replaced does not count against itself.
    assert kept("months", "months/february", job_options={"overwrite": True}) == [NEW]
    assert kept("months", "months/march") == []
    assert kept("months/march", "april") == [OLD, NEW]


def test_keys_are_used_again_until_their_file_changes(tmp_path, monkeypatch):
    reads = []
    read = frozen_passes.read_frozen_keys
    monkeypatch.setattr(frozen_passes, "read_frozen_keys", lambda *given: reads.append(1) or read(*given))
    options = {"work": "work", "keep_work": True, "overwrite": True}
    write_lines(tmp_path / "old/a.jsonl", {"text": OLD})
    assert kept("old", job_options=options) == [NEW]
    assert (kept("old/a.jsonl", job_options=options), len(reads)) == ([NEW], 1)
    write_lines(tmp_path / "old/a.jsonl", {"text": NEW})
    assert (kept("old", job_options=options), len(reads)) == ([OLD], 2)


def test_other_columns_of_a_frozen_file(tmp_path):
    write_lines(tmp_path / "old.jsonl", {"question": OLD, "doi": "10.1/b"})
    with pytest.raises(UsageError, match=r"exact_duplicates\.against: .*against_text_field=COLUMN"):
        kept("old.jsonl")
    assert kept("old.jsonl", "by-text", against_text_field="question") == [NEW]
    assert kept("old.jsonl", "by-doi", against_text_field="question", column="doi") == [OLD]


@pytest.mark.parametrize(
    ("steps", "changes"), [("exact_duplicates", {"column": "doi"}), ("repeated_substrings", {})]
)
def test_a_frozen_corpus_that_could_match_nothing_is_refused(tmp_path, steps, changes):
    write_lines(tmp_path / "old.jsonl", {"text": "Short."})
    recipe = load_recipe(steps=steps, against="old.jsonl", **changes)
    with pytest.raises(UsageError, match=f"Nothing in {steps}.against could ever match"):
        build("in", "out", recipe)
    with pytest.raises(UsageError, match="could ever match"):
        apply_recipe(pq.read_table("in"), recipe)


def test_a_missing_corpus_and_the_output_itself_are_refused(tmp_path):
    with pytest.raises(UsageError, match=r"exact_duplicates\.against: .*nowhere"):
        kept("nowhere")
    build("in", "out")
    shutil.copytree("out", "before")
    with pytest.raises(UsageError, match="would replace"):
        kept("out", job_options={"overwrite": True})
    assert read_split("out") == read_split("before")


def test_inputs_that_are_frozen_too_are_pointed_out(tmp_path, caplog):
    with pytest.raises(UsageError, match=r"match themselves: .*0\.parquet\. Nothing would be new"):
        kept("in")
    write_lines(tmp_path / "in/held-out.jsonl", {"text": OLD})
    assert kept("in/held-out.jsonl") == [NEW]
    assert "held-out.jsonl" in caplog.text


def test_damage_in_a_frozen_file_is_reported(tmp_path, run):
    whole = gzip.compress(f"{json.dumps({'text': OLD})}\n".encode())
    (tmp_path / "old.jsonl.gz").write_bytes(whole + whole[:40])
    status, _, err = run("build", "in", "-o", "out", "--steps=exact_duplicates", "--set=against=old.jsonl.gz")
    assert (status, read_split("out")["text"].to_pylist()) == (3, [NEW])
    assert "old.jsonl.gz, byte" in err and "Damage in 1 of 2 files" in err
    with pytest.raises(DamageError):
        apply_recipe([OLD], load_recipe(steps="exact_duplicates", against="old.jsonl.gz"))
