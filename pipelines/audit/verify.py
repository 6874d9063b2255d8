"""Checks a corpus against its manifest and, if asked, its documents against its recipe."""

import dataclasses
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from ..corpus.layout import FOLDERS
from ..corpus.manifest import Manifest
from ..storage import Folder, PathLike, folder_at


@dataclasses.dataclass(frozen=True)
class Problem:
    path: str
    problem: str


def verify_corpus(corpus: PathLike, deep: bool = False) -> list[Problem]:
    folder = folder_at(corpus)
    manifest = Manifest.read(folder)
    files = [*manifest.shards, *manifest.extras]
    with ThreadPoolExecutor(8) as threads:
        found = threads.map(lambda file: file.problem_in(folder), files)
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
        problems += check_documents(folder, manifest, sound)
    return problems


def _strays(folder: Folder, listed: set[str]) -> Iterator[Problem]:
    for part in FOLDERS:
        for name in (folder / part).paths():
            if f"{part}/{name}" not in listed and "/." not in f"/{name}":
                yield Problem(f"{part}/{name}", "extra: the manifest does not list it")
