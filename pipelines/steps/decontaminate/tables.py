"""Reads the cells of an evaluation file in CSV or TSV."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ...errors import UsageError
from ...inputs.csv.header import MAX_ROWS_ABOVE_HEADER
from .items import HEADER, FieldChoice, Item

_LONGEST_NAME = 40


class _Dialect(NamedTuple):
    separator: str
    quote: str | None


_QUOTED = [_Dialect(separator, '"') for separator in ",;\t|"]
# In many TSV files, such as GLUE's, a quotation mark is text like any other.
_BARE_TSV = _Dialect("\t", None)


class _Row(NamedTuple):
    number: int
    cells: list[str]


def table_items(content: bytes, place: str, choice: FieldChoice) -> Iterator[Item] | None:
    """Return the wanted cells, or None if all are wanted and the file is no regular table."""
    csv.field_size_limit(max(csv.field_size_limit(), len(content)))
    if choice.wanted and (named := _cells_below_header(content, place, choice)):
        return named
    # A wrong separator would cut cells and so hide runs. So each that gives a regular table is used.
    dialects = [dialect for dialect in _QUOTED if _is_regular(content, dialect)]
    if not dialects and _is_regular(content, _BARE_TSV):
        dialects = [_BARE_TSV]
    if not dialects:
        return iter(()) if choice.wanted else None
    return itertools.chain.from_iterable(_cells_of_table(content, dialect, choice) for dialect in dialects)


def cells_of_irregular_table(content: bytes) -> Iterator[Item]:
    """Yield the cells of a table with a title, notes or some odd rows, if half of its rows have one width.

    Its lines are read as text too. But a short item matches only as a whole, and so only as a cell.
    """
    widths = {dialect: _widths(content, dialect) for dialect in (*_QUOTED, _BARE_TSV)}

    def usual_rows(dialect: _Dialect) -> int:
        return max((rows for width, rows in widths[dialect].items() if width > 1), default=0)

    best = max(widths, key=usual_rows)
    if 2 * usual_rows(best) < widths[best].total():
        return
    for row in _rows(content, best, strict=False):
        for column, cell in enumerate(row.cells, 1):
            yield Item(cell, str(column), row.number)


def _widths(content: bytes, dialect: _Dialect) -> Counter[int]:
    return Counter(len(row.cells) for row in _rows(content, dialect, strict=False))


def _rows(content: bytes, dialect: _Dialect, strict: bool = True) -> Iterator[_Row]:
    """Yield the rows that are not blank, with the numbers that a spreadsheet gives them."""
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", newline="")
    rows = csv.reader(lines, delimiter=dialect.separator, quotechar=dialect.quote, strict=strict)
    return (_Row(number, cells) for number, cells in enumerate(rows, 1) if any(map(str.strip, cells)))


def _is_regular(content: bytes, dialect: _Dialect) -> bool:
    """Say whether each row has the same two or more columns."""
    width = 0
    try:
        for row in _rows(content, dialect):
            width = width or len(row.cells)
            if len(row.cells) != width or width == 1:
                return False
    except csv.Error:
        return False
    return bool(width)


def _cells_of_table(content: bytes, dialect: _Dialect, choice: FieldChoice) -> Iterator[Item]:
    """Yield the cells of a regular table. Its columns go by their numbers unless it has a header."""
    rows = _rows(content, dialect)
    first = next(rows)
    numbers = [str(number) for number in range(1, len(first.cells) + 1)]
    has_header = all(0 < len(cell) <= _LONGEST_NAME and not cell.strip().isdigit() for cell in first.cells)
    if not has_header or any(map(choice.names_for, numbers)):
        yield from _cells(itertools.chain([first], rows), numbers, choice)
        return
    if not choice.wanted:
        # It only looks like a header, and may be the first item.
        yield from (Item(cell, HEADER, first.number) for cell in first.cells)
    yield from _cells(rows, first.cells, choice)


def _cells_below_header(content: bytes, place: str, choice: FieldChoice) -> Iterator[Item] | None:
    """Return the wanted cells, or None if no row near the top names a wanted field."""
    headers = {
        dialect: header
        for dialect in (*_QUOTED, _BARE_TSV)
        if (header := _find_header(content, dialect, choice))
    }
    if not headers:
        return None
    widest = max(len(header.cells) for header in headers.values())
    problems = []
    for dialect, header in headers.items():
        if len(header.cells) < widest:
            continue
        if problem := _problem_below(header, _rows(content, dialect)):
            problems.append(problem)
            continue
        return _cells(_below(header, _rows(content, dialect)), header.cells, choice)
    raise UsageError(
        f"{place} is not a regular table: {problems[0]}. Put quotation marks around each cell that holds "
        "a separator, a quotation mark or a line break, or leave out `fields` to use the whole text."
    )


def _find_header(content: bytes, dialect: _Dialect, choice: FieldChoice) -> _Row | None:
    """Return the row near the top that names the most wanted fields, and of those the first widest."""
    candidates = []
    try:
        for row in itertools.islice(_rows(content, dialect), MAX_ROWS_ABOVE_HEADER + 1):
            # A number is that of a column, in a table with no header.
            names = {name for cell in row.cells for name in choice.names_for(cell) if not name.isdigit()}
            if names and all(len(cell) <= _LONGEST_NAME or choice.names_for(cell) for cell in row.cells):
                candidates.append((len(names), row))
    except csv.Error:
        # The rows so far may still hold the header, and `_problem_below` then names the fault.
        pass
    best = max(candidates, key=lambda pair: (pair[0], sum(map(bool, pair[1].cells))), default=None)
    return best[1] if best else None


def _below(header: _Row, rows: Iterator[_Row]) -> Iterator[_Row]:
    """Yield the rows of data. Files that were joined have the header again further down."""
    return (row for row in rows if row.number > header.number and row.cells != header.cells)


def _problem_below(header: _Row, rows: Iterator[_Row]) -> str:
    """Say why the rows do not fit the header, or nothing if they do."""
    width = len(header.cells)
    last = header.number
    try:
        for row in _below(header, rows):
            if any(row.cells[width:]):
                return f"row {row.number:,} has {len(row.cells):,} cells, and the header has {width:,}"
            last = row.number
    except csv.Error as error:
        return f"after row {last:,}, {error}"
    return ""


def _cells(rows: Iterator[_Row], names: list[str], choice: FieldChoice) -> Iterator[Item]:
    columns = [(column, name.strip()) for column, name in enumerate(names) if choice.takes(name.strip())]
    for row in rows:
        for column, name in columns:
            if column < len(row.cells):
                yield Item(row.cells[column], name, row.number)
