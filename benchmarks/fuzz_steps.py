"""Fuzz targets for single steps, which must treat a page in a batch as they treat it alone."""

import dataclasses
from typing import NamedTuple

import numpy as np
from fuzz_draw import PROSE, Draw

from c4forge.pipelines import Page, Recipe
from c4forge.pipelines.steps.core import Batch, CorpusStep, Duplicates, Step
from c4forge.pipelines.steps.core.keys import DUPLICATE
from c4forge.pipelines.steps.core.run import PlacedStep, run_steps
from c4forge.pipelines.steps.decontaminate import Decontaminate
from c4forge.pipelines.steps.strip_lines import StripLines
from c4forge.pipelines.text.rows import make_rows
from c4forge.pipelines.text.sentences import count_sentences, split_sentences
from c4forge.pipelines.text.texts import Texts
from c4forge.pipelines.text.utf8 import repair_utf8


class PageResult(NamedTuple):
    """All that a step made of one page."""

    # None if the page was dropped.
    text: str | None
    # The labels of its drop and of its counts, each with its amount.
    log: list[object]
    hashes: list[list[int]]


def _draw_texts(draw: Draw) -> list[bytes]:
    """Return a few texts, made valid as reading does. Repairing them together must equal doing so alone."""
    bodies = [draw.text() for _ in range(1 + draw.below(3))]
    repaired = _repaired(bodies)
    assert repaired == [_repaired([body])[0] for body in bodies]
    return repaired


def _repaired(bodies: list[bytes]) -> list[bytes]:
    repaired = repair_utf8(Texts.of_bytes(bodies), skipped=np.zeros(len(bodies), np.bool_))
    return [text.encode() for text in _strict(repaired.texts)]


def _strict(texts: Texts) -> list[str]:
    """Decode the texts, and raise if one is not UTF-8."""
    return [str(view, "utf-8") for view in texts.views()]


def _some_duplicates(step: CorpusStep, pages: Batch) -> Duplicates:
    """Take a quarter of the keys for duplicates, chosen by their hashes and so not by the other pages."""
    keys = step.keys(pages)
    is_chosen = keys.hashes[:, 0] % 4 == 0
    rows = keys.rows[is_chosen]
    positions = np.broadcast_to(keys.positions, is_chosen.shape)[is_chosen]
    return Duplicates(rows, make_rows(DUPLICATE, len(rows), page=rows, position=positions))


def _apply(step: Step, bodies: list[bytes]) -> list[PageResult]:
    blank_pages = Recipe().batch_of_pages([Page("", "")] * len(bodies))
    pages = dataclasses.replace(blank_pages, text=Texts.of_bytes(bodies))
    kept = run_steps([PlacedStep(1, step)], pages, _some_duplicates)
    texts = dict(zip(kept.rows.tolist(), _strict(kept.text), strict=True))

    results = [PageResult(texts.get(page), [], []) for page in range(len(bodies))]
    labels = pages.log.labels
    for page, label in pages.log.drops.rows()[["page", "label"]].tolist():
        results[page].log.append(labels[label])
    for page, label, amount in pages.log.counts.rows().tolist():
        results[page].log.append((labels[label], amount))
    if isinstance(step, CorpusStep):
        keys = step.keys(pages)
        for page, key_hash in zip(keys.rows.tolist(), keys.hashes.tolist(), strict=True):
            results[page].hashes.append(key_hash)
    return results


def check_step(step: Step, draw: Draw) -> None:
    """Check that a step gives each page the same result in a batch as alone.

    A kernel that reads past a text's end meets the end of the buffer if the text is alone, and else the
    next text, which changes its result.
    """
    bodies = _draw_texts(draw)
    # A recipe need not begin with strip_lines, but most do, and other steps get further on stripped text.
    if draw.below(2):
        bodies = [(result.text or "").encode() for result in _apply(StripLines(), bodies)]
    assert _apply(step, bodies) == [_apply(step, [body])[0] for body in bodies]


def check_named_step(name: str, draw: Draw) -> None:
    check_step(draw.step(name), draw)


def decontaminate(draw: Draw) -> None:
    files = (draw.file("set.txt", PROSE.encode()).location,)
    check_step(Decontaminate(files=files, contamination_words=draw.one_of((1, 2, 13))), draw)


def _split(bodies: list[bytes]) -> list[list[str]]:
    texts = Texts.of_bytes(bodies)
    split = split_sentences(texts)
    assert (count_sentences(texts, 10**9) == np.diff(split.offsets)).all()
    found = _strict(split.sentences)
    return [found[split.offsets[text] : split.offsets[text + 1]] for text in range(len(bodies))]


def sentences(draw: Draw) -> None:
    bodies = _draw_texts(draw)
    assert _split(bodies) == [_split([body])[0] for body in bodies]
