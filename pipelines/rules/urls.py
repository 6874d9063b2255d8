"""What makes two URLs the same page, and what follows from a URL's hash."""

import functools
import hashlib
import re

import numpy as np

from ..fates import Fate
from ..named.domain_lists import load_domains
from ..recipe import Phrases, Recipe
from ..text.kernel import Ints, Mask, Words
from ..text.murmur import hash_texts
from ..text.strings import lower
from ..text.texts import Texts

_HOST = re.compile(r"^([^/?#\n]{0,253}).*", re.MULTILINE)
# Before the host. A password may hold a slash, and digits after the colon are a port.
_LOGIN = re.compile(
    r"^(?P<scheme>[A-Za-z][A-Za-z0-9+.-]*://)?+([^/?#\n]*|[^/?#:@\n]*+:(?![0-9]*[/?#])[^@\n]*)@", re.MULTILINE
)
_ADDRESS = re.compile(r"://|[^\s.]\.[^\s.0-9]")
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
    hosts = _HOST.findall(without_login("\n".join(normal_urls)))
    return lower("\n".join([*hosts, ""])).encode()


def without_login(url: str) -> str:
    """Remove `user:password@` from a URL, or from each line of several."""
    return _LOGIN.sub(r"\g<scheme>", url) if "@" in url else url


def is_address(urls: list[str]) -> Mask:
    """Say which values are the address of a page, and not a label such as "wikipedia"."""
    return np.array([bool(_ADDRESS.search(url)) for url in urls], np.bool_)


def _md5(text: str) -> bytes:
    return hashlib.md5(text.encode(), usedforsecurity=False).digest()


def url_ranks(urls: list[str]) -> Words:
    """The leading 64 bits of each URL's MD5. The page with the lowest keeps what is shared."""
    return np.frombuffer(b"".join(map(_md5, urls)), ">u8")[::2].astype(np.uint64)


def name_urls(compared: list[str]) -> Words:
    """The 128 bits by which each compared URL is known."""
    return hash_texts(Texts.of(compared))


def is_validation(compared: list[str], recipe: Recipe) -> Mask:
    return np.array([int.from_bytes(_md5(url)) % recipe.validation_one_in == 0 for url in compared], np.bool_)


def is_in_share(compared: list[str], share: float) -> Mask:
    numerator, denominator = share.as_integer_ratio()
    return np.array([int.from_bytes(_md5(url)) % denominator < numerator for url in compared], np.bool_)


def judge_domains(urls: list[str], compared: list[str], fates: Ints, recipe: Recipe) -> None:
    """Changes the fates of the kept pages that a list rules out."""
    for listed, fate in (
        (recipe.block_domains, Fate.BLOCKED_DOMAIN),
        (recipe.allow_domains, Fate.UNLISTED_DOMAIN),
    ):
        if listed:
            is_listed = np.fromiter(
                map(load_domains(listed, recipe.pins), urls, compared, strict=True), np.bool_
            )
            fates[(fates == Fate.KEPT) & (is_listed == (fate == Fate.BLOCKED_DOMAIN))] = fate
