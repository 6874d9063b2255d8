"""A pool of worker processes in which the first failure stops all of them at once.

The standard library's pools import the user's script again in each worker, and cannot stop a running call.
Those of loky keep running after their parent is killed, and cannot report progress during a call.
"""

import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, Self

from ...build.job import Job
from ...errors import BuildError
from ...progress import Advance
from ..tuning import WORKER_ENVIRONMENT

_SECONDS_BETWEEN_IDLE_CHECKS = 0.5


class _Call(NamedTuple):
    future: Future[Any]
    function: Callable[..., Any]
    arguments: tuple[object, ...]


def start_worker(requests_descriptor: int, answers_descriptor: int) -> subprocess.Popen[bytes]:
    """Start a process that runs `worker.serve` on the ends of two pipes."""
    script = (
        f"import sys; sys.path[:] = {[str(path) for path in sys.path]!r}\n"
        f"from {__package__}.worker import serve\n"
        f"serve({requests_descriptor}, {answers_descriptor})"
    )
    return subprocess.Popen(
        [sys.executable, "-c", script],
        # The worker exits when this pipe closes, which it does however this process ends.
        stdin=subprocess.PIPE,
        pass_fds=(requests_descriptor, answers_descriptor),
        env=os.environ | WORKER_ENVIRONMENT,
        # The terminal's Ctrl-C must reach only the parent.
        process_group=0,
    )


class _Worker:
    """A worker process, and the two pipes to it."""

    def __init__(self, on_advance: Callable[[Advance], None]) -> None:
        self._on_advance = on_advance
        read_requests, write_requests = os.pipe()
        read_answers, write_answers = os.pipe()
        self._process = start_worker(read_requests, write_answers)
        os.close(read_requests)
        os.close(write_answers)
        self._requests = Connection(write_requests, readable=False)
        self._answers = Connection(read_answers, writable=False)

    def ask(self, request: object) -> object:
        """Send a request and return its answer, or raise the worker's error."""
        try:
            self._requests.send(request)
            while isinstance(answer := self._answers.recv(), Advance):
                self._on_advance(answer)
        except EOFError, OSError:
            self.kill()
            raise self._exit_error() from None
        if isinstance(answer, BaseException):
            raise answer
        return answer

    def check_alive(self) -> None:
        if self._process.poll() is not None:
            raise self._exit_error()

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        """Close the pipes, and wait for the process to end."""
        with self._process:
            self._requests.close()
            self._answers.close()

    def _exit_error(self) -> BuildError:
        status = self._process.wait()
        how = f"by signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"with status {status}"
        hint = " If memory ran out, use fewer --workers." if status == -signal.SIGKILL else ""
        return BuildError(f"A worker was ended {how}.{hint} Run the same command to resume.")


class Pool:
    """Each worker has a thread here, which takes calls from one queue and waits for their answers."""

    def __init__(self, size: int, job: Job, on_advance: Callable[[Advance], None]) -> None:
        self.size = size
        # The first error. Once there is one, the pool is stopped for good.
        self.failure: BaseException | None = None
        self._job = job
        self._lock = threading.Lock()
        # None wakes a thread, so that it sees the failure.
        self._calls: queue.SimpleQueue[_Call | None] = queue.SimpleQueue()
        self._unanswered: set[Future[Any]] = set()
        self._workers = [_Worker(on_advance) for _ in range(size)]
        self._threads = [
            threading.Thread(target=self._feed, args=(worker,), daemon=True) for worker in self._workers
        ]
        for thread in self._threads:
            thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(BuildError("The build was stopped."))
        for worker, thread in zip(self._workers, self._threads, strict=True):
            thread.join()
            worker.close()

    def submit(self, function: Callable[..., Any], *arguments: object) -> Future[Any]:
        """Call a function in a worker. It gets the job as its first argument."""
        future: Future[Any] = Future()
        with self._lock:
            if self.failure:
                raise self.failure
            self._unanswered.add(future)
        self._calls.put(_Call(future, function, arguments))
        return future

    def stop(self, error: BaseException) -> None:
        """Kill the workers, and fail every open call with the first error that was given."""
        with self._lock:
            self.failure = self.failure or error
            for worker in self._workers:
                worker.kill()
                self._calls.put(None)
            while self._unanswered:
                self._unanswered.pop().set_exception(self.failure)

    def _feed(self, worker: _Worker) -> None:
        """Send the worker the job, and then one call after another until the pool stops."""
        try:
            worker.ask(self._job)
            while not self.failure:
                if call := self._next_call():
                    self._set_result(call.future, worker.ask((call.function, call.arguments)))
                else:
                    worker.check_alive()
        except BaseException as error:
            self.stop(error)

    def _next_call(self) -> _Call | None:
        try:
            return self._calls.get(timeout=_SECONDS_BETWEEN_IDLE_CHECKS)
        except queue.Empty:
            return None

    def _set_result(self, future: Future[Any], result: object) -> None:
        with self._lock:
            # `stop` may have failed the call meanwhile.
            if future in self._unanswered:
                self._unanswered.remove(future)
                future.set_result(result)
