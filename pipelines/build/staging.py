"""What a pass leaves of one file in the work folder, for the next pass and for later builds.

    NAME.json     the marker, with a `FileSummary`
    NAME.arrays   the page log so far, and the keys of this pass
    NAME.pages    the pages that remain, if the pass changed them
    NAME.sample   after the first pass, the pages that --keep-rejected may write

Nothing in them holds a file's number, so the first pass also serves a later build that has other inputs.
"""

import contextlib
import dataclasses
import io
from collections.abc import Callable, Iterator
from typing import BinaryIO

import msgspec
import numpy as np
import pyarrow as pa

from ..inputs.summary import Input
from ..steps.core import Batch
from ..steps.core.arrow import from_documents
from ..steps.core.keys import DUPLICATE, key_type
from ..steps.core.page_log import Label, PageLog, StoredTables
from ..steps.core.page_rows import PageRows, StoredRows
from ..storage import Folder
from ..text.rows import Rows, bytes_of
from ..text.texts import Texts, arrow_numbers, numpy_numbers
from .job import Job
from .markers import Marker
from .tasks import FileTask

# A row for every page that was read. `bytes` is the size of its text before any step but extraction.
READ_PAGE = np.dtype([("url_hash", "<u8"), ("offset", "<i8"), ("skip", "<i8"), ("bytes", "<u4")])
# These stand before a staged batch's documents. They are found by place, as a table may use any name.
_NUMBER, _CHANGED_BY, _SPLIT, _LANGUAGE, _FIRST_OF_DOCUMENTS = range(5)
_SHARD_KEYS = {"split": _SPLIT, "language": _LANGUAGE}


@dataclasses.dataclass
class FileSummary:
    """What is known of a file besides its arrays."""

    input: Input
    are_rows: bool
    # Counts of what reading noticed, such as `bad_utf8`.
    notes: dict[str, int]
    # The staged files that hold its latest pages, and its sample.
    pages_file: str = ""
    sample_file: str = ""
    # The time of each pass so far.
    seconds: list[float] = dataclasses.field(default_factory=list)
    # The page log's labels, as of the last time that it was staged.
    labels: list[Label] = dataclasses.field(default_factory=list)
    # The packed types of all the columns that its latest pages carry, and the names of those that were read.
    columns: bytes = b""
    read_columns: list[str] = dataclasses.field(default_factory=list)
    # Some of its text as it was read, by page, from which its language can be told.
    excerpts: dict[int, str] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass
class FileState:
    """All that the passes so far have found out about a file."""

    summary: FileSummary
    read_pages: Rows
    # The host of each page, on a line of its own.
    hosts: bytes
    log: PageLog
    # By corpus step: the keys that are originals within the file, and the duplicates of those.
    keys: dict[int, Rows] = dataclasses.field(default_factory=dict)
    duplicates: dict[int, PageRows] = dataclasses.field(default_factory=dict)

    @property
    def page_count(self) -> int:
        return len(self.read_pages)


class _StoredKeys(msgspec.Struct):
    rank_words: int
    originals: memoryview
    duplicates: StoredRows


class _Arrays(msgspec.Struct):
    read_pages: memoryview
    hosts: bytes
    log: StoredTables
    keys: dict[int, _StoredKeys]


class StagedPass:
    """The files of one pass over one input."""

    def __init__(self, job: Job, task: FileTask, pass_number: int) -> None:
        self.folder = job.work.passes
        name = task.staged_name(job, pass_number)
        self.marker = Marker(self.folder, f"{name}.json", FileSummary)
        self.pages_file = f"{name}.pages"
        self.sample_file = f"{name}.sample"
        self._arrays_file = f"{name}.arrays"

    @contextlib.contextmanager
    def write_pages(self, name: str) -> Iterator[Callable[[Batch], None]]:
        """Yield a function that appends a batch to one of the staged files."""
        with self.marker.create(name) as file, write_batches(file) as write:
            yield lambda pages: write(_to_staged(pages)) if len(pages) else None

    def save(self, state: FileState) -> None:
        """Write the arrays and then the marker, which makes the pass count as done."""
        keys = {
            step: _StoredKeys(rows["rank"].shape[1], bytes_of(rows), state.duplicates[step].stored())
            for step, rows in state.keys.items()
        }
        arrays = _Arrays(bytes_of(state.read_pages), state.hosts, state.log.stored_tables(), keys)
        with self.marker.create(self._arrays_file) as file:
            file.write(msgspec.msgpack.encode(arrays))
        self.marker.write(dataclasses.replace(state.summary, labels=state.log.labels))

    def load(self) -> FileState:
        """Return the state of a pass that this run has already done or checked."""
        return self._state_with(self.marker.read())

    def load_if_sound(self) -> FileState | None:
        """Return the state that an earlier try or build left, if all its files are as they were written."""
        summary = self.marker.read_if_sound()
        return self._state_with(summary) if summary else None

    def _state_with(self, summary: FileSummary) -> FileState:
        arrays = msgspec.msgpack.decode(self.folder.read(self._arrays_file), type=_Arrays)
        log = PageLog(summary.labels, arrays.log)
        state = FileState(summary, np.frombuffer(arrays.read_pages, READ_PAGE), arrays.hosts, log)
        for step, stored in arrays.keys.items():
            state.keys[step] = np.frombuffer(stored.originals, key_type(stored.rank_words))
            state.duplicates[step] = PageRows(DUPLICATE, stored.duplicates)
        return state


@contextlib.contextmanager
def write_batches(file: BinaryIO) -> Iterator[Callable[[pa.RecordBatch], None]]:
    """Yield a function that appends to a file of Arrow streams. A new one begins when the columns change."""
    schema = None
    with contextlib.ExitStack() as stream:
        writer: pa.RecordBatchStreamWriter

        def write(batch: pa.RecordBatch) -> None:
            nonlocal schema, writer
            if schema is None or batch.schema != schema:
                stream.close()
                schema = batch.schema
                # It is not compressed, since that would cost a build more time than it saves money.
                writer = stream.enter_context(pa.ipc.new_stream(file, schema))
            writer.write_batch(batch)

        yield write


def read_batches(folder: Folder, name: str) -> Iterator[pa.RecordBatch]:
    with folder.open(name) as file:
        while file.read(1):
            file.seek(-1, io.SEEK_CUR)
            yield from pa.ipc.open_stream(file)


def read_pages(job: Job, state: FileState, name: str) -> Iterator[Batch]:
    """Yield the batches of a staged file, with the file's log."""
    for staged in read_batches(job.work.passes, name):
        documents = staged.select(range(_FIRST_OF_DOCUMENTS, staged.num_columns))
        numbers = numpy_numbers(staged[_NUMBER])
        pages = from_documents(
            documents, job.recipe.url_cut_marks, state.log, numbers, state.summary.are_rows
        )
        shard_keys = {
            key: np.array(Texts.from_arrow(staged[place]).strings())
            for key, place in _SHARD_KEYS.items()
            if staged[place].type != pa.null()
        }
        yield dataclasses.replace(pages, changed_by=numpy_numbers(staged[_CHANGED_BY]), shard_keys=shard_keys)


def _to_staged(pages: Batch) -> pa.RecordBatch:
    own = [arrow_numbers(pages.numbers, pa.int64()), arrow_numbers(pages.changed_by, pa.int64())]
    for key in _SHARD_KEYS:
        values = pages.shard_keys.get(key)
        own.append(pa.nulls(len(pages)) if values is None else Texts.of(values.tolist()).to_arrow())
    documents = pages.to_arrow()
    names = ["page", "changed_by", *_SHARD_KEYS, *documents.schema.names]
    return pa.RecordBatch.from_arrays([*own, *documents.columns], names)
