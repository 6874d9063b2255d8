"""Reads a list of domains in the forms in which people keep one, and says whether it covers a URL."""

import functools
import re
from collections.abc import Callable, Iterable
from typing import IO, TYPE_CHECKING, Any, Protocol

from ...errors import UsageError
from ...storage import open_location
from ...text.list_files import is_json, parse_json, read_entries
from ...text.strings import compose, lower
from ...text.urls import in_punycode
from .adblock import AdblockList, is_adblock_list, read_adblock_list

if TYPE_CHECKING:
    import tldextract

MAX_LIST_BYTES = 2**28
# No host has a longer name, and the bound keeps the search for its parents short.
MAX_HOST_CHARS = 253

# A domain alone, after a wildcard, or as the address of a site.
_ENTRY = re.compile(r"(?:https?://|\*?\.)?(?P<domain>[^\s/:,;|*\"'@#?\[\]{}\0]+?)\.?/?")
_HOSTS_FILE_LINE = re.compile(
    r"""
    (?<![^\r\n\ufeff]) [ \t]*                          # the start of a line
    ([0-9]+(\.[0-9]+){3} | [0-9a-f]*:[0-9a-f]*:\S*)    # an IPv4 or IPv6 address
    [ \t] (?P<names>[^\r\n\ufeff]*)
    """,
    re.IGNORECASE | re.VERBOSE,
)
_COMMENT = re.compile(r"#[^\r\n\ufeff]*")
# The host comes after the scheme and the login, if a URL has those.
_HOST = re.compile(r"(?:[\w+.-]+://)?(?:[^/?#]*@)?(?P<host>[^/?#:]*)", re.ASCII)


class DomainList(Protocol):
    def covers(self, url: str, normal_url: str) -> bool:
        """Say whether a page is listed, given its URL as it was crawled and as it is compared."""


def load_domains(listed: str | tuple[str, ...], tell: Callable[[str], None] = lambda _: None) -> DomainList:
    """Read the domains of a file, or those that a recipe lists itself."""
    if not isinstance(listed, str):
        return DomainsWithSubdomains(listed, "The recipe's list of domains")
    with open_location(listed) as file:
        text = decode_list(read_list(file, listed), listed)
    return parse_domains(text, listed, tell)


def parse_domains(text: str, place: str, tell: Callable[[str], None] = lambda _: None) -> DomainList:
    if is_adblock_list(text):
        found = read_adblock_list(text)
        if found.left_out:
            tell(f"Rules of {place} that are not about a whole domain, and are left out: {found.left_out:,}.")
        return _AdblockDomains(found, place)
    if is_json(text):
        value = parse_json(text, place, "domain")
        if isinstance(value, dict) and any("." in key for key in value):
            return _RealNewsDomains(value, place)
    else:
        text = _without_hosts_file_syntax(text)
    return DomainsWithSubdomains(read_entries(text, place, "domain"), place)


def read_list(file: IO[bytes], place: str) -> bytes:
    data = file.read(MAX_LIST_BYTES + 1)
    if len(data) > MAX_LIST_BYTES:
        raise UsageError(f"{place} is over the limit for a list, {MAX_LIST_BYTES >> 20} MiB.")
    return data


def decode_list(data: bytes, place: str) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise UsageError(
            f"{place} is not UTF-8 text: {error}. Unpack it if it is compressed, and save it as UTF-8."
        ) from None


def _without_hosts_file_syntax(text: str) -> str:
    """Remove the comments and the IP addresses, and put each name that followed one on a line of its own."""
    # No domain has a #, so it begins a comment even with no space around it.
    text = _COMMENT.sub("", text)
    return _HOSTS_FILE_LINE.sub(lambda line: "\n".join(line["names"].split()), text)


class DomainsWithSubdomains:
    """The usual kind of list, in which each domain includes all its subdomains."""

    def __init__(self, entries: Iterable[str], place: str) -> None:
        self.domains: set[str] = set()
        for entry in entries:
            match = _ENTRY.fullmatch(lower(entry.strip()))
            if not match:
                raise UsageError(
                    f"{place} must hold one domain a line, such as example.org, not {entry!r:.80}."
                )
            domain = match["domain"]
            self.domains.add(domain)
            if not domain.isascii():
                # Some editors split accents off their letters, and most URLs spell such names in Punycode.
                composed = compose(domain)
                self.domains.update((composed, in_punycode(composed)))

    def covers(self, url: str, normal_url: str) -> bool:
        host = _host_of(url)
        # A site is the same with and without www, but www.gov.uk does not stand for leeds.gov.uk.
        if f"www.{host}" in self.domains:
            return True
        while host:
            if host in self.domains:
                return True
            _, _, host = host.partition(".")
        return False


class _AdblockDomains:
    """An exception overrides a rule, unless only the rule is `$important`."""

    def __init__(self, found: AdblockList, place: str) -> None:
        def domains(
            is_exception: bool, is_important: bool, more: Iterable[str] = ()
        ) -> DomainsWithSubdomains:
            listed = found.domains(is_exception=is_exception, is_important=is_important)
            return DomainsWithSubdomains([*listed, *more], place)

        plain = _without_hosts_file_syntax("\n".join(found.plain_lines)).split()
        self.listed = domains(is_exception=False, is_important=False, more=plain)
        self.excepted = domains(is_exception=True, is_important=False)
        self.important = domains(is_exception=False, is_important=True)
        self.important_exceptions = domains(is_exception=True, is_important=True)
        if not self.listed.domains and not self.important.domains:
            raise UsageError(
                f"{place} is an ad-block list with no rule for a whole domain, as ||example.org^ is."
            )

    def covers(self, url: str, normal_url: str) -> bool:
        is_covered = self.important.covers(url, normal_url) or (
            self.listed.covers(url, normal_url) and not self.excepted.covers(url, normal_url)
        )
        return is_covered and not self.important_exceptions.covers(url, normal_url)


@functools.cache
def host_splitter() -> tldextract.TLDExtract:
    """Return a function that splits a host into its subdomain, its domain and its public suffix."""
    import tldextract

    # With no address and no cache, it uses the suffix list in its own wheel.
    return tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)


def _host_of(url: str) -> str:
    match = _HOST.match(url)
    host = match["host"].rstrip(".") if match else ""
    return lower(host[-MAX_HOST_CHARS:])


class _RealNewsDomains:
    """A map from each registered domain to true or to its subdomains. It is matched exactly, as TFDS does."""

    def __init__(self, subdomains_by_domain: dict[str, Any], place: str) -> None:
        for domain, subdomains in subdomains_by_domain.items():
            if subdomains is not True and not isinstance(subdomains, list):
                raise UsageError(
                    f"{place} must map {domain!r:.80}, like each domain, to true or a list of subdomains."
                )
        self.subdomains_by_domain = subdomains_by_domain

    def covers(self, url: str, normal_url: str) -> bool:
        host = host_splitter()(normal_url)
        subdomains = self.subdomains_by_domain.get(f"{host.domain}.{host.suffix}", ())
        return subdomains is True or host.subdomain in subdomains
