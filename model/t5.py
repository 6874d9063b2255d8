"""T5's encoder-decoder (Raffel et al., 2020).

A tensor's name ends in its shape: B examples, I input tokens, T target tokens, L either of those,
K keys, D the model's width, H heads, E a head's width, V the vocabulary.
`is_real_BI` marks the input tokens that are no padding, and may be None if all are.
"""

import dataclasses
import math
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from .config import Shape
from .kernels import Bias, attend, mean_loss
from .vocab import PAD


@dataclasses.dataclass
class Cache:
    """One decoder layer's keys and values: of the tokens so far, and of the input."""

    own: list[Tensor] = dataclasses.field(default_factory=list)
    input: list[Tensor] = dataclasses.field(default_factory=list)


def _linear(inputs: int, outputs: int, gain: float = 1.0) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias=False)
    nn.init.normal_(layer.weight, std=gain * inputs**-0.5)
    return layer


class Attention(nn.Module):
    def __init__(self, shape: Shape, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout, inner = shape.heads, dropout, shape.heads * shape.head_width
        # T5 folds the usual 1/sqrt(head width) into the initial weights.
        self.q = _linear(shape.width, inner, gain=shape.head_width**-0.5)
        self.k, self.v = _linear(shape.width, inner), _linear(shape.width, inner)
        self.o = _linear(inner, shape.width)

    def forward(
        self, x_BLD: Tensor, memory_BKD: Tensor | None, bias: Bias, cache: list[Tensor] | None
    ) -> Tensor:
        def by_head(y: Tensor) -> Tensor:
            return torch.unflatten(y, -1, (self.heads, -1)).transpose(1, 2)

        if cache and memory_BKD is not None:
            k_BHKE, v_BHKE = cache
        else:
            source = x_BLD if memory_BKD is None else memory_BKD
            k_BHKE, v_BHKE = by_head(self.k(source)), by_head(self.v(source))
            if cache:
                k_BHKE, v_BHKE = torch.cat([cache[0], k_BHKE], 2), torch.cat([cache[1], v_BHKE], 2)
            if cache is not None:
                cache[:] = k_BHKE.contiguous(), v_BHKE.contiguous()
        mixed_BHLE = attend(
            by_head(self.q(x_BLD)), k_BHKE, v_BHKE, bias, self.dropout if self.training else 0.0
        )
        return cast(Tensor, self.o(mixed_BHLE.transpose(1, 2).flatten(2)))


class FeedForward(nn.Module):
    def __init__(self, shape: Shape, dropout: float) -> None:
        super().__init__()
        self.gate = _linear(shape.width, shape.hidden_width) if shape.is_gated else None
        self.up, self.down = (
            _linear(shape.width, shape.hidden_width),
            _linear(shape.hidden_width, shape.width),
        )
        self.dropout = nn.Dropout(dropout)

    def forward(self, x_BLD: Tensor) -> Tensor:
        x = x_BLD.flatten(0, 1)
        hidden = (
            self.up(x) * functional.gelu(self.gate(x), approximate="tanh")
            if self.gate
            else self.up(x).relu_()
        )
        return cast(Tensor, self.down(self.dropout(hidden)).view(x_BLD.shape))


class Layer(nn.Module):
    """Each sublayer reads a normalised copy of the stream, and adds to the stream."""

    def __init__(self, shape: Shape, dropout: float, is_decoder: bool) -> None:
        super().__init__()
        self.attention_norm, self.attention = (
            nn.RMSNorm(shape.width, shape.epsilon),
            Attention(shape, dropout),
        )
        self.cross_norm = nn.RMSNorm(shape.width, shape.epsilon) if is_decoder else None
        self.cross = Attention(shape, dropout) if is_decoder else None
        self.feed_norm, self.feed = nn.RMSNorm(shape.width, shape.epsilon), FeedForward(shape, dropout)
        self.dropout = nn.Dropout(dropout)

    def forward(
        self, x: Tensor, bias: Bias, memory: Tensor | None, memory_bias: Bias, cache: Cache | None
    ) -> Tensor:
        x = x + self.dropout(self.attention(self.attention_norm(x), None, bias, cache and cache.own))
        if self.cross and self.cross_norm:
            x = x + self.dropout(self.cross(self.cross_norm(x), memory, memory_bias, cache and cache.input))
        return cast(Tensor, x + self.dropout(self.feed(self.feed_norm(x))))


class Stack(nn.Module):
    """The encoder or the decoder. All its layers share one table of position biases."""

    def __init__(self, shape: Shape, dropout: float, is_decoder: bool) -> None:
        super().__init__()
        self.shape, self.is_decoder = shape, is_decoder
        self.checkpoints_activations = self.uses_flex = False
        self.positions = nn.Parameter(torch.randn(shape.buckets, shape.heads) * shape.width**-0.5)
        depth = shape.decoder_layers if is_decoder else shape.encoder_layers
        self.layers = nn.ModuleList(Layer(shape, dropout, is_decoder) for _ in range(depth))
        self.norm, self.dropout = nn.RMSNorm(shape.width, shape.epsilon), nn.Dropout(dropout)

    def bucket_of(self, offsets: Tensor) -> Tensor:
        """Near keys have a bucket each, and farther ones share buckets that grow logarithmically."""
        buckets = self.shape.buckets if self.is_decoder else self.shape.buckets // 2
        distance, exact = (-offsets).clamp(min=0) if self.is_decoder else offsets.abs(), buckets // 2
        scaled = torch.log(distance.clamp(min=1) / exact) / math.log(self.shape.max_offset / exact)
        far = (exact + (scaled * (buckets - exact)).long()).clamp(max=buckets - 1)
        bucket = torch.where(distance < exact, distance, far)
        return bucket if self.is_decoder else bucket + buckets * (offsets > 0)

    def forward(
        self,
        x_BLD: Tensor,
        is_real_BI: Tensor | None,
        memory_BID: Tensor | None = None,
        caches: list[Cache] | None = None,
    ) -> Tensor:
        length = x_BLD.shape[1]
        keys = length + (caches[0].own[0].shape[2] if caches and caches[0].own else 0)
        offsets = torch.arange(1 - keys, length, device=x_BLD.device)
        by_offset = self.positions[self.bucket_of(offsets)].T
        if self.is_decoder:
            by_offset = by_offset.masked_fill(offsets > 0, -math.inf)
        bias = Bias.of(by_offset, length, None if self.is_decoder else is_real_BI, self.uses_flex)
        memory_bias = Bias.of(None, length, is_real_BI)
        x_BLD = self.dropout(x_BLD)
        for number, layer in enumerate(self.layers):
            arguments = x_BLD, bias, memory_BID, memory_bias, caches[number] if caches else None
            recomputes = self.checkpoints_activations and self.training
            x_BLD = checkpoint(layer, *arguments, use_reentrant=False) if recomputes else layer(*arguments)
        return cast(Tensor, self.dropout(self.norm(x_BLD)))


class T5(nn.Module):
    def __init__(self, shape: Shape, dropout: float = 0.0) -> None:
        super().__init__()
        self.shape = shape
        self.embedding = nn.Embedding(shape.vocab_size, shape.width)
        self.encoder, self.decoder = Stack(shape, dropout, False), Stack(shape, dropout, True)
        self.head = None if shape.is_tied else _linear(shape.width, shape.vocab_size)

    def encode(self, inputs_BI: Tensor, is_real_BI: Tensor | None) -> Tensor:
        return cast(Tensor, self.encoder(self.embedding(inputs_BI), is_real_BI))

    def decode(
        self,
        tokens_BT: Tensor,
        memory_BID: Tensor,
        is_real_BI: Tensor | None,
        caches: list[Cache] | None = None,
    ) -> Tensor:
        """The logits of the token after each."""
        x_BTD = self.decoder(self.embedding(tokens_BT), is_real_BI, memory_BID, caches)
        if self.head:
            return cast(Tensor, self.head(x_BTD))
        return functional.linear(x_BTD * self.shape.width**-0.5, self.embedding.weight)

    def logits(self, inputs_BI: Tensor, targets_BT: Tensor, is_real_BI: Tensor | None = None) -> Tensor:
        """The decoder starts from PAD, and sees the true tokens before each one."""
        shifted_BT = functional.pad(targets_BT[:, :-1], (1, 0), value=PAD)
        return self.decode(shifted_BT, self.encode(inputs_BI, is_real_BI), is_real_BI)

    def forward(self, inputs_BI: Tensor, targets_BT: Tensor, is_real_BI: Tensor | None = None) -> Tensor:
        """The mean loss over the targets that are no padding."""
        logits_BTV = self.logits(inputs_BI, targets_BT, is_real_BI)
        return mean_loss(logits_BTV.flatten(0, 1).float(), targets_BT.flatten())


def training_flops(shape: Shape, inputs: int, targets: int) -> int:
    """Of the matrix products for one example, forward and backward."""
    inner, feed = shape.heads * shape.head_width, (2 + shape.is_gated) * shape.width * shape.hidden_width
    encoder = inputs * (4 * shape.width * inner + feed + 2 * inputs * inner)
    decoder = targets * (6 * shape.width * inner + feed + 2 * (targets + inputs) * inner)
    decoder += inputs * 2 * shape.width * inner
    return 6 * (
        shape.encoder_layers * encoder
        + shape.decoder_layers * decoder
        + targets * shape.width * shape.vocab_size
    )
