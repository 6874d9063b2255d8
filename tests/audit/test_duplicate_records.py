"""What `explain`, `report` and `export` tell of duplicates: their chains, clusters and pairs."""

import json
import shutil
from collections import Counter

import duckdb
import numpy as np
import pyarrow.parquet as pq
import pytest
import released
from crawls import article, record, write_rows, write_wet
from hypothesis import given
from hypothesis import strategies as st
from tables import build

from c4forge.pipelines.audit import clusters, files
from c4forge.pipelines.audit.clusters import Clusters
from c4forge.pipelines.audit.corpus import OpenCorpus
from c4forge.pipelines.audit.differences import MAX_COMPARED_CHARS, aligned_excerpts, similarity
from c4forge.pipelines.audit.explain import explain
from c4forge.pipelines.storage import folder_at

CHAIN_PAGES = 60
COPIES = 7
SHARED_LINES = "This line is on two pages.\nSo is this one."


def chain_rows():
    """Return pages that each resemble the next, and have nothing in common with those far away."""
    words = [f"w{number}" for number in range(3 * CHAIN_PAGES + 80)]
    return [
        {"url": f"https://chain.example/{page}", "id": f"c{page}", "text": " ".join(words[3 * page :][:80])}
        for page in range(CHAIN_PAGES)
    ]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Give a corpus with chains, copies that hold markup and an address, and lines that two pages share."""
    folder = tmp_path_factory.mktemp("duplicates")
    copied = f"{article(0)} <b>Write</b> to ann@example.org"
    copies = [
        {"url": f"https://user:secret@copy.example/{n}", "id": f"k{n}", "text": f"{copied} now{n}"}
        for n in range(COPIES)
    ]
    sharing = [{"url": f"https://share.example/{n}", "text": f"{article(n)}\n{SHARED_LINES}"} for n in (1, 2)]
    rows = chain_rows() + copies + sharing
    write_rows(folder / "in/a.jsonl", rows[::2])
    write_rows(folder / "in/b.jsonl", rows[1::2])
    build(folder / "in", folder / "corpus", "near_duplicates,dedup,mask_emails", dedup="lines")
    return folder / "corpus"


@pytest.fixture(scope="module")
def matches(built):
    """Give the URL that each dropped page's URL matched, straight from the index and the inputs."""
    urls = [
        [json.loads(line)["url"].replace("user:secret@", "") for line in path.read_text().splitlines()]
        for path in sorted((built.parent / "in").iterdir())
    ]
    rows = [row for path in built.glob("index/pages-*") for row in pq.read_table(path).to_pylist()]
    return {
        urls[row["file"]][row["page"]]: urls[row["original_file"]][row["original_page"]]
        for row in rows
        if row["original_file"] is not None
    }


def end_of_chain(matches, page):
    """Return the last page of a chain, or the lowest page of the circle into which it runs."""
    passed = []
    while page in matches and page not in passed:
        passed.append(page)
        page = matches[page]
    return min(passed[passed.index(page) :]) if page in passed else page


def exported(run, corpus, folder):
    status, out, _ = run("export", corpus, folder, "--format", "duplicates")
    assert status == 0
    return duckdb.read_parquet(str(folder / "duplicates.parquet")).to_arrow_table().to_pylist(), out


def duplicates_in_report(run, corpus, *options):
    (report,) = json.loads(run("report", corpus, "--json", *options)[1])["corpora"]
    return {step["step"]: step["duplicates"] for step in report["steps"] if step["duplicates"]}


@given(st.dictionaries(st.integers(0, 25), st.integers(0, 30), min_size=1))
def test_clusters_equal_those_of_following_each_chain(matches):
    pages = sorted(matches)
    found = Clusters.of(np.array(pages), np.array([matches[page] for page in pages]))
    ends = [end_of_chain(matches, page) for page in pages]
    assert found.ends[found.cluster_of_page].tolist() == ends
    sizes = Counter(end_of_chain(matches, page) for page in {*pages, *ends})
    assert dict(zip(found.ends.tolist(), found.sizes.tolist(), strict=True)) == sizes


def test_a_long_chain_and_many_copies_are_one_cluster_each():
    chain = np.arange(100_000)
    copies = np.arange(200_000, 1_200_000)
    found = Clusters.of(np.concatenate([chain, copies]), np.concatenate([chain + 1, copies * 0 + 150_000]))
    assert (found.ends.tolist(), found.sizes.tolist()) == ([100_000, 150_000], [100_001, 1_000_001])


@pytest.mark.parametrize("most_links", [clusters.MAX_FOLLOWED_LINKS, 2])
def test_explain_names_the_match_and_the_kept_page(built, matches, monkeypatch, most_links):
    monkeypatch.setattr(clusters, "MAX_FOLLOWED_LINKS", most_links)
    corpus = OpenCorpus(built)
    for url in [url for url in matches if "chain" in url]:
        (capture,) = explain(corpus, url).captures
        (kept,) = capture.kept_instead
        assert (capture.replaced_by.url, kept.page.url) == (matches[url], end_of_chain(matches, url))
        assert (kept.kept_by, kept.dropped_by) == ("near_duplicates", None)


def test_explain_prints_both_pages_only_where_they_differ(built, matches, run):
    direct = next(url for url in matches if "chain" in url and matches[url] not in matches)
    assert f"It was replaced by {matches[direct]} (" in run("explain", built, direct)[1]

    chained = next(url for url in matches if "chain" in url and matches[url] in matches)
    *_, matched, kept = run("explain", built, chained)[1].splitlines()
    assert matched.startswith(f"It matched {matches[chained]} (")
    assert kept.startswith(f"The chain of matches ends at {end_of_chain(matches, chained)} (")


def test_a_page_that_a_later_step_dropped_is_not_called_kept(tmp_path, run):
    text = f"{article(1)}\nWe saw a blue tit there."
    captures = [
        record("https://a.example/", article(2), date="2019-01-01T00:00:00Z"),
        record("https://a.example/", text, date="2020-01-01T00:00:00Z"),
        record("https://b.example/", article(3), date="2019-01-01T00:00:00Z"),
        record("https://b.example/", text, date="2020-01-01T00:00:00Z"),
    ]
    crawl = write_wet(tmp_path / "a.wet.gz", captures)
    build(crawl, tmp_path / "out", "newest_capture,near_duplicates,bad_words")
    out = "".join(run("explain", tmp_path / "out", host)[1] for host in ("a.example", "b.example"))
    assert out.count("Then near_duplicates replaced that page by") == 1
    assert out.count("That page is not in the corpus either, since bad_words dropped it: bad word.") == 3

    rows, _ = exported(run, tmp_path / "out", tmp_path)
    assert Counter((row["step"], row["kept_dropped_by"]) for row in rows) == {
        ("newest_capture", "near_duplicates"): 1,
        ("newest_capture", "bad_words"): 1,
        ("near_duplicates", "bad_words"): 1,
    }
    (cluster,) = duplicates_in_report(run, tmp_path / "out")["near_duplicates"]["largest"]
    assert cluster["kept"]["note"] == "then dropped by bad_words"


def test_the_report_has_the_sizes_of_the_clusters(built, matches, run):
    (found,) = duplicates_in_report(run, built).values()
    dropped = Counter(end_of_chain(matches, url) for url in matches)
    assert (found["clusters"], found["dropped_pages"], found["matched_frozen"]) == (
        len(dropped),
        len(matches),
        0,
    )
    for band in found["sizes"]:
        edges = list(map(int, band["band"].split(" to ")))
        in_band = [pages for pages in dropped.values() if edges[0] <= pages + 1 <= edges[-1]]
        assert (band["clusters"], band["dropped_pages"]) == (len(in_band), sum(in_band))
    assert sum(band["clusters"] for band in found["sizes"]) == len(dropped)
    assert [cluster["size"] - 1 for cluster in found["largest"]] == sorted(dropped.values())[::-1][:5]
    assert all(dropped[cluster["kept"]["source"]] == cluster["size"] - 1 for cluster in found["largest"])
    for pair in found["pairs"]:
        assert matches[pair["duplicate"]["source"]] == pair["original"]["source"]
        assert 0.3 < pair["similarity"] < 1
    assert len({end_of_chain(matches, pair["duplicate"]["source"]) for pair in found["pairs"]}) == 4


def test_a_sample_pair_is_marked_masked_and_escaped(tmp_path, run):
    text = f"{article(0)} <b>Write</b> to ann@example.org by noon on"
    rows = [
        {"url": f"https://user:secret@a.example/{day}", "text": f"{text} {day}"} for day in ("<i>", "May")
    ]
    build(write_rows(tmp_path / "a.jsonl", rows), tmp_path / "out", "near_duplicates,mask_emails")
    (pair,) = duplicates_in_report(run, tmp_path / "out", "-o", tmp_path / "r.html")["near_duplicates"][
        "pairs"
    ]
    passages = pair["duplicate"]["passages"] + pair["original"]["passages"]
    assert {passage["text"] for passage in passages if passage["differs"]} == {"<i>", "May"}
    page = (tmp_path / "r.html").read_text()
    assert "<mark>&lt;i&gt;</mark>" in page
    assert "&lt;b&gt;Write" in page
    for secret in ("ann@", "secret"):
        assert secret not in page + json.dumps(pair)


@pytest.mark.parametrize(
    ("text", "other", "marked", "alike"),
    [
        ("a b c d e f", "a b c d e f", [], 1),
        ("a b c d e f", "A b c d e f!", ["a ", "f"], 1),
        ("a b c d e f", "a b c d e g", ["f"], 1 / 3),
        ("a b c X d e f", "a b c d e f", ["X "], 0),
        ("hello", "hello", [], 1),
        ("", "a", [], 0),
        ("a", "", ["a"], 0),
        ("今天的天气很好", "今天的天气很差", ["好"], 0.5),
    ],
)
def test_differences(text, other, marked, alike):
    passages, _ = aligned_excerpts(text, other)
    assert "".join(passage.text for passage in passages) == text
    assert [passage.text for passage in passages if passage.differs] == marked
    assert similarity(text, other) == alike


@pytest.mark.parametrize("unit", ["x", "a b c d ", "a b c X{} "])
def test_the_excerpt_of_a_huge_page_is_short(unit):
    text = "".join(map(unit.format, range(MAX_COMPARED_CHARS + 1)))
    for other in ("a b c d", text, text.replace("X", "Y")):
        for passages in aligned_excerpts(text, other):
            assert sum(len(passage.text) for passage in passages) < 1000


@given(*[st.lists(st.sampled_from(["a ", "b ", "c\n"]), max_size=30).map("".join)] * 2)
def test_both_excerpts_have_the_same_unmarked_words(one, other):
    excerpts = aligned_excerpts(one, other)
    assert ["".join(passage.text for passage in passages) for passages in excerpts] == [one, other]
    ours, theirs = ([part.text.split() for part in passages if not part.differs] for passages in excerpts)
    assert ours == theirs


def test_the_export_has_every_pair(built, matches, run, tmp_path, monkeypatch):
    read = []
    read_records = files.read_records
    monkeypatch.setattr(
        files, "read_records", lambda *given: read.append(given[0].name) or read_records(*given)
    )
    (*dropped, cut), out = exported(run, built, tmp_path)
    assert sorted(read) == ["a.jsonl", "b.jsonl"]
    assert f"{len(matches)} where one was dropped, and 1 where text was cut" in out

    sizes = Counter(end_of_chain(matches, url) for url in matches)
    assert {row["url"]: row["original_url"] for row in dropped} == matches
    for row in dropped:
        assert (row["step"], row["reason"], row["action"]) == ("near_duplicates", "near_duplicate", "dropped")
        assert row["kept_url"] == end_of_chain(matches, row["url"])
        assert row["cluster_size"] == sizes[row["kept_url"]] + 1
        assert (row["cuts"], row["kept_dropped_by"], row["original_is_frozen"]) == (None, None, False)
        for role in ("", "original_", "kept_"):
            with open(row[f"{role}input"]) as lines:
                assert json.loads(list(lines)[row[f"{role}record"] - 1])["id"] == row[f"{role}record_id"]

    assert (cut["step"], cut["action"], cut["cuts"], cut["cluster_size"]) == ("dedup", "cut", 2, None)
    assert {cut["url"], cut["original_url"]} == {"https://share.example/1", "https://share.example/2"}
    assert cut["kept_url"] == cut["original_url"]


def test_the_export_has_the_same_bytes_in_a_store_and_replaces_nothing(built, run, tmp_path, bucket):
    for target in (tmp_path, f"{bucket.url}/pairs"):
        assert [run("export", built, target, "--format", "duplicates")[0] for _ in range(2)] == [0, 2]
    stored = folder_at(f"{bucket.url}/pairs").read("duplicates.parquet")
    assert stored == (tmp_path / "duplicates.parquet").read_bytes()


@pytest.mark.parametrize("fate", ["gone", "longer", "other URLs"])
def test_the_export_names_no_url_of_an_input_that_is_not_as_it_was(tmp_path, run, fate):
    for name in "ab":
        path = write_rows(
            tmp_path / f"in/{name}.jsonl", [{"url": f"https://{name}.example/", "text": "Same."}]
        )
    build(tmp_path / "in", tmp_path / "out", "near_duplicates")
    path.write_text(path.read_text().replace("b.example", "c.example") + "\n" * (fate == "longer"))
    if fate == "gone":
        path.unlink()
    (row,), out = exported(run, tmp_path / "out", tmp_path)
    urls = {row["input"]: row["url"], row["original_input"]: row["original_url"]}
    assert urls == {str(tmp_path / "in/a.jsonl"): "https://a.example/", str(path): None}
    assert f"gone or have changed: {path}." in out
    (pair,) = duplicates_in_report(run, tmp_path / "out", "-o", tmp_path / "r.html")["near_duplicates"][
        "pairs"
    ]
    assert pair["similarity"] is None


def test_the_export_names_each_text_file(tmp_path, run):
    (tmp_path / "in").mkdir()
    for name, content in (("a", b"\xff\xfe\xfd"), ("b", b"Same."), ("c", b"Same.")):
        (tmp_path / f"in/{name}.txt").write_bytes(content)
    build(tmp_path / "in", tmp_path / "out", "near_duplicates")
    (row,), _ = exported(run, tmp_path / "out", tmp_path)
    pages = {(row[f"{role}input"], row[f"{role}record"], row[f"{role}url"]) for role in ("", "original_")}
    assert pages == {(f"{tmp_path}/in/{name}.txt", 1, f"file:///{name}.txt") for name in "bc"}


def test_a_corpus_without_duplicates_gives_an_empty_table(built, tmp_path, run):
    build(built.parent / "in", tmp_path / "out")
    rows, out = exported(run, tmp_path / "out", tmp_path)
    assert (rows, duplicates_in_report(run, tmp_path / "out")) == ([], {})
    assert "no rows, since no step dropped or cut a duplicate" in out


def test_the_export_refuses_an_altered_index(built, tmp_path, run):
    corpus = shutil.copytree(built, tmp_path / "corpus")
    next(corpus.glob("index/cuts-*")).unlink()
    status, _, error = run("export", corpus, tmp_path, "--format", "duplicates")
    assert (status, "is missing" in error) == (2, True)


def test_format_1_has_the_pairs_that_its_release_explained(tmp_path, run, monkeypatch):
    # The manifest's paths to the crawl are relative.
    monkeypatch.chdir(released.FOLDER)
    pages = list(map(json.loads, (released.FOLDER / "explained.jsonl").read_text().splitlines()))
    dropped = [(page["page"], page["replaced_by"], None) for page in pages if page["replaced_by"]]
    cuts = Counter((page["page"], original) for page in pages for _, original in page["repeats"])
    is_kept = {page["page"]: page["reason"] == "kept" for page in pages}

    def place(row, role):
        return f"{row[f'{role}input'].rpartition('/')[2]}:{row[f'{role}record']}"

    rows, _ = exported(run, "corpus", tmp_path)
    pairs = [(place(row, ""), place(row, "original_"), row["cuts"]) for row in rows]
    assert Counter(pairs) == Counter(dropped + [(*pair, count) for pair, count in cuts.items()])
    assert all(row["url"] and is_kept[place(row, "kept_")] != bool(row["kept_dropped_by"]) for row in rows)
    in_report = duplicates_in_report(run, "corpus").values()
    assert sum(found["dropped_pages"] for found in in_report) == len(dropped) > 0
