"""The URL filter's domains and URLs, as sorted 64-bit hashes that the workers of a machine share.

Splitting a host by the public suffix list is slow. A host and its registered domain are both endings of the
host, so all endings are looked up first, and only the few hosts with a listed one are split.
"""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...errors import UsageError
from ...storage.mapped_arrays import ArrayWriter, mapped_arrays
from ...text.chars import DOT
from ...text.kernel import Mask, Words
from ...text.list_files import lines_of
from ...text.murmur import hash_texts
from ...text.texts import Texts
from ..core.file_hashes import content_hash
from ..core.shared_files import local_file
from ..domains.lists import MAX_HOST_CHARS, DomainsWithSubdomains, decode_list, host_splitter, parse_domains
from ..urls.lists import check_first_lines, is_header, unquoted
from .files import ADDRESS_KINDS, Kind, ListContent, lists_of_kinds, read_lists

# On each line, the host of an ordinary URL. With a login or a dot at its end, a host is left to tldextract.
_ORDINARY_HOST = re.compile(
    r"^(?: https?:// ([A-Za-z0-9._-]++) (?<!\.) (?::[0-9]++)?+ (?![^/?\#\n]) )?.*", re.MULTILINE | re.VERBOSE
)
_BYTES_OF_PLAIN_LIST = b"abcdefghijklmnopqrstuvwxyz0123456789._-\n"
_BLOCK_BYTES = 2**22


class ListedHosts(NamedTuple):
    """Says of each URL whether the list has its registered domain, and whether it has its whole host."""

    has_listed_domain: Mask
    is_listed: Mask


class Addresses(NamedTuple):
    domains: Words
    urls: Words
    urls_without_scheme: int

    def find_hosts(self, urls: list[str]) -> ListedHosts:
        found = ListedHosts(np.zeros(len(urls), np.bool_), np.zeros(len(urls), np.bool_))
        rows = np.flatnonzero(self._may_be_listed(urls))
        hosts = [host_splitter()(urls[row]) for row in rows.tolist()]
        domains = Texts.of(host.top_domain_under_public_suffix for host in hosts)
        found.has_listed_domain[rows] = _are_among(domains, self.domains)
        found.is_listed[rows] = _are_among(Texts.of(host.fqdn for host in hosts), self.domains)
        return found

    def find_urls(self, urls: list[str]) -> Mask:
        return _are_among(Texts.of_lines("\n".join(urls).encode(errors="replace")), self.urls)

    def _may_be_listed(self, urls: list[str]) -> Mask:
        """Say which URLs have a host with a listed ending, or one that is not ordinary."""
        hosts = Texts.of_lines("\n".join(_ORDINARY_HOST.findall("\n".join(urls))).encode())
        # The endings of a longer host would take time by the square of its length.
        is_ordinary = (hosts.lengths > 0) & (hosts.lengths <= MAX_HOST_CHARS)
        dots = np.flatnonzero(hosts.data == DOT)
        dots = dots[is_ordinary[np.searchsorted(hosts.ends, dots)]]
        rows = np.searchsorted(hosts.ends, dots)
        # One label alone is no domain, so each ending begins with a label that a dot follows.
        previous_dots = np.append(-1, dots)[:-1]
        starts = np.maximum(previous_dots + 1, hosts.starts[rows])
        is_listed = _are_among(Texts(hosts.data, starts, hosts.ends[rows]), self.domains)
        may_be_listed: Mask = ~is_ordinary
        may_be_listed[rows[is_listed]] = True
        return may_be_listed


def open_addresses(names: tuple[str, ...]) -> Addresses:
    """Map the hashes of the lists, and work them out first if this machine does not have them."""
    versions = {name: local_file(name).sha256 for name in lists_of_kinds(names, ADDRESS_KINDS)}
    arrays = mapped_arrays("url-lists", versions, functools.partial(_build, versions))
    return Addresses(arrays[Kind.DOMAINS], arrays[Kind.URLS], int(arrays["urls_without_scheme"][0]))


def _are_among(texts: Texts, sorted_hashes: Words) -> Mask:
    if not len(sorted_hashes):
        return np.zeros(texts.size, np.bool_)
    hashes = _hashes(texts)
    places = np.minimum(np.searchsorted(sorted_hashes, hashes), len(sorted_hashes) - 1)
    is_found: Mask = sorted_hashes[places] == hashes
    return is_found & (texts.lengths > 0)


def _hashes(texts: Texts) -> Words:
    return hash_texts(texts)[:, 0].copy()


# Building the arrays


def _build(versions: dict[str, str], out: ArrayWriter) -> None:
    hashes = {kind: [np.empty(0, np.uint64)] for kind in ADDRESS_KINDS}
    without_scheme = 0
    for content in read_lists(versions):
        if content.kind == Kind.DOMAINS:
            hashes[Kind.DOMAINS] += map(_hashes, _domains_in(content))
        else:
            urls = _urls_in(content)
            without_scheme += sum("://" not in url for url in urls)
            hashes[Kind.URLS].append(_hashes(Texts.of(urls)))
    for name, sha256 in versions.items():
        if content_hash(local_file(name).path) != sha256:
            raise UsageError(f"{name} changed while it was being read. Run the command again.")
    for kind, parts in hashes.items():
        out.append(kind, np.sort(np.concatenate(parts)))
    out.append("urls_without_scheme", np.array([without_scheme]))


def _domains_in(content: ListContent) -> Iterator[Texts]:
    """Yield the domains, some at a time. Those of a plain list never become Python strings."""
    data = content.data.replace(b"\r\n", b"\n")
    if _is_plain(data):
        start = 0
        while start < len(data):
            end = data.find(b"\n", start + _BLOCK_BYTES) + 1 or len(data)
            yield Texts.of_lines(data[start:end])
            start = end
        return
    listed = parse_domains(decode_list(data, content.place), content.place)
    if not isinstance(listed, DomainsWithSubdomains):
        raise UsageError(
            f"url_filter takes one domain a line, and {content.place} has rules or subdomains. "
            "Give that file to block_domains."
        )
    yield Texts.of(listed.domains)


def _is_plain(data: bytes) -> bool:
    """Say whether the list has domains as hosts spell them, and nothing else."""
    has_outer_dot = data.startswith(b".") or data.endswith(b".") or b"\n." in data or b".\n" in data
    return b"." in data and not has_outer_dot and not data.translate(None, _BYTES_OF_PLAIN_LIST)


def _urls_in(content: ListContent) -> list[str]:
    lines = lines_of(decode_list(content.data, content.place))
    urls = [unquoted(line) for line in lines if not line.startswith("#")]
    check_first_lines(urls, content.place)
    return [url for url in urls if not is_header(url)]
