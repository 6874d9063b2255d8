"""A pool of worker processes in which the first failure stops all of them at once.

The standard pools import the user's script again in each worker, and cannot stop a running call.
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
from typing import Any, Self

from ..build.job import Job
from ..errors import BuildError
from ..progress import Advance
from .tuning import WORKER_ENVIRONMENT


class _Worker:
    def __init__(self) -> None:
        (their_calls, calls), (answers, their_answers) = os.pipe(), os.pipe()
        start = (
            f"import sys; sys.path[:] = {[str(path) for path in sys.path]!r}; "
            f"from {__package__}.worker import serve; serve({their_calls}, {their_answers})"
        )
        self.process = subprocess.Popen(
            [sys.executable, "-c", start],
            stdin=subprocess.PIPE,
            pass_fds=(their_calls, their_answers),
            env=os.environ | WORKER_ENVIRONMENT,
            # Out of reach of the terminal's Ctrl-C, which is the parent's to handle.
            process_group=0,
        )
        os.close(their_calls)
        os.close(their_answers)
        self.calls, self.answers = Connection(calls, readable=False), Connection(answers, writable=False)

    def death(self) -> BuildError:
        status = self.process.wait()
        how = f"by signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"with status {status}"
        hint = " If memory ran out, use fewer --workers." if status == -signal.SIGKILL else ""
        return BuildError(f"A worker was ended {how}.{hint} Run the same command to resume.")


class Pool:
    def __init__(self, size: int, job: Job, on_advance: Callable[[Advance], None]) -> None:
        self.size = size
        self.job = job
        self.on_advance = on_advance
        self.failure: BaseException | None = None
        self._calls: queue.SimpleQueue[tuple[Future[Any], Callable[..., Any], tuple[object, ...]] | None] = (
            queue.SimpleQueue()
        )
        self._lock = threading.Lock()
        self._unanswered: set[Future[Any]] = set()
        self._workers = [_Worker() for _ in range(size)]
        self._threads = [threading.Thread(target=self._feed, args=(w,), daemon=True) for w in self._workers]
        for thread in self._threads:
            thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(BuildError("The build was stopped."))
        for worker, thread in zip(self._workers, self._threads, strict=True):
            with worker.process, worker.calls, worker.answers:
                thread.join()

    def submit(self, function: Callable[..., Any], *arguments: object) -> Future[Any]:
        """Call a function in a worker. It gets the job as its first argument."""
        future: Future[Any] = Future()
        with self._lock:
            if self.failure:
                raise self.failure
            self._unanswered.add(future)
        self._calls.put((future, function, arguments))
        return future

    def _feed(self, worker: _Worker) -> None:
        try:
            self._ask(worker, self.job)
            while not self.failure:
                try:
                    call = self._calls.get(timeout=0.5)
                except queue.Empty:
                    if worker.process.poll() is not None:
                        raise worker.death() from None
                else:
                    if call:
                        self._answer(call[0], self._ask(worker, call[1:]))
        except BaseException as error:
            self.stop(error)

    def _ask(self, worker: _Worker, call: object) -> object:
        try:
            worker.calls.send(call)
            while isinstance(answer := worker.answers.recv(), Advance):
                self.on_advance(answer)
        except EOFError, OSError:
            worker.process.kill()
            raise worker.death() from None
        if isinstance(answer, BaseException):
            raise answer
        return answer

    def _answer(self, future: Future[Any], answer: object) -> None:
        with self._lock:
            if future in self._unanswered:
                self._unanswered.remove(future)
                future.set_result(answer)

    def stop(self, error: BaseException) -> None:
        """Kills the workers, and fails every call with the first error that was given."""
        with self._lock:
            self.failure = self.failure or error
            for worker in self._workers:
                worker.process.kill()
                self._calls.put(None)
            while self._unanswered:
                self._unanswered.pop().set_exception(self.failure)
