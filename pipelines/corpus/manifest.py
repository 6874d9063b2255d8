"""manifest.json, which says what a corpus holds and how it was made. A build writes it last."""

import dataclasses
import functools
import hashlib
import io
import json
from typing import Any, cast

import msgspec

from ..errors import UsageError
from ..inputs.summary import FrozenInput, Input
from ..storage import Folder, PathLike, folder_at
from .format1.manifest import migrate_manifest
from .layout import MANIFEST_FILE, TOP_FILES

FORMAT = "c4forge-corpus"
FORMAT_VERSION = 2

# Every corpus has these, and one of format 1 has no others.
_OWN_COLUMNS = {
    "text": "string",
    "url": "string",
    "timestamp": "timestamp[us, tz=UTC]",
    "record_id": "string",
}

# Numbers by group and then by name, as in {"lines": {"no_end_mark": 150}}.
Counts = dict[str, dict[str, int]]


@dataclasses.dataclass(frozen=True)
class StepRecord:
    """What one step did. The first record is that of reading, and the recipe's steps follow in order."""

    name: str
    pages_in: int
    # Pages by drop reason.
    dropped: dict[str, int]
    pages_out: int
    # For each drop reason: the bytes of those pages as they were read, and the reason in plain words.
    dropped_bytes: dict[str, int]
    labels: dict[str, str]
    counts: Counts
    # Numbers that describe the step and not the pages, such as the sizes of its files.
    facts: Counts = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Shard:
    """One file of a corpus. Its path is relative to the corpus."""

    path: str
    split: str
    rows: int
    bytes: int
    sha256: str
    # The language of its documents, if the corpus has shards for each language.
    language: str = ""

    def problem_in(self, folder: Folder) -> str | None:
        """Say how the file in this folder differs from this record of it, if it does."""
        size = folder.size(self.path)
        if size is None:
            return "missing"
        if size != self.bytes:
            return f"altered: {size:,} bytes where the manifest says {self.bytes:,}"
        with folder.open(self.path) as file:
            digest = hashlib.file_digest(cast(io.BufferedReader, file), "sha256").hexdigest()
        return None if digest == self.sha256 else "altered: its SHA-256 differs from the manifest's"


@dataclasses.dataclass(frozen=True)
class Parent:
    """A corpus whose documents were the input of another."""

    path: str
    build_id: str
    recipe: dict[str, Any]
    parents: list[Parent]


@dataclasses.dataclass(frozen=True)
class Manifest:
    format: str
    # The format of the files. An older manifest is read into today's fields, and keeps its number.
    format_version: int
    c4forge_version: str
    build_id: str
    recipe: dict[str, Any]
    # The content hash or version of everything besides the recipe that shaped the text.
    assets: dict[str, str]
    pages_in: int
    pages_out: int
    steps: list[StepRecord]
    # The steps' counts summed, and those of the build as a whole.
    counts: Counts
    inputs: list[Input]
    shards: list[Shard]
    # The index, the statistics and the rejected pages.
    extras: list[Shard]
    # Shows whether the dataset card has been edited since.
    card_sha256: str = ""
    # The Arrow type of each column of the shards.
    columns: dict[str, str] = dataclasses.field(default_factory=lambda: dict(_OWN_COLUMNS))
    parents: list[Parent] = dataclasses.field(default_factory=list)
    # The files that steps deduplicated against. Their numbers in the index follow those of `inputs`.
    frozen_inputs: list[FrozenInput] = dataclasses.field(default_factory=list)

    @property
    def files_read(self) -> list[Input]:
        """The inputs and then the frozen ones, by their numbers in the index."""
        return [*self.inputs, *self.frozen_inputs]

    @property
    def file_count(self) -> int:
        """The number of input files. Many .txt files make up one of `inputs`."""
        return sum(file.file_count for file in self.inputs)

    @property
    def damaged_file_count(self) -> int:
        return sum(file.damaged_file_count for file in self.files_read)

    @property
    def damaged_inputs(self) -> list[Input]:
        return [file for file in self.files_read if file.damaged_places]

    @functools.cached_property
    def paths(self) -> frozenset[str]:
        """Every file of the corpus, relative to its folder."""
        return frozenset([*TOP_FILES, *(file.path for file in (*self.shards, *self.extras))])

    def rows(self, split: str) -> int:
        return sum(shard.rows for shard in self.shards if shard.split == split)

    def to_json(self) -> bytes:
        return (json.dumps(dataclasses.asdict(self), indent=1) + "\n").encode()

    @staticmethod
    def read(corpus: PathLike | Folder) -> Manifest:
        """Read a corpus's manifest, of any released format. Keys that a user has added are passed over."""
        folder = corpus if isinstance(corpus, Folder) else folder_at(corpus)
        fields = folder.read_json(MANIFEST_FILE)
        if not is_manifest(fields):
            raise UsageError(f"{folder} holds no finished corpus: there is no c4forge {MANIFEST_FILE}.")
        try:
            if fields["format_version"] > FORMAT_VERSION:
                raise UsageError(f"{folder} has corpus format {fields['format_version']}. Upgrade c4forge.")
            if fields["format_version"] == 1:
                fields = migrate_manifest(fields)
            return msgspec.convert(fields, Manifest)
        except (KeyError, TypeError, AttributeError, msgspec.ValidationError) as error:
            raise UsageError(f"{folder}/{MANIFEST_FILE} is not as c4forge wrote it: {error!r}.") from None


def is_manifest(fields: object) -> bool:
    return isinstance(fields, dict) and fields.get("format") == FORMAT
