"""The files that stages leave for one another in the work folder."""

import contextlib
import json
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, cast

import numpy as np
import pyarrow as pa

from .. import package
from ..checksums import ChecksumWriter, checksum_of
from ..corpus.shards import SCHEMA
from ..dedup.keys import Rows
from ..fates import Verdict
from ..storage import Folder

# The pages that a scan kept. `page` counts the text records of the file.
SURVIVORS = SCHEMA.append(pa.field("page", pa.int64())).append(pa.field("rank", pa.uint64()))
# The pages that --keep-rejected chose, as they were read, before their fates are known.
SAMPLED = SCHEMA.append(pa.field("page", pa.int64()))
# The pages that wait for the commit to gather them, each with the number of its language.
HELD_OUT = SCHEMA.append(pa.field("language", pa.int64()))
# One row for every text record of a file, kept or not.
LEDGER = np.dtype(
    [
        # The hash of the compared URL.
        ("name", "<u8"),
        ("offset", "<u8"),
        ("skip", "<u8"),
        ("bytes", "<u4"),
        ("fate", "u1"),
        ("detail", "<u8"),
        ("lines", "<u4", (len(Verdict),)),
    ]
)


@contextlib.contextmanager
def write_batches(file: BinaryIO, schema: pa.Schema) -> Iterator[Callable[[pa.RecordBatch], None]]:
    # Not compressed: that would take more of a build's time than it saves of its bill.
    with pa.ipc.new_stream(file, schema) as writer:
        yield writer.write_batch


def read_batches(folder: Folder, name: str) -> Iterator[pa.RecordBatch]:
    with folder.open(name) as file:
        yield from pa.ipc.open_stream(file)


def read_rows(folder: Folder, name: str, dtype: np.dtype[np.void]) -> Rows:
    return np.frombuffer(folder.read(name), dtype)


class Marker:
    """Written after a stage's files, with their checksums and the stage's result."""

    def __init__(self, folder: Folder, name: str) -> None:
        self.folder = folder
        self.name = name
        self._checksums: dict[str, int] = {}

    @contextlib.contextmanager
    def create(self, name: str) -> Iterator[BinaryIO]:
        """Write one of the files that this marker will vouch for."""
        with self.folder.create(name) as file:
            writer = ChecksumWriter(file)
            yield cast(BinaryIO, writer)
        self._checksums[name] = writer.checksum

    def write(self, result: object) -> None:
        fields = {"checksums": self._checksums, "result": result}
        self.folder.write(self.name, json.dumps({**fields, "digest": package.digest(fields)}).encode())

    def read(self) -> Any:
        """Return the result if the marker and all its files are as they were written, or else None."""
        fields = self.folder.read_json(self.name)
        if not isinstance(fields, dict) or fields.pop("digest", None) != package.digest(fields):
            return None
        is_sound = all(checksum_of(self.folder, name) == crc for name, crc in fields["checksums"].items())
        return fields["result"] if is_sound else None

    def result(self) -> Any:
        """Return the result of a stage that this run has already done or checked."""
        return json.loads(self.folder.read(self.name))["result"]
