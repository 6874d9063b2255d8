"""Common Crawl's ids, and the lists of paths that they stand for."""

import gzip
import os
import re
import zlib

from ..errors import UsageError
from ..storage import has_parameters, open_location, scheme_of
from ..text.list_files import lines_of
from .source import Source

WEB_SERVER = "https://data.commoncrawl.org"
MAX_LIST_BYTES = 2**28
_MAIN_CRAWL = re.compile(r"CC-MAIN-\d{4}(-\d\d|-\d{4})?", re.IGNORECASE)
_NEWS_CRAWL = re.compile(r"CC-NEWS([-/](?P<year>\d{4})([-/]?(?P<month>\d\d?))?)?/?", re.IGNORECASE)
_LISTED_PATH = re.compile(r"crawl-data/(?P<crawl_id>CC-MAIN-[\d-]+|CC-NEWS/\d{4}/\d\d)/")


def is_crawl_id(argument: str) -> bool:
    looks_so = _MAIN_CRAWL.fullmatch(argument) or _NEWS_CRAWL.fullmatch(argument)
    return bool(looks_so) and not os.path.exists(argument)


def is_list(argument: str) -> bool:
    return argument.lower().endswith((".paths", ".paths.gz"))


def list_of_crawl(crawl_id: str, source: str = "wet") -> str:
    """Return the path of the crawl's list. The news crawl has one for each month, of WARC files only."""
    news = _NEWS_CRAWL.fullmatch(crawl_id)
    if not news:
        return f"crawl-data/{crawl_id.upper()}/{source}.paths.gz"
    if not news["month"]:
        raise UsageError(f"{crawl_id} is listed by month. Name each, as in CC-NEWS-2024-05.")
    return f"crawl-data/CC-NEWS/{news['year']}/{news['month']:0>2}/warc.paths.gz"


def list_that_names(path: str) -> str | None:
    """Return the path of the list in which a crawl has this file, or None if it is no crawl's."""
    found = _LISTED_PATH.match(path)
    return list_of_crawl(found["crawl_id"], "warc" if path.endswith(".warc.gz") else "wet") if found else None


def base_of(location: str) -> str:
    """A list that lies in a copy of Common Crawl's tree names that copy's files. Any other names theirs."""
    base, found, _ = location.rpartition("/crawl-data/")
    return base if found else WEB_SERVER


def read_list(location: str) -> list[str]:
    with open_location(location) as file:
        try:
            data = (gzip.GzipFile(fileobj=file) if location.lower().endswith(".gz") else file).read(
                MAX_LIST_BYTES
            )
            paths = lines_of(data.decode())
        except (gzip.BadGzipFile, zlib.error, EOFError, UnicodeDecodeError) as error:
            raise UsageError(f"{location} is no readable list of paths: {error}.") from None
    if len(data) == MAX_LIST_BYTES:
        raise UsageError(f"{location} is over the limit for a list of paths, {MAX_LIST_BYTES >> 20} MiB.")
    if not paths:
        raise UsageError(f"{location} lists no files.")
    if any(map(has_parameters, paths)):
        raise UsageError(f"{location} must hold only paths below the base URL, with no query or comment.")
    for path in paths:
        # A list comes from outside, and must not lead a build or a mirror out of its tree.
        if scheme_of(path) or path[0] in '/"' or ".." in path.split("/") or not path.isprintable():
            raise UsageError(
                f"{location} must hold only paths below the base URL, one a line, not {path!r:.99}."
            )
    return paths


def listed_sources(location: str, base: str) -> list[Source]:
    return [Source(f"{base}/{path}", path.rpartition("/")[2], listed_as=path) for path in read_list(location)]
