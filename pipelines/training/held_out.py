"""Sets pages aside, and measures how well a model's scores tell the good ones from the bad."""

import dataclasses
import itertools

import numpy as np

from ..steps.core.clusters import join_pairs
from ..steps.near_duplicates.bands import USUAL
from ..steps.near_duplicates.minhash import band_hashes
from ..text.kernel import Floats, Ints, Mask
from ..text.texts import Texts

HELD_OUT_SHARE = 0.2
# Of each side. More would hardly make the figures more exact.
MAX_HELD_OUT = 5000
THRESHOLDS = (0.1, 0.3, 0.5, 0.7, 0.9)
_SHINGLE_WORDS = 5
_BATCH_BYTES = 2**24


@dataclasses.dataclass(frozen=True)
class AtThreshold:
    """What keeping the held-out pages with at least this score would do."""

    threshold: float
    # The share of the kept pages that are good. It is None if no page is kept.
    precision: float | None
    # The shares of the good and of the bad pages that are kept.
    recall: float
    bad_kept: float


def in_batches(texts: list[bytes]) -> list[list[bytes]]:
    batch_numbers = (np.cumsum(list(map(len, texts))) // _BATCH_BYTES).tolist()
    groups = itertools.groupby(range(len(texts)), key=batch_numbers.__getitem__)
    return [[texts[place] for place in places] for _, places in groups]


def choose_held_out(texts: list[bytes], is_good: Mask, rng: np.random.Generator) -> Mask:
    """Set aside a share of each side. Near-duplicates stay together, or the figures would flatter."""
    clusters = _clusters_of(texts)
    good_pages = np.bincount(clusters[is_good], minlength=len(texts)).tolist()
    bad_pages = np.bincount(clusters[~is_good], minlength=len(texts)).tolist()
    good_wanted = bad_wanted = min(round(HELD_OUT_SHARE * len(texts) / 2), MAX_HELD_OUT)
    is_chosen = np.zeros(len(texts), np.bool_)
    for cluster in rng.permutation(np.unique(clusters)).tolist():
        if good_pages[cluster] <= good_wanted and bad_pages[cluster] <= bad_wanted:
            is_chosen[cluster] = True
            good_wanted -= good_pages[cluster]
            bad_wanted -= bad_pages[cluster]
    return is_chosen[clusters]


def _clusters_of(texts: list[bytes]) -> Ints:
    """Return, for each text, the first one to which shared MinHash bands link it."""
    hashes = []
    owners = []
    first = 0
    for batch in in_batches(texts):
        bands = band_hashes(Texts.of_bytes(batch), _SHINGLE_WORDS, USUAL.bands, USUAL.band_size)
        hashes.append(bands.hashes[:, 0])
        owners.append(first + bands.texts)
        first += len(batch)
    owner = np.concatenate(owners)
    _, first_places, band_numbers = np.unique(np.concatenate(hashes), return_index=True, return_inverse=True)
    return join_pairs(len(texts), [(owner, owner[first_places[band_numbers]])])


def area_under_curve(good_scores: Floats, bad_scores: Floats) -> float:
    """Return the chance that a good page scores above a bad one. A tie counts as half."""
    in_order = np.sort(bad_scores)
    below = np.searchsorted(in_order, good_scores, side="left")
    below_or_tied = np.searchsorted(in_order, good_scores, side="right")
    return float((below + below_or_tied).mean() / (2 * len(bad_scores)))


def at_threshold(threshold: float, good_scores: Floats, bad_scores: Floats) -> AtThreshold:
    good_kept = int((good_scores >= threshold).sum())
    bad_kept = int((bad_scores >= threshold).sum())
    kept = good_kept + bad_kept
    return AtThreshold(
        threshold,
        precision=good_kept / kept if kept else None,
        recall=good_kept / len(good_scores),
        bad_kept=bad_kept / len(bad_scores),
    )
