"""Copies a crawl's files to the user's own storage, in Common Crawl's layout."""

import collections
import contextlib
import functools
import gzip
from multiprocessing.pool import ThreadPool
from typing import NamedTuple

from ..corpus.among_inputs import without_stray_corpora
from ..errors import UsageError, as_build_errors
from ..inputs.inputs import WEB_CONNECTIONS, Inputs, Paths, look_up
from ..inputs.lists import list_that_names, read_list
from ..inputs.source import Source
from ..progress import Advance
from ..storage import Folder, PathLike, folder_at
from ..storage.locks import lock
from .display import Display

_CHUNK_BYTES = 2**21


class Mirrored(NamedTuple):
    """The numbers of files in a mirror."""

    copied: int
    # Files that an earlier run had copied.
    kept: int


def mirror_crawl(
    inputs: Paths,
    output: PathLike,
    *,
    base_url: PathLike | None = None,
    max_files: int | None = None,
    sample: float | None = None,
    source: str = "wet",
    progress: bool = False,
) -> Mirrored:
    """Copy the files that are not there yet. Afterwards `output` serves as a `base_url`."""
    target = folder_at(output)
    with as_build_errors(target), lock(target), contextlib.closing(Display(progress)) as display:
        listed = Inputs.of(inputs, base_url, max_files, sample, source).list_files(without_stray_corpora)
        sources = look_up(listed)
        paths = [_path_in_mirror(one) for one in sources]
        if len(set(paths)) < len(paths):
            raise UsageError("Two inputs have the same name, and would be copied to the same place.")
        if target.is_local:
            _delete_unfinished_copies(target, paths)

        display.start_copying(sum(one.weight for one in sources))
        copy = functools.partial(_copy_if_absent, target=target, display=display)
        with ThreadPool(WEB_CONNECTIONS) as threads:
            copied = sum(threads.imap_unordered(copy, sources))
        _write_lists(target, paths)
    return Mirrored(copied=copied, kept=len(paths) - copied)


def _path_in_mirror(source: Source) -> str:
    return source.listed_as or source.name


def _delete_unfinished_copies(target: Folder, paths: list[str]) -> None:
    for folder in {path.rpartition("/")[0] for path in paths}:
        (target / folder).delete_drafts()


def _copy_if_absent(source: Source, target: Folder, display: Display) -> bool:
    """Say whether the file had to be copied. A copy appears whole or not at all."""
    path = _path_in_mirror(source)
    present_size = target.size(path)
    if present_size is not None:
        if source.size not in (None, present_size):
            raise UsageError(f"{target}/{path} exists, and its size differs from the source's. Move it away.")
        display.advance(Advance(skipped=source.weight))
        return False
    with source.open() as download, target.create(path, durable=True) as file:
        while chunk := download.read(_CHUNK_BYTES):
            file.write(chunk)
            display.advance(Advance(read=len(chunk), inflated=len(chunk)))
    return True


def _write_lists(target: Folder, paths: list[str]) -> None:
    """Write a list for each crawl of the files that the mirror has, so that a partial mirror builds too."""
    paths_by_list = collections.defaultdict(set)
    for path in paths:
        if list_name := list_that_names(path):
            paths_by_list[list_name].add(path)
    for list_name, listed in paths_by_list.items():
        if target.size(list_name):
            listed.update(read_list(f"{target}/{list_name}"))
        text = "".join(f"{path}\n" for path in sorted(listed))
        target.write(list_name, gzip.compress(text.encode(), mtime=0))
