"""The training loop."""

import contextlib
import dataclasses
import math
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from .config import SHAPES, Settings
from .corpus import MIN_VALIDATION_PAGES, Corpus
from .corruption import Spans
from .data import Position, Streams, load_batches
from .errors import TrainingError, UsageError
from .metrics import UNIGRAM, Recorder, peak_flops
from .optimizers import OPTIMIZERS
from .ranks import Ranks, hold_gradients, join_ranks
from .run_folder import RunFolder
from .t5 import T5, training_flops
from .vocab import Vocabulary
from .weights import find_vocabulary, load_model


class Trainer:
    """A model with its optimizer, on this rank's device."""

    def __init__(self, model: T5, settings: Settings, ranks: Ranks) -> None:
        self.model, self.settings, self.ranks = model, settings, ranks
        on_gpu = ranks.device.type == "cuda"
        self.bf16 = settings.precision == "bf16" or (settings.precision == "auto" and on_gpu)
        if settings.attention == "flex" and not (on_gpu and settings.compile):
            raise UsageError("--attention flex trains only on a GPU, and with --compile.")
        for stack in (model.encoder, model.decoder):
            stack.checkpoints_activations = settings.checkpoint_activations
            stack.uses_flex = settings.attention == "flex"
            # Layer by layer: they are alike, so each kind is compiled once.
            for layer in stack.layers if settings.compile else []:
                layer.compile()
        self.module: nn.Module = ranks.spread(model.train(), settings.fsdp, self.bf16)
        self.optimizer = OPTIMIZERS[settings.optimizer](dict(model.named_parameters()), settings)
        self.tensors = {"model": self.optimizer.parameters, "optimizer": self.optimizer.state}

    def loss(self, inputs: Tensor, targets: Tensor) -> Tensor:
        with torch.autocast(self.ranks.device.type, torch.bfloat16, enabled=self.bf16):
            loss: Tensor = self.module(
                *(part.to(self.ranks.device, non_blocking=True) for part in (inputs, targets))
            )
        return loss

    def step(self, step: int, parts: list[tuple[Tensor, Tensor]]) -> tuple[float, float]:
        """The loss and the gradient's norm. If either is not finite, the weights stay as they were."""
        # Dropout's random state follows from these three, so a checkpoint holds it by holding the step.
        torch.manual_seed(
            int(np.random.SeedSequence([self.settings.seed, step, self.ranks.rank]).generate_state(1)[0])
        )
        total = torch.zeros(1, device=self.ranks.device)
        for number, (inputs, targets) in enumerate(parts, 1):
            with hold_gradients(self.module, number < len(parts)):
                loss = self.loss(inputs, targets) / len(parts)
                loss.backward()
            total += loss.detach()
        mean, norm = self.ranks.sum(total).item() / self.ranks.count, self.optimizer.gradient_norm().item()
        if math.isfinite(mean + norm):
            self.optimizer.step(step, norm)
        return mean, norm

    @torch.no_grad()
    def validate(self, inputs: Tensor, targets: Tensor, batch_size: int) -> float:
        """Every rank runs every batch, since a sharded model needs them all to take each pass."""
        self.module.eval()
        batches = zip(inputs.split(batch_size), targets.split(batch_size), strict=True)
        total = sum(self.loss(*batch).item() * len(batch[0]) for batch in batches)
        self.module.train()
        return total / len(inputs)


def pretrain(
    corpus: str, output: str | os.PathLike[str], settings: Settings, say: Callable[[str], None] = print
) -> int:
    """Trains or resumes, and returns the step reached. SIGTERM or Ctrl-C saves, and returns early."""
    opened, run = Corpus.open(corpus), RunFolder(Path(output).expanduser())
    spans = Spans.filling(settings.input_length, settings.noise_rate, settings.mean_span)
    run.check_fits(settings, opened.fingerprint)
    with join_ranks() as ranks, contextlib.ExitStack() as stack:
        say = say if ranks.is_first else lambda _: None
        parts = ranks.count * settings.accumulation
        if settings.batch_size % parts:
            raise UsageError(f"--batch-size must be a multiple of {parts}, the ranks times --accumulation.")
        workers = (
            2 * (ranks.device.type == "cuda") if settings.loader_workers < 0 else settings.loader_workers
        )
        model, vocabulary = _first_model(settings, run)
        count, batch_size = ranks.count * max(workers, 1), settings.batch_size // parts
        streams = Streams(
            opened, vocabulary, spans, count, batch_size, settings.seed, settings.language_temperature
        )
        validation, trainer = streams.validation(), Trainer(model, settings, ranks)
        # Every rank has looked at the folder before the first one writes to it.
        ranks.wait()
        if ranks.is_first:
            stack.callback(os.close, run.lock())
            run.describe(settings, model.shape, vocabulary, opened.fingerprint)
        size = sum(parameter.numel() for parameter in model.parameters())
        say(f"{size / 1e6:,.1f} M parameters, {spans.input_length} + {spans.target_length} tokens.")
        if opened.held_out_pages:
            say(
                f"The validation split has under {MIN_VALIDATION_PAGES} pages, "
                f"so training pages are held out for it: {opened.held_out_pages}."
            )
        step, positions = _resume(run, trainer, streams, say)
        return (
            _loop(trainer, streams, validation, run, step, positions, workers)
            if step < settings.steps
            else step
        )


def _first_model(settings: Settings, run: RunFolder) -> tuple[T5, Vocabulary]:
    torch.manual_seed(settings.seed)
    if run.checkpoints():
        return load_model(str(run.path), settings.dropout)
    if settings.init:
        return load_model(settings.init, settings.dropout)
    vocabulary = find_vocabulary(settings.vocab)
    shape = dataclasses.replace(SHAPES[settings.form][settings.size], vocab_size=vocabulary.padded_size)
    return T5(shape, settings.dropout), vocabulary


def _resume(
    run: RunFolder, trainer: Trainer, streams: Streams, say: Callable[[str], None]
) -> tuple[int, list[Position]]:
    if not run.checkpoints():
        return 0, [Position()] * streams.count
    state = run.restore({"optimizer": trainer.optimizer.state})
    step, positions = state["step"], [Position(*position) for position in state["streams"]]
    say(f"Resuming after step {step:,}.")
    if len(positions) == streams.count:
        return step, positions
    say("The number of ranks or loader workers has changed, so the data goes on from a new shuffle.")
    epoch, batches = (
        max(position.epoch for position in positions),
        max(position.batches for position in positions),
    )
    return step, [Position(epoch + 1, batches=batches)] * streams.count


def _loop(
    trainer: Trainer,
    streams: Streams,
    validation: tuple[Tensor, Tensor],
    run: RunFolder,
    step: int,
    positions: list[Position],
    workers: int,
) -> int:
    settings, ranks, spans = trainer.settings, trainer.ranks, streams.spans
    each = streams.count // ranks.count
    mine = {stream: positions[stream] for stream in range(ranks.rank * each, (ranks.rank + 1) * each)}
    batches = load_batches(streams, mine, workers)
    flops = settings.batch_size * training_flops(trainer.model.shape, spans.input_length, spans.target_length)
    peak = ranks.count * peak_flops(ranks.device, torch.bfloat16 if trainer.bf16 else torch.float32)
    with contextlib.ExitStack() as stack:
        stop = stack.enter_context(_stop_requests())
        record: Callable[[int, dict[str, float]], None] = lambda _step, _values: None  # noqa: E731
        if ranks.is_first:
            record = stack.enter_context(contextlib.closing(Recorder(run.path, step, settings.steps))).record
        if not step:
            first = trainer.validate(*validation, streams.batch_size)
            record(0, {"validation_loss": first, UNIGRAM: _unigram_loss(validation[1])})
        is_stopping = False
        while step < settings.steps and not is_stopping:
            step, started = step + 1, time.perf_counter()
            parts = [next(batches) for _ in range(settings.accumulation)]
            loss, norm = trainer.step(step, [(part.inputs, part.targets) for part in parts])
            if not math.isfinite(loss + norm):
                raise TrainingError(
                    f"The loss or its gradient is not finite at step {step:,}. {run.what_stays()}"
                )
            mine |= {part.stream: part.after for part in parts}
            is_stopping = bool(ranks.sum(torch.tensor([float(stop.is_set())], device=ranks.device)).item())
            seconds, is_last = time.perf_counter() - started, step == settings.steps
            values = {
                "loss": loss,
                "gradient_norm": norm,
                "learning_rate": trainer.optimizer.rate(step),
                "tokens_per_second": settings.batch_size
                * (spans.input_length + spans.target_length)
                / seconds,
                "mfu": flops / seconds / peak,
            }
            if (is_last or step % settings.validate_every == 0) and not is_stopping:
                values["validation_loss"] = trainer.validate(*validation, streams.batch_size)
            record(step, values)
            if is_last or is_stopping or step % settings.save_every == 0:
                run.save(step, trainer.tensors, ranks.gather([list(at) for at in mine.values()]), ranks)
    return step


def _unigram_loss(targets: Tensor) -> float:
    """The loss of a model that knows only how often each token occurs in these very targets."""
    shares = targets.unique(return_counts=True)[1] / targets.numel()
    return float(-(shares * shares.log()).sum())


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
