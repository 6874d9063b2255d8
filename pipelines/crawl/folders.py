"""The files that a path, a folder or a glob stands for, on a disk or in an object store."""

import fnmatch
import glob
import os
from collections.abc import Collection, Iterable, Iterator

from ..corpus import manifest
from ..errors import UsageError
from ..storage import Folder, RemoteFolder
from .lists import is_list
from .source import Source


def local_files(argument: str, skip: Collection[str]) -> list[Source]:
    """The folders in `skip` are left out where a folder or a glob takes them in."""
    path = os.path.expanduser(argument)
    if os.path.isdir(path):
        files = list(
            _walk(path, {*skip} - {os.path.realpath(path)}, is_output=os.path.realpath(path) in skip)
        )
    elif os.path.lexists(path):
        files = [path]
    else:
        seen = set(skip)
        files = [
            file
            for match in glob.glob(path, recursive=True)
            if not is_list(match) and not _lies_in(os.path.realpath(match), skip)
            for file in (_walk(match, seen) if os.path.isdir(match) else [match])
        ]
    if not files:
        is_glob = glob.escape(path) != path
        problem = (
            "holds no files" if os.path.isdir(path) else "matches no files" if is_glob else "does not exist"
        )
        raise UsageError(f"{argument} {problem}.")
    return [Source(os.path.abspath(file), os.path.basename(file)) for file in files]


def stored_files(argument: str, skip: Collection[str]) -> list[Source]:
    parts = argument.rstrip("/").split("/")
    fixed = next((i for i, part in enumerate(parts) if i > 2 and glob.escape(part) != part), len(parts))
    if fixed == len(parts) > 3 and (facts := RemoteFolder("/".join(parts[:-1])).facts(parts[-1])):
        return [Source(argument, parts[-1], *facts)]
    root = "/".join(parts[:fixed])
    sources = [
        Source(f"{root}/{path}", path.rpartition("/")[2], *facts)
        for path, facts in RemoteFolder(root).files().items()
        if _matches(path.split("/"), parts[fixed:])
        and not (is_list(path) or "/." in f"/{path}" or _lies_in(f"{root}/{path}", {*skip} - {root}))
    ]
    for folder in {s.location.rpartition("/")[0] for s in sources if s.name == manifest.FILE} - {*skip}:
        if (listed := _shards_of(RemoteFolder(folder))) is not None:
            shards = set(listed)
            sources = [s for s in sources if s.location in shards or not _lies_in(s.location, [folder])]
    if not sources:
        raise UsageError(f"{argument} {'matches no files' if parts[fixed:] else 'does not exist'}.")
    return sources


def _matches(names: list[str], patterns: list[str]) -> bool:
    """As a glob does, with a folder that matches standing for all below it."""
    if not patterns or not names:
        return not patterns
    if patterns[0] == "**":
        return _matches(names, patterns[1:]) or _matches(names[1:], patterns)
    return fnmatch.fnmatchcase(names[0], patterns[0]) and _matches(names[1:], patterns[1:])


def _lies_in(location: str, folders: Iterable[str]) -> bool:
    return any(f"{location}/".startswith(f"{folder}/") for folder in folders)


def _shards_of(folder: Folder) -> list[str] | None:
    """The files that hold a finished corpus's documents, or None for any other folder."""
    if not manifest.is_manifest(folder.read_json(manifest.FILE)):
        return None
    return [f"{folder}/{shard.path}" for shard in manifest.Manifest.read(folder).shards]


def _walk(folder: str, seen: set[str], is_output: bool = False) -> Iterator[str]:
    """The files below a folder, less hidden ones and lists. Links are followed, but not in circles."""
    real = os.path.realpath(folder)
    if real in seen:
        return
    seen.add(real)
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise UsageError(f"Cannot read {folder}: {error.strerror}.") from None
    # A build that writes into its input folder must not read its last result.
    if not is_output and (shards := _shards_of(Folder(folder))) is not None:
        yield from shards
        return
    for entry in entries:
        if not entry.name.startswith(".") and not is_list(entry.name):
            yield from _walk(entry.path, seen) if entry.is_dir() else [entry.path]
