"""The files that stages leave for one another in the work folder."""

import contextlib
import dataclasses
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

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
def write_batches(folder: Folder, name: str, schema: pa.Schema) -> Iterator[Callable[[pa.RecordBatch], None]]:
    # Not compressed: that would take more of a build's time than it saves of its bill.
    with folder.create(name) as file, pa.ipc.new_stream(file, schema) as writer:
        yield writer.write_batch


def read_batches(folder: Folder, name: str) -> Iterator[pa.RecordBatch]:
    with folder.open(name) as file:
        yield from pa.ipc.open_stream(file)


def read_rows(folder: Folder, name: str, dtype: np.dtype[np.void]) -> Rows:
    return np.frombuffer(folder.read(name), dtype)


@dataclasses.dataclass(frozen=True)
class Marker:
    """Written after a step's files, with the step's result. It counts only while they are whole."""

    folder: Folder
    name: str
    # The step's files and their folders, given its result.
    files: Callable[[Any], Mapping[str, Folder]]

    def write(self, result: object) -> None:
        self.folder.write(self.name, json.dumps({"sizes": self._sizes(result), "result": result}).encode())

    def read(self) -> Any:
        fields = self.folder.read_json(self.name)
        return fields["result"] if fields and fields["sizes"] == self._sizes(fields["result"]) else None

    def _sizes(self, result: object) -> dict[str, int | None]:
        return {name: folder.size(name) for name, folder in self.files(result).items()}
