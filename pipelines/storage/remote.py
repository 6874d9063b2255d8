"""A folder on S3, GCS or HDFS, through Arrow's clients."""

import contextlib
import datetime
import functools
import io
import os
import shutil
import tempfile
import urllib.parse
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, BinaryIO, cast

from .folder import FileFacts, Folder, draft_path
from .locations import scheme_of
from .seekable import SeekableReader

# Each read of an object store is a request, so they are few and large.
_STREAMING_BYTES = 16 * 2**20
_LOOKUP_BYTES = 2**16
_DELETES_AT_ONCE = 32
# By default the client tries again for 15 minutes without a word. A failed build resumes, so it may fail.
GCS_RETRY_SECONDS = 60


class RemoteFolder(Folder):
    is_local = False

    def _locate(self, name: str = "") -> tuple[Any, str]:
        """Return Arrow's file system, and the path of a file as that spells it."""
        scheme, _, rest = self.location.partition("://")
        host, _, path = rest.partition("/")
        parts = ["" if scheme == "hdfs" else host, *filter(None, (path, name))]
        return _filesystem(scheme, host), "/".join(parts)

    def open(self, name: str, streaming: bool = True) -> BinaryIO:
        filesystem, path = self._locate(name)
        file = _RangeReader(filesystem.open_input_file(path))
        buffer_size = min(_STREAMING_BYTES if streaming else _LOOKUP_BYTES, file.size + 1)
        return cast(BinaryIO, io.BufferedReader(file, buffer_size))

    @contextlib.contextmanager
    def create(self, name: str, durable: bool = False) -> Iterator[BinaryIO]:
        # An upload cannot be called off, and closing it publishes it. So it starts when all is written.
        filesystem, path = self._locate(name)
        # An object appears when it is whole. HDFS shows a file from its first byte, but can rename it.
        target = draft_path(path) if scheme_of(self.location) == "hdfs" else path
        with tempfile.TemporaryFile() as spool:
            yield spool
            spool.seek(0)
            with filesystem.open_output_stream(target, compression=None) as upload:
                shutil.copyfileobj(spool, upload, 2**22)
        if target != path:
            filesystem.move(target, path)

    def facts(self, name: str) -> FileFacts | None:
        filesystem, path = self._locate(name)
        info = filesystem.get_file_info(path)
        return _facts(info) if info.is_file else None

    def size(self, name: str) -> int | None:
        facts = self.facts(name)
        return facts.size if facts else None

    def files(self, recursive: bool = True) -> dict[str, FileFacts]:
        """Return the files by their paths below this folder."""
        from pyarrow.fs import FileSelector

        filesystem, path = self._locate()
        found = filesystem.get_file_info(FileSelector(path, allow_not_found=True, recursive=recursive))
        return {info.path.removeprefix(path).strip("/"): _facts(info) for info in found if info.is_file}

    def names(self) -> list[str]:
        return sorted(self.files(recursive=False))

    def paths(self) -> list[str]:
        return sorted(self.files())

    def delete(self, name: str) -> None:
        filesystem, path = self._locate(name)
        with contextlib.suppress(FileNotFoundError):
            filesystem.delete_file(path)

    def delete_each(self, names: Iterable[str]) -> None:
        with ThreadPoolExecutor(_DELETES_AT_ONCE) as threads:
            list(threads.map(self.delete, names, buffersize=4 * _DELETES_AT_ONCE))

    def delete_if_empty(self) -> None:
        """Do nothing. Arrow can only delete a folder with all in it, and a file may arrive at any time."""

    def delete_empty_folders(self) -> None:
        """Delete this folder if it holds no file. Only call this where nobody else may write.

        On S3, Arrow leaves an empty object for each folder that it has deleted a file from.
        """
        filesystem, path = self._locate()
        if scheme_of(self.location) != "gs" and not self.files():
            with contextlib.suppress(OSError):
                filesystem.delete_dir(path)


class _RangeReader(SeekableReader):
    """Reads a remote file by ranges. Arrow's own seeking fails on GCS at the end, where Parquet starts."""

    def __init__(self, file: Any) -> None:
        super().__init__(file.size())
        self.file = file

    def readinto(self, buffer: Any) -> int:
        data = self._read(len(buffer))
        memoryview(buffer)[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return self._read(self.size)

    def _read(self, most: int) -> bytes:
        wanted = min(most, self.size - self.position)
        data: bytes = self.file.read_at(wanted, self.position) if wanted > 0 else b""
        self.position += len(data)
        return data

    def close(self) -> None:
        self.file.close()
        super().close()


def _facts(info: Any) -> FileFacts:
    # A listing may give finer times than a look at one object.
    return FileFacts(info.size, str((info.mtime_ns or 0) // 10**9))


@functools.cache
def _filesystem(scheme: str, host: str) -> Any:
    from pyarrow import fs

    if scheme == "gs":
        return fs.GcsFileSystem(retry_time_limit=datetime.timedelta(seconds=GCS_RETRY_SECONDS), **_emulator())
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


def _emulator() -> dict[str, object]:
    """Return the GCS client's options for the emulator that the environment names, if it names one."""
    if not (address := os.environ.get("STORAGE_EMULATOR_HOST")):
        return {}
    scheme, _, host = address.rpartition("://")
    return {"anonymous": True, "scheme": scheme or "http", "endpoint_override": host.rstrip("/")}
