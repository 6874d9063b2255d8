"""The other members of the C4 family against the original's functions, and their lists as users keep them."""

import gzip
import importlib.util
import json
import os
import random
import subprocess
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from crawls import documents, page_urls, prose, record, write_wet

from c4forge.pipelines import UsageError, build_corpus, load_recipe
from c4forge.pipelines.audit.explain import Explainer
from c4forge.pipelines.audit.verify import verify_corpus
from c4forge.pipelines.crawl.inputs import Inputs
from c4forge.pipelines.named import url_lists
from c4forge.pipelines.named.domain_lists import load_domains
from c4forge.pipelines.named.pins import pin
from c4forge.pipelines.recipe import Pins
from c4forge.pipelines.rules.urls import is_in_share
from c4forge.pipelines.stages.rehearsal import rehearse

CONFIGS = {
    "tfds-en-noblocklist": "en.noblocklist",
    "tfds-en-noclean": "en.noclean",
    "tfds-realnewslike": "realnewslike",
    "tfds-webtextlike": "webtextlike",
    "tfds-multilingual": "multilingual",
}
ODD_NEWS_URLS = [
    *("http://money.msn.com/a", "https://www.msn.com/b", "http://x.money.msn.com/c", "http://RedIff.com/d"),
    *("http://user@rediff.com:80/e", "http://a.b.rediff.com./f", "http://rediff.com.evil.example/g"),
    *("ftp://rediff.com/h", "http://10.0.0.1/i", "http://mmail.com.my?x=1", "http://com.my/k"),
]


def pages(tmp_path, urls):
    rng = random.Random(1)
    return write_wet(tmp_path / "pages.wet.gz", [record(url, prose(rng) + prose(rng)) for url in urls])


@pytest.mark.parametrize("name", CONFIGS)
def test_each_equals_the_original(data, yardsticks, tmp_path, name):
    paths = [*sorted((data / "pages").glob("*.wet.gz")), pages(tmp_path, ODD_NEWS_URLS)]
    domains, urls = data / "lists/realnews-domains.json", tmp_path / "urls.txt"
    listed = [url.replace("http://", "https://www.") + "/" for url in list(page_urls(paths))[::3]]
    urls.write_text("".join(f"{url}\n" for url in [*listed, "http://not.crawled/"]))
    # The original gets the very CLD3 that the product has.
    (tmp_path / "path").mkdir()
    (tmp_path / "path/gcld3").symlink_to(Path(importlib.util.find_spec("gcld3").origin).parent)
    driver = [yardsticks[1], Path(__file__).with_name("tfds_family.py"), CONFIGS[name], *paths]
    subprocess.run(
        [*driver, "--domains", domains, "--urls", urls, "--output", tmp_path / "expected"],
        check=True,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "path")},
    )
    lists = {"tfds-realnewslike": {"allow_domains": domains}, "tfds-webtextlike": {"allow_urls": urls}}
    manifest = build_corpus(paths, tmp_path / "out", load_recipe(name, **lists.get(name, {})))
    built = {
        row["url"]: (shard.split, shard.language or "en", f"{row['timestamp']:%FT%TZ}", row["text"])
        for shard in manifest.shards
        for row in pq.read_table(tmp_path / "out" / shard.path).to_pylist()
    }
    expected = map(json.loads, (tmp_path / "expected").read_text().splitlines())
    assert built == {
        row["url"]: (row["split"], row["language"], row["timestamp"], row["text"]) for row in expected
    }
    assert len(built) == manifest.pages_out > 20
    assert verify_corpus(tmp_path / "out", deep=True) == []


def test_languages_get_shards_configs_and_explanations(data, tmp_path, run):
    import datasets

    out, source = tmp_path / "out", data / "pages/mixed.warc.wet.gz"
    settings = ["--set", "languages=DE, fr,no", "--set", "validation_one_in=5"]
    status, printed, _ = run("build", source, "-o", out, "--recipe", "tfds-multilingual", *settings)
    explainer = Explainer(out)
    manifest, kept = explainer.manifest, explainer.manifest.counts["languages_kept"]
    assert status == 0
    assert {"de", "fr"} <= set(kept) == {shard.language for shard in manifest.shards} <= {"de", "fr", "no"}
    assert f"de {kept['de']}" in printed
    for config, rows in (("fr", kept["fr"]), ("default", manifest.pages_out)):
        loaded = datasets.load_dataset(str(out), config, cache_dir=str(tmp_path / "cache"))
        assert sum(map(len, loaded.values())) == rows
    for shard in manifest.shards:
        (capture, *_) = explainer.explain(pq.read_table(out / shard.path)["url"][0].as_py()).captures
        assert (capture.shard, capture.detail) == (shard.path, shard.language)
    assert run("export", out, tmp_path / "json")[0] == 0
    assert (tmp_path / "json/c4-de-validation.tfrecord-00000-of-00001.json.gz").exists()
    assert run("report", out, "-o", tmp_path / "report.html")[0] == 0
    assert "Languages kept" in (tmp_path / "report.html").read_text()
    # Another choice leaves none of the old shards behind.
    assert run("build", source, "-o", out, "--overwrite", "--set", "languages=en")[0] == 0
    assert verify_corpus(out, deep=True) == []


def test_bad_words_spare_one_url_in_a_thousand():
    spared = ~is_in_share([f"example.org/{number}" for number in range(100_000)], 0.999)
    assert 70 < spared.sum() < 130


@pytest.mark.parametrize("name", ["tfds-realnewslike", "tfds-webtextlike"])
@pytest.mark.parametrize("empty", [[], ["--set", "allow_urls=", "--set", "allow_domains="]])
def test_a_recipe_asks_for_its_list(sample, tmp_path, run, name, empty):
    status, _, err = run("build", sample, "-o", tmp_path / "out", "--recipe", name, *empty)
    assert status == 2
    assert "Add --set allow_" in err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "content",
    [
        "example.org\nbücher.test\n",
        "\ufeffEXAMPLE.ORG \r\n\r\nxn--bcher-kva.test\r\n",
        "domain\r*.example.org\r.bücher.test",
        "# Blocked sites\n::1 localhost\n0.0.0.0 a.invalid example.org # ads\nhttps://www.bücher.test/\nwww.test\n",
        '["example.org", "bücher.test"]',
    ],
)
def test_domain_lists_as_people_keep_them(tmp_path, content):
    (tmp_path / "list").write_bytes(content.encode())
    takes_in = load_domains(str(tmp_path / "list"), Pins())
    inside = ["http://example.org", "HTTPS://me@A.b.Example.org.:8080/x", "http://xn--bcher-kva.test/"]
    outside = [
        "http://badexample.org/",
        "http://example.org.test/",
        "http://a.test/?to=example.org",
        "example",
    ]
    assert [url for url in inside + outside if takes_in(url, "")] == inside


@pytest.mark.parametrize(
    ("field", "content", "cause"),
    [
        ("block_domains", b"domain,kind\nexample.org,ads\n", "one domain a line"),
        ("block_domains", b"example.org/some/path\n", "one domain a line"),
        ("block_domains", b"# nothing\n", "lists no domains"),
        ("allow_domains", "example.org".encode("utf-16"), "UTF-8"),
        ("allow_domains", b'{"example.org": false}', "true or a list"),
        ("allow_urls", b"url,score\nhttp://example.org/,3\n", "one URL a line"),
        ("allow_urls", b'{"url": "http://example.org/"}\n', "one URL a line"),
        ("allow_urls", b"http://example.org/a,3\nhttp://example.org/b,4\n", "one URL a line"),
        ("allow_urls", b"\n\n", "lists no URLs"),
        ("allow_urls", gzip.compress(b"http://example.org/"), "UTF-8"),
        ("decontaminate", b"", "no text"),
    ],
)
def test_a_list_that_would_mislead_is_refused(tmp_path, field, content, cause):
    (tmp_path / "list").write_bytes(content)
    with pytest.raises(UsageError, match=cause):
        pin(load_recipe(**{field: tmp_path / "list"}))


def test_domain_lists_work_with_any_recipe_and_a_change_is_noticed(tmp_path):
    urls = [f"http://{host}/page" for host in ("a.example", "ads.a.example", "b.example")]
    source, out, blocked = pages(tmp_path, urls), tmp_path / "out", tmp_path / "blocked.txt"
    (tmp_path / "recipe.toml").write_text(
        'allow_domains = ["a.example"]\nblock_domains = "blocked.txt"\ndedup = "none"'
    )
    for host, kept in (("ads.a.example", urls[:1]), ("c.example", urls[:2])):
        blocked.write_text(host)
        manifest = build_corpus(source, out, tmp_path / "recipe.toml", overwrite=True, keep_work=True)
        assert list(documents(out)) == kept
        assert manifest.steps[1].dropped == {"blocked_domain": 2 - len(kept), "unlisted_domain": 1}
    assert Explainer(out).explain(urls[2]).fates == {"unlisted_domain": 1}


def test_url_lists_in_pieces_folders_and_compressed(tmp_path, monkeypatch):
    urls = [f"http://example.org/{number}" for number in range(60)]
    source, lists = pages(tmp_path, [*urls, f"{urls[0]}?ref=again"]), tmp_path / "lists"
    lists.mkdir()
    (lists / "a.txt").write_bytes("\r\n".join(["\ufeffLinks that I like", "", *urls[:40:2]]).encode())
    (lists / "b.txt.gz").write_bytes(gzip.compress("\n".join(urls[40::2]).encode()))
    recipe = load_recipe("tfds-webtextlike", allow_urls=lists, dedup="none")
    manifest = build_corpus(source, tmp_path / "out", recipe)
    assert {url.partition("?")[0] for url in documents(tmp_path / "out")} == set(urls[::2])
    assert manifest.steps[1].dropped == {"older_capture": 1, "unlisted_url": 30}
    assert Explainer(tmp_path / "out").explain(urls[1]).fates == {"unlisted_url": 1}
    listed = url_lists.find_url_lists(recipe)[0]
    for size in (1, 7, 22, 23, 24, 100):
        monkeypatch.setattr(url_lists, "PIECE_BYTES", size)
        read = [
            url for piece in url_lists.divide(listed) for some in url_lists.read_urls(piece) for url in some
        ]
        assert read[1:] == urls[:40:2]
    assert rehearse(Inputs.of(source).find_sources(), recipe).manifest.shards == manifest.shards
