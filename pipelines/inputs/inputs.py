"""Turns what a user names as input into an ordered list of sources."""

import collections
import dataclasses
import functools
import hashlib
import io
import os
import stat
from collections.abc import Callable, Iterable
from multiprocessing.pool import ThreadPool
from typing import cast

from ..errors import UsageError
from ..notices import notify
from ..storage import STORES, FileFacts, PathLike, RemoteFolder, absolute, check_url, scheme_of
from .companions import without_companions
from .folders import Matches, local_files, stored_files
from .lists import WEB_SERVER, base_of, is_crawl_id, is_list, list_of_crawl, listed_sources
from .source import Source

Paths = PathLike | Iterable[PathLike]
# Chooses the files to read among those that one folder or glob matched.
Sieve = Callable[[Matches], list[Source]]

# Up to here, reading from a web server is a sample.
MAX_WEB_FILES = 500
# Common Crawl asks for no more connections than this.
WEB_CONNECTIONS = 10
# The kinds of file that a crawl lists.
SOURCES = ("wet", "warc")


def _take_all(matches: Matches) -> list[Source]:
    return matches.sources


@dataclasses.dataclass(frozen=True)
class Inputs:
    """Files, folders, globs, URLs, crawl ids or lists of paths, and which of their files to take."""

    arguments: tuple[str, ...]
    base_url: str | None = None
    max_files: int | None = None
    sample: float | None = None
    # Which of its files a crawl id stands for.
    source: str = "wet"

    def __post_init__(self) -> None:
        if self.source not in SOURCES:
            raise UsageError(f"--source takes {' or '.join(SOURCES)}, not {self.source!r}.")

    @staticmethod
    def of(
        inputs: Paths,
        base_url: PathLike | None = None,
        max_files: int | None = None,
        sample: float | None = None,
        source: str = "wet",
    ) -> Inputs:
        named = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
        arguments, base = tuple(os.fspath(path) for path in named), os.fspath(base_url or "")
        if not arguments:
            raise UsageError("There is no input. Name a file, a folder, a glob or a crawl.")
        if max_files is not None and max_files < 1:
            raise UsageError(f"--max-files must be at least 1, not {max_files}.")
        if sample is not None and not 0 < sample <= 1:
            raise UsageError(f"--sample takes a fraction above 0 and up to 1, such as 0.01, not {sample}.")
        for url in filter(scheme_of, (*arguments, base)):
            check_url(url, ("https", "http", *STORES))
        return Inputs(arguments, absolute(base).rstrip("/") if base else None, max_files, sample, source)

    def list_files(self, sieve: Sieve = _take_all, tell: Callable[[str], None] = notify) -> list[Source]:
        """Return the chosen files by name. Of those in a list or on the web, only the place is known yet."""
        named = {
            source.location: source for argument in self.arguments for source in self._expand(argument, sieve)
        }
        in_order = sorted(named.values(), key=lambda source: (*source.order, source.location))
        sources = _once_each(without_companions(in_order, tell))
        if self.sample:
            # By the hash of the name, so that a larger sample holds the smaller, from any mirror.
            by_chance = sorted(sources, key=lambda source: hashlib.sha256(os.fsencode(source.name)).digest())
            chosen = set(by_chance[: max(1, round(self.sample * len(sources)))])
            sources = [source for source in sources if source in chosen]
        return sources[: self.max_files]

    def find_sources(self, sieve: Sieve = _take_all) -> list[Source]:
        """Each file once, in an order that depends neither on the arguments' order nor on where files lie."""
        sources = self.list_files(sieve)
        check_web_sample(sources)
        sources = look_up(sources)
        for source in sources:
            if not scheme_of(source.location):
                with source.open_pages() as file:
                    source.find_format(file)
        # Only where nothing else tells two files apart must they be read for their order.
        alike = collections.Counter(source.order for source in sources)
        return sorted(sources, key=lambda s: (*s.order, _content_hash(s) if alike[s.order] > 1 else ""))

    def _expand(self, argument: str, sieve: Sieve) -> list[Source]:
        if is_crawl_id(argument):
            base = self.base_url or WEB_SERVER
            return listed_sources(f"{base}/{list_of_crawl(argument, self.source)}", base)
        if is_list(argument):
            return listed_sources(absolute(argument), self.base_url or base_of(absolute(argument)))
        if scheme_of(argument).startswith("http"):
            return [Source(argument, argument.rpartition("/")[2])]
        matches = stored_files(argument) if scheme_of(argument) else local_files(argument)
        return sieve(matches)


def check_web_sample(sources: list[Source]) -> None:
    theirs = sum(source.is_on_web for source in sources)
    if theirs > MAX_WEB_FILES and any(source.location.startswith(f"{WEB_SERVER}/") for source in sources):
        raise UsageError(
            f"Common Crawl's web server is for samples of up to {MAX_WEB_FILES} files, and this job has "
            f"{theirs:,}. Add --max-files, or run `c4forge mirror` first, or, except on Dataflow, "
            "add --base-url s3://commoncrawl/."
        )


def look_up(sources: list[Source]) -> list[Source]:
    """Fills in sizes and stamps, which also shows that the files are there."""
    asks_web = sum(source.is_on_web for source in sources) <= MAX_WEB_FILES
    # A crawl's files lie in few folders, and one listing tells of hundreds.
    list_folder = functools.cache(lambda folder: RemoteFolder(folder).files(recursive=False))

    def complete(source: Source) -> Source:
        facts: FileFacts | None = None
        if source.is_on_web and asks_web:
            from ..storage.web import facts_of

            facts = facts_of(source.location)
        elif not source.is_on_web and source.size is None:
            facts = list_folder(source.location.rpartition("/")[0]).get(source.name)
            if not facts:
                raise UsageError(f"Cannot read {source.location}: there is no such file.")
        return dataclasses.replace(source, size=facts.size, stamp=facts.stamp) if facts else source

    if not (asks_web and any(source.is_on_web for source in sources)):
        return [complete(source) for source in sources]
    with ThreadPool(4) as threads:
        return list(threads.imap(complete, sources))


def _once_each(sources: list[Source]) -> list[Source]:
    """A local file may have several names. Looking at it also tells its size and stamp."""
    unique: dict[object, Source] = {}
    for source in sources:
        if scheme_of(source.location):
            unique[source.location] = source
            continue
        try:
            status = os.stat(source.location)
        except OSError as error:
            raise UsageError(f"Cannot read {source.location}: {error.strerror}.") from None
        if not stat.S_ISREG(status.st_mode):
            raise UsageError(
                f"{source.location} is no ordinary file, so it cannot be read twice. Save it as one."
            )
        facts = dataclasses.replace(
            source, size=status.st_size, stamp=f"{status.st_mtime_ns}-{status.st_ctime_ns}"
        )
        unique.setdefault((status.st_dev, status.st_ino), facts)
    return list(unique.values())


def _content_hash(source: Source) -> str:
    with source.open() as file:
        return hashlib.file_digest(cast(io.BufferedReader, file), "sha256").hexdigest()
