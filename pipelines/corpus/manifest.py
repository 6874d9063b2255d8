"""manifest.json: what a corpus holds and how it was made. It is written last."""

import dataclasses
import functools
import hashlib
import io
import json
import os
from collections.abc import Callable, Iterable
from typing import Any, cast

from ..errors import DamageError, UsageError
from ..storage import Folder, folder_at
from .layout import MANIFEST_FILE, TOP_FILES

FORMAT = "c4forge-corpus"
FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Damage:
    # In a compressed file, this is where the damaged member begins.
    offset: int
    problem: str


@dataclasses.dataclass(frozen=True)
class Input:
    name: str
    path: str
    bytes: int
    inflated_bytes: int
    # Whole text records.
    records: int
    other_records: dict[str, int]
    damaged_places: int
    # The first hundred places.
    damage: list[Damage]

    @staticmethod
    def from_json(fields: dict[str, Any]) -> Input:
        return _known(Input, {**fields, "damage": [_known(Damage, damage) for damage in fields["damage"]]})

    def describe_damage(self, most: int = 5) -> list[str]:
        lines = [f"{self.path}, byte {damage.offset:,}: {damage.problem}." for damage in self.damage[:most]]
        more = self.damaged_places - len(lines)
        return [*lines, f"{self.path}: {more:,} more damaged places."] if more else lines


@dataclasses.dataclass(frozen=True)
class Step:
    name: str
    pages_in: int
    dropped: dict[str, int]
    pages_out: int


@dataclasses.dataclass(frozen=True)
class Shard:
    """One Parquet file. Its path is relative to the corpus."""

    path: str
    split: str
    rows: int
    bytes: int
    sha256: str
    # Of its documents, if the recipe has `languages`.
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
class Manifest:
    format: str
    format_version: int
    c4forge_version: str
    build_id: str
    recipe: dict[str, Any]
    assets: dict[str, str]
    pages_in: int
    pages_out: int
    steps: list[Step]
    counts: dict[str, dict[str, int]]
    inputs: list[Input]
    shards: list[Shard]
    # The index, the statistics and the rejected pages.
    extras: list[Shard]

    @property
    def damaged_inputs(self) -> list[Input]:
        return [file for file in self.inputs if file.damaged_places]

    @functools.cached_property
    def paths(self) -> frozenset[str]:
        """Every file of the corpus, relative to its folder."""
        return frozenset([*TOP_FILES, *(file.path for file in (*self.shards, *self.extras))])

    def rows(self, split: str) -> int:
        return sum(shard.rows for shard in self.shards if shard.split == split)

    def to_json(self) -> bytes:
        return (json.dumps(dataclasses.asdict(self), indent=1) + "\n").encode()

    @staticmethod
    def read(corpus: str | os.PathLike[str] | Folder) -> Manifest:
        folder = corpus if isinstance(corpus, Folder) else folder_at(corpus)
        fields = folder.read_json(MANIFEST_FILE)
        if not is_manifest(fields):
            raise UsageError(f"{folder} holds no finished corpus: there is no c4forge {MANIFEST_FILE}.")
        try:
            if fields["format_version"] > FORMAT_VERSION:
                raise UsageError(f"{folder} has corpus format {fields['format_version']}. Upgrade c4forge.")
            parts = {
                "steps": [_known(Step, step) for step in fields["steps"]],
                "inputs": [Input.from_json(file) for file in fields["inputs"]],
                "shards": [_known(Shard, shard) for shard in fields["shards"]],
                "extras": [_known(Shard, file) for file in fields["extras"]],
            }
            return _known(Manifest, fields | parts)
        except (KeyError, TypeError, AttributeError) as error:
            raise UsageError(f"{folder}/{MANIFEST_FILE} is not as c4forge wrote it: {error!r}.") from None


def _known[Part](kind: Callable[..., Part], fields: dict[str, Any]) -> Part:
    """Keys that a user or a later release added are passed over."""
    return kind(**{name: value for name, value in fields.items() if name in kind.__annotations__})


def is_manifest(fields: object) -> bool:
    return isinstance(fields, dict) and fields.get("format") == FORMAT


def refuse_damage(inputs: Iterable[Input]) -> None:
    if places := [line for file in inputs for line in file.describe_damage()]:
        advice = "Download the damaged files again, or accept them with allow_damaged=True."
        raise DamageError("\n".join([*places[:20], advice]))
