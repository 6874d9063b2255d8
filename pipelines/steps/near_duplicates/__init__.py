"""Drops the pages that are nearly the same as another."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta

from ...errors import UsageError
from ...text.rows import Rows
from ..core import Batch, Keys, Reason, Step, UpTo100
from ..dedup_steps import PageDedupStep
from .bands import USUAL, Banding, banding_for
from .minhash import band_hashes


class NearDuplicates(PageDedupStep):
    """Drop a page that is nearly the same as another page, by MinHash.

    Each page is reduced to a few hashes, called bands. If two pages share a band, only the better one can
    stay, which by default is the one whose URL has the lower MD5. Case, punctuation and spacing make no
    difference.

    The similarity s of two pages is the share of their shingles that both have (Jaccard). They share a
    band with the probability 1 - (1 - s^minhash_band_size)^minhash_bands. With the defaults, that is 99%
    at a similarity of 0.85, 56% at 0.7 and 1% at 0.4.
    """

    shingle_words: UpTo100 = 5
    """The number of consecutive words in a shingle. A page with fewer words is one shingle."""
    minhash_bands: UpTo100 = USUAL.bands
    """The number of bands of each page. More bands catch pages that are less alike, and shuffle more keys."""
    minhash_band_size: UpTo100 = USUAL.band_size
    """The number of hashes in each band. With more, two pages must be more alike to share a band."""
    threshold: Annotated[float, Meta(ge=0.1, le=1)] | None = None
    """The similarity from which pages should count as duplicates. It chooses the number and the size of
    the bands, so leave those two out."""
    transitive: bool = False
    """Whether only one page stays of each cluster of pages that are linked by shared bands, as in FineWeb.
    If not, a page stays unless it shares a band with a better one itself."""

    main_setting = "threshold"
    drop_reason = "near_duplicate"
    reasons = (Reason(drop_reason, "near-duplicate of another page"),)

    @property
    def banding(self) -> Banding:
        if self.threshold is None:
            return Banding(self.minhash_bands, self.minhash_band_size)
        return banding_for(self.threshold)

    def keys(self, pages: Batch) -> Keys:
        bands = band_hashes(pages.text, self.shingle_words, self.banding.bands, self.banding.band_size)
        return Keys(bands.hashes, bands.texts, bands.positions, ranks=self.ranks(pages)[bands.texts])

    @property
    def counts_copies(self) -> bool:
        return self.forms_clusters

    @property
    def forms_clusters(self) -> bool:
        # Without `transitive` each page keeps one link, so clustering drops no further page.
        return self.transitive or bool(self.count_column)

    def needed_duplicates(self, duplicates: Rows) -> Rows:
        """Keep each page's first duplicate band and, for clusters, each later one that leads elsewhere."""
        fields = ("page", "original_file", "original_page") if self.transitive else ("page",)
        is_needed = np.arange(len(duplicates)) == 0
        for field in fields:
            is_needed[1:] |= duplicates[field][1:] != duplicates[field][:-1]
        return np.compress(is_needed, duplicates)

    def check(self) -> None:
        super().check()
        if self.threshold and Banding(self.minhash_bands, self.minhash_band_size) != USUAL:
            raise UsageError(
                "near_duplicates chooses its bands from threshold, and minhash_bands or minhash_band_size is "
                "set too. Leave out one or the other."
            )

    def key_bytes_per_input_byte(self, earlier: Sequence[Step]) -> float:
        return 0.01 * self.banding.bands
