"""Turns the files, folders and globs that a user names into an ordered list of sources."""

import collections
import dataclasses
import glob
import hashlib
import io
import os
import stat
from collections.abc import Collection, Iterable, Iterator
from typing import BinaryIO, cast

from ..errors import UsageError
from .compression import looks_like_archive


@dataclasses.dataclass(frozen=True)
class Source:
    location: str
    name: str
    size: int
    # Changes whenever the content may have.
    stamp: str

    def open(self) -> BinaryIO:
        try:
            return open(self.location, "rb")
        except OSError as error:
            raise UsageError(f"Cannot read {self.location}: {error.strerror}.") from None


def find_sources(inputs: Iterable[str | os.PathLike[str]], skip: Collection[str] = ()) -> list[Source]:
    """Each file once, in an order that depends neither on the arguments' order nor on where files lie.

    The folders in `skip` are left out where a folder or a glob takes them in.
    """
    named = [path for argument in inputs for path in _expand(os.fspath(argument), skip)]
    if not named:
        raise UsageError("There is no input. Name a WET file, a folder or a glob.")
    sources: dict[tuple[int, int], Source] = {}
    for path in sorted(named, key=lambda path: (os.path.basename(path), path)):
        status = _status(path)
        stamp = f"{status.st_mtime_ns}-{status.st_ctime_ns}"
        source = Source(os.path.abspath(path), os.path.basename(path), status.st_size, stamp)
        sources.setdefault((status.st_dev, status.st_ino), source)
    for source in sources.values():
        check_is_archive(source)
    namesakes = collections.Counter(source.name for source in sources.values())
    return sorted(sources.values(), key=lambda s: (s.name, _content_hash(s) if namesakes[s.name] > 1 else ""))


def check_is_archive(source: Source) -> None:
    if not source.size:
        raise UsageError(f"{source.location} is empty. Download it again, or leave it out.")
    with source.open() as file:
        if not looks_like_archive(file):
            raise UsageError(
                f"{source.location} is no WET archive (plain, gzip or zstd): it has no WARC record. "
                "Leave it out, with a glob such as '*.wet.gz' if it lies among the others."
            )


def _expand(argument: str, skip: Collection[str]) -> list[str]:
    path = os.path.expanduser(argument)
    if os.path.isdir(path):
        files, problem = list(_walk(path, {*skip} - {os.path.realpath(path)})), "holds no files"
    elif os.path.lexists(path):
        return [path]
    else:
        seen = set(skip)
        files = [
            file
            for match in glob.glob(path, recursive=True)
            if not any(f"{os.path.realpath(match)}/".startswith(f"{folder}/") for folder in skip)
            for file in (_walk(match, seen) if os.path.isdir(match) else [match])
        ]
        problem = "matches no files" if glob.escape(path) != path else "does not exist"
    if not files:
        raise UsageError(f"{argument} {problem}.")
    return files


def _walk(folder: str, seen: set[str]) -> Iterator[str]:
    """The files below a folder, less the hidden ones. Links are followed, but not in circles."""
    real = os.path.realpath(folder)
    if real in seen:
        return
    seen.add(real)
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise UsageError(f"Cannot read {folder}: {error.strerror}.") from None
    for entry in entries:
        if not entry.name.startswith("."):
            yield from _walk(entry.path, seen) if entry.is_dir() else [entry.path]


def _status(path: str) -> os.stat_result:
    try:
        status = os.stat(path)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if not stat.S_ISREG(status.st_mode):
        raise UsageError(f"{path} is a pipe or a device, which cannot be read twice. Save it to a file.")
    return status


def _content_hash(source: Source) -> str:
    with source.open() as file:
        return hashlib.file_digest(cast(io.BufferedReader, file), "sha256").hexdigest()
