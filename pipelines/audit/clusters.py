"""Groups the pages that a step dropped as duplicates into clusters.

The index names the page that each duplicate matched. The step may have dropped that page too, and so on, in
a chain. The page at the end of the chain is the one that the step kept. A cluster is such a page together
with all pages whose chains end there.
"""

import dataclasses
import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ..corpus.index import Index, PagePairs, join_pairs, pack_places, unpack_place
from ..corpus.url_index import Place
from ..text.kernel import Ints, Mask

# The files of the index that are read at once.
READERS = 8
# Each link costs a look-up in the index. For a longer chain it is quicker to read all the step's duplicates.
MAX_FOLLOWED_LINKS = 200


@dataclasses.dataclass(frozen=True)
class Clusters:
    """The clusters of one step. Places are packed."""

    # The dropped pages in order, the page that each matched, and the number of its cluster.
    pages: Ints
    originals: Ints
    cluster_of_page: Ints
    # For each cluster: the page at the end of its chains, in order, and its size, which includes that page.
    ends: Ints
    sizes: Ints

    @staticmethod
    def of(pages: Ints, originals: Ints) -> Clusters:
        """Return the clusters of some dropped pages, which must be in order."""
        ends, cluster_of_page, counts = np.unique(
            _ends_of_chains(pages, originals), return_inverse=True, return_counts=True
        )
        # Only the end of a circle is among the dropped pages, and so counted already.
        _, is_dropped = _find(pages, ends)
        return Clusters(pages, originals, cluster_of_page, ends, sizes=counts + ~is_dropped)

    def clusters_of(self, pages: Ints) -> Ints:
        """Return the number of the cluster of each of some dropped pages."""
        return self.cluster_of_page[np.searchsorted(self.pages, pages)]


def read_duplicates(index: Index) -> list[PagePairs]:
    """Return all pages that were dropped as duplicates, by step and reason."""
    with ThreadPoolExecutor(READERS) as threads:
        by_shard = threads.map(index.dropped_duplicates, range(len(index.page_files)))
        return join_pairs(itertools.chain.from_iterable(by_shard))


def clusters_by_step(duplicates: list[PagePairs]) -> dict[int, Clusters]:
    """Return the clusters of each step. A chain may pass through several of one step's reasons."""
    clusters = {}
    for step, group in itertools.groupby(duplicates, lambda pairs: pairs.step):
        parts = list(group)
        pages = np.concatenate([pairs.pages for pairs in parts])
        originals = np.concatenate([pairs.originals for pairs in parts])
        order = np.argsort(pages, kind="stable")
        clusters[step] = Clusters.of(pages[order], originals[order])
    return clusters


def _ends_of_chains(pages: Ints, originals: Ints) -> Ints:
    """Return the end of each page's chain. Each round doubles the links that a page has passed.

    A user's own step can make pages match in a circle. Its first page then stands for the end.
    """
    successors, has_successor = _find(pages, originals)
    is_last = ~has_successor
    successors[is_last] = np.flatnonzero(is_last)
    # The lowest of the pages that each page has passed so far.
    lowest = np.arange(len(pages))
    moving = np.flatnonzero(has_successor)
    for _ in range(len(pages).bit_length()):
        reached = successors[moving]
        lowest[moving] = np.minimum(lowest[moving], lowest[reached])
        successors[moving] = successors[reached]
        moving = moving[has_successor[successors[moving]]]

    ends = originals[successors]
    ends[moving] = pages[lowest[successors[moving]]]
    return ends


def _find(pages: Ints, wanted: Ints) -> tuple[Ints, Mask]:
    """Return where each wanted page is among the sorted pages, and whether it is there at all."""
    nearest = np.minimum(np.searchsorted(pages, wanted), len(pages) - 1)
    return nearest, pages[nearest] == wanted


class Chains:
    """Follows the chains of single pages, without reading the whole index unless one is very long."""

    def __init__(self, index: Index) -> None:
        self.index = index
        self._clusters: dict[int, Clusters] = {}

    def end_of(self, page: Place, step: int) -> Place:
        """Return the page that this step kept in the place of one that it dropped as a duplicate."""
        if not self._clusters:
            reached = page
            for _ in range(MAX_FOLLOWED_LINKS):
                if not (original := self._original_of(reached, step)):
                    return reached
                reached = original
            self._clusters = clusters_by_step(read_duplicates(self.index))
        clusters = self._clusters[step]
        (cluster,) = clusters.clusters_of(pack_places(np.array([page.file]), np.array([page.page])))
        return unpack_place(clusters.ends[cluster])

    def _original_of(self, page: Place, step: int) -> Place | None:
        if self.index.is_frozen(page):
            return None
        outcome = self.index.outcome(page)
        return outcome.original if outcome.step == step else None
