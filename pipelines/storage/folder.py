"""A folder on a local disk. A file in it appears whole or not at all."""

import contextlib
import dataclasses
import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self

_DRAFT = re.compile(r"(?P<folder>.*/)?\.(?P<name>[^/]+)\.[0-9a-f]{32}\.draft")


class FileFacts(NamedTuple):
    size: int
    # Changes whenever the content may have.
    stamp: str


def draft_path(path: str) -> str:
    """Return a new, hidden name beside a file, under which it is written until it is whole."""
    folder, slash, name = path.rpartition("/")
    return f"{folder}{slash}.{name}.{uuid.uuid4().hex}.draft"


def final_path(path: str) -> str:
    """Return the path that a draft was going to get. Any other path stays as it is."""
    draft = _DRAFT.fullmatch(path)
    return f"{draft['folder'] or ''}{draft['name']}" if draft else path


@dataclasses.dataclass(frozen=True)
class Folder:
    """No method deletes a folder with its contents: files are deleted by name, or not at all."""

    location: str
    is_local = True

    def __truediv__(self, name: str) -> Self:
        return type(self)(f"{self.location}/{name}")

    def __str__(self) -> str:
        return self.location

    def open(self, name: str, streaming: bool = True) -> BinaryIO:
        return open(Path(self.location, name), "rb")

    @contextlib.contextmanager
    def create(self, name: str, durable: bool = False) -> Iterator[BinaryIO]:
        """Write a file as a draft and then rename it. A durable file also survives a power cut."""
        path = Path(self.location, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(self.location, draft_path(name))
        try:
            with open(draft, "wb") as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def write(self, name: str, data: bytes, durable: bool = False) -> None:
        with self.create(name, durable) as file:
            file.write(data)

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.read()

    def read_json(self, name: str) -> Any:
        """Return the file's value, or None if the file is missing or is not JSON."""
        try:
            return json.loads(self.read(name))
        except FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError:
            return None

    def size(self, name: str) -> int | None:
        try:
            return Path(self.location, name).stat().st_size
        except FileNotFoundError, NotADirectoryError:
            return None

    def names(self) -> list[str]:
        """Return the names of the files directly in this folder."""
        _, _, files = next(os.walk(self.location), ("", [], []))
        return sorted(files)

    def paths(self) -> list[str]:
        """Return the relative paths of all files below this folder. Links to folders are not followed."""
        root = Path(self.location)
        return sorted(
            (folder / name).relative_to(root).as_posix() for folder, _, names in root.walk() for name in names
        )

    def move(self, name: str, target: Folder) -> None:
        path = Path(target.location, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        Path(self.location, name).replace(path)

    def delete(self, name: str) -> None:
        Path(self.location, name).unlink(missing_ok=True)

    def delete_each(self, names: Iterable[str]) -> None:
        for name in names:
            self.delete(name)

    def delete_drafts(self) -> None:
        """Delete what killed writers left directly in this folder."""
        self.delete_each(name for name in self.names() if final_path(name) != name)

    def delete_if_empty(self) -> None:
        with contextlib.suppress(OSError):
            os.rmdir(self.location)

    def delete_empty_folders(self) -> None:
        """Delete each folder from this one down that holds no file at any depth."""
        for folder, _, _ in os.walk(self.location, topdown=False):
            Folder(folder).delete_if_empty()
