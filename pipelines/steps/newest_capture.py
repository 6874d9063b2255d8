"""Keeps one capture of each URL."""

from collections.abc import Sequence

import numpy as np

from ..inputs.dates import UNDATED
from ..text.kernel import Mask
from ..text.murmur import hash_texts
from ..text.texts import Texts
from ..text.urls import is_address
from .core import Batch, CorpusStep, Duplicates, Keys, Reason, Step


class NewestCapture(CorpusStep):
    """Keep the newest capture of each URL, even if a later step drops it.

    URLs are compared without `http://`, `https://`, a `www.` after those, trailing slashes, and all from one
    of the recipe's `url_cut_marks` on. A tie goes to the lowest MD5 of the URL, then to a hash of the record
    id, and then to one of the text.

    A row of a table is a capture only if it has a date and its URL is an address, not a label such as
    `wikipedia`. Other rows that share a URL all stay, unless their text is equal too.
    """

    reasons = (Reason("older_capture", "another capture of the URL was kept"),)
    later_steps_run_ahead = True

    def keys(self, pages: Batch) -> Keys:
        text_hashes = hash_texts(pages.text)[:, 0]
        id_hashes = hash_texts(Texts.of(pages.record_ids))[:, 0]
        # The lowest rank is kept, so the newest page must have the smallest number.
        ages = (-UNDATED - 1 - pages.times).astype(np.uint64)
        ranks = np.column_stack([ages, pages.url_ranks, id_hashes, text_hashes])

        hashes = pages.url_hashes
        # The key of a row that is no capture covers its text, so that only a true copy shares it.
        is_other_row = ~_are_captures(pages)
        hashes[is_other_row, 1] ^= text_hashes[is_other_row]
        return Keys(hashes, np.arange(len(pages)), ranks=ranks)

    def apply(self, pages: Batch, duplicates: Duplicates) -> Batch:
        return pages.drop_duplicates(duplicates, "older_capture")

    def unique_keys(self, documents: Batch, later: Sequence[Step]) -> Keys:
        captures = np.flatnonzero(_are_captures(documents))
        return Keys(documents.url_hashes[captures], captures)


def _are_captures(pages: Batch) -> Mask:
    """Say which pages are captures of a URL. Every record of a crawl is, but only some rows of a table."""
    if not pages.facts.are_rows:
        return np.ones(len(pages), np.bool_)
    is_dated: Mask = pages.times != UNDATED
    return is_dated & is_address(pages.urls)
