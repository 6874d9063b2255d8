"""Chooses the number and the size of MinHash's bands for a threshold of similarity."""

import functools
from typing import NamedTuple

import numpy as np

from ...text.kernel import Floats


class Banding(NamedTuple):
    bands: int
    band_size: int

    def chance_of_match(self, similarities: Floats) -> Floats:
        """Return the probability that two pages of each similarity share a band."""
        return 1 - (1 - similarities**self.band_size) ** self.bands


# FineWeb's choice.
USUAL = Banding(bands=14, band_size=8)
# No threshold then costs more time for hashing than the usual bands do.
_MOST_HASHES = USUAL.bands * USUAL.band_size
_SIMILARITIES = (np.arange(1000) + 0.5) / 1000


@functools.cache
def banding_for(threshold: float) -> Banding:
    """Return the one that errs least: it matches few pairs below the threshold, and misses few above it."""
    should_match = threshold <= _SIMILARITIES

    def error(banding: Banding) -> float:
        return float(np.abs(banding.chance_of_match(_SIMILARITIES) - should_match).mean())

    choices = [
        Banding(bands, band_size)
        for bands in range(1, _MOST_HASHES + 1)
        for band_size in range(1, _MOST_HASHES // bands + 1)
    ]
    return min(choices, key=error)
