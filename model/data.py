"""Endless, shuffled streams of corrupted examples, which divide a corpus among them and can resume."""

import dataclasses
import itertools
import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from .corpus import Corpus, by_language
from .corruption import Spans
from .errors import UsageError
from .sampling import LanguageMix
from .vocab import UNKNOWN, Tokens, Vocabulary

# The row groups whose documents are shuffled together: about 32 MB of text.
WINDOW_GROUPS = 8
_DOCUMENTS_AT_ONCE = 64
VALIDATION_TOKENS = 2**17
MOST_UNKNOWN = 0.02


class Position(NamedTuple):
    """The first token that a stream has not given out, and how many batches it has."""

    epoch: int = 0
    window: int = 0
    document: int = 0
    token: int = 0
    batches: int = 0


class Batch(NamedTuple):
    inputs: torch.Tensor
    targets: torch.Tensor
    stream: int
    after: Position


@dataclasses.dataclass(frozen=True)
class Streams:
    """In each epoch, every training document goes to exactly one of `count` streams.

    A corpus of several languages has no epochs: the streams take the windows of its mix in turn.
    """

    corpus: Corpus
    vocabulary: Vocabulary
    spans: Spans
    count: int
    batch_size: int
    seed: int
    temperature: float = 1

    def windows(self, stream: int, epoch: int, first: int = 0) -> Iterator[list[str]]:
        groups = self.corpus.train
        if len(by_language(groups)) > 1:
            mix = LanguageMix(self.corpus, self.temperature, self.seed)
            yield from (mix.window(window * self.count + stream) for window in itertools.count(first))
        order = np.random.default_rng([self.seed, 0, epoch]).permutation(len(groups)).tolist()
        # With few row groups, all streams read each, and take its documents in turn.
        shares_groups = len(groups) < WINDOW_GROUPS * self.count
        order = order if shares_groups else order[stream :: self.count]
        for window in range(first, -(-len(order) // WINDOW_GROUPS)):
            numbers = order[window * WINDOW_GROUPS : (window + 1) * WINDOW_GROUPS]
            texts = [text for number in numbers for text in self.corpus.read(groups[number])]
            rng = np.random.default_rng([self.seed, 1, epoch, window, 0 if shares_groups else stream])
            shuffled = rng.permutation(len(texts)).tolist()
            yield [texts[i] for i in (shuffled[stream :: self.count] if shares_groups else shuffled)]

    def documents(self, stream: int, start: Position) -> Iterator[tuple[Position, NDArray[np.int32]]]:
        for epoch in itertools.count(start.epoch):
            first_window, is_empty = start.window if epoch == start.epoch else 0, epoch > start.epoch
            for window, texts in enumerate(self.windows(stream, epoch, first_window), first_window):
                first = start.document if (epoch, window) == start[:2] else 0
                for at in range(first, len(texts), _DOCUMENTS_AT_ONCE):
                    encoded, is_empty = (
                        self.vocabulary.encode_documents(texts[at : at + _DOCUMENTS_AT_ONCE]),
                        False,
                    )
                    for number, tokens in enumerate(encoded, at):
                        yield Position(epoch, window, number), tokens
            if is_empty:
                raise UsageError(
                    f"{self.corpus.location} is too small for {self.count} ranks and loader workers."
                )

    def batches(self, stream: int, start: Position) -> Iterator[Batch]:
        """Documents follow one another with EOS between them, and no padding."""
        rows = np.empty(self.batch_size * self.spans.tokens, np.int64)
        filled, used, made = 0, start.token, start.batches
        for position, tokens in self.documents(stream, start):
            while used < len(tokens):
                taken = tokens[used : used + len(rows) - filled]
                rows[filled : filled + len(taken)] = taken
                filled, used = filled + len(taken), used + len(taken)
                if filled == len(rows):
                    rng, filled, made = np.random.default_rng([self.seed, 2, stream, made]), 0, made + 1
                    after = position._replace(token=used, batches=made)
                    yield Batch(*self._corrupt(rows.reshape(self.batch_size, -1), rng), stream, after)
            used = 0

    def validation(self) -> tuple[torch.Tensor, torch.Tensor]:
        """The same examples and masks in every run on this corpus, whatever its seed."""
        texts = self.corpus.validation_texts(most_chars=8 * VALIDATION_TOKENS)
        tokens = np.concatenate(self.vocabulary.encode_documents(texts), dtype=np.int64)
        if self.corpus.train[0].language and (unknown := np.mean(tokens == UNKNOWN)) > MOST_UNKNOWN:
            raise UsageError(
                f"The vocabulary does not fit the languages of {self.corpus.location}: {unknown:.0%} of its "
                "tokens are unknown. Make one with `c4forge-t5 vocab`, and name it with --vocab."
            )
        examples = min(len(tokens), max(VALIDATION_TOKENS, self.spans.tokens)) // self.spans.tokens
        if not examples:
            raise UsageError(
                f"{self.corpus.location} is too small: its validation pages have {len(tokens):,} tokens, "
                f"and one example needs {self.spans.tokens:,}. Add files, or lower --input-length."
            )
        rows = tokens[: examples * self.spans.tokens].reshape(examples, -1)
        return self._corrupt(rows, np.random.default_rng(0))

    def _corrupt(self, rows: Tokens, rng: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor]:
        inputs, targets = self.spans.corrupt(rows, self.vocabulary.first_sentinel, rng)
        return torch.from_numpy(inputs), torch.from_numpy(targets)


class _OneStreamEach(IterableDataset[Batch]):
    def __init__(self, streams: Streams, starts: list[tuple[int, Position]]) -> None:
        self.streams, self.starts = streams, starts

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        return self.streams.batches(*self.starts[worker.id if worker else 0])


def load_batches(streams: Streams, starts: dict[int, Position], workers: int) -> Iterator[Batch]:
    """Takes from a rank's streams in turn, going on with the one whose turn it was."""
    in_turn = sorted(starts.items(), key=lambda pair: (pair[1].batches, pair[0]))
    if not workers:
        return streams.batches(*in_turn[0])
    loader = DataLoader(
        _OneStreamEach(streams, in_turn),
        batch_size=None,
        num_workers=workers,
        worker_init_fn=_leave_signals_to_the_trainer,
        pin_memory=torch.cuda.is_available(),
        # An object store's client does not survive a fork.
        multiprocessing_context="spawn" if "://" in streams.corpus.location else None,
    )
    return iter(loader)


def _leave_signals_to_the_trainer(_worker: int) -> None:
    """A scheduler signals the whole group, and the trainer still needs batches until it has saved."""
    os.setpgrp()
