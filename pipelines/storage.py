"""Folders that steps write to. A file appears whole or not at all."""

import contextlib
import dataclasses
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO


@dataclasses.dataclass(frozen=True)
class Folder:
    location: str

    def __truediv__(self, name: str) -> "Folder":
        return Folder(f"{self.location}/{name}")

    def __str__(self) -> str:
        return self.location

    def open(self, name: str) -> BinaryIO:
        return open(Path(self.location, name), "rb")

    @contextlib.contextmanager
    def create(self, name: str, durable: bool = False) -> Iterator[BinaryIO]:
        """Writes under another name and then renames. A durable file also survives a power cut."""
        path = Path(self.location, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.draft")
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
        """None if the file is missing or is no JSON."""
        try:
            return json.loads(self.read(name))
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError):
            return None

    def size(self, name: str) -> int | None:
        try:
            return Path(self.location, name).stat().st_size
        except (FileNotFoundError, NotADirectoryError):
            return None

    def names(self) -> list[str]:
        try:
            return sorted(os.listdir(self.location))
        except FileNotFoundError:
            return []

    def move(self, name: str, target: "Folder") -> None:
        path = Path(target.location, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        Path(self.location, name).replace(path)

    def delete(self, name: str) -> None:
        Path(self.location, name).unlink(missing_ok=True)

    def delete_all(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self.location)

    def delete_if_empty(self) -> None:
        with contextlib.suppress(OSError):
            os.rmdir(self.location)
