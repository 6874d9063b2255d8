"""Inputs and outputs at a distance: web servers, S3, crawl ids and mirrors."""

import gzip
import json
import os
import random
import subprocess
import time
import types

import pytest
from crawls import COMMAND, random_records, shard_bytes, write_wet
from servers import crawl_tree

from c4forge.pipelines import (
    BuildError,
    Manifest,
    UsageError,
    build_corpus,
    load_recipe,
    mirror_crawl,
    plan,
    plan_build,
)
from c4forge.pipelines.crawl import web as client
from c4forge.pipelines.crawl.inputs import Inputs

CRAWL = "CC-MAIN-2019-18"
BODY = random.Random(0).randbytes(3 * 2**20)


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    """Its tree of files, and its manifest and shards when built from a local disk."""
    folder = tmp_path_factory.mktemp("crawl")
    paths = [write_wet(folder / f"{seed}.warc.wet.gz", random_records(seed, 80)) for seed in range(4)]
    return crawl_tree(paths), build_corpus(paths, folder / "out"), shard_bytes(folder / "out")


@pytest.fixture
def waits(monkeypatch):
    """The client's waits, which are noted and not taken."""
    noted = []
    monkeypatch.setattr(client, "time", types.SimpleNamespace(sleep=noted.append))
    return noted


def download(web, *faults):
    web.files["a"], web.faults["a"] = BODY, list(faults)
    with client.open_url(f"{web.url}/a") as file:
        return file.read()


def test_a_busy_server_is_asked_again_later_and_later(web, waits):
    assert download(web, 503, "reset", 429, *[503] * 9) == BODY
    assert len(waits) == len(set(waits)) == 12
    assert min(waits) >= 1
    assert waits[2] >= 7
    assert max(waits[6:]) > 2 >= waits[0]
    assert all(request.agent.startswith("c4forge/") for request in web.requests)


@pytest.mark.parametrize(
    "faults",
    [
        ["cut", "cut", 503],
        ["cut", "no ranges"],
        ["cut", "no ranges, cut"],
        ["no length"],
        ["no length, cut"] * 3,
    ],
    ids=str,
)
def test_a_broken_transfer_goes_on_where_it_broke(web, waits, faults):
    assert download(web, *faults) == BODY
    assert web.gets("a")[1].range == f"bytes={len(BODY) // (2 if 'cut' in faults[0] else 1)}-"


@pytest.mark.parametrize("status", [403, 404])
def test_a_refusal_is_not_tried_again(web, waits, status):
    with pytest.raises(UsageError, match=f"HTTP {status}"):
        download(web, status)
    assert (len(web.requests), waits) == (1, [])


@pytest.mark.parametrize(
    ("faults", "cause"), [(["cut", "changed"], "changed while"), (["cut", *[503] * 30], "20 times in a row")]
)
def test_a_transfer_that_cannot_be_finished_is_an_error(web, waits, faults, cause):
    with pytest.raises(BuildError, match=cause):
        download(web, *faults)


def test_a_crawl_id_on_a_misbehaving_server_gives_the_same_bytes(web, crawl, tmp_path, run):
    web.files, paths = crawl[0], sorted(crawl[0])
    web.faults.update(zip(paths, [["cut"], [503], ["reset"], ["no length, cut"], ["cut"]], strict=True))
    assert run("build", CRAWL, "--base-url", f"{web.url}/", "-o", tmp_path)[0] == 0
    assert shard_bytes(tmp_path) == crawl[2]
    assert (Manifest.read(tmp_path).steps, Manifest.read(tmp_path).counts) == (
        crawl[1].steps,
        crawl[1].counts,
    )


def test_a_failed_download_is_neither_damage_nor_done_and_resumes(web, crawl, tmp_path, run):
    web.files, paths = dict(crawl[0]), sorted(crawl[0])[:-1]
    last = min(paths, key=lambda path: len(web.files[path]))
    web.faults[last] = ["cut", "changed"]
    command = [
        "build",
        *(f"{web.url}/{path}" for path in paths),
        "-o",
        tmp_path,
        "--workers",
        "1",
        "--keep-work",
    ]
    status, _, err = run(*command)
    assert (status, err.count("\n"), (tmp_path / "manifest.json").exists()) == (1, 1, False)
    scanned = len(list(tmp_path.glob(".*/*/scans/*.json")))
    web.requests.clear()
    assert run(*command)[0] == 0
    assert sum(len(web.gets(path)) for path in paths) == len(paths) - scanned < len(paths)
    assert shard_bytes(tmp_path) == crawl[2]
    web.files[last] = web.files[paths[paths[0] == last]]
    assert run(*command, "--overwrite")[0] == 0
    assert shard_bytes(tmp_path) != crawl[2]


def test_a_web_server_sees_ten_lanes_at_most(web, sample, tmp_path):
    web.files, web.delay = {f"{i}.gz": next(sample.iterdir()).read_bytes() for i in range(26)}, 0.5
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
        (["ftp://127.0.0.1/a.gz"], "cannot be used"),
        (["{tmp}/big.paths"], "--base-url s3://commoncrawl/"),
        (["{tmp}/big.paths", "--sample", "10"], "a fraction"),
    ],
)
def test_unusable_remote_input_gets_one_line(web, bucket, tmp_path, run, arguments, cause):
    web.files = {
        "page.html": b"<html>",
        "escape.paths": b"../../a.gz",
        "cut.paths.gz": gzip.compress(b"a")[:-3],
    }
    (tmp_path / "big.paths").write_text("".join(f"crawl-data/{i}.gz\n" for i in range(501)))
    arguments = [argument.format(web=web.url, s3=bucket.url, tmp=tmp_path) for argument in arguments]
    status, _, err = run("build", *arguments, "-o", tmp_path / "out")
    assert (status, err.count("\n")) == (2, 1)
    assert cause in err
    assert "hunter2" not in err


def test_input_output_and_work_on_s3(s3_server, bucket, crawl):
    bucket.put(crawl[0])
    s3_server.requests.clear()
    manifest = build_corpus(CRAWL, f"{bucket.url}/out", base_url=bucket.url, work=f"{bucket.url}/work")
    assert (manifest.steps, manifest.counts, manifest.shards) == (
        crawl[1].steps,
        crawl[1].counts,
        crawl[1].shards,
    )
    assert bucket.shard_bytes("out/") == crawl[2]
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


def test_the_plan_counts_the_requests_that_a_build_makes(s3_server, bucket, sample):
    counted = []
    for files in (2, 12):
        bucket.put({f"{files}/{i}.gz": next(sample.iterdir()).read_bytes() for i in range(files)})
        s3_server.requests.clear()
        build_corpus(f"{bucket.url}/{files}", f"{bucket.url}/out{files}")
        # The clean-up begins once the manifest is written.
        published = s3_server.requests.index(("PUT", f"/{bucket.name}/out{files}/manifest.json"))
        methods = [method for method, _ in s3_server.requests]
        writes = sum(method in ("PUT", "POST") for method in methods[:published])
        counted.append((writes, published - writes, methods[published:].count("DELETE")))
    expected = [*plan.count_requests(10, 0, 0), plan.count_staged_objects(10, load_recipe())]
    assert [more - fewer for fewer, more in zip(*counted, strict=True)] == pytest.approx(expected, 0.1)


def test_folders_and_globs_on_s3(bucket, crawl):
    bucket.put(crawl[0] | {"crawl-data/.hidden/x": b""})

    def names(argument):
        return [source.name[0] for source in Inputs.of(f"{bucket.url}/{argument}").find_sources()]

    assert names("crawl-data/") == names("") == names("**/*.gz") == list("0123")
    assert names("*/*/segments/1") == list("13")
    assert names(f"crawl-data/{CRAWL}/segments/0/wet/2.warc.wet.gz") == ["2"]


def test_a_remote_output_must_be_empty_or_this_jobs_own(s3_server, bucket, web, crawl, run):
    web.files, out = crawl[0], f"{bucket.url}/out"
    web.faults[min(crawl[0])] = [403]
    command = ["build", CRAWL, "--base-url", web.url, "-o", out]
    assert run(*command)[0] == 2
    bucket.put({"out/train/part-00000-of-00004.parquet": b"left by this job"})
    assert "must be empty or this job's own" in run(*command, "--recipe", "tfds-en")[2]
    assert run(*command)[0] == 0
    assert bucket.shard_bytes("out/") == crawl[2]
    assert "holds a finished corpus" in run(*command)[2]
    assert "--overwrite is for local disks" in run(*command, "--overwrite")[2]
    s3_server.forbidden.add(bucket.name)
    web.requests.clear()
    status, _, err = run(*command[:-1], f"{bucket.url}/other")
    assert (status, err.count("\n"), web.gets(min(crawl[0]))) == (2, 1, [])


def test_an_interrupted_mirror_resumes_to_the_same_files(web, crawl, tmp_path):
    big = f"crawl-data/{CRAWL}/segments/0/wet/0.warc.wet.gz"
    web.files = crawl[0] | {big: BODY * 3}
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
    web.files = crawl[0]
    assert mirror_crawl(CRAWL, bucket.url, base_url=web.url, max_files=1) == (1, 0)
    assert len(Inputs.of(CRAWL, bucket.url).find_sources()) == 1
    assert mirror_crawl(CRAWL, bucket.url, base_url=web.url) == (3, 1)
    mirror_crawl(CRAWL, tmp_path / "mirror", base_url=bucket.url)
    assert (
        Inputs.of(tmp_path / "mirror").find_sources()[0].location
        == Inputs.of(CRAWL, tmp_path / "mirror").find_sources()[0].location
    )
    assert build_corpus(CRAWL, tmp_path / "out", base_url=tmp_path / "mirror").shards == crawl[1].shards


@pytest.mark.parametrize("recipe", ["c4", "tfds-en"])
def test_a_plan_is_within_a_fifth_of_the_real_run(grown, tmp_path, monkeypatch, recipe):
    from c4forge.pipelines.stages.rehearsal import rehearse

    monkeypatch.setattr(plan, "SAMPLED_BYTES", 0)
    foreseen, real = plan_build(grown, recipe), rehearse(Inputs.of(grown).find_sources(), load_recipe(recipe))
    assert (foreseen.sampled_files, foreseen.files) == (3, 8)
    sizes = [foreseen.documents, foreseen.output_bytes, foreseen.staging_bytes, foreseen.shuffle_bytes]
    output = sum(shard.bytes for shard in real.manifest.shards)
    assert sizes == pytest.approx(
        [real.manifest.pages_out, output, real.staging_bytes, real.shuffle_bytes], 0.2
    )


def test_a_plan_is_priced_from_an_editable_file(sample, tmp_path, run):
    command = ["plan", sample, "--runner", "dataflow", "--workers", "5"]
    (tmp_path / "prices.toml").write_text("date = 2030-01-01\nvcpu_hour = 100\nmemory_gb_hour = 0\n")
    figures = json.loads(run(*command, "--prices", tmp_path / "prices.toml", "--json")[1])
    assert (figures["documents"], figures["quota"]["vcpus"], figures["prices_date"]) == (24, 20, "2030-01-01")
    assert figures["dollars"]["compute"] == pytest.approx(100 * 20 * figures["wall_hours"])
    assert all(
        word in run(*command)[1] for word in ("projection", "Documents", "CPU-hours", "Quota", "total")
    )
    (tmp_path / "prices.toml").write_text('vcpu_hour = "0,05"')
    assert "must be a number" in run(*command, "--prices", tmp_path / "prices.toml")[2]
