"""Lists of domains as people keep them, and whether one takes in a URL."""

import functools
import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from ..crawl.source import open_location
from ..errors import UsageError
from ..recipe import Phrases, Pins

MAX_LIST_BYTES = 2**28
# A domain, with a wildcard, or as the address of a site.
_ENTRY = re.compile(r"(?:https?://|\*?\.)?([^\s/:,;|*\"'@#?\[\]{}\0]+?)\.?/?")
# In a hosts file, names follow an address.
_ADDRESS = re.compile(r"(\d+(\.\d+){3}|[\da-f]*:[\da-f]*:\S*)\s")
_HOST = re.compile(r"(?:[\w+.-]+://)?(?:[^/?#]*@)?([^/?#:]*)")

# From a URL as it was crawled, and as it is compared.
TakesIn = Callable[[str, str], bool]


@functools.lru_cache(2)
def load_domains(listed: str | Phrases, _pins: Pins) -> TakesIn:
    """The pins tell the cache when a file has changed."""
    if not isinstance(listed, str):
        return _with_subdomains(listed, "The recipe's list of domains")
    with open_location(listed) as file:
        data = file.read(MAX_LIST_BYTES + 1)
    if len(data) > MAX_LIST_BYTES:
        raise UsageError(f"{listed} is over the limit for a list of domains, {MAX_LIST_BYTES >> 20} MiB.")
    try:
        text = data.decode("utf-8-sig").strip()
        entries = (
            json.loads(text)
            if text.startswith(("{", "["))
            else re.sub("#.*", "", text.replace("\r", "\n")).split("\n")
        )
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{listed} is no uncompressed UTF-8 list of domains: {error}.") from None
    if not any(str(entry).strip() for entry in entries):
        raise UsageError(f"{listed} lists no domains.")
    return _as_realnews(entries, listed) if isinstance(entries, dict) else _with_subdomains(entries, listed)


def _with_subdomains(entries: Iterable[object], name: str) -> TakesIn:
    domains = set()
    lines = filter(None, (str(entry).strip().lower() for entry in entries))
    for entry in (name for line in lines for name in (line.split()[1:] if _ADDRESS.match(line) else [line])):
        if not (match := _ENTRY.fullmatch(entry)):
            raise UsageError(f"{name} must hold one domain a line, such as example.org, not {entry!r:.80}.")
        domains.add(match[1])
        if not entry.isascii():
            labels = match[1].split(".")
            domains.add(
                ".".join(x if x.isascii() else f"xn--{x.encode('punycode').decode()}" for x in labels)
            )

    def takes_in(url: str, _compared: str) -> bool:
        found = _HOST.match(url)
        # No name is longer, and the bound keeps the loop short.
        host = found[1].rstrip(".")[-253:].lower() if found else ""
        # A site is the same with and without www, but www.gov.uk does not stand for leeds.gov.uk.
        if f"www.{host}" in domains:
            return True
        while host and host not in domains:
            host = host.partition(".")[2]
        return bool(host)

    return takes_in


def _as_realnews(allowed: dict[str, Any], name: str) -> TakesIn:
    """From each registered domain to true or to its subdomains, matched exactly as the original does."""
    import tldextract

    for domain, subdomains in allowed.items():
        if subdomains is not True and not isinstance(subdomains, list):
            raise UsageError(
                f"{name} must map {domain!r:.80}, like each domain, to true or a list of subdomains."
            )
    # With no address and no cache, it uses the suffix list in its own wheel.
    split = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)

    def takes_in(_url: str, compared: str) -> bool:
        host = split(compared)
        subdomains = allowed.get(f"{host.domain}.{host.suffix}", ())
        return subdomains is True or host.subdomain in subdomains

    return takes_in
