"""Files on a web server, read as a stream that outlasts busy servers and broken connections."""

import contextlib
import functools
import io
import random
import re
import time
import urllib.parse
import urllib.request
from collections.abc import Mapping
from typing import Any, BinaryIO, cast

import urllib3

from .. import package
from ..errors import BuildError, UsageError
from .folder import FileFacts

# Common Crawl asks for a second between tries.
MIN_WAIT, MAX_WAIT = 1.0, 60.0
MAX_RETRY_AFTER = 3600.0
# In a row, without one new byte. The waits add up to about ten minutes.
MAX_TRIES = 20
MAX_TRIES_UNANSWERED = 3
_BUSY = {408, 429, 500, 502, 503, 504}
_REFUSALS = {401: "it needs a login", 403: "access is refused", 404: "there is no such file"}
_TIMEOUT = urllib3.Timeout(connect=20, read=60)
_ONLY_REDIRECTS = urllib3.Retry(None, 0, 0, redirect=5, other=0, respect_retry_after_header=False)


@functools.cache
def _client(scheme: str, host: str) -> urllib3.PoolManager:
    proxy = None if urllib.request.proxy_bypass(host) else urllib.request.getproxies().get(scheme)
    return urllib3.ProxyManager(proxy, maxsize=16) if proxy else urllib3.PoolManager(maxsize=16)


class _Patience:
    """Counts the failures in a row for one URL, and waits longer after each."""

    def __init__(self, url: str) -> None:
        self.url, self.failures, self.was_answered = url, 0, False

    def request(self, method: str, headers: Mapping[str, str]) -> urllib3.BaseHTTPResponse:
        """The first answer that is not a request to come back later."""
        parts = urllib.parse.urlsplit(self.url)
        ours = {
            "User-Agent": f"c4forge/{package.version()} (builds the C4 corpus)",
            "Accept-Encoding": "identity",
        }
        while True:
            try:
                response = _client(parts.scheme, parts.netloc).request(
                    method,
                    self.url,
                    headers={**ours, **headers},
                    preload_content=False,
                    decode_content=False,
                    retries=_ONLY_REDIRECTS,
                    timeout=_TIMEOUT,
                )
            except urllib3.exceptions.HTTPError as error:
                cause = getattr(error, "reason", None) or error
                # A reset comes from a server that is there. Anything else may be a mistyped name.
                self.was_answered |= isinstance(cause, urllib3.exceptions.ProtocolError)
                self.wait(str(cause))
                continue
            self.was_answered = True
            if response.status not in _BUSY:
                return response
            response.close()
            self.wait(f"HTTP {response.status}", _retry_after(response))

    def wait(self, cause: str, at_least: float = 0) -> None:
        self.failures += 1
        if self.failures >= (MAX_TRIES if self.was_answered else MAX_TRIES_UNANSWERED):
            raise BuildError(
                f"{self.url} failed {self.failures} times in a row ({cause}). Run the same command to resume."
            )
        time.sleep(max(at_least, random.uniform(MIN_WAIT, min(MAX_WAIT, MIN_WAIT * 2**self.failures))))


def _retry_after(response: urllib3.BaseHTTPResponse) -> float:
    with contextlib.suppress(urllib3.exceptions.InvalidHeader):
        return min(_ONLY_REDIRECTS.get_retry_after(response) or 0, MAX_RETRY_AFTER)
    return 0


def _refusal(url: str, status: int) -> UsageError:
    return UsageError(f"Cannot read {url}: {_REFUSALS.get(status, 'the server refuses')} (HTTP {status}).")


def _stamp(response: urllib3.BaseHTTPResponse) -> str:
    return response.headers.get("ETag") or response.headers.get("Last-Modified") or ""


def facts_of(url: str) -> FileFacts | None:
    """None if the server does not tell."""
    response = _Patience(url).request("HEAD", {})
    response.drain_conn()
    if response.status in (405, 501):
        return None
    if response.status != 200:
        raise _refusal(url, response.status)
    length = response.headers.get("Content-Length", "")
    return FileFacts(int(length), _stamp(response)) if length.isdecimal() else None


def open_url(url: str) -> BinaryIO:
    return cast(BinaryIO, io.BufferedReader(_Download(url), 2**21))


class _Download(io.RawIOBase):
    """Reading gives the file's bytes and its true end, or raises. It never ends early."""

    def __init__(self, url: str) -> None:
        self.url, self.patience = url, _Patience(url)
        self.response: urllib3.BaseHTTPResponse | None = None
        self.position = 0
        # Where the open response stands. It lags behind if the server ignored a Range.
        self.received = 0
        self.size: int | None = None
        self.stamp: str | None = None
        self.ended_at: int | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        # Parquet is read from its end, which a server may tell only by reaching it.
        while whence == io.SEEK_END and self.size is None:
            self._receive(2**20)
        position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self.position, io.SEEK_END: self.size or 0}[whence]
        if position != self.position:
            self._hang_up()
        self.position = position
        return position

    def close(self) -> None:
        self._hang_up()
        super().close()

    def readinto(self, buffer: Any) -> int:
        view, filled = memoryview(buffer), 0
        while filled < len(view) and (self.size is None or self.position < self.size):
            data = self._receive(len(view) - filled)
            view[filled : filled + len(data)] = data
            filled += len(data)
        return filled

    def _receive(self, most: int) -> bytes:
        """The next bytes. There may be none, as after a wait."""
        if not self.response:
            self._connect()
            return b""
        behind = self.position - self.received
        try:
            data = self.response.read1(min(behind or most, 2**20))
        except urllib3.exceptions.HTTPError as error:
            self._hang_up()
            self.patience.wait(f"the transfer broke at byte {self.position:,}: {error.args[0]}")
            return b""
        self.received += len(data)
        if not data:
            self._reach_end(self.response)
        if behind or not data:
            return b""
        self.position, self.patience.failures = self.received, 0
        return data

    def _reach_end(self, response: urllib3.BaseHTTPResponse) -> None:
        self._hang_up()
        is_complete = self.received == self.position and self.size is None
        # With no length and no chunks, a closed connection may be the end or a break: ask again.
        if is_complete and (getattr(response, "chunked", False) or self.ended_at == self.position):
            self.size = self.position
        elif not is_complete or self.ended_at == self.position:
            self.patience.wait(f"the transfer ended early, at byte {self.received:,}")
        self.ended_at = self.position

    def _connect(self) -> None:
        response = self.patience.request("GET", {"Range": f"bytes={self.position}-"} if self.position else {})
        self.response, length = response, response.headers.get("Content-Length", "")
        if response.status == 416 and self.size is None:
            self.size = self.position
            return
        if response.status not in (200, 206, 416):
            raise _refusal(self.url, response.status)
        self.received, size = 0, int(length) if length.isdecimal() else None
        if response.status == 206:
            part = re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", response.headers.get("Content-Range", ""))
            if not part or int(part[1]) > self.position:
                raise BuildError(f"{self.url}: the server sent another range than was asked for.")
            self.received, size = int(part[1]), None if part[2] == "*" else int(part[2])
        stamp = _stamp(response)
        differs = (self.stamp and stamp and stamp != self.stamp) or (self.size and size and size != self.size)
        if differs or response.status == 416:
            raise BuildError(f"{self.url} changed while it was read. Run the same command to resume.")
        self.stamp, self.size = self.stamp or stamp, self.size or size

    def _hang_up(self) -> None:
        if self.response:
            self.response.close()
            self.response.release_conn()
        self.response = None
