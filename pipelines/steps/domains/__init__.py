"""Keeps or drops pages by a list of domains."""

import functools
from importlib import metadata

import numpy as np

from ...text.kernel import Mask
from ..core import Batch, FilePath, PageStep, Phrases, Reason
from .lists import DomainList, load_domains


class _DomainStep(PageStep):
    domains: FilePath | Phrases = ()
    """A file of up to 256 MiB, or a list. Each domain takes in its subdomains."""

    main_setting = "domains"
    needs_text = False
    needs_url = True

    @functools.cached_property
    def _list(self) -> DomainList:
        return load_domains(self.domains)

    def _is_listed(self, pages: Batch) -> Mask:
        return np.fromiter(map(self._list, pages.urls, pages.normal_urls, strict=True), np.bool_)

    def check(self) -> None:
        load_domains(self.domains)

    def content_hashes(self) -> dict[str, str]:
        return super().content_hashes() | {"version:tldextract": metadata.version("tldextract")}


class BlockDomains(_DomainStep):
    """Drop a page whose URL is in one of the listed domains."""

    reasons = (Reason("blocked_domain", "blocked domain"),)

    def apply(self, pages: Batch) -> Batch:
        return pages.drop(self._is_listed(pages), "blocked_domain")


class AllowDomains(_DomainStep):
    """Drop a page whose URL is in none of the listed domains."""

    reasons = (Reason("unlisted_domain", "domain not in the list"),)

    def apply(self, pages: Batch) -> Batch:
        return pages.drop(~self._is_listed(pages), "unlisted_domain")
