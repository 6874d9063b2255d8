"""Turns what a user names as input into an ordered list of sources."""

import collections
import dataclasses
import functools
import hashlib
import io
import os
import stat
from collections.abc import Callable, Iterable, Mapping
from multiprocessing.pool import ThreadPool
from typing import cast

from ..errors import UsageError
from ..notices import notify
from ..storage import HUB, STORES, FileFacts, PathLike, RemoteFolder, absolute, check_url, scheme_of
from .companions import without_companions
from .folders import Matches, local_files, stored_files
from .hub_files import hub_files
from .lists import WEB_SERVER, base_of, is_crawl_id, is_list, list_of_crawl, listed_sources
from .source import Order, Source
from .splits import with_splits, without_test_split
from .strays import refuse_strays
from .text_bundles import with_text_files_bundled

Paths = PathLike | Iterable[PathLike]
# Chooses the files to read among those that each path, folder or glob matched.
Sieve = Callable[[list[Matches]], list[Source]]

# A job with more files than this is no sample, and may not read them from Common Crawl's web server.
MAX_WEB_FILES = 500
# Common Crawl asks for no more connections than this.
WEB_CONNECTIONS = 10
# The kinds of file that a crawl lists.
SOURCES = ("wet", "warc")
_LOOKUPS_AT_ONCE = 4


def _take_all(matched: list[Matches]) -> list[Source]:
    return [source for matches in matched for source in matches.sources]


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
        """Check a user's arguments. No file is looked at yet."""
        named = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
        arguments = tuple(os.fspath(path) for path in named)
        base = os.fspath(base_url or "")
        if not arguments:
            raise UsageError("There is no input. Name a file, a folder, a glob or a crawl.")
        if max_files is not None and max_files < 1:
            raise UsageError(f"--max-files must be at least 1, not {max_files}.")
        if sample is not None and not 0 < sample <= 1:
            raise UsageError(f"--sample takes a fraction above 0 and up to 1, such as 0.01, not {sample}.")
        for url in filter(scheme_of, (*arguments, base)):
            check_url(url, ("https", "http", HUB, *STORES))
        if scheme_of(base) == HUB:
            raise UsageError("--base-url takes a folder, an object store or a web server, and not hf://.")
        return Inputs(arguments, absolute(base).rstrip("/") if base else None, max_files, sample, source)

    @property
    def hub_arguments(self) -> list[str]:
        return [argument for argument in self.arguments if scheme_of(argument) == HUB]

    def with_arguments_replaced(self, replacements: Mapping[str, str]) -> Inputs:
        arguments = tuple(replacements.get(argument, argument) for argument in self.arguments)
        return dataclasses.replace(self, arguments=arguments)

    def list_files(
        self, sieve: Sieve = _take_all, tell: Callable[[str], None] = notify, has_splits: bool = True
    ) -> list[Source]:
        """Return the chosen files in order. The sizes of those on a web server are not known yet."""
        sources = without_companions(self._expand(sieve, tell), tell)
        if has_splits:
            named = {absolute(argument).rstrip("/") for argument in self.arguments}
            sources = without_test_split(with_splits(sources, named), tell)
        return self._choose(_once_each(sorted(sources, key=lambda source: source.order)))

    def _choose(self, sources: list[Source]) -> list[Source]:
        if self.sample:
            sources = _take_sample(sources, self.sample)
        return sources[: self.max_files]

    def find_sources(self, sieve: Sieve = _take_all, has_splits: bool = True) -> list[Source]:
        """Return the chosen files with their sizes, after checking that the local ones can be read.

        Their order depends neither on the order of the arguments nor on where the files lie.
        """
        every_file = dataclasses.replace(self, max_files=None, sample=None).list_files(
            sieve, notify, has_splits
        )
        refuse_strays(every_file)
        sources = self._choose(every_file)
        check_web_sample(sources)
        sources = with_text_files_bundled(look_up(sources))
        for source in sources:
            if not scheme_of(source.location):
                source.check_readable()
        return _with_ties_broken_by_content(sources)

    def _expand(self, sieve: Sieve, tell: Callable[[str], None]) -> list[Source]:
        """Return the files that the arguments stand for, by location."""
        sources = []
        matched = []
        for argument in self.arguments:
            if is_crawl_id(argument):
                base = self.base_url or WEB_SERVER
                sources += listed_sources(f"{base}/{list_of_crawl(argument, self.source)}", base)
            elif is_list(argument):
                sources += listed_sources(absolute(argument), self.base_url or base_of(absolute(argument)))
            elif scheme_of(argument).startswith("http"):
                sources.append(Source(argument, argument.rpartition("/")[2]))
            elif scheme_of(argument) == HUB:
                matched.append(hub_files(argument, tell))
            else:
                matched.append(stored_files(argument) if scheme_of(argument) else local_files(argument))
        by_location = {source.location: source for source in sieve(matched) + sources}
        return [by_location[location] for location in sorted(by_location)]


def check_web_sample(sources: list[Source]) -> None:
    """Refuse a job that would read too many files from Common Crawl's web server."""
    web_files = sum(source.is_on_web for source in sources)
    uses_common_crawl = any(source.location.startswith(f"{WEB_SERVER}/") for source in sources)
    if web_files > MAX_WEB_FILES and uses_common_crawl:
        raise UsageError(
            f"Common Crawl's web server is for samples of up to {MAX_WEB_FILES} files, and this job has "
            f"{web_files:,}. Add --max-files, or run `c4forge mirror` first, or, except on Dataflow, "
            "add --base-url s3://commoncrawl/."
        )


def look_up(sources: list[Source]) -> list[Source]:
    """Fill in the sizes and stamps of remote files, which also shows that they exist."""
    web_files = sum(source.is_on_web for source in sources)
    asks_web_server = 0 < web_files <= MAX_WEB_FILES

    # A crawl's files lie in few folders, and one listing tells of hundreds.
    @functools.cache
    def list_folder(folder: str) -> dict[str, FileFacts]:
        return RemoteFolder(folder).files(recursive=False)

    def complete(source: Source) -> Source:
        facts: FileFacts | None = None
        if source.is_on_web and asks_web_server:
            from ..storage.web import facts_of  # Local builds need not load an HTTP client.

            facts = facts_of(source.location)
        elif not source.is_on_web and source.size is None:
            folder, _, _ = source.location.rpartition("/")
            facts = list_folder(folder).get(source.name)
            if not facts:
                raise UsageError(f"Cannot read {source.location}: there is no such file.")
        return dataclasses.replace(source, size=facts.size, stamp=facts.stamp) if facts else source

    if not asks_web_server:
        return [complete(source) for source in sources]
    with ThreadPool(_LOOKUPS_AT_ONCE) as threads:
        return list(threads.imap(complete, sources))


def _take_sample(sources: list[Source], share: float) -> list[Source]:
    """Choose by the hash of the name, so that a larger sample holds a smaller one, from any mirror."""
    shuffled = sorted(sources, key=lambda source: hashlib.sha256(os.fsencode(source.name)).digest())
    count = max(1, round(share * len(sources)))
    chosen = set(shuffled[:count])
    return [source for source in sources if source in chosen]


def _once_each(sources: list[Source]) -> list[Source]:
    """Keep the first of the names that lead to one local file, and fill in its size and stamp."""
    unique: dict[object, Source] = {}
    for source in sources:
        if scheme_of(source.location):
            unique[source.location] = source
            continue
        status = _status_of_ordinary_file(source.location)
        stamp = f"{status.st_mtime_ns}-{status.st_ctime_ns}"
        identity = (status.st_dev, status.st_ino)
        unique.setdefault(identity, dataclasses.replace(source, size=status.st_size, stamp=stamp))
    return list(unique.values())


def _status_of_ordinary_file(path: str) -> os.stat_result:
    try:
        status = os.stat(path)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if not stat.S_ISREG(status.st_mode):
        raise UsageError(f"{path} is no ordinary file, so it cannot be read twice. Save it as one.")
    return status


def _with_ties_broken_by_content(sources: list[Source]) -> list[Source]:
    """Sort the files. Only those that nothing else tells apart are read, for the hash of their content."""
    files_by_order = collections.Counter(source.order for source in sources)

    def sort_key(source: Source) -> tuple[Order, str]:
        is_tied = files_by_order[source.order] > 1
        return source.order, _content_hash(source) if is_tied else ""

    return sorted(sources, key=sort_key)


def _content_hash(source: Source) -> str:
    with source.open() as file:
        return hashlib.file_digest(cast(io.BufferedReader, file), "sha256").hexdigest()
