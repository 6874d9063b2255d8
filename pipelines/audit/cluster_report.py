"""The part of the report on a step that drops pages as duplicates: its clusters, and some of its pairs."""

import dataclasses
import itertools
from typing import NamedTuple

import numpy as np

from ..corpus.index import unpack_place
from ..corpus.url_index import Place
from ..text.kernel import Ints
from .clusters import Clusters
from .corpus import OpenCorpus
from .differences import MAX_COMPARED_CHARS, Passage, aligned_excerpts, similarity
from .examples import Quote, quote_start, source_of
from .replay import text_given_to

_LARGEST_CLUSTERS = 5
_SAMPLE_PAIRS = 4
# The smallest size of each band. The last is open.
_BAND_STARTS = (1, 2, 3, 4, 6, *(10**power + 1 for power in range(1, 7)))
# Multiplying by this puts consecutive numbers into an order that is as good as random.
_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclasses.dataclass
class SizeBand:
    band: str
    clusters: int
    dropped_pages: int


@dataclasses.dataclass
class LargeCluster:
    size: int
    # The page that the step kept.
    kept: Quote


@dataclasses.dataclass
class PairedPage:
    source: str
    date: str | None
    # The step that dropped it, or None if it is in the corpus or is frozen.
    dropped_by: str | None
    is_frozen: bool
    # None if its text is not known. Nothing is marked if the other page's is not.
    passages: list[Passage] | None


@dataclasses.dataclass
class SamplePair:
    duplicate: PairedPage
    original: PairedPage
    cluster_size: int
    # Both are None unless both texts are known.
    similarity: float | None = None
    is_identical: bool | None = None
    # Whether a text is so long that only its beginning was compared.
    is_partial: bool = False


@dataclasses.dataclass
class ClusterReport:
    clusters: int
    dropped_pages: int
    # Those of the dropped pages whose cluster has a page of a frozen corpus in the place of a kept one.
    matched_frozen: int
    sizes: list[SizeBand]
    largest: list[LargeCluster]
    pairs: list[SamplePair]


class _Pair(NamedTuple):
    duplicate: Place
    original: Place
    cluster_size: int


def cluster_report(corpus: OpenCorpus, step_number: int, clusters: Clusters) -> ClusterReport:
    dropped = np.bincount(clusters.cluster_of_page)
    first_frozen = corpus.index.count_input_pages(clusters.ends)
    largest = _lowest(-clusters.sizes, _LARGEST_CLUSTERS)
    kept_pages = [unpack_place(clusters.ends[cluster]) for cluster in largest]
    pairs = _sample_pairs(clusters)
    corpus.fetch_frozen([*(pair.original for pair in pairs), *kept_pages])
    return ClusterReport(
        clusters=len(clusters.ends),
        dropped_pages=len(clusters.pages),
        matched_frozen=int(dropped[first_frozen:].sum()),
        sizes=_size_bands(clusters.sizes, dropped),
        largest=[
            LargeCluster(int(clusters.sizes[cluster]), _quote_kept_page(corpus, place, step_number))
            for cluster, place in zip(largest, kept_pages, strict=True)
        ],
        pairs=[_compare(corpus, pair, step_number) for pair in pairs],
    )


def _size_bands(sizes: Ints, dropped: Ints) -> list[SizeBand]:
    """Return the bands from that of the smallest cluster to that of the largest."""
    labels = [
        f"{start:,}" if end == start + 1 else f"{start:,} to {end - 1:,}"
        for start, end in itertools.pairwise(_BAND_STARTS)
    ]
    labels.append(f"over {_BAND_STARTS[-1] - 1:,}")
    bands = np.searchsorted(_BAND_STARTS, sizes, side="right") - 1
    clusters = np.bincount(bands)
    pages = np.bincount(bands, weights=dropped)
    return [
        SizeBand(labels[band], int(clusters[band]), int(pages[band]))
        for band in range(bands.min(), len(clusters))
    ]


def _lowest(values: Ints, count: int) -> list[int]:
    """Return the positions of the few lowest values, in ascending order. Of equals, the first are taken."""
    last = min(count, len(values)) - 1
    candidates = np.flatnonzero(values <= np.partition(values, last)[last])
    return list(candidates[np.argsort(values[candidates], kind="stable")[:count]].tolist())


def _scrambled(places: Ints) -> Ints:
    return ((places + 1).astype(np.uint64) * _ODD_MULTIPLIER).view(np.int64)


def _sample_pairs(clusters: Clusters) -> list[_Pair]:
    """Return a pair from each of a few clusters, so that one large cluster cannot fill the sample."""
    pairs = []
    for cluster in _lowest(_scrambled(clusters.ends), _SAMPLE_PAIRS):
        members = np.flatnonzero(clusters.cluster_of_page == cluster)
        member = members[np.argmin(_scrambled(clusters.pages[members]))]
        duplicate = unpack_place(clusters.pages[member])
        original = unpack_place(clusters.originals[member])
        pairs.append(_Pair(duplicate, original, int(clusters.sizes[cluster])))
    return pairs


def _quote_kept_page(corpus: OpenCorpus, place: Place, step_number: int) -> Quote:
    dropped_by = corpus.dropping_step(place)
    note = f"then dropped by {dropped_by}" if dropped_by else ""
    return Quote(quote_start(corpus, place, step_number), source_of(corpus.name_page(place)), note)


def _compare(corpus: OpenCorpus, pair: _Pair, step_number: int) -> SamplePair:
    text = text_given_to(corpus, pair.duplicate, step_number)
    original_text = text_given_to(corpus, pair.original, step_number)
    # A text that is known alone is set against itself, so that nothing in it is marked.
    known = [one for one in (text, original_text) if one is not None] or [""]
    # Whole texts are masked, since an address that an excerpt cuts in two would no longer be recognised.
    passages, original_passages = aligned_excerpts(*corpus.recipe.mask([known[0], known[-1]]))
    sample = SamplePair(
        duplicate=_paired_page(corpus, pair.duplicate, None if text is None else passages),
        original=_paired_page(corpus, pair.original, None if original_text is None else original_passages),
        cluster_size=pair.cluster_size,
    )
    if text is not None and original_text is not None:
        sample.similarity = similarity(text, original_text)
        sample.is_identical = text == original_text
        sample.is_partial = max(len(text), len(original_text)) > MAX_COMPARED_CHARS
    return sample


def _paired_page(corpus: OpenCorpus, place: Place, passages: list[Passage] | None) -> PairedPage:
    page = corpus.name_page(place)
    return PairedPage(source_of(page), page.date, corpus.dropping_step(place), page.is_frozen, passages)
