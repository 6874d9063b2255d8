"""Keeps or drops pages by a list of domains."""

import functools
from importlib import metadata

import numpy as np

from ...text.kernel import Mask
from ..core import Batch, FilePath, PageStep, Phrases, Reason
from .lists import DomainList, load_domains


class _DomainStep(PageStep):
    domains: FilePath | Phrases = ()
    """The domains, as a list or as a UTF-8 file of up to 256 MiB. The file may have one domain a line. It
    may also be a hosts file, a JSON list, or RealNews's JSON, which maps each domain to `true` or to a list
    of its subdomains, and is matched exactly."""

    main_setting = "domains"
    needs_text = False
    needs_url = True

    @functools.cached_property
    def _domain_list(self) -> DomainList:
        return load_domains(self.domains)

    def _is_listed(self, pages: Batch) -> Mask:
        answers = map(self._domain_list.covers, pages.urls, pages.normal_urls, strict=True)
        return np.fromiter(answers, np.bool_)

    def check(self) -> None:
        load_domains(self.domains)

    def content_hashes(self) -> dict[str, str]:
        # tldextract ships the public suffix list by which RealNews's form is matched.
        return super().content_hashes() | {"version:tldextract": metadata.version("tldextract")}


class BlockDomains(_DomainStep):
    """Drop a page whose URL is in one of the listed domains.

    A domain includes its subdomains, so `example.org` covers `news.example.org`. Case and a leading
    `www.` make no difference. A page without a URL is in no domain.
    """

    reasons = (Reason("blocked_domain", "blocked domain"),)

    def apply(self, pages: Batch) -> Batch:
        return pages.drop(self._is_listed(pages), "blocked_domain")


class AllowDomains(_DomainStep):
    """Drop a page whose URL is in none of the listed domains.

    A domain includes its subdomains, so `example.org` covers `news.example.org`. Case and a leading
    `www.` make no difference. A page without a URL is in no domain.
    """

    reasons = (Reason("unlisted_domain", "domain not in the list"),)

    def apply(self, pages: Batch) -> Batch:
        return pages.drop(~self._is_listed(pages), "unlisted_domain")
