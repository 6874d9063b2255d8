"""Keeps only the pages whose URL is in a list that may be too long for any one worker."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from ... import package
from ...inputs.source import Piece
from ...notices import notify
from ...text.kernel import Words
from ...text.urls import hash_urls, normalize_urls
from ..core import Batch, CorpusStep, Duplicates, FilePaths, Keys, Reason
from .lists import check_url_list, divide, find_url_lists, read_urls


class AllowUrls(CorpusStep):
    """Drop a page whose URL is in none of the lists.

    URLs are compared as `newest_capture` compares them, so `http://`, `https://`, `www.` and a trailing
    slash make no difference, and case does. The lists may hold many millions of URLs, since no worker
    loads them whole. Each URL passes through the shuffle as a hash of 16 bytes.
    """

    files: FilePaths = ()
    """Files, folders or globs. Each file is UTF-8 with one URL a line, which may be in quotes. It may be
    plain, `.gz`, `.zst` or `.bz2`."""

    main_setting = "files"
    reasons = (Reason("unlisted_url", "URL not in the list"),)
    needs_url = True
    later_steps_run_ahead = True
    judges_pages_alone = True

    def keys(self, pages: Batch) -> Keys:
        # It does not matter which of two pages with one URL counts as the original.
        no_ranks = np.zeros((len(pages), 0), np.uint64)
        return Keys(pages.url_hashes, np.arange(len(pages)), ranks=no_ranks)

    def outside_pieces(self) -> list[Piece]:
        return [piece for source in find_url_lists(self.files) for piece in divide(source)]

    def outside_hashes(self, piece: Piece, url_cut_marks: tuple[str, ...]) -> Iterator[Words]:
        for urls in read_urls(piece):
            yield hash_urls(normalize_urls(urls, url_cut_marks))

    def apply(self, pages: Batch, duplicates: Duplicates) -> Batch:
        is_listed = np.zeros(len(pages), np.bool_)
        is_listed[duplicates.rows[duplicates.are_of_outside_keys]] = True
        return pages.drop(~is_listed, "unlisted_url")

    def check(self) -> None:
        for source in find_url_lists(self.files, notify):
            check_url_list(source)

    def content_hashes(self) -> dict[str, str]:
        # The lists may hold gigabytes, so they are known by size and time, as inputs are.
        identities = [dataclasses.astuple(source) for source in find_url_lists(self.files)]
        return {"allow_urls": package.digest(identities)}
