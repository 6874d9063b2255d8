"""The rules as PTransforms over pages, for users' own pipelines."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np

from .corpus.manifest import refuse_damage
from .crawl.inputs import Inputs
from .crawl.pages import read_pages, summarize
from .crawl.records import ReadLog
from .crawl.rows import refuse_lists_of_urls
from .crawl.source import Source
from .fates import Fate
from .named.pins import pin
from .notices import notify
from .page import Page
from .reasons import reasons_of
from .recipe import Recipe
from .recipe_files import RecipeLike, load_recipe
from .rules.cleaning import clean
from .rules.language import judge_english
from .rules.own import apply_own_rules
from .rules.urls import judge_domains, normalize_urls
from .text.kernel import Ints
from .text.texts import Texts

BATCH_CHARS = 2**20


class _PageTransform(beam.PTransform):
    def __init__(self, recipe: RecipeLike = "c4") -> None:
        super().__init__()
        self.recipe = pin(load_recipe(recipe))


class ReadWet(_PageTransform):
    """From paths (files, folders or globs) to the pages of the recipe's first step and its domains.

    A damaged file yields its whole records and then raises a `DamageError`, unless that is allowed.
    """

    def __init__(self, recipe: RecipeLike = "c4", *, allow_damaged: bool = False) -> None:
        super().__init__(recipe)
        self.allow_damaged = allow_damaged

    def expand(self, paths: beam.PCollection) -> beam.PCollection:
        return (
            paths
            | "ListPaths" >> beam.combiners.ToList()
            | "FindFiles" >> beam.FlatMap(_find_files)
            | "SpreadFiles" >> beam.Reshuffle()
            | "Read" >> beam.FlatMap(_read, self.recipe, self.allow_damaged)
        )


class CleanPages(_PageTransform):
    """Keeps the lines that pass the recipe's line rules, and the pages that pass its own page rules."""

    def expand(self, pages: beam.PCollection) -> beam.PCollection:
        return pages | "Batch" >> _batch() | "Clean" >> beam.FlatMap(_clean, self.recipe)


class KeepEnglish(_PageTransform):
    """Keeps the pages that langdetect takes for English."""

    def expand(self, pages: beam.PCollection) -> beam.PCollection:
        return pages | "Batch" >> _batch() | "Detect" >> beam.FlatMap(_keep_english, self.recipe)


def _batch() -> beam.PTransform:
    return beam.BatchElements(BATCH_CHARS, BATCH_CHARS, element_size_fn=lambda page: len(page.text) + 100)


def _find_files(paths: list[Any]) -> list[Source]:
    return Inputs.of(paths).find_sources() if paths else []


def _read(source: Source, recipe: Recipe, allow_damaged: bool) -> Iterator[Page]:
    log = ReadLog()
    without_url = 0
    for pages in read_pages(source, recipe, log):
        records = pages.records
        without_url += pages.count_without_url()
        judge_domains(records.urls, normalize_urls(records.urls, recipe), pages.fates, recipe)
        kept = _count_and_keep(pages.fates, recipe)
        texts, times = pages.texts.take(kept).strings(), pages.timestamps(kept).to_pylist()
        for i, text, time in zip(kept.tolist(), texts, times, strict=True):
            yield Page(records.urls[i], text, time, records.record_ids[i])
    if without_url and without_url == log.text_records:
        refuse_lists_of_urls(recipe, source.location)
    if log.other_records and not log.text_records:
        notify(f"{source.location} holds no pages.")
    beam.metrics.Metrics.counter("c4forge", "damaged_places").inc(log.damaged_places)
    if not allow_damaged:
        refuse_damage([summarize(source, log)])


def _clean(pages: list[Page], recipe: Recipe) -> Iterable[Page]:
    texts, fates, _ = clean(Texts.of(page.text for page in pages), recipe)
    texts, _ = apply_own_rules(texts, fates, lambda i, text: dataclasses.replace(pages[i], text=text), recipe)
    kept = _count_and_keep(fates, recipe)
    for i, text in zip(kept.tolist(), texts.take(kept).strings(), strict=True):
        yield dataclasses.replace(pages[i], text=text)


def _keep_english(pages: list[Page], recipe: Recipe) -> Iterable[Page]:
    passed, _ = judge_english(Texts.of(page.text for page in pages), recipe)
    return [pages[i] for i in _count_and_keep(np.where(passed, Fate.KEPT, Fate.NOT_ENGLISH), recipe)]


def _count_and_keep(fates: Ints, recipe: Recipe) -> Ints:
    for fate, pages in Counter(fates[fates != Fate.KEPT].tolist()).items():
        beam.metrics.Metrics.counter("c4forge", reasons_of(recipe)[fate]).inc(pages)
    return np.flatnonzero(fates == Fate.KEPT)
