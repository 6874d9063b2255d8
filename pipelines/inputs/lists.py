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
    """Say whether the argument names a crawl. A local file or folder of that name comes first."""
    has_the_form = _MAIN_CRAWL.fullmatch(argument) or _NEWS_CRAWL.fullmatch(argument)
    return bool(has_the_form) and not os.path.exists(argument)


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
    if not found:
        return None
    return list_of_crawl(found["crawl_id"], "warc" if path.endswith(".warc.gz") else "wet")


def base_of(location: str) -> str:
    """Return the base URL of a list's paths: the copy of Common Crawl that it lies in, or else theirs."""
    base, found, _ = location.rpartition("/crawl-data/")
    return base if found else WEB_SERVER


def read_list(location: str) -> list[str]:
    """Return the paths in a list, or raise a `UsageError` if it holds anything else."""
    paths = lines_of(_read_text(location))
    if not paths:
        raise UsageError(f"{location} lists no files.")
    # This message does not quote the line, since a query may hold a credential.
    if any(map(has_parameters, paths)):
        raise UsageError(f"{location} must hold only paths below the base URL, with no query or comment.")
    for path in paths:
        if not _is_path_below_base(path):
            raise UsageError(
                f"{location} must hold only paths below the base URL, one a line, not {path!r:.99}."
            )
    return paths


def _read_text(location: str) -> str:
    with open_location(location) as file:
        content = gzip.GzipFile(fileobj=file) if location.lower().endswith(".gz") else file
        try:
            data = content.read(MAX_LIST_BYTES)
            text = data.decode()
        except (gzip.BadGzipFile, zlib.error, EOFError, UnicodeDecodeError) as error:
            raise UsageError(f"{location} is no readable list of paths: {error}.") from None
    if len(data) == MAX_LIST_BYTES:
        raise UsageError(f"{location} is over the limit for a list of paths, {MAX_LIST_BYTES >> 20} MiB.")
    return text


def _is_path_below_base(path: str) -> bool:
    # A list comes from outside, and must not lead a build or a mirror out of its tree.
    leaves_the_base = scheme_of(path) or path.startswith("/") or ".." in path.split("/")
    return not leaves_the_base and not path.startswith('"') and path.isprintable()


def listed_sources(location: str, base: str) -> list[Source]:
    return [Source(f"{base}/{path}", path.rpartition("/")[2], listed_as=path) for path in read_list(location)]
