"""Keeps one copy on each machine of remote files that must be mapped into memory, such as models.

downloads/KEY/.lock         held by the process that downloads
downloads/KEY/SHA256        the file, named by its hash
downloads/KEY/record.json   that hash, a checksum, and the size and the stamp that the server gave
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
from .checksums import ChecksumWriter, checksum_of
from .spare_folders import made_private, spare_folder

MAX_IDLE_DAYS = 30
_RECORD = "record.json"
_LOCK = ".lock"
_PARTIAL = ".partial"
_BLOCK_BYTES = 2**22


class LocalFile(NamedTuple):
    path: str
    sha256: str


class _Record(msgspec.Struct):
    sha256: str
    # This is checked at each use, since it is many times as fast as the hash.
    crc32: int
    facts: FileFacts | None

    def file_in(self, entry: Path) -> LocalFile:
        return LocalFile(str(entry / self.sha256), self.sha256)


def download(location: str) -> LocalFile:
    """Return a copy of a file on the web or in an object store. An earlier one serves if it is up to date."""
    with _locked_entry(package.digest(location)) as entry:
        record = _sound_record(entry)
        try:
            facts = _facts_of(location)
        except UsageError:
            raise
        except BuildError, OSError:
            if not record:
                raise
            notify(f"{location} cannot be reached, so the copy from an earlier download is used.")
            return record.file_in(entry)
        if record and facts and facts.stamp and facts == record.facts:
            return record.file_in(entry)
        size = f" ({facts.size / 1e6:,.1f} MB)" if facts else ""
        notify(f"Downloading {location}{size} to {entry.parent}.")
        return _copy_into(entry, location, facts).file_in(entry)


def copy_with_hash(location: str, sha256: str) -> LocalFile | None:
    """Return this machine's copy of a file whose hash is known, or None if the location has other content."""
    with _locked_entry(sha256) as entry:
        record = _sound_record(entry)
        if not record or record.sha256 != sha256:
            record = _copy_into(entry, location, facts=None)
        return record.file_in(entry) if record.sha256 == sha256 else None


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
        is_sound = checksum_of(Folder(str(entry)), record.sha256) == record.crc32
    except OSError, msgspec.DecodeError:
        return None
    return record if is_sound else None


def _copy_into(entry: Path, location: str, facts: FileFacts | None) -> _Record:
    """Copy a file in place of any earlier version. A process that has mapped that one can still read it."""
    _delete_idle_entries(entry.parent)
    folder = Folder(str(entry))
    folder.delete_drafts()
    digest = hashlib.sha256()
    with open_location(location) as source, folder.create(_PARTIAL) as target:
        writer = ChecksumWriter(target)
        while block := source.read(_BLOCK_BYTES):
            digest.update(block)
            writer.write(block)
    record = _Record(digest.hexdigest(), writer.checksum, facts)
    (entry / _PARTIAL).replace(entry / record.sha256)
    folder.write(_RECORD, msgspec.json.encode(record))
    folder.delete_each(set(folder.names()) - {record.sha256, _RECORD, _LOCK})
    return record


@contextlib.contextmanager
def _locked_entry(key: str) -> Iterator[Path]:
    """Give the folder for one file. Other processes that want the same file wait meanwhile."""
    entry = _root() / key
    entry.mkdir(exist_ok=True)
    # The folder's time says when it was last used.
    os.utime(entry)
    with open(entry / _LOCK, "ab") as lock:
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
