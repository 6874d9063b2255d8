"""Downloading and extracting are the slow parts of a build, so neither is done twice or in vain."""

import gzip
import re
from collections import Counter

import pytest
from crawls import article, documents, record

from c4forge.pipelines import load_recipe
from c4forge.pipelines.build.in_process import build_in_process
from c4forge.pipelines.build.job import Job
from c4forge.pipelines.inputs.inputs import Inputs
from c4forge.pipelines.steps.extractor import with_trafilatura

WANTED = [f"http://wanted.test/{number}" for number in range(4)]
UNWANTED = [f"http://unwanted.test/{number}" for number in range(4)]


def response(url):
    """Return a gzipped WARC record whose page has its URL as its title."""
    paragraphs = "".join(f"<p>{line}</p>" for line in article(url).splitlines())
    page = f"<html><head><title>{url}</title></head><body><article>{paragraphs}</article></body></html>"
    return gzip.compress(record(url, f"HTTP/1.1 200 OK\r\n\r\n{page}", kind="response"))


@pytest.fixture
def inputs(web):
    """The URLs of two WARC files on a web server. Each has pages of both hosts."""
    urls = WANTED + UNWANTED
    web.files = {f"{i}.warc.gz": b"".join(map(response, urls[i::2])) for i in range(2)}
    return [f"{web.url}/{name}" for name in web.files]


@pytest.fixture
def extractions(monkeypatch):
    """The number of times that this process has extracted each URL's page."""
    counts = Counter()
    main_text = with_trafilatura.main_text

    def counted(html, **settings):
        counts[re.search("<title>(.*)</title>", html)[1]] += 1
        return main_text(html, **settings)

    monkeypatch.setattr(with_trafilatura, "main_text", counted)
    return counts


def build_here(inputs, output, recipe):
    job = Job.of(output, recipe, keep_rejected=1)
    build_in_process(job, job.find_sources(Inputs.of(inputs)))
    return documents(output)


def recipe_of(folder, steps):
    path = folder / "recipe.toml"
    path.write_text("".join(f"[[steps]]\n{step}\n" for step in steps))
    return load_recipe(path)


@pytest.mark.parametrize("name", ["c4", "c4-plus", "tfds-en"])
def test_no_pass_fetches_or_extracts_a_page_again(web, inputs, extractions, tmp_path, name):
    assert build_here(inputs, tmp_path / "out", load_recipe(name))
    assert extractions == Counter(WANTED + UNWANTED)
    assert [len(web.gets(path)) for path in web.files] == [1, 1]


def test_the_command_fetches_each_file_once(web, inputs, tmp_path, run):
    assert run("build", *inputs, "-o", tmp_path, "--keep-rejected", 1)[0] == 0
    assert documents(tmp_path)
    assert [len(web.gets(path)) for path in web.files] == [1, 1]


@pytest.mark.parametrize(
    "url_filter",
    [
        'step = "block_domains"\ndomains = ["unwanted.test"]',
        'step = "allow_domains"\ndomains = ["wanted.test"]',
    ],
    ids=["block_domains", "allow_domains"],
)
def test_a_filter_on_urls_before_the_extractor_spares_the_extraction(
    inputs, extractions, tmp_path, url_filter
):
    extractor = 'step = "extractor"'
    filtered_first = build_here(inputs, tmp_path / "first", recipe_of(tmp_path, [url_filter, extractor]))
    assert extractions == Counter(WANTED)

    extractions.clear()
    filtered_last = build_here(inputs, tmp_path / "last", recipe_of(tmp_path, [extractor, url_filter]))
    assert extractions == Counter(WANTED + UNWANTED)
    assert filtered_first == filtered_last
    assert sorted(filtered_first) == WANTED
