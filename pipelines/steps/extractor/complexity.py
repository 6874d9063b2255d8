"""Tells whether an HTML page has a shape that would make extracting its text slow.

Every limit is a count and none is a time, so a page gets the same result on any machine.
"""

import dataclasses

from lxml import etree  # type: ignore[import-untyped, unused-ignore]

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


def is_too_complex(html: str) -> bool:
    """Say whether the page is over any of the limits. This parses it, and builds no tree."""
    parser = etree.HTMLParser(target=_Measurer(), encoding="utf-8")
    try:
        etree.fromstring(html.encode(errors="replace") or b" ", parser)
    except _OverLimitError:
        return True
    return False


class _OverLimitError(Exception):
    """Stops the parser."""


@dataclasses.dataclass(slots=True)
class _Table:
    rows: int = 0
    last_row_width: int = 0
    width: int = 0


class _Measurer:
    """Gets the events of lxml's parser, and raises at the first limit that the page exceeds."""

    def __init__(self) -> None:
        self.elements = 0
        self.attributes = 0
        self.depth = 0
        self.sum_of_depths = 0
        self.text_bytes = 0
        self.json_chars = 0
        self.table_cells = 0
        self.open_tables: list[_Table] = []
        # Whether the parser is within a script or a style, and whether that holds JSON.
        self.is_in_code = False
        self.is_in_json = False

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.elements += 1
        self.attributes += len(attributes)
        self.depth += 1
        self.sum_of_depths += self.depth
        if tag == "div" and attributes:
            # Discourse forums keep their posts in this attribute, as JSON.
            self.json_chars += len(attributes.get("data-preloaded", ""))
        elif tag in ("script", "style"):
            self.is_in_code = True
            self.is_in_json = attributes.get("type") == "application/ld+json"
        elif tag == "table":
            self.open_tables.append(_Table())
        elif tag == "tr" and self.open_tables:
            self.open_tables[-1].rows += 1
            self.open_tables[-1].last_row_width = 0
        elif tag in ("td", "th") and self.open_tables:
            self._add_cell(self.open_tables[-1], attributes)
        if self.depth > MAX_DEPTH or self.elements > MAX_ELEMENTS or len(attributes) > MAX_ATTRIBUTES:
            raise _OverLimitError

    def data(self, text: str) -> None:
        if not self.is_in_code:
            self.text_bytes += len(text.encode())
        elif self.is_in_json:
            self.json_chars += len(text)

    def end(self, tag: str) -> None:
        self.depth -= 1
        self.is_in_code = False
        if tag == "table" and self.open_tables:
            table = self.open_tables.pop()
            self.table_cells += table.rows * min(table.width, _MAX_SPAN)

    def close(self) -> None:
        if (
            self.table_cells > MAX_TABLE_CELLS
            or self.attributes > MAX_PAGE_ATTRIBUTES
            or self.json_chars > MAX_JSON_CHARS
            or self.sum_of_depths > MAX_SUM_OF_DEPTHS
            or self.elements * self.text_bytes > MAX_ELEMENTS_TIMES_BYTES
        ):
            raise _OverLimitError

    def _add_cell(self, table: _Table, attributes: dict[str, str]) -> None:
        columns = _span(attributes, "colspan")
        table.last_row_width += columns
        table.width = max(table.width, table.last_row_width)
        # The cell itself is counted when its table ends. These are the empty ones that fill its span.
        self.table_cells += columns * _span(attributes, "rowspan") - 1


def _span(attributes: dict[str, str], name: str) -> int:
    digits = attributes.get(name, "")
    if not digits.isdecimal():
        return 1
    # `int` refuses a very long number, and `float` does not.
    return int(min(max(float(digits), 1), _MAX_SPAN))
