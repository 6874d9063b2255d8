"""The base of readers that fetch their bytes by position."""

import io


class SeekableReader(io.RawIOBase):
    """Keeps a position in a file of known size. A subclass adds `readinto`, which reads from there."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self.position, io.SEEK_END: self.size}
        self.position = origins[whence] + offset
        return self.position
