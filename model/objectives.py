"""What is learnt from unlabelled text: each function turns a row of tokens into an input and a target."""

import dataclasses
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from .config import Settings
from .corruption import MAX_INPUT_LENGTH, Spans
from .errors import UsageError
from .vocab import EOS, SENTINELS, UNKNOWN, Pair, Tokens, Vocabulary


@dataclasses.dataclass(frozen=True)
class Noise:
    rate: float
    mean_span: float
    vocabulary: Vocabulary
    rng: Generator

    @property
    def mask(self) -> int:
        """<M>, as in T5's code."""
        return self.vocabulary.first_sentinel

    def hits(self, tokens: Tokens) -> NDArray[np.bool_]:
        return self.rng.random(len(tokens)) < self.rate


def iid(tokens: Tokens, noise: Noise) -> Pair:
    is_hit = noise.hits(tokens)
    begins = is_hit & np.diff(is_hit, prepend=False)
    is_hit &= begins.cumsum() <= SENTINELS
    begins &= is_hit
    sentinels = noise.mask + 1 - begins.cumsum()
    target = np.insert(tokens[is_hit], np.flatnonzero(begins[is_hit]), sentinels[begins])
    return np.where(begins, sentinels, tokens)[begins | ~is_hit], target


def drop(tokens: Tokens, noise: Noise) -> Pair:
    is_hit = noise.hits(tokens)
    return tokens[~is_hit], tokens[is_hit]


def bert(tokens: Tokens, noise: Noise) -> Pair:
    """One corrupted token in ten becomes a random one."""
    random = noise.rng.integers(UNKNOWN + 1, noise.vocabulary.size - SENTINELS, len(tokens))
    corrupted = np.where(noise.rng.random(len(tokens)) < 0.1, random, noise.mask)
    return np.where(noise.hits(tokens), corrupted, tokens), tokens


def mask(tokens: Tokens, noise: Noise) -> Pair:
    return np.where(noise.hits(tokens), noise.mask, tokens), tokens


def fragment(tokens: Tokens, noise: Noise) -> Pair:
    length = max(1, round(noise.rate * len(tokens)))
    start = noise.rng.integers(len(tokens) - length + 1)
    inputs = np.concatenate([tokens[:start], np.full(length, noise.mask), tokens[start + length :]])
    return inputs, tokens[start : start + length]


def prefix(tokens: Tokens, noise: Noise) -> Pair:
    cut = noise.rng.integers(1, len(tokens))
    return tokens[:cut], tokens[cut:]


def infill(tokens: Tokens, noise: Noise) -> Pair:
    """Spans of Poisson lengths become one mask each. One of length 0 is a mask that hides nothing."""
    wanted, lengths = round(noise.rate * len(tokens)), noise.rng.poisson(noise.mean_span, 2 * len(tokens))
    ends = lengths.cumsum()
    ends = np.minimum(ends[: np.searchsorted(ends, wanted) + 1], wanted)[: len(tokens) - wanted + 1]
    # Each span goes into another gap between the tokens that stay.
    gaps = np.sort(noise.rng.choice(len(tokens) - ends[-1] + 1, len(ends), replace=False))
    hidden = np.repeat(gaps, np.diff(ends, prepend=0)) + np.arange(ends[-1])
    return np.insert(np.delete(tokens, hidden), gaps, noise.mask), tokens


def permute(tokens: Tokens, noise: Noise) -> Pair:
    sentences = np.split(tokens, np.flatnonzero(noise.vocabulary.ends_sentence[tokens[:-1]]) + 1)
    return np.concatenate([sentences[i] for i in noise.rng.permutation(len(sentences))]), tokens


FUNCTIONS: dict[str, Callable[[Tokens, Noise], Pair]] = {
    "iid": iid,
    "drop": drop,
    "bert": bert,
    "mass": mask,
    "mass-fragment": fragment,
    "deshuffle": lambda tokens, noise: (noise.rng.permutation(tokens), tokens),
    "prefix-lm": prefix,
    "lm": lambda tokens, _: (tokens[:0], tokens),
    "bart": lambda tokens, noise: (infill(permute(tokens, noise)[0], noise)[0], tokens),
    "bart-mask": mask,
    "bart-delete": lambda tokens, noise: (drop(tokens, noise)[0], tokens),
    "bart-infill": infill,
    "bart-permute": permute,
    "bart-rotate": lambda tokens, noise: (np.roll(tokens, noise.rng.integers(len(tokens))), tokens),
}


class Objective:
    def __init__(self, settings: Settings) -> None:
        self.settings, length, rate = settings, settings.input_length, settings.noise_rate
        self.spans = (
            Spans.filling(length, rate, settings.mean_span) if settings.objective == "spans" else None
        )
        # Of text, for one example.
        self.tokens = self.spans.tokens if self.spans else length - 1
        if length > MAX_INPUT_LENGTH:
            raise UsageError(f"--input-length has a limit of {MAX_INPUT_LENGTH:,} tokens.")
        if settings.objective == "iid" and (spans := round(length * rate * (1 - rate))) > 0.85 * SENTINELS:
            raise UsageError(
                f"An input would have about {spans} spans, and there are {SENTINELS} sentinels. Use fewer."
            )

    def apply(self, rows_BL: Tokens, vocabulary: Vocabulary, rng: Generator) -> list[Pair]:
        if self.spans:
            return list(zip(*self.spans.corrupt(rows_BL, vocabulary.first_sentinel, rng), strict=True))
        noise = Noise(self.settings.noise_rate, self.settings.mean_span, vocabulary, rng)
        pairs = (FUNCTIONS[self.settings.objective](row, noise) for row in rows_BL)
        return [(np.append(inputs, EOS), np.append(targets, EOS)) for inputs, targets in pairs]
