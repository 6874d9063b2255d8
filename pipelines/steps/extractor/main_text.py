"""The main text of an HTML page, by trafilatura, unless the page's shape would make that slow.

Every limit is a count, so a page has the same fate on any machine.
"""

import logging
import re
import warnings

from lxml import etree  # type: ignore[import-untyped, unused-ignore]

from .no_text import NoText

with warnings.catch_warnings():
    # Its downloader, which is never used here, warns of missing proxy support.
    warnings.simplefilter("ignore")
    import trafilatura
    from trafilatura.utils import line_processing, repair_faulty_html, trim

# The parser silently drops the rest of a page at a depth of 256.
MAX_DEPTH = 250
MAX_ELEMENTS = 50_000
# Spans and short rows are filled up with empty cells.
MAX_TABLE_CELLS = 200_000
# Building an element takes time by the square of its attributes.
MAX_ATTRIBUTES = 500
# Each costs about 600 bytes, in the several copies of the tree.
MAX_PAGE_ATTRIBUTES = 250_000
# Several passes visit each element once for each of its ancestors.
MAX_SUM_OF_DEPTHS = 2_000_000
# Removing an element copies the text that has gathered before it.
MAX_ELEMENTS_TIMES_BYTES = 5 * 10**9
# trafilatura looks for text in embedded JSON, and parses the markup in it, unseen by the limits above.
MAX_JSON_CHARS = 2**18
# trafilatura widens no cell or row further.
_MAX_SPAN = 100
# Comments, and the elements in which a line break counts. One that is never closed runs to the end.
_VERBATIM = re.compile(
    r"<!--.*?(?:-->|\Z)|<(pre|textarea|listing|xmp|script|style)(?=[\s>]).*?(?:</\1|\Z)",
    re.IGNORECASE | re.DOTALL,
)

# It logs each page that gives no text, and Beam would pass that on.
logging.getLogger("trafilatura").setLevel(logging.CRITICAL)


def main_text(html: str) -> str | NoText:
    html = _unwrap(repair_faulty_html(html, html[:50].lower()))
    try:
        _check_shape(html)
        # `extract` would go on to normalize Unicode, in time by the square of a run of accents.
        document = trafilatura.bare_extraction(html, include_comments=False)
    except _TooComplex, RecursionError:
        return NoText.HTML_TOO_COMPLEX
    except etree.LxmlError:
        return NoText.UNREADABLE_BODY
    finally:
        # Each would hold on to a thousand texts of any size.
        trim.cache_clear()
        line_processing.cache_clear()
    return getattr(document, "text", None) or ""


def _unwrap(html: str) -> str:
    """Turn the source's line breaks into spaces, as a browser does. trafilatura would end a line there."""
    pieces = []
    at = 0
    for verbatim in _VERBATIM.finditer(html):
        pieces += [_without_breaks(html[at : verbatim.start()]), verbatim[0]]
        at = verbatim.end()
    return "".join([*pieces, _without_breaks(html[at:])])


def _without_breaks(source: str) -> str:
    return source.replace("\r", " ").replace("\n", " ")


class _TooComplex(Exception):
    pass


def _check_shape(html: str) -> None:
    # The repair changes what is a tag, so it is the repaired page that must be measured.
    html = repair_faulty_html(html, html[:50].lower())
    parser = etree.HTMLParser(target=_Shape(), encoding="utf-8")
    etree.fromstring(html.encode(errors="replace") or b" ", parser)


class _Shape:
    """Follows the parser through a page without building a tree, and stops it at the first limit."""

    def __init__(self) -> None:
        self.elements = self.attributes = self.depth = self.depths = self.bytes = self.cells = 0
        self.json_chars, self.is_code, self.is_json = 0, False, False
        # For each open table: its rows, the cells of the last, and of the widest.
        self.tables: list[list[int]] = []

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.elements += 1
        self.attributes += len(attributes)
        self.depth += 1
        self.depths += self.depth
        if tag == "div":
            # Where Discourse forums keep their posts.
            self.json_chars += len(attributes.get("data-preloaded", "")) if attributes else 0
        elif tag in ("script", "style"):
            self.is_code, self.is_json = True, attributes.get("type") == "application/ld+json"
        elif tag == "table":
            self.tables.append([0, 0, 0])
        elif tag == "tr" and self.tables:
            self.tables[-1][:2] = self.tables[-1][0] + 1, 0
        elif tag in ("td", "th") and self.tables:
            table, width = self.tables[-1], _span(attributes, "colspan")
            table[1] += width
            table[2] = max(table[1:])
            self.cells += width * _span(attributes, "rowspan") - 1
        if self.depth > MAX_DEPTH or self.elements > MAX_ELEMENTS or len(attributes) > MAX_ATTRIBUTES:
            raise _TooComplex

    def data(self, text: str) -> None:
        if not self.is_code:
            self.bytes += len(text.encode())
        elif self.is_json:
            self.json_chars += len(text)

    def end(self, tag: str) -> None:
        self.depth, self.is_code = self.depth - 1, False
        if tag == "table" and self.tables:
            rows, _, widest = self.tables.pop()
            self.cells += rows * min(widest, _MAX_SPAN)

    def close(self) -> None:
        if (
            self.cells > MAX_TABLE_CELLS
            or self.attributes > MAX_PAGE_ATTRIBUTES
            or self.json_chars > MAX_JSON_CHARS
            or self.depths > MAX_SUM_OF_DEPTHS
            or self.elements * self.bytes > MAX_ELEMENTS_TIMES_BYTES
        ):
            raise _TooComplex


def _span(attributes: dict[str, str], name: str) -> int:
    digits = attributes.get(name, "")
    return int(min(max(float(digits), 1), _MAX_SPAN)) if digits.isdecimal() else 1
