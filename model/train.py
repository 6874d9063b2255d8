"""The one loop, for pretraining and for fine-tuning."""

import contextlib
import dataclasses
import hashlib
import math
import os
import signal
import statistics
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .config import SHAPES, Settings
from .corpus import MIN_VALIDATION_PAGES, Corpus
from .data import Batch, Position, Streams, Text, load_batches
from .errors import TrainingError, UsageError
from .evaluation import Encoded, TaskFiles
from .metrics import UNIGRAM, Recorder, peak_flops, plot_losses
from .objectives import Objective
from .ranks import join_ranks
from .run_folder import RunFolder
from .sampling import mixture_shares
from .t5 import T5, training_flops
from .trainer import Trainer
from .vocab import PAD, Pair, Vocabulary
from .weights import find_vocabulary, load_model

Say = Callable[[str], None]


@dataclasses.dataclass
class _Validation:
    pairs: list[Pair]
    tasks: list[Encoded]
    vocabulary: Vocabulary

    def measure(self, trainer: Trainer, batch_size: int) -> dict[str, float]:
        """`score` is the mean over the tasks of the mean of each one's metrics."""
        values, means = {"validation_loss": trainer.validate(self.pairs, batch_size)}, []
        for number, data in enumerate(self.tasks):
            with trainer.evaluating():
                outputs = data.predict([trainer.model], self.vocabulary)
            scores = data.score(outputs)
            is_repeated = any(other.task is data.task for other in self.tasks[:number])
            values |= {
                f"{data.task.name}{f'-{number + 1}' * is_repeated}/{name}": x for name, x in scores.items()
            }
            means.append(statistics.mean(scores.values()))
        return values | ({"score": statistics.mean(means)} if means else {})


def train(
    output: str | os.PathLike[str],
    settings: Settings,
    corpus: Corpus | None,
    tasks: Sequence[TaskFiles] = (),
    say: Say = print,
    held_out: list[tuple[str, str]] | None = None,
) -> int:
    """Trains or resumes, and returns the step reached. SIGTERM or Ctrl-C saves, and returns early."""
    run, objective = RunFolder(Path(output).expanduser()), Objective(settings) if corpus else None
    with join_ranks() as ranks, contextlib.ExitStack() as stack:
        say = say if ranks.is_first else lambda _: None
        parts = ranks.count * settings.accumulation
        if settings.batch_size % parts:
            raise UsageError(f"--batch-size must be a multiple of {parts}, the ranks times --accumulation.")
        workers = (
            settings.loader_workers if settings.loader_workers >= 0 else 2 * (ranks.device.type == "cuda")
        )
        model, vocabulary = _first_model(settings, run)
        lengths = settings.input_length, settings.target_length
        examples = [task.encode(True, vocabulary, lengths, say).pairs for task in tasks]
        scored = [task.encode(False, vocabulary, lengths, say) for task in tasks if task.validation]
        fingerprint = _fingerprint(corpus, [*examples, *(data.pairs for data in scored)])
        run.check_fits(settings, fingerprint)

        text, sizes, pairs = None, list(map(len, examples)), [pair for data in scored for pair in data.pairs]
        if corpus and objective:
            if corpus.held_out_pages and not pairs and not held_out:
                say(
                    f"The validation split has under {MIN_VALIDATION_PAGES} pages, "
                    f"so training pages are held out for it: {corpus.held_out_pages}."
                )
            corpus = corpus.limited(settings.limit_tokens, vocabulary) if settings.limit_tokens else corpus
            text = Text(corpus, vocabulary, objective)
            text.check_vocabulary()
            sizes, pairs = (
                [*sizes, sum(group.rows for group in corpus.train)],
                pairs or text.validation(held_out),
            )
        count, shares = ranks.count * max(workers, 1), mixture_shares(sizes, settings)
        streams = Streams(examples, text, shares, count, settings.batch_size // parts, settings.seed)
        trainer = Trainer(model, settings, ranks)
        # Every rank has looked at the folder before the first one writes to it.
        ranks.wait()
        if ranks.is_first:
            stack.enter_context(run.lock())
            run.describe(settings, model.shape, vocabulary, fingerprint)
        size, learning = (
            sum(tensor.numel() for tensor in tensors.values()) / 1e6
            for tensors in (trainer.tensors["model"], trainer.optimizer.parameters)
        )
        say(f"{size:,.1f} M parameters{f', of which {learning:,.1f} M learn' * (learning < size)}.")
        say(f"Device: {trainer.describe()}.")
        if len(shares) > 1:
            names = [*(task.task for task in tasks), "text"]
            listed = (f"{name} {share:.1%}" for name, share in zip(names, shares, strict=False))
            say(f"Mixture: {', '.join(listed)}.")
        state = _resume(run, trainer, streams, say)
        if state["step"] < settings.steps:
            _loop(trainer, streams, _Validation(pairs, scored, vocabulary), run, state, workers)
        elif ranks.is_first:
            # The run may have been killed just after its last checkpoint.
            run.prune()
            plot_losses(run.path)
        if best := state.get("best"):
            say(
                f"The run's model is that of step {best['step']:,}, with the best score: {best['score']:.4f}."
            )
        return int(state["step"])


def _first_model(settings: Settings, run: RunFolder) -> tuple[T5, Vocabulary]:
    torch.manual_seed(settings.seed)
    if run.checkpoints():
        return load_model(str(run.path), settings.dropout, newest=True)
    if not settings.init:
        vocabulary = find_vocabulary(settings.vocab)
        changes: dict[str, Any] = {
            "vocab_size": vocabulary.padded_size,
            "architecture": settings.architecture,
        }
        return T5(
            dataclasses.replace(SHAPES[settings.form][settings.size], **changes), settings.dropout
        ), vocabulary
    model, vocabulary = load_model(settings.init, settings.dropout)
    if settings.method == "adapters" and model.shape.adapter_width not in (0, settings.adapter_width):
        raise UsageError(f"{settings.init} has adapters. Add --adapter-width {model.shape.adapter_width}.")
    if settings.method == "adapters" and not model.shape.adapter_width:
        weights = model.state_dict()
        model = T5(dataclasses.replace(model.shape, adapter_width=settings.adapter_width), settings.dropout)
        model.load_state_dict(weights, strict=False)
    return model, vocabulary


def _fingerprint(corpus: Corpus | None, tasks: list[list[Pair]]) -> str:
    tokens = (np.concatenate([row for pair in pairs for row in pair]).tobytes() for pairs in tasks)
    digests = [hashlib.sha256(some).hexdigest() for some in tokens]
    return " ".join([corpus.fingerprint, *digests] if corpus else digests)


def _resume(run: RunFolder, trainer: Trainer, streams: Streams, say: Say) -> dict[str, Any]:
    """The step, each stream's position as a row of numbers, and the best score so far."""
    if not run.checkpoints():
        return {"step": -1, "streams": [[*Position()[:5], *[0] * len(streams.tasks)]] * streams.count}
    state = run.restore({"optimizer": trainer.optimizer.state}, run.checkpoints()[-1])
    say(f"Resuming after step {state['step']:,}.")
    if "best" in state and not run.holds(state["best"]["step"]):
        del state["best"]
    if len(state["streams"]) != streams.count:
        say("The number of ranks or loader workers has changed, so the data goes on from a new shuffle.")
        epoch, _, _, _, batches, *taken = np.max(state["streams"], axis=0).tolist()
        taken = [count * len(state["streams"]) // streams.count for count in taken]
        state["streams"] = [[epoch + 1, 0, 0, 0, batches, *taken]] * streams.count
    return state


def _loop(
    trainer: Trainer,
    streams: Streams,
    validation: _Validation,
    run: RunFolder,
    state: dict[str, Any],
    workers: int,
) -> None:
    settings, ranks, step = trainer.settings, trainer.ranks, state["step"]
    each = streams.count // ranks.count
    rows = list(enumerate(state["streams"]))[ranks.rank * each : (ranks.rank + 1) * each]
    mine = {stream: Position._make([*row[:5], tuple(row[5:])]) for stream, row in rows}
    peak = peak_flops(ranks.device, torch.bfloat16 if trainer.bf16 else torch.float32)
    # Of a weight's three products, a frozen one needs two.
    share = 2 / 3 if settings.method == "adapters" else 1

    def learn(batches: Iterator[Batch]) -> dict[str, float]:
        started, parts = time.perf_counter(), [next(batches) for _ in range(settings.accumulation)]
        loss, norm = trainer.step(step, [part[:2] for part in parts])
        if not math.isfinite(loss + norm):
            raise TrainingError(
                f"The loss or its gradient is not finite at step {step:,}. {run.what_stays()}"
            )
        mine.update({part.stream: part.after for part in parts})
        seconds, shapes = time.perf_counter() - started, [(len(x[0]), len(y[0])) for x, y, *_ in parts]
        tokens = sum(int((side != PAD).sum()) for part in parts for side in part[:2])
        flops = streams.batch_size * sum(training_flops(trainer.model.shape, *lengths) for lengths in shapes)
        rates = {"tokens_per_second": ranks.count * tokens / seconds, "mfu": share * flops / seconds / peak}
        return {"loss": loss, "gradient_norm": norm, "learning_rate": trainer.optimizer.rate(step), **rates}

    with _stop_requests() as stop, contextlib.ExitStack() as stack:
        batches = stack.enter_context(load_batches(streams, mine, workers))
        recorder = Recorder(run.path, step, settings.steps) if ranks.is_first else None
        if recorder:
            stack.callback(recorder.close)
        is_stopping = False
        while step < settings.steps and not is_stopping:
            # Step 0 only measures the model as it came.
            step += 1
            values = learn(batches) if step else {}
            if not step and not validation.tasks:
                values[UNIGRAM] = _unigram_loss(validation.pairs)
            is_stopping = bool(ranks.sum(torch.tensor([float(stop.is_set())], device=ranks.device)).item())
            # A stop waits for a validation on tasks, so that a resumed run has the same best checkpoint.
            if step == settings.steps or (
                step % settings.validate_every == 0 and (validation.tasks or not is_stopping)
            ):
                values |= validation.measure(trainer, streams.batch_size)
            # Of equal scores, the one with the lower loss is better.
            best, rank = state.get("best"), (values.get("score", 0), -values.get("validation_loss", 0))
            if is_best := "score" in values and (not best or rank > (best["score"], -best["loss"])):
                state["best"] = {"step": step, "score": values["score"], "loss": values["validation_loss"]}
            if recorder:
                recorder.record(step, values)
            state["step"] = step
            if (
                step == settings.steps
                or is_best
                or (step and (is_stopping or step % settings.save_every == 0))
            ):
                state["streams"] = ranks.gather([[*at[:5], *at.taken] for at in mine.values()])
                run.save(trainer.tensors, state, ranks)


def _unigram_loss(pairs: list[Pair]) -> float:
    """The loss of a model that knows only how often each token occurs in these very targets."""
    counts = np.unique(np.concatenate([targets for _, targets in pairs]), return_counts=True)[1]
    return float(-(counts * np.log(counts / counts.sum())).sum() / counts.sum())


@contextlib.contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    stop = threading.Event()
    signals = (signal.SIGTERM, signal.SIGINT) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in signals}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
