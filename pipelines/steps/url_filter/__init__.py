"""Drops pages by FineWeb's lists of domains, URLs and words in URLs."""

from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Self

import numpy as np

from ...inputs.records import NO_URL_SCHEME
from ..core import Batch, FilePaths, PageStep, Positive, Reason, Step, once_per_worker
from .addresses import Addresses, open_addresses
from .files import DATATROVE_LISTS, find_datatrove_lists, lists_in
from .words import WordLists, read_word_lists

_FACTS = "lists"
_WITHOUT_SCHEME = "urls without a scheme"


class UrlFilter(PageStep):
    """Drop a page whose URL has a listed domain or listed words, as FineWeb does.

    The rules and the reasons are those of datatrove's `URLFilter`. The first rule that applies gives the
    reason, in the order of the table below. A domain is listed if the list has the URL's registered domain,
    such as `example.co.uk`, or its whole host. A word is a run of ASCII letters and digits. Only subwords
    are found in any case, and across punctuation. A page without a URL is kept.

    At the start of a recipe it comes before `extractor`, so that no dropped page is extracted.
    """

    lists: FilePaths = ()
    """A folder with any of the files `domains`, `urls`, `banned_words`, `soft_banned_words` and
    `banned_subwords`, or such files. By default the lists are those of the `datatrove` package, which the
    `fineweb` extra installs."""
    min_soft_words: Positive = 2
    """A URL with so many different soft words is dropped."""

    main_setting = "lists"
    needs_text = False
    needs_url = True
    caveat = "A list of words in URLs also removes harmless pages, such as those on health."
    reasons = (
        Reason("domain", "listed domain"),
        Reason("subdomain", "listed host"),
        Reason("url", "listed URL"),
        Reason("hard_blacklisted", "banned word in the URL", detail="Word"),
        Reason("soft_blacklisted", "several soft words in the URL", detail="Words"),
        Reason("blacklisted_subword", "banned subword in the URL", detail="Subword"),
    )

    def apply(self, pages: Batch) -> Batch:
        addresses = self._addresses
        if self.lists:
            pages.record_fact(_FACTS, _WITHOUT_SCHEME, addresses.urls_without_scheme)
        urls = pages.urls
        if pages.facts.are_rows:
            # The hash that stands in for a missing URL may spell a word.
            urls = ["" if url.startswith(NO_URL_SCHEME) else url for url in urls]
        hosts = addresses.find_hosts(urls)
        word, soft_words, subword = self._words.find(urls, self.min_soft_words)

        # These are the places, among the URLs, of the pages that remain.
        left = np.arange(len(pages))
        for reason, applies, details in (
            ("domain", hosts.has_listed_domain, None),
            ("subdomain", hosts.is_listed, None),
            ("url", addresses.find_urls(urls), None),
            ("hard_blacklisted", word != "", word),
            ("soft_blacklisted", soft_words != "", soft_words),
            ("blacklisted_subword", subword != "", subword),
        ):
            pages = pages.drop(applies[left], reason, None if details is None else details[left])
            left = left[~applies[left]]
        return pages

    @property
    def _names(self) -> tuple[str, ...]:
        return self.lists or DATATROVE_LISTS

    @once_per_worker
    def _addresses(self) -> Addresses:
        return open_addresses(self._names)

    @once_per_worker
    def _words(self) -> WordLists:
        return read_word_lists(self._names)

    def tidied(self, folder: Path) -> Self:
        """Put the files in place of a folder, so that the workers know which lists there are."""
        locations = super().tidied(folder).lists
        return self.replace(lists=tuple(file for location in locations for file in lists_in(location)))

    @property
    def lacks_main_setting(self) -> bool:
        return False

    def shared_files(self) -> dict[str, str]:
        return {location: location for location in self.lists} or find_datatrove_lists()

    def check(self) -> None:
        read_word_lists(self._names)

    def content_hashes(self) -> dict[str, str]:
        # tldextract ships the public suffix list, which says where a registered domain begins.
        return {"version:tldextract": metadata.version("tldextract")}

    def remarks(self, facts: Mapping[str, Mapping[str, int]]) -> list[str]:
        count = facts.get(_FACTS, {}).get(_WITHOUT_SCHEME)
        if not count:
            return []
        return [
            f"Listed URLs with no scheme such as https://: {count:,}. url_filter compares whole URLs, "
            "so these match no crawled page. block_urls would match them."
        ]

    def still_holds(self, later: Sequence[Step]) -> bool:
        # Whoever verifies the corpus need not have the lists.
        return False
