"""A process of the local pool. It takes calls from a pipe, and never outlives the process that started it."""

import gc
import importlib
import os
import sys
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection

from .. import progress
from ..errors import BuildError


def serve(calls: int, answers: int) -> None:
    inbox, outbox = Connection(calls, writable=False), Connection(answers, readable=False)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    progress.listener = outbox.send
    try:
        job = _start(inbox)
        outbox.send(None)
        while True:
            function, arguments = inbox.recv()
            outbox.send(_call(function, job, arguments))
    except EOFError, OSError:
        os._exit(0)


def _start(inbox: Connection) -> object:
    """Load the code and the job's steps, while the parent loads Beam. They live as long as the process."""
    gc.disable()
    importlib.import_module("..build.commit", __package__)
    job = inbox.recv()
    gc.freeze()
    gc.enable()
    return job


def _call(function: Callable[..., object], job: object, arguments: tuple[object, ...]) -> object:
    try:
        return function(job, *arguments)
    except (BuildError, OSError, MemoryError) as error:
        return error
    except Exception:
        return RuntimeError(f"A worker failed. This is a fault of c4forge.\n{traceback.format_exc()}")


def _exit_with_parent() -> None:
    """The parent holds our standard input open and writes nothing, so it ends when the parent does."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)
