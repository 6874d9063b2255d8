"""Several processes under torchrun, or one alone: the rest of the trainer need not know which."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Replicate, distribute_tensor

from .errors import UsageError
from .t5 import T5


@dataclasses.dataclass(frozen=True)
class Ranks:
    rank: int
    count: int
    device: torch.device

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def sum(self, values: Tensor) -> Tensor:
        if self.count > 1:
            dist.all_reduce(values)
        return values

    def gather(self, rows: list[list[int]]) -> list[list[int]]:
        """The rows of every rank, in order. Each must give as many."""
        table = torch.zeros(self.count, len(rows), len(rows[0]), dtype=torch.int64, device=self.device)
        table[self.rank] = torch.tensor(rows)
        gathered: list[list[int]] = self.sum(table).flatten(0, 1).tolist()
        return gathered

    def wait(self) -> None:
        self.sum(torch.zeros(1, device=self.device)).item()

    def spread(self, model: T5, shard: bool, bf16: bool) -> nn.Module:
        """The module to call: a copy of the model on each rank, or a shard of it."""
        if self.count == 1 or not shard:
            model.to(self.device)
            return model if self.count == 1 else nn.parallel.DistributedDataParallel(model)
        from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard, register_fsdp_forward_method

        if model.shape.architecture == "shared":
            raise UsageError("Layers that share weights cannot be sharded. Add --no-fsdp.")
        mesh = init_device_mesh(self.device.type, (self.count,))
        policy = MixedPrecisionPolicy(
            torch.bfloat16 if bf16 else None, torch.float32, cast_forward_inputs=False
        )
        for module in (*(layer for stack in model.stacks for layer in stack.layers), model):
            fully_shard(module, mesh=mesh, mp_policy=policy)
        for method in ("encode", "decode"):
            register_fsdp_forward_method(model, method)
        return model


@contextlib.contextmanager
def join_ranks() -> Iterator[Ranks]:
    count, on_gpu = int(os.environ.get("WORLD_SIZE", 1)), torch.cuda.is_available()
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if on_gpu else torch.device("cpu")
    if on_gpu:
        gpus = torch.cuda.device_count()
        if device.index >= gpus:
            raise UsageError(f"Each rank needs a GPU of its own. Lower --nproc-per-node to {gpus}.")
        torch.cuda.set_device(device)
    if count > 1:
        dist.init_process_group("nccl" if on_gpu else "gloo")
    yield Ranks(dist.get_rank() if count > 1 else 0, count, device)
    # Not after a failure: this would wait for ranks that are waiting for us.
    if count > 1:
        dist.destroy_process_group()


def hold_gradients(module: nn.Module, hold: bool) -> contextlib.AbstractContextManager[Any]:
    """DDP need exchange gradients only after a step's last part. Shards could not keep them until then."""
    is_copied = isinstance(module, nn.parallel.DistributedDataParallel)
    return module.no_sync() if hold and is_copied else contextlib.nullcontext()  # type: ignore[operator]


def whole(tensor: Tensor) -> Tensor:
    """All of a tensor that may be sharded, or a sum that each rank has only a part of."""
    return tensor.full_tensor() if isinstance(tensor, DTensor) else tensor


def local(tensor: Tensor) -> Tensor:
    """Return this rank's part of a tensor that may be sharded. It shares the tensor's memory."""
    return tensor.to_local() if isinstance(tensor, DTensor) else tensor


def beside(tensor: Tensor, other: Tensor) -> Tensor:
    """A whole tensor, in a form that can meet `other` in an operation."""
    return (
        DTensor.from_local(tensor, other.device_mesh, [Replicate()]) if isinstance(other, DTensor) else tensor
    )


@torch.no_grad()
def fill(target: Tensor, values: Tensor) -> None:
    if isinstance(target, DTensor):
        values = distribute_tensor(values, target.device_mesh, target.placements, src_data_rank=None)
    target.copy_(values)
