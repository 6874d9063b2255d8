"""Converts batches to and from Arrow, for staged pages and for shards."""

import numpy as np
import pyarrow as pa

from ...corpus.shards import SCHEMA
from ...inputs.dates import times_from_arrow, times_to_arrow
from ...text.kernel import Ints
from ...text.texts import Texts
from .batch import Batch
from .facts import PageFacts
from .page_log import PageLog


def to_documents(pages: Batch) -> pa.RecordBatch:
    """Return the columns that a shard holds."""
    columns = [
        pages.text.to_arrow(),
        Texts.of(pages.urls).to_arrow(),
        times_to_arrow(pages.times),
        Texts.of(pages.record_ids).to_arrow(),
    ]
    return pa.RecordBatch.from_arrays(columns, schema=SCHEMA)


def from_documents(
    documents: pa.RecordBatch,
    url_cut_marks: tuple[str, ...],
    log: PageLog,
    numbers: Ints | None = None,
    are_rows: bool = True,
) -> Batch:
    """Return a batch of the pages in a shard's columns."""
    facts = PageFacts(
        numbers=np.arange(documents.num_rows) if numbers is None else numbers,
        urls=Texts.from_arrow(documents["url"]).strings(),
        record_ids=Texts.from_arrow(documents["record_id"]).strings(),
        times=times_from_arrow(documents["timestamp"]),
        are_rows=are_rows,
        url_cut_marks=url_cut_marks,
    )
    return Batch.of(Texts.from_arrow(documents["text"]), facts, log)
