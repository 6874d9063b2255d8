"""What a published corpus, its report and the log must not hold."""

import json

import pyarrow.parquet as pq
import pytest
from crawls import article, files_in, json_lines, record, write_wet

from c4forge.pipelines import Manifest, build_corpus, load_recipe, package

ADDRESS = "jo.doe@mail.example.net"
TEXT = f"{article(0)}\nYou can write to {ADDRESS} about all of this."


@pytest.fixture
def damaged(tmp_path):
    """An input with one page that has an address, and one damaged line."""
    (tmp_path / "in.jsonl").write_bytes(json_lines([{"text": TEXT}]) + b"not JSON\n")
    return tmp_path / "in.jsonl"


def holds_address(folder):
    """Say whether any file in the folder holds the address, as plain bytes or inside Parquet."""
    shards = [str(pq.read_table(path).to_pylist()).encode() for path in folder.rglob("*.parquet")]
    return any(ADDRESS.encode() in content for content in [*files_in(folder).values(), *shards])


@pytest.mark.parametrize("work", [None, "out/work"])
def test_damage_leaves_no_unmasked_page_in_the_output(damaged, tmp_path, run, work):
    options = ["--set", "mask_emails=true", "--keep-rejected", 1]
    if work:
        options += ["--work", tmp_path / work]
    status, _, err = run("build", damaged, "-o", tmp_path / "out", *options)
    assert (status, Manifest.read(tmp_path / "out").pages_out) == (3, 1)
    assert not holds_address(tmp_path / "out")
    # No staged work is left for a second run to use.
    assert "reads only those" not in err


def test_keeping_work_needs_a_folder_outside_a_masked_output(damaged, tmp_path, run):
    command = ["build", damaged, "-o", tmp_path / "out", "--set", "mask_emails=true", "--keep-work"]
    for inside in ([], ["--work", tmp_path / "out/work"]):
        status, _, err = run(*command, *inside)
        assert status == 2
        assert "--work folder outside the output" in err
    status, _, err = run(*command, "--work", tmp_path / "work")
    assert status == 3
    assert "reads only those" in err
    assert not holds_address(tmp_path / "out")
    assert holds_address(tmp_path / "work")


def test_a_masked_build_removes_what_an_earlier_one_staged_in_the_output(damaged, tmp_path):
    build_corpus(damaged, tmp_path / "out", keep_work=True, allow_damaged=True)
    build_corpus(damaged, tmp_path / "out", load_recipe(mask_emails=True), overwrite=True, allow_damaged=True)
    assert not holds_address(tmp_path / "out")


def test_no_other_build_may_stage_in_a_masked_corpus(damaged, tmp_path, run):
    build_corpus(damaged, tmp_path / "masked", load_recipe(mask_emails=True), allow_damaged=True)
    status, _, err = run("build", damaged, "-o", tmp_path / "other", "--work", tmp_path / "masked/work")
    assert status == 2
    assert "a masked corpus" in err


def test_a_login_in_a_pages_url_reaches_neither_statistics_nor_report(tmp_path, run):
    urls = ["http://jo:hunter2@example.org/kept", "ftp://jo:hunter2/x@example.org/dropped"]
    wet = write_wet(tmp_path / "in.gz", [record(urls[0], article(0)), record(urls[1], "Menu")])
    build_corpus(wet, tmp_path / "out")
    assert run("report", tmp_path / "out", "-o", tmp_path / "report.html")[0] == 0
    statistics = (tmp_path / "out/statistics.json").read_text()
    assert json.loads(statistics)["domains_kept"] == {"example.org": 1}
    assert "hunter2" not in statistics + (tmp_path / "report.html").read_text()


SECRET_URLS = [
    "s3://key:hunter2/more+of/it@bucket/a.gz",
    "s3://bucket/a.gz?secret_key=hunter2",
    "gs://bucket/a.gz#access_token=hunter2",
    "http://127.0.0.1:9/a.gz;jsessionid=hunter2",
    "http://127.0.0.1:9/a.gz#access_token=hunter2",
]


@pytest.mark.parametrize("url", SECRET_URLS)
def test_a_location_with_a_credential_is_refused_unquoted(sample, tmp_path, run, t5, url):
    results = [
        run("build", url, "-o", tmp_path / "out"),
        run("build", "CC-MAIN-2019-18", "--base-url", url, "-o", tmp_path / "out"),
        run("build", sample, "-o", url),
        run("build", sample, "-o", tmp_path / "out", "--work", url),
        run("build", sample, "-o", tmp_path / "out", "--set", f"block_domains={url}"),
        t5("vocab", url, "-o", tmp_path / "pieces"),
    ]
    for status, out, err in results:
        assert status == 2
        assert "hunter2" not in out + err


def test_a_manifest_names_the_home_folder_with_a_tilde(tmp_path, run, monkeypatch):
    home = tmp_path / "jo-doe"
    monkeypatch.setenv("C4FORGE_CACHE", str(package.cache_root()))
    monkeypatch.setenv("HOME", str(home))
    write_wet(home / "in.gz", [record("http://example.org/", article(0))])
    lists = {"block_domains": "spam.test", "allow_urls": "http://example.org/", "decontaminate": article(1)}
    for name, content in lists.items():
        (home / f"{name}.txt").write_text(content)
    (home / "rules.py").write_text("def never(page): return False")
    settings = "".join(f'{name} = "{name}.txt"\n' for name in lists)
    (home / "mine.toml").write_text(f'{settings}page_rules = ["rules:never"]')
    manifest = build_corpus(home / "in.gz", home / "out", home / "mine.toml")
    assert (manifest.inputs[0].path, manifest.pages_out) == ("~/in.gz", 1)
    assert not any(b"jo-doe" in content for content in files_in(home / "out").values())
    assert article(0).splitlines()[0][:99] in run("explain", home / "out", "example.org")[1]
