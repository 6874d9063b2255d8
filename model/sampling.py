"""The shares of tasks and languages, and the drawing of documents by language, as mT5 does it."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from .config import Settings
from .corpus import Corpus, RowGroup, by_language

# Each window reads a row group of every language, so it must be worth that.
WINDOW_DOCUMENTS = 2**14


def tempered(sizes: Sequence[float], temperature: float) -> list[float]:
    """Shares that follow the sizes at a temperature of 1, and grow more alike above it."""
    weights = [(size / max(sizes)) ** (1 / temperature) for size in sizes]
    return [weight / sum(weights) for weight in weights]


def mixture_shares(sizes: list[int], settings: Settings) -> list[float]:
    temperatures = {"proportional": 1, "temperature": settings.temperature, "equal": math.inf}
    return tempered([min(size, settings.cap) for size in sizes], temperatures[settings.mixing])


class LanguageMix:
    """Each language is an endless sequence of its documents, and each window takes the next share of each.

    So every window holds the right mix, and no document comes again before the rest of its language has.
    """

    def __init__(self, corpus: Corpus, temperature: float, seed: int) -> None:
        self.corpus, self.seed = corpus, seed
        self.languages = list(by_language([group for group in corpus.train if _rows(group)]).values())
        self.sizes = [sum(map(_rows, groups)) for groups in self.languages]
        window = min(WINDOW_DOCUMENTS, max(sum(self.sizes), 64))
        self.quotas = [share * window for share in tempered(self.sizes, temperature)]

    def window(self, number: int) -> list[str]:
        read, texts = functools.lru_cache(4)(self.corpus.read), []
        for language, quota in enumerate(self.quotas):
            start, end = math.floor(number * quota), math.floor((number + 1) * quota)
            for group, first in self._groups(language, start, end):
                texts += read(group)[max(start - first, 0) : end - first]
        order = np.random.default_rng([self.seed, 4, number]).permutation(len(texts))
        return [texts[i] for i in order.tolist() if texts[i]]

    def _groups(self, language: int, start: int, end: int) -> Iterator[tuple[RowGroup, int]]:
        """The row groups with these documents of the sequence, and the place of each one's first."""
        groups, size = self.languages[language], self.sizes[language]
        for epoch in range(start // size, -(-end // size)):
            first = epoch * size
            for i in np.random.default_rng([self.seed, 3, language, epoch]).permutation(len(groups)).tolist():
                if first < end and start < first + _rows(groups[i]):
                    yield groups[i], first
                first += _rows(groups[i])


def _rows(group: RowGroup) -> int:
    return group.rows - group.held_out_rows


def sample_lines(corpus: Corpus, most_chars: int) -> list[str]:
    """Lines from all over a corpus, to train a vocabulary on. Languages have their training shares."""
    mix, lines = LanguageMix(corpus, Settings.language_temperature, seed=0), []
    texts = itertools.chain.from_iterable(map(mix.window, itertools.count()))
    for text in itertools.islice(texts, sum(mix.sizes)):
        lines += text.split("\n")
        most_chars -= len(text)
        if most_chars <= 0:
            break
    return lines
