"""A model with its optimizer, on this rank's device."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from .config import Settings
from .data import pad_pairs, real_tokens
from .errors import UsageError
from .optimizers import OPTIMIZERS
from .ranks import Ranks, hold_gradients
from .t5 import T5
from .vocab import PAD, Pair


class Trainer:
    def __init__(self, model: T5, settings: Settings, ranks: Ranks) -> None:
        self.model, self.settings, self.ranks = model, settings, ranks
        on_gpu = ranks.device.type == "cuda"
        self.bf16 = settings.precision == "bf16" or (settings.precision == "auto" and on_gpu)
        if settings.attention == "flex" and not (on_gpu and settings.compile):
            raise UsageError("--attention flex trains only on a GPU, and with --compile.")
        for stack in model.stacks:
            stack.checkpoints_activations = settings.checkpoint_activations
            stack.uses_flex = settings.attention == "flex"
            # Layer by layer: they are alike, so each kind is compiled once.
            for layer in stack.layers if settings.compile else []:
                layer.compile()
        for name, parameter in model.named_parameters():
            parameter.requires_grad_(settings.method != "adapters" or "adapter" in name or "norm" in name)
        self.module: nn.Module = ranks.spread(model.train(), settings.fsdp, self.bf16)
        parameters: dict[str, Tensor] = dict(model.named_parameters())
        learning = {name: parameter for name, parameter in parameters.items() if parameter.requires_grad}
        self.optimizer = OPTIMIZERS[settings.optimizer](learning, settings)
        self.tensors = {"model": parameters, "optimizer": self.optimizer.state}

    def loss(self, inputs: Tensor, targets: Tensor) -> Tensor:
        parts = inputs, targets, real_tokens(inputs)
        moved = [part if part is None else part.to(self.ranks.device, non_blocking=True) for part in parts]
        with torch.autocast(self.ranks.device.type, torch.bfloat16, enabled=self.bf16):
            loss: Tensor = self.module(*moved)
        return loss

    def step(self, step: int, parts: list[tuple[Tensor, Tensor]]) -> tuple[float, float]:
        """The loss and the gradient's norm. If either is not finite, the weights stay as they were."""
        # Dropout's random state follows from these three, so a checkpoint holds it by holding the step.
        seeds = np.random.SeedSequence([self.settings.seed, step, self.ranks.rank])
        torch.manual_seed(int(seeds.generate_state(1)[0]))
        # Shards need every rank to take as many passes, and a GPU gains more from one large pass.
        if self.ranks.device.type == "cpu" and not self.settings.fsdp:
            parts = [piece for part in parts for piece in _by_length(*part)]
        # Every real token of the step weighs the same, and the ranks' gradients are averaged.
        tokens = torch.tensor(
            [float((targets != PAD).sum()) for _, targets in parts], device=self.ranks.device
        )
        weights, total = tokens * self.ranks.count / self.ranks.sum(tokens.sum()), tokens.new_zeros(1)
        for number, (inputs, targets) in enumerate(parts):
            with hold_gradients(self.module, number + 1 < len(parts)):
                loss = self.loss(inputs, targets) * weights[number]
                loss.backward()
            total += loss.detach()
        mean, norm = self.ranks.sum(total).item() / self.ranks.count, self.optimizer.gradient_norm().item()
        if math.isfinite(mean + norm):
            self.optimizer.step(step, norm, self.frozen(step))
        return mean, norm

    def frozen(self, step: int) -> tuple[str, ...]:
        """Gradual unfreezing frees one more layer of each stack, from the top, in each part of the run."""
        depth = self.model.shape.decoder_layers if self.settings.method == "unfreeze" else 0
        layers = range(depth - 1 - (step - 1) * depth // self.settings.steps)
        return tuple(f"{stack}.layers.{layer}." for stack in ("encoder", "decoder") for layer in layers)

    @torch.no_grad()
    def validate(self, pairs: list[Pair], batch_size: int) -> float:
        """Every rank runs every batch, since a sharded model needs them all to take each pass."""
        self.module.eval()
        pairs, total = sorted(pairs, key=lambda pair: len(pair[0])), 0.0
        for inputs, targets in (
            pad_pairs(pairs[at : at + batch_size]) for at in range(0, len(pairs), batch_size)
        ):
            total += self.loss(inputs, targets).item() * int((targets != PAD).sum())
        self.module.train()
        return total / sum(len(targets) for _, targets in pairs)


def _by_length(inputs: Tensor, targets: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Pieces of a batch in which no input is under 60% of the longest, each with its own padding."""
    lengths = (inputs != PAD).sum(1)
    while lengths.any():
        rows = lengths >= 0.6 * lengths.max()
        yield inputs[rows, : lengths.max()], targets[rows][:, (targets[rows] != PAD).any(0)]
        lengths = lengths * ~rows
