"""Reads a WACZ file, which is a zip of WARC files and their indexes, as one archive."""

import bisect
import io
import itertools
import re
import struct
import zipfile
from typing import Any, BinaryIO, cast

from ..errors import UsageError
from ..storage.seekable import SeekableReader

ZIP_MAGIC = b"PK\x03\x04"
_ARCHIVE = re.compile(r"archive/.+\.warc(\.gz)?")
# A member's own header ends with the lengths of two more fields, which come before its content.
_MEMBER_HEADER = struct.Struct("<26xHH")
_ENCRYPTED_FLAG = 1


def open_wacz(file: BinaryIO, location: str) -> BinaryIO:
    """Return the zip's WARC files as one file, in order of their names."""
    refusal = f"{location} is a zip or WACZ file that cannot be read in place"
    try:
        members = sorted(zipfile.ZipFile(file).infolist(), key=lambda member: member.filename)
        archives = [member for member in members if _ARCHIVE.fullmatch(member.filename)]
        stretches = [_stretch_of(member, file) for member in archives]
    except zipfile.BadZipFile, struct.error, ValueError, NotImplementedError:
        raise UsageError(f"{refusal}: it is cut off or corrupt. Download it again.") from None
    # The format advises against compressing them again, and one reader needs them all alike.
    is_stored = all(member.compress_type == zipfile.ZIP_STORED for member in archives)
    is_encrypted = any(member.flag_bits & _ENCRYPTED_FLAG for member in archives)
    endings = {member.filename.rpartition(".")[2] for member in archives}
    if not is_stored or is_encrypted or len(endings) != 1:
        raise UsageError(f"{refusal}. Unpack it, and name the files in it.")
    return cast(BinaryIO, io.BufferedReader(_Joined(file, stretches)))


def _stretch_of(member: zipfile.ZipInfo, file: BinaryIO) -> range:
    """Return the offsets in the zip file at which a member's content lies."""
    file.seek(member.header_offset)
    name_length, extra_length = _MEMBER_HEADER.unpack(file.read(_MEMBER_HEADER.size))
    start = member.header_offset + _MEMBER_HEADER.size + name_length + extra_length
    return range(start, start + member.compress_size)


class _Joined(SeekableReader):
    """Reads some stretches of a file as if they followed one another."""

    def __init__(self, file: BinaryIO, stretches: list[range]) -> None:
        self.file = file
        self.stretches = stretches
        self.ends = list(itertools.accumulate(stretch.stop - stretch.start for stretch in stretches))
        super().__init__(size=self.ends[-1])

    def readinto(self, buffer: Any) -> int:
        number = bisect.bisect_right(self.ends, self.position)
        if number == len(self.stretches):
            return 0
        remaining = self.ends[number] - self.position
        self.file.seek(self.stretches[number].stop - remaining)
        data = self.file.read(min(len(buffer), remaining))
        memoryview(buffer)[: len(data)] = data
        self.position += len(data)
        return len(data)
