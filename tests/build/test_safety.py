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
from crawls import COMMAND, random_records, shard_bytes, write_wet

from c4forge.pipelines import Manifest, UsageError, build_corpus
from c4forge.pipelines.corpus import publish
from c4forge.pipelines.storage import Folder

# An entry for a manifest that points out of its corpus.
STRAY_SHARD = '{"path": "../victim", "split": "train", "rows": 0, "bytes": 0, "sha256": ""},'


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    """Return a crawl that takes long enough to interrupt, and the shards of an unbroken build."""
    folder = tmp_path_factory.mktemp("crawl")
    for seed in range(8):
        write_wet(folder / "in" / f"{seed}.wet.gz", list(random_records(seed, 500)) * 16)
    build_corpus(folder / "in", folder / "out")
    return folder / "in", shard_bytes(folder / "out")


def finished_passes(out):
    """Return the marker of each pass over a file that is staged, with the moment at which it was written."""
    return {path.name: path.stat().st_mtime_ns for path in out.glob(".c4forge-work/*/passes/*.json")}


@contextlib.contextmanager
def build_in_first_pass(inputs, out, *options):
    """Yield a running build that has read some files. Its workers are paused, so it cannot end first."""
    command = [*COMMAND, "build", inputs, "-o", out, "--workers", "2", *options]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as driver:
        try:
            while not finished_passes(out):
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
    with build_in_first_pass(inputs, tmp_path) as (driver, workers):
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
    finished = finished_passes(tmp_path)
    build_corpus(inputs, tmp_path, keep_work=True)
    assert finished.items() <= finished_passes(tmp_path).items()
    assert shard_bytes(tmp_path) == expected


def test_a_running_build_opens_no_socket_and_keeps_others_out(crawl, tmp_path, run):
    with build_in_first_pass(crawl[0], tmp_path) as (driver, workers):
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
    paths = filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")])
    watched = bare | {"PYTHONPATH": os.pathsep.join(paths)}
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
    with build_in_first_pass(crawl[0], tmp_path, "--overwrite") as (driver, _):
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
    output = Folder(str(tmp_path / "out"))
    shutil.copytree(tmp_path / "new", publish.pending_folder(output, new.build_id).location)
    card = (tmp_path / "new" / "README.md").read_bytes()
    move = Folder.move
    allowed_moves = iter(range(moves))

    def move_until_stopped(*arguments):
        next(allowed_moves)
        move(*arguments)

    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(Folder, "move", move_until_stopped)
        publish.publish(output, new, card)
    assert not (tmp_path / "out" / "manifest.json").exists()
    assert build_corpus(one, tmp_path / "out") == new
    assert shard_bytes(tmp_path / "out") == shard_bytes(tmp_path / "new")


def test_files_that_are_not_ours_stay(sample, tmp_path):
    theirs = [
        tmp_path / name for name in ("out/notes.txt", "out/train/notes.txt", "work/passes/a.json", "victim")
    ]
    for path in theirs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    build_corpus(sample, tmp_path / "out", work=tmp_path / "work")
    manifest = tmp_path / "out" / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"shards": [', '"shards": [' + STRAY_SHARD, 1))
    build_corpus(sorted(sample.iterdir())[0], tmp_path / "out", work=tmp_path / "work", overwrite=True)
    assert [path.read_text() for path in theirs] == ["mine"] * 4
    assert os.listdir(tmp_path / "work") == ["passes"]
    assert len(list(tmp_path.glob("out/[tv]*/*.parquet"))) == 2


@pytest.mark.parametrize("name", ["README.md", "manifest.json", "train/theirs.parquet"])
def test_files_in_the_way_are_refused_even_with_overwrite(sample, tmp_path, name):
    (tmp_path / "train").mkdir()
    (tmp_path / name).write_text("{}")
    with pytest.raises(UsageError, match="is not ours"):
        build_corpus(sample, tmp_path, overwrite=True)
    assert (tmp_path / name).read_text() == "{}"


def test_a_manifest_with_keys_of_the_users_can_be_replaced(sample, tmp_path):
    first = build_corpus(sample, tmp_path)
    manifest = tmp_path / "manifest.json"
    manifest.write_text(manifest.read_text().replace("{", '{"note": "mine",', 1))
    assert build_corpus(sample, tmp_path, overwrite=True) == first
