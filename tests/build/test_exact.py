"""Whole builds against the plain rules, and against the reference scripts on real pages."""

import gzip
import json
import subprocess
import sys

import plain
import pytest
from crawls import documents, random_records, record, sample_pages, write_wet

from c4forge.pipelines import build_corpus, load_recipe

RECIPES = ["c4", "tfds-en"]
DEDUP_FIRST = ["strip_lines", "newest_capture", "clean_lines", "dedup", "english_only", "bad_words", "split"]


@pytest.mark.parametrize("name", RECIPES)
def test_sample_gives_the_plain_result_and_exercises_every_rule(sample, tmp_path, name):
    manifest = build_corpus(sample, tmp_path, name)
    built = documents(tmp_path)
    assert built == plain.build(sorted(sample.iterdir()), load_recipe(name))

    says_kept = ("kept:", f"kept by {name} ")
    promised = {page["url"] for page in sample_pages() if page["shows"].startswith(says_kept)}
    assert set(built) == promised

    unused = {reason for step in manifest.steps for reason, pages in step.dropped.items() if not pages}
    assert unused <= {"oversize_record", "no_date"}
    assert all(manifest.counts["lines"].values())


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("c4", {}),
        ("tfds-en", {}),
        ("c4", {"steps": DEDUP_FIRST, "span_sentences": 2, "bad_words": ["Water"]}),
        ("c4", {"dedup": "lines", "english_only": False, "min_sentences": 1}),
        ("tfds-en", {"dedup": "none", "end_marks": [], "min_words_per_line": 1}),
    ],
)
def test_repeats_and_recaptures_across_files(tmp_path, name, changes):
    recipe = load_recipe(name, validation_one_in=7, **changes)
    paths = [write_wet(tmp_path / f"{seed}.wet.gz", random_records(seed, 60)) for seed in range(3)]
    build_corpus(paths, tmp_path / "out", recipe)
    expected = plain.build(paths, recipe)
    assert len(expected) > 50
    assert documents(tmp_path / "out") == expected


def test_released_documents_pass_every_tfds_rule(data, tmp_path):
    with gzip.open(data / "c4" / "c4-en-1000.jsonl.gz") as lines:
        released = [json.loads(line) for line in lines]
    wet = write_wet(tmp_path / "c4.wet.gz", [record(row["url"], row["text"]) for row in released])
    build_corpus(wet, tmp_path / "out", "tfds-en")
    built = {url: text for url, (_, _, text) in documents(tmp_path / "out").items()}
    assert len(built) == 1000
    # The original leaves a space where a citation began a line. Read as WET, that line is stripped.
    assert built == {row["url"]: row["text"].replace("\n ", "\n") for row in released}


@pytest.mark.parametrize(("name", "script"), [("c4", "paper_c4.py"), ("tfds-en", "tfds_c4.py")])
@pytest.mark.parametrize("crawl", ["real", "grown"])
def test_reference_scripts_give_the_same_documents(data, yardsticks, tmp_path, crawl, name, script):
    folder, python = yardsticks
    crawl_folder = data / "pages"
    if crawl == "grown":
        crawl_folder = tmp_path / "crawl"
        size = ["--files", "3", "--mb", "4", "--seed", "11"]
        subprocess.run([python, folder / "grow_crawl.py", crawl_folder, *size], check=True)
    paths = sorted(crawl_folder.glob("*.wet.gz"))

    subprocess.run([python, folder / script, *paths, "--output", tmp_path / "expected"], check=True)
    build_corpus(paths, tmp_path / "out", name)
    compare = [sys.executable, folder / "compare.py", tmp_path / "out", tmp_path / "expected"]
    result = subprocess.run(compare, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
