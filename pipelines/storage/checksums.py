"""Checksums that tell a cached or staged file from one that has been damaged since it was written."""

import io
from typing import Any, BinaryIO

from isal.isal_zlib import crc32

from .folder import Folder


def checksum_of(folder: Folder, name: str) -> int | None:
    """Return the file's CRC-32, or None if there is no such file."""
    checksum = 0
    try:
        with folder.open(name) as file:
            while data := file.read(2**20):
                checksum = crc32(data, checksum)
    except FileNotFoundError, NotADirectoryError:
        return None
    return checksum


class ChecksumWriter(io.RawIOBase):
    """Passes bytes on to a file, and works out their CRC-32 on the way."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.checksum = 0

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.checksum = crc32(data, self.checksum)
        return self.file.write(data)
