"""Arrays that are built once for each machine."""

import errno
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from c4forge.pipelines.errors import BuildError
from c4forge.pipelines.storage import mapped_arrays as module
from c4forge.pipelines.storage.mapped_arrays import mapped_arrays


@pytest.fixture(autouse=True)
def entries(tmp_path, monkeypatch):
    monkeypatch.setenv("C4FORGE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / "cache/mapped"


class Builder:
    def __init__(self, full_disks=0):
        self.calls = 0
        self.full_disks = full_disks

    def __call__(self, out):
        self.calls += 1
        out.append("numbers", np.arange(3))
        if self.calls <= self.full_disks:
            raise OSError(errno.ENOSPC, "No space left on device")
        out.append("numbers", np.arange(3, 5))

    def open(self, version=1):
        numbers = mapped_arrays("test", version, self)["numbers"]
        assert numbers.tolist() == [0, 1, 2, 3, 4] and not numbers.flags.writeable
        return numbers


def test_those_who_race_build_once():
    builder = Builder()
    start = threading.Barrier(4)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: (start.wait(), builder.open()), range(4)))
    assert builder.calls == 1


def test_another_version_or_a_damaged_file_is_built_again(entries):
    builder = Builder()
    builder.open()
    next(entries.glob("*/numbers")).write_bytes(bytes(40))
    builder.open()
    builder.open(version=2)
    assert builder.calls == 3


def test_a_full_cache_is_left_clean_and_the_temporary_folder_is_used(entries):
    builder = Builder(full_disks=1)
    builder.open()
    builder.open()
    assert builder.calls == 2
    assert [path.name for path in entries.iterdir()] == [".lock"]
    with pytest.raises(BuildError, match=r"No space left.*C4FORGE_CACHE"):
        Builder(full_disks=2).open(version=2)


def test_a_cache_that_cannot_be_made_is_no_obstacle(entries):
    entries.parent.write_text("a file")
    Builder().open()


def test_old_entries_are_deleted_and_stay_readable(entries, monkeypatch):
    monkeypatch.setattr(module, "MAX_ENTRIES", 2)
    opened = [Builder().open(version) for version in range(5)]
    assert len(list(entries.glob("test-*"))) == 2
    assert opened[0].sum() == 10
