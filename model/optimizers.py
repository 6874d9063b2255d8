"""T5's Adafactor and RMS-scaled AdamW, each with its schedule.

Both move a tensor in proportion to its own RMS. T5 needs that: its tensors start at very different scales.
"""

import math

import torch
from torch import Tensor

from .config import Settings
from .ranks import beside, whole

_MIN_SCALE = 1e-3
# Adapters start at zero and have much to learn, so they move as if they were as large as this.
_ADAPTER_SCALE = 1.0


def _norm(tensor: Tensor) -> Tensor:
    return whole(torch.linalg.vector_norm(tensor))


def _rms(tensor: Tensor) -> Tensor:
    return _norm(tensor) / math.sqrt(tensor.numel())


class Optimizer:
    """`state` is all that a checkpoint must hold, by name."""

    def __init__(self, parameters: dict[str, Tensor], settings: Settings) -> None:
        self.parameters, self.settings = parameters, settings
        self.state = {
            f"{name}/{part}": tensor
            for name, parameter in parameters.items()
            for part, tensor in self._new_state(parameter).items()
        }

    @torch.no_grad()
    def gradient_norm(self) -> Tensor:
        return _norm(torch.stack([_norm(p.grad) for p in self.parameters.values() if p.grad is not None]))

    @torch.no_grad()
    def step(self, step: int, gradient_norm: float, frozen: tuple[str, ...] = ()) -> None:
        """Steps count from 1. Parameters whose names begin as one of `frozen` only gather their state."""
        for name, parameter in self.parameters.items():
            assert parameter.grad is not None
            direction = self._direction(name, parameter.grad, step, gradient_norm)
            if not name.startswith(frozen):
                size = _rms(parameter).clamp(min=_ADAPTER_SCALE if ".adapter." in name else _MIN_SCALE)
                parameter.addcmul_(direction, beside(size * self.rate(step), parameter), value=-1)
            parameter.grad = None

    def rate(self, step: int) -> float:
        raise NotImplementedError

    def _new_state(self, parameter: Tensor) -> dict[str, Tensor]:
        raise NotImplementedError

    def _direction(self, name: str, gradient: Tensor, step: int, gradient_norm: float) -> Tensor:
        raise NotImplementedError


class Adafactor(Optimizer):
    """Shazeer and Stern (2018) as T5 ran it: no momentum, and updates clipped to an RMS of 1."""

    def rate(self, step: int) -> float:
        warmup = self.settings.warmup_steps
        return self.settings.learning_rate * math.sqrt(warmup / max(step, warmup))

    def _new_state(self, parameter: Tensor) -> dict[str, Tensor]:
        if parameter.ndim < 2 or min(parameter.shape) < 128:
            return {"squares": torch.zeros_like(parameter)}
        sizes = zip(("rows", "columns"), parameter.shape, strict=True)
        return {part: torch.zeros(size, device=parameter.device) for part, size in sizes}

    def _direction(self, name: str, gradient: Tensor, step: int, gradient_norm: float) -> Tensor:
        squares, newness = gradient.square().add_(1e-30), step**-0.8
        if f"{name}/squares" in self.state:
            direction = gradient * self.state[f"{name}/squares"].lerp_(squares, newness).rsqrt()
        else:
            rows = self.state[f"{name}/rows"].lerp_(whole(squares.sum(1)) / squares.shape[1], newness)
            columns = self.state[f"{name}/columns"].lerp_(whole(squares.sum(0)) / squares.shape[0], newness)
            direction = gradient * beside((rows / rows.mean()).rsqrt()[:, None], gradient)
            direction *= beside(columns.rsqrt(), gradient)
        return direction.div_(beside(_rms(direction).clamp(min=1), gradient))


class ScaledAdamW(Optimizer):
    """After nanoT5 (Nawrot, 2023): gradients clipped to a norm of 1, no weight decay, cosine decay."""

    def rate(self, step: int) -> float:
        warmup, peak = self.settings.warmup_steps, self.settings.learning_rate
        if step <= warmup:
            return peak * step / warmup
        return peak * (1 + math.cos(math.pi * (step - warmup) / (self.settings.steps - warmup + 1))) / 2

    def _new_state(self, parameter: Tensor) -> dict[str, Tensor]:
        return {"mean": torch.zeros_like(parameter), "squares": torch.zeros_like(parameter)}

    def _direction(self, name: str, gradient: Tensor, step: int, gradient_norm: float) -> Tensor:
        gradient.div_(max(1.0, gradient_norm))
        mean = self.state[f"{name}/mean"].lerp_(gradient, 1 - 0.9)
        squares = self.state[f"{name}/squares"].mul_(0.999).addcmul_(gradient, gradient, value=1 - 0.999)
        # Both averages start at zero, and are corrected for that.
        correction = (1 - 0.9**step) / math.sqrt(1 - 0.999**step)
        # The gradient has served, and its memory takes the result.
        return gradient.copy_(squares).sqrt_().add_(1e-6).mul_(correction).reciprocal_().mul_(mean)


OPTIMIZERS = {"adafactor": Adafactor, "adamw": ScaledAdamW}
