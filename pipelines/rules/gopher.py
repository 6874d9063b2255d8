"""Gopher's rules over a batch: quality, then repetition, on words that are split once."""

import numpy as np

from ..text.kernel import Ints, kernel
from ..text.texts import Texts, ints
from .gopher_quality import judge_quality
from .gopher_repetition import Tally, judge_repetition
from .words import split_words


def judge_gopher(texts: Texts, quality: bool, repetition: bool) -> Ints:
    """For each text, the number of the first `Flaw` that it has, or 0."""
    flaws = np.zeros(texts.size, np.int64)
    if quality or repetition:
        longest = int(texts.lengths.max(initial=0))
        _judge(
            texts, quality, repetition, ints(longest + 1), ints(longest + 1), Tally.for_items(longest), flaws
        )
    return flaws


@kernel
def _judge(
    texts: Texts, quality: bool, repetition: bool, starts: Ints, ends: Ints, tally: Tally, flaws: Ints
) -> None:
    for text in range(len(flaws)):
        data, start, end = texts.data, texts.starts[text], texts.ends[text]
        words = split_words(data, start, end, starts, ends)
        if quality:
            flaws[text] = judge_quality(data, start, end, starts[:words], ends[:words]).value
        if repetition and not flaws[text]:
            flaws[text] = judge_repetition(data, start, end, starts[:words], ends[:words], tally)
