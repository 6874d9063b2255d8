"""The part of the index that says which items of a step's files were found on which pages.

A training shard has such a file only if something was found in its inputs.
"""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from ..storage import Folder
from .manifest import Shard

MATCHES_SCHEMA = pa.schema(
    [
        # The page, as in the index's `pages`, and the step's place in the manifest's `steps`.
        ("file", pa.uint32()),
        ("page", pa.uint32()),
        ("step", pa.uint32()),
        # Where the item stands.
        ("source", pa.string()),
        ("field", pa.string()),
        ("row", pa.uint32()),
        ("number", pa.uint32()),
    ]
)


def read_matches(folder: Folder, files: list[Shard]) -> Iterator[pa.RecordBatch]:
    """Yield the rows of these files, which are in the order of their pages."""
    for record in files:
        with folder.open(record.path, streaming=False) as file:
            yield from pq.ParquetFile(file).iter_batches(use_threads=False)
