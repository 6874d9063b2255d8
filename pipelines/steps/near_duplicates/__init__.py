"""Keeps one of each pair of pages that are nearly the same, by MinHash."""

from collections.abc import Sequence

from ..core import Batch, CorpusStep, Duplicates, Keys, Reason, Step, UpTo100
from .minhash import band_hashes


class NearDuplicates(CorpusStep):
    """If two pages share a MinHash band, keep only the one with the lower MD5 of its URL.

    Two pages of Jaccard similarity s share a band with probability 1 - (1 - s^size)^bands. With the
    defaults, that is 99% at 0.85 and 1% at 0.4. There is no transitive clustering.
    """

    shingle_words: UpTo100 = 5
    """How many consecutive words make a shingle."""
    minhash_bands: UpTo100 = 14
    """The number of bands. More bands catch pages that are less alike."""
    minhash_band_size: UpTo100 = 8
    """The number of hashes in each band."""

    reasons = (Reason("near_duplicate", "near-duplicate of another page"),)

    def keys(self, pages: Batch) -> Keys:
        hashes, rows, bands = band_hashes(
            pages.text, self.shingle_words, self.minhash_bands, self.minhash_band_size
        )
        return Keys(hashes, rows, positions=bands)

    def apply(self, pages: Batch, duplicates: Duplicates) -> Batch:
        return pages.drop_duplicates(duplicates, "near_duplicate")

    def key_bytes_per_input_byte(self, earlier: Sequence[Step]) -> float:
        return 0.01 * self.minhash_bands
