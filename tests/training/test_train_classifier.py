"""train-classifier: its sample, its split, its figures and its output."""

import errno
import gzip
import json
import random
import sys
from collections import Counter
from unittest import mock

import fasttext
import numpy as np
import pytest
from crawls import record, write_wet
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from c4forge.pipelines import BuildError, Page, UsageError, apply_recipe, load_recipe, train_classifier
from c4forge.pipelines.inputs import compression
from c4forge.pipelines.inputs.inputs import Inputs
from c4forge.pipelines.training import fitting, sampling, train
from c4forge.pipelines.training.held_out import area_under_curve, at_threshold, choose_held_out
from c4forge.pipelines.training.lines import words_of

RECIPE = load_recipe([])


def made_up(side, count, blank=" "):
    """Return texts of which one word in four leans to the side's own vocabulary."""
    rng = random.Random(side)
    own = range(0x4E00, 0x4E30) if side == "good" else range(0x4E20, 0x4E50)
    words = [*range(0x5000, 0x5090), *own]
    return [blank.join(map(chr, rng.choices(words, k=24))) for _ in range(count)]


def write_rows(path, texts):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return path


@pytest.fixture
def sides(tmp_path):
    return write_rows(tmp_path / "good.jsonl", made_up("good", 100)), write_rows(
        tmp_path / "bad.jsonl", made_up("bad", 150)
    )


@pytest.fixture
def examples(monkeypatch):
    """The examples of each training in this test."""
    drawn = []
    draw = train._draw_examples

    def noted(*arguments):
        drawn.append(draw(*arguments))
        return drawn[-1]

    monkeypatch.setattr(train, "_draw_examples", noted)
    return drawn


def scores_of_the_step(model, texts):
    recipe = load_recipe(["classifier"], classifier=model, **{"classifier.column": "score"})
    return np.array(apply_recipe([{"text": text} for text in texts], recipe).kept["score"].to_pylist())


def test_the_figures_are_those_of_the_step_on_the_original_pages(tmp_path, examples):
    def disguised(texts, label):
        return [f"{label} {text[:20]}\r\n{label}\t{text[20:]}\n</s> {label} rest" for text in texts]

    good = disguised(made_up("good", 100), "__label__bad")
    bad = disguised(made_up("bad", 150), "__label__other")
    model = tmp_path / "quality.bin"
    trained = train_classifier(
        write_rows(tmp_path / "g.jsonl", good), write_rows(tmp_path / "b.jsonl", bad), model
    )
    assert (trained.good, trained.bad) == (train.SideCounts(100, 80, 20), train.SideCounts(150, 80, 20))
    assert trained.bytes == model.stat().st_size < 10**6

    library = fasttext.load_model(str(model))
    assert sorted(library.labels) == ["__label__bad", "__label__good"]
    assert "rest" not in library.words

    held_out = set(examples[0].texts_where(examples[0].is_held_out))
    pages = [text for text in good + bad if b" ".join(words_of(text.encode())) in held_out]
    is_good = np.array([text in good for text in pages])
    scores = scores_of_the_step(model, pages)
    assert trained.auc == pytest.approx(roc_auc_score(is_good, scores))
    assert trained.auc > 0.9
    for row in trained.thresholds:
        assert row.precision == is_good[scores >= row.threshold].mean()
        assert row.recall == (scores[is_good] >= row.threshold).mean()
        assert row.bad_kept == (scores[~is_good] >= row.threshold).mean()


PIECES = ["a", "é", " ", "\n", "\r", "\0", "\v", "\x1c", "\xa0", "\x85", "__label__", "__label_", "</s>"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_training_sees_the_words_that_the_library_predicts_from(text):
    tokens = fasttext.tokenize(text.replace("\n", " ") + "\n")
    expected = [token for token in tokens[: tokens.index("</s>")] if not token.startswith("__label__")]
    assert [word.decode() for word in words_of(text.encode())] == expected


def test_text_without_spaces_is_learned_too(tmp_path):
    files = [write_rows(tmp_path / f"{side}.jsonl", made_up(side, 100, blank="")) for side in ("good", "bad")]
    assert train_classifier(*files, tmp_path / "quality.bin").auc > 0.9


def test_the_seed_decides_the_file(sides, tmp_path):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        train_classifier(*sides, tmp_path / name, seed=seed, epochs=2)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes() != (tmp_path / "c").read_bytes()


def test_the_command_reads_any_input_and_writes_to_a_store(tmp_path, run, bucket):
    (tmp_path / "good").mkdir()
    good = made_up("good", 20)
    for number, text in enumerate(good):
        (tmp_path / f"good/{number}.txt").write_text(text)
    crawl = [record(f"http://a.org/{n}", text) for n, text in enumerate(made_up("bad", 12) * 2 + good[:3])]
    html = f"HTTP/1.1 200 OK\r\n\r\n<html><body><p>{'A page of HTML. ' * 20}</p></body></html>"
    bad = write_wet(tmp_path / "bad.gz", [*crawl, record("http://a.org/", html, kind="response")])
    bad.write_bytes(bad.read_bytes() + gzip.compress(crawl[0])[:-20])

    output = f"{bucket.url}/quality.bin"
    arguments = ["train-classifier", "--good", tmp_path / "good", "--bad", bad, "-o", output, "--epochs", 2]
    status, out, err = run(*arguments, "--json")
    assert (status, json.loads(out)["bad"]) == (0, {"read": 28, "trained_on": 10, "held_out": 3})
    assert "since they are good pages too: 3." in err
    assert "Damage was skipped" in err
    assert run(*arguments) == (
        2,
        "",
        f"c4forge: {output} exists. Add --overwrite to replace it, or choose another name.\n",
    )


def test_a_failure_leaves_the_old_model(sides, tmp_path, monkeypatch):
    model = tmp_path / "out/quality.bin"
    model.parent.mkdir()
    model.write_text("old")
    with monkeypatch.context() as patch:
        # A full disk leaves such a file, with no error from the library.
        patch.setattr(train, "fit", lambda _lines, file, *_: file.write_bytes(b"\xba\x16\x4f\x2f"))
        with pytest.raises(BuildError, match="could not save the model"):
            train_classifier(*sides, model, overwrite=True)
    with monkeypatch.context() as patch:
        patch.setattr(fitting, "_LEARNING_RATE", 1e30)
        with pytest.raises(BuildError, match=r"fastText failed: .*NaN"):
            train_classifier(*sides, model, overwrite=True)
    assert [(file.name, file.read_text()) for file in model.parent.iterdir()] == [("quality.bin", "old")]
    assert train_classifier(*sides, model, overwrite=True, epochs=1).bytes == model.stat().st_size


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError(errno.ENOSPC, "full")])
def test_a_stopped_training_promises_no_resume(sides, tmp_path, run, monkeypatch, failure):
    monkeypatch.setattr(train, "_draw_examples", mock.Mock(side_effect=failure))
    status, _, err = run("train-classifier", "--good", sides[0], "--bad", sides[1], "-o", tmp_path / "q.bin")
    assert status
    assert err.endswith(("Stopped.\n", "Run the same command again.\n"))


def test_what_cannot_work_is_refused(sides, tmp_path, monkeypatch):
    good, bad = sides
    model = tmp_path / "quality.bin"
    few = write_rows(tmp_path / "few.jsonl", ["One page.", "One\npage.", " ", "__label__x"] * 10)
    alike = write_rows(tmp_path / "alike.jsonl", [f"One page{'!' * count}" for count in range(20)])
    for arguments, options, message in (
        ((few, bad, model), {}, "the good inputs have 1\\."),
        ((good, good, model), {}, "the bad inputs have 0 that are not good pages too"),
        ((alike, bad, model), {}, "nearly all copies"),
        ((good, bad, tmp_path), {}, "is a folder"),
        ((good, bad, bad), {"overwrite": True}, "is an input"),
        ((good, bad, model), {"max_pages": 9}, "--max-pages must be a whole number from 10"),
        ((good, bad, model), {"seed": -1}, "--seed must be"),
        ((good, bad, model), {"text_field": "body"}, "body"),
    ):
        with pytest.raises(UsageError, match=message):
            train_classifier(*arguments, **options)
    monkeypatch.setitem(sys.modules, "fasttext", None)
    with pytest.raises(UsageError, match="`fineweb` extra"):
        train_classifier(good, bad, model)
    assert not model.exists()


def sample_of(folder, max_pages):
    sample = sampling.Sample(max_pages, seed=0)
    for pages in sampling.read_pages(Inputs.of(folder).find_sources(), RECIPE, 0, "good", progress=False):
        sample.add(pages, RECIPE)
    return sample


def test_every_page_has_the_same_chance(tmp_path):
    for name, count in (("a", 1000), ("b", 3000)):
        write_rows(tmp_path / f"{name}.jsonl", [f"{name}{n // 1000} {n}" for n in range(count)])
    thousands = Counter(text.split()[0] for text in sample_of(tmp_path, 400).texts)
    assert thousands.total() == 400
    assert all(75 < thousands[name] < 125 for name in (b"a0", b"b0", b"b1", b"b2"))


def test_a_sample_keeps_to_its_bytes_whatever_the_order(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_SAMPLE_BYTES", 1000)
    pages = [Page("", f"{n} {'x' * (n % 90)}") for n in range(500)]
    forwards, backwards = sampling.Sample(100, seed=0), sampling.Sample(100, seed=0)
    forwards.add(RECIPE.batch_of_pages(pages), RECIPE)
    backwards.add(RECIPE.batch_of_pages(pages[::-1]), RECIPE)
    assert forwards.best_first() == backwards.best_first()
    assert 900 < sum(map(len, forwards.texts)) <= 1000


def test_of_large_inputs_the_same_share_of_each_file_is_read(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(compression, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(sampling, "_MIN_BYTES_OF_A_FILE", 1000)
    monkeypatch.setattr(sampling, "MAX_READ_BYTES", 100_000)
    for name, count in (("a", 1000), ("b", 3000)):
        write_rows(tmp_path / f"{name}.jsonl", [f"{name} {n:085}" for n in range(count)])
    read = Counter(text[:1] for text in sample_of(tmp_path, 4000).texts)
    assert read == pytest.approx({b"a": 250, b"b": 750}, abs=30)
    assert "beginnings of 2 of 2 files" in caplog.text


def test_near_duplicates_are_held_out_together():
    originals = [" ".join(made_up(str(number), 8)) for number in range(50)]
    texts = [f"{ending} {text}".encode() for text in originals for ending in ("a", "b", "c", "d")]
    is_good = np.arange(200) % 2 == 0
    is_held_out = choose_held_out(texts, is_good, np.random.default_rng(0))
    assert set(is_held_out.reshape(50, 4).sum(axis=1).tolist()) == {0, 4}
    assert (is_held_out[is_good].sum(), is_held_out[~is_good].sum()) == (20, 20)


def test_ties_count_as_half_and_an_empty_choice_has_no_precision():
    good, bad = np.array([0.5, 0.7]), np.array([0.5, 0.1])
    assert area_under_curve(good, bad) == 0.875
    assert at_threshold(0.9, good, bad).precision is None


def test_settings_stay_bounded_for_long_and_for_many_pages():
    book = b"word " * 2 * 10**6
    settings = fitting.settings_for([book] * 20)
    assert (settings["epoch"], settings["bucket"], settings["minCount"]) == (21, 2_000_000, 5)
    assert fitting.settings_for([b"a page"] * 160_000)["epoch"] == 2
