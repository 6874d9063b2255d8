"""Times a training step beside transformers' T5, at the same size, batch and precision, and the loader.

Both models start from the same weights and take the same optimizer, so the ratio is that of the models.
Their steps alternate, and the median counts. With --compile, ours is timed both eager and compiled.
"""

import argparse
import copy
import dataclasses
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
import transformers
from torch import Tensor

from c4forge.model.config import ATTENTION_KERNELS, SHAPES, Settings
from c4forge.model.corpus import Corpus
from c4forge.model.corruption import Spans
from c4forge.model.data import Position, Streams, Text
from c4forge.model.metrics import peak_flops
from c4forge.model.objectives import Objective
from c4forge.model.optimizers import OPTIMIZERS
from c4forge.model.ranks import Ranks
from c4forge.model.t5 import T5, training_flops
from c4forge.model.trainer import Trainer, uses_bf16
from c4forge.model.weights import export_model, find_vocabulary

# These rounds compile kernels and fill the allocator's cache, and are not counted.
WARMUP_ROUNDS = 3


@dataclasses.dataclass
class Candidate:
    """One way to take a training step, and what was measured of it."""

    name: str
    attention: str
    # Takes the step's number, the inputs and the targets, and returns the loss.
    step: Callable[[int, Tensor, Tensor], float]
    seconds: list[float] = dataclasses.field(default_factory=list)
    losses: list[float] = dataclasses.field(default_factory=list)

    @property
    def median_seconds(self) -> float:
        return statistics.median(self.seconds[WARMUP_ROUNDS:])


def our_candidate(model: T5, settings: Settings, device: torch.device) -> Candidate:
    trainer = Trainer(copy.deepcopy(model), settings, Ranks(0, 1, device))

    def step(number: int, inputs: Tensor, targets: Tensor) -> float:
        loss, _ = trainer.step(number, [(inputs, targets)])
        return loss

    name = "c4forge, compiled" if settings.compile else "c4forge"
    return Candidate(name, trainer.attention_kernel, step)


def their_candidate(folder: str, settings: Settings, device: torch.device) -> Candidate:
    model = transformers.T5ForConditionalGeneration.from_pretrained(folder, dropout_rate=settings.dropout)
    model.to(device).train()
    optimizer = OPTIMIZERS[settings.optimizer](dict(model.named_parameters()), settings)
    forward = torch.compile(model) if settings.compile else model
    bf16 = uses_bf16(settings, device)

    def step(number: int, inputs: Tensor, targets: Tensor) -> float:
        with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
            loss = forward(input_ids=inputs.to(device), labels=targets.to(device), use_cache=False).loss
        loss.backward()
        optimizer.step(number, optimizer.gradient_norm().item())
        return loss.item()

    name = "transformers, compiled" if settings.compile else "transformers"
    return Candidate(name, model.config._attn_implementation, step)


def make_candidates(
    settings: Settings, kernels: list[str], compile_theirs: bool, device: torch.device
) -> list[Candidate]:
    """Return the candidates, with the baseline first."""
    model = T5(SHAPES["1.0"][settings.size], settings.dropout)
    eager = dataclasses.replace(settings, compile=False)
    compiled = dataclasses.replace(settings, compile=True)
    with tempfile.TemporaryDirectory() as folder:
        export_model(model, find_vocabulary(settings.vocab), Path(folder))
        candidates = [their_candidate(folder, eager, device)]
        if compile_theirs:
            candidates.append(their_candidate(folder, compiled, device))
    for kernel in kernels:
        # FlexAttention trains only when it is compiled.
        if kernel != "flex" or not settings.compile:
            candidates.append(our_candidate(model, dataclasses.replace(eager, attention=kernel), device))
        if settings.compile:
            candidates.append(our_candidate(model, dataclasses.replace(compiled, attention=kernel), device))
    return candidates


def time_models(settings: Settings, kernels: list[str], compile_theirs: bool, rounds: int) -> None:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    spans = Spans.filling(settings.input_length, settings.noise_rate, settings.mean_span)
    candidates = make_candidates(settings, kernels, compile_theirs, device)
    for number in range(1, WARMUP_ROUNDS + rounds + 1):
        inputs = torch.randint(2, 32_000, (settings.batch_size, spans.input_length))
        targets = torch.randint(2, 32_000, (settings.batch_size, spans.target_length))
        for candidate in candidates:
            started = time.perf_counter()
            candidate.losses.append(candidate.step(number, inputs, targets))
            if device.type == "cuda":
                torch.cuda.synchronize()
            candidate.seconds.append(time.perf_counter() - started)
    print_table(candidates, settings, spans, device)


def print_table(candidates: list[Candidate], settings: Settings, spans: Spans, device: torch.device) -> None:
    dtype = torch.bfloat16 if uses_bf16(settings, device) else torch.float32
    peak = peak_flops(device, dtype)
    shape = SHAPES["1.0"][settings.size]
    flops = settings.batch_size * training_flops(shape, spans.input_length, spans.target_length)
    tokens = settings.batch_size * (spans.input_length + spans.target_length)
    baseline = candidates[0].median_seconds

    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
    print(f"{settings.size}, batch {settings.batch_size}, dropout {settings.dropout}, {settings.optimizer}")
    print(f"{hardware}, {dtype}, torch {torch.__version__}, transformers {transformers.__version__}\n")
    print("| | Attention | Step, ms | Tokens/s | MFU | Ratio | First step, s | Last loss |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for candidate in candidates:
        seconds = candidate.median_seconds
        cells = [
            candidate.name,
            candidate.attention,
            f"{1000 * seconds:,.0f}",
            f"{tokens / seconds:,.0f}",
            f"{flops / seconds / peak:.1%}",
            f"{baseline / seconds:.2f}",
            f"{candidate.seconds[0]:.0f}",
            f"{candidate.losses[-1]:.3f}",
        ]
        print(f"| {' | '.join(cells)} |")


def time_loader(corpus: str, vocab: str) -> None:
    """Within the first epoch, so that no document is seen twice, and with the reading of its shards."""
    spans = Objective(Settings())
    streams = Streams([], Text(Corpus.open(corpus), find_vocabulary(vocab), spans), [1], 1, 32, seed=0)
    tokens, started = 0, time.perf_counter()
    for batch in streams.batches(0, Position()):
        tokens += len(batch.inputs) * spans.tokens
        if batch.after.epoch or tokens > 30e6:
            break
    print(
        f"\nLoader: {tokens / (time.perf_counter() - started) / 1e6:.2f} million tokens a second on one core."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", default="small")
    parser.add_argument("--batch-size", type=int, default=4)
    parser.add_argument("--dropout", type=float, default=0.0)
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--compile-transformers", action="store_true", help="also time that, compiled")
    parser.add_argument("--attention", nargs="+", choices=ATTENTION_KERNELS, default=[Settings.attention])
    parser.add_argument("--optimizer", choices=OPTIMIZERS, default=Settings.optimizer)
    parser.add_argument("--vocab", default=Settings.vocab, help="T5's vocabulary, as a file or a model")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--corpus", help="also time the loader on this corpus")
    args = vars(parser.parse_args())
    rounds = args.pop("rounds")
    corpus = args.pop("corpus")
    kernels = args.pop("attention")
    compile_theirs = args.pop("compile_transformers")
    settings = Settings(**args)
    if rounds:
        time_models(settings, kernels, compile_theirs, rounds)
    if corpus:
        time_loader(corpus, settings.vocab)


if __name__ == "__main__":
    main()
