"""Turns the HTTP responses of a WARC file into text."""

import contextlib
import functools
from collections.abc import Callable
from importlib import metadata
from typing import Literal

import numpy as np

from ...errors import MissingExtraError
from ...text.texts import Texts
from ..core import Batch, PageStep, Reason
from .no_text import NoText

# Another version of one of these may give another text.
_LIBRARIES = {"trafilatura": ("trafilatura", "lxml", "w3lib"), "resiliparse": ("resiliparse", "w3lib")}


class Extractor(PageStep):
    """Replace each HTTP response by the main text of its HTML. Pages that are text already pass as they are.

    It runs first in a recipe that does not list it. Steps that look only at the URL may come before it,
    which saves extracting the pages that they drop. Text in `<pre>` keeps its indentation and its blank
    lines. It needs the `html` extra.
    """

    library: Literal["trafilatura", "resiliparse"] = "trafilatura"
    """The library that finds the main text. Resiliparse is several times as fast as trafilatura, and keeps
    more of the text around an article."""
    favor_precision: bool = False
    """Whether trafilatura leaves out more of the doubtful text, as it does for FineWeb. Resiliparse has no
    such setting."""

    main_setting = "library"
    rewrites_text = True
    reasons = (
        Reason("http_error", "the server sent no page"),
        Reason("not_html", "not HTML"),
        Reason("truncated", "cut short by the crawler"),
        Reason("unreadable_body", "unreadable response"),
        Reason("html_too_complex", "HTML too large or complex"),
    )

    def apply(self, pages: Batch) -> Batch:
        responses = pages.responses
        if responses is None:
            return pages.as_read()
        try:
            from .responses import html_of_response

            main_text = self._load_library()
        except ImportError as error:
            raise MissingExtraError(
                f"The input holds raw HTML, and {error.name or error} is missing to turn it into text. "
                "Install c4forge's `html` extra with `pip install '.[html]'` in its clone."
            ) from None

        texts = list(map(bytes, pages.text.views()))
        codes = np.zeros(len(pages), np.int64)
        urls = pages.urls
        for row in np.flatnonzero(responses.is_response).tolist():
            html = html_of_response(texts[row], urls[row], bool(responses.is_truncated[row]))
            text = html if isinstance(html, NoText) else main_text(html)
            if isinstance(text, NoText):
                codes[row] = text
                text = ""
            texts[row] = text.encode(errors="replace")
        return pages.with_text(Texts.of_bytes(texts)).drop_by_code(codes, NoText).as_read()

    def _load_library(self) -> Callable[[str], str | NoText]:
        """Return the function that finds a page's main text."""
        if self.library == "resiliparse":
            from . import with_resiliparse

            return with_resiliparse.main_text
        from . import with_trafilatura

        return functools.partial(with_trafilatura.main_text, favor_precision=self.favor_precision)

    def content_hashes(self) -> dict[str, str]:
        versions = {}
        for library in _LIBRARIES[self.library]:
            with contextlib.suppress(metadata.PackageNotFoundError):
                versions[f"version:{library}"] = metadata.version(library)
        return versions
