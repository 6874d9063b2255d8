"""From the rows of JSON Lines or Parquet to records: which columns hold the URL, the date and the id."""

import contextlib
import datetime
import hashlib
import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..errors import UsageError
from ..text.kernel import Ints, Mask
from ..text.texts import Texts
from .records import Records

Row = dict[str, Any]

# For each, the first name that has a value counts: in the row itself, and then in its metadata.
URL_NAMES = ("url",)
DATE_NAMES = ("timestamp", "date", "date_download", "created")
ID_NAMES = ("record_id", "id")
METADATA_NAMES = ("metadata", "meta")
NAMES = (*URL_NAMES, *DATE_NAMES, *ID_NAMES)
# Browsers drop these from an address too.
_NO_BREAKS = str.maketrans("", "", "\t\r\n")


def records_of(texts: Texts, rows: list[Row], offsets: Ints, skips: Ints, oversize: Mask) -> Records:
    """An oversize row must come with an empty text."""
    metadata = list(map(_metadata, rows))
    urls, dates, ids = (_column(rows, metadata, names) for names in (URL_NAMES, DATE_NAMES, ID_NAMES))
    urls = [_one_line(url) for url in urls]
    if "" in urls:
        urls = [url or _stand_in(text) for url, text in zip(urls, texts.views(), strict=True)]
    never = np.zeros(len(rows), np.bool_)
    return Records(
        texts,
        urls,
        list(map(_iso_date, dates)),
        list(map(_one_line, ids)),
        offsets,
        skips,
        oversize,
        never,
        never,
    )


def no_text_column(location: str, text_field: str, columns: Iterable[str]) -> UsageError:
    found = ", ".join(f"{name!r:.60}" for name in list(columns)[:30]) or "none"
    return UsageError(
        f"{location} has no column {text_field!r} that holds text. Its columns are {found}. "
        "Name the right one with --text-field."
    )


def _metadata(row: Row) -> Row:
    for name in METADATA_NAMES:
        value = row.get(name)
        if isinstance(value, str):
            with contextlib.suppress(ValueError, RecursionError):
                value = json.loads(value)
        if isinstance(value, dict):
            return value
    return {}


def _column(rows: list[Row], metadata: list[Row], names: tuple[str, ...]) -> list[Any]:
    def first(*places: Row) -> Any:
        for place in places:
            for name in names:
                # NaN is how pandas spells a missing value.
                if (value := place.get(name)) is not None and value != "" and value == value:
                    return value
        return ""

    return list(map(first, rows, metadata, strict=True))


def _one_line(value: object) -> str:
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    if not text.isprintable():
        text = text.translate(_NO_BREAKS).encode(errors="replace").decode()
    return text.strip()


def _stand_in(text: memoryview) -> str:
    """All such URLs have one host, so that the statistics do not list a host for each page."""
    return f"sha256://{hashlib.sha256(text).hexdigest()}"


def _iso_date(value: object) -> str:
    if isinstance(value, int | float):
        # Seconds since 1970, or a finer unit. Between 1973 and 2286, only one of them can be meant.
        for unit in (1, 10**3, 10**6, 10**9):
            if 10**8 * unit <= value < 10**10 * unit:
                return datetime.datetime.fromtimestamp(value / unit, datetime.UTC).isoformat()
    return _one_line(value)
