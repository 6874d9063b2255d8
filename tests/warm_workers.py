"""Forks the workers of a local build from a process that has already loaded the code and the kernels.

A new worker needs seconds to load them, and most tests give it milliseconds of work. A forked one is still a
process of its own that serves one build. Builds that tests start as commands get new workers.
"""

import contextlib
import os
import pickle
import select
import signal
import socket
import subprocess
import sys
import threading
from typing import NamedTuple

from c4forge.pipelines.runners.tuning import WORKER_ENVIRONMENT

# These take effect while code or kernels are loaded, so a test that changes one needs a new process.
_LOADING_VARIABLES = ("C4FORGE_CACHE", "XDG_CACHE_HOME", "HOME", "NUMBA_", "PYTHON", "LANG", "LC_", "TZ")
_MAX_REQUEST_BYTES = 2**17
_NUMBER_BYTES = 4


class _Descriptors(NamedTuple):
    """What a forked worker is given. The first three become its standard streams."""

    input: int
    output: int
    errors: int
    requests: int
    answers: int
    # Carries the worker's process id, and later its exit status.
    news: int


def _loading_environment():
    return {name: value for name, value in os.environ.items() if name.startswith(_LOADING_VARIABLES)}


class WarmWorkers(contextlib.ExitStack):
    """Its `start_worker` stands in for the pool's."""

    def __init__(self, start_new_worker):
        super().__init__()
        self._start_new_worker = start_new_worker
        self._environment = _loading_environment()
        self._server = None
        self._lock = threading.Lock()

    def start_worker(self, requests, answers):
        if _loading_environment() != self._environment:
            return self._start_new_worker(requests, answers)
        with self._lock:
            self._server = self._server or self._start_server()
            return _ForkedWorker(self._server, requests, answers)

    def _start_server(self):
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _MAX_REQUEST_BYTES)
        theirs.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _MAX_REQUEST_BYTES)
        with theirs:
            # -P keeps the folder of the tests off the server's path.
            server = subprocess.Popen(
                [sys.executable, "-P", __file__, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env=os.environ | WORKER_ENVIRONMENT,
                cwd="/",
                process_group=0,
            )
        self.enter_context(server)
        return self.enter_context(ours)


class _ForkedWorker:
    """Has the methods of `subprocess.Popen` that the pool calls."""

    def __init__(self, server, requests, answers):
        read_input, self._input = os.pipe()
        self._news, write_news = os.pipe()
        self._status = None
        self._lock = threading.Lock()
        request = pickle.dumps((os.environ | WORKER_ENVIRONMENT, os.getcwd(), list(map(str, sys.path))))
        socket.send_fds(server, [request], _Descriptors(read_input, 1, 2, requests, answers, write_news))
        os.close(read_input)
        os.close(write_news)
        self._pid = self._read_number()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self._input)
        self.wait()
        os.close(self._news)

    def poll(self):
        if self._status is None and select.select([self._news], [], [], 0)[0]:
            self.wait()
        return self._status

    def wait(self):
        with self._lock:
            if self._status is None:
                self._status = self._read_number()
        return self._status

    def kill(self):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)

    def _read_number(self):
        number = os.read(self._news, _NUMBER_BYTES)
        assert number, "The server of warm workers has failed."
        return int.from_bytes(number, signed=True)


def _serve_forks(client):
    """Load what workers need, and then fork one for each request, until the standard input closes."""
    from c4forge.pipelines import load_recipe
    from c4forge.pipelines.build.in_process import warm_up

    warm_up(load_recipe("tfds-en"), load_recipe("c4-plus", min_long_lines=1))
    # The system then reaps the children.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([client, sys.stdin], [], [])[0]:
        request, descriptors, *_ = socket.recv_fds(client, _MAX_REQUEST_BYTES, len(_Descriptors._fields))
        if not os.fork():
            try:
                _watch_a_worker(_Descriptors(*descriptors), *pickle.loads(request))
            finally:
                os._exit(1)
        for descriptor in descriptors:
            os.close(descriptor)


def _watch_a_worker(given, environment, folder, module_path):
    """Fork a worker, and report its process id and its exit status."""
    from c4forge.pipelines.runners.local.worker import serve

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if worker := os.fork():
        # The pool learns of a worker's death from its closed pipes, so no copy may stay open.
        os.close(given.requests)
        os.close(given.answers)
        os.write(given.news, worker.to_bytes(_NUMBER_BYTES))
        status = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
        os.write(given.news, status.to_bytes(_NUMBER_BYTES, signed=True))
        return
    for stream, descriptor in enumerate([given.input, given.output, given.errors]):
        os.dup2(descriptor, stream)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    sys.path[:] = module_path
    try:
        serve(given.requests, given.answers)
    except SystemExit as request:
        os._exit(request.code)


if __name__ == "__main__":
    _serve_forks(socket.socket(fileno=int(sys.argv[1])))
