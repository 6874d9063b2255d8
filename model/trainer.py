"""A model with its optimizer, on this rank's device."""

import contextlib
import importlib.util
import math
import os
import shutil
import sysconfig
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from .config import Settings, Shape
from .data import pad_pairs, real_tokens
from .errors import TrainingError, UsageError
from .optimizers import OPTIMIZERS
from .ranks import Ranks, hold_gradients
from .t5 import T5
from .vocab import PAD, Pair


class Trainer:
    def __init__(self, model: T5, settings: Settings, ranks: Ranks) -> None:
        self.model, self.settings, self.ranks = model, settings, ranks
        self.bf16 = uses_bf16(settings, ranks.device)
        self.attention_kernel = choose_attention(settings, model.shape, ranks.device)
        for stack in model.stacks:
            stack.checkpoints_activations = settings.checkpoint_activations
            stack.attention_kernel = self.attention_kernel
        if settings.compile:
            _compile(model, ranks.device)
        for name, parameter in model.named_parameters():
            parameter.requires_grad_(settings.method != "adapters" or "adapter" in name or "norm" in name)
        self.module: nn.Module = ranks.spread(model.train(), settings.fsdp, self.bf16)
        parameters: dict[str, Tensor] = dict(model.named_parameters())
        learning = {name: parameter for name, parameter in parameters.items() if parameter.requires_grad}
        self.optimizer = OPTIMIZERS[settings.optimizer](learning, settings)
        self.tensors = {"model": parameters, "optimizer": self.optimizer.state}

    def describe(self) -> str:
        """Return a line that says where and how the model is trained."""
        device = self.ranks.device
        parts = [torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"]
        if self.ranks.count > 1:
            parts.append(f"{self.ranks.count} ranks")
        parts.append("bf16" if self.bf16 else "fp32")
        parts.append(f"{self.attention_kernel} attention")
        parts.append("compiled" if self.settings.compile else "not compiled")
        return ", ".join(parts)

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
            with hold_gradients(self.module, number + 1 < len(parts)), _explaining_lack_of_memory():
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

    @contextlib.contextmanager
    def evaluating(self) -> Iterator[None]:
        """Put the model in evaluation mode, uncompiled.

        PyTorch compiles a function for eight kinds of input, and runs any further kind uncompiled.
        Validation and decoding would use up the eight, and leave none for training.
        """
        self.module.eval()
        with contextlib.ExitStack() as stack:
            stack.callback(self.module.train)
            if self.settings.compile:
                stack.enter_context(torch.compiler.set_stance("force_eager"))
            yield

    @torch.no_grad()
    def validate(self, pairs: list[Pair], batch_size: int) -> float:
        """Every rank runs every batch, since a sharded model needs them all to take each pass."""
        pairs = sorted(pairs, key=lambda pair: len(pair[0]))
        total = 0.0
        with self.evaluating():
            for start in range(0, len(pairs), batch_size):
                inputs, targets = pad_pairs(pairs[start : start + batch_size])
                total += self.loss(inputs, targets).item() * int((targets != PAD).sum())
        return total / sum(len(targets) for _, targets in pairs)


def uses_bf16(settings: Settings, device: torch.device) -> bool:
    """Return whether to compute in bf16. GPUs before the A100 only emulate it, so they take fp32."""
    if settings.precision != "auto":
        return settings.precision == "bf16"
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def choose_attention(settings: Settings, shape: Shape, device: torch.device) -> str:
    """Return the kernel for self-attention in training, or refuse one that cannot run."""
    if settings.attention == "flex" and not (device.type == "cuda" and settings.compile):
        raise UsageError("--attention flex trains only on a GPU, and with --compile.")
    if settings.attention == "fused" and (missing := _missing_for_fused(settings, shape, device)):
        raise UsageError(f"--attention fused needs {missing}. Use --attention sdpa.")
    return settings.attention


def _missing_for_fused(settings: Settings, shape: Shape, device: torch.device) -> str | None:
    """Return what the fused kernel needs and does not have, if anything."""
    if device.type != "cuda" or not uses_bf16(settings, device):
        return "a GPU and bf16"
    if shape.head_width not in (32, 64, 128):
        return "heads that are 32, 64 or 128 wide"
    if not _can_build_triton_kernels():
        return "Triton, a C compiler and Python's headers"
    return None


def _can_build_triton_kernels() -> bool:
    """Return whether Triton is installed, with the tools that it needs to build its launcher."""
    compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    header = Path(sysconfig.get_path("include"), "Python.h")
    return bool(importlib.util.find_spec("triton") and compiler and header.exists())


def _compile(model: T5, device: torch.device) -> None:
    """Compile the model layer by layer. The layers are alike, so each kind is compiled once."""
    for stack in model.stacks:
        for layer in stack.layers:
            layer.compile()
    # A CPU is faster with the loss that works in place.
    if device.type == "cuda":
        model.loss.compile()


@contextlib.contextmanager
def _explaining_lack_of_memory() -> Iterator[None]:
    """Replace PyTorch's report on its allocator with the flags that help."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise TrainingError(
            "The GPU has too little memory for a step. Raise --accumulation, or add --checkpoint-activations."
        ) from None


def _by_length(inputs: Tensor, targets: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Pieces of a batch in which no input is under 60% of the longest, each with its own padding."""
    lengths = (inputs != PAD).sum(1)
    while lengths.any():
        rows = lengths >= 0.6 * lengths.max()
        yield inputs[rows, : lengths.max()], targets[rows][:, (targets[rows] != PAD).any(0)]
        lengths = lengths * ~rows
