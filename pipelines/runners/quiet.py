"""Loads Beam quickly, and keeps its log off the screen."""

import contextlib
import gc
import logging
import sys
from collections.abc import Iterator

# Beam imports these if they are installed, and does without them otherwise.
_CONNECTORS = ("pandas", "pymongo", "boto3", "apitools", "google.cloud", "google.auth", "google.api_core")
_hidden_from_beam: set[str] = set()


@contextlib.contextmanager
def quiet_beam() -> Iterator[None]:
    """Import Beam. Its log then goes nowhere, unless the caller has set up logging."""
    silence = logging.NullHandler()
    logging.root.addHandler(silence)
    try:
        _import_beam()
        yield
    finally:
        logging.root.removeHandler(silence)


def do_without_beams_connectors() -> None:
    """Halve the time that Beam takes to load.

    Beam's connectors then stay missing, so call this only in a process that runs no pipeline of the user's.
    """
    _hidden_from_beam.update(_CONNECTORS)


def _import_beam() -> None:
    hidden = _hidden_from_beam - sys.modules.keys()
    # Importing a module fails at once if its entry is None.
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
