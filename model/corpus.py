"""Reads a corpus that c4forge built, from a disk or an object store. Only its format is shared."""

import dataclasses
import datetime
import hashlib
import itertools
import json
import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq

from .errors import UsageError
from .vocab import Vocabulary

FORMAT, FORMAT_VERSION = "c4forge-corpus", 2
# A validation split with fewer pages than this says little, so training pages join it.
MIN_VALIDATION_PAGES = 16
# A user and a password, which may hold a slash, or a parameter such as ;jsessionid=1234.
_CREDENTIAL = re.compile(r"^[^/]*@|^[^/]*:.*@|[#;].*=|\?.*(secret|token|signature|key)[^&]*=", re.IGNORECASE)
# By default the client tries again for 15 minutes without a word.
_GCS_PATIENCE = datetime.timedelta(minutes=2)
_HELD_OUT_SHARE, _MOST_HELD_OUT, _HELD_OUT_GROUPS = 0.05, 256, 16


@dataclasses.dataclass(frozen=True)
class RowGroup:
    path: str
    number: int
    rows: int
    language: str = ""
    # Every so many rows are held out for validation. Zero for none.
    hold_out_every: int = 0

    @property
    def held_out_rows(self) -> int:
        return self.rows // self.hold_out_every if self.hold_out_every else 0


@dataclasses.dataclass(frozen=True)
class Corpus:
    location: str
    filesystem: Any
    # Names the content, wherever it lies.
    fingerprint: str
    train: list[RowGroup]
    # With those training groups that have rows held out.
    validation: list[RowGroup]
    # From a training page's URL and text to the text that may be trained on, which may be empty.
    keep_apart: Callable[[str, str], str] | None = None

    @staticmethod
    def open(location: str) -> "Corpus":
        if "://" in location and _CREDENTIAL.search(location.partition("://")[2]):
            raise UsageError("A corpus's URL may hold no credentials. They come from the environment.")
        try:
            location = location if "://" in location else os.path.abspath(os.path.expanduser(location))
            filesystem, root = _locate(location)
            shards = _read_shards(filesystem, root.rstrip("/"), location)
            with ThreadPoolExecutor(16) as threads:
                listed = threads.map(lambda shard: _row_groups(filesystem, root.rstrip("/"), shard), shards)
                groups = list(zip(shards, listed, strict=True))
        except (OSError, pa.ArrowInvalid) as error:
            raise UsageError(f"Cannot read the corpus {location}: {' '.join(str(error).split())}") from None
        train, validation = (
            [group for shard, found in groups if shard["split"] == split for group in found]
            for split in ("train", "validation")
        )
        if sum(group.rows for group in train) < 2:
            raise UsageError(f"{location} is too small to train on: it has under two training documents.")
        if sum(group.rows for group in validation) < MIN_VALIDATION_PAGES:
            train = _hold_out(train)
            validation += [group for group in train if group.hold_out_every]
        fingerprint = hashlib.sha256("".join(shard["sha256"] for shard in shards).encode()).hexdigest()
        return Corpus(location, filesystem, fingerprint, train, validation)

    @property
    def held_out_pages(self) -> int:
        return sum(group.held_out_rows for group in self.train)

    def pages(self, group: RowGroup, held_out: bool = False) -> list[tuple[str, str]]:
        """URLs and texts."""
        with self.filesystem.open_input_file(group.path) as file:
            table = pq.ParquetFile(file).read_row_group(group.number, ["url", "text"], False)
        pages = list(zip(table["url"].to_pylist(), table["text"].to_pylist(), strict=True))[: group.rows]
        if every := group.hold_out_every:
            if held_out:
                return pages[every - 1 :: every]
            del pages[every - 1 :: every]
        return pages

    def read(self, group: RowGroup) -> list[str]:
        return [self.keep_apart(url, text) if self.keep_apart else text for url, text in self.pages(group)]

    def validation_pages(self, most_chars: int) -> list[tuple[str, str]]:
        """The languages take turns."""
        languages = by_language(self.validation)
        found: list[list[tuple[str, str]]] = [[] for _ in languages]
        for pages, groups in zip(found, languages.values(), strict=True):
            for group in groups:
                pages += self.pages(group, held_out=True)
                if sum(len(text) for _, text in pages) >= most_chars / len(languages):
                    break
        turns = [page for turn in itertools.zip_longest(*found) for page in turn if page]
        return turns[: 1 + np.searchsorted(np.cumsum([len(text) for _, text in turns]), most_chars)]

    def limited(self, tokens: int, vocabulary: Vocabulary) -> "Corpus":
        """With just enough training documents to have so many tokens, always the same ones."""
        chosen, all_rows = [], sum(group.rows for group in self.train)
        for groups in by_language(self.train).values():
            wanted = tokens * sum(group.rows for group in groups) / all_rows
            for group in (groups[i] for i in np.random.default_rng(0).permutation(len(groups))):
                totals = np.cumsum([0, *map(len, vocabulary.encode_documents(self.read(group)))])
                if (rows := int(np.searchsorted(totals, wanted))) < len(totals):
                    rows += (rows - 1) // (group.hold_out_every - 1) if group.hold_out_every > 1 else 0
                    chosen.append(dataclasses.replace(group, rows=rows))
                    break
                chosen.append(group)
                wanted -= int(totals[-1])
        return dataclasses.replace(self, train=chosen)


def by_language(groups: list[RowGroup]) -> dict[str, list[RowGroup]]:
    languages: dict[str, list[RowGroup]] = {}
    for group in groups:
        languages.setdefault(group.language, []).append(group)
    return languages


def _locate(location: str) -> tuple[Any, str]:
    """Return Arrow's file system for a location, and its path there."""
    if "://" not in location:
        return pyarrow.fs.LocalFileSystem(), location
    if not location.startswith("gs://"):
        filesystem, path = pyarrow.fs.FileSystem.from_uri(location)
        return filesystem, path
    options: dict[str, object] = {"retry_time_limit": _GCS_PATIENCE}
    if emulator := os.environ.get("STORAGE_EMULATOR_HOST"):
        scheme, _, host = emulator.rpartition("://")
        options |= {"anonymous": True, "scheme": scheme or "http", "endpoint_override": host.rstrip("/")}
    return pyarrow.fs.GcsFileSystem(**options), location.removeprefix("gs://")


def _read_shards(filesystem: Any, root: str, location: str) -> list[dict[str, Any]]:
    if not filesystem.get_file_info(f"{root}/manifest.json").is_file:
        if filesystem.get_file_info(root).type == pyarrow.fs.FileType.NotFound:
            raise UsageError(f"{location} does not exist.")
        raise UsageError(
            f"{location} holds no finished corpus: it has no manifest.json. Run `c4forge build`."
        )
    with filesystem.open_input_stream(f"{root}/manifest.json") as file:
        try:
            manifest = json.loads(file.read())
            is_readable = manifest["format"] == FORMAT and manifest["format_version"] <= FORMAT_VERSION
        except (ValueError, KeyError, TypeError):
            is_readable = False
    if not is_readable:
        raise UsageError(f"{location}/manifest.json is no c4forge manifest of format 1 to {FORMAT_VERSION}.")
    return [shard for shard in manifest["shards"] if shard["rows"]]


def _row_groups(filesystem: Any, root: str, shard: dict[str, Any]) -> list[RowGroup]:
    path = f"{root}/{shard['path']}"
    with filesystem.open_input_file(path) as file:
        if file.size() != shard["bytes"]:
            raise UsageError(f"{path} has {file.size():,} bytes, and the manifest says {shard['bytes']:,}.")
        footer = pq.read_metadata(file)
    return [
        RowGroup(path, number, footer.row_group(number).num_rows, shard.get("language", ""))
        for number in range(footer.num_row_groups)
    ]


def _hold_out(groups: list[RowGroup]) -> list[RowGroup]:
    """From few row groups, so that validation reads little."""
    chosen = set(groups[:: -(-len(groups) // _HELD_OUT_GROUPS)])
    wanted = min(_MOST_HELD_OUT, max(2, _HELD_OUT_SHARE * sum(group.rows for group in groups)))
    every = max(2, int(sum(group.rows for group in chosen) / wanted))
    every = min(every, max(group.rows for group in chosen))
    if every == 1:
        chosen = set(list(filter(chosen.__contains__, groups))[1::2])
    return [
        dataclasses.replace(group, hold_out_every=every) if group in chosen else group for group in groups
    ]
