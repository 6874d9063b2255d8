"""Temporary folders that stand in for a cache which is full or read-only."""

import os
import stat
import tempfile
from pathlib import Path


def spare_folder(kind: str) -> Path:
    return Path(tempfile.gettempdir(), f"c4forge-{kind}-{os.getuid()}")


def is_private(folder: Path) -> bool:
    status = folder.lstat()
    return stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077


def made_private(folder: Path) -> Path:
    """Make the folder. Anyone can make one under that name, and put their own files into it."""
    folder.mkdir(mode=0o700, exist_ok=True)
    if not is_private(folder):
        raise PermissionError(f"{folder} is not this user's alone")
    return folder
