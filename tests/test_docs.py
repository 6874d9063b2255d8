"""Runs every code block of the manual, and checks its links. `manual.py` says how blocks are marked.

With C4FORGE_UPDATE_DOCS=1, output that differs from a page is written into that page.
"""

import difflib
import logging
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from manual import PAGES, ROOT, RUN_LANGUAGES, SHOWN_LANGUAGES, Session, blocks_of, matches, prose_of
from servers import Bucket, GcsBucket, crawl_tree

from c4forge.pipelines.inputs import inputs

CONTENTS = "docs/README.md"


def read(page):
    return (ROOT / page).read_text("utf-8")


def blocks_to_run(page):
    return [block for block in blocks_of(read(page)) if block.is_run]


@pytest.fixture
def readers_folder(tmp_path, sample, monkeypatch):
    """A fresh current folder with the sample crawl, and the files that a clone would have."""
    shutil.copytree(sample, tmp_path / "crawl")
    for name in ("examples", "dataflow_configs"):
        shutil.copytree(ROOT / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setenv("HF_DATASETS_CACHE", str(tmp_path / ".datasets"))
    if "datasets" in sys.modules:
        monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / ".datasets")
    # Starting a worker takes longer than building the sample.
    monkeypatch.setattr(os, "process_cpu_count", lambda: 1)
    # Python's last resort prints the notices, except that pytest has set up logging.
    monkeypatch.setattr(logging.getLogger("c4forge"), "handlers", [logging.lastResort])


@pytest.fixture
def common_crawl(web, sample, monkeypatch):
    """The sample as CC-MAIN-2019-18, on a loopback server that stands in for Common Crawl's."""
    web.files.update(crawl_tree(sorted(sample.iterdir())))
    monkeypatch.setattr(inputs, "WEB_SERVER", web.url)
    # The server is no proxy, so a command in another process fails if it asks for any other host.
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, web.url)
    return web


def create_buckets(blocks, request, common_crawl):
    """Create the buckets that the blocks name, in the S3 mock and the GCS emulator."""
    code = "".join(block.text for block in blocks)
    for name in set(re.findall(r"s3://([a-z0-9-]{3,})", code)):
        client = request.getfixturevalue("bucket").client
        bucket = Bucket(client, name)
        if name == "commoncrawl":
            bucket.put(common_crawl.files)
    for name in set(re.findall(r"gs://([a-z0-9-]{3,})", code)):
        server = request.getfixturevalue("gcs_server")
        if (server.url, name) not in _GCS_BUCKETS:
            GcsBucket(server.url, name)
            _GCS_BUCKETS.add((server.url, name))


# Unlike S3, GCS refuses to create a bucket twice.
_GCS_BUCKETS = set()


@pytest.mark.parametrize("page", [page for page in PAGES if blocks_to_run(page)])
def test_the_blocks_run_and_print_what_the_page_shows(page, readers_folder, common_crawl, request):
    blocks = blocks_to_run(page)
    create_buckets(blocks, request, common_crawl)
    session = Session(page)
    for block in blocks:
        session.run(block)

    shown = read(page)
    printed = session.corrected(shown)
    if os.environ.get("C4FORGE_UPDATE_DOCS"):
        (ROOT / page).write_text(printed, "utf-8")
    elif printed != shown:
        difference = difflib.unified_diff(
            shown.splitlines(), printed.splitlines(), page, "printed", lineterm=""
        )
        pytest.fail("\n".join([*difference, "C4FORGE_UPDATE_DOCS=1 updates the page."]), pytrace=False)


@pytest.mark.parametrize("page", PAGES)
def test_no_block_is_left_out_without_a_reason(page):
    prose = prose_of(read(page))
    assert "```" not in prose
    assert not re.search(r"\n\n {4,}\S.*", prose), "An indented block is not run. Put it in a fence."
    for block in blocks_of(read(page)):
        place = f"{page}:{block.line}"
        assert block.marks or block.language in (*RUN_LANGUAGES, *SHOWN_LANGUAGES), place
        assert block.marks.get("needs") in (None, "cloud", "gpu"), place
        if "tested by" in block.marks:
            assert (ROOT / block.marks["tested by"]).exists(), place


def links_of(page):
    prose = re.sub(r"`[^`\n]*`", "", prose_of(read(page)))
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose)


def anchors_of(path):
    """Return the anchors that GitHub gives a page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(path.read_text("utf-8")))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in links_of(page):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        assert not anchor or anchor in anchors_of(path), f"{target}#{anchor}"


def test_the_contents_list_every_page():
    listed = {f"docs/{target}" for target, _ in links_of(CONTENTS)}
    assert set(PAGES) - listed == {"README.md", CONTENTS}


@pytest.mark.parametrize(
    ("shown", "printed", "is_match"),
    [
        ("Kept 24 pages in 3.1 s.\n", "Kept 24 pages in 12.0 s.\n", True),
        ("Kept 24 pages in 3.1 s.\n", "Kept 25 pages in 3.1 s.\n", False),
        ("step 20  loss 4.545\n", "step 20  loss 4.546\n", True),
        ("step 20  loss 4.545\n", "step 20  loss nan\n", False),
        ("first\n...\nlast\n", "first\nsecond\nthird\nlast\n", True),
        ("first\n...\nlast\n", "first\nsecond\nlast\nmore\n", False),
        ("", "a warning\n", False),
    ],
)
def test_only_times_losses_and_omitted_text_may_differ(shown, printed, is_match):
    assert matches(shown, printed) == is_match
