"""Folders on a local disk, S3, GCS or HDFS. A file appears whole or not at all."""

import contextlib
import dataclasses
import functools
import io
import json
import os
import re
import shutil
import tempfile
import urllib.parse
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

from .errors import UsageError

STORES = ("s3", "gs", "hdfs")
# Each read of an object store is a request, so they are few and large.
_READ_BYTES = 16 * 2**20
_DRAFT = re.compile(r"\..+\.[0-9a-f]{32}\.draft")


class FileFacts(NamedTuple):
    size: int
    # Changes whenever the content may have.
    stamp: str


def scheme_of(location: str) -> str:
    """Empty for a local path."""
    match = re.match(r"([A-Za-z][A-Za-z0-9]+)://", location)
    return match[1].lower() if match else ""


def absolute(location: str | os.PathLike[str], folder: str | os.PathLike[str] = "") -> str:
    """A URL stays as it is."""
    location = os.fspath(location)
    return (
        location
        if scheme_of(location)
        else os.path.abspath(os.path.join(folder, os.path.expanduser(location)))
    )


def check_url(url: str, schemes: tuple[str, ...]) -> None:
    """A location goes into the manifest and the logs, so it must hold no credential."""
    scheme, _, rest = url.partition("://")
    host = rest.partition("/")[0]
    if scheme not in schemes:
        raise UsageError(f"{scheme}:// cannot be used here. Give a local path or {', '.join(schemes)}.")
    if "@" in host or ("?" in rest and ("=" in rest or scheme not in STORES)):
        raise UsageError(
            f"A {scheme}:// location may hold no user, password or query, since it is written to the "
            "manifest. Workers take their credentials from their environment."
        )
    if not host and scheme != "hdfs":
        raise UsageError(f"{url} names no host or bucket.")


def folder_at(location: str | os.PathLike[str]) -> Folder:
    location = os.fspath(location)
    if not scheme_of(location):
        return Folder(absolute(location))
    check_url(location, STORES)
    return RemoteFolder(location.rstrip("/"))


@dataclasses.dataclass(frozen=True)
class Folder:
    location: str
    is_local = True

    def __truediv__(self, name: str) -> Folder:
        return type(self)(f"{self.location}/{name}")

    def __str__(self) -> str:
        return self.location

    def open(self, name: str, streaming: bool = True) -> BinaryIO:
        return open(Path(self.location, name), "rb")

    @contextlib.contextmanager
    def create(self, name: str, durable: bool = False) -> Iterator[BinaryIO]:
        """Writes under another name and then renames. A durable file also survives a power cut."""
        path = Path(self.location, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.draft")
        try:
            with open(draft, "wb") as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def write(self, name: str, data: bytes, durable: bool = False) -> None:
        with self.create(name, durable) as file:
            file.write(data)

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.read()

    def read_json(self, name: str) -> Any:
        """None if the file is missing or is no JSON."""
        try:
            return json.loads(self.read(name))
        except FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError:
            return None

    def size(self, name: str) -> int | None:
        try:
            return Path(self.location, name).stat().st_size
        except FileNotFoundError, NotADirectoryError:
            return None

    def names(self) -> list[str]:
        try:
            return sorted(os.listdir(self.location))
        except FileNotFoundError:
            return []

    def move(self, name: str, target: Folder) -> None:
        path = Path(target.location, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        Path(self.location, name).replace(path)

    def delete(self, name: str) -> None:
        Path(self.location, name).unlink(missing_ok=True)

    def delete_drafts(self) -> None:
        """What a killed writer left."""
        for name in filter(_DRAFT.fullmatch, self.names()):
            self.delete(name)

    def delete_all(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self.location)

    def delete_if_empty(self) -> None:
        with contextlib.suppress(OSError):
            os.rmdir(self.location)


class RemoteFolder(Folder):
    is_local = False

    def _locate(self, name: str = "") -> tuple[Any, str]:
        scheme, _, rest = self.location.partition("://")
        host, _, path = rest.partition("/")
        parts = ["" if scheme == "hdfs" else host, *filter(None, (path, name))]
        return _filesystem(scheme, host), "/".join(parts)

    def open(self, name: str, streaming: bool = True) -> BinaryIO:
        filesystem, path = self._locate(name)
        file = filesystem.open_input_file(path)
        return cast(
            BinaryIO, io.BufferedReader(file, min(_READ_BYTES if streaming else 2**16, file.size() + 1))
        )

    @contextlib.contextmanager
    def create(self, name: str, durable: bool = False) -> Iterator[BinaryIO]:
        # An upload cannot be called off, and closing it publishes it. So it starts when all is written.
        filesystem, path = self._locate(name)
        with tempfile.TemporaryFile() as spool:
            yield spool
            spool.seek(0)
            with filesystem.open_output_stream(path, compression=None) as upload:
                shutil.copyfileobj(spool, upload, 2**22)

    def facts(self, name: str) -> FileFacts | None:
        filesystem, path = self._locate(name)
        info = filesystem.get_file_info(path)
        return _facts(info) if info.is_file else None

    def size(self, name: str) -> int | None:
        facts = self.facts(name)
        return facts.size if facts else None

    def _list(self, recursive: bool) -> dict[str, Any]:
        from pyarrow.fs import FileSelector

        filesystem, path = self._locate()
        found = filesystem.get_file_info(FileSelector(path, allow_not_found=True, recursive=recursive))
        return {info.path.removeprefix(path).strip("/"): info for info in found}

    def names(self) -> list[str]:
        return sorted(self._list(recursive=False))

    def files(self, recursive: bool = True) -> dict[str, FileFacts]:
        """By their paths below this folder."""
        return {name: _facts(info) for name, info in self._list(recursive).items() if info.is_file}

    def delete(self, name: str) -> None:
        filesystem, path = self._locate(name)
        with contextlib.suppress(FileNotFoundError):
            filesystem.delete_file(path)

    def delete_all(self) -> None:
        filesystem, path = self._locate()
        if self.names():
            filesystem.delete_dir(path)

    def delete_if_empty(self) -> None:
        """Arrow leaves an empty object for a folder that it has emptied. The bucket itself must stay."""
        filesystem, path = self._locate()
        if "/" in path and not self.names():
            with contextlib.suppress(OSError):
                filesystem.delete_dir(path)


def _facts(info: Any) -> FileFacts:
    # A listing may give finer times than a look at one object.
    return FileFacts(info.size, str((info.mtime_ns or 0) // 10**9))


@functools.cache
def _filesystem(scheme: str, host: str) -> Any:
    from pyarrow import fs

    if scheme == "gs":
        return fs.GcsFileSystem()
    if scheme == "hdfs":
        name_node = urllib.parse.urlsplit(f"//{host}")
        return fs.HadoopFileSystem(name_node.hostname or "default", name_node.port or 0)
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    return fs.S3FileSystem(
        endpoint_override=endpoint,
        region=None if endpoint else fs.resolve_s3_region(host),
        retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=8),
        # A small object then takes one request, and not three.
        allow_delayed_open=True,
    )
