"""Storage, builds and training on S3, GCS and HDFS."""

import io
import json
import os
import subprocess
import sys

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest
from crawls import article, documents, random_records, shard_bytes, write_wet
from servers import crawl_tree, refusing_server

from c4forge.pipelines import Manifest, build_corpus
from c4forge.pipelines.storage import folder_at, remote

THEIRS = {"scratch/notes.txt": b"mine", "scratch/deep/down/data.bin": b"mine too"}


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    """A folder of three files, with its local build beside it."""
    folder = tmp_path_factory.mktemp("stored")
    for seed in range(3):
        write_wet(folder / "in" / f"{seed}.warc.wet.gz", random_records(seed, 60))
    build_corpus(folder / "in", folder / "out")
    return folder


def upload(store, crawl):
    store.put({f"in/{path.name}": path.read_bytes() for path in (crawl / "in").iterdir()})
    return f"{store.url}/in"


def test_files_are_written_listed_read_and_deleted_by_name(store):
    folder = folder_at(f"{store.url}/top")
    assert (folder.paths(), folder.size("a"), folder.read_json("a")) == ([], None, None)
    for name, content in {"a": b"0123456789", "empty": b"", "deep/b": b"[1]"}.items():
        folder.write(name, content)
    assert (folder.names(), folder.paths()) == (["a", "empty"], ["a", "deep/b", "empty"])
    assert (folder.size("a"), folder.read("empty"), folder.read_json("deep/b")) == (10, b"", [1])
    with folder.open("a") as file:
        assert (file.seek(0, io.SEEK_END), file.read()) == (10, b"")
        assert (file.seek(-4, io.SEEK_END), file.read(3)) == (6, b"678")
    folder.delete_each(["a", "empty", "never there"])
    folder.delete_if_empty()
    folder.delete_empty_folders()
    assert store.files() == {"top/deep/b": b"[1]"}


def test_a_failed_write_leaves_no_object(store):
    with pytest.raises(ZeroDivisionError), folder_at(store.url).create("half") as file:
        file.write(b"half of it")
        raise ZeroDivisionError
    assert store.files() == {}


@pytest.mark.parametrize(
    "work", [[], ["--work", "{}/scratch"]], ids=["default work", "work above the output"]
)
def test_a_build_deletes_only_what_it_staged(store, crawl, run, work):
    store.put(THEIRS)
    output = f"{store.url}/scratch/corpus"
    status, _, err = run(
        "build", upload(store, crawl), "-o", output, *(part.format(store.url) for part in work)
    )
    assert status == 0, err
    assert store.shard_bytes("scratch/corpus/") == shard_bytes(crawl / "out")
    corpus = {f"scratch/corpus/{path}" for path in Manifest.read(output).paths}
    left = {f"scratch/{name}": content for name, content in store.files("scratch/").items()}
    assert {name: content for name, content in left.items() if name not in corpus} == THEIRS
    assert corpus <= left.keys()


def test_a_build_resumes_and_is_verified_explained_and_trained_on(store, crawl, web, run, t5, tmp_path):
    web.files = crawl_tree(sorted((crawl / "in").iterdir()))
    paths = sorted(web.files)[:-1]
    web.faults[min(paths, key=lambda path: len(web.files[path]))] = [403]
    output = f"{store.url}/corpus"
    command = ["build", "CC-MAIN-2019-18", "--base-url", web.url, "-o", output, "--workers", 1]
    assert run(*command)[0] == 2
    finished = sum("/passes/" in name and name.endswith(".json") for name in store.files())
    web.requests.clear()
    assert run(*command)[0] == 0
    assert sum(len(web.gets(path)) for path in paths) == len(paths) - finished < len(paths)
    assert store.shard_bytes("corpus/") == shard_bytes(crawl / "out")

    assert run("verify", output, "--deep")[0] == 0
    assert "kept in train/" in run("explain", output, min(documents(crawl / "out")))[1]
    assert t5("vocab", output, "--size", 200, "-o", tmp_path / "pieces")[0] == 0
    status, out, _ = t5(
        "pretrain", output, "--vocab", tmp_path / "pieces", "--steps", 2, "-o", tmp_path / "run"
    )
    assert (status, "trained to step 2" in out) == (0, True)
    store.put({"corpus/train/part-00000-of-00003.parquet": b"replaced"})
    assert "altered" in run("verify", output)[1]


def test_parquet_is_read_from_a_store(store, tmp_path):
    rows = [{"text": article(seed), "url": f"http://example.org/{seed}"} for seed in range(5)]
    sink = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), sink, row_group_size=2)
    store.put({"rows.parquet": sink.getvalue()})
    build_corpus(f"{store.url}/rows.parquet", tmp_path)
    texts = {url: text for url, (*_, text) in documents(tmp_path).items()}
    assert texts == {row["url"]: row["text"] for row in rows}


def test_the_emulator_is_reached_with_no_credentials(gcs):
    gcs.put({"a.json": b"[1]"})
    script = (
        f"from c4forge.pipelines.storage import folder_at; print(folder_at('{gcs.url}').read_json('a.json'))"
    )
    # A client that looked for credentials would fail on this file.
    assert os.environ["GOOGLE_APPLICATION_CREDENTIALS"] == os.devnull
    assert json.loads(subprocess.check_output([sys.executable, "-c", script], timeout=50)) == [1]


def test_gcs_is_given_up_within_its_limit(monkeypatch, run, sample):
    monkeypatch.setattr(remote, "GCS_RETRY_SECONDS", 1)
    with refusing_server() as url:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", url)
        status, _, err = run("build", sample, "-o", "gs://nobody-listens/corpus")
    assert (status, err.count("\n")) == (1, 1)
    assert "Run the same command to resume" in err


class DyingFileSystem(pyarrow.fs.LocalFileSystem):
    """Shows a file from its first byte, as HDFS does, and dies while it writes."""

    def open_output_stream(self, path, compression):
        with open(path, "wb") as file:
            file.write(b"half")
        raise ConnectionResetError


def test_a_killed_writer_on_hdfs_leaves_no_file_that_looks_whole(monkeypatch, tmp_path):
    folder = folder_at(f"hdfs://namenode{tmp_path}")
    monkeypatch.setattr(remote, "_filesystem", lambda *_: DyingFileSystem())
    with pytest.raises(ConnectionResetError):
        folder.write("marker.json", b"half and the rest")
    assert folder.size("marker.json") is None
    monkeypatch.setattr(remote, "_filesystem", lambda *_: pyarrow.fs.LocalFileSystem())
    folder.write("marker.json", b"half and the rest")
    folder.delete_drafts()
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {
        "marker.json": b"half and the rest"
    }
