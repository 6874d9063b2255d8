"""Checks a corpus against its manifest and, if asked, its documents against its recipe."""

import dataclasses
import hashlib
import io
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import cast

from ..corpus.manifest import FOLDERS, Manifest, Shard
from ..crawl.inputs import PathLike
from ..storage import Folder, folder_at


@dataclasses.dataclass(frozen=True)
class Problem:
    path: str
    problem: str


def verify_corpus(corpus: PathLike, deep: bool = False) -> list[Problem]:
    folder = folder_at(corpus)
    manifest = Manifest.read(folder)
    files = [*manifest.shards, *manifest.extras]
    with ThreadPoolExecutor(8) as threads:
        found = threads.map(lambda file: file_problem(folder, file), files)
        problems = [
            Problem(file.path, problem) for file, problem in zip(files, found, strict=True) if problem
        ]
    problems += _strays(folder, {file.path for file in files})
    if sum(shard.rows for shard in manifest.shards) != manifest.pages_out:
        problems.append(Problem("manifest.json", "the shards' rows do not add up to pages_out"))
    if deep:
        from .deep import check_documents  # It loads the kernels, which the quick check does without.

        broken = {problem.path for problem in problems}
        sound = [shard for shard in manifest.shards if shard.path not in broken]
        problems += [Problem(*found) for found in check_documents(folder, manifest, sound)]
    return problems


def file_problem(folder: Folder, file: Shard) -> str | None:
    size = folder.size(file.path)
    if size is None:
        return "missing"
    if size != file.bytes:
        return f"altered: {size:,} bytes where the manifest says {file.bytes:,}"
    with folder.open(file.path) as opened:
        digest = hashlib.file_digest(cast(io.BufferedReader, opened), "sha256").hexdigest()
    return None if digest == file.sha256 else "altered: its SHA-256 differs from the manifest's"


def _strays(folder: Folder, listed: set[str]) -> Iterator[Problem]:
    for part in FOLDERS:
        for name in (folder / part).names():
            if f"{part}/{name}" not in listed and not name.startswith("."):
                yield Problem(f"{part}/{name}", "extra: the manifest does not list it")
