"""How `explain`, `report`, `export` and the card name the pages of a frozen corpus."""

import json
import os

import pyarrow.parquet as pq
import pytest
from crawls import article, record, write_rows, write_wet
from tables import build, write_tables

from c4forge.pipelines.audit import files
from c4forge.pipelines.audit.corpus import OpenCorpus
from c4forge.pipelines.audit.explain import explain
from c4forge.pipelines.audit.export_duplicates import export_duplicates

DATE = "2019-04-18T10:00:00Z"
OLD_ROWS = [
    {"url": f"https://old.example/{page}", "id": f"old-{page}", "date": DATE, "text": article(page)}
    for page in range(7)
]
NEW_ROWS = [
    {"url": "https://new.example/copy", "text": article(5)},
    {"url": "https://new.example/another", "text": article(2)},
    {"url": "https://new.example/own", "text": article(99)},
]


def write_frozen(folder, form):
    """Write the old pages. Return the path of the one file that holds the sixth, and its number there."""
    match form:
        case "jsonl":
            return write_rows(folder / "old.jsonl", OLD_ROWS), 6
        case "wet":
            return write_wet(folder / "old.wet.gz", [record(row["url"], row["text"]) for row in OLD_ROWS]), 6
        case "parquet":
            columns = {name: [row[name] for row in OLD_ROWS] for name in OLD_ROWS[0]}
            return write_tables(folder, columns, row_group_size=2) / "0.parquet", 6
        case "corpus":
            build(write_rows(folder.parent / "old.jsonl", OLD_ROWS), folder)
            return folder / "train/part-00000-of-00001.parquet", 6
        case "txt":
            folder.mkdir()
            for page, row in enumerate(OLD_ROWS):
                (folder / f"{page}.txt").write_text(row["text"])
            return folder / "5.txt", 1


def build_against(tmp_path, step):
    new = write_rows(tmp_path / "new.jsonl", NEW_ROWS)
    build(new, tmp_path / "out", step, **{f"{step}.against": str(tmp_path / "old")})
    return tmp_path / "out"


def audit(run, corpus):
    """Return the step's part of the report, the exported row of the copy, and its explanation."""
    (report,) = json.loads(run("report", corpus, "--json", "-o", corpus.parent / "r.html")[1])["corpora"]
    assert run("export", corpus, corpus.parent, "--format", "duplicates")[0] == 0
    row = pq.read_table(corpus.parent / "duplicates.parquet").to_pylist()[0]
    return report["steps"][-1], row, run("explain", corpus, "new.example/copy")[1]


@pytest.mark.parametrize("form", ["jsonl", "wet", "parquet", "corpus", "txt"])
def test_a_frozen_original_is_named_in_every_format(tmp_path, run, form):
    path, number = write_frozen(tmp_path / "old", form)
    step, row, explained = audit(run, build_against(tmp_path, "near_duplicates"))
    url = "file:///5.txt" if form == "txt" else "https://old.example/5"

    assert f"It was replaced by {url} (" in explained
    assert f"in the frozen corpus: {path}, record {number})." in explained
    assert (f"({DATE}; id old-5;" in explained) == (form not in ("wet", "txt"))
    assert (row["original_input"], row["original_record"], row["original_url"]) == (str(path), number, url)
    assert (row["original_is_frozen"], row["kept_is_frozen"], row["kept_dropped_by"]) == (True, True, None)
    assert step["duplicates"]["matched_frozen"] == 2
    assert [pair["is_identical"] for pair in step["duplicates"]["pairs"]] == [True, True]


def test_text_that_was_cut_for_a_frozen_page_is_quoted_from_it(tmp_path, run):
    write_frozen(tmp_path / "old", "corpus")
    corpus = build_against(tmp_path, "dedup")
    step, row, explained = audit(run, corpus)
    assert "kept by https://old.example/5 (" in explained
    assert (row["action"], row["original_url"]) == ("cut", "https://old.example/5")
    starts = {repeat["excerpt"]["before"][:20] for repeat in step["most_repeated"]}
    assert starts == {article(page)[:20] for page in (2, 5)}
    assert run("verify", corpus, "--deep")[0] == run("show", corpus)[0] == 0

    card = (corpus / "README.md").read_text()
    assert "`dedup` compared it with 7 pages in" in card
    assert tmp_path.name not in card


@pytest.mark.parametrize(("form", "is_gone"), [("jsonl", False), ("parquet", True), ("txt", False)])
def test_a_frozen_file_that_is_not_as_it_was_is_still_named(tmp_path, run, form, is_gone):
    path, number = write_frozen(tmp_path / "old", form)
    corpus = build_against(tmp_path, "near_duplicates")
    path.write_bytes(path.read_bytes() + b"\n")
    if is_gone:
        path.unlink()
    step, row, explained = audit(run, corpus)
    assert f"It was replaced by {path}, record {number} (in the frozen corpus)." in explained
    assert (row["original_input"], row["original_record"], row["original_url"]) == (str(path), number, None)
    assert [pair["original"]["passages"] for pair in step["duplicates"]["pairs"]] == [None, None]


def test_the_export_names_a_missing_file_once_for_two_steps(tmp_path):
    old = write_rows(tmp_path / "old.jsonl", OLD_ROWS)
    new = write_rows(tmp_path / "new.jsonl", [{"text": article(5)}, {"text": article(2).upper()}])
    build(new, tmp_path / "out", ["exact_duplicates", "near_duplicates"], against=str(old))
    old.unlink()
    exported = export_duplicates(tmp_path / "out", tmp_path)
    assert (exported.dropped_pairs, exported.unreadable_files) == (2, [str(old)])


def test_a_frozen_file_whose_rows_were_reordered_gives_no_wrong_original(tmp_path, run):
    path, number = write_frozen(tmp_path / "old", "jsonl")
    corpus = build_against(tmp_path, "exact_duplicates")
    write_rows(path, OLD_ROWS[::-1])
    later = (corpus / "manifest.json").stat().st_mtime + 5
    os.utime(path, (later, later))
    _, row, explained = audit(run, corpus)
    assert f"It was replaced by {path}, record {number} (in the frozen corpus)." in explained
    assert row["original_url"] is None


@pytest.mark.parametrize(("form", "url"), [("jsonl", None), ("parquet", "https://old.example/5")])
def test_only_parquet_is_read_beyond_the_budget(tmp_path, form, url):
    write_frozen(tmp_path / "old", form)
    corpus = OpenCorpus(build_against(tmp_path, "near_duplicates"), frozen_budget_bytes=10)
    (capture,) = explain(corpus, "new.example/copy").captures
    assert (capture.replaced_by.record, capture.replaced_by.url) == (6, url)


def test_a_report_reads_a_frozen_file_once_for_all_its_pairs(tmp_path, run, monkeypatch):
    write_frozen(tmp_path / "old", "jsonl")
    corpus = build_against(tmp_path, "near_duplicates")
    read = []
    read_records = files.read_records
    monkeypatch.setattr(
        files, "read_records", lambda *given: read.append(given[0].name) or read_records(*given)
    )
    assert run("report", corpus, "--json")[0] == 0
    assert read == ["old.jsonl"]
