"""Span corruption, the loader, and whole runs of `c4forge-t5`."""

import dataclasses
import hashlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest
import torch
import transformers
from crawls import record, write_wet
from hypothesis import assume, given
from hypothesis import strategies as st
from servers import on_two_ranks

from c4forge.model import trainer
from c4forge.model.config import SHAPES, Settings, make_settings
from c4forge.model.corpus import Corpus, by_language
from c4forge.model.corruption import Spans
from c4forge.model.data import Position, Streams, Text
from c4forge.model.errors import UsageError
from c4forge.model.metrics import read_metrics
from c4forge.model.objectives import Objective
from c4forge.model.weights import find_vocabulary, load_model
from c4forge.pipelines import build_corpus, load_recipe

COMMAND = [sys.executable, "-m", "c4forge.model"]


def pretrain(corpus, run, steps, *options):
    small = [
        "--input-length",
        "32",
        "--batch-size",
        "8",
        "--warmup",
        "3",
        "--vocab",
        corpus.parent / "spiece.model",
    ]
    return [str(part) for part in ("pretrain", corpus, "-o", run, "--steps", steps, *small, *options)]


def hide_the_gpu(monkeypatch):
    """Make this process, and those that it starts, train on the CPU."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def losses(run):
    return [(row["step"], row["loss"]) for row in read_metrics(run) if "loss" in row]


def test_the_papers_lengths():
    spans = Spans.filling(512, 0.15, 3)
    assert (spans.tokens, spans.input_length, spans.target_length) == (568, 512, 114)
    paper = make_settings("paper")
    assert (paper.steps, paper.batch_size, paper.input_length, paper.dropout) == (2**19, 128, 512, 0.1)


@given(st.integers(4, 700), st.floats(0.001, 0.999), st.floats(1, 50), st.integers(0, 99))
def test_input_and_target_rebuild_the_tokens(length, rate, mean_span, seed):
    try:
        spans = Spans.filling(length, rate, mean_span)
    except UsageError as error:
        assume("An input of" not in str(error))
        raise
    rng = np.random.default_rng(seed)
    tokens = rng.integers(1, 900, (3, spans.tokens))
    inputs, targets = spans.corrupt(tokens, 999, rng)
    assert (inputs.shape, targets.shape) == ((3, length), (3, spans.target_length))
    for original, shown, hidden in zip(tokens.tolist(), inputs.tolist(), targets.tolist(), strict=True):
        assert shown.pop() == hidden.pop() == 1
        cut = {}
        for token in hidden:
            if token >= 900:
                cut[token] = []
            else:
                cut[min(cut)].append(token)
        assert list(cut) == [token for token in shown if token >= 900] == list(range(999, 999 - len(cut), -1))
        assert [token for one in shown for token in cut.get(one, [one])] == original
        noise = sum(map(len, cut.values()))
        assert all(cut.values())
        assert abs(noise - rate * spans.tokens) <= 1
        assert abs(len(cut) - noise / mean_span) <= 1


def test_masks_differ_and_fall_all_over_the_example():
    spans = Spans.filling(512, 0.15, 3)
    _, targets = spans.corrupt(np.tile(np.arange(2, 570), (4000, 1)), 999, np.random.default_rng(0))
    shares = np.bincount(targets.ravel())[2:570] / 4000
    assert np.abs(shares[30:-30] - 0.15).max() < 0.03
    assert len(np.unique(targets, axis=0)) == 4000


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize("shards", [1, 20])
def test_streams_divide_each_epoch_without_overlap_or_loss(corpus, count, shards):
    opened = Corpus.open(str(corpus))
    opened = dataclasses.replace(
        opened, train=sorted(opened.train, key=lambda g: (not g.hold_out_every, -g.rows))[:shards]
    )
    streams = Text(opened, None, Objective(Settings(seed=3)))
    epochs = [
        [
            text
            for stream in range(count)
            for window in streams.windows(stream, count, epoch)
            for text in window
        ]
        for epoch in (0, 1)
    ]
    held_out = [
        text
        for group in opened.train
        if group.hold_out_every
        for _, text in opened.pages(group, held_out=True)
    ]
    everything = [text for group in opened.train for text in pq.read_table(group.path)["text"].to_pylist()]
    assert held_out
    assert epochs[0] != epochs[1]
    assert sorted(epochs[0] + held_out) == sorted(epochs[1] + held_out) == sorted(everything)


def test_a_stream_goes_on_from_any_position_and_from_an_object_store(corpus, bucket):
    bucket.put({f"c/{path.relative_to(corpus)}": path.read_bytes() for path in corpus.rglob("*.*")})
    vocabulary, spans = find_vocabulary(str(corpus.parent / "spiece.model")), Objective(Settings())
    local, remote = (
        Streams([], Text(Corpus.open(place), vocabulary, spans), [1], 2, 7, 0)
        for place in (str(corpus), f"{bucket.url}/c")
    )
    batches = list(itertools.islice(local.batches(1, Position()), 40))
    assert batches[-1].after.epoch > 0
    for number, (before, batch) in enumerate(itertools.pairwise(batches)):
        again = next((local if number else remote).batches(1, before.after))
        assert (again.inputs.equal(batch.inputs), again.targets.equal(batch.targets), again.after) == (
            True,
            True,
            batch.after,
        )
        assert batch.inputs.min() > 0


@pytest.mark.parametrize(
    "options", [[], ["--form", "1.1", "--optimizer", "adafactor", "--precision", "bf16"]], ids=["1.0", "1.1"]
)
def test_a_run_learns_and_its_export_gives_the_same_logits(corpus, tmp_path, t5, options):
    run = tmp_path / "run"
    status, out, _ = t5(*pretrain(corpus, run, 80, *options))
    first, *_, last = read_metrics(run)
    assert (status, "training pages are held out" in out) == (0, True)
    assert last["validation_loss"] < first["unigram_loss"] < first["validation_loss"]
    assert min(last["tokens_per_second"], last["mfu"]) > 0
    assert (run / "loss.png").read_bytes().startswith(b"\x89PNG")
    assert list(run.glob("tensorboard/events*"))
    assert {path.suffix for path in run.glob("checkpoints/*/*")} == {".safetensors", ".json"}

    assert t5("export", run, tmp_path / "hf")[0] == 0
    ours, vocabulary = load_model(str(run))
    theirs = transformers.T5ForConditionalGeneration.from_pretrained(tmp_path / "hf").eval()
    prompt = "The water <extra_id_0> in the <extra_id_1> ﬁne\u00a0 garden."
    inputs = transformers.AutoTokenizer.from_pretrained(tmp_path / "hf")(
        prompt, return_tensors="pt"
    ).input_ids
    assert inputs.tolist() == [vocabulary.encode_prompt(prompt).tolist()]
    assert (ours.logits(inputs, inputs) - theirs(input_ids=inputs, labels=inputs).logits).abs().max() <= 1e-4
    from_run, from_export = (
        t5("generate", model, prompt, "--beams", "2") for model in (run, tmp_path / "hf")
    )
    assert from_run[:2] == from_export[:2]
    assert from_run[1].startswith("<extra_id_0>")
    assert t5("generate", run, prompt, "--fill")[1].startswith("The water [")

    assert (
        t5(
            "pretrain",
            corpus,
            "-o",
            tmp_path / "on",
            "--init",
            tmp_path / "hf",
            "--steps",
            1,
            "--input-length",
            32,
        )[0]
        == 0
    )
    assert read_metrics(tmp_path / "on")[0]["validation_loss"] == pytest.approx(last["validation_loss"], 0.01)


@pytest.mark.parametrize(
    ("sent", "options"),
    [
        (signal.SIGKILL, ["--optimizer", "adafactor"]),
        (signal.SIGTERM, ["--loader-workers", "2", "--checkpoint-activations"]),
    ],
    ids=["killed", "terminated"],
)
def test_a_stopped_run_resumes_to_the_same_losses(corpus, tmp_path, t5, sent, options):
    options = ["--dropout", "0.1", "--save-every", "7", *options]
    assert t5(*pretrain(corpus, tmp_path / "unbroken", 30, *options))[0] == 0
    arguments = pretrain(corpus, tmp_path / "run", 30, *options)
    with subprocess.Popen([*COMMAND, *arguments]) as process:
        while len(losses(tmp_path / "run")) < 9:
            assert process.poll() is None
            time.sleep(0.005)
        # As Slurm does it.
        for one in [process, *psutil.Process(process.pid).children(recursive=True)]:
            one.send_signal(sent)
    reached, saved = losses(tmp_path / "run")[-1][0], max(os.listdir(tmp_path / "run/checkpoints"))
    assert reached < 30
    assert sent == signal.SIGKILL or (process.returncode, saved) == (130, f"step-{reached:09d}")
    assert "Resuming after step" in t5(*arguments)[1]
    assert losses(tmp_path / "run") == losses(tmp_path / "unbroken")
    assert "goes on from a new shuffle" in t5(*arguments, "--steps", 32, "--loader-workers", 3)[1]
    assert losses(tmp_path / "run")[-1][0] == 32


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_loader_workers_end_with_a_killed_trainer(corpus, tmp_path):
    arguments = pretrain(corpus, tmp_path, 10**6, "--loader-workers", 1)
    with subprocess.Popen([*COMMAND, *arguments]) as process:
        while not losses(tmp_path):
            assert process.poll() is None
            time.sleep(0.05)
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    assert children

    deadline = time.monotonic() + 20
    while any(map(is_alive, children)) and time.monotonic() < deadline:
        time.sleep(0.05)
    survivors = [child for child in children if is_alive(child)]
    for child in survivors:
        child.kill()
    assert not survivors


def test_a_run_says_where_and_how_it_trains(corpus, tmp_path, t5, monkeypatch):
    hide_the_gpu(monkeypatch)
    out = t5(*pretrain(corpus, tmp_path, 1))[1]
    assert "Device: CPU, fp32, sdpa attention, not compiled." in out.splitlines()


@pytest.mark.parametrize(
    ("capability", "given", "bf16", "attention"),
    [
        ((7, 5), {}, False, "sdpa"),
        ((7, 5), {"precision": "bf16"}, True, "sdpa"),
        ((8, 0), {}, True, "sdpa"),
        ((8, 0), {"attention": "fused"}, True, "fused"),
        ((9, 0), {}, True, "sdpa"),
        ((9, 0), {"precision": "fp32"}, False, "sdpa"),
        ((9, 0), {"attention": "sdpa"}, True, "sdpa"),
    ],
)
def test_precision_and_attention_follow_the_gpu(monkeypatch, capability, given, bf16, attention):
    def is_bf16_supported(including_emulation=True):
        return including_emulation or capability >= (8, 0)

    monkeypatch.setattr(torch.cuda, "is_bf16_supported", is_bf16_supported)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _device: capability)
    monkeypatch.setattr(trainer, "_can_build_triton_kernels", lambda: True)
    settings = Settings(**given)
    gpu = torch.device("cuda")
    assert trainer.uses_bf16(settings, gpu) == bf16
    assert trainer.choose_attention(settings, SHAPES["1.0"]["base"], gpu) == attention


def test_a_gpu_without_a_c_compiler_takes_sdpa(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CC", raising=False)
    shape = SHAPES["1.0"]["base"]
    gpu = torch.device("cuda")
    assert trainer.choose_attention(Settings(precision="bf16"), shape, gpu) == "sdpa"
    with pytest.raises(UsageError, match="a C compiler"):
        trainer.choose_attention(Settings(precision="bf16", attention="fused"), shape, gpu)


@pytest.mark.parametrize(
    ("optimizer", "sharding"),
    [("adamw", []), ("adafactor", ["--fsdp", "--checkpoint-activations"]), ("adamw", ["--fsdp"])],
)
def test_two_ranks_match_one(corpus, tmp_path, t5, monkeypatch, optimizer, sharding):
    """One rank takes each step's batch from two streams, as two ranks do. Each resumes the other's run."""
    hide_the_gpu(monkeypatch)
    alone = ["--optimizer", optimizer, "--accumulation", "2", "--loader-workers", "2"]
    one, two = tmp_path / "one", tmp_path / "two"
    t5(*pretrain(corpus, one, 8, *alone, "--save-every", "4"))
    shutil.copytree(one, two)
    shutil.rmtree(two / "checkpoints/step-000000008")
    on_two_ranks(pretrain(corpus, two, 8, "--optimizer", optimizer, *sharding))
    for run in (one, two):
        t5(*pretrain(corpus, run, 10, *alone))
    for expected, found in zip(read_metrics(one), read_metrics(two), strict=True):
        for name in expected.keys() & {"step", "loss", "gradient_norm", "validation_loss"}:
            assert found[name] == pytest.approx(expected[name], 1e-4), (expected["step"], name)


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_checkpoint(corpus, tmp_path, t5, monkeypatch):
    t5(*pretrain(corpus, tmp_path, 4))
    good, loss = (
        (tmp_path / "checkpoints/step-000000004/model.safetensors").read_bytes(),
        trainer.Trainer.loss,
    )
    monkeypatch.setattr(trainer.Trainer, "loss", lambda *arguments: loss(*arguments) * torch.nan)
    status, _, err = t5(*pretrain(corpus, tmp_path, 9, "--save-every", "1"))
    assert (status, os.listdir(tmp_path / "checkpoints")) == (1, ["step-000000004"])
    assert "not finite at step 5" in err
    assert (tmp_path / "checkpoints/step-000000004/model.safetensors").read_bytes() == good


def test_a_step_that_does_not_fit_names_the_flags_that_help(corpus, tmp_path, t5, monkeypatch):
    def ask_too_much(*_):
        raise torch.OutOfMemoryError

    t5(*pretrain(corpus, tmp_path, 1))
    monkeypatch.setattr(trainer.Trainer, "loss", ask_too_much)
    status, _, err = t5(*pretrain(corpus, tmp_path, 2))
    assert (status, err.count("\n")) == (1, 1)
    assert "Raise --accumulation" in err


def test_a_rank_without_a_gpu_of_its_own_is_refused(corpus, tmp_path, t5, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setenv("LOCAL_RANK", "1")
    status, _, err = t5(*pretrain(corpus, tmp_path, 1))
    assert status == 2
    assert "Lower --nproc-per-node to 1" in err


def test_what_cannot_work_gets_one_line(corpus, sample, tmp_path, t5):
    def refusal(*arguments):
        status, _, err = t5(*arguments)
        assert (status, err.count("\n")) == (2, 1)
        return err

    run, vocab = tmp_path / "run", ["--vocab", corpus.parent / "spiece.model"]
    build_corpus(write_wet(tmp_path / "a.gz", [record("u:1", "Menu")]), tmp_path / "empty")
    build_corpus(sample, tmp_path / "small")
    assert "does not exist" in refusal("pretrain", tmp_path / "gone", "-o", run)
    assert "no finished corpus" in refusal("pretrain", sample, "-o", run)
    assert "too small" in refusal("pretrain", tmp_path / "empty", "-o", run)
    assert "too small" in refusal("pretrain", tmp_path / "small", "-o", run, *vocab, "--input-length", 1800)
    assert "100 sentinels" in refusal(*pretrain(corpus, run, 1, "--input-length", 4096))
    assert "too few tokens" in refusal(*pretrain(corpus, run, 1, "--noise-rate", 0.9, "--mean-span", 1))
    assert "below 1" in refusal(*pretrain(corpus, run, 1, "--noise-rate", 15))
    assert "multiple of 3" in refusal(*pretrain(corpus, run, 1, "--accumulation", 3))
    assert "needs a GPU" in refusal(*pretrain(corpus, run, 1, "--attention", "fused", "--precision", "fp32"))
    assert "no SentencePiece" in refusal(*pretrain(corpus, run, 1, "--vocab", corpus / "README.md"))
    assert "holds files and no run" in refusal(*pretrain(corpus, sample, 1))
    assert "no folder" in refusal("generate", tmp_path / "gone", "Hello")
    assert not run.exists()
    t5(*pretrain(corpus, run, 1))
    assert "has --seed 0, not 1" in refusal(*pretrain(corpus, run, 2, "--seed", 1))
    assert "another corpus" in refusal("pretrain", tmp_path / "small", "-o", run, *vocab)
    next(run.glob("checkpoints/*/model.safetensors")).write_bytes(b"cut")
    assert "is damaged" in refusal(*pretrain(corpus, run, 2))


@pytest.fixture
def mirror(corpus):
    """Serve one model's vocabulary as Hugging Face does, but with a new connection for each request."""
    vocabulary = (corpus.parent / "spiece.model").read_bytes()
    commit = "1" * 40
    blob = hashlib.sha1(vocabulary).hexdigest()
    listing = [{"type": "file", "path": "spiece.model", "size": len(vocabulary), "oid": blob}]
    bodies = {
        "/api/models/some/model/revision/main": json.dumps({"id": "some/model", "sha": commit}).encode(),
        f"/api/models/some/model/tree/{commit}": json.dumps(listing).encode(),
        f"/some/model/resolve/{commit}/spiece.model": vocabulary,
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = bodies.get(self.path.partition("?")[0], b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", f'"{blob}"')
            self.send_header("X-Repo-Commit", commit)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_download_works_with_the_timeout_that_mirrors_advise(corpus, mirror, tmp_path):
    # The client reads its settings when it is imported, so it needs a process of its own.
    env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    env |= {"HF_ENDPOINT": mirror, "HF_HOME": str(tmp_path / "hf"), "HF_HUB_ETAG_TIMEOUT": "1500000000"}
    script = "from c4forge.model.weights import find_vocabulary; print(find_vocabulary('some/model').size)"
    result = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert int(result.stdout) == find_vocabulary(str(corpus.parent / "spiece.model")).size


def test_the_trainer_loads_neither_beam_nor_transformers():
    script = "import sys, c4forge.model.train, c4forge.model.decoding; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"apache_beam", "transformers", "c4forge.pipelines"} & set(loaded)


def test_the_benchmark_runs(corpus):
    benchmark = [sys.executable, os.path.join(os.path.dirname(__file__), "../../benchmarks/train.py")]
    options = ["--size", "tiny", "--batch-size", "1", "--rounds", "1", "--corpus", corpus]
    out = subprocess.check_output([*benchmark, *options], text=True)
    assert "| transformers |" in out
    assert "million tokens a second" in out


@pytest.fixture(scope="module")
def languages(tmp_path_factory):
    """400 English pages and 25 Russian ones."""
    folder = tmp_path_factory.mktemp("languages")
    texts = [
        "The weather was fine and all of us went down to the river, where we stayed for the whole day. "
    ] * 400
    texts += ["Погода была хорошая, и мы все вместе пошли к реке, чтобы провести там целый день. "] * 25
    records = [
        record(f"http://example.org/{i}", f"{text}It was very nice there. {i}" if i < 400 else f"{text}{i}")
        for i, text in enumerate(texts)
    ]
    paths = [write_wet(folder / "in" / f"{i}.gz", records[i::5]) for i in range(5)]
    recipe = load_recipe("tfds-multilingual", min_long_lines=0, validation_one_in=10)
    build_corpus(paths, folder / "corpus", recipe)
    return folder / "corpus"


@pytest.mark.parametrize("temperature", [1, 3.33, 1000])
def test_languages_are_drawn_by_temperature(languages, temperature):
    opened = Corpus.open(str(languages))
    sizes = {name: sum(group.rows for group in groups) for name, groups in by_language(opened.train).items()}
    streams = Text(opened, None, Objective(Settings(language_temperature=temperature)))
    windows = [list(itertools.islice(streams.windows(stream, 2, 0), 20)) for stream in range(2)]
    drawn = Counter(text for some in windows for window in some for text in window)
    russian, english = ([n for text, n in drawn.items() if text.isascii() == kind] for kind in (False, True))
    expected = (sizes["ru"] / sizes["en"]) ** (1 / temperature)
    assert sum(russian) / sum(english) == pytest.approx(expected, rel=0.01)
    assert (len(russian), len(english)) == (sizes["ru"], sizes["en"])
    assert max(max(russian) - min(russian), max(english) - min(english)) <= 1
    one_token_each = SimpleNamespace(encode_documents=lambda texts: [[1]] * len(texts))
    assert set(by_language(opened.limited(50, one_token_each).train)) == {"en", "ru"}
    assert next(streams.windows(1, 2, 0, first=7)) == windows[1][7]


def test_languages_need_a_vocabulary_of_their_own(corpus, languages, tmp_path, t5):
    status, _, err = t5(
        "pretrain", languages, "-o", tmp_path / "run", "--vocab", corpus.parent / "spiece.model"
    )
    assert (status, "does not fit the languages" in err) == (2, True)
    (tmp_path / "task.csv").write_text("input,target\nthe,water\n")
    t5(*pretrain(corpus, tmp_path / "english", 1))
    task = ["--task", "custom", "--train", tmp_path / "task.csv", "--validation", tmp_path / "task.csv"]
    err = t5("finetune", tmp_path / "english", *task, "--corpus", languages, "-o", tmp_path / "tuned")[2]
    assert "does not fit the languages" in err
    assert t5("vocab", languages, "--size", 200, "-o", languages.parent / "spiece.model")[0] == 0
    assert t5(*pretrain(languages, tmp_path / "run", 2))[0] == 0
