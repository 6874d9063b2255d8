"""Files that a step needs on the local disk of every worker, such as a model.

The driver fetches each one and notes its hash. A worker that sees the driver's file uses it where it is. Any
other worker makes one copy for its machine: from the work folder if the driver left the file there, and
otherwise from its URL.
"""

import functools
import os
import shutil
import socket
import time
from collections.abc import Iterable
from typing import NamedTuple

from ...errors import BuildError, UsageError, as_build_errors
from ...package import cache_root
from ...storage import HUB, STORES, Folder, check_url, scheme_of
from ...storage.downloads import LocalFile, copy_with_hash, download
from ...storage.hub import download_from_hub
from .file_hashes import content_hash

# A program that applies a recipe to one batch after another asks the server only so often for news.
RECHECK_SECONDS = 300


class _Stamp(NamedTuple):
    """Tells whether a path, on whatever machine, still holds the file that was hashed."""

    size: int
    modified_ns: int


class SharedFile(NamedTuple):
    # What the step and the manifest call it.
    name: str
    location: str
    on_driver: LocalFile
    stamp: _Stamp | None
    # Where the driver leaves a copy, named by its hash, before it starts a job on a cluster.
    copy_folder: Folder | None = None


class _Fetched(NamedTuple):
    file: SharedFile
    time: float


_installed: dict[str, SharedFile] = {}
_downloaded: dict[str, _Fetched] = {}


def fetch(name: str, location: str) -> SharedFile:
    """Bring a file to this machine if it is elsewhere, and hash it. Only a driver calls this."""
    if not scheme_of(location):
        return _local(name, location)
    check_url(location, ("https", "http", HUB, *STORES))
    if earlier := _downloaded.get(location):
        is_recent = time.monotonic() - earlier.time < RECHECK_SECONDS
        if is_recent and _is_here(earlier.file):
            return earlier.file._replace(name=name)
    with as_build_errors(cache_root()):
        if scheme_of(location) == HUB:
            file = _local(name, download_from_hub(location))._replace(location=location)
        else:
            copy = download(location)
            file = SharedFile(name, location, copy, _stamp_of(copy.path))
    _downloaded[location] = _Fetched(file, time.monotonic())
    return file


def leave_copy(file: SharedFile) -> None:
    """Copy a file to the work folder, for workers on other machines. A resumed build finds it there."""
    path, sha256 = file.on_driver
    if file.copy_folder and file.copy_folder.size(sha256) is None:
        with open(path, "rb") as source, file.copy_folder.create(sha256, durable=True) as copy:
            shutil.copyfileobj(source, copy)
            if not _is_here(file):
                raise _changed(path)


def install(files: Iterable[SharedFile]) -> None:
    """Let `local_file` find the files that a driver has fetched."""
    _installed.update({file.name: file for file in files})


def local_file(name: str) -> LocalFile:
    """Return one of a step's `shared_files` on this machine. It never fetches what no driver has."""
    if name not in _installed:
        if scheme_of(name):
            raise UsageError(
                f"{name} has not been downloaded. Only a build or a run of the recipe does that."
            )
        return _local(name, name).on_driver
    file = _installed[name]
    return file.on_driver if _is_here(file) else _copy_for_this_machine(file)


@functools.lru_cache(64)
def _copy_for_this_machine(file: SharedFile) -> LocalFile:
    sha256 = file.on_driver.sha256
    if file.copy_folder and file.copy_folder.size(sha256) is not None:
        source = f"{file.copy_folder}/{sha256}"
    elif scheme_of(file.location) == HUB:
        source = download_from_hub(file.location)
    elif scheme_of(file.location) or os.path.isfile(file.location):
        source = file.location
    else:
        raise UsageError(
            f"A worker on {socket.gethostname()} does not see {file.location}. "
            "Put the file where all workers can read it, such as in an object store."
        )
    if copy := copy_with_hash(source, sha256):
        return copy
    raise _changed(source)


def _changed(location: str) -> BuildError:
    return BuildError(f"{location} has changed since the job started. Run the same command again.")


def _local(name: str, path: str) -> SharedFile:
    if not os.path.isfile(path):
        cause = "it is not a file" if os.path.exists(path) else "there is no such file"
        raise UsageError(f"Cannot read {path}: {cause}.")
    # The stamp is taken first, so that a change during hashing shows.
    stamp = _stamp_of(path)
    return SharedFile(name, path, LocalFile(path, content_hash(path)), stamp)


def _is_here(file: SharedFile) -> bool:
    return _stamp_of(file.on_driver.path) == file.stamp


def _stamp_of(path: str) -> _Stamp | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return _Stamp(status.st_size, status.st_mtime_ns) if os.access(path, os.R_OK) else None
