"""Cached and staged files that are damaged, stale or read-only."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from crawls import COMMAND, files_in, shard_bytes

from c4forge.pipelines import build_corpus, package
from c4forge.pipelines.runners.spark import installation

KERNEL = """
from c4forge.pipelines.text.kernel import kernel
from helpers import step

@kernel
def answer(number):
    return step(number)

print(answer(1), "compiled" if answer.compiled.stats.cache_misses else "loaded")
"""
HELPER = """
from c4forge.pipelines.text.kernel import helper

@helper
def step(number):
    return number + {}
"""
# Root may write anywhere, so a hook refuses in the place of the file system.
READ_ONLY = """
import errno, os, sys

def refuse(event, details):
    is_write = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
    if is_write and str(details[0]).startswith(os.environ["C4FORGE_CACHE"]):
        raise OSError(errno.EROFS, "Read-only file system")

sys.addaudithook(refuse)
"""


@pytest.fixture
def run_kernel(tmp_path):
    def run_kernel(folder="here", step=1, read_only=False):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "main.py").write_text(KERNEL)
        (tmp_path / folder / "helpers.py").write_text(HELPER.format(step))
        (tmp_path / folder / "sitecustomize.py").write_text(READ_ONLY if read_only else "")
        paths = filter(None, [str(tmp_path / folder), os.environ.get("PYTHONPATH")])
        env = os.environ | {"C4FORGE_CACHE": str(tmp_path / "cache"), "PYTHONPATH": os.pathsep.join(paths)}
        return subprocess.check_output([sys.executable, "-B", "-m", "main"], env=env, text=True).strip()

    return run_kernel


def test_a_kernel_is_known_by_its_source_wherever_that_lies(run_kernel):
    assert run_kernel() == "2 compiled"
    assert run_kernel("moved") == "2 loaded"
    assert run_kernel("moved", step=5) == "6 compiled"


def test_a_read_only_cache_is_used_and_stops_nothing(run_kernel):
    assert [run_kernel(read_only=True), run_kernel()] == ["2 compiled", "2 compiled"]
    assert run_kernel(read_only=True) == "2 loaded"


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: bytes(len(data))])
def test_a_damaged_kernel_is_compiled_again(run_kernel, tmp_path, damage):
    run_kernel()
    (cached,) = tmp_path.glob("cache/kernels/*")
    cached.write_bytes(damage(cached.read_bytes()))
    assert [run_kernel(), run_kernel()] == ["2 compiled", "2 loaded"]


def test_a_zeroed_language_table_is_made_again(sample, tmp_path):
    build_corpus(sample, tmp_path / "sound")
    cache = shutil.copytree(package.cache_root(), tmp_path / "cache", ignore=shutil.ignore_patterns("beam-*"))
    tables = list(cache.glob("language-*/char_entries.npy"))
    for table in tables:
        content = table.read_bytes()
        table.write_bytes(content[:128].ljust(len(content), b"\0"))
    command = [*COMMAND, "build", sample, "-o", tmp_path / "out"]
    subprocess.run(command, env=os.environ | {"C4FORGE_CACHE": str(cache)}, check=True)
    assert tables
    assert shard_bytes(tmp_path / "out") == shard_bytes(tmp_path / "sound")


def test_staged_files_with_a_flipped_byte_are_made_again(sample, tmp_path):
    one = min(sample.iterdir())
    options = {"work": tmp_path / "work", "keep_work": True, "overwrite": True, "workers": 1}
    expected = build_corpus(one, tmp_path / "out", **options)
    staged = {path: content for path, content in files_in(tmp_path / "work").items() if content}
    assert len(staged) > 5
    for path, content in staged.items():
        flipped = bytearray(content)
        flipped[len(content) // 2] ^= 1
        (tmp_path / "work" / path).write_bytes(flipped)
        assert build_corpus(one, tmp_path / "out", **options) == expected, path


def test_damaged_jars_are_fetched_again(tmp_path, monkeypatch):
    runner = f"{installation.RUNNER}-{installation.RUNNER_VERSION}"

    def fetch(folder, _home):
        folder.mkdir()
        with zipfile.ZipFile(folder / f"{runner}.jar", "w") as jar:
            jar.writestr("Runner.class", "code")

    monkeypatch.setenv("C4FORGE_CACHE", str(tmp_path))
    monkeypatch.setattr(installation, "_fetch_jars", fetch)
    (jar,) = installation.find_jars(None, tmp_path, print)
    jar.write_bytes(jar.read_bytes().replace(b"code", b"cold"))
    (jar,) = installation.find_jars(None, tmp_path, print)
    assert zipfile.ZipFile(jar).read("Runner.class") == b"code"
