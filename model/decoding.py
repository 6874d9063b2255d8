"""Greedy and beam decoding, with a cache of keys and values."""

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from .t5 import T5, Cache
from .vocab import EOS, PAD


@torch.inference_mode()
def generate(
    model: T5, inputs: list[list[int]], max_tokens: int = 64, beams: int = 1, length_penalty: float = 1.0
) -> list[list[int]]:
    """The tokens for each input, up to and with EOS. The model must be in evaluation mode."""
    device = model.embedding.weight.device
    inputs_BI = pad_sequence([torch.tensor(one) for one in inputs], batch_first=True, padding_value=PAD).to(
        device
    )
    lengths = torch.tensor(list(map(len, inputs)), device=device)
    is_real_BI = torch.arange(inputs_BI.shape[1], device=device) < lengths[:, None]
    memory_BID = model.encode(inputs_BI, is_real_BI)
    decoder = _Decoder(model, memory_BID.repeat_interleave(beams, 0), is_real_BI.repeat_interleave(beams, 0))
    return (
        _greedy(decoder, max_tokens)
        if beams == 1
        else _beam_search(decoder, max_tokens, beams, length_penalty)
    )


class _Decoder:
    """Rows of tokens that grow by one at a time."""

    def __init__(self, model: T5, memory_BID: Tensor, is_real_BI: Tensor) -> None:
        self.model, self.memory_BID, self.is_real_BI = model, memory_BID, is_real_BI
        self.caches = [Cache() for _ in model.decoder.layers]
        self.tokens_BT = torch.full((len(memory_BID), 1), PAD, device=memory_BID.device)

    def next_logits(self) -> Tensor:
        return self.model.decode(self.tokens_BT[:, -1:], self.memory_BID, self.is_real_BI, self.caches)[
            :, 0
        ].float()

    def append(self, tokens_B: Tensor, after_rows: Tensor | None = None) -> None:
        """A row may go on from another, if that has the same input."""
        if after_rows is not None:
            self.tokens_BT = self.tokens_BT[after_rows]
            for cache in self.caches:
                cache.own[:] = [part[after_rows] for part in cache.own]
        self.tokens_BT = torch.cat([self.tokens_BT, tokens_B[:, None]], 1)


def _greedy(decoder: _Decoder, max_tokens: int) -> list[list[int]]:
    while decoder.tokens_BT.shape[1] <= max_tokens and not (decoder.tokens_BT == EOS).any(1).all():
        decoder.append(decoder.next_logits().argmax(-1))
    return [row[1 : row.index(EOS) + 1 if EOS in row else None] for row in decoder.tokens_BT.tolist()]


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
        decoder.append(tokens.gather(1, going_on).flatten(), rows.gather(1, going_on).flatten())
    return [beams_ended[0][1] for beams_ended in ended]
