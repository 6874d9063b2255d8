"""Fine-tuning, evaluating and comparing, through the command line."""

import functools
import itertools
import json
import os
import random
import shutil
from collections import Counter

import numpy as np
import pytest
import torch
from crawls import documents, random_records, record, write_wet
from safetensors.torch import load_file
from servers import on_two_ranks
from test_pretraining import hide_the_gpu

from c4forge.model import trainer
from c4forge.model.compare import KeepApart
from c4forge.model.config import ARCHITECTURES, OBJECTIVES, Settings
from c4forge.model.corpus import Corpus
from c4forge.model.data import Position, Streams
from c4forge.model.evaluation import Encoded
from c4forge.model.metrics import read_metrics
from c4forge.model.sampling import mixture_shares
from c4forge.model.weights import find_vocabulary, load_model
from c4forge.pipelines import build_corpus, load_recipe

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

SMALL = ["--input-length", 24, "--batch-size", 4]


@pytest.fixture(scope="module")
def start(corpus, tmp_path_factory):
    """A model that has hardly been trained, and the files of an easy task beside it."""
    from c4forge.model.cli import main

    folder, rng = tmp_path_factory.mktemp("start"), random.Random(0)
    arguments = [
        "pretrain",
        corpus,
        "-o",
        folder / "model",
        "--vocab",
        corpus.parent / "spiece.model",
        *SMALL,
    ]
    assert main([str(part) for part in (*arguments, "--steps", 1)]) == 0
    words = ["the", "water", "and", "it", "in", "of"]
    for name, count in (("train.tsv", 200), ("dev.tsv", 24)):
        rows = [
            (" ".join([*rng.choices(words, k=rng.randint(1, 4)), ["not", "for"][i % 2]]), i % 2)
            for i in range(count)
        ]
        (folder / name).write_text(
            "sentence\tlabel\n" + "".join(f"{text}\t{label}\n" for text, label in rows)
        )
    return folder / "model"


def finetune(start, run, steps, *options):
    files = ["--train", start.parent / "train.tsv", "--validation", start.parent / "dev.tsv"]
    settings = ["--steps", steps, "--batch-size", 8, "--learning-rate", 0.01, "--validate-every", 20]
    return [
        str(part) for part in ("finetune", start, "--task", "sst2", *files, "-o", run, *settings, *options)
    ]


def scores(run):
    return {row["step"]: row["score"] for row in read_metrics(run) if "score" in row}


def test_the_best_checkpoint_is_kept_and_used(start, tmp_path, t5):
    run = tmp_path / "run"
    assert t5(*finetune(start, run, 120, "--save-every", 10, "--dropout", 0))[0] == 0
    found = scores(run)
    losses = {row["step"]: row["validation_loss"] for row in read_metrics(run) if "score" in row}
    best = max(found, key=lambda step: (found[step], -losses[step]))
    assert (found[0], found[best]) == (0, 1)
    assert sorted(os.listdir(run / "checkpoints")) == [
        f"step-{step:09d}" for step in sorted({best, 110, 120})
    ]
    kept = load_file(run / f"checkpoints/step-{best:09d}/model.safetensors")
    assert all(weights.equal(kept[name]) for name, weights in load_model(str(run))[0].named_parameters())
    evaluate = ["--task", "SST2", "--data", start.parent / "dev.tsv"]
    status, out, err = t5("evaluate", run, run, *evaluate, "--json", "--predictions", tmp_path / "said")
    assert (status, json.loads(out), err) == (0, {"accuracy": 1}, "")
    assert (tmp_path / "said").read_text().split() == ["negative", "positive"] * 12
    _, out, err = t5("evaluate", start, *evaluate, "--input-length", 4, "--beams", 2)
    assert (out, "24 of 24 inputs are truncated" in err) == ("sst2, 24 examples: accuracy 0.0000\n", True)


def test_an_early_best_outlives_later_checkpoints_and_may_be_deleted(start, tmp_path, t5, monkeypatch):
    given = iter([0.1, 0.9, 0.2, 0.3, 0.4, 0.5])
    monkeypatch.setattr(Encoded, "score", lambda *_: {"accuracy": next(given)})
    options = ["--validate-every", 1, "--save-every", 1]
    assert "that of step 1," in t5(*finetune(start, tmp_path, 4, *options))[1]
    assert [int(name[5:]) for name in sorted(os.listdir(tmp_path / "checkpoints"))] == [1, 3, 4]
    best = load_file(tmp_path / "checkpoints/step-000000001/model.safetensors")
    assert load_model(str(tmp_path))[0].embedding.weight.equal(best["embedding.weight"])
    shutil.rmtree(tmp_path / "checkpoints/step-000000001")
    assert "that of step 5," in t5(*finetune(start, tmp_path, 5, *options))[1]


def test_finetuning_trains_the_compiled_layers(start, tmp_path, t5, monkeypatch):
    """The validation at step 0 must not use up the eight compilations that PyTorch allows."""
    compiled_calls = []

    def counting_backend(graph, _inputs):
        def run(*arguments):
            compiled_calls.append(torch.is_grad_enabled())
            return graph(*arguments)

        return run

    torch.compiler.reset()
    monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend=counting_backend))
    assert t5(*finetune(start, tmp_path, 2, "--compile"))[0] == 0
    # Each of the two steps passes through three layers in each stack.
    assert compiled_calls.count(True) >= 12
    assert compiled_calls.count(False) == 0


@pytest.mark.parametrize("method", ["adapters", "unfreeze"])
def test_only_the_chosen_weights_move(start, tmp_path, t5, method):
    run = tmp_path / "run"
    assert t5(*finetune(start, run, 3, "--method", method, "--save-every", 2, "--dropout", 0))[0] == 0
    before = dict(load_model(str(start))[0].named_parameters())
    second, last = (load_file(run / f"checkpoints/step-{step:09d}/model.safetensors") for step in (2, 3))
    moved = [{name for name in before if not before[name].equal(after[name])} for after in (second, last)]
    if method == "adapters":
        assert moved[1] == {name for name in before if "norm" in name}
        assert all(last[name].any() for name in last.keys() - before.keys())
        assert "cannot be exported" in t5("export", run, tmp_path / "hf")[2]
    else:
        assert moved == [{name for name in before if ".layers.0." not in name}, set(before)]


def test_a_mixture_resumes_to_the_same_losses_also_on_two_ranks(start, corpus, tmp_path, t5, monkeypatch):
    hide_the_gpu(monkeypatch)
    (tmp_path / "own.csv").write_text(
        "q,a\n" + "".join(f"the {'water ' * n},{'it ' * n}\n" for n in range(1, 9))
    )
    mixed = [
        "--task",
        "custom",
        "--train",
        tmp_path / "own.csv",
        "--columns",
        "input=q,target=a",
        "--corpus",
        corpus,
    ]
    options = [*mixed, "--mixing", "equal", "--input-length", 24, "--save-every", 3, "--dropout", 0]
    one, again, two = (tmp_path / name for name in ("one", "again", "two"))
    alone = [*options, "--accumulation", 2, "--loader-workers", 2]
    assert "Mixture: sst2 33.3%, custom 33.3%, text 33.3%." in t5(*finetune(start, one, 6, *alone))[1]
    for run in (again, two):
        shutil.copytree(one, run)
        shutil.rmtree(run / "checkpoints/step-000000006")
    t5(*finetune(start, again, 6, *alone))
    on_two_ranks(finetune(start, two, 6, *options, "--fsdp"))
    expected, resumed, sharded = (
        [row.get("loss", 0) for row in read_metrics(run)] for run in (one, again, two)
    )
    assert resumed == expected == pytest.approx(sharded, 1e-4)
    assert scores(two) == scores(one)


@pytest.mark.parametrize(
    ("settings", "shares"),
    [
        ({"cap": 300}, [1 / 7, 3 / 7, 3 / 7]),
        ({"mixing": "temperature"}, [1 / 6, 2 / 6, 3 / 6]),
        ({"mixing": "equal"}, [1 / 3] * 3),
    ],
)
def test_tasks_come_in_their_shares_and_each_example_in_turn(settings, shares):
    sizes = [100, 400, 900]
    assert mixture_shares(sizes, Settings(**settings)) == pytest.approx(shares)
    tasks = [
        [(np.array([task + 1]), np.array([i + 1])) for i in range(size)] for task, size in enumerate(sizes)
    ]
    batches = Streams(tasks, None, shares, 1, 100, 0).batches(0, Position(taken=(0, 0, 0)))
    drawn = Counter(
        pair
        for x, y, *_ in itertools.islice(batches, 100)
        for pair in zip(x[:, 0].tolist(), y[:, 0].tolist(), strict=True)
    )
    for task, share in enumerate(shares, 1):
        counts = [drawn[task, i + 1] for i in range(sizes[task - 1])]
        assert (sum(counts) / 10_000, max(counts) - min(counts) <= 1) == (
            pytest.approx(share, abs=0.02),
            True,
        )


every_objective_and_architecture = pytest.mark.parametrize(
    "choice",
    [*(("--objective", name) for name in OBJECTIVES), *(("--architecture", name) for name in ARCHITECTURES)],
    ids=" ".join,
)


@every_objective_and_architecture
def test_every_objective_and_architecture_trains_and_generates(corpus, tmp_path, t5, choice):
    vocab = ["--vocab", corpus.parent / "spiece.model"]
    assert (
        t5("pretrain", corpus, "-o", tmp_path, *vocab, *SMALL, "--batch-size", 16, "--steps", 4, *choice)[0]
        == 0
    )
    first, *_, last = read_metrics(tmp_path)
    assert last["validation_loss"] < first["validation_loss"]
    status, out, _ = t5("generate", tmp_path, "The water", "It is <extra_id_0>", "--max-tokens", 3)
    assert (status, out.count("\n")) == (0, 2)


@needs_gpu
@every_objective_and_architecture
def test_a_gpu_follows_the_cpus_losses_and_each_resumes_the_others_run(
    corpus, tmp_path, t5, monkeypatch, choice
):
    def train(run, steps, on_gpu):
        options = ["--vocab", corpus.parent / "spiece.model", "--loader-workers", 0, "--warmup", 100]
        with monkeypatch.context() as patch:
            if not on_gpu:
                hide_the_gpu(patch)
            status, out, _ = t5("pretrain", corpus, "-o", run, "--steps", steps, *SMALL, *options, *choice)
        assert status == 0
        assert ("Device: CPU" not in out) == on_gpu

    for name, starts_on_gpu in (("one", True), ("other", False)):
        train(tmp_path / name, 5, on_gpu=starts_on_gpu)
        train(tmp_path / name, 10, on_gpu=not starts_on_gpu)
    for one, other in zip(read_metrics(tmp_path / "one"), read_metrics(tmp_path / "other"), strict=True):
        for name in one.keys() & {"loss", "validation_loss"}:
            assert one[name] == pytest.approx(other[name], rel=5e-3), (one["step"], name)


@needs_gpu
@pytest.mark.parametrize(
    "choice",
    [("--method", "full"), ("--method", "adapters"), ("--method", "unfreeze"), ("--compile",)],
    ids=" ".join,
)
def test_a_gpu_fine_tunes_to_the_cpus_losses(start, tmp_path, t5, monkeypatch, choice):
    torch.compiler.reset()
    options = ["--dropout", 0, "--loader-workers", 0, "--warmup", 100, *choice]
    assert t5(*finetune(start, tmp_path / "gpu", 10, *options))[0] == 0
    hide_the_gpu(monkeypatch)
    assert t5(*finetune(start, tmp_path / "cpu", 10, *options, "--no-compile"))[0] == 0
    for found, expected in zip(read_metrics(tmp_path / "gpu"), read_metrics(tmp_path / "cpu"), strict=True):
        for name in expected.keys() & {"loss", "validation_loss"}:
            assert found[name] == pytest.approx(expected[name], rel=5e-3), (expected["step"], name)


@pytest.mark.parametrize("tokens", [1, 700, 9000])
def test_a_limit_keeps_just_enough_documents(corpus, tokens):
    opened, vocabulary = Corpus.open(str(corpus)), find_vocabulary(str(corpus.parent / "spiece.model"))
    limited = opened.limited(tokens, vocabulary)
    lengths = [
        len(one) for group in limited.train for one in vocabulary.encode_documents(limited.read(group))
    ]
    assert sum(lengths[:-1]) < tokens <= sum(lengths)
    assert limited.validation_pages(10**6) == opened.validation_pages(10**6)


def test_held_out_text_is_kept_apart_at_any_address():
    sentence = "The lock keeper opens the upper gates once the two levels are equal"
    apart = KeepApart([("https://www.example.org/a/", f"Short one. {sentence}. And so on.")])
    assert apart("http://example.org/a?utm_x=1", "Any text at all.") == ""
    assert (
        apart(
            "http://other.test/",
            f"Menu\nSo. {sentence.upper().replace(' ONCE', ',[2] ONCE')}[1]! More.\nShort one.",
        )
        == "Menu\nShort one."
    )


def test_a_comparison_trains_on_no_held_out_text_and_resumes(corpus, tmp_path, t5, monkeypatch):
    texts = [text for _, _, text in documents(corpus).values()]
    # The same pages at other addresses, among others.
    records = [
        *random_records(99, 100),
        *(record(f"http://copy.test/{i}", text) for i, text in enumerate(texts)),
    ]
    other = tmp_path / "noclean"
    build_corpus(
        write_wet(tmp_path / "in.gz", records), other, load_recipe("tfds-en-noclean", validation_one_in=20)
    )
    read, step, seen, steps = Corpus.read, trainer.Trainer.step, [], []
    monkeypatch.setattr(Corpus, "read", lambda *a: seen.extend(found := read(*a)) or found)
    monkeypatch.setattr(trainer.Trainer, "step", lambda *a: steps.append(1) or step(*a))
    options = [
        "--vocab",
        corpus.parent / "spiece.model",
        *SMALL,
        "--batch-size",
        64,
        "--steps",
        1,
        "--seeds",
        2,
    ]
    command = ["compare", corpus, other, "-o", tmp_path / "out", *options]
    status, out, _ = t5(*command)
    losses = json.loads((tmp_path / "out/results.json").read_text())
    assert (status, len(steps), list(losses)) == (0, 4, ["corpus", "noclean"])
    assert len({*losses["corpus"]["Held-out loss"], *losses["noclean"]["Held-out loss"]}) == 4
    assert (tmp_path / "out/table.md").read_text() in out
    assert (tmp_path / "out/plot.png").read_bytes().startswith(b"\x89PNG")
    held = [text for place in (corpus, other) for _, text in Corpus.open(str(place)).validation_pages(10**5)]
    long_lines = {line for text in held for line in text.split("\n") if len(line) > 100}
    assert len(long_lines) > 20
    assert long_lines.isdisjoint(line for text in seen for line in text.split("\n"))
    assert sum(map(len, seen)) > 10_000

    shutil.rmtree(tmp_path / "out/runs/noclean-steps-1-seed-1")
    assert (t5(*command)[0], len(steps)) == (0, 5)
    assert json.loads((tmp_path / "out/results.json").read_text()) == losses
    out = t5("compare", corpus, "-o", tmp_path / "vary", *options, "--seeds", 1, "--vary", "mean-span=2,4")[1]
    assert "| mean_span=4.0 |" in out


def test_what_cannot_work_gets_one_line(start, corpus, tmp_path, t5):
    def refusal(*arguments):
        status, _, err = t5(*arguments)
        assert (status, err.count("\n")) == (2, 1)
        return err

    run, dev = tmp_path / "run", start.parent / "dev.tsv"
    assert "sst2" in refusal("evaluate", start, "--task", "sst3", "--data", dev)
    assert "question" in refusal("evaluate", start, "--task", "qnli", "--data", dev)
    assert "NAME=COLUMN" in refusal(*finetune(start, run, 1, "--columns", "sentence"))
    assert "needs its --train" in refusal(*finetune(start, run, 1, "--task", "cola"))
    assert "must follow" in refusal("pretrain", corpus, "-o", run, "--train", dev)
    assert "adapts a trained model" in refusal("pretrain", corpus, "-o", run, "--method", "adapters")
    assert "two corpora" in refusal("compare", corpus, "-o", run)
    assert "common to all" in refusal("compare", corpus, "-o", run, "--vary", "seed=1,2")
    assert "--objective takes" in refusal("compare", corpus, "-o", run, "--vary", "objective=spans,gpt")
    assert not run.exists()


@pytest.mark.model_hub
@pytest.mark.parametrize(
    ("task", "file", "metric", "expected"),
    [
        ("sst2", "sst2/dev.tsv", "accuracy", 782 / 872),
        ("rte", "rte_superglue/val.jsonl", "accuracy", 179 / 277),
        ("stsb", "stsb/dev.tsv", "pearson", 0.854),
    ],
)
def test_the_released_model_scores_as_it_does_in_transformers(data, t5, task, file, metric, expected):
    status, out, err = t5(
        "evaluate", "google-t5/t5-small", "--task", task, "--data", data / "tasks" / file, "--json"
    )
    assert status == 0, err
    assert json.loads(out)[metric] == pytest.approx(expected, abs=0.003)
