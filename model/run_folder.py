"""A run's folder: its settings, its vocabulary and its checkpoints. Nothing in it is pickled."""

import contextlib
import dataclasses
import fcntl
import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import safetensors
from safetensors.torch import save_file
from torch import Tensor

from . import vocab
from .config import Settings, Shape, flag_of
from .errors import TrainingError, UsageError
from .ranks import Ranks, fill, whole
from .vocab import Vocabulary

FORMAT_VERSION = 1
KEPT_CHECKPOINTS = 2
_RUN, _STATE, _DRAFT = "run.json", "state.json", ".draft"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def exists(self) -> bool:
        return (self.path / _RUN).is_file()

    def facts(self) -> dict[str, Any]:
        facts: dict[str, Any] = json.loads((self.path / _RUN).read_bytes())
        if facts["format_version"] > FORMAT_VERSION:
            raise UsageError(f"{self.path} has run format {facts['format_version']}. Upgrade c4forge.")
        return facts

    def shape(self) -> Shape:
        return Shape(**self.facts()["shape"])

    @contextlib.contextmanager
    def lock(self) -> Iterator[None]:
        """The lock goes with this process, however that ends."""
        self.path.mkdir(parents=True, exist_ok=True)
        handles = [os.open(self.path, os.O_RDONLY)]

        def release() -> None:
            while handles:
                os.close(handles.pop())

        # A forked loader would share the lock, and it outlives a killed trainer by some seconds.
        os.register_at_fork(after_in_child=release)
        try:
            fcntl.flock(handles[0], fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"Another run is writing to {self.path}.") from None
        else:
            yield
        finally:
            release()

    def check_fits(self, settings: Settings, corpus: str) -> None:
        if not self.exists:
            if self.path.exists() and any(not path.name.startswith(".") for path in self.path.iterdir()):
                raise UsageError(f"{self.path} holds files and no run. Choose another --output.")
            return
        facts = self.facts()
        if facts["corpus"] != corpus:
            raise UsageError(
                f"The run in {self.path} had another corpus or other tasks. Choose another --output."
            )
        for field in dataclasses.fields(settings):
            was, now = facts["settings"].get(field.name, field.default), getattr(settings, field.name)
            if was != now and not field.metadata["free"]:
                raise UsageError(
                    f"The run in {self.path} has {flag_of(field.name)} {was!r}, not {now!r}. "
                    "Give the same to resume it, or choose another --output."
                )

    def describe(self, settings: Settings, shape: Shape, vocabulary: Vocabulary, corpus: str) -> None:
        parts = {
            "settings": dataclasses.asdict(settings),
            "shape": dataclasses.asdict(shape),
            "corpus": corpus,
        }
        facts = json.dumps({"format_version": FORMAT_VERSION, **parts}, indent=1).encode()
        for name, content in ((_RUN, facts), (vocab.FILE, vocabulary.model)):
            (self.path / _DRAFT).write_bytes(content)
            (self.path / _DRAFT).replace(self.path / name)

    def checkpoints(self) -> list[Path]:
        """The oldest first."""
        return sorted(
            path for path in self.path.glob("checkpoints/*") if re.fullmatch(r"step-\d{9}", path.name)
        )

    def save(self, parts: Mapping[str, Mapping[str, Tensor]], state: dict[str, Any], ranks: Ranks) -> None:
        """Every rank calls this. The folder gets its name only when all in it is on the disk."""
        step, draft = state["step"], self.path / "checkpoints" / _DRAFT
        if ranks.is_first:
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
        for part, tensors in parts.items():
            gathered = {}
            for name, tensor in tensors.items():
                values = whole(tensor.detach())
                if not values.isfinite().all():
                    raise TrainingError(f"{name} is not finite at step {step:,}. {self.what_stays()}")
                if ranks.is_first:
                    gathered[name] = values.cpu().contiguous()
            if ranks.is_first:
                save_file(gathered, draft / f"{part}.safetensors")
        if ranks.is_first:
            (draft / _STATE).write_text(json.dumps(state))
            for path in draft.iterdir():
                with open(path, "rb") as file:
                    os.fsync(file.fileno())
            draft.rename(draft.with_name(_name_of(step)))
            self.prune()
        ranks.wait()

    def prune(self) -> None:
        """Leaves the newest checkpoints and the best. The others lose their names before their files."""
        draft = self.path / "checkpoints" / _DRAFT
        shutil.rmtree(draft, ignore_errors=True)
        for old in set(self.checkpoints()[:-KEPT_CHECKPOINTS]) - {self.best()}:
            shutil.rmtree(old.rename(draft))

    def best(self) -> Path:
        """The checkpoint with the best score, or the newest if none has a score or the best is gone."""
        newest = self.checkpoints()[-1]
        best = self.restore({}, newest).get("best")
        return newest.with_name(_name_of(best["step"])) if best and self.holds(best["step"]) else newest

    def holds(self, step: int) -> bool:
        return any(path.name == _name_of(step) for path in self.checkpoints())

    def restore(self, parts: Mapping[str, Mapping[str, Tensor]], checkpoint: Path) -> dict[str, Any]:
        """Fills the tensors one at a time, and returns the checkpoint's state."""
        try:
            for part, tensors in parts.items():
                with safetensors.safe_open(checkpoint / f"{part}.safetensors", "pt") as file:
                    for name, tensor in tensors.items():
                        fill(tensor, file.get_tensor(name))
            state: dict[str, Any] = json.loads((checkpoint / _STATE).read_bytes())
        except (safetensors.SafetensorError, OSError, ValueError) as error:
            raise UsageError(f"{checkpoint} is damaged ({error}). Delete it to use another.") from None
        return state

    def what_stays(self) -> str:
        found = self.checkpoints()
        return f"The last good checkpoint is {found[-1]}." if found else "There is no checkpoint yet."


def _name_of(step: int) -> str:
    return f"step-{step:09d}"
