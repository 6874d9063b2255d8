"""Endless, shuffled streams of examples, which divide a corpus and any tasks among them and can resume."""

import contextlib
import dataclasses
import functools
import itertools
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from .corpus import Corpus, by_language
from .errors import UsageError
from .objectives import Objective
from .sampling import LanguageMix
from .vocab import PAD, UNKNOWN, Pair, Tokens, Vocabulary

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
    # How many examples it has taken from each task.
    taken: tuple[int, ...] = ()


class Batch(NamedTuple):
    inputs: torch.Tensor
    targets: torch.Tensor
    stream: int
    after: Position


def pad(rows: Sequence[Tokens]) -> torch.Tensor:
    padded = np.full((len(rows), max(map(len, rows))), PAD)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return torch.from_numpy(padded)


def pad_pairs(pairs: Sequence[Pair]) -> tuple[torch.Tensor, torch.Tensor]:
    return pad([inputs for inputs, _ in pairs]), pad([targets for _, targets in pairs])


def real_tokens(inputs_BI: torch.Tensor) -> torch.Tensor | None:
    """None if there is no padding, which lets attention take its fastest kernel."""
    return None if (inputs_BI != PAD).all() else inputs_BI != PAD


@dataclasses.dataclass(frozen=True)
class Text:
    """In each epoch, every training document goes to exactly one of `count` streams.

    A corpus of several languages has no epochs: the streams take the windows of its mix in turn.
    """

    corpus: Corpus
    vocabulary: Vocabulary
    objective: Objective

    def windows(self, stream: int, count: int, epoch: int, first: int = 0) -> Iterator[list[str]]:
        groups, settings = self.corpus.train, self.objective.settings
        if len(by_language(groups)) > 1:
            mix = LanguageMix(self.corpus, settings.language_temperature, settings.seed + epoch)
            yield from (mix.window(window * count + stream) for window in itertools.count(first))
        order = np.random.default_rng([settings.seed, 0, epoch]).permutation(len(groups)).tolist()
        # With few row groups, all streams read each, and take its documents in turn.
        shares_groups = len(groups) < WINDOW_GROUPS * count
        order = order if shares_groups else order[stream::count]
        for window in range(first, -(-len(order) // WINDOW_GROUPS)):
            numbers = order[window * WINDOW_GROUPS : (window + 1) * WINDOW_GROUPS]
            texts = [text for number in numbers for text in self.corpus.read(groups[number]) if text]
            rng = np.random.default_rng([settings.seed, 1, epoch, window, 0 if shares_groups else stream])
            shuffled = rng.permutation(len(texts)).tolist()
            yield [texts[i] for i in (shuffled[stream::count] if shares_groups else shuffled)]

    def documents(
        self, stream: int, count: int, start: Position
    ) -> Iterator[tuple[Position, NDArray[np.int32]]]:
        for epoch in itertools.count(start.epoch):
            first_window, is_empty = start.window if epoch == start.epoch else 0, epoch > start.epoch
            for window, texts in enumerate(self.windows(stream, count, epoch, first_window), first_window):
                first = start.document if (epoch, window) == start[:2] else 0
                for at in range(first, len(texts), _DOCUMENTS_AT_ONCE):
                    encoded = self.vocabulary.encode_documents(texts[at : at + _DOCUMENTS_AT_ONCE])
                    is_empty = False
                    yield from ((Position(epoch, window, i), tokens) for i, tokens in enumerate(encoded, at))
            if is_empty:
                raise UsageError(f"{self.corpus.location} is too small for {count} ranks and loader workers.")

    def rows(self, stream: int, count: int, start: Position) -> Iterator[tuple[Tokens, Position]]:
        """Documents follow one another with EOS between them, and no padding."""
        row, filled, used = np.empty(self.objective.tokens, np.int64), 0, start.token
        for position, tokens in self.documents(stream, count, start):
            while used < len(tokens):
                taken = tokens[used : used + len(row) - filled]
                row[filled : filled + len(taken)] = taken
                filled, used = (filled + len(taken)) % len(row), used + len(taken)
                if not filled:
                    yield row.copy(), position._replace(token=used)
            used = 0

    def check_vocabulary(self) -> None:
        if self.corpus.train[0].language:
            tokens = self._tokens(self.corpus.validation_pages(8 * VALIDATION_TOKENS))
            if (unknown := np.mean(tokens == UNKNOWN)) > MOST_UNKNOWN:
                raise UsageError(
                    f"The vocabulary does not fit the languages of {self.corpus.location}: {unknown:.0%} of "
                    "its tokens are unknown. Make one with `c4forge-t5 vocab`, and name it with --vocab."
                )

    def _tokens(self, pages: list[tuple[str, str]]) -> Tokens:
        return np.concatenate(self.vocabulary.encode_documents([text for _, text in pages]), dtype=np.int64)

    def validation(self, pages: list[tuple[str, str]] | None = None) -> list[Pair]:
        """The same examples and masks in every run on these pages, whatever its seed."""
        tokens = self._tokens(pages or self.corpus.validation_pages(8 * VALIDATION_TOKENS))
        length = self.objective.tokens
        if not (examples := min(len(tokens), max(VALIDATION_TOKENS, length)) // length):
            raise UsageError(
                f"{self.corpus.location} is too small: its validation pages have {len(tokens):,} tokens, "
                f"and one example needs {length:,}. Add files, or lower --input-length."
            )
        rows = tokens[: examples * length].reshape(examples, -1)
        return self.objective.apply(rows, self.vocabulary, np.random.default_rng(0))


@dataclasses.dataclass(frozen=True)
class Streams:
    """Each example of a batch is drawn from a task or from the text, by their shares."""

    tasks: list[list[Pair]]
    text: Text | None
    shares: list[float]
    count: int
    batch_size: int
    seed: int

    def batches(self, stream: int, position: Position) -> Iterator[Batch]:
        rows = self.text.rows(stream, self.count, position) if self.text else iter(())
        taken = list(position.taken)

        @functools.lru_cache(2 * len(self.tasks))
        def order(task: int, epoch: int) -> NDArray[np.int64]:
            return np.random.default_rng([self.seed, 5, task, epoch]).permutation(len(self.tasks[task]))

        for made in itertools.count(position.batches + 1):
            rng, pairs = np.random.default_rng([self.seed, 2, stream, made - 1]), []
            counts = rng.multinomial(self.batch_size, self.shares).tolist()
            for task, examples in enumerate(self.tasks):
                for number in range(taken[task], taken[task] + counts[task]):
                    epoch, place = divmod(number * self.count + stream, len(examples))
                    pairs.append(examples[order(task, epoch)[place]])
                taken[task] += counts[task]
            if self.text and (drawn := list(itertools.islice(rows, counts[-1]))):
                pairs += self.text.objective.apply(
                    np.stack([row for row, _ in drawn]), self.text.vocabulary, rng
                )
                position = drawn[-1][1]
            yield Batch(*pad_pairs(pairs), stream, position._replace(batches=made, taken=tuple(taken)))


class _OneStreamEach(IterableDataset[Batch]):
    def __init__(self, streams: Streams, starts: list[tuple[int, Position]]) -> None:
        self.streams, self.starts = streams, starts

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        return self.streams.batches(*self.starts[worker.id if worker else 0])


@contextlib.contextmanager
def load_batches(streams: Streams, starts: dict[int, Position], workers: int) -> Iterator[Iterator[Batch]]:
    """Takes from a rank's streams in turn, going on with the one whose turn it was."""
    in_turn = sorted(starts.items(), key=lambda pair: (pair[1].batches, pair[0]))
    if not workers:
        yield streams.batches(*in_turn[0])
        return
    loader = DataLoader(
        _OneStreamEach(streams, in_turn),
        batch_size=None,
        num_workers=workers,
        worker_init_fn=_follow_the_trainer,
        pin_memory=torch.cuda.is_available(),
        # An object store's client does not survive a fork, and a fork server does not survive a SIGTERM.
        multiprocessing_context="spawn",
    )
    batches: Any = iter(loader)
    try:
        yield batches
    finally:
        # At exit they would be sent SIGTERM, which they ignore.
        batches._shutdown_workers()


def _follow_the_trainer(_worker: int) -> None:
    """Make this loader worker live exactly as long as the trainer."""
    # A scheduler signals every process, and the trainer still needs batches until it has saved.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    # PyTorch's own watchdog misses a trainer that was killed while its workers were starting.
    threading.Thread(target=_exit_after_the_trainer, daemon=True).start()


def _exit_after_the_trainer() -> None:
    trainer = multiprocessing.parent_process()
    assert trainer is not None
    trainer.join()
    os._exit(1)
