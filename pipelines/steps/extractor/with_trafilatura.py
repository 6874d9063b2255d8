"""Finds the main text of an HTML page with trafilatura, unless the page's shape would make that slow."""

import logging
import re
import warnings

from lxml import etree  # type: ignore[import-untyped, unused-ignore]

from .complexity import is_too_complex
from .no_text import NoText

with warnings.catch_warnings():
    # Its downloader, which is never used here, warns of missing proxy support.
    warnings.simplefilter("ignore")
    import trafilatura
    from trafilatura.utils import line_processing, repair_faulty_html, trim

    from .preformatted import with_layout_of_pre

# Comments, and the elements in which a line break counts. One that is never closed runs to the end.
_VERBATIM = re.compile(
    r"<!--.*?(?:-->|\Z)|<(pre|textarea|listing|xmp|script|style)(?=[\s>]).*?(?:</\1|\Z)",
    re.IGNORECASE | re.DOTALL,
)

# It logs each page that gives no text, and Beam would pass that on.
logging.getLogger("trafilatura").setLevel(logging.CRITICAL)


def main_text(html: str, favor_precision: bool = False) -> str | NoText:
    """Return the page's main text, which may be empty, or the reason that it cannot be extracted."""
    html = _unwrap_lines(_repaired(html))
    try:
        # trafilatura repairs the page once more, and a repair can turn text into a tag.
        if is_too_complex(_repaired(html)):
            return NoText.HTML_TOO_COMPLEX
        # `extract` would go on to normalize Unicode, in time by the square of a run of accents.
        document = trafilatura.bare_extraction(html, include_comments=False, favor_precision=favor_precision)
    except RecursionError:
        return NoText.HTML_TOO_COMPLEX
    except etree.LxmlError:
        return NoText.UNREADABLE_BODY
    finally:
        # Each of these caches would hold on to a thousand texts of any size.
        trim.cache_clear()
        line_processing.cache_clear()
    return with_layout_of_pre(getattr(document, "text", None) or "", html)


def _repaired(html: str) -> str:
    """Repair the markup as trafilatura does before it parses a page."""
    beginning = html[:50].lower()
    return repair_faulty_html(html, beginning)


def _unwrap_lines(html: str) -> str:
    """Turn the source's line breaks into spaces, as a browser does. trafilatura would end a line there."""
    pieces = []
    position = 0
    for verbatim in _VERBATIM.finditer(html):
        pieces.append(_without_breaks(html[position : verbatim.start()]))
        pieces.append(verbatim[0])
        position = verbatim.end()
    pieces.append(_without_breaks(html[position:]))
    return "".join(pieces)


def _without_breaks(source: str) -> str:
    return source.replace("\r", " ").replace("\n", " ")
