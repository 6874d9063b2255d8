"""Finds the files of the URL filter's lists, in a user's folder or in the `datatrove` package."""

import enum
import importlib.util
import os
import re
import tarfile
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ...errors import MissingExtraError, UsageError
from ...notices import name_some
from ...storage import folder_at, open_location
from ..core.file_hashes import content_hash
from ..domains.lists import read_list


class Kind(enum.StrEnum):
    """The kinds of list, by the names of their files."""

    DOMAINS = enum.auto()
    URLS = enum.auto()
    BANNED_WORDS = enum.auto()
    SOFT_BANNED_WORDS = enum.auto()
    BANNED_SUBWORDS = enum.auto()


# An editor that hides endings may add a second one.
_LIST_NAME = re.compile(rf"(?P<kind>{'|'.join(Kind)})(\.(txt|csv|tsv|json))*", re.IGNORECASE)
# datatrove packs its domains and URLs into one archive.
_ARCHIVE_NAME = re.compile(r"url_filterblacklists.*\.tar\.gz")
_KINDS_IN_ARCHIVE = (Kind.DOMAINS, Kind.URLS)


class ListContent(NamedTuple):
    kind: Kind
    # What messages call the file.
    place: str
    data: bytes


class ListFiles(NamedTuple):
    folder: str
    # What the manifest calls the folder. The path of an installed package would differ between machines.
    label: str
    names: list[str]

    def content_hashes(self) -> dict[str, str]:
        return {f"{self.label}/{name}": content_hash(f"{self.folder}/{name}") for name in self.names}

    def having(self, *kinds: Kind) -> ListFiles:
        """Return the files that hold a list of one of these kinds."""
        return self._replace(names=[name for name in self.names if set(_kinds_in(name)) & set(kinds)])

    def read(self) -> Iterator[ListContent]:
        for name in self.names:
            location = f"{self.folder}/{name}"
            if _ARCHIVE_NAME.fullmatch(name):
                yield from _read_archive(location)
                continue
            (kind,) = _kinds_in(name)
            with open_location(location) as file:
                yield ListContent(kind, location, read_list(file, location))


def find_lists(folder: str | None, tell: Callable[[str], None] = lambda _: None) -> ListFiles:
    """Return the lists in a folder, or else those of datatrove."""
    if folder is None:
        return _lists_of_datatrove()
    names = [name for name in folder_at(folder).names() if not name.startswith(".")]
    lists = [name for name in names if _kinds_in(name)]
    if not lists:
        raise UsageError(
            f"url_filter takes a folder with any of the files {', '.join(Kind)}, and {folder} is not one. "
            "For a single list of domains, use block_domains."
        )
    if others := [name for name in names if name not in lists]:
        tell(f"url_filter leaves out {name_some(others)} in {folder}. Its lists are named {', '.join(Kind)}.")
    return ListFiles(folder, folder, lists)


def _lists_of_datatrove() -> ListFiles:
    # Importing the package would be slow, and only its data is needed.
    spec = importlib.util.find_spec("datatrove")
    if spec is None or spec.origin is None:
        raise MissingExtraError(
            "url_filter needs the lists in the package datatrove. Install c4forge's `fineweb` extra with "
            "`pip install '.[fineweb]'` in its clone, or name your own lists with --set url_filter=FOLDER."
        )
    folder = os.path.join(os.path.dirname(spec.origin), "assets")
    names = [name for name in folder_at(folder).names() if _kinds_in(name)]
    if {kind for name in names for kind in _kinds_in(name)} != set(Kind):
        raise MissingExtraError(
            f"{folder} lacks some of the lists that url_filter needs. Install the version of datatrove that "
            "c4forge's `fineweb` extra names, with `pip install '.[fineweb]'` in c4forge's clone."
        )
    return ListFiles(folder, "datatrove/assets", names)


def _kinds_in(name: str) -> tuple[Kind, ...]:
    if _ARCHIVE_NAME.fullmatch(name):
        return _KINDS_IN_ARCHIVE
    match = _LIST_NAME.fullmatch(name)
    return (Kind(match["kind"].lower()),) if match else ()


def _read_archive(location: str) -> Iterator[ListContent]:
    try:
        with open_location(location) as file, tarfile.open(fileobj=file, mode="r|gz") as archive:
            for member in archive:
                name = os.path.basename(member.name)
                if name in _KINDS_IN_ARCHIVE and (content := archive.extractfile(member)):
                    place = f"{name} in {location}"
                    yield ListContent(Kind(name), place, read_list(content, place))
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise UsageError(f"{location} is cut off or corrupt: {error}. Copy or install it again.") from None
