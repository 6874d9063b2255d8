"""A marker is written last, after a piece of work's files. It holds their checksums and the result."""

import contextlib
import json
from collections.abc import Iterator
from typing import BinaryIO, cast

import msgspec

from .. import package
from ..storage import Folder
from ..storage.checksums import ChecksumWriter, checksum_of


class Marker[Result]:
    def __init__(self, folder: Folder, name: str, result_type: type[Result]) -> None:
        self.folder = folder
        self.name = name
        self.result_type = result_type
        self._checksums: dict[str, int] = {}

    @contextlib.contextmanager
    def create(self, name: str) -> Iterator[BinaryIO]:
        """Write one of the files that this marker will vouch for."""
        with self.folder.create(name) as file:
            writer = ChecksumWriter(file)
            yield cast(BinaryIO, writer)
        self._checksums[name] = writer.checksum

    def write(self, result: Result) -> None:
        fields = {"checksums": self._checksums, "result": msgspec.to_builtins(result, str_keys=True)}
        self.folder.write(self.name, json.dumps({**fields, "digest": package.digest(fields)}).encode())

    def read_if_sound(self) -> Result | None:
        """Return the result if the marker and all its files are as they were written."""
        fields = self.folder.read_json(self.name)
        if not isinstance(fields, dict) or fields.pop("digest", None) != package.digest(fields):
            return None
        if any(checksum_of(self.folder, name) != crc for name, crc in fields["checksums"].items()):
            return None
        return msgspec.convert(fields["result"], self.result_type, str_keys=True)

    def read(self) -> Result:
        """Return the result of work that this run has already done or checked."""
        fields = json.loads(self.folder.read(self.name))
        return msgspec.convert(fields["result"], self.result_type, str_keys=True)
