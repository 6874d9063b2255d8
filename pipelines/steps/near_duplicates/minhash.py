"""Keys that near-duplicate texts are likely to share.

Two texts have the same least shingle, under a random order, as often as their Jaccard similarity s.
A band joins the least of `band_size` orders, so they share some band with 1 - (1 - s^band_size)^bands.
"""

import numpy as np
from numpy.typing import NDArray

from ...text.kernel import Ints, Words, helper, inlined, kernel
from ...text.shingles import Shingles, hash_shingles, mix
from ...text.texts import Texts

Halves = NDArray[np.uint32]

# So many shingles stay in the fastest cache while every order passes over them.
_TILE = 2048
# The most that one turn of a vector loop takes. A remainder would be taken one by one.
_STRIDE = 64
_LAST = np.uint32(2**32 - 1)


def band_hashes(texts: Texts, shingle_words: int, bands: int, band_size: int) -> tuple[Words, Ints, Ints]:
    """The hash of each band, its text, and its number. A text without words has none."""
    shingles = hash_shingles(texts, shingle_words, keep_short=True)
    owners = np.flatnonzero(np.diff(shingles.offsets))
    hashes = np.empty((len(owners) * bands, 2), np.uint64)
    least, lows, highs = (np.empty(size, np.uint32) for size in (bands * band_size, _TILE, _TILE))
    _hash_bands(shingles, owners, band_size, least, lows, highs, hashes)
    return hashes, np.repeat(owners, bands), np.tile(np.arange(bands), len(owners))


@kernel
def _hash_bands(
    shingles: Shingles, owners: Ints, band_size: int, least: Halves, lows: Halves, highs: Halves, out: Words
) -> None:
    key = 0
    for text in owners:
        for order in range(len(least)):
            least[order] = _LAST
        end = shingles.offsets[text + 1]
        for at in range(shingles.offsets[text], end, _TILE):
            count = _halve(shingles.hashes[at : min(at + _TILE, end)], lows, highs)
            for order in range(len(least)):
                least[order] = min(least[order], _least(lows, highs, count, order))
        for band in range(len(least) // band_size):
            one, other = mix(np.uint64(2 * band + 1)), mix(np.uint64(2 * band + 2))
            for order in range(band * band_size, (band + 1) * band_size):
                one, other = mix(one ^ np.uint64(least[order])), mix(other + np.uint64(least[order]))
            out[key, 0], out[key, 1] = one, other
            key += 1


@helper
def _halve(hashes: Words, lows: Halves, highs: Halves) -> int:
    """Fills whole strides by repeating a shingle, which changes no minimum, and returns their length."""
    for i in range(len(hashes)):
        lows[i], highs[i] = hashes[i], hashes[i] >> np.uint64(32)
    count = -(-len(hashes) // _STRIDE) * _STRIDE
    for i in range(len(hashes), count):
        lows[i], highs[i] = lows[0], highs[0]
    return count


@inlined
def _least(lows: Halves, highs: Halves, count: int, order: int) -> np.uint32:
    """Ranks have 32 bits, for twice the lanes, but draw on all 64: else unlike short texts would collide."""
    factor, least = np.uint32(mix(np.uint64(order + 1)) | np.uint64(1)), _LAST
    for i in range(count):
        least = min(least, np.uint32(lows[i] * factor + highs[i]))
    return least
