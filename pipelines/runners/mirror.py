"""Copies a crawl's files to the user's own storage, in Common Crawl's layout."""

import collections
import contextlib
import gzip
from collections.abc import Callable
from multiprocessing.pool import ThreadPool
from typing import NamedTuple

from .. import progress as reports
from ..corpus.among_inputs import without_stray_corpora
from ..errors import UsageError, as_build_errors
from ..inputs.inputs import WEB_CONNECTIONS, Inputs, Paths, look_up
from ..inputs.lists import list_that_names, read_list
from ..inputs.source import Source
from ..storage import Folder, PathLike, folder_at
from ..storage.locks import lock
from .display import Display


class Mirrored(NamedTuple):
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
    """Copies the files that are not there yet. Afterwards `output` serves as a `base_url`."""
    target = folder_at(output)
    with as_build_errors(target), lock(target), contextlib.closing(Display(progress)) as display:
        sources = look_up(
            Inputs.of(inputs, base_url, max_files, sample, source).list_files(without_stray_corpora)
        )
        paths = {source.listed_as or source.name: source for source in sources}
        if len(paths) < len(sources):
            raise UsageError("Two inputs have the same name, and would be copied to the same place.")
        if target.is_local:
            for folder in {path.rpartition("/")[0] for path in paths}:
                (target / folder).delete_drafts()
        display.start_copying(sum(source.weight for source in sources))
        with ThreadPool(WEB_CONNECTIONS) as lanes:
            copied = sum(
                lanes.imap_unordered(lambda path: _copy(paths[path], target, path, display.advance), paths)
            )
        _write_lists(target, list(paths))
    return Mirrored(copied, len(paths) - copied)


def _copy(source: Source, target: Folder, path: str, report: Callable[[reports.Advance], None]) -> bool:
    # A file appears whole or not at all, so one that is there is done.
    size = target.size(path)
    if size is not None and source.size not in (None, size):
        raise UsageError(f"{target}/{path} exists, and its size differs from the source's. Move it away.")
    if size is not None:
        report(reports.Advance(skipped=source.weight))
        return False
    with source.open() as download, target.create(path, durable=True) as file:
        while data := download.read(2**21):
            file.write(data)
            report(reports.Advance(len(data), len(data)))
    return True


def _write_lists(target: Folder, paths: list[str]) -> None:
    """Each crawl's list names the files that the mirror has, so that a partial one builds too."""
    crawls = collections.defaultdict(set)
    for path in paths:
        if name := list_that_names(path):
            crawls[name].add(path)
    for name, listed in crawls.items():
        if target.size(name):
            listed.update(read_list(f"{target}/{name}"))
        target.write(name, gzip.compress("".join(f"{path}\n" for path in sorted(listed)).encode(), mtime=0))
