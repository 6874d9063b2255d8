"""What a release wrote stays readable, and its recipes keep giving the same rows."""

import gzip
import json
import shutil

import pytest
import released
from crawls import documents

from c4forge.model.metrics import read_metrics
from c4forge.pipelines import Manifest, build_corpus, load_recipe

RUN_FLAGS = [
    *("--init", "start", "--batch-size", "16", "--input-length", "24", "--learning-rate", "0.03"),
    *("--optimizer", "adafactor", "--warmup", "1000", "--validate-every", "1000"),
    *("--steps", "4005", "--save-every", "4000"),
]


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """Work in a copy of the released files, where the manifest's relative paths lead to the crawl."""
    monkeypatch.chdir(shutil.copytree(released.FOLDER, tmp_path / "released"))


@pytest.mark.parametrize("name", sorted(path.stem for path in released.FOLDER.glob("digests/*.tsv")))
def test_each_named_recipe_gives_the_released_rows(name, tmp_path):
    recipe = load_recipe(name, **released.SETTINGS.get(name, {}))
    build_corpus(released.FOLDER / "crawl", tmp_path, recipe)
    expected = (released.FOLDER / "digests" / f"{name}.tsv").read_text().splitlines()
    assert expected
    assert released.digest_rows(tmp_path) == expected


def test_the_corpus_verifies_and_shows_its_documents(copy, run):
    assert Manifest.read("corpus").pages_out == len(documents("corpus")) == 23
    assert run("verify", "corpus", "--deep")[:2] == (0, "corpus matches its manifest and its recipe.\n")
    for split, rows in {"train": 22, "validation": 1, "rejected": 18}.items():
        assert len(json.loads(run("show", "corpus", "--split", split, "-n", "99", "--json")[1])) == rows


def test_the_corpus_explains_its_pages(copy, run):
    assert "dropped: bad word (tits)" in run("explain", "corpus", "birds.example.org/garden/nest-boxes")[1]
    captures = json.loads(run("explain", "corpus", "railway.example/visit/timetable", "--json")[1])
    assert captures["reasons"] == {"kept": 1, "older_capture": 2}
    repeats = run("explain", "corpus", "news.example.com/local/market-day-moves")[1]
    assert "Cut as a repeat" in repeats
    assert "kept by https://news.example.com/local/" in repeats


def test_the_corpus_gives_a_report_and_an_export(copy, run, tmp_path):
    assert run("report", "corpus", "-o", tmp_path / "report.html")[0] == 0
    assert "studio.example.com/about-us" in (tmp_path / "report.html").read_text()
    assert run("export", "corpus", tmp_path / "jsonl")[0] == 0
    lines = [
        line for path in tmp_path.glob("jsonl/*") for line in gzip.decompress(path.read_bytes()).splitlines()
    ]
    assert {json.loads(line)["url"] for line in lines} == set(documents("corpus"))


def test_the_corpus_is_an_input_and_can_be_replaced(copy, run):
    assert build_corpus("corpus", "second").pages_in == 23
    assert build_corpus("crawl", "corpus", overwrite=True).pages_out == 24
    assert run("verify", "corpus")[0] == 0


def test_the_corpus_trains_a_vocabulary_and_a_model(copy, t5):
    assert t5("vocab", "corpus", "--size", "200", "-o", "pieces")[0] == 0
    status, out, _ = t5("pretrain", "corpus", "--vocab", "pieces", "--steps", "2", "-o", "new-run")
    assert (status, out.splitlines()[-1]) == (0, "new-run is trained to step 2.")


def test_the_run_generates_the_same_text(copy, t5):
    prompts = [
        "Feed it equal weights of <extra_id_0> once a day",
        "Tides are the regular <extra_id_0> and fall of the <extra_id_1>",
    ]
    status, out, _ = t5("generate", "run", *prompts, "--max-tokens", "16")
    assert (status, out) == (0, "<extra_id_0> seg\n<extra_id_0> sour \n")


def test_the_run_resumes_with_the_losses_that_the_release_reached(copy, t5, tmp_path):
    status, out, _ = t5("pretrain", "corpus", "-o", "run", *RUN_FLAGS)
    assert status == 0
    assert "Resuming after step 4,000." in out
    steps = read_metrics(tmp_path / "released" / "run")[-5:]
    losses = [step["loss"] for step in steps]
    assert losses == pytest.approx([2.04492, 2.25331, 1.93239, 1.86363, 2.23143], abs=1e-3)
    assert steps[-1]["validation_loss"] == pytest.approx(3.03469, abs=1e-3)
