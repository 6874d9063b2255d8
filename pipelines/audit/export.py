"""Takes documents out of a corpus: a few to look at, or all in the layout of allenai/c4."""

import io
import json
import os
import random
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from isal import igzip

from ..corpus.manifest import Manifest, Shard
from ..corpus.shards import read_shard
from ..errors import UsageError
from ..storage import Folder, PathLike, folder_at


def export_jsonl(corpus: PathLike, output: PathLike) -> list[str]:
    """One gzipped JSON Lines file for each shard. Returns their names."""
    folder, target = folder_at(corpus), folder_at(output)
    manifest = Manifest.read(folder)
    names: dict[str, Shard] = {}
    for stem in dict.fromkeys(map(_stem, manifest.shards)):
        shards = [shard for shard in manifest.shards if _stem(shard) == stem]
        names |= {f"{stem}{i:05d}-of-{len(shards):05d}.json.gz": shard for i, shard in enumerate(shards)}
    # Loaders take these files by a glob, so one from another export would mix in.
    if taken := [name for name in target.names() if name.startswith("c4-") and name.endswith(".json.gz")]:
        raise UsageError(f"{target}/{taken[0]} exists. Export into a folder with no such files.")
    with ThreadPoolExecutor(os.process_cpu_count()) as threads:
        for shard, problem in zip(
            names.values(), threads.map(lambda s: s.problem_in(folder), names.values()), strict=True
        ):
            if problem:
                raise UsageError(f"{folder}/{shard.path} is {problem}. See `c4forge verify`.")
        list(threads.map(lambda name: _write(folder, names[name], target, name), names))
    return list(names)


def _stem(shard: Shard) -> str:
    if not shard.language:
        return f"c4-{shard.split}."
    return f"c4-{shard.language}{'-validation' * (shard.split == 'validation')}.tfrecord-"


def _write(folder: Folder, shard: Shard, target: Folder, name: str) -> None:
    with (
        target.create(name) as file,
        io.TextIOWrapper(igzip.IGzipFile("", "wb", 2, file, 0), "utf-8") as lines,
    ):
        for batch in read_shard(folder, shard):
            lines.writelines(f"{json.dumps(row, ensure_ascii=False)}\n" for row in _as_released(batch))


def _as_released(batch: pa.RecordBatch) -> list[dict[str, Any]]:
    return [
        {
            "text": row["text"],
            "timestamp": row["timestamp"] and row["timestamp"].isoformat().replace("+00:00", "Z"),
            "url": row["url"],
            **({"reason": row["reason"]} if "reason" in row else {}),
        }
        for row in batch.to_pylist()
    ]


def sample_documents(
    corpus: PathLike, split: str = "train", count: int = 3, seed: int = 0
) -> list[dict[str, Any]]:
    """Drawn evenly from the whole split, reading only the row groups that hold them."""
    folder = folder_at(corpus)
    manifest = Manifest.read(folder)
    shards = [shard for shard in (*manifest.shards, *manifest.extras) if shard.split == split]
    if not shards and split == "rejected":
        raise UsageError(f"{folder} has no {split} pages. --keep-rejected keeps them when you build.")
    total, first = sum(shard.rows for shard in shards), 0
    wanted, documents = sorted(random.Random(seed).sample(range(total), min(max(count, 0), total))), []
    for shard in shards:
        if rows := [row - first for row in wanted if first <= row < first + shard.rows]:
            with folder.open(shard.path) as file:
                parquet, start = pq.ParquetFile(file), 0
                for group in range(parquet.num_row_groups):
                    size = parquet.metadata.row_group(group).num_rows
                    if here := [row - start for row in rows if start <= row < start + size]:
                        table = parquet.read_row_group(group)
                        documents += [found for row in here for found in _as_released(table.slice(row, 1))]
                    start += size
        first += shard.rows
    return documents
