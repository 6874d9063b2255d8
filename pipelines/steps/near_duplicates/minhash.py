"""MinHash (Broder, 1997): keys that two near-duplicate texts are likely to share.

A text is taken as the set of its shingles, which are its runs of a few words. A random permutation gives each
shingle a rank. The chance that two texts have the same lowest rank equals the Jaccard similarity of their
sets. A text's signature holds its lowest rank under each of `bands * band_size` permutations.

The signature is cut into bands, and each band is hashed to one key of 128 bits. Two texts of similarity s
then share at least one key with the probability 1 - (1 - s^band_size)^bands.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...text.kernel import Ints, Words, helper, inlined, kernel
from ...text.shingles import Shingles, hash_shingles, mix
from ...text.texts import Texts

_Halves = NDArray[np.uint32]

# So many shingles stay in the fastest cache while every permutation passes over them.
_TILE = 2048
# The most shingles that one turn of a vector loop takes. A remainder would be taken one by one.
_STRIDE = 64
_HIGHEST_RANK = np.uint32(2**32 - 1)


class Bands(NamedTuple):
    """The bands of some texts, in order."""

    # Two 64-bit words for each band.
    hashes: Words
    # The number of the band's text, and the number of the band within that text.
    texts: Ints
    positions: Ints


def band_hashes(texts: Texts, shingle_words: int, bands: int, band_size: int) -> Bands:
    """Return the bands of each text. A text without words has none."""
    shingles = hash_shingles(texts, shingle_words, keep_short=True)
    texts_with_words = np.flatnonzero(np.diff(shingles.offsets))
    hashes = np.empty((len(texts_with_words) * bands, 2), np.uint64)
    signature = np.empty(bands * band_size, np.uint32)
    lows = np.empty(_TILE, np.uint32)
    highs = np.empty(_TILE, np.uint32)
    _hash_texts(shingles, texts_with_words, band_size, signature, lows, highs, hashes)
    return Bands(
        hashes=hashes,
        texts=np.repeat(texts_with_words, bands),
        positions=np.tile(np.arange(bands), len(texts_with_words)),
    )


@kernel
def _hash_texts(
    shingles: Shingles,
    texts: Ints,
    band_size: int,
    signature: _Halves,
    lows: _Halves,
    highs: _Halves,
    hashes: Words,
) -> None:
    key = 0
    for text in texts:
        _fill_signature(shingles, text, signature, lows, highs)
        for band in range(len(signature) // band_size):
            hashes[key, 0], hashes[key, 1] = _hash_band(signature, band, band_size)
            key += 1


@inlined
def _fill_signature(shingles: Shingles, text: int, signature: _Halves, lows: _Halves, highs: _Halves) -> None:
    """Find the text's lowest rank under each permutation, taking one tile of its shingles at a time."""
    for permutation in range(len(signature)):
        signature[permutation] = _HIGHEST_RANK
    end = shingles.offsets[text + 1]
    for at in range(shingles.offsets[text], end, _TILE):
        count = _split_into_halves(shingles.hashes[at : min(at + _TILE, end)], lows, highs)
        for permutation in range(len(signature)):
            signature[permutation] = min(
                signature[permutation], _lowest_rank(lows, highs, count, permutation)
            )


@helper
def _split_into_halves(hashes: Words, lows: _Halves, highs: _Halves) -> int:
    """Store the low and the high 32 bits of each hash, and return their number, padded to whole strides."""
    for i in range(len(hashes)):
        lows[i] = hashes[i]
        highs[i] = hashes[i] >> np.uint64(32)
    strides = (len(hashes) + _STRIDE - 1) // _STRIDE
    count = strides * _STRIDE
    # The padding repeats the first shingle, which changes no minimum.
    for i in range(len(hashes), count):
        lows[i] = lows[0]
        highs[i] = highs[0]
    return count


@inlined
def _lowest_rank(lows: _Halves, highs: _Halves, count: int, permutation: int) -> np.uint32:
    """Return the lowest rank of these shingles under one permutation.

    A rank has 32 bits, so that a vector holds twice as many. It draws on all 64 bits of the hash, because
    otherwise two different short texts would now and then get the same signature.
    """
    odd_factor = np.uint32(mix(np.uint64(permutation + 1)) | np.uint64(1))
    lowest = _HIGHEST_RANK
    for i in range(count):
        lowest = min(lowest, np.uint32(lows[i] * odd_factor + highs[i]))
    return lowest


@inlined
def _hash_band(signature: _Halves, band: int, band_size: int) -> tuple[np.uint64, np.uint64]:
    """Return the two words of a band's key. Its number is their seed, so that different bands never match."""
    first = mix(np.uint64(2 * band + 1))
    second = mix(np.uint64(2 * band + 2))
    for permutation in range(band * band_size, (band + 1) * band_size):
        rank = np.uint64(signature[permutation])
        first = mix(first ^ rank)
        second = mix(second + rank)
    return first, second
