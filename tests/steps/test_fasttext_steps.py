"""`fasttext_language` and `classifier`, and how their models reach the workers."""

import dataclasses
import hashlib
import json
import os
import pickle
import shutil
from unittest import mock

import fasttext
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from crawls import shard_bytes, write_rows
from fasttext_models import RandomModel, library_probabilities, tables_in_memory
from hub_server import TOKEN
from manual import ROOT

from c4forge.pipelines import BuildError, UsageError, apply_recipe, load_recipe
from c4forge.pipelines.build import in_process
from c4forge.pipelines.build.in_process import build_in_process
from c4forge.pipelines.build.job import Job
from c4forge.pipelines.inputs.inputs import Inputs
from c4forge.pipelines.recipes.prepared import prepare_recipe
from c4forge.pipelines.steps.core import shared_files
from c4forge.pipelines.storage import downloads, web_requests

QUALITY = RandomModel()
LANGUAGES = RandomModel(
    labels=["__label__en", "__label__deu_Latn", "__label__fr"],
    words=["the"],
    min_chars=3,
    max_chars=4,
    dimensions=30,
)
TEXTS = [f"w{number}\n{number * 7}" for number in range(60)]


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    """Work in a folder that has both models, and on a machine that has downloaded nothing."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "quality.bin").write_bytes(QUALITY.content())
    (tmp_path / "lid.bin").write_bytes(LANGUAGES.content())
    write_rows(
        tmp_path / "in.jsonl", [{"url": f"http://a.org/{n}", "text": text} for n, text in enumerate(TEXTS)]
    )
    (tmp_path / "downloads").mkdir()
    monkeypatch.setattr(downloads, "_root", lambda: tmp_path / "downloads")
    monkeypatch.setattr(shared_files, "RECHECK_SECONDS", 0)
    monkeypatch.setattr(web_requests, "MIN_WAIT_SECONDS", 0)
    with tables_in_memory():
        yield


def expected(path):
    return library_probabilities(fasttext.load_model(path), TEXTS)


def kept(step, **settings):
    return apply_recipe(TEXTS, load_recipe(steps=[step], **settings)).kept.to_pydict()


def build(job):
    build_in_process(job, Inputs.of("in.jsonl").find_sources())
    return json.loads(job.output.read("manifest.json"))


@pytest.mark.parametrize(("languages", "columns"), [("en", [0]), ("en, fr", [0, 2]), ("all", [0, 1, 2])])
def test_a_page_is_kept_if_a_listed_language_passes_the_threshold(languages, columns):
    scores = expected("lid.bin")
    is_kept = scores[:, columns].max(axis=1) > 0.65
    ours = kept("fasttext_language", model="lid.bin", fasttext_language=languages)
    assert 0 < is_kept.sum() < len(TEXTS)
    assert ours["text"] == [text for text, keeps in zip(TEXTS, is_kept, strict=True) if keeps]
    assert ours["language"] == [("en", "deu_Latn", "fr")[best] for best in scores[is_kept].argmax(axis=1)]
    assert ours["language_score"] == pytest.approx(scores[is_kept].max(axis=1), abs=1e-6)


def test_a_score_that_equals_the_threshold_is_not_enough():
    settings = {"model": "lid.bin", "fasttext_language": "all"}
    scores = kept("fasttext_language", **settings, language_threshold=0)["language_score"]
    assert (
        len(kept("fasttext_language", **settings, language_threshold=min(scores))["text"]) == len(TEXTS) - 1
    )


def test_a_page_of_which_the_model_knows_nothing_has_no_language(tmp_path):
    model = RandomModel(words=["the"], labels=["__label__en"], max_words=1)
    (tmp_path / "few.bin").write_bytes(model.content())
    result = apply_recipe(["the", "unknown"], load_recipe(steps=["fasttext_language"], model="few.bin"))
    assert (result.kept["text"].to_pylist(), result.dropped["detail"].to_pylist()) == (["the"], ["und"])


def test_each_language_gets_shards_and_the_corpus_can_be_audited_without_its_model(web, run, tmp_path):
    web.files["lid.bin"] = LANGUAGES.content()
    url = f"{web.url}/lid.bin"
    settings = {
        "model": url,
        "fasttext_language": "en,deu_Latn",
        "language_shards": True,
        "validation_one_in": 4,
    }
    manifest = build(Job.of("out", load_recipe(steps=["fasttext_language", "split"], **settings)))
    assert manifest["assets"][url] == hashlib.sha256(LANGUAGES.content()).hexdigest()
    assert {shard["language"] for shard in manifest["shards"]} == {"en", "deu_Latn"}
    for shard in manifest["shards"]:
        assert set(pq.read_table(f"out/{shard['path']}")["language"].to_pylist()) == {shard["language"]}

    shutil.rmtree("downloads")
    requests = len(web.requests)
    french = expected("lid.bin").argmax(axis=1).tolist().index(2)
    assert "Likeliest language: fr" in run("explain", "out", f"http://a.org/{french}")[1]
    assert "language_score" in run("report", "out", "--json")[1]
    assert run("verify", "out", "--deep")[0] == 0
    assert "`language_score`" in (tmp_path / "out/README.md").read_text()
    assert len(web.requests) == requests


def test_the_columns_keep_their_types_if_no_page_is_left(tmp_path):
    write_rows(tmp_path / "in.jsonl", [{"text": TEXTS[0], "language": 7, "quality": "high"}])
    recipe = load_recipe(
        steps=[
            {"step": "fasttext_language", "model": "lid.bin"},
            {"step": "keep_if", "condition": "language_score > 2"},
            {"step": "classifier", "model": "quality.bin"},
            {"step": "exact_duplicates", "count_column": "copies"},
        ]
    )
    build(Job.of("out", recipe))
    for table in (pq.read_table("out/train"), apply_recipe(TEXTS, recipe).kept):
        assert not len(table)
        assert table.schema.names[4:] == ["language", "language_score", "quality", "copies"]
        assert table.schema.types[4:] == [pa.string(), pa.float64(), pa.float64(), pa.int64()]


def test_shards_by_language_add_no_second_column_in_memory():
    assert kept("fasttext_language", model="lid.bin", language_shards=True) == kept(
        "fasttext_language", model="lid.bin"
    )


def test_try_prints_the_score(run, tmp_path):
    (tmp_path / "page.txt").write_text(TEXTS[0])
    out = run("try", "page.txt", "--steps", "classifier", "--set", "classifier=quality.bin")[1]
    assert float(out.split("quality = ")[1].split()[0]) == pytest.approx(
        expected("quality.bin")[0, 0], abs=1e-5
    )


def test_the_classifier_filters_with_keep_if():
    build(
        Job.of(
            "best", load_recipe(["classifier", "keep_if"], classifier="quality.bin", keep_if="quality>=0.5")
        )
    )
    scores = expected("quality.bin")[:, 0]
    assert pq.read_table("best/train")["quality"].to_pylist() == pytest.approx(
        scores[scores >= 0.5], abs=1e-6
    )


@pytest.mark.parametrize(
    ("name", "labels", "settings", "column", "place"),
    [
        ("edu-v2.ftz", ["bad", "good"], {}, "edu_v2", 1),
        ("2024.model.bin", ["cc", "hq"], {}, "model_2024_model", 1),
        ("text.bin", ["0", "1", "2"], {"label": "__label__2", "column": "top"}, "top", 2),
    ],
)
def test_the_label_and_the_column_of_a_classifier(name, labels, settings, column, place, tmp_path):
    (tmp_path / name).write_bytes(RandomModel(labels=[f"__label__{label}" for label in labels]).content())
    assert kept("classifier", classifier=name, **settings)[column] == pytest.approx(
        expected(name)[:, place], abs=1e-6
    )


def test_the_example_for_dclm(hub, tmp_path):
    content = RandomModel(labels=["__label__cc", "__label__hq"], dimensions=100, seed=1).content()
    (tmp_path / "same.bin").write_bytes(content)
    name = "openhermes_reddit_eli5_vs_rw_v2_bigram_200k_train.bin"
    hub.push("mlfoundations/fasttext-oh-eli5", {name: content})
    scores = expected("same.bin")[:, 1]
    ours = apply_recipe(TEXTS, ROOT / "examples/dclm_recipe.toml").kept["dclm_score"].to_pylist()
    assert 0 < len(ours) < len(TEXTS)
    assert ours == pytest.approx(scores[scores >= 0.018112], abs=1e-6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"classifier": True}, "needs a fastText model"),
        ({"classifier": "nothing.bin"}, "no such file"),
        ({"classifier": "downloads"}, "not a file"),
        ({"classifier": "in.jsonl"}, "not a fastText model"),
        ({"classifier": "lid.bin"}, "Its labels are 'en', 'deu_Latn', 'fr'. Add --set classifier.label="),
        ({"classifier": "quality.bin", "label": "Good"}, "Did you mean 'good'"),
        ({"classifier": "url.bin"}, "another column has that name"),
        ({"steps": [{"step": "classifier", "model": "quality.bin"}] * 2}, "another column has that name"),
        ({"classifier": "https://me:secret@127.0.0.1/a.bin"}, "no user, password or query"),
        ({"classifier": "hf://owner/repo"}, "names no file on the Hub"),
        ({"fasttext_language": "lid.bin", "model": "lid.bin"}, "--set fasttext_language.model=FILE"),
        ({"fasttext_language": "de", "model": "lid.bin"}, "has no label 'de'"),
        ({"fasttext_language": "all", "model": "odd.bin", "language_shards": True}, "cannot name a shard"),
        ({"fasttext_language": "fr", "model": "lid.bin", "bad_words": "by-language"}, "language_shards=true"),
    ],
)
def test_what_cannot_work_is_refused_before_any_work(settings, message, tmp_path):
    (tmp_path / "odd.bin").write_bytes(RandomModel(labels=["__label__../up"]).content())
    with pytest.raises(UsageError, match=message):
        prepare_recipe(load_recipe(**{"steps": [], **settings}))


def test_the_usual_places():
    def names(recipe):
        return [step.name for step in recipe.steps]

    changed = load_recipe("c4", fasttext_language="de", classifier="quality.bin", keep_if="quality > 0.5")
    assert names(changed)[3:] == ["fasttext_language", "bad_words", "classifier", "keep_if", "dedup", "split"]
    assert "fasttext_language" not in names(load_recipe(changed, languages="fr"))


# Fetching a model


def scores_from(location):
    return kept("classifier", classifier=location, column="score")["score"]


def test_a_model_is_downloaded_again_only_if_it_has_changed_or_its_copy_is_damaged(web, tmp_path):
    url = f"{web.url}/model.bin"
    web.files["model.bin"] = QUALITY.content()
    web.faults["model.bin"] = ["cut"]
    assert scores_from(url) == scores_from(url) == scores_from("quality.bin")
    assert [bool(request.range) for request in web.gets("model.bin")] == [False, True]

    web.files["model.bin"] = dataclasses.replace(QUALITY, seed=1).content()
    newer = scores_from(url)
    assert newer != scores_from("quality.bin")
    (copy,) = tmp_path.glob(f"downloads/*/{'?' * 64}")
    copy.unlink()
    copy.write_bytes(QUALITY.content())
    assert scores_from(url) == newer
    assert len(web.gets("model.bin")) == 4


def test_an_earlier_download_serves_while_its_server_is_down(web, caplog):
    web.files["model.bin"] = QUALITY.content()
    first = scores_from(f"{web.url}/model.bin")
    web.server.shutdown()
    web.server.server_close()
    assert scores_from(f"{web.url}/model.bin") == first
    assert "cannot be reached" in caplog.text


def test_a_model_in_an_object_store(gcs):
    gcs.put({"models/quality.bin": QUALITY.content()})
    assert scores_from(f"{gcs.url}/models/quality.bin") == scores_from("quality.bin")


def test_a_model_on_the_hub_may_need_a_login(hub, monkeypatch):
    hub.push("team/filter", {"v1/model.bin": QUALITY.content()}, access="gated")
    with pytest.raises(UsageError, match="The model team/filter is gated"):
        scores_from("hf://team/filter/v1/model.bin")
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    assert scores_from("hf://team/filter@main/v1/model.bin") == scores_from("quality.bin")
    with pytest.raises(UsageError, match="no such file"):
        scores_from("hf://team/filter/model.bin")


def test_a_worker_on_another_machine_copies_the_model_from_the_work_folder(tmp_path):
    recipe = load_recipe(steps=["classifier"], classifier="quality.bin")
    build(Job.of("here", recipe))
    job = Job.of("there", recipe)
    job.prepared.leave_files_for_workers()
    # That machine has another file at the driver's path.
    os.replace("lid.bin", "quality.bin")
    build(pickle.loads(pickle.dumps(job)))
    assert shard_bytes(tmp_path / "there") == shard_bytes(tmp_path / "here")
    assert not (tmp_path / "there/.c4forge-work").exists()


def test_a_model_that_changes_during_a_build_stops_it(tmp_path):
    job = Job.of("out", load_recipe(steps=["classifier"], classifier="quality.bin"))
    os.replace("lid.bin", "quality.bin")
    with pytest.raises(BuildError, match=r"quality\.bin has changed since the job started"):
        build(job)


def test_work_that_was_staged_with_another_model_is_not_resumed(tmp_path, monkeypatch):
    recipe = load_recipe(steps=["classifier"], classifier="quality.bin")
    with monkeypatch.context() as stopping:
        stopping.setattr(in_process, "commit", mock.Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            build(Job.of("out", recipe))
    assert list(tmp_path.glob("out/.c4forge-work/*/passes/*.json"))

    # Neither the file's size nor its time shows this change.
    was = os.stat("quality.bin")
    content = dataclasses.replace(QUALITY, seed=1).content()
    (tmp_path / "new.bin").write_bytes(content)
    os.utime("new.bin", ns=(was.st_atime_ns, was.st_mtime_ns))
    os.replace("new.bin", "quality.bin")
    manifest = build(Job.of("out", recipe))
    assert hashlib.sha256(content).hexdigest() in manifest["assets"].values()
    scores = pq.read_table("out/train")["quality"].to_pylist()
    assert scores == pytest.approx(expected("quality.bin")[:, 0], abs=1e-6)
