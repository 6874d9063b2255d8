"""Greedy and beam decoding, with a cache of keys and values."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .data import pad, real_tokens
from .t5 import T5
from .vocab import EOS, PAD, Tokens

_CPU_TOKENS = 1024


@torch.no_grad()
def generate(
    models: list[T5],
    inputs: Sequence[Tokens],
    max_tokens: int = 64,
    beams: int = 1,
    length_penalty: float = 1.0,
) -> list[list[int]]:
    """The tokens for each input, up to and with EOS. Several models, in evaluation mode, are an ensemble."""
    decoder = _Decoder(models, pad(inputs))
    if beams == 1:
        return _greedy(decoder, max_tokens)
    decoder.keep(torch.arange(len(inputs), device=decoder.tokens_BT.device).repeat_interleave(beams))
    return _beam_search(decoder, max_tokens, beams, length_penalty)


def _encode(model: T5, inputs_BI: Tensor) -> tuple[Tensor, Tensor | None]:
    """A CPU encodes fastest a few rows at a time, and decodes fastest many."""
    if not (model.encoder and inputs_BI.is_cpu):
        return model.encode(inputs_BI, real_tokens(inputs_BI))
    memory_BID, rows = torch.zeros(*inputs_BI.shape, model.shape.width), 1 + _CPU_TOKENS // inputs_BI.shape[1]
    for some, memory in zip(inputs_BI.split(rows), memory_BID.split(rows), strict=True):
        some = some[:, (some != PAD).any(0)]
        memory[:, : some.shape[1]] = model.encode(some, real_tokens(some))[0]
    return memory_BID, real_tokens(inputs_BI)


class _Decoder:
    """Rows of tokens that grow by one at a time."""

    def __init__(self, models: list[T5], inputs_BI: Tensor) -> None:
        inputs_BI = inputs_BI.to(models[0].embedding.weight.device)
        self.models, self.tokens_BT = models, torch.full_like(inputs_BI[:, :1], PAD)
        self.memories = [_encode(model, inputs_BI) for model in models]
        self.caches = [[list[Tensor]() for _ in model.decoder.layers] for model in models]

    def next_logits(self) -> Tensor:
        each = zip(self.models, self.memories, self.caches, strict=True)
        logits = [
            model.decode(self.tokens_BT[:, -1:], *memory, caches)[:, 0] for model, memory, caches in each
        ]
        return sum(logits[1:], logits[0].float()) / len(logits)

    def keep(self, rows: Tensor, of_same_inputs: bool = False) -> None:
        """Goes on from these rows."""
        self.tokens_BT = self.tokens_BT[rows]
        for cache in (cache for caches in self.caches for cache in caches):
            cache[:] = [part[rows] for part in cache]
        if not of_same_inputs:
            self.memories = [
                (memory[rows], real if real is None else real[rows]) for memory, real in self.memories
            ]

    def append(self, tokens_B: Tensor) -> None:
        self.tokens_BT = torch.cat([self.tokens_BT, tokens_B[:, None]], 1)


def _greedy(decoder: _Decoder, max_tokens: int) -> list[list[int]]:
    answers: dict[int, list[int]] = {}
    examples = torch.arange(len(decoder.tokens_BT), device=decoder.tokens_BT.device)
    while len(examples):
        decoder.append(decoder.next_logits().argmax(-1))
        has_ended = (decoder.tokens_BT == EOS).any(1) | (decoder.tokens_BT.shape[1] > max_tokens)
        # Taking rows out copies the caches, so it waits until enough have ended.
        if 3 * int(has_ended.sum()) >= len(examples):
            for example, row in zip(
                examples[has_ended].tolist(), decoder.tokens_BT[has_ended].tolist(), strict=True
            ):
                answers[example] = row[1 : row.index(EOS) + 1 if EOS in row else None]
            examples = examples[~has_ended]
            decoder.keep(~has_ended)
    return [answers[example] for example in sorted(answers)]


def _beam_search(decoder: _Decoder, max_tokens: int, beams: int, length_penalty: float) -> list[list[int]]:
    """An ended beam scores its log probability over its length to the power of the penalty."""
    examples, device = len(decoder.tokens_BT) // beams, decoder.tokens_BT.device
    # All beams start alike, so at first only one may branch.
    scores = torch.tensor([0.0] + [-1e9] * (beams - 1), device=device).repeat(examples, 1)
    first_rows = beams * torch.arange(examples, device=device)[:, None]
    ended: list[list[tuple[float, list[int]]]] = [[] for _ in range(examples)]
    is_open = [True] * examples
    for length in range(1, max_tokens + 1):
        options = scores[:, :, None] + decoder.next_logits().log_softmax(-1).unflatten(0, (examples, beams))
        # Twice as many as there are beams, since each beam may end here.
        best, choices = options.flatten(1).topk(2 * beams)
        rows, tokens = first_rows + choices // options.shape[2], choices % options.shape[2]
        ends, divisor = (tokens == EOS) | (length == max_tokens), length**length_penalty
        for example, rank in ends[:, :beams].nonzero().tolist():
            if is_open[example]:
                text = [*decoder.tokens_BT[rows[example, rank], 1:].tolist(), int(tokens[example, rank])]
                ended[example].append((float(best[example, rank]) / divisor, text))
        scores, going_on = best.masked_fill(ends, -1e9).topk(beams)
        for example, highest in enumerate(scores[:, 0].tolist()):
            ended[example] = sorted(ended[example], key=lambda beam: -beam[0])[:beams]
            is_open[example] &= len(ended[example]) < beams or highest / divisor > ended[example][-1][0]
        if not any(is_open):
            break
        decoder.keep(rows.gather(1, going_on).flatten(), of_same_inputs=True)
        decoder.append(tokens.gather(1, going_on).flatten())
    return [beams_ended[0][1] for beams_ended in ended]
