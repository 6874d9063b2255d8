"""Span corruption, as T5's code does it, over a whole batch at once."""

import dataclasses

import numpy as np
from numpy.typing import NDArray

from .errors import UsageError
from .vocab import EOS, SENTINELS, Tokens

MAX_INPUT_LENGTH = 2**16


@dataclasses.dataclass(frozen=True)
class Spans:
    """Every example has this many tokens, corrupted tokens and spans, so all have the same lengths."""

    tokens: int
    noise: int
    spans: int

    @property
    def input_length(self) -> int:
        return self.tokens - self.noise + self.spans + 1

    @property
    def target_length(self) -> int:
        return self.noise + self.spans + 1

    @staticmethod
    def filling(input_length: int, rate: float, mean_span: float) -> "Spans":
        """The most tokens whose input has this length."""

        def of(tokens: int) -> Spans:
            noise = min(max(round(tokens * rate), 1), tokens - 1)
            return Spans(tokens, noise, max(round(noise / mean_span), 1))

        asked = f"An input of {input_length:,} tokens with a noise rate of {rate} and spans of {mean_span}"
        tokens = 2
        while of(tokens + 1).input_length <= input_length:
            tokens += 1
            if max(of(tokens).input_length, of(tokens).target_length) > MAX_INPUT_LENGTH:
                raise UsageError(
                    f"{asked} passes the limit of {MAX_INPUT_LENGTH:,} tokens of input or target."
                )
        found = of(tokens)
        if found.spans > SENTINELS:
            raise UsageError(
                f"{asked} has {found.spans} spans, and there are {SENTINELS} sentinels. Use fewer."
            )
        if found.spans > found.tokens - found.noise:
            raise UsageError(f"{asked} leaves too few tokens to stand between the spans. Use longer ones.")
        return found

    def corrupt(
        self, tokens_BL: Tokens, first_sentinel: int, rng: np.random.Generator
    ) -> tuple[Tokens, Tokens]:
        """Inputs and targets. Kept and corrupted spans alternate, and a corrupted one comes last."""
        examples = len(tokens_BL)
        kept = _random_lengths(self.tokens - self.noise, self.spans, examples, rng)
        lost = _random_lengths(self.noise, self.spans, examples, rng)
        lengths = np.stack([kept, lost], axis=2).ravel()
        is_noise = np.repeat(np.tile([False, True], examples * self.spans), lengths).reshape(examples, -1)
        # A sentinel follows each kept span in the input, and leads each lost span in the target.
        # The paper's figure ends the target with one more sentinel; its code, and so its checkpoints, do not.
        order = np.arange(self.spans)
        inputs = _join(
            tokens_BL[~is_noise], kept.cumsum(1) + order, first_sentinel - order, self.input_length
        )
        targets = _join(
            tokens_BL[is_noise], lost.cumsum(1) - lost + order, first_sentinel - order, self.target_length
        )
        return inputs, targets


def _random_lengths(total: int, parts: int, examples: int, rng: np.random.Generator) -> Tokens:
    """For each example, a uniformly random way to cut `total` into parts of one or more."""
    cuts = np.zeros((examples, 0), np.int64)
    if parts > 1:
        cuts = 1 + rng.random((examples, total - 1), np.float32).argpartition(parts - 2)[:, : parts - 1]
    return np.diff(np.sort(cuts), prepend=0, append=total).astype(np.int64)


def _join(text: Tokens, places_BS: Tokens, sentinels_S: NDArray[np.int64], length: int) -> Tokens:
    rows = np.full((len(places_BS), length), -1)
    rows[np.arange(len(rows))[:, None], places_BS], rows[:, -1] = sentinels_S, EOS
    rows[rows < 0] = text
    return rows
