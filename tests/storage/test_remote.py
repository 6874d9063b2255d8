"""Inputs and outputs at a distance: web servers, S3, crawl ids and mirrors."""

import gzip
import os
import random
import subprocess
import time
from typing import NamedTuple

import pytest
from crawls import COMMAND, random_records, shard_bytes, write_wet
from servers import crawl_tree

from c4forge.pipelines import Manifest, build_corpus, mirror_crawl
from c4forge.pipelines.inputs.inputs import Inputs

CRAWL = "CC-MAIN-2019-18"


class Crawl(NamedTuple):
    # The contents of its files and of their list, by path.
    files: dict
    # What a build from a local disk gives.
    manifest: Manifest
    shards: dict


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crawl")
    paths = [write_wet(folder / f"{seed}.warc.wet.gz", random_records(seed, 80)) for seed in range(4)]
    manifest = build_corpus(paths, folder / "out")
    return Crawl(crawl_tree(paths), manifest, shard_bytes(folder / "out"))


def test_a_crawl_id_on_a_misbehaving_server_gives_the_same_bytes(web, crawl, tmp_path, run):
    web.files = crawl.files
    faults = [["cut"], [503], ["reset"], ["no length, cut"], ["cut"]]
    web.faults.update(zip(sorted(crawl.files), faults, strict=True))
    assert run("build", CRAWL, "--base-url", f"{web.url}/", "-o", tmp_path)[0] == 0
    assert shard_bytes(tmp_path) == crawl.shards
    manifest = Manifest.read(tmp_path)
    assert manifest.steps == crawl.manifest.steps
    assert manifest.counts == crawl.manifest.counts


def test_a_failed_download_is_neither_damage_nor_done_and_resumes(web, crawl, tmp_path, run):
    web.files = dict(crawl.files)
    paths = [path for path in sorted(web.files) if path.endswith(".wet.gz")]
    # The smallest file is read last.
    last = min(paths, key=lambda path: len(web.files[path]))
    web.faults[last] = ["cut", "changed"]
    urls = [f"{web.url}/{path}" for path in paths]
    command = ["build", *urls, "-o", tmp_path, "--workers", 1, "--keep-work"]
    status, _, err = run(*command)
    assert (status, err.count("\n")) == (1, 1)
    assert not (tmp_path / "manifest.json").exists()

    finished = len(list(tmp_path.glob(".*/*/passes/*.json")))
    web.requests.clear()
    assert run(*command)[0] == 0
    assert sum(len(web.gets(path)) for path in paths) == len(paths) - finished < len(paths)
    assert shard_bytes(tmp_path) == crawl.shards

    another = next(path for path in paths if path != last)
    web.files[last] = web.files[another]
    assert run(*command, "--overwrite")[0] == 0
    assert shard_bytes(tmp_path) != crawl.shards


def test_a_web_server_sees_ten_connections_at_most(web, sample, tmp_path):
    content = next(sample.iterdir()).read_bytes()
    web.files = {f"{i}.gz": content for i in range(26)}
    web.delay = 0.5
    build_corpus([f"{web.url}/{name}" for name in web.files], tmp_path, workers=13)
    assert 1 < web.most_open <= 10


def test_files_are_chosen_repeatably(web):
    names = [f"{i:03d}.gz" for i in range(200)]
    for crawl_id, part in ((CRAWL, names[:120]), ("CC-MAIN-2020-05", names[120:])):
        listed = "\r\n".join(f"crawl-data/{crawl_id}/{name}" for name in part)
        web.files[f"crawl-data/{crawl_id}/wet.paths.gz"] = gzip.compress(f"\ufeff{listed}\r\n\r\n".encode())

    def chosen(*inputs, **choice):
        return [source.name for source in Inputs.of(inputs, web.url, **choice).list_files()]

    both = (CRAWL, "cc-main-2020-05")
    assert chosen(*both, max_files=7) == chosen(*both[::-1], max_files=7) == names[:7]
    tenth = chosen(*both, sample=0.1)
    assert len(tenth) == 20
    assert set(tenth) < set(chosen(*both[::-1], sample=0.5))
    assert tenth != names[:20]
    (first, *_) = Inputs.of(f"{web.url}/crawl-data/{CRAWL}/wet.paths.gz").list_files()
    assert first.location == f"{web.url}/crawl-data/{CRAWL}/000.gz"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["{web}/gone.gz"], "no such file (HTTP 404)"),
        (["CC-MAIN-2099-01", "--base-url", "{web}"], "no such file"),
        (["{web}/page.html"], "no WET archive"),
        (["{web}/escape.paths"], "only paths below the base URL"),
        (["{web}/cut.paths.gz"], "no readable list"),
        (["{s3}/gone"], "does not exist"),
        (["{s3}/*.gz"], "matches no files"),
        (["s3://key:hunter2@bucket/a.gz"], "no user, password or query"),
        (["{web}/a.gz?Signature=hunter2"], "no user, password or query"),
        (["ftp://{host}/a.gz"], "cannot be used"),
        (["{tmp}/big.paths"], "--base-url s3://commoncrawl/"),
        (["{tmp}/big.paths", "--sample", "10"], "a fraction"),
    ],
)
def test_unusable_remote_input_gets_one_line(web, bucket, tmp_path, run, monkeypatch, arguments, cause):
    # The test's server stands in for Common Crawl's, so that a check that fails sends no request there.
    for module in ("inputs", "lists"):
        monkeypatch.setattr(f"c4forge.pipelines.inputs.{module}.WEB_SERVER", web.url)
    host = web.url.removeprefix("http://")
    web.files = {
        "page.html": b"<html>",
        "escape.paths": b"../../a.gz",
        "cut.paths.gz": gzip.compress(b"a")[:-3],
    }
    (tmp_path / "big.paths").write_text("".join(f"crawl-data/{i}.gz\n" for i in range(501)))
    arguments = [
        argument.format(web=web.url, host=host, s3=bucket.url, tmp=tmp_path) for argument in arguments
    ]
    status, _, err = run("build", *arguments, "-o", tmp_path / "out")
    assert (status, err.count("\n")) == (2, 1)
    assert cause in err
    assert "hunter2" not in err


def test_input_output_and_work_on_s3(s3_server, bucket, crawl):
    bucket.put(crawl.files)
    s3_server.requests.clear()
    manifest = build_corpus(CRAWL, f"{bucket.url}/out", base_url=bucket.url, work=f"{bucket.url}/work")
    assert manifest.steps == crawl.manifest.steps
    assert manifest.counts == crawl.manifest.counts
    assert manifest.shards == crawl.manifest.shards
    assert bucket.shard_bytes("out/") == crawl.shards
    written = bucket.files("out/")
    assert sorted(name for name in written if "/" not in name) == [
        "README.md",
        "funnel.svg",
        "manifest.json",
        "statistics.json",
        "timing.json",
    ]
    assert (len(written), bucket.files("work/")) == (5 + 5 + 9, {})
    assert not any(os.environ["AWS_SECRET_ACCESS_KEY"].encode() in content for content in written.values())


def test_folders_and_globs_on_s3(bucket, crawl):
    bucket.put(crawl.files | {"crawl-data/.hidden/x": b""})

    def names(argument):
        return [source.name[0] for source in Inputs.of(f"{bucket.url}/{argument}").find_sources()]

    assert names("crawl-data/") == names("") == names("**/*.gz") == list("0123")
    assert names("*/*/segments/1") == list("13")
    assert names(f"crawl-data/{CRAWL}/segments/0/wet/2.warc.wet.gz") == ["2"]


def test_a_remote_output_must_be_empty_or_this_jobs_own(s3_server, bucket, web, crawl, run):
    web.files = crawl.files
    out = f"{bucket.url}/out"
    web.faults[min(crawl.files)] = [403]
    command = ["build", CRAWL, "--base-url", web.url, "-o", out]
    assert run(*command)[0] == 2
    bucket.put({"out/train/part-00000-of-00004.parquet": b"left by this job"})
    assert "must be empty or this job's own" in run(*command, "--recipe", "tfds-en")[2]
    assert run(*command)[0] == 0
    assert bucket.shard_bytes("out/") == crawl.shards
    assert "holds a finished corpus" in run(*command)[2]
    assert "--overwrite is for local disks" in run(*command, "--overwrite")[2]
    s3_server.forbidden.add(bucket.name)
    web.requests.clear()
    status, _, err = run(*command[:-1], f"{bucket.url}/other")
    assert (status, err.count("\n"), web.gets(min(crawl.files))) == (2, 1, [])


def test_an_interrupted_mirror_resumes_to_the_same_files(web, crawl, tmp_path):
    big = f"crawl-data/{CRAWL}/segments/0/wet/0.warc.wet.gz"
    web.files = crawl.files | {big: random.Random(0).randbytes(9 * 2**20)}
    web.faults[big] = ["hang"]
    command = [*COMMAND, "mirror", CRAWL, "--base-url", web.url, "-o", tmp_path]

    def files():
        return {str(path.relative_to(tmp_path)): path for path in tmp_path.rglob("*") if path.is_file()}

    with subprocess.Popen(command) as process:
        while len(files().keys() & web.files.keys()) < 3 or len(files()) < 4:
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert big not in files()
    assert "Copied 1 files; 3 were there" in subprocess.check_output(command, text=True)
    assert {name: path.read_bytes() for name, path in files().items()} == web.files


def test_a_mirror_serves_as_base_url_or_as_a_folder(web, bucket, crawl, tmp_path):
    web.files = crawl.files
    assert mirror_crawl(CRAWL, bucket.url, base_url=web.url, max_files=1) == (1, 0)
    assert len(Inputs.of(CRAWL, bucket.url).find_sources()) == 1
    assert mirror_crawl(CRAWL, bucket.url, base_url=web.url) == (3, 1)
    mirror_crawl(CRAWL, tmp_path / "mirror", base_url=bucket.url)
    as_folder = Inputs.of(tmp_path / "mirror").find_sources()
    as_base_url = Inputs.of(CRAWL, tmp_path / "mirror").find_sources()
    assert as_folder[0].location == as_base_url[0].location
    assert build_corpus(CRAWL, tmp_path / "out", base_url=tmp_path / "mirror").shards == crawl.manifest.shards
