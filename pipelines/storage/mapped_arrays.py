"""Large arrays that each machine builds once, and that all its processes then map from the same files.

The first process that asks for them builds them in the cache folder, while the others wait. The operating
system then holds one copy in memory, however many workers there are.

    mapped/.lock                  held by the process that builds
    mapped/.partial/              what it has written so far
    mapped/NAME/contents.json     the type and the checksum of each array
    mapped/NAME/ARRAY             its bytes
"""

import contextlib
import fcntl
import mmap
import os
import shutil
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from .. import package
from ..errors import BuildError
from .spare_folders import is_private, made_private, spare_folder

# After each build, the entries that were used longest ago are deleted until the others fit these limits.
MAX_BYTES = 8 * 2**30
MAX_ENTRIES = 32
MAX_IDLE_DAYS = 30
_CONTENTS = "contents.json"

Arrays = dict[str, NDArray[Any]]


class _Stored(msgspec.Struct):
    dtype: str
    crc32: int = 0


class ArrayWriter:
    """Writes one-dimensional arrays piece by piece, so that none need fit into memory."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._contents: dict[str, _Stored] = {}
        # For the builder's temporary files. It is deleted at the end.
        self.scratch = folder / ".scratch"
        self.scratch.mkdir(parents=True)

    def append(self, name: str, values: NDArray[Any]) -> None:
        """Add values to the end of an array. All its pieces must have the same plain type."""
        stored = self._contents.setdefault(name, _Stored(values.dtype.str))
        assert stored.dtype == values.dtype.str
        content = np.ascontiguousarray(values).data
        stored.crc32 = zlib.crc32(content, stored.crc32)
        with open(self._folder / name, "ab") as file:
            file.write(content)

    def finish(self) -> None:
        shutil.rmtree(self.scratch)
        (self._folder / _CONTENTS).write_bytes(msgspec.json.encode(self._contents))


def mapped_arrays(kind: str, version: object, build: Callable[[ArrayWriter], None]) -> Arrays:
    """Return read-only arrays, and call `build` first if this machine does not have them yet.

    `version` is anything that JSON can hold. It must cover all that shapes the arrays, except c4forge's own
    code. `build` must not call this function, since a machine builds one entry at a time.
    """
    name = f"{kind}-{package.digest(version, package.code_digest())}"
    in_cache = package.cache_root() / "mapped"
    if (arrays := _open(in_cache / name)) is not None:
        return arrays
    try:
        # Another process may have found the cache full, and trying again would only fill it once more.
        spare = spare_folder("mapped")
        if spare.exists() and is_private(spare) and (arrays := _open(spare / name)) is not None:
            return arrays
        return _open_or_build(in_cache, name, build)
    except OSError as cache_error:
        try:
            return _open_or_build(made_private(spare_folder("mapped")), name, build)
        except OSError as spare_error:
            raise BuildError(
                f"Cannot write the {kind} to the cache folder ({cache_error}), or to the temporary folder "
                f"({spare_error}). Set C4FORGE_CACHE to a folder with free space."
            ) from None


def _open_or_build(root: Path, name: str, build: Callable[[ArrayWriter], None]) -> Arrays:
    root.mkdir(parents=True, exist_ok=True)
    entry = root / name
    partial = root / ".partial"
    with open(root / ".lock", "ab") as lock:
        # The lock ends with its process, so one that is killed leaves nobody waiting.
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (arrays := _open(entry)) is not None:
            return arrays
        shutil.rmtree(entry, ignore_errors=True)
        shutil.rmtree(partial, ignore_errors=True)
        try:
            writer = ArrayWriter(partial)
            build(writer)
            writer.finish()
            partial.rename(entry)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        arrays = _open(entry)
        if arrays is None:
            raise OSError(f"{entry} cannot be read back")
        _delete_old_entries(root, entry)
        return arrays


def _open(entry: Path) -> Arrays | None:
    """Map an entry's arrays, or return None if it is missing or damaged."""
    arrays = {}
    try:
        contents = msgspec.json.decode((entry / _CONTENTS).read_bytes(), type=dict[str, _Stored])
        for name, stored in contents.items():
            content = map_file(entry / name)
            if zlib.crc32(content) != stored.crc32:
                return None
            arrays[name] = np.frombuffer(content, stored.dtype)
    except OSError, ValueError, TypeError, msgspec.DecodeError:
        return None
    with contextlib.suppress(OSError):
        # The folder's time says when it was last used.
        os.utime(entry)
    return arrays


def map_file(path: Path) -> mmap.mmap | bytes:
    """Map a file for reading. All the processes that do so share one copy in memory."""
    with open(path, "rb") as file:
        is_empty = not os.fstat(file.fileno()).st_size
        return b"" if is_empty else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ, trackfd=False)


def _delete_old_entries(root: Path, newest: Path) -> None:
    """Keep the folder within its limits. A process that has mapped a deleted file can still read it."""
    others = [entry for entry in root.iterdir() if entry.is_dir() and entry != newest]
    others.sort(key=lambda entry: entry.stat().st_mtime, reverse=True)
    size = _size_of(newest)
    for count, entry in enumerate(others, start=2):
        size += _size_of(entry)
        idle_days = (time.time() - entry.stat().st_mtime) / 86400
        if size > MAX_BYTES or count > MAX_ENTRIES or idle_days > MAX_IDLE_DAYS:
            shutil.rmtree(entry, ignore_errors=True)


def _size_of(entry: Path) -> int:
    return sum(file.stat().st_size for file in entry.iterdir())
