"""Sends HTTP requests, and tries again when a server is busy or a connection fails.

urllib3 runs the loop. `RetryPolicy` adds the rules that the options of `urllib3.Retry` cannot express.
"""

import functools
import random
import time
import urllib.parse
import urllib.request
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, Self

import urllib3
from urllib3.exceptions import HTTPError, InvalidHeader, MaxRetryError, ProtocolError
from urllib3.util.retry import RequestHistory

from .. import package
from ..errors import BuildError

# Common Crawl asks for a second between tries.
MIN_WAIT_SECONDS = 1
MAX_WAIT_SECONDS = 60
MAX_RETRY_AFTER_SECONDS = 3600
# This many tries may fail in a row, without one new byte. Their waits add up to several minutes.
MAX_TRIES = 20
# A server that has never answered may be a mistyped name, which the user should hear of soon.
MAX_TRIES_UNANSWERED = 3
MAX_REDIRECTS = 5
# 403 is not among these. Common Crawl sends it to a client that it has blocked, which must then stop.
_BUSY_STATUSES = (408, 429, 500, 502, 503, 504)
_TIMEOUT = urllib3.Timeout(connect=20, read=60)
_KEPT_CONNECTIONS = 16


class _OutOfTriesError(MaxRetryError):
    """urllib3's error, with what our message needs."""

    failures: int
    cause: str


class RetryPolicy(urllib3.Retry):
    """Says how often to try and how long to wait. Like its base class, it is replaced after each try."""

    @property
    def failures(self) -> int:
        return sum(bool(attempt.error) or attempt.status in _BUSY_STATUSES for attempt in self.history)

    @property
    def was_answered(self) -> bool:
        # A reset, too, comes from a server that is there.
        return any(attempt.status or isinstance(attempt.error, ProtocolError) for attempt in self.history)

    def is_exhausted(self) -> bool:
        max_tries = MAX_TRIES if self.was_answered else MAX_TRIES_UNANSWERED
        return self.failures >= max_tries or super().is_exhausted()

    def get_backoff_time(self) -> float:
        """Return a random wait whose limit doubles with each failure. urllib3's first wait would be zero."""
        longest = min(MAX_WAIT_SECONDS, MIN_WAIT_SECONDS * 2**self.failures)
        return random.uniform(MIN_WAIT_SECONDS, longest)

    def parse_retry_after(self, retry_after: str) -> float:
        try:
            return super().parse_retry_after(retry_after)
        except InvalidHeader:
            return 0

    def sleep(self, response: urllib3.BaseHTTPResponse | None = None) -> None:
        """Wait before the next try. `Retry-After` may lengthen the wait, and never shortens it."""
        retry_after = self.get_retry_after(response) if response else None
        time.sleep(max(retry_after or 0, self.get_backoff_time()))

    def increment(self, *args: Any, **kwargs: Any) -> Self:
        try:
            return super().increment(*args, **kwargs)
        except MaxRetryError as error:
            out_of_tries = _OutOfTriesError(error.pool, error.url, error.reason)
            out_of_tries.failures = self.failures + 1
            response = kwargs.get("response")
            is_busy = response is not None and response.status in _BUSY_STATUSES
            out_of_tries.cause = f"HTTP {kwargs['response'].status}" if is_busy else str(error.reason)
            raise out_of_tries from error


_FIRST_TRY = RetryPolicy(total=None, status_forcelist=_BUSY_STATUSES, retry_after_max=MAX_RETRY_AFTER_SECONDS)
_AFTER_A_SUCCESS = _FIRST_TRY.new(history=(RequestHistory("GET", None, None, HTTPStatus.OK, None),))


class Requester:
    """Sends the requests for one URL. Failed requests and broken transfers count towards one limit."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._policy = _FIRST_TRY

    def request(self, method: str, headers: Mapping[str, str] | None = None) -> urllib3.BaseHTTPResponse:
        """Return the first response that is no request to come back later. Its body is still unread."""
        parts = urllib.parse.urlsplit(self.url)
        usual_headers = {
            "User-Agent": f"c4forge/{package.version()} (builds the C4 corpus)",
            "Accept-Encoding": "identity",
        }
        try:
            response = _connection_pools(parts.scheme, parts.netloc).request(
                method,
                self.url,
                headers={**usual_headers, **(headers or {})},
                preload_content=False,
                decode_content=False,
                retries=self._policy.new(redirect=MAX_REDIRECTS),
                timeout=_TIMEOUT,
            )
        except HTTPError as error:
            raise self._build_error(error) from None
        assert isinstance(response.retries, RetryPolicy)
        answer = RequestHistory(method, self.url, None, response.status, None)
        self._policy = response.retries.new(history=(*response.retries.history, answer))
        return response

    def wait_after_broken_transfer(self, cause: str) -> None:
        """Count a failure that came after the headers, which urllib3 does not retry, and wait."""
        try:
            self._policy = self._policy.increment("GET", self.url, error=ProtocolError(cause))
        except HTTPError as error:
            raise self._build_error(error) from None
        self._policy.sleep()

    def note_progress(self) -> None:
        """Forget the failures so far, since new bytes have arrived."""
        self._policy = _AFTER_A_SUCCESS

    def _build_error(self, error: HTTPError) -> BuildError:
        if not isinstance(error, _OutOfTriesError):
            problem = f"cannot be requested ({error})"
        elif error.failures == 1:
            problem = f"failed ({error.cause})"
        else:
            problem = f"failed {error.failures} times in a row ({error.cause})"
        return BuildError(f"{self.url} {problem}. Run the same command to resume.")


@functools.cache
def _connection_pools(scheme: str, host: str) -> urllib3.PoolManager:
    """Return the pools for a host. They go through the proxy that the environment names for it, if any."""
    proxy = None if urllib.request.proxy_bypass(host) else urllib.request.getproxies().get(scheme)
    if proxy:
        return urllib3.ProxyManager(proxy, maxsize=_KEPT_CONNECTIONS)
    return urllib3.PoolManager(maxsize=_KEPT_CONNECTIONS)
