"""Joins pairs of duplicate pages into clusters, and chooses the page that each cluster keeps.

Pages are known by their place, which is one number for a file and a page. Only pages that are in a pair take
any memory.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ...text.kernel import Ints, inlined, kernel
from ...text.rows import Rows, RowType, join_rows, make_rows
from .file_answers import FileAnswers
from .keys import COPIES, DUPLICATE, Answers, places_of
from .step import CorpusStep

PAIR = np.dtype([("duplicate", "<i8"), ("original", "<i8")])


@functools.cache
def candidate_type(rank_words: int) -> RowType:
    return np.dtype([("place", "<i8"), ("rank", "<u8", (rank_words,))])


class Links(NamedTuple):
    """What one file adds to the clusters."""

    pairs: Rows
    # Its pages that have copies and no duplicate key. The best page of a cluster is always among these.
    candidates: Rows


def links_of(step: CorpusStep, file: int, answers: FileAnswers, keys: Rows) -> Links:
    """Return a file's links, from its answers and its keys in the order of their pages."""
    duplicates = step.needed_duplicates(answers.duplicates.rows())
    pairs = make_rows(
        PAIR,
        len(duplicates),
        duplicate=places_of(file, duplicates["page"]),
        original=places_of(duplicates["original_file"], duplicates["original_page"]),
    )
    pages = np.setdiff1d(answers.copies["page"], duplicates["page"])
    ranks = keys["rank"][np.searchsorted(keys["page"], pages)]
    candidates = make_rows(
        candidate_type(ranks.shape[1]), len(pages), place=places_of(file, pages), rank=ranks
    )
    return Links(pairs, candidates)


def resolve_clusters(links: list[Links], input_files: int) -> Iterator[tuple[int, Answers]]:
    """Yield the answers for each file of the input that has any. Files with later numbers are frozen."""
    candidates = join_rows(links[0].candidates.dtype, (some.candidates for some in links))
    places = _all_places(links)
    clusters = _cluster_of_each(places, links)
    first_frozen = int(np.searchsorted(places, input_files << 32))
    kept = _kept_of_each_cluster(places, clusters, candidates, first_frozen)
    sizes = np.bincount(clusters[:first_frozen], minlength=len(places))

    bounds = np.searchsorted(places, np.arange(input_files + 1) << 32).tolist()
    for file, (start, end) in enumerate(itertools.pairwise(bounds)):
        if start < end:
            of_file = clusters[start:end]
            yield file, _answers(places[start:end], places[kept[of_file]], sizes[of_file])


def _all_places(links: list[Links]) -> Ints:
    """Return each page that occurs, once and in order."""
    of_files = [
        _once_each(np.concatenate([some.pairs.view(np.int64), some.candidates["place"]])) for some in links
    ]
    return _once_each(np.concatenate(of_files))


def _once_each(places: Ints) -> Ints:
    # `np.unique` hashes, which takes several times the memory and the time of this sort.
    places.sort()
    return places[np.diff(places, prepend=-1) > 0]


def _cluster_of_each(places: Ints, links: list[Links]) -> Ints:
    numbered = (
        (np.searchsorted(places, pairs["duplicate"]), np.searchsorted(places, pairs["original"]))
        for pairs, _ in links
    )
    return join_pairs(len(places), numbered)


def join_pairs(page_count: int, pairs: Iterable[tuple[Ints, Ints]]) -> Ints:
    """Return, for each page, the number of the first page of its cluster. This is union-find."""
    parents = np.arange(page_count)
    for ones, others in pairs:
        _unite(parents, ones, others)
    _point_to_roots(parents)
    return parents


def _kept_of_each_cluster(places: Ints, clusters: Ints, candidates: Rows, first_frozen: int) -> Ints:
    """Choose a cluster's first frozen page, or else the first of its pages with the lowest rank."""
    # The last key sorts first.
    by_rank = np.lexsort((candidates["place"], *candidates["rank"].T[::-1]))
    frozen = np.arange(first_frozen, len(places))
    best_first = np.concatenate([frozen, np.searchsorted(places, candidates["place"][by_rank])])
    decided, firsts = np.unique(clusters[best_first], return_index=True)
    kept = np.zeros(len(places), np.int64)
    kept[decided] = best_first[firsts]
    return kept


def _answers(places: Ints, kept_places: Ints, sizes: Ints) -> Answers:
    """Return the answers for some pages of one file. Storing a place in 32 bits leaves its page."""
    is_kept = places == kept_places
    originals = kept_places[~is_kept]
    duplicates = make_rows(
        DUPLICATE,
        len(originals),
        page=places[~is_kept],
        original_file=originals >> 32,
        original_page=originals,
        copies=sizes[~is_kept],
    )
    return Answers(
        duplicates, make_rows(COPIES, int(is_kept.sum()), page=places[is_kept], copies=sizes[is_kept])
    )


@kernel
def _unite(parents: Ints, ones: Ints, others: Ints) -> None:
    for pair in range(len(ones)):
        one = _root(parents, ones[pair])
        other = _root(parents, others[pair])
        parents[max(one, other)] = min(one, other)


@inlined
def _root(parents: Ints, node: int) -> int:
    while parents[node] != node:
        # Skipping every second node keeps the paths short, even in a long chain.
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@kernel
def _point_to_roots(parents: Ints) -> None:
    # A parent comes before its child, so it already points to its root.
    for node in range(len(parents)):
        parents[node] = parents[parents[node]]
