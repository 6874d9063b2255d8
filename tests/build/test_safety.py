"""Builds that are stopped, resumed, repeated, or aimed at folders with other things in them."""

import contextlib
import os
import resource
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest
from crawls import COMMAND, documents, members, random_records, shard_bytes, write_wet

from c4forge.pipelines import Manifest, UsageError, build_corpus, load_recipe
from c4forge.pipelines.corpus import publish
from c4forge.pipelines.storage import Folder


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    """A crawl that takes long enough to interrupt, and the shards of an unbroken build."""
    folder = tmp_path_factory.mktemp("crawl")
    for seed in range(8):
        write_wet(folder / "in" / f"{seed}.wet.gz", list(random_records(seed, 500)) * 16)
    build_corpus(folder / "in", folder / "out")
    return folder / "in", shard_bytes(folder / "out")


def scans(out):
    """The finished scans, each with the moment at which it was written."""
    return {path.name: path.stat().st_mtime_ns for path in out.glob(".c4forge-work/*/scans/*.json")}


@contextlib.contextmanager
def build_in_mid_scan(inputs, out, *options):
    """A running build that has scanned some files. Its workers are paused, so it cannot end first."""
    command = [*COMMAND, "build", inputs, "-o", out, "--workers", "2", *options]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as driver:
        try:
            while not scans(out):
                assert driver.poll() is None, driver.stderr.read()
                time.sleep(0.002)
            workers = driver.children()
            for worker in workers:
                worker.suspend()
            yield driver, workers
        finally:
            with contextlib.suppress(psutil.Error):
                driver.kill()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("victim", "sent", "status", "message"),
    [
        ("driver", signal.SIGINT, 130, "Stopped"),
        ("driver", signal.SIGTERM, 130, "Stopped"),
        ("driver", signal.SIGKILL, -9, ""),
        ("worker", signal.SIGKILL, 1, "A worker was ended by signal 9"),
    ],
)
def test_a_stopped_build_leaves_nothing_running_and_resumes(crawl, tmp_path, victim, sent, status, message):
    inputs, expected = crawl
    with build_in_mid_scan(inputs, tmp_path) as (driver, workers):
        (driver if victim == "driver" else workers[0]).send_signal(sent)
        for worker in workers:
            with contextlib.suppress(psutil.NoSuchProcess):
                worker.resume()
        # The workers share this pipe, so it closes only when they have all gone.
        err = driver.communicate(timeout=60)[1]
    assert driver.returncode == status, err
    assert message in err
    assert err.count("\n") == bool(message)
    while status < 0 and not all(map(has_ended, workers)):
        time.sleep(0.01)
    assert all(map(has_ended, workers))
    assert not (tmp_path / "manifest.json").exists()
    finished = scans(tmp_path)
    build_corpus(inputs, tmp_path, keep_work=True)
    assert finished.items() <= scans(tmp_path).items()
    assert shard_bytes(tmp_path) == expected


def test_a_running_build_opens_no_socket_and_keeps_others_out(crawl, tmp_path, run):
    with build_in_mid_scan(crawl[0], tmp_path) as (driver, workers):
        assert [process.net_connections("inet") for process in (driver, *workers)] == [[], [], []]
        for place in (["-o", tmp_path], ["-o", tmp_path / "other", "--work", tmp_path / ".c4forge-work"]):
            status, _, err = run("build", crawl[0], *place)
            assert status == 2
            assert "Another build is writing" in err
        for worker in workers:
            worker.resume()
        driver.communicate()
    assert shard_bytes(tmp_path) == crawl[1]


def test_a_build_contacts_nothing(sample, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "def watch(event, details):\n"
        "    if event in ('socket.connect', 'socket.getaddrinfo', 'socket.gethostbyname', 'socket.sendto'):\n"
        "        os._exit(77)\n"
        "sys.addaudithook(watch)\n"
    )
    bare = {
        name: value
        for name, value in os.environ.items()
        if name not in ("NO_GCE_CHECK", "AWS_EC2_METADATA_DISABLED")
    }
    watched = bare | {"PYTHONPATH": str(tmp_path)}
    lookup = [sys.executable, "-c", "import socket; socket.getaddrinfo('localhost', 1)"]
    assert subprocess.run(lookup, env=watched).returncode == 77
    assert subprocess.run([*COMMAND, "build", sample, "-o", tmp_path / "out"], env=watched).returncode == 0


def test_a_disk_that_takes_no_more_ends_the_build_with_one_line(crawl, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))

    command = [*COMMAND, "build", crawl[0], "-o", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_files)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "File too large" in result.stderr
    assert not (tmp_path / "manifest.json").exists()
    build_corpus(crawl[0], tmp_path)
    assert shard_bytes(tmp_path) == crawl[1]


def test_an_old_corpus_stays_until_the_new_one_is_complete(crawl, sample, tmp_path):
    build_corpus(sample, tmp_path)
    old = shard_bytes(tmp_path), Manifest.read(tmp_path)
    with pytest.raises(UsageError, match="--overwrite"):
        build_corpus(crawl[0], tmp_path)
    with build_in_mid_scan(crawl[0], tmp_path, "--overwrite") as (driver, _):
        driver.terminate()
        driver.communicate()
    assert (shard_bytes(tmp_path), Manifest.read(tmp_path)) == old
    build_corpus(crawl[0], tmp_path, overwrite=True)
    assert shard_bytes(tmp_path) == crawl[1]


@pytest.mark.parametrize("moves", range(4))
def test_a_stop_while_shards_move_into_place_is_resumed(sample, tmp_path, monkeypatch, moves):
    one = sorted(sample.iterdir())[0]
    new = build_corpus(one, tmp_path / "new")
    build_corpus(sample, tmp_path / "out")
    shutil.copytree(
        tmp_path / "new", publish.pending_folder(Folder(str(tmp_path / "out")), new.build_id).location
    )
    allowed, move = iter(range(moves)), Folder.move
    monkeypatch.setattr(Folder, "move", lambda *arguments: (next(allowed), move(*arguments)))
    with pytest.raises(StopIteration):
        publish.publish(Folder(str(tmp_path / "out")), new)
    assert not (tmp_path / "out" / "manifest.json").exists()
    assert build_corpus(one, tmp_path / "out") == new
    assert shard_bytes(tmp_path / "out") == shard_bytes(tmp_path / "new")


def test_files_that_are_not_ours_stay(sample, tmp_path):
    theirs = [
        tmp_path / name for name in ("out/notes.txt", "out/train/notes.txt", "work/scans/a.json", "victim")
    ]
    for path in theirs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    build_corpus(sample, tmp_path / "out", work=tmp_path / "work")
    manifest = tmp_path / "out" / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"shards": [', '"shards": [' + STRAY_SHARD, 1))
    build_corpus(sorted(sample.iterdir())[0], tmp_path / "out", work=tmp_path / "work", overwrite=True)
    assert [path.read_text() for path in theirs] == ["mine"] * 4
    assert os.listdir(tmp_path / "work") == ["scans"]
    assert len(shard_bytes(tmp_path / "out")) == 2


STRAY_SHARD = '{"path": "../victim", "split": "train", "rows": 0, "bytes": 0, "sha256": ""},'


@pytest.mark.parametrize("name", ["README.md", "manifest.json", "train/theirs.parquet"])
def test_files_in_the_way_are_refused_even_with_overwrite(sample, tmp_path, name):
    (tmp_path / "train").mkdir()
    (tmp_path / name).write_text("{}")
    with pytest.raises(UsageError, match="is not ours"):
        build_corpus(sample, tmp_path, overwrite=True)
    assert (tmp_path / name).read_text() == "{}"


def test_only_added_repaired_or_changed_files_are_scanned_again(tmp_path):
    inputs, out = tmp_path / "in", tmp_path / "out"
    write_wet(inputs / "b.gz", random_records(0, 40))
    (inputs / "c.gz").write_bytes(b"".join(members(random_records(1, 40)))[:-999])
    build_corpus(inputs, out, allow_damaged=True)

    def new_scans(recipe="c4"):
        before = scans(out)
        build_corpus(inputs, out, recipe, overwrite=True, keep_work=True)
        build_corpus(inputs, tmp_path / "fresh", recipe, overwrite=True)
        assert shard_bytes(out) == shard_bytes(tmp_path / "fresh")
        return len(scans(out).items() - before.items())

    write_wet(inputs / "c.gz", random_records(1, 40))
    (inputs / "a.wet").write_bytes(b"".join(random_records(2, 40)))
    assert new_scans() == 2
    was = (inputs / "a.wet").stat()
    (inputs / "a.wet").write_bytes((inputs / "a.wet").read_bytes().replace(b" the ", b" one "))
    os.utime(inputs / "a.wet", ns=(was.st_atime_ns, was.st_mtime_ns))
    assert new_scans() == 1
    next(out.glob(".c4forge-work/*/scans/*.pages")).write_bytes(b"")
    assert new_scans(load_recipe(span_sentences=2)) <= 1
    assert new_scans(load_recipe(min_sentences=9)) == 3
    build_corpus(inputs, out, overwrite=True)
    assert documents(out)
    assert not list(out.glob(".*"))


def test_a_manifest_with_keys_of_the_users_can_be_replaced(sample, tmp_path):
    first = build_corpus(sample, tmp_path)
    manifest = tmp_path / "manifest.json"
    manifest.write_text(manifest.read_text().replace("{", '{"note": "mine",', 1))
    assert build_corpus(sample, tmp_path, overwrite=True) == first
