"""What makes two URLs the same page, and what follows from a URL's hash."""

import functools
import hashlib
import re

import numpy as np

from ..recipe import Phrases, Recipe
from ..text.kernel import Mask, Words

_HOST = re.compile(r"^([^/?#\n]{0,253}).*", re.MULTILINE)
_SCHEME = re.compile(r"https?://(?:www\.)?")


@functools.cache
def _tail(marks: Phrases) -> re.Pattern[str]:
    return re.compile(f"(?:{'|'.join(map(re.escape, marks)) or '(?!)'}).*")


def normalize_urls(urls: list[str], recipe: Recipe) -> list[str]:
    # No URL holds a line feed, so one pass of each pattern serves the whole batch.
    joined = _tail(recipe.url_cut_marks).sub("", _SCHEME.sub("", "\n".join(urls)))
    return [url.rstrip("/") for url in joined.split("\n")] if urls else []


def hosts_of(normal_urls: list[str]) -> bytes:
    """One a line, and no longer than a host's name may be."""
    return "\n".join([*_HOST.findall("\n".join(normal_urls)), ""]).lower().encode()


def _md5(text: str) -> bytes:
    return hashlib.md5(text.encode(), usedforsecurity=False).digest()


def url_ranks(urls: list[str]) -> Words:
    """The leading 64 bits of each URL's MD5. The page with the lowest keeps what is shared."""
    return np.frombuffer(b"".join(map(_md5, urls)), ">u8")[::2].astype(np.uint64)


def is_validation(urls: list[str], recipe: Recipe, are_normal: bool = False) -> Mask:
    hashes = map(_md5, urls if are_normal else normalize_urls(urls, recipe))
    return np.array([int.from_bytes(md5) % recipe.validation_one_in == 0 for md5 in hashes], np.bool_)
