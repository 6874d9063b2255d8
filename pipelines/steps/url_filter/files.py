"""Finds the files of the URL filter's lists, in a user's folder or in the `datatrove` package."""

import enum
import gzip
import importlib.util
import os
import re
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from ...errors import MissingExtraError, UsageError
from ...notices import name_some, notify
from ...storage import folder_at
from ..core.shared_files import local_file
from ..domains.lists import read_list


class Kind(enum.StrEnum):
    """The kinds of list, by the names of their files."""

    DOMAINS = enum.auto()
    URLS = enum.auto()
    BANNED_WORDS = enum.auto()
    SOFT_BANNED_WORDS = enum.auto()
    BANNED_SUBWORDS = enum.auto()


ADDRESS_KINDS = (Kind.DOMAINS, Kind.URLS)
WORD_KINDS = (Kind.BANNED_WORDS, Kind.SOFT_BANNED_WORDS, Kind.BANNED_SUBWORDS)
# An editor that hides endings may add a second one.
_LIST_NAME = re.compile(rf"(?P<kind>{'|'.join(Kind)})(\.(txt|csv|tsv|json))*", re.IGNORECASE)
# datatrove packs its domains and URLs into one archive.
_ARCHIVE_NAME = re.compile(r"url_filterblacklists.*\.tar\.gz")
# The manifest has these names, since the path of an installed package differs between machines.
DATATROVE_LISTS = (
    "datatrove/assets/url_filterblacklistsv0_3_0.tar.gz",
    "datatrove/assets/banned_words.txt",
    "datatrove/assets/soft_banned_words.txt",
    "datatrove/assets/banned_subwords.txt",
)


class ListContent(NamedTuple):
    kind: Kind
    # What messages call the file.
    place: str
    data: bytes


def lists_in(location: str) -> list[str]:
    """Return the lists in a folder, or the location itself if it is one list."""
    if _kinds_in(location) and not os.path.isdir(location):
        return [location]
    folder = folder_at(location)
    names = [name for name in folder.names() if not name.startswith(".")]
    lists = [f"{folder}/{name}" for name in names if _kinds_in(name)]
    if not lists:
        raise UsageError(
            f"url_filter takes a folder with any of the files {', '.join(Kind)}, and {location} is not one. "
            "For a list of domains under another name, use block_domains."
        )
    if others := [name for name in names if not _kinds_in(name)]:
        notify(f"url_filter leaves out {name_some(others)} in {folder}. It reads only {', '.join(Kind)}.")
    return lists


def find_datatrove_lists() -> dict[str, str]:
    """Return the path of each of `DATATROVE_LISTS`."""
    # Importing the package would be slow, and only its data is needed.
    spec = importlib.util.find_spec("datatrove")
    if spec and spec.origin:
        packages = Path(spec.origin).parents[1]
        if all((packages / name).is_file() for name in DATATROVE_LISTS):
            return {name: str(packages / name) for name in DATATROVE_LISTS}
    raise MissingExtraError(
        "url_filter needs the lists of datatrove 0.10.1. Install c4forge's `fineweb` extra with "
        "`pip install '.[fineweb]'` in its clone, or name your own lists with --set url_filter=FOLDER."
    )


def lists_of_kinds(names: Iterable[str], kinds: Iterable[Kind]) -> list[str]:
    return [name for name in names if set(_kinds_in(name)) & set(kinds)]


def read_lists(names: Iterable[str]) -> Iterator[ListContent]:
    """Yield the content of some of the step's shared files."""
    for name in names:
        with open(local_file(name).path, "rb") as file:
            if _ARCHIVE_NAME.fullmatch(os.path.basename(name)):
                yield from _read_archive(file, name)
            else:
                (kind,) = _kinds_in(name)
                yield ListContent(kind, name, read_list(file, name))


def _kinds_in(location: str) -> tuple[Kind, ...]:
    name = os.path.basename(location)
    if _ARCHIVE_NAME.fullmatch(name):
        return ADDRESS_KINDS
    match = _LIST_NAME.fullmatch(name)
    return (Kind(match["kind"].lower()),) if match else ()


def _read_archive(file: IO[bytes], location: str) -> Iterator[ListContent]:
    try:
        with tarfile.open(fileobj=file, mode="r:gz") as archive:
            for member in archive:
                name = os.path.basename(member.name)
                if name in ADDRESS_KINDS and (content := archive.extractfile(member)):
                    place = f"{name} in {location}"
                    yield ListContent(Kind(name), place, read_list(content, place))
    except (tarfile.TarError, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UsageError(f"{location} is cut off or corrupt: {error}. Copy or install it again.") from None
