"""The other members of the C4 family, against the functions of the original."""

import importlib.util
import json
import os
import random
import subprocess
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from crawls import page_urls, prose, record, write_wet

from c4forge.pipelines import build_corpus, load_recipe
from c4forge.pipelines.audit.verify import verify_corpus

ORIGINAL = Path(__file__).parent.parent / "tfds_family.py"
# The name that each recipe has in the original.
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


def write_odd_news_pages(path):
    rng = random.Random(1)
    return write_wet(path, [record(url, prose(rng) + prose(rng)) for url in ODD_NEWS_URLS])


def write_url_list(path, crawl):
    """List every third URL of a crawl in another spelling, and one URL that was not crawled."""
    chosen = list(page_urls(crawl))[::3]
    respelled = [url.replace("http://", "https://www.") + "/" for url in chosen]
    path.write_text("".join(f"{url}\n" for url in [*respelled, "http://not.crawled/"]))
    return path


def documents_of_the_original(python, arguments, folder):
    # The original gets the very CLD3 that the product has.
    modules = folder / "modules"
    modules.mkdir()
    (modules / "gcld3").symlink_to(Path(importlib.util.find_spec("gcld3").origin).parent)
    output = folder / "expected.jsonl"
    environment = os.environ | {"PYTHONPATH": str(modules)}
    subprocess.run([python, ORIGINAL, *arguments, "--output", output], check=True, env=environment)
    rows = map(json.loads, output.read_text().splitlines())
    return {row["url"]: (row["split"], row["language"], row["timestamp"], row["text"]) for row in rows}


def documents_with_languages(corpus, manifest):
    return {
        row["url"]: (shard.split, shard.language or "en", f"{row['timestamp']:%FT%TZ}", row["text"])
        for shard in manifest.shards
        for row in pq.read_table(corpus / shard.path).to_pylist()
    }


@pytest.mark.parametrize("name", CONFIGS)
def test_each_equals_the_original(data, yardsticks, tmp_path, name):
    _, python = yardsticks
    crawl = [*sorted((data / "pages").glob("*.wet.gz")), write_odd_news_pages(tmp_path / "news.wet.gz")]
    domains = data / "lists/realnews-domains.json"
    urls = write_url_list(tmp_path / "urls.txt", crawl)
    arguments = [CONFIGS[name], *crawl, "--domains", domains, "--urls", urls]
    expected = documents_of_the_original(python, arguments, tmp_path)

    lists = {"tfds-realnewslike": {"allow_domains": domains}, "tfds-webtextlike": {"allow_urls": urls}}
    corpus = tmp_path / "out"
    manifest = build_corpus(crawl, corpus, load_recipe(name, **lists.get(name, {})))

    built = documents_with_languages(corpus, manifest)
    assert built == expected
    assert len(built) == manifest.pages_out > 20
    assert verify_corpus(corpus, deep=True) == []


@pytest.mark.parametrize("name", ["tfds-realnewslike", "tfds-webtextlike"])
@pytest.mark.parametrize("empty", [[], ["--set", "allow_urls=", "--set", "allow_domains="]])
def test_a_recipe_asks_for_its_list(sample, tmp_path, run, name, empty):
    status, _, errors = run("build", sample, "-o", tmp_path / "out", "--recipe", name, *empty)
    assert status == 2
    assert "Add --set allow_" in errors
    assert not (tmp_path / "out").exists()
