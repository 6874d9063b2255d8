"""Lists of domains as people keep them, and whether one takes in a URL."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from ...errors import UsageError
from ...storage import open_location
from ...text.list_files import is_json, parse_json, read_entries
from ...text.strings import lower

MAX_LIST_BYTES = 2**28
# A domain, with a wildcard, or as the address of a site.
_ENTRY = re.compile(r"(?:https?://|\*?\.)?([^\s/:,;|*\"'@#?\[\]{}\0]+?)\.?/?")
# In a hosts file, names follow an address.
_ADDRESS_LINE = re.compile(
    r"(?<![^\r\n\ufeff])[ \t]*([0-9]+(\.[0-9]+){3}|[0-9a-f]*:[0-9a-f]*:\S*)[ \t](?P<names>[^\r\n\ufeff]*)",
    re.IGNORECASE,
)
_COMMENT = re.compile(r"#[^\r\n\ufeff]*")
_HOST = re.compile(r"(?:[\w+.-]+://)?(?:[^/?#]*@)?([^/?#:]*)", re.ASCII)

# Says whether a page is listed, from its URL as it was crawled and as it is compared.
DomainList = Callable[[str, str], bool]


def load_domains(listed: str | tuple[str, ...]) -> DomainList:
    """Read the domains of a file, or those that a recipe lists itself."""
    if not isinstance(listed, str):
        return _with_subdomains(listed, "The recipe's list of domains")
    with open_location(listed) as file:
        data = file.read(MAX_LIST_BYTES + 1)
    if len(data) > MAX_LIST_BYTES:
        raise UsageError(f"{listed} is over the limit for a list of domains, {MAX_LIST_BYTES >> 20} MiB.")
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        raise UsageError(f"{listed} is no uncompressed UTF-8 list of domains: {error}.") from None
    if not is_json(text):
        # No domain has a #, and a hosts file may have a tab after its address.
        text = _ADDRESS_LINE.sub(lambda line: "\n".join(line["names"].split()), _COMMENT.sub("", text))
    elif isinstance(value := parse_json(text, listed, "domain"), dict) and any("." in key for key in value):
        return _as_realnews(value, listed)
    return _with_subdomains(read_entries(text, listed, "domain"), listed)


def _with_subdomains(entries: Iterable[str], name: str) -> DomainList:
    domains = set()
    for entry in (lower(entry.strip()) for entry in entries):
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
        host = lower(found[1].rstrip(".")[-253:]) if found else ""
        # A site is the same with and without www, but www.gov.uk does not stand for leeds.gov.uk.
        if f"www.{host}" in domains:
            return True
        while host and host not in domains:
            host = host.partition(".")[2]
        return bool(host)

    return takes_in


def _as_realnews(allowed: dict[str, Any], name: str) -> DomainList:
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
