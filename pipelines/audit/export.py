"""Writes a corpus in the layout of allenai/c4."""

import collections
import io
import json
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa
from isal import igzip

from ..corpus.manifest import Manifest, Shard
from ..corpus.shards import SCHEMA, read_shard
from ..errors import UsageError
from ..storage import Folder, PathLike, folder_at
from .json_values import json_values


def export_jsonl(corpus: PathLike, output: PathLike) -> list[str]:
    """Write one gzipped JSON Lines file for each shard, and return their names."""
    folder = folder_at(corpus)
    target = folder_at(output)
    shards = _by_exported_name(Manifest.read(folder).shards)
    # Loaders take these files by a glob, so one from another export would mix in.
    if taken := [name for name in target.names() if name.startswith("c4-") and name.endswith(".json.gz")]:
        raise UsageError(f"{target}/{taken[0]} exists. Export into a folder with no such files.")

    refuse_altered(folder, list(shards.values()))
    with ThreadPoolExecutor(os.process_cpu_count()) as threads:
        list(threads.map(lambda name: _export_shard(folder, shards[name], target, name), shards))
    return list(shards)


def refuse_altered(folder: Folder, files: list[Shard]) -> None:
    """Raise a `UsageError` if one of a corpus's files is not as the manifest says."""
    with ThreadPoolExecutor(os.process_cpu_count()) as threads:
        problems = threads.map(lambda file: file.problem_in(folder), files)
        for file, problem in zip(files, problems, strict=True):
            if problem:
                raise UsageError(f"{folder}/{file.path} is {problem}. See `c4forge verify`.")


def _by_exported_name(shards: list[Shard]) -> dict[str, Shard]:
    """Return the shards by the names of their files, which are numbered within each split and language."""
    by_prefix = collections.defaultdict(list)
    for shard in shards:
        by_prefix[_prefix_of(shard)].append(shard)
    return {
        f"{prefix}{number:05d}-of-{len(group):05d}.json.gz": shard
        for prefix, group in by_prefix.items()
        for number, shard in enumerate(group)
    }


def _prefix_of(shard: Shard) -> str:
    if not shard.language:
        return f"c4-{shard.split}."
    if shard.split == "validation":
        return f"c4-{shard.language}-validation.tfrecord-"
    return f"c4-{shard.language}.tfrecord-"


def _export_shard(folder: Folder, shard: Shard, target: Folder, name: str) -> None:
    with target.create(name) as file:
        # With no name and no time in the header, the same rows give the same bytes.
        compressed = igzip.IGzipFile(filename="", mode="wb", compresslevel=2, fileobj=file, mtime=0)
        with io.TextIOWrapper(compressed, "utf-8") as lines:
            for batch in read_shard(folder, shard):
                lines.writelines(f"{json.dumps(row, ensure_ascii=False)}\n" for row in exported_rows(batch))


def exported_rows(documents: pa.RecordBatch) -> list[dict[str, Any]]:
    """Return the rows with the fields of allenai/c4, and then the columns that are not the corpus's own."""
    others = {
        name: json_values(documents[name]) for name in documents.schema.names if name not in SCHEMA.names
    }
    rows = []
    for number, document in enumerate(documents.select(["text", "timestamp", "url"]).to_pylist()):
        moment = document["timestamp"]
        document["timestamp"] = moment.isoformat().replace("+00:00", "Z") if moment else None
        rows.append(document | {name: values[number] for name, values in others.items()})
    return rows
