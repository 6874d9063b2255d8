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
    """What is added to the scores, in the form that the attention kernel takes."""

    # For SDPA: the positions and all masks.
    dense_BHLK: Tensor | None = None
    # For FlexAttention: the positions and the causal mask, by head and offset.
    by_offset: Tensor | None = None
    # For the fused kernel: the positions and the causal mask, with the padding apart.
    shared_HLK: Tensor | None = None
    is_real_BK: Tensor | None = None


def memory_bias(is_real_BK: Tensor | None) -> Bias:
    """Return the bias of cross-attention, which only hides the input's padding."""
    if is_real_BK is None:
        return Bias()
    return Bias(dense_BHLK=torch.where(is_real_BK, 0.0, -math.inf)[:, None, None])


def position_bias(
    by_offset: Tensor, queries: int, is_real_BK: Tensor | None, prefix: int, kernel: str
) -> Bias:
    """Return the bias of self-attention, with which a query sees no later key but those of the prefix.

    `by_offset` runs from the first key as the last query sees it, to the last key as the first one does.
    """
    keys = by_offset.shape[1] - queries + 1
    device = by_offset.device
    if not prefix:
        is_ahead = torch.arange(by_offset.shape[1], device=device) >= keys
        by_offset = by_offset.masked_fill(is_ahead, -math.inf)
    if kernel == "flex" and is_real_BK is None and prefix in (0, keys):
        return Bias(by_offset=by_offset.contiguous())

    key_K = torch.arange(keys, device=device)
    query_L1 = key_K[keys - queries :, None]
    bias_HLK = by_offset.unfold(1, keys, 1).flip(1).contiguous()
    if 0 < prefix < keys:
        bias_HLK = bias_HLK.masked_fill((key_K > query_L1) & (key_K >= prefix), -math.inf)
    if kernel == "fused":
        return Bias(shared_HLK=bias_HLK, is_real_BK=is_real_BK)
    if is_real_BK is None:
        return Bias(dense_BHLK=bias_HLK[None])

    # Padding sees itself. At the front of a causal row it would else see nothing, and have no softmax.
    is_seen_B1LK = is_real_BK[:, None, None] | (key_K == query_L1)
    return Bias(dense_BHLK=bias_HLK + torch.where(is_seen_B1LK, 0.0, -math.inf))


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
    """Cross-entropy over the targets that are no padding. It may overwrite the logits."""
    logits_NV = logits_NV.to(torch.promote_types(logits_NV.dtype, torch.float32))
    if torch.compiler.is_compiling():
        # The compiler fuses this form into one pass each way, with no copy of the logits in fp32.
        return functional.cross_entropy(logits_NV, targets_N, ignore_index=PAD)
    return cast(Tensor, _LossInPlace.apply(logits_NV, targets_N))


class _LossInPlace(torch.autograd.Function):
    """The logits are the largest tensor of a step. PyTorch's loss would make three more of that size."""

    @staticmethod
    def forward(context: Any, logits_NV: Tensor, targets_N: Tensor) -> Tensor:
        shifted_NV = logits_NV.sub_(logits_NV.amax(1, keepdim=True))
        chosen_N = shifted_NV.gather(1, targets_N[:, None])[:, 0]
        # Below this, a probability would be a denormal number, which a CPU multiplies very slowly.
        odds_NV = shifted_NV.clamp_(min=-60).exp_()
        total_N = odds_NV.sum(1)
        is_real_N = targets_N != PAD
        weight_N = is_real_N.to(logits_NV.dtype) / is_real_N.sum()
        context.save_for_backward(odds_NV, total_N, weight_N, targets_N)
        return ((total_N.log() - chosen_N) * weight_N).sum()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        odds_NV, total_N, weight_N, targets_N = context.saved_tensors
        weight_N = weight_N * gradients[0]
        return odds_NV.mul_((weight_N / total_N)[:, None]).scatter_add_(
            1, targets_N[:, None], -weight_N[:, None]
        ), None
