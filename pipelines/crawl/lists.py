"""Common Crawl's ids, and the lists of paths that they stand for."""

import gzip
import os
import re
import zlib

from ..errors import UsageError
from ..storage import scheme_of
from .source import Source, open_location

WEB_SERVER = "https://data.commoncrawl.org"
MAX_LIST_BYTES = 2**28
_CRAWL_ID = re.compile(r"CC-MAIN-\d{4}(-\d\d|-\d{4})?", re.IGNORECASE)


def is_crawl_id(argument: str) -> bool:
    return bool(_CRAWL_ID.fullmatch(argument)) and not os.path.exists(argument)


def is_list(argument: str) -> bool:
    return argument.lower().endswith((".paths", ".paths.gz"))


def list_of_crawl(crawl_id: str, source: str = "wet") -> str:
    return f"crawl-data/{crawl_id.upper()}/{source}.paths.gz"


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
            paths = [line.strip() for line in data.decode("utf-8-sig").splitlines() if line.strip()]
        except (gzip.BadGzipFile, zlib.error, EOFError, UnicodeDecodeError) as error:
            raise UsageError(f"{location} is no readable list of paths: {error}.") from None
    if len(data) == MAX_LIST_BYTES:
        raise UsageError(f"{location} is over the limit for a list of paths, {MAX_LIST_BYTES >> 20} MiB.")
    if not paths:
        raise UsageError(f"{location} lists no files.")
    for path in paths:
        # A list comes from outside, and must not lead a build or a mirror out of its tree.
        if (
            scheme_of(path)
            or path[0] in '/#"'
            or ".." in path.split("/")
            or "?" in path
            or not path.isprintable()
        ):
            raise UsageError(
                f"{location} must hold only paths below the base URL, one a line, not {path!r:.99}."
            )
    return paths


def listed_sources(location: str, base: str) -> list[Source]:
    return [Source(f"{base}/{path}", path.rpartition("/")[2], listed_as=path) for path in read_list(location)]
