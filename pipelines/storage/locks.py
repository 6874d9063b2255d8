"""Keeps two jobs out of one local folder."""

import contextlib
import fcntl
import os
from collections.abc import Iterator

from ..errors import UsageError
from .folder import Folder


@contextlib.contextmanager
def lock(folder: Folder) -> Iterator[None]:
    """Lock a local folder until the block or the process ends. An object store has no locks."""
    if not folder.is_local:
        yield
        return
    try:
        os.makedirs(folder.location, exist_ok=True)
        handle = os.open(folder.location, os.O_RDONLY)
    except OSError as error:
        raise UsageError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"Another build is writing to {folder}. Wait for it to end.") from None
        try:
            yield
        finally:
            folder.delete_if_empty()
    finally:
        os.close(handle)
