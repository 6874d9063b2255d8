"""Attention with a learned bias, and the loss, each in the way that suits the device."""

import math
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor
from torch.nn import functional

from .vocab import PAD

# The scores that the CPU works on at a time, so that they stay in its cache.
_TILE_SCORES = 2**19


class Bias(NamedTuple):
    """What is added to the scores: as a full tensor, or for FlexAttention by head and offset."""

    dense_BHLK: Tensor | None = None
    by_offset: Tensor | None = None

    @staticmethod
    def of(
        by_offset: Tensor | None, queries: int, is_real_BK: Tensor | None, prefix: int = 0, flex: bool = False
    ) -> "Bias":
        """`by_offset` runs from the first key as the last query sees it, to the last as the first does.

        With it, a query sees no later key but those of the prefix.
        """
        dense = None
        if by_offset is not None:
            keys, device = by_offset.shape[1] - queries + 1, by_offset.device
            if not prefix:
                by_offset = by_offset.masked_fill(
                    torch.arange(keys + queries - 1, device=device) >= keys, -math.inf
                )
            if flex and is_real_BK is None and prefix in (0, keys):
                return Bias(by_offset=by_offset.contiguous())
            dense = by_offset.unfold(1, keys, 1).flip(1)[None].contiguous()
            if 0 < prefix < keys:
                places = torch.arange(keys, device=device)
                dense = dense.masked_fill((places > places[:, None]) & (places >= prefix), -math.inf)
        if is_real_BK is not None:
            padding = torch.where(is_real_BK, 0.0, -1e30)[:, None, None]
            dense = padding if dense is None else dense + padding
        return Bias(dense)


def attend(q_BHLE: Tensor, k_BHKE: Tensor, v_BHKE: Tensor, bias: Bias, dropout: float) -> Tensor:
    if bias.by_offset is not None:
        return _attend_flexibly(q_BHLE, k_BHKE, v_BHKE, bias.by_offset)
    dense = None if bias.dense_BHLK is None else bias.dense_BHLK.to(q_BHLE.dtype)
    # On a CPU, SDPA's fast kernel cannot give a gradient to the bias, and its other one keeps every score.
    if dense is not None and dense.requires_grad and q_BHLE.is_cpu and not dropout and len(dense) == 1:
        return cast(Tensor, _attend_in_tiles(q_BHLE, k_BHKE, v_BHKE, dense))
    return functional.scaled_dot_product_attention(q_BHLE, k_BHKE, v_BHKE, dense, dropout, scale=1.0)


def _attend_flexibly(q_BHLE: Tensor, k_BHKE: Tensor, v_BHKE: Tensor, by_offset: Tensor) -> Tensor:
    from torch.nn.attention.flex_attention import flex_attention

    last_query = q_BHLE.shape[2] - 1

    def add_bias(score: Tensor, _example: Tensor, head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        return score + by_offset[head, key - query + last_query]

    return flex_attention(q_BHLE, k_BHKE, v_BHKE, add_bias, scale=1.0)


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _attend_in_tiles(q: Tensor, k: Tensor, v: Tensor, bias: Tensor) -> Any:
    return _TiledAttention.apply(q, k, v, bias)


class _TiledAttention(torch.autograd.Function):
    """SDPA's fast kernel forward, and a backward that makes the weights again, a few heads at a time."""

    @staticmethod
    def forward(context: Any, q: Tensor, k: Tensor, v: Tensor, bias: Tensor) -> Tensor:
        out = functional.scaled_dot_product_attention(q, k, v, bias.detach(), scale=1.0)
        context.save_for_backward(q, k, v, bias, out)
        return out

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, ...]:
        (q, k, v, bias, out), (d_out,) = context.saved_tensors, gradients
        (d_q, d_k, d_v), d_bias = map(torch.empty_like, (q, k, v)), torch.zeros_like(bias)
        expected = (d_out * out).sum(-1, keepdim=True)
        (examples, heads, queries, _), keys = q.shape, k.shape[2]
        per_tile = max(torch.get_num_threads(), _TILE_SCORES // (queries * keys))
        head_step, example_step = min(heads, per_tile), max(1, per_tile // heads)
        for head in range(0, heads, head_step):
            some = slice(head, head + head_step)
            for example in range(0, examples, example_step):
                tile = slice(example, example + example_step), some
                weights = (q[tile] @ k[tile].mT).add_(bias[:, some]).softmax(-1)
                d_v[tile] = weights.mT @ d_out[tile]
                d_scores = (d_out[tile] @ v[tile].mT).sub_(expected[tile]).mul_(weights)
                d_q[tile], d_k[tile] = d_scores @ k[tile], d_scores.mT @ q[tile]
                d_bias[0, some] += d_scores.sum(0) if example_step > 1 else d_scores[0]
        return d_q, d_k, d_v, d_bias


def mean_loss(logits_NV: Tensor, targets_N: Tensor) -> Tensor:
    """Cross-entropy over the targets that are no padding. It overwrites the logits."""
    return cast(Tensor, _LossInPlace.apply(logits_NV, targets_N))


class _LossInPlace(torch.autograd.Function):
    """The logits are the largest tensor of a step. PyTorch's loss would make three more of that size."""

    @staticmethod
    def forward(context: Any, logits_NV: Tensor, targets_N: Tensor) -> Tensor:
        shifted_NV = logits_NV.sub_(logits_NV.amax(1, keepdim=True))
        chosen_N = shifted_NV.gather(1, targets_N[:, None])[:, 0]
        # Below this, a probability would be a denormal number, which a CPU multiplies very slowly.
        odds_NV = shifted_NV.clamp_(min=-60).exp_()
        total_N, weight_N = odds_NV.sum(1), (targets_N != PAD) / (targets_N != PAD).sum()
        context.save_for_backward(odds_NV, total_N, weight_N, targets_N)
        return ((total_N.log() - chosen_N) * weight_N).sum()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        odds_NV, total_N, weight_N, targets_N = context.saved_tensors
        weight_N = weight_N * gradients[0]
        return odds_NV.mul_((weight_N / total_N)[:, None]).scatter_add_(
            1, targets_N[:, None], -weight_N[:, None]
        ), None
