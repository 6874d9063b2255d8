"""T5's encoder-decoder, and the other architectures of its paper (Raffel et al., 2020).

A tensor's name ends in its shape: B examples, I input tokens, T target tokens, L either of those,
K keys, D the model's width, H heads, E a head's width, V the vocabulary.
`is_real_BI` marks the input tokens that are no padding, and may be None if all are.
"""

import math
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from .config import Shape
from .kernels import Bias, attend, mean_loss, memory_bias, position_bias
from .vocab import PAD

# One decoder layer's keys and values of the tokens so far, or nothing before the first.
Cache = list[Tensor]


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

    def forward(self, x_BLD: Tensor, memory_BKD: Tensor | None, bias: Bias, cache: Cache | None) -> Tensor:
        dropout = self.dropout if self.training else 0.0
        if bias.shared_HLK is not None:
            return self._forward_fused(x_BLD, bias.shared_HLK, bias.is_real_BK, dropout)

        def by_head(y: Tensor) -> Tensor:
            return torch.unflatten(y, -1, (self.heads, -1)).transpose(1, 2)

        q_BHLE, source = by_head(self.q(x_BLD)), x_BLD if memory_BKD is None else memory_BKD
        if cache is not None and memory_BKD is not None:
            # When decoding, projecting the one query costs far less than projecting the whole memory.
            k_HED, v_HED = (layer.weight.unflatten(0, (self.heads, -1)) for layer in (self.k, self.v))
            q_B1HD = torch.einsum("bhle,hed->blhd", q_BHLE, k_HED)
            mixed_B1HD = attend(q_B1HD, source[:, None], source[:, None], bias, 0.0)
            return cast(Tensor, self.o(torch.einsum("blhd,hed->blhe", mixed_B1HD, v_HED).flatten(2)))
        k_BHKE, v_BHKE = by_head(self.k(source)), by_head(self.v(source))
        if cache:
            k_BHKE, v_BHKE = torch.cat([cache[0], k_BHKE], 2), torch.cat([cache[1], v_BHKE], 2)
        if cache is not None:
            cache[:] = k_BHKE, v_BHKE
        mixed_BHLE = attend(q_BHLE, k_BHKE, v_BHKE, bias, dropout)
        return cast(Tensor, self.o(mixed_BHLE.transpose(1, 2).flatten(2)))

    def _forward_fused(
        self, x_BLD: Tensor, bias_HLL: Tensor, is_real_BL: Tensor | None, dropout: float
    ) -> Tensor:
        """Run self-attention with one product for the queries, keys and values, and the fused kernel."""
        # Triton comes only with PyTorch's builds for a GPU.
        from .fused_attention import attend_fused

        weights = torch.cat([self.q.weight, self.k.weight, self.v.weight])
        qkv_BL3HE = functional.linear(x_BLD, weights).unflatten(-1, (3, self.heads, -1))
        mixed_BLHE = attend_fused(qkv_BL3HE, bias_HLL, is_real_BL, dropout)
        return cast(Tensor, self.o(mixed_BLHE.flatten(2)))


class FeedForward(nn.Module):
    def __init__(self, shape: Shape, dropout: float) -> None:
        super().__init__()
        self.gate = _linear(shape.width, shape.hidden_width) if shape.is_gated else None
        self.up = _linear(shape.width, shape.hidden_width)
        self.down = _linear(shape.hidden_width, shape.width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x_BLD: Tensor) -> Tensor:
        x = x_BLD.flatten(0, 1)
        hidden = (
            self.up(x) * functional.gelu(self.gate(x), approximate="tanh")
            if self.gate
            else self.up(x).relu_()
        )
        return cast(Tensor, self.down(self.dropout(hidden)).view(x_BLD.shape))


class Adapter(nn.Module):
    """A narrow dense-ReLU-dense block, which at first changes nothing."""

    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.down, self.up = _linear(width, inner), _linear(inner, width, gain=0)

    def forward(self, x_BLD: Tensor) -> Tensor:
        return cast(Tensor, x_BLD + self.up(self.down(x_BLD).relu()))


class Layer(nn.Module):
    """Each sublayer reads a normalised copy of the stream, and adds to the stream."""

    def __init__(self, shape: Shape, dropout: float, reads_memory: bool) -> None:
        super().__init__()
        self.attention_norm = nn.RMSNorm(shape.width, shape.epsilon)
        self.attention = Attention(shape, dropout)
        self.cross_norm = nn.RMSNorm(shape.width, shape.epsilon) if reads_memory else None
        self.cross = Attention(shape, dropout) if reads_memory else None
        self.feed_norm, self.feed = nn.RMSNorm(shape.width, shape.epsilon), FeedForward(shape, dropout)
        self.adapter = Adapter(shape.width, shape.adapter_width) if shape.adapter_width else nn.Identity()
        self.dropout = nn.Dropout(dropout)

    def forward(
        self, x: Tensor, bias: Bias, memory: Tensor | None, cross_bias: Bias, cache: Cache | None
    ) -> Tensor:
        x = x + self.dropout(self.attention(self.attention_norm(x), None, bias, cache))
        if self.cross and self.cross_norm:
            x = x + self.dropout(self.cross(self.cross_norm(x), memory, cross_bias, cache))
        return cast(Tensor, x + self.dropout(self.adapter(self.feed(self.feed_norm(x)))))


class Stack(nn.Module):
    """The encoder or the decoder. All its layers share one table of position biases."""

    def __init__(self, shape: Shape, dropout: float, is_decoder: bool) -> None:
        super().__init__()
        self.shape, self.looks_ahead = shape, not is_decoder or shape.architecture == "prefix-lm"
        self.checkpoints_activations = False
        self.attention_kernel = "sdpa"
        self.positions = nn.Parameter(torch.randn(shape.buckets, shape.heads) * shape.width**-0.5)
        depth = shape.decoder_layers if is_decoder else shape.encoder_layers
        self.layers = nn.ModuleList(
            Layer(shape, dropout, is_decoder and shape.has_encoder) for _ in range(depth)
        )
        self.norm, self.dropout = nn.RMSNorm(shape.width, shape.epsilon), nn.Dropout(dropout)

    def bucket_of(self, offsets: Tensor) -> Tensor:
        """Near keys have a bucket each, and farther ones share buckets that grow logarithmically."""
        buckets = self.shape.buckets // 2 if self.looks_ahead else self.shape.buckets
        distance, exact = offsets.abs() if self.looks_ahead else (-offsets).clamp(min=0), buckets // 2
        scaled = torch.log(distance.clamp(min=1) / exact) / math.log(self.shape.max_offset / exact)
        far = (exact + (scaled * (buckets - exact)).long()).clamp(max=buckets - 1)
        bucket = torch.where(distance < exact, distance, far)
        return bucket + buckets * (offsets > 0) if self.looks_ahead else bucket

    def forward(
        self,
        x_BLD: Tensor,
        is_real_BI: Tensor | None,
        prefix: int,
        memory_BID: Tensor | None = None,
        caches: list[Cache] | None = None,
    ) -> Tensor:
        """Every position sees the first `prefix` ones, itself, and those before it."""
        length = x_BLD.shape[1]
        keys = length + (caches[0][0].shape[2] if caches and caches[0] else 0)
        offsets = torch.arange(1 - keys, length, device=x_BLD.device)
        is_real_BK = None
        if is_real_BI is not None and memory_BID is None:
            is_real_BK = functional.pad(is_real_BI, (0, keys - is_real_BI.shape[1]), value=True)
        # The other kernels are there for the bias's gradient, and cannot decode.
        kernel = self.attention_kernel if self.training else "sdpa"
        by_offset = self.positions[self.bucket_of(offsets)].T
        bias = position_bias(by_offset, length, is_real_BK, prefix, kernel)
        cross_bias = Bias() if memory_BID is None else memory_bias(is_real_BI)
        if memory_BID is not None and torch.is_autocast_enabled("cuda"):
            # Autocast would convert the memory again for each layer's keys and values.
            memory_BID = memory_BID.to(torch.get_autocast_dtype("cuda"))
        recomputes = self.checkpoints_activations and self.training
        x_BLD = self.dropout(x_BLD)
        for number, layer in enumerate(self.layers):
            arguments = x_BLD, bias, memory_BID, cross_bias, caches[number] if caches else None
            x_BLD = checkpoint(layer, *arguments, use_reentrant=False) if recomputes else layer(*arguments)
        return cast(Tensor, self.dropout(self.norm(x_BLD)))


class Loss(nn.Module):
    """The loss is a module so that it can be compiled by itself, as each layer is."""

    def forward(self, logits_BTV: Tensor, targets_BT: Tensor) -> Tensor:
        return mean_loss(logits_BTV.flatten(0, 1), targets_BT.flatten())


class T5(nn.Module):
    def __init__(self, shape: Shape, dropout: float = 0.0) -> None:
        super().__init__()
        self.shape = shape
        self.embedding = nn.Embedding(shape.vocab_size, shape.width)
        self.encoder = Stack(shape, dropout, False) if shape.has_encoder else None
        self.decoder = Stack(shape, dropout, True)
        self.head = None if shape.is_tied else _linear(shape.width, shape.vocab_size)
        self.loss = Loss()
        if self.encoder and shape.architecture == "shared":
            for source, layer in zip(self.encoder.layers, self.decoder.layers, strict=True):
                for part in ("attention_norm", "attention", "feed_norm", "feed"):
                    setattr(layer, part, getattr(source, part))

    @property
    def stacks(self) -> list[Stack]:
        return [stack for stack in (self.encoder, self.decoder) if stack]

    def encode(self, inputs_BI: Tensor, is_real_BI: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """What `decode` needs of the input, and which of that is real."""
        if self.encoder:
            return self.encoder(self.embedding(inputs_BI), is_real_BI, inputs_BI.shape[1]), is_real_BI
        if is_real_BI is not None:
            # The padding moves to the front, so that none stands between an input and its target.
            is_real_BI, order_BI = is_real_BI.sort(dim=1, stable=True)
            inputs_BI = inputs_BI.gather(1, order_BI)
        return self.embedding(inputs_BI), is_real_BI

    def decode(
        self,
        tokens_BT: Tensor,
        memory_BID: Tensor,
        is_real_BI: Tensor | None,
        caches: list[Cache] | None = None,
    ) -> Tensor:
        """The logits of the token after each."""
        x_BTD = self.embedding(tokens_BT)
        if self.encoder or (caches and caches[0]):
            x_BTD = self.decoder(x_BTD, is_real_BI, 0, memory_BID if self.encoder else None, caches)
        else:
            inputs, x_BLD = memory_BID.shape[1], torch.cat([memory_BID, x_BTD], 1)
            x_BTD = self.decoder(x_BLD, is_real_BI, inputs * self.decoder.looks_ahead, None, caches)[
                :, inputs:
            ]
        if self.head:
            return cast(Tensor, self.head(x_BTD))
        return functional.linear(x_BTD * self.shape.width**-0.5, self.embedding.weight)

    def logits(self, inputs_BI: Tensor, targets_BT: Tensor, is_real_BI: Tensor | None = None) -> Tensor:
        """The decoder starts from PAD, and sees the true tokens before each one."""
        shifted_BT = functional.pad(targets_BT[:, :-1], (1, 0), value=PAD)
        return self.decode(shifted_BT, *self.encode(inputs_BI, is_real_BI))

    def forward(self, inputs_BI: Tensor, targets_BT: Tensor, is_real_BI: Tensor | None = None) -> Tensor:
        """The mean loss over the targets that are no padding."""
        logits_BTV = self.logits(inputs_BI, targets_BT, is_real_BI)
        return cast(Tensor, self.loss(logits_BTV, targets_BT))


def training_flops(shape: Shape, inputs: int, targets: int) -> int:
    """Of the matrix products for one example, forward and backward."""
    inner, feed = shape.heads * shape.head_width, (2 + shape.is_gated) * shape.width * shape.hidden_width
    output = targets * shape.width * shape.vocab_size
    inputs, targets = (inputs, targets) if shape.has_encoder else (inputs + targets, 0)
    encoder = inputs * (4 * shape.width * inner + feed + 2 * inputs * inner)
    decoder = targets * (6 * shape.width * inner + feed + 2 * (targets + inputs) * inner)
    decoder += inputs * 2 * shape.width * inner * shape.has_encoder
    return 6 * (shape.encoder_layers * encoder + shape.decoder_layers * decoder + output)
