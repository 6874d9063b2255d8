"""Loads Beam quickly, and keeps its log off the screen."""

import contextlib
import gc
import logging
import sys
from collections.abc import Iterator

_LEFT_OUT: list[str] = []


@contextlib.contextmanager
def quiet_beam() -> Iterator[None]:
    """Loads Beam. Its log then goes nowhere, unless the caller has set up logging."""
    silence = logging.NullHandler()
    logging.root.addHandler(silence)
    try:
        _import_beam()
        yield
    finally:
        logging.root.removeHandler(silence)


def do_without_beams_connectors() -> None:
    """Halves the time that Beam takes to load. Only for a process of our own: they stay missing."""
    _LEFT_OUT.extend(
        ("pandas", "pymongo", "boto3", "apitools", "google.cloud", "google.auth", "google.api_core")
    )


def _import_beam() -> None:
    hidden = [name for name in _LEFT_OUT if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    # Importing Beam makes many objects and no garbage.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        import apache_beam  # noqa: F401
    finally:
        for name in hidden:
            del sys.modules[name]
        if was_collecting:
            gc.enable()
