"""Drops the pages that are nearly the same as another."""

from collections.abc import Sequence

from ..core import Batch, CorpusStep, Duplicates, Keys, Reason, Step, UpTo100
from .minhash import band_hashes


class NearDuplicates(CorpusStep):
    """Drop a page that is nearly the same as another page, by MinHash.

    Each page is reduced to a few hashes, called bands. If two pages share a band, the one whose URL has
    the higher MD5 is dropped. Pages are not clustered, so each dropped page shares a band with the page
    that `explain` names for it. Case, punctuation and spacing make no difference.

    The similarity s of two pages is the share of their shingles that both have (Jaccard). They share a
    band with the probability 1 - (1 - s^minhash_band_size)^minhash_bands. With the defaults, that is 99%
    at a similarity of 0.85, 56% at 0.7 and 1% at 0.4.
    """

    shingle_words: UpTo100 = 5
    """The number of consecutive words in a shingle. A page with fewer words is one shingle."""
    minhash_bands: UpTo100 = 14
    """The number of bands of each page. More bands catch pages that are less alike, and shuffle more keys."""
    minhash_band_size: UpTo100 = 8
    """The number of hashes in each band. With more, two pages must be more alike to share a band."""

    reasons = (Reason("near_duplicate", "near-duplicate of another page"),)

    def keys(self, pages: Batch) -> Keys:
        bands = band_hashes(pages.text, self.shingle_words, self.minhash_bands, self.minhash_band_size)
        return Keys(bands.hashes, rows=bands.texts, positions=bands.positions)

    def apply(self, pages: Batch, duplicates: Duplicates) -> Batch:
        return pages.drop_duplicates(duplicates, "near_duplicate")

    def key_bytes_per_input_byte(self, earlier: Sequence[Step]) -> float:
        return 0.01 * self.minhash_bands
