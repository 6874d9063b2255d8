"""The command: its inputs, its output, and what it says."""

import gzip
import json
import os
import pty
import random
import subprocess
import sys

import duckdb
import pyarrow.parquet as pq
import pytest
from crawls import COMMAND, documents, members, prose, random_records, record, shard_bytes, write_wet

from c4forge.pipelines import DamageError, Manifest, build_corpus, load_recipe
from c4forge.pipelines.runners.local import memory

TEXT = prose(random.Random(5), 9)


def test_prints_the_table_and_nothing_else(sample, tmp_path):
    result = subprocess.run([*COMMAND, "build", sample, "-o", tmp_path / "o"], capture_output=True, text=True)
    lines = result.stdout.splitlines()
    assert result.returncode == 0
    assert all("MB/s" in line for line in result.stderr.splitlines())
    assert lines[0].split() == ["Pages", "in", "41", "100.0%"]
    assert "Pages out 24 58.5%" in [" ".join(line.split()) for line in lines]
    assert lines[-1].startswith("Built")
    files = {"README.md", "funnel.svg", "manifest.json", "statistics.json", "timing.json"}
    assert set(os.listdir(tmp_path / "o")) == {"index", "train", "validation", *files}


def test_a_terminal_shows_rate_and_time_left(sample, tmp_path):
    screen, terminal = pty.openpty()
    subprocess.run(
        [*COMMAND, "build", sample, "-o", tmp_path], stdout=subprocess.DEVNULL, stderr=terminal, check=True
    )
    shown = os.read(screen, 2**16).decode()
    assert "MB/s" in shown
    assert " left" in shown


def test_folders_globs_and_links(sample, tmp_path):
    crawl = tmp_path / "my [crawl]"
    (crawl / "deep").mkdir(parents=True)
    (crawl / ".DS_Store").write_text("hidden")
    (crawl / "deep" / "loop").symlink_to(crawl)
    for path in sample.iterdir():
        (crawl / "deep" / path.name).symlink_to(path)
    first = build_corpus([crawl, f"{sample}/*.gz"], crawl / "out")
    assert [file.name for file in first.inputs] == sorted(os.listdir(sample))
    assert build_corpus(crawl, crawl / "out", overwrite=True).shards == first.shards


def test_dates_are_compared_as_moments_and_may_be_absent(tmp_path, run):
    rng = random.Random(1)
    texts = [prose(rng, 1) + "\n" + prose(rng, 1) + "\n" + prose(rng, 1) for _ in range(4)]
    dates = ["2019-04-18T10:00:00.5Z", "2019-04-18T10:00:00Z", "2019-04-18T11:00:00+02:00", None]
    records = [record("http://example.org/", text, date) for text, date in zip(texts, dates, strict=True)]
    wet = write_wet(tmp_path / "a.gz", [*records, record("http://example.org/undated", TEXT, None)])
    _, out, _ = run("build", wet, "-o", tmp_path / "c4", "--set", "dedup=none")
    found = {url: time and time.isoformat() for url, (_, time, _) in documents(tmp_path / "c4").items()}
    assert found == {
        "http://example.org/": "2019-04-18T10:00:00.500000+00:00",
        "http://example.org/undated": None,
    }
    assert "no date that could be read: 2" in out
    assert build_corpus(wet, tmp_path / "tfds", "tfds-en").steps[0].dropped["no_date"] == 2


def test_no_record_is_dropped_in_silence(tmp_path, run):
    records = [
        record("u:1", TEXT.encode() + b"\xff\n\xfe"),
        record("u:2", "x" * 9000),
        record("u:3", "{}", kind="metadata"),
    ]
    wet = write_wet(tmp_path / "a.gz", records)
    status, out, _ = run("build", wet, "-o", tmp_path / "o", "--set", "max_record_bytes=8000")
    manifest = Manifest.read(tmp_path / "o")
    assert (status, manifest.pages_in, manifest.steps[0].dropped["oversize_record"]) == (0, 2, 1)
    assert manifest.counts["notes"]["bad_utf8"] == 2
    assert "1 metadata" in out


def test_damage_is_named_and_loses_no_whole_record(tmp_path, run):
    parts = members(random_records(0, 9))
    wet = tmp_path / "cut\x1b[31m.gz"
    wet.write_bytes(b"".join(parts)[:-200])
    status, _, err = run("build", wet, "-o", tmp_path / "o")
    (file,) = Manifest.read(tmp_path / "o").inputs
    offset = len(b"".join(parts[:-1]))
    assert (status, file.records, file.damage[0].offset) == (3, 8, offset)
    assert f"cut\\x1b[31m.gz, byte {offset:,}: ends inside record 9" in err
    assert run("build", wet, "-o", tmp_path / "allowed", "--allow-damaged")[0] == 0
    with pytest.raises(DamageError, match="ends inside record 9"):
        build_corpus(wet, tmp_path / "call")
    assert shard_bytes(tmp_path / "o") == shard_bytes(tmp_path / "allowed") == shard_bytes(tmp_path / "call")


def test_real_odd_files_build(data, tmp_path, run):
    status, _, _ = run("build", data / "wet", "-o", tmp_path)
    rows = [line.split("\t") for line in (data / "wet.expected.tsv").read_text().splitlines()[1:]]
    found = {file.name: (file.records, bool(file.damaged_places)) for file in Manifest.read(tmp_path).inputs}
    assert status == 3
    assert found == {
        os.path.basename(name): (int(records), damaged == "yes") for name, records, damaged in rows
    }


@pytest.mark.parametrize(
    ("content", "argument", "cause"),
    [
        (None, "file", "does not exist"),
        (None, "*.wet.gz", "matches no files"),
        (None, ".", "holds no files"),
        (b"", "file", "is empty"),
        (b"<html>503 Slow Down</html>", "file", "is no WET archive"),
        (gzip.compress(b"crawl-data/a.warc.wet.gz\n" * 10**6), "file", "is no WET archive"),
        (random.Random(0).randbytes(10**6) + b"\x1f\x8b\x08", "file", "is no WET archive"),
        (gzip.compress(record("u:1", "{}", kind="metadata")), "file", "has no text records, only 1 metadata"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_input_gets_one_line(tmp_path, run, content, argument, cause):
    if content is not None:
        (tmp_path / "file").write_bytes(content)
    status, out, err = run("build", tmp_path / argument, "-o", tmp_path / "out")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert not (tmp_path / "out" / "manifest.json").exists()


def test_keeping_no_page_names_the_step(sample, tmp_path, run):
    status, out, _ = run("build", sample, "-o", tmp_path, "--set", "min_sentences=500")
    assert status == 0
    assert 'No page was kept. The step clean_lines dropped the most, as "too few sentences"' in out


def test_keys_that_cannot_fit_are_refused_with_an_estimate(tmp_path, run, monkeypatch):
    wet = write_wet(tmp_path / "a.gz", random_records(0, 500))
    monkeypatch.setattr(memory, "machine_memory", lambda: 400_000)
    status, _, err = run("build", wet, "-o", tmp_path / "out")
    assert status == 2
    assert "going by a sample" in err
    assert not (tmp_path / "out").exists()
    assert run("build", wet, "-o", tmp_path / "out", "--set", "dedup=none")[0] == 0


@pytest.mark.parametrize("one_in", [1000, 10**9])
def test_datasets_pyarrow_and_duckdb_read_the_corpus(sample, tmp_path, one_in):
    import datasets

    nothing_kept = write_wet(tmp_path / "0.gz", [record("u:1", "Menu")])
    out = tmp_path / "out"
    manifest = build_corpus([nothing_kept, sample], out, load_recipe(validation_one_in=one_in))
    rows = {split: manifest.rows(split) for split in ("train", "validation")}
    assert bool(rows["validation"]) == (one_in == 1000)
    loaded = datasets.load_dataset(str(out), cache_dir=tmp_path / "cache")
    assert loaded.num_rows == {split: count for split, count in rows.items() if count}
    assert loaded["train"].column_names == ["text", "url", "timestamp", "record_id"]
    assert len(list(datasets.load_dataset(str(out), split="train", streaming=True))) == rows["train"]
    for split, count in rows.items():
        assert pq.read_table(out / split).num_rows == count
        found = duckdb.execute("select count(text) from read_parquet(?)", [f"{out}/{split}/*.parquet"])
        assert found.fetchall() == [(count,)]
    stored_recipe = json.loads((out / "manifest.json").read_text())["recipe"]
    assert load_recipe(**stored_recipe) == load_recipe(validation_one_in=one_in)


DRIVER = """
import sys
from c4forge.pipelines.cli import main
assert main(sys.argv[1:]) == 0
sys.exit("numba" in sys.modules)
"""


def test_the_process_that_hands_out_the_work_loads_no_compiler(sample, tmp_path):
    arguments = ["build", sample, "--output", tmp_path, "--recipe", "c4-plus"]
    subprocess.run([sys.executable, "-c", DRIVER, *arguments], check=True)
