"""The fixed-width rows that travel through the shuffle in place of text."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.void]


@functools.cache
def key_type(rank_words: int) -> np.dtype[np.void]:
    """Among keys with one hash the lowest rank wins, and among those the first."""
    place = [("page", "<u4"), ("position", "<u4"), ("count", "<u4")]
    return np.dtype([("hash", "<u8", (2,)), ("rank", "<u8", (rank_words,)), *place])


HASH = np.dtype([("hash", "<u8", (2,))])
URL_KEY, TEXT_KEY = key_type(4), key_type(1)
# The highest `count` among the losers to one winner is how often their key occurs in all.
LOSER = np.dtype(
    [(name, "<u4") for name in ("page", "position", "winner_file", "winner_page", "winner_position", "count")]
)
# In place of a position: the key did not lose, and its hash is in a list.
LISTED = 2**32 - 1


def make_rows(dtype: np.dtype[np.void], size: int, **columns: Any) -> Rows:
    rows = np.zeros(size, dtype)
    for name, values in columns.items():
        rows[name] = values
    return rows


def join_rows(dtype: np.dtype[np.void], parts: Iterable[Rows]) -> Rows:
    # NumPy would copy such rows field by field.
    return np.frombuffer(bytearray().join(part.tobytes() for part in parts), dtype)


def pick_rows(rows: Rows, chosen: NDArray[np.int64]) -> Rows:
    picked: Rows = np.take(rows, chosen)
    return picked


def places(pages: NDArray[np.uint32], positions: NDArray[np.uint32]) -> NDArray[np.int64]:
    """One number for each page and position, in their order."""
    return pages.astype(np.int64) << 32 | positions


# The first word in the rank of a URL's key, for a row that is no capture. The last is its text's hash.
NO_CAPTURE = 2**64 - 1
