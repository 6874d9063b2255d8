"""A batch of pages, as a step gets it and returns it."""

import dataclasses
import datetime
import enum
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...corpus.shards import SCHEMA
from ...errors import StepError
from ...inputs.dates import moment_at, times_to_arrow
from ...text.kernel import Ints, Mask, Words
from ...text.texts import Texts, valid_rows
from .column import Column
from .facts import PageFacts, Responses
from .keys import Duplicates
from .matches import Match
from .page_log import NOWHERE, Label, PageLog

# An array of strings, of NumPy's own kind or of Python objects.
Strings = NDArray[Any]
# Reading comes before the recipe's first step, which has the number 1.
READING = 0
_NOTE = "note"


@dataclasses.dataclass(frozen=True)
class Page:
    """One page, as users' rules and pipelines see it."""

    url: str
    text: str
    timestamp: datetime.datetime | None = None
    record_id: str = ""
    # The columns that its table carries and that steps have added, as Python values.
    columns: Mapping[str, Any] = dataclasses.field(default_factory=dict, kw_only=True, hash=False)


class Notes(NamedTuple):
    """What a step noted of some pages. Each note has the place of its page in the batch."""

    rows: Ints
    keys: Ints
    values: Words


class PerPage(Protocol):
    """Something that was worked out for each page of a batch."""

    def take(self, chosen: Ints) -> Self: ...


@dataclasses.dataclass(frozen=True)
class Batch:
    """Some pages of one file that no step has dropped so far.

    Every list or array here has one item for each page, in the same order. A method that changes pages
    returns a new batch, and writes what happened to the page log.
    """

    text: Texts
    # The rest is for the framework. `rows` are the pages' places in `facts`.
    facts: PageFacts
    rows: Ints
    log: PageLog
    # The number of the last step that changed each page.
    changed_by: Ints
    # The columns besides the corpus's own four: those of the input, and those that steps have added.
    carried: Mapping[str, Column] = dataclasses.field(default_factory=dict)
    # `split` and `language`, which decide a document's shard and are not stored in it.
    shard_keys: Mapping[str, Strings] = dataclasses.field(default_factory=dict)
    step: int = READING
    # The log's count of edits when this batch's text or columns were last set. It shows up a lost batch.
    edit: int = 0
    derived_from_text: dict[Callable[[Texts], Any], PerPage] = dataclasses.field(default_factory=dict)
    # The text right after extraction. It is never staged, so it is None after a build's first pass.
    text_as_read: Texts | None = None

    @staticmethod
    def of(
        text: Texts, facts: PageFacts, log: PageLog, columns: Mapping[str, pa.Array] | None = None
    ) -> Batch:
        carried = {name: Column(values) for name, values in (columns or {}).items()}
        return Batch(text, facts, np.arange(text.size), log, np.full(text.size, READING), carried)

    # Reading

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def urls(self) -> list[str]:
        """The URLs as they were crawled."""
        return self._of_these_pages(self.facts.urls)

    @property
    def normal_urls(self) -> list[str]:
        """The URLs as they are compared, such as `example.org/a` for `https://www.example.org/a/`."""
        return self._of_these_pages(self.facts.normal_urls)

    @property
    def url_hashes(self) -> Words:
        """Two words for each page: the hash of its normalised URL."""
        return self.facts.url_hashes[self.rows]

    @property
    def url_ranks(self) -> Words:
        """The leading 64 bits of the MD5 of each URL, which put the pages in a fixed, arbitrary order."""
        return self.facts.url_ranks[self.rows]

    @property
    def record_ids(self) -> list[str]:
        return self._of_these_pages(self.facts.record_ids)

    @property
    def times(self) -> Ints:
        """Microseconds since 1970, or `UNDATED`, which is less than any date."""
        return self.facts.times[self.rows]

    @property
    def numbers(self) -> Ints:
        """The number of each page within its file."""
        return self.facts.numbers[self.rows]

    @property
    def responses(self) -> Responses | None:
        """None if no page was read as an HTTP response."""
        known = self.facts.responses
        return known and Responses(known.is_response[self.rows], known.is_truncated[self.rows])

    @property
    def columns(self) -> dict[str, pa.Array]:
        """The columns that the input carries and that steps have added."""
        return {name: column.array for name, column in self.carried.items()}

    def column(self, name: str) -> pa.Array:
        """Return any one column, `text` and `url` too. It is all null if these pages do not have it."""
        match name:
            case "text":
                return self.text.to_arrow()
            case "url":
                return Texts.of(self.urls).to_arrow()
            case "timestamp":
                return times_to_arrow(self.times)
            case "record_id":
                return Texts.of(self.record_ids).to_arrow()
        if name in self.carried:
            return self.carried[name].array
        if name in self.shard_keys:
            return Texts.of(self.shard_keys[name].tolist()).to_arrow()
        return pa.nulls(len(self))

    def to_arrow(self) -> pa.RecordBatch:
        """Return the pages as rows: the corpus's own four columns, and then the others."""
        names = [*SCHEMA.names, *self.carried]
        return pa.RecordBatch.from_arrays(list(map(self.column, names)), names)

    def pages(self) -> list[Page]:
        """Return the pages as Python objects, for a step that looks at them one by one."""
        moments = map(moment_at, self.times.tolist())
        own_values = zip(self.urls, self.text.strings(), moments, self.record_ids, strict=True)
        columns = {name: column.to_pylist() for name, column in self.columns.items()}
        return [
            Page(*values, columns={name: column[row] for name, column in columns.items()})
            for row, values in enumerate(own_values)
        ]

    def derived[Result: PerPage](self, function: Callable[[Texts], Result]) -> Result:
        """Return `function(self.text)`. Later steps get the same result for as long as the text stays."""
        if function not in self.derived_from_text:
            self.derived_from_text[function] = function(self.text)
        result: Any = self.derived_from_text[function]
        return result  # type: ignore[no-any-return]

    # Dropping pages

    def drop(
        self, which: Mask | Sequence[bool], reason: str, detail: Sequence[str] | Strings | None = None
    ) -> Batch:
        """Drop the pages for which `which` is true. `detail` has a word or two for each page of the batch."""
        is_dropped = self._one_for_each_page(which, np.bool_)
        dropped = np.flatnonzero(is_dropped)
        if not len(dropped):
            return self
        if detail is None:
            labels: int | list[int] = self._label(reason)
        else:
            details = self._one_for_each_page(detail, np.object_)[dropped].tolist()
            by_detail = {one: self._label(reason, str(one)) for one in dict.fromkeys(details)}
            labels = [by_detail[one] for one in details]
        self.log.drops.add(self.numbers[dropped], label=labels, original_file=NOWHERE)
        return self.subset(np.flatnonzero(~is_dropped))

    def drop_by_code(self, codes: Ints, reasons: type[enum.IntEnum]) -> Batch:
        """Drop the pages whose code is not zero. The name of the code, in lower case, is the reason."""
        dropped = np.flatnonzero(codes)
        if not len(dropped):
            return self
        labels = np.zeros(max(reasons) + 1, np.int64)
        for reason in filter(None, reasons):
            labels[reason] = self._label(reason.name.lower())
        self.log.drops.add(self.numbers[dropped], label=labels[codes[dropped]], original_file=NOWHERE)
        return self.subset(np.flatnonzero(codes == 0))

    def drop_duplicates(self, duplicates: Duplicates, reason: str) -> Batch:
        """Drop each page that has a duplicate key, and record the page that was kept in its place."""
        dropped, firsts = np.unique(duplicates.rows, return_index=True)
        self.log.drops.add(
            self.numbers[dropped],
            label=self._label(reason),
            original_file=duplicates.found["original_file"][firsts],
            original_page=duplicates.found["original_page"][firsts],
        )
        return self.subset(np.delete(np.arange(len(self)), dropped))

    # Changing pages

    def with_text(self, text: Texts | Sequence[str], changed: Mask | None = None) -> Batch:
        """Give each page a new text. `changed` says which differ, so that filters can skip the others."""
        texts = text if isinstance(text, Texts) else Texts.of(text)
        self._one_for_each_page(texts.starts, np.int64)
        changed_by = np.where(True if changed is None else changed, self.step, self.changed_by)
        return self._edited(text=texts, changed_by=changed_by, derived_from_text={})

    def with_column(self, name: str, values: pa.Array | NDArray[Any] | Sequence[Any]) -> Batch:
        """Add or replace a column, which the shards then hold. Its values may be of any Arrow type."""
        if name.lower() in SCHEMA.names:
            raise StepError(f"A step cannot set {name!r}, which is one of the corpus's own columns.")
        if isinstance(values, pa.ChunkedArray):
            values = values.combine_chunks()
        try:
            array = values if isinstance(values, pa.Array) else pa.array(values)
        except (pa.ArrowException, TypeError, OverflowError) as error:
            raise StepError(f"The values for the column {name!r} have no one type: {error!s:.200}.") from None
        self._check_size(len(array))
        self.record_scores(name, array)
        carried = {**self.carried, name: Column(array)}
        return self._edited(carried=carried, changed_by=np.full(len(self), self.step))

    def with_shard_key(self, name: str, values: Sequence[str] | Strings) -> Batch:
        """Set each page's `split` or `language`."""
        shard_keys = {**self.shard_keys, name: self._one_for_each_page(values, np.str_)}
        return self._edited(shard_keys=shard_keys, changed_by=np.full(len(self), self.step))

    # Recording

    def count(self, group: str, name: str, amounts: Ints | Mask | Sequence[int]) -> Batch:
        """Add an amount for each page to a count, which the manifest and the report then show."""
        label = self._label(group, name)
        # The manifest lists the count even if it stays zero.
        self.log.counted_labels.add(label)
        each = self._one_for_each_page(amounts, np.int64)
        counted = np.flatnonzero(each)
        if len(counted):
            self.log.counts.add(self.numbers[counted], label=label, amount=each[counted])
        return self

    def record_scores(self, name: str, values: pa.Array) -> None:
        """Record a number for each page, for the report's histogram. Other types are passed over."""
        kind = values.type
        if kind == pa.null() or not len(values):
            self.log.scores.add(self.numbers, label=self._label(name), value=np.nan)
        elif pa.types.is_struct(kind):
            for field_name, field in zip(kind.names, values.flatten(), strict=True):
                self.record_scores(f"{name}.{field_name}", field)
        elif pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            # By way of text, the float32 nearest to 0.7 falls into the band that begins at 0.7.
            floats = (values if kind == pa.float64() else values.cast(pa.string())).cast(pa.float64())
            numbers = np.frombuffer(floats.buffers()[1], np.float64, len(floats), 8 * floats.offset)
            scores = np.where(valid_rows(floats), numbers, np.nan)
            self.log.scores.add(self.numbers, label=self._label(name), value=scores)

    def record_matches(self, rows: Ints, matches: Sequence[Match]) -> None:
        """Record that each of these pages has an item of the step's files, for the report and `explain`."""
        self.log.matches.add(
            self.numbers[rows],
            label=[self._label(match.source, match.field) for match in matches],
            row=[match.row for match in matches],
            number=[match.number for match in matches],
        )

    def record_fact(self, group: str, name: str, value: int) -> None:
        """Record a number that is the same for every batch, such as the size of a list, for the manifest."""
        self.log.facts[self._label(group, name)] = value

    def add_notes(self, rows: Ints, keys: Ints, values: Words) -> None:
        """Keep some numbers with each of these pages, which `notes` gives this step in a later pass."""
        self.log.notes.add(self.numbers[rows], label=self._label(_NOTE), key=keys, value=values)

    def notes(self) -> Notes:
        notes = self.log.notes.view()
        numbers = self.numbers
        own = notes[(notes["label"] == self._label(_NOTE)) & np.isin(notes["page"], numbers)]
        return Notes(np.searchsorted(numbers, own["page"]), own["key"].astype(np.int64), own["value"])

    def record_cut_lines(self, rows: Ints, lines: Ints, reason: str) -> None:
        """Record that these lines of these pages were cut, so that `explain` need not run the step."""
        self.log.add_cuts(
            self.numbers[rows], label=self._label(reason), position=lines, original_file=NOWHERE
        )

    def record_cut_duplicates(self, duplicates: Duplicates, reason: str) -> None:
        """Record that the text of these keys was cut, and where it was kept."""
        found = duplicates.found
        fields = {name: found[name] for name in found.dtype.names or () if name != "page"}
        self.log.add_cuts(self.numbers[duplicates.rows], label=self._label(reason), **fields)

    # For the framework

    def subset(self, chosen: Ints) -> Batch:
        """Return some of the pages, and record nothing of the others."""
        return Batch(
            text=self.text.take(chosen),
            facts=self.facts,
            rows=self.rows[chosen],
            log=self.log,
            changed_by=self.changed_by[chosen],
            carried={name: column.take(chosen) for name, column in self.carried.items()},
            shard_keys={name: values[chosen] for name, values in self.shard_keys.items()},
            step=self.step,
            edit=self.edit,
            derived_from_text={key: value.take(chosen) for key, value in self.derived_from_text.items()},
            text_as_read=None if self.text_as_read is None else self.text_as_read.take(chosen),
        )

    def as_read(self) -> Batch:
        """Mark the present text as the text as read."""
        return dataclasses.replace(self, text_as_read=self.text)

    def columns_changed_since(self, earlier: Batch) -> list[str]:
        old_values = {name: column.values for name, column in earlier.carried.items()}
        return [name for name, column in self.carried.items() if column.values is not old_values.get(name)]

    def _edited(self, **changes: Any) -> Batch:
        self.log.edits += 1
        return dataclasses.replace(self, edit=self.log.edits, **changes)

    def _label(self, kind: str, detail: str = "") -> int:
        return self.log.number_of(Label(self.step, kind, detail))

    def _of_these_pages(self, values: list[str]) -> list[str]:
        if len(values) == len(self):
            return values.copy()
        return [values[row] for row in self.rows.tolist()]

    def _one_for_each_page(self, values: Any, kind: type[np.generic]) -> NDArray[Any]:
        array = np.asarray(values, kind)
        self._check_size(array.size, is_flat=array.ndim == 1)
        return array

    def _check_size(self, size: int, is_flat: bool = True) -> None:
        if size != len(self) or not is_flat:
            raise StepError(
                f"A step gave {size} values for a batch of {len(self)} pages. "
                "After a `drop`, compute them from the batch that it returned."
            )
