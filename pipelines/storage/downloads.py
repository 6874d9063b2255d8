"""Keeps one copy on each machine of remote files that must be mapped into memory, such as models.

downloads/KEY/.lock         held by the process that downloads
downloads/KEY/SHA256        the file, named by its hash
downloads/KEY/record.json   that hash, and the size and the stamp that the server gave
"""

import contextlib
import fcntl
import hashlib
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from .. import package
from ..errors import BuildError, UsageError
from ..notices import notify
from . import STORES, FileFacts, Folder, RemoteFolder, open_location, scheme_of
from .spare_folders import made_private, spare_folder

MAX_IDLE_DAYS = 30
_RECORD = "record.json"
_PARTIAL = ".partial"
_BLOCK_BYTES = 2**22


class LocalFile(NamedTuple):
    path: str
    sha256: str


class _Record(msgspec.Struct):
    sha256: str
    facts: FileFacts | None


def download(location: str) -> LocalFile:
    """Return a copy of a file on the web or in an object store. An earlier one serves if it is up to date."""
    with _locked_entry(package.digest(location)) as entry:
        record = _sound_record(entry)
        try:
            facts = _facts_of(location)
        except (BuildError, OSError) as error:
            if not record or isinstance(error, UsageError):
                raise
            notify(f"{location} cannot be reached, so the copy from an earlier download is used.")
            return LocalFile(str(entry / record.sha256), record.sha256)
        if record and facts and facts.stamp and facts == record.facts:
            return LocalFile(str(entry / record.sha256), record.sha256)

        size = f" ({facts.size / 1e6:,.1f} MB)" if facts else ""
        notify(f"Downloading {location}{size} to {entry.parent}.")
        file = _copy_into(entry, location)
        if record and record.sha256 != file.sha256:
            (entry / record.sha256).unlink()
        (entry / _RECORD).write_bytes(msgspec.json.encode(_Record(file.sha256, facts)))
        return file


def copy_with_hash(location: str, sha256: str) -> LocalFile | None:
    """Return this machine's copy of a file whose hash is known, or None if the location has other content."""
    with _locked_entry(sha256) as entry:
        file = LocalFile(str(entry / sha256), sha256)
        if os.path.exists(file.path):
            return file
        copied = _copy_into(entry, location)
        if copied != file:
            os.remove(copied.path)
            return None
        return file


def _facts_of(location: str) -> FileFacts | None:
    if scheme_of(location) in STORES:
        folder, _, name = location.rpartition("/")
        return RemoteFolder(folder).facts(name)
    from .web import facts_of  # Local builds need not load an HTTP client.

    return facts_of(location)


def _sound_record(entry: Path) -> _Record | None:
    """Return the record of an earlier download, unless the file is missing or has been damaged since."""
    try:
        record = msgspec.json.decode((entry / _RECORD).read_bytes(), type=_Record)
        with open(entry / record.sha256, "rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError, msgspec.DecodeError:
        return None
    return record if sha256 == record.sha256 else None


def _copy_into(entry: Path, location: str) -> LocalFile:
    """Copy a file, and name the copy by its hash once it is whole."""
    _delete_idle_entries(entry.parent)
    folder = Folder(str(entry))
    folder.delete_drafts()
    digest = hashlib.sha256()
    with open_location(location) as source, folder.create(_PARTIAL, durable=True) as target:
        while block := source.read(_BLOCK_BYTES):
            digest.update(block)
            target.write(block)
    path = (entry / _PARTIAL).replace(entry / digest.hexdigest())
    return LocalFile(str(path), digest.hexdigest())


@contextlib.contextmanager
def _locked_entry(key: str) -> Iterator[Path]:
    """Give the folder for one file. Other processes that want the same file wait meanwhile."""
    entry = _root() / key
    entry.mkdir(exist_ok=True)
    # The folder's time says when it was last used.
    os.utime(entry)
    with open(entry / ".lock", "ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield entry


def _root() -> Path:
    in_cache = package.cache_root() / "downloads"
    with contextlib.suppress(OSError):
        in_cache.mkdir(parents=True, exist_ok=True)
    return in_cache if os.access(in_cache, os.W_OK) else made_private(spare_folder("downloads"))


def _delete_idle_entries(root: Path) -> None:
    for entry in root.iterdir():
        with contextlib.suppress(OSError):
            if time.time() - entry.stat().st_mtime > MAX_IDLE_DAYS * 86400:
                shutil.rmtree(entry)
