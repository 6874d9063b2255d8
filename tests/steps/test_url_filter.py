"""url_filter, against a plain version of its rules and against datatrove."""

import gzip
import hashlib
import io
import json
import pickle
import random
import re
import shutil
import subprocess
import sys
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from one_step import Dropped, apply_step

from c4forge.pipelines import Page, load_recipe
from c4forge.pipelines.build.in_process import trial_build
from c4forge.pipelines.errors import UsageError
from c4forge.pipelines.inputs.inputs import Inputs
from c4forge.pipelines.recipes.prepared import prepare_recipe
from c4forge.pipelines.steps.domains.lists import host_splitter
from c4forge.pipelines.steps.url_filter import UrlFilter
from c4forge.pipelines.steps.url_filter.files import DATATROVE_LISTS, Kind, read_lists
from c4forge.pipelines.storage import folder_at

LISTS = {
    "domains": [
        "bad.com",
        "bad.co.uk",
        "shop.good.com",
        "co.uk",
        "bad.ck",
        "10.0.0.1",
        "xn--p1ai.com",
        "com",
    ],
    "urls": ["http://good.com/page", "good.com/page"],
    "banned_words.txt": ["casino", "xxx"],
    "soft_banned_words.txt": ["free", "hot", "win"],
    "banned_subwords.txt": ["freemoney", "xxxx"],
}
KEPT = "kept"


def write_lists(folder, lists):
    folder.mkdir(exist_ok=True)
    for name, content in lists.items():
        text = content if isinstance(content, str) else "".join(f"{line}\n" for line in content)
        (folder / name).write_text(text, newline="")
    return str(folder)


def filter_of(folder):
    return prepare_recipe(load_recipe(url_filter=folder)).recipe.steps[0]


@pytest.fixture(scope="module")
def step(tmp_path_factory):
    return filter_of(write_lists(tmp_path_factory.mktemp("lists"), LISTS))


def outcomes(step, urls):
    return apply_step(step, [Page(url, KEPT) for url in urls])


def reasons(step, urls):
    return [outcome if outcome == KEPT else outcome.reason for outcome in outcomes(step, urls)]


def plain_reason(url):
    host = host_splitter()(url)
    words = set(re.split("[^A-Za-z0-9]", url))
    squeezed = re.sub("[^A-Za-z0-9]", "", url).lower()
    rules = {
        "domain": host.top_domain_under_public_suffix in LISTS["domains"],
        "subdomain": host.fqdn in LISTS["domains"],
        "url": url in LISTS["urls"],
        "hard_blacklisted": words & set(LISTS["banned_words.txt"]),
        "soft_blacklisted": len(words & set(LISTS["soft_banned_words.txt"])) >= 2,
        "blacklisted_subword": any(word in squeezed for word in LISTS["banned_subwords.txt"]),
    }
    return next((reason for reason, applies in rules.items() if applies), KEPT)


SCHEMES = ["http://", "https://", "HTTP://", "ftp://", "//", ""]
LABELS = ["bad", "Bad", "good", "shop", "www", "co", "uk", "com", "ck", "xn--p1ai", "10.0.0.1", "", "a" * 260]
PIECES = [
    *(
        "/",
        "/page",
        ".",
        "\u3002",
        ":80",
        ":x",
        "@",
        "@bad.com",
        "?",
        "#",
        " ",
        "\r",
        "-",
        "_",
        "é",
        "[",
        "]",
    ),
    *("casino", "Casino", "xx", "xxx", "free", "hot", "win", "Money"),
]
URLS = st.builds(
    lambda scheme, labels, rest: scheme + ".".join(labels) + "".join(rest),
    st.sampled_from(SCHEMES),
    st.lists(st.sampled_from(LABELS), max_size=3).flatmap(
        lambda start: st.sampled_from([start, [*start, "com"], [*start, "bad.co.uk"], [*start, "good.com"]])
    ),
    st.lists(st.sampled_from(PIECES), max_size=6),
)


@given(st.lists(URLS, min_size=1, max_size=12))
def test_it_agrees_with_the_plain_rules(step, urls):
    assert reasons(step, urls) == list(map(plain_reason, urls))


def test_each_rule_has_its_reason(step):
    expected = {
        "https://www.bad.co.uk/casino": Dropped("domain"),
        "https://me@shop.good.com:8080/": Dropped("subdomain"),
        "https://my.shop.good.com/": KEPT,
        "http://good.com/page": Dropped("url"),
        "https://good.com/page": KEPT,
        "https://good.com/a_casino": Dropped("hard_blacklisted", "casino"),
        "https://good.com/casinos": KEPT,
        "https://good.com/win-free-hot": Dropped("soft_blacklisted", "free, hot"),
        "https://good.com/free/free": KEPT,
        "https://good.com/Free-Money": Dropped("blacklisted_subword", "freemoney"),
    }
    assert outcomes(step, expected) == list(expected.values())
    assert reasons(step.replace(min_soft_words=1), ["https://good.com/free"]) == ["soft_blacklisted"]


def test_the_hash_in_place_of_a_url_is_not_searched(tmp_path):
    step = filter_of(write_lists(tmp_path, {"banned_subwords": ["abc"]}))
    assert reasons(step, ["sha256://00abc0", "http://abc.org"]) == [KEPT, "blacklisted_subword"]


@pytest.mark.parametrize(
    "lists",
    [
        {"domains": "bad.com\r\n\r\nother.org", "banned_words": "casino"},
        {"Domains.txt.txt": "\ufeff# Mine\nBAD.com \n", "banned_words.txt": "#page\n\n Casino # a note\n"},
        {"domains.csv": 'domain\n"bad.com",\n', "banned_words.csv": "word\ncasino;\n"},
        {"domains.json": '["*.bad.com"]', "banned_words.json": '["casino"]'},
        {"domains": ".bad.com\n", "domains.txt": "0.0.0.0 other.org\n", "banned_words": "ca-sino"},
    ],
)
def test_lists_as_people_save_them(tmp_path, lists):
    step = filter_of(write_lists(tmp_path, lists))
    urls = ["http://bad.com", "http://good.com/casino", "http://good.com/page/"]
    assert reasons(step, urls) == ["domain", "hard_blacklisted", KEPT]


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ({"blocked.txt": "bad.com"}, "takes a folder with any of the files domains, urls"),
        ({"domains": "\n"}, "lists no domains"),
        ({"domains": "bad.com,adult\nother.org,adult"}, "several columns"),
        ({"domains": "||bad.com^"}, "Give that file to block_domains"),
        ({"urls": "http://a.org/\t1"}, "one URL a line"),
        ({"banned_words": "café"}, "only words of ASCII letters"),
        ({"banned_subwords": "a\n***"}, "only words of ASCII letters"),
        ({"url_filterblacklists.tar.gz": "bad.com"}, "cut off or corrupt"),
    ],
)
def test_a_list_that_would_be_misread_is_refused(tmp_path, lists, message):
    with pytest.raises(UsageError, match=message):
        outcomes(filter_of(write_lists(tmp_path, lists)), ["http://good.com"])


def test_an_archive_and_a_file_add_up(tmp_path):
    with tarfile.open(tmp_path / "url_filterblacklistsv1.tar.gz", "w:gz") as archive:
        member = tarfile.TarInfo("domains")
        member.size = 7
        archive.addfile(member, io.BytesIO(b"bad.com"))
    step = filter_of(write_lists(tmp_path, {"domains.txt": "other.org"}))
    assert reasons(step, ["bad.com", "other.org", "good.com"]) == ["domain", "domain", KEPT]


def test_a_build_reports_its_lists_and_notices_a_change(tmp_path, sample, caplog):
    lists = {"domains": "example.com", "urls": "example.org/a", "domain.txt": "example.org"}
    folder = write_lists(tmp_path, lists)
    recipe = load_recipe(["url_filter"], url_filter=folder)
    assert "leaves out domain.txt" in caplog.text
    sources = Inputs.of(sample).find_sources()

    manifest = trial_build(sources, recipe).manifest
    assert manifest.steps[1].dropped["domain"] == 12
    assert "with no scheme such as https://: 1." in recipe.remarks_of_steps(manifest.steps)[0]
    assert hashlib.sha256(b"example.com").hexdigest() in str(manifest)

    write_lists(tmp_path, {"domains": "unknown.com"})
    assert trial_build(sources, recipe).manifest.steps[1].dropped["domain"] == 0


@pytest.mark.parametrize(
    "changes",
    [{"url_filter": True}, {"steps": "url_filter"}, {"url_filter": True, "extractor.favor_precision": True}],
)
def test_it_comes_before_the_extractor(changes):
    assert load_recipe(**changes).step_names[1:3] == ["url_filter", "extractor"]


def test_a_worker_needs_no_access_to_the_folder(tmp_path, monkeypatch):
    recipe = load_recipe(url_filter=write_lists(tmp_path / "lists", LISTS))
    prepared = prepare_recipe(recipe, copy_folder=folder_at(tmp_path / "work"))
    prepared.leave_files_for_workers()
    shutil.rmtree(tmp_path / "lists")
    on_worker = pickle.loads(pickle.dumps(prepared))
    on_worker.install_modules()
    assert reasons(on_worker.recipe.steps[0], ["bad.com", "a.org/xxx"]) == ["domain", "hard_blacklisted"]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "datatrove", None)
    with pytest.raises(UsageError, match=re.escape("pip install '.[fineweb]'")):
        prepare_recipe(load_recipe(url_filter=True))


DATATROVE = """
import json, sys, tldextract
from datatrove.data import Document
from datatrove.pipeline.filters import URLFilter
step = URLFilter()
step.tldextractor = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
results = [step.filter(Document("", "", metadata={"url": url})) for url in json.load(sys.stdin)]
json.dump(["kept" if result is True else result[1] for result in results], sys.stdout)
"""


def test_it_agrees_with_datatrove(data, yardsticks):
    crawled = gzip.decompress((data / "pages/commoncrawl.warc.wet.gz").read_bytes())
    urls = [url.decode() for url in re.findall(rb"WARC-Target-URI: (\S+)", crawled)]
    rng = random.Random(0)
    step = filter_of(True)
    for content in read_lists(DATATROVE_LISTS):
        lines = content.data[: 2**18].decode().splitlines()
        for entry in rng.sample(lines, min(300, len(lines))):
            if content.kind in (Kind.DOMAINS, Kind.URLS):
                urls += [entry, f"https://{entry}/", f"http://www.{entry}.:80", f"http://{entry.title()}"]
            else:
                urls += [
                    f"https://a.org/{word}" for word in (entry, entry.title(), f"{entry}-{rng.choice(lines)}")
                ]
    _, python = yardsticks
    expected = json.loads(
        subprocess.check_output([python, "-c", DATATROVE], input=json.dumps(urls), text=True)
    )
    assert reasons(step, urls) == expected
    assert set(expected) == {KEPT, *(reason.name for reason in UrlFilter.reasons)}
