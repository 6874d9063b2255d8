"""Times a training step beside transformers' T5, at the same size, batch and precision, and the loader.

Both models take the same optimizer, so the ratio is that of the models. Their steps alternate, and the
median counts. On a GPU, run it with --compile, and again with --attention flex.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers

from c4forge.model.config import SHAPES, Settings
from c4forge.model.corpus import Corpus
from c4forge.model.corruption import Spans
from c4forge.model.data import Position, Streams, Text
from c4forge.model.metrics import peak_flops
from c4forge.model.objectives import Objective
from c4forge.model.optimizers import OPTIMIZERS
from c4forge.model.ranks import Ranks
from c4forge.model.t5 import T5, training_flops
from c4forge.model.trainer import Trainer
from c4forge.model.weights import export_model, find_vocabulary


def peer_step(
    folder: str, settings: Settings, device: torch.device, bf16: bool, compiled: bool
) -> Callable[..., Any]:
    model = transformers.T5ForConditionalGeneration.from_pretrained(folder, dropout_rate=settings.dropout)
    optimizer = OPTIMIZERS[settings.optimizer](dict(model.to(device).train().named_parameters()), settings)
    forward = torch.compile(model) if compiled else model

    def step(number: int, parts: list[tuple[torch.Tensor, torch.Tensor]]) -> None:
        ((inputs, targets),) = parts
        with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
            loss = forward(input_ids=inputs.to(device), labels=targets.to(device), use_cache=False).loss
        loss.backward()
        optimizer.step(number, optimizer.gradient_norm().item())

    return step


def time_models(settings: Settings, rounds: int) -> None:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    spans, vocabulary = Spans.filling(settings.input_length, 0.15, 3), find_vocabulary(settings.vocab)
    model = T5(SHAPES["1.0"][settings.size], settings.dropout)
    with tempfile.TemporaryDirectory() as folder:
        export_model(model, vocabulary, Path(folder))
        trainer = Trainer(model, settings, Ranks(0, 1, device))
        steps = {
            "c4forge": trainer.step,
            "transformers": peer_step(folder, settings, device, trainer.bf16, False),
        }
        if settings.compile:
            steps["transformers, compiled"] = peer_step(folder, settings, device, trainer.bf16, True)
    lengths = spans.input_length, spans.target_length
    inputs, targets = (torch.randint(2, 32_000, (settings.batch_size, length)) for length in lengths)
    seconds: dict[str, list[float]] = {name: [] for name in steps}
    for number in range(1, rounds + 3):
        for name, step in steps.items():
            started = time.perf_counter()
            step(number, [(inputs, targets)])
            if device.type == "cuda":
                torch.cuda.synchronize()
            seconds[name].append(time.perf_counter() - started)
    peak = peak_flops(device, torch.bfloat16 if trainer.bf16 else torch.float32)
    flops, medians = settings.batch_size * training_flops(model.shape, *lengths), {}
    print(f"{settings.size}, batch {settings.batch_size}, dropout {settings.dropout}, on {device.type}\n")
    print("| | Tokens/s | MFU | c4forge's ratio |\n|---|--:|--:|--:|")
    for name, times in seconds.items():
        median = medians[name] = statistics.median(times[2:])
        rate = settings.batch_size * sum(lengths) / median
        print(f"| {name} | {rate:,.0f} | {flops / median / peak:.0%} | {median / medians['c4forge']:.2f} |")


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
    parser.add_argument("--attention", default="sdpa")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--corpus", help="also time the loader on this corpus")
    args = vars(parser.parse_args())
    rounds, corpus = args.pop("rounds"), args.pop("corpus")
    settings = Settings(**args)
    if rounds:
        time_models(settings, rounds)
    if corpus:
        time_loader(corpus, settings.vocab)


if __name__ == "__main__":
    main()
