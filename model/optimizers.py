"""T5's Adafactor and RMS-scaled AdamW, each with its schedule.

Both move a tensor in proportion to its own RMS. T5 needs that: its tensors start at very different scales.
"""

import math
from collections import defaultdict

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor

from .config import Settings
from .ranks import beside, local, whole

_MIN_SCALE = 1e-3
# Adapters start at zero and have much to learn, so they move as if they were as large as this.
_ADAPTER_SCALE = 1.0
# The most numbers that a GPU updates at once, which bounds the memory for temporary tensors.
_GROUP_NUMBERS = 2**26


class Optimizer:
    """`state` is all that a checkpoint must hold, by name."""

    def __init__(self, parameters: dict[str, Tensor], settings: Settings) -> None:
        self.parameters = parameters
        self.settings = settings
        self.state = {
            f"{name}/{part}": tensor
            for name, parameter in parameters.items()
            for part, tensor in self._new_state(parameter).items()
        }
        self.groups = _group(parameters)

    @torch.no_grad()
    def gradient_norm(self) -> Tensor:
        gradients = [parameter.grad for parameter in self.parameters.values() if parameter.grad is not None]
        norm: Tensor = torch.linalg.vector_norm(_norms(gradients))
        return norm

    @torch.no_grad()
    def step(self, step: int, gradient_norm: float, frozen: tuple[str, ...] = ()) -> None:
        """Steps count from 1. Parameters whose names begin as one of `frozen` only gather their state."""
        sizes = self._step_sizes(step, frozen)
        for names in self.groups:
            gradients = [self._take_gradient(name) for name in names]
            self._update(names, gradients, [sizes[name] for name in names], step, gradient_norm)

    def rate(self, step: int) -> float:
        raise NotImplementedError

    def _new_state(self, parameter: Tensor) -> dict[str, Tensor]:
        raise NotImplementedError

    def _update(
        self, names: list[str], gradients: list[Tensor], sizes: list[float], step: int, gradient_norm: float
    ) -> None:
        """Update one group's state, and move each of its parameters by a step of the given size."""
        raise NotImplementedError

    def _step_sizes(self, step: int, frozen: tuple[str, ...]) -> dict[str, float]:
        """Return each parameter's RMS times the rate, or zero if it is frozen."""
        norms = _norms(list(self.parameters.values())).tolist()
        rate = self.rate(step)
        sizes = {}
        for (name, parameter), norm in zip(self.parameters.items(), norms, strict=True):
            rms = norm / math.sqrt(parameter.numel())
            least = _ADAPTER_SCALE if ".adapter." in name else _MIN_SCALE
            sizes[name] = 0.0 if name.startswith(frozen) else rate * max(rms, least)
        return sizes

    def _take_gradient(self, name: str) -> Tensor:
        parameter = self.parameters[name]
        gradient = parameter.grad
        assert gradient is not None
        parameter.grad = None
        return gradient

    def _weights(self, names: list[str]) -> list[Tensor]:
        return [local(self.parameters[name]) for name in names]

    def _states(self, names: list[str], part: str) -> list[Tensor]:
        return [local(self.state[f"{name}/{part}"]) for name in names]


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

    def _update(
        self, names: list[str], gradients: list[Tensor], sizes: list[float], step: int, gradient_norm: float
    ) -> None:
        # A shape's suffix is G for the group's tensors, R for rows and C for columns.
        stacked = _stack(gradients)
        squares = stacked.square().add_(1e-30)
        if f"{names[0]}/squares" in self.state:
            local(stacked).mul_(self._average(names, "squares", local(squares), step).rsqrt())
        else:
            rows_GR = self._average(names, "rows", whole(squares.sum(2)) / squares.shape[2], step)
            columns_GC = self._average(names, "columns", whole(squares.sum(1)) / squares.shape[1], step)
            rows_GR = rows_GR / rows_GR.mean(1, keepdim=True)
            stacked *= beside(rows_GR.rsqrt()[:, :, None], stacked)
            stacked *= beside(columns_GC.rsqrt()[:, None], stacked)

        each = tuple(range(1, stacked.ndim))
        norms = whole(torch.linalg.vector_norm(stacked, dim=each, keepdim=True))
        excess = (norms / math.sqrt(gradients[0].numel())).clamp(min=1)
        directions = local(stacked)
        scales = torch.tensor(sizes).to(excess.device, non_blocking=True).view_as(excess)
        directions.mul_(scales / excess)
        torch._foreach_sub_(self._weights(names), directions.unbind())

    def _average(self, names: list[str], part: str, values: Tensor, step: int) -> Tensor:
        """Move the running averages toward the stacked values, and return them stacked."""
        averages = self._states(names, part)
        torch._foreach_lerp_(averages, values.unbind(), step**-0.8)
        return _stack(averages)


class ScaledAdamW(Optimizer):
    """After nanoT5 (Nawrot, 2023): gradients clipped to a norm of 1, no weight decay, cosine decay."""

    def rate(self, step: int) -> float:
        warmup, peak = self.settings.warmup_steps, self.settings.learning_rate
        if step <= warmup:
            return peak * step / warmup
        return peak * (1 + math.cos(math.pi * (step - warmup) / (self.settings.steps - warmup + 1))) / 2

    def _new_state(self, parameter: Tensor) -> dict[str, Tensor]:
        return {"mean": torch.zeros_like(parameter), "squares": torch.zeros_like(parameter)}

    def _update(
        self, names: list[str], gradients: list[Tensor], sizes: list[float], step: int, gradient_norm: float
    ) -> None:
        gradients = [local(gradient) for gradient in gradients]
        means = self._states(names, "mean")
        squares = self._states(names, "squares")
        if gradient_norm > 1:
            torch._foreach_div_(gradients, gradient_norm)
        torch._foreach_lerp_(means, gradients, 1 - 0.9)
        torch._foreach_mul_(squares, 0.999)
        torch._foreach_addcmul_(squares, gradients, gradients, 1 - 0.999)

        # The gradients have served, and their memory takes the divisors.
        divisors = gradients
        torch._foreach_copy_(divisors, squares)
        torch._foreach_sqrt_(divisors)
        torch._foreach_add_(divisors, 1e-6)
        # Both averages start at zero, and are corrected for that.
        correction = math.sqrt(1 - 0.999**step) / (1 - 0.9**step)
        torch._foreach_addcdiv_(self._weights(names), means, divisors, [-size * correction for size in sizes])


def _group(parameters: dict[str, Tensor]) -> list[list[str]]:
    """Return the names of the parameters, in groups of one shape that are updated together."""
    by_shape: dict[torch.Size, list[str]] = defaultdict(list)
    for name, parameter in parameters.items():
        by_shape[parameter.shape].append(name)
    groups = []
    for names in by_shape.values():
        size = _group_size(parameters[names[0]])
        groups += [names[start : start + size] for start in range(0, len(names), size)]
    return groups


def _group_size(parameter: Tensor) -> int:
    """Return how many tensors like this one to update at once."""
    # A GPU would wait for the launch of each small kernel, but a CPU does best with one tensor in its cache.
    if parameter.is_cpu or isinstance(parameter, DTensor):
        return 1
    return max(1, _GROUP_NUMBERS // parameter.numel())


def _stack(tensors: list[Tensor]) -> Tensor:
    """Stack the tensors, with no copy if there is only one."""
    return tensors[0].unsqueeze(0) if len(tensors) == 1 else torch.stack(tensors)


def _norms(tensors: list[Tensor]) -> Tensor:
    """Return the norm of each tensor, over all of its shards."""
    if isinstance(tensors[0], DTensor):
        return torch.stack([whole(torch.linalg.vector_norm(tensor)) for tensor in tensors])
    return torch.stack(torch._foreach_norm(tensors))


OPTIMIZERS = {"adafactor": Adafactor, "adamw": ScaledAdamW}
