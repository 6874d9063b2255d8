"""What is known of some pages besides their text. No step changes it."""

import dataclasses
import functools

import numpy as np

from ...text.kernel import Ints, Mask, Words
from ...text.urls import hash_urls, normalize_urls, url_ranks


@dataclasses.dataclass(frozen=True)
class Responses:
    """Which pages are still HTTP responses, and which of those the crawler says that it cut short."""

    is_response: Mask
    is_truncated: Mask


@dataclasses.dataclass(frozen=True)
class PageFacts:
    """Holds one value for each page. What derives from the URLs is worked out once, when a step asks."""

    # The number of each page within its file.
    numbers: Ints
    urls: list[str]
    record_ids: list[str]
    # Microseconds since 1970, or `UNDATED`.
    times: Ints
    # Whether the pages are rows of a table, and not records of an archive.
    are_rows: bool
    url_cut_marks: tuple[str, ...]
    responses: Responses | None = None

    @functools.cached_property
    def normal_urls(self) -> list[str]:
        return normalize_urls(self.urls, self.url_cut_marks)

    @functools.cached_property
    def url_hashes(self) -> Words:
        return hash_urls(self.normal_urls)

    @functools.cached_property
    def url_ranks(self) -> Words:
        return url_ranks(self.urls)

    @staticmethod
    def of_numbers(numbers: Ints) -> PageFacts:
        """Return facts that hold nothing but the pages' numbers."""
        blanks = [""] * len(numbers)
        return PageFacts(numbers, blanks, blanks, np.zeros_like(numbers), are_rows=False, url_cut_marks=())
