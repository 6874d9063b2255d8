"""FlashAttention (Dao, 2023) in Triton, with a gradient for T5's position bias.

PyTorch's fastest attention kernels give no gradient to a bias, and the one that does writes it out for
every example. Here no score reaches memory: each kernel computes again the tiles that it needs. No kernel
uses atomic sums, so the results are the same in every run.

Shapes are named as in `t5.py`. 3 stands for the query, key and value, and P is L rounded up to whole tiles.
"""

# Triton's decorators and tensors have no types.
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators

import math
from typing import Any, NamedTuple

import torch
import triton  # type: ignore[import-untyped]
import triton.language as tl  # type: ignore[import-untyped]
from torch import Tensor
from torch.nn import functional

# The GPU's exponential has base 2, so scores are scaled to match.
_LOG2_E = tl.constexpr(math.log2(math.e))
_LARGEST_TILE = 128


class Tiling(NamedTuple):
    """The scores that a kernel works on at a time, and the share of the GPU that it uses for them."""

    queries: int
    keys: int
    warps: int
    stages: int


_FORWARD = Tiling(queries=64, keys=64, warps=4, stages=3)
_QUERY_GRADIENT = Tiling(queries=64, keys=64, warps=4, stages=3)
_KEY_VALUE_GRADIENT = Tiling(queries=64, keys=64, warps=4, stages=3)
_BIAS_GRADIENT = Tiling(queries=64, keys=64, warps=4, stages=3)


def attend_fused(qkv_BL3HE: Tensor, bias_HLL: Tensor, is_real_BL: Tensor | None, dropout: float) -> Tensor:
    """Return self-attention's mixed values, of shape BLHE. Padding is hidden from all but itself."""
    examples, length, _, heads, _ = qkv_BL3HE.shape
    seeds_BHL = None
    if dropout:
        seeds_BHL = torch.randint(2**31 - 1, (examples, heads, length), device=qkv_BL3HE.device).int()
    if is_real_BL is not None:
        is_real_BL = is_real_BL.int()
    mixed_BLHE: Tensor = _attend(qkv_BL3HE, bias_HLL, is_real_BL, seeds_BHL, dropout)[0]
    return mixed_BLHE


@torch.library.custom_op("c4forge::attend", mutates_args=())
def _attend(
    qkv: Tensor, bias: Tensor, is_real: Tensor | None, seeds: Tensor | None, dropout: float
) -> tuple[Tensor, Tensor]:
    """Return the mixed values, and the logarithm of each query's softmax denominator."""
    examples, length, _, heads, _ = qkv.shape
    mixed, log_totals = _empty_outputs(qkv)
    inputs = _kernel_inputs(qkv, bias, is_real, seeds, dropout)
    grid = triton.cdiv(length, _FORWARD.queries), heads, examples
    _forward[grid](mixed, log_totals, **inputs, **_launch_options(_FORWARD))
    return mixed, log_totals


@torch.library.custom_op("c4forge::attend_backward", mutates_args=())
def _attend_backward(
    d_mixed: Tensor,
    mixed: Tensor,
    log_totals: Tensor,
    qkv: Tensor,
    bias: Tensor,
    is_real: Tensor | None,
    seeds: Tensor | None,
    dropout: float,
) -> tuple[Tensor, Tensor]:
    """Return the gradients of `qkv` and of the bias."""
    examples, length, _, heads, _ = qkv.shape
    d_qkv = qkv.new_empty(qkv.shape)
    d_bias = bias.new_empty(bias.shape)
    inputs = _kernel_inputs(qkv, bias, is_real, seeds, dropout)
    inputs["d_mixed"] = d_mixed.contiguous()
    inputs["log_totals"] = log_totals
    # The first kernel fills this for the other two.
    inputs["expected"] = torch.empty_like(log_totals)

    tiling = _QUERY_GRADIENT
    grid = triton.cdiv(length, tiling.queries), heads, examples
    _query_gradient[grid](d_qkv, mixed, **inputs, **_launch_options(tiling))

    tiling = _KEY_VALUE_GRADIENT
    grid = triton.cdiv(length, tiling.keys), heads, examples
    _key_value_gradient[grid](d_qkv, **inputs, **_launch_options(tiling))

    tiling = _BIAS_GRADIENT
    grid = triton.cdiv(length, tiling.keys), triton.cdiv(length, tiling.queries), heads
    _bias_gradient[grid](d_bias, examples, **inputs, **_launch_options(tiling))
    return d_qkv, d_bias


@_attend.register_fake
def _empty_outputs_of_attend(qkv: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    return _empty_outputs(qkv)


@_attend_backward.register_fake
def _empty_gradients(
    _d_mixed: Tensor, _mixed: Tensor, _log_totals: Tensor, qkv: Tensor, bias: Tensor, *_: object
) -> tuple[Tensor, Tensor]:
    return qkv.new_empty(qkv.shape), bias.new_empty(bias.shape)


def _save_for_backward(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    *tensors, ctx.dropout = inputs
    ctx.save_for_backward(*output, *tensors)


def _backward(context: Any, d_mixed: Tensor, _d_log_totals: Tensor) -> tuple[Tensor | None, ...]:
    d_qkv, d_bias = _attend_backward(d_mixed, *context.saved_tensors, context.dropout)
    return d_qkv, d_bias, None, None, None


_attend.register_autograd(_backward, setup_context=_save_for_backward)


def _empty_outputs(qkv_BL3HE: Tensor) -> tuple[Tensor, Tensor]:
    examples, length, _, heads, width = qkv_BL3HE.shape
    mixed_BLHE = qkv_BL3HE.new_empty(examples, length, heads, width)
    log_totals_BHL = qkv_BL3HE.new_empty(examples, heads, length, dtype=torch.float32)
    return mixed_BLHE, log_totals_BHL


def _kernel_inputs(
    qkv: Tensor, bias: Tensor, is_real: Tensor | None, seeds: Tensor | None, dropout: float
) -> dict[str, Any]:
    """Return the arguments that every kernel takes."""
    _, length, _, heads, width = qkv.shape
    # The bias hides the keys past the end, so that the kernels need not.
    extra = -length % _LARGEST_TILE
    bias_HPP = bias.to(qkv.dtype)
    if extra:
        bias_HPP = functional.pad(bias_HPP, (0, extra, 0, extra), value=-math.inf)
    return {
        "qkv": qkv.contiguous(),
        "bias": bias_HPP.contiguous(),
        "is_real": None if is_real is None else is_real.contiguous(),
        "seeds": None if seeds is None else seeds.contiguous(),
        "length": length,
        "padded_length": length + extra,
        "DROPOUT": dropout,
        "HEADS": heads,
        "WIDTH": width,
    }


def _launch_options(tiling: Tiling) -> dict[str, int]:
    return {
        "QUERIES": tiling.queries,
        "KEYS": tiling.keys,
        "num_warps": tiling.warps,
        "num_stages": tiling.stages,
        "enable_fp_fusion": True,
    }


@triton.jit
def _rows(tensor, example, head, rows, length, HEADS: tl.constexpr, WIDTH: tl.constexpr):
    """Point to some rows of one head, in a tensor of shape BLHE."""
    start = tensor + (example.to(tl.int64) * length * HEADS + head) * WIDTH
    return start + rows[:, None] * (HEADS * WIDTH) + tl.arange(0, WIDTH)[None, :]


@triton.jit
def _load_rows(tensor, example, head, rows, length, HEADS: tl.constexpr, WIDTH: tl.constexpr):
    pointers = _rows(tensor, example, head, rows, length, HEADS, WIDTH)
    return tl.load(pointers, mask=rows[:, None] < length, other=0.0)


@triton.jit
def _store_rows(values, tensor, example, head, rows, length, HEADS: tl.constexpr, WIDTH: tl.constexpr):
    pointers = _rows(tensor, example, head, rows, length, HEADS, WIDTH)
    tl.store(pointers, values, mask=rows[:, None] < length)


@triton.jit
def _load_by_query(tensor, example, head, queries, length, HEADS: tl.constexpr):
    """Load one number for each query, from a tensor of shape BHL."""
    return tl.load(tensor + (example * HEADS + head) * length + queries, mask=queries < length, other=0)


@triton.jit
def _load_bias(bias, head, query, key, padded_length):
    """Load a tile of the bias. Of `query` and `key`, one is a column and the other a row."""
    start = bias + head.to(tl.int64) * padded_length * padded_length
    return tl.load(start + query * padded_length + key).to(tl.float32)


@triton.jit
def _hide_padding(scores, is_real, example, query, key, length):
    if is_real is not None:
        is_real_key = tl.load(is_real + example * length + key, mask=key < length, other=0) != 0
        scores = tl.where(is_real_key | (key == query), scores, -float("inf"))
    return scores


@triton.jit
def _drop(values, seeds, example, head, query, key, length, HEADS: tl.constexpr, DROPOUT: tl.constexpr):
    """Apply dropout, by a hash of the query's seed and the key, so that all kernels drop the same."""
    if seeds is not None:
        seed = _load_by_query(seeds, example, head, query, length, HEADS)
        # MurmurHash3's finalizer. Triton's own generator would cost more than the attention.
        bits = seed.to(tl.uint32) + key.to(tl.uint32) * 0x9E3779B9
        bits = (bits ^ (bits >> 16)) * 0x85EBCA6B
        bits = (bits ^ (bits >> 13)) * 0xC2B2AE35
        values = tl.where(bits >= int(DROPOUT * 2**32), values * (1 / (1 - DROPOUT)), 0.0)
    return values


# The kernels treat `qkv` as a tensor with three times the heads: the queries', the keys' and the values'.
# fmt: off
@triton.jit
def _forward(
    mixed, log_totals, qkv, bias, is_real, seeds, length, padded_length,
    DROPOUT: tl.constexpr, HEADS: tl.constexpr, WIDTH: tl.constexpr,
    QUERIES: tl.constexpr, KEYS: tl.constexpr,
):
    """Mix the values for one tile of queries, with a softmax that is rescaled as the keys go by."""
    queries = tl.program_id(0) * QUERIES + tl.arange(0, QUERIES)
    query = queries[:, None]
    head = tl.program_id(1)
    example = tl.program_id(2)
    q = _load_rows(qkv, example, head, queries, length, 3 * HEADS, WIDTH)
    # A finite start keeps a tile of hidden keys from giving infinity minus infinity.
    highest = tl.full([QUERIES], -1e30, tl.float32)
    total = tl.zeros([QUERIES], tl.float32)
    result = tl.zeros([QUERIES, WIDTH], tl.float32)
    for first_key in range(0, length, KEYS):
        keys = first_key + tl.arange(0, KEYS)
        key = keys[None, :]
        k = _load_rows(qkv, example, HEADS + head, keys, length, 3 * HEADS, WIDTH)
        v = _load_rows(qkv, example, 2 * HEADS + head, keys, length, 3 * HEADS, WIDTH)
        scores = tl.dot(q, tl.trans(k)) + _load_bias(bias, head, query, key, padded_length)
        scores = _hide_padding(scores, is_real, example, query, key, length)
        new_highest = tl.maximum(highest, tl.max(scores, 1) * _LOG2_E)
        rescale = tl.exp2(highest - new_highest)
        highest = new_highest
        weights = tl.exp2(scores * _LOG2_E - highest[:, None])
        total = total * rescale + tl.sum(weights, 1)
        weights = _drop(weights, seeds, example, head, query, key, length, HEADS, DROPOUT)
        result = tl.dot(weights.to(v.dtype), v, result * rescale[:, None])
    # Only the queries past the end have no total.
    total = tl.where(queries < length, total, 1.0)
    _store_rows(result / total[:, None], mixed, example, head, queries, length, HEADS, WIDTH)
    places = (example * HEADS + head) * length + queries
    tl.store(log_totals + places, highest + tl.log2(total), mask=queries < length)


@triton.jit
def _query_gradient(
    d_qkv, mixed, d_mixed, log_totals, expected, qkv, bias, is_real, seeds, length, padded_length,
    DROPOUT: tl.constexpr, HEADS: tl.constexpr, WIDTH: tl.constexpr,
    QUERIES: tl.constexpr, KEYS: tl.constexpr,
):
    """Sum over the keys for one tile of queries, and store the expected gradient of each one's weights."""
    queries = tl.program_id(0) * QUERIES + tl.arange(0, QUERIES)
    query = queries[:, None]
    head = tl.program_id(1)
    example = tl.program_id(2)
    q = _load_rows(qkv, example, head, queries, length, 3 * HEADS, WIDTH)
    out = _load_rows(mixed, example, head, queries, length, HEADS, WIDTH)
    d_out = _load_rows(d_mixed, example, head, queries, length, HEADS, WIDTH)
    log_total = _load_by_query(log_totals, example, head, queries, length, HEADS)
    mean = tl.sum(out.to(tl.float32) * d_out.to(tl.float32), 1)
    tl.store(expected + (example * HEADS + head) * length + queries, mean, mask=queries < length)
    d_q = tl.zeros([QUERIES, WIDTH], tl.float32)
    for first_key in range(0, length, KEYS):
        keys = first_key + tl.arange(0, KEYS)
        key = keys[None, :]
        k = _load_rows(qkv, example, HEADS + head, keys, length, 3 * HEADS, WIDTH)
        v = _load_rows(qkv, example, 2 * HEADS + head, keys, length, 3 * HEADS, WIDTH)
        scores = tl.dot(q, tl.trans(k)) + _load_bias(bias, head, query, key, padded_length)
        scores = _hide_padding(scores, is_real, example, query, key, length)
        weights = tl.exp2(scores * _LOG2_E - log_total[:, None])
        d_weights = tl.dot(d_out, tl.trans(v))
        d_weights = _drop(d_weights, seeds, example, head, query, key, length, HEADS, DROPOUT)
        d_scores = weights * (d_weights - mean[:, None])
        d_q = tl.dot(d_scores.to(k.dtype), k, d_q)
    _store_rows(d_q, d_qkv, example, head, queries, length, 3 * HEADS, WIDTH)


@triton.jit
def _key_value_gradient(
    d_qkv, d_mixed, log_totals, expected, qkv, bias, is_real, seeds, length, padded_length,
    DROPOUT: tl.constexpr, HEADS: tl.constexpr, WIDTH: tl.constexpr,
    QUERIES: tl.constexpr, KEYS: tl.constexpr,
):
    """Sum over the queries for one tile of keys. The scores are transposed: each row is a key."""
    keys = tl.program_id(0) * KEYS + tl.arange(0, KEYS)
    key = keys[:, None]
    head = tl.program_id(1)
    example = tl.program_id(2)
    k = _load_rows(qkv, example, HEADS + head, keys, length, 3 * HEADS, WIDTH)
    v = _load_rows(qkv, example, 2 * HEADS + head, keys, length, 3 * HEADS, WIDTH)
    d_k = tl.zeros([KEYS, WIDTH], tl.float32)
    d_v = tl.zeros([KEYS, WIDTH], tl.float32)
    for first_query in range(0, length, QUERIES):
        queries = first_query + tl.arange(0, QUERIES)
        query = queries[None, :]
        q = _load_rows(qkv, example, head, queries, length, 3 * HEADS, WIDTH)
        d_out = _load_rows(d_mixed, example, head, queries, length, HEADS, WIDTH)
        log_total = _load_by_query(log_totals, example, head, queries, length, HEADS)
        mean = _load_by_query(expected, example, head, queries, length, HEADS)
        scores = tl.dot(k, tl.trans(q)) + _load_bias(bias, head, query, key, padded_length)
        scores = _hide_padding(scores, is_real, example, query, key, length)
        weights = tl.exp2(scores * _LOG2_E - log_total[None, :])
        kept = _drop(weights, seeds, example, head, query, key, length, HEADS, DROPOUT)
        d_v = tl.dot(kept.to(v.dtype), d_out, d_v)
        d_scores = kept * tl.dot(v, tl.trans(d_out)) - weights * mean[None, :]
        d_k = tl.dot(d_scores.to(q.dtype), q, d_k)
    _store_rows(d_k, d_qkv, example, HEADS + head, keys, length, 3 * HEADS, WIDTH)
    _store_rows(d_v, d_qkv, example, 2 * HEADS + head, keys, length, 3 * HEADS, WIDTH)


@triton.jit(do_not_specialize=["examples"])
def _bias_gradient(
    d_bias, examples, d_mixed, log_totals, expected, qkv, bias, is_real, seeds, length, padded_length,
    DROPOUT: tl.constexpr, HEADS: tl.constexpr, WIDTH: tl.constexpr,
    QUERIES: tl.constexpr, KEYS: tl.constexpr,
):
    """Sum the gradient of one tile of scores over the examples."""
    keys = tl.program_id(0) * KEYS + tl.arange(0, KEYS)
    key = keys[None, :]
    queries = tl.program_id(1) * QUERIES + tl.arange(0, QUERIES)
    query = queries[:, None]
    head = tl.program_id(2)
    tile_bias = _load_bias(bias, head, query, key, padded_length)
    d_scores = tl.zeros([QUERIES, KEYS], tl.float32)
    for number in range(examples):
        example = tl.cast(number, tl.int32)
        q = _load_rows(qkv, example, head, queries, length, 3 * HEADS, WIDTH)
        k = _load_rows(qkv, example, HEADS + head, keys, length, 3 * HEADS, WIDTH)
        v = _load_rows(qkv, example, 2 * HEADS + head, keys, length, 3 * HEADS, WIDTH)
        d_out = _load_rows(d_mixed, example, head, queries, length, HEADS, WIDTH)
        log_total = _load_by_query(log_totals, example, head, queries, length, HEADS)
        mean = _load_by_query(expected, example, head, queries, length, HEADS)
        scores = tl.dot(q, tl.trans(k)) + tile_bias
        scores = _hide_padding(scores, is_real, example, query, key, length)
        weights = tl.exp2(scores * _LOG2_E - log_total[:, None])
        d_weights = tl.dot(d_out, tl.trans(v))
        d_weights = _drop(d_weights, seeds, example, head, query, key, length, HEADS, DROPOUT)
        d_scores += weights * (d_weights - mean[:, None])
    places = (head.to(tl.int64) * length + query) * length + key
    tl.store(d_bias + places, d_scores, mask=(query < length) & (key < length))
# fmt: on
