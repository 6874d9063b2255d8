"""Scans the start of a file, without staging anything, to foresee what the whole will need."""

import numpy as np

from ..crawl.pages import read_pages
from ..crawl.records import ReadLog
from ..crawl.source import Source
from ..dedup.keys import LOSER
from ..recipe import Recipe
from .key import text_keys
from .scan import scan_batch
from .sketch import band_keys

SAMPLE_BYTES = 16 * 2**20


def sample_keys(source: Source, recipe: Recipe) -> tuple[int, int]:
    """The bytes of keys that the start of the file gives, and the bytes of the file that it took."""
    log, key_bytes, reached = ReadLog(), 0, [0]
    for pages in read_pages(source, recipe, log, reached.append):
        scanned = scan_batch(pages, 0, recipe)
        key_bytes += scanned.url_keys.nbytes
        if scanned.survivors.num_rows:
            rounds = [text_keys, band_keys] if recipe.near_duplicates else [text_keys]
            key_bytes += sum(
                keys([scanned.survivors], np.zeros(0, LOSER), recipe, source.location).nbytes
                for keys in rounds
            )
        if log.inflated_bytes >= SAMPLE_BYTES:
            break
    return key_bytes, reached[-1]
