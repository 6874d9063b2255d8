"""The runs of text that dedup compares, and the cutting of those that lost."""

import itertools

import numpy as np

from ..recipe import Recipe
from ..rules.sentences import count_sentences, punkt
from ..text.kernel import Ints, Words
from ..text.texts import Texts
from .keys import hash_all


def _units(line: str, recipe: Recipe) -> list[str]:
    return [line] if recipe.dedup == "lines" else punkt().tokenize(line)


def run_length(recipe: Recipe) -> int:
    return recipe.span_sentences if recipe.dedup == "sentences" else 1


def hash_runs(texts: Texts, recipe: Recipe) -> tuple[Words, Ints, Ints]:
    runs, places, length = [], [], run_length(recipe)
    for page, text in enumerate(texts.strings()):
        units = [unit.strip().lower() for line in text.split("\n") for unit in _units(line, recipe)]
        units = units if recipe.dedup == "lines" else [" ".join(unit.split()) for unit in units]
        for first in range(len(units) - length + 1):
            runs.append("\n".join(units[first : first + length]).encode())
            places.append((page, first))
    pages, positions = np.array(places, np.int64).reshape(-1, 2).T
    return hash_all(runs), pages, positions


def cut_runs(texts: Texts, pages: Ints, positions: Ints, recipe: Recipe) -> tuple[Texts, Ints, Ints]:
    results, left, lost = [], [], []
    for page, text in enumerate(texts.strings()):
        cut = {first + i for first in positions[pages == page].tolist() for i in range(run_length(recipe))}
        lines, position = [], itertools.count()
        for line in text.split("\n"):
            units = _units(line, recipe)
            if kept := [unit for unit in units if next(position) not in cut]:
                lines.append(line if len(kept) == len(units) else " ".join(kept))
        results.append("\n".join(lines))
        left.append(next(position) - len(cut))
        lost.append(len(cut))
    rest = Texts.of(results)
    sentences = count_sentences(rest, recipe.min_sentences) if recipe.dedup == "lines" else np.array(left)
    return rest, sentences, np.array(lost, np.int64)
