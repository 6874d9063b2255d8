"""Raw crawls: HTTP responses as servers send them, and pages that would stall an extractor."""

import gzip
import random
import re
import subprocess
import sys
import time
import tracemalloc
import zlib
from collections import Counter
from compression import zstd

import brotli
import pytest
from crawls import documents, prose, record, write_wet
from extraction import score
from read_pages import KEPT, read_file, reread_page

from c4forge.pipelines.errors import UsageError
from c4forge.pipelines.inputs.inputs import Inputs
from c4forge.pipelines.inputs.reader import MAX_RESPONSES_IN_A_BATCH, read_records
from c4forge.pipelines.inputs.records import ReadLog, ReadOptions
from c4forge.pipelines.inputs.source import Source
from c4forge.pipelines.steps.extractor.with_trafilatura import main_text

SENTENCE = "The café by the river opens at nine, and closes when the last boat has gone. "
TEXT = (SENTENCE * 5).strip()


def html(text=TEXT, head=""):
    article = "".join(f"<p>{line}</p>" for line in text.split("\n"))
    return f"<html><head>{head}</head><body><nav>Menu</nav><article>{article}</article></body></html>"


PAGE = html().encode()


def http(body=PAGE, status="200 OK", **changes):
    headers = {"Content-Type": "text/html"} | {
        name.replace("_", "-"): value for name, value in changes.items()
    }
    lines = [f"HTTP/1.1 {status}", *(f"{name}: {value}" for name, value in headers.items() if value), "", ""]
    return "\r\n".join(lines).encode() + body


def response(payload, url="http://example.org/", **changes):
    return record(url, payload, kind="response", **changes)


def chunked(body):
    pieces = [body[i : i + 37] for i in range(0, len(body), 37)]
    return b"".join(b"%x;note\r\n%s\r\n" % (len(piece), piece) for piece in [*pieces, b""])


def pages_of(path, **settings):
    pages, _ = read_file(path, **settings)
    return pages


@pytest.fixture
def read(tmp_path):
    """Give a function that reads some records, and returns the outcome and the text of each."""

    def read(*records, **settings):
        path = write_wet(tmp_path / "crawl", records)
        return [(page.outcome, page.text) for page in pages_of(path, **settings)]

    return read


SOUND = {
    "plain": http(),
    "LF line ends": http().replace(b"\r\n", b"\n"),
    "HTTP/2": http().replace(b"HTTP/1.1 200 OK", b"HTTP/2 200"),
    "XHTML": http(b'<?xml version="1.0" encoding="utf-8"?>' + PAGE, Content_Type="Application/XHTML+xml"),
    "no media type": http(Content_Type=None),
    "two media types": http(Content_Type="application/octet-stream", content_type="text/html"),
    "wrong length": http(Content_Length=10),
    "chunked": http(chunked(PAGE), Transfer_Encoding="Chunked"),
    "gzip": http(gzip.compress(PAGE), Content_Encoding="gzip"),
    "chunked gzip": http(chunked(gzip.compress(PAGE)), Content_Encoding="GZIP", Transfer_Encoding="chunked"),
    "deflate": http(zlib.compress(PAGE), Content_Encoding="deflate"),
    "raw deflate": http(zlib.compress(PAGE, wbits=-15), Content_Encoding="deflate"),
    "zstd": http(zstd.compress(PAGE), Content_Encoding="zstd"),
    "brotli": http(brotli.compress(PAGE), Content_Encoding="br"),
    "two codings": http(brotli.compress(gzip.compress(PAGE)), Content_Encoding="gzip, br"),
    "stored decoded": http(Content_Encoding="br", Transfer_Encoding="chunked"),
    "renamed headers": http(X_Crawler_Content_Encoding="gzip", X_Crawler_Transfer_Encoding="chunked"),
    "UTF-16": http(html().encode("utf-16")),
    "unknown character set": http(Content_Type="text/html; charset=klingon"),
    "undeclared character set": http(html().encode("cp1252")),
}


@pytest.mark.parametrize("form", SOUND)
def test_responses_give_their_text(read, form):
    assert read(response(SOUND[form])) == [(KEPT, TEXT)]


@pytest.mark.parametrize(
    ("text", "codec", "declared"),
    [
        ("Річка тече повз місто.", "koi8-u", "KOI8-U"),
        ("“It costs 5 €.”", "cp1252", "iso-8859-1"),
        ("镕河流过城市。", "gbk", "gb2312"),
    ],
)
def test_declared_character_sets_are_read_as_browsers_do(read, text, codec, declared):
    text *= 40
    by_header = http(
        html(text, "<meta charset=utf-8>").encode(codec), Content_Type=f"text/html; charset={declared}"
    )
    by_meta = http(html(text, f"<meta charset={declared}>").encode(codec))
    assert read(response(by_header), response(by_meta)) == [(KEPT, text)] * 2


DROPPED = {
    "not found": (response(http(status="404 Not Found")), "http_error"),
    "redirect": (response(http(status="301 Moved")), "http_error"),
    "PDF": (response(http(b"%PDF-1.4", Content_Type="application/pdf")), "not_html"),
    "unnamed image": (response(http(b"GIF89a", Content_Type=None)), "not_html"),
    "DNS": (response(b"20190418\nexample.org. 60 IN A 192.0.2.1", "dns:example.org"), "not_html"),
    "truncated": (response(http(PAGE[:300]), WARC_Truncated="length"), "truncated"),
    "cut at 1 MiB and not marked": (response(http(PAGE[:300].ljust(2**20))), "truncated"),
    "shorter than it says": (
        response(http(gzip.compress(PAGE, 0)[:300], Content_Encoding="gzip", Content_Length=len(PAGE))),
        "truncated",
    ),
    "a range": (response(http(PAGE[:300], "206 Partial Content")), "truncated"),
    "no status line": (response(PAGE), "unreadable_body"),
    "nothing": (response(b""), "unreadable_body"),
    "endless headers": (response(http(X="y\r\nX: " * 10**5)), "unreadable_body"),
    "bad gzip": (
        response(http(b"\x1f\x8b\x08" + b"\xff" * 50, Content_Encoding="gzip")),
        "unreadable_body",
    ),
    "no body": (response(http(b"")), "empty"),
    "no text": (response(http(b"<html><body><img src=a></body></html>")), "empty"),
}


@pytest.mark.parametrize("case", DROPPED)
def test_other_responses_are_counted_in_silence(read, case, caplog):
    dropped, reason = DROPPED[case]
    assert read(dropped, response(http())) == [(reason, ""), (KEPT, TEXT)]
    assert not caplog.records


def test_a_whole_page_that_is_marked_as_truncated_is_kept(read):
    assert read(response(http(), WARC_Truncated="length")) == [(KEPT, TEXT)]


def test_an_oversize_response_is_not_extracted(read):
    assert read(response(http()), max_record_bytes=99) == [("oversize_record", "")]


LISTING = "  def area(x):\n\tif x:\n\n\n      return  x  \n  print('&lt;')"
PREFORMATTED = {
    "alone": "<pre>\n{}\n</pre>",
    "as code": '<pre><code class="language-python">{}</code><button>Copy</button></pre>',
    "in a list": "<ul><li>Type this in first:<pre>{}</pre></li><li>Then run it.</li></ul>",
    "in a table": "<table><tr><td><pre>{}</pre></td></tr></table>",
}
SPELLINGS = [("\n", "\n"), ("\n", "\r\n"), ("\n", "<br>"), ("return", "<span class=k>return</span>")]


@pytest.mark.parametrize("place", PREFORMATTED)
def test_preformatted_text_keeps_its_layout(place):
    listings = [
        PREFORMATTED[place].format(LISTING.replace("&", "&amp;").replace(*pair)) for pair in SPELLINGS
    ]
    pages = [html(f"{TEXT}\nThe end.").replace("<p>The end", f"{listing}<p>The end") for listing in listings]
    for text in map(main_text, pages):
        assert text.startswith(f"{TEXT}\n")
        assert f"\n{LISTING}\n" in text
        assert text.endswith("\nThe end.")


def attributes(count):
    return " ".join(f"a{i}" for i in range(count))


SLOW = {
    "nesting": lambda: "<div>x" * 300,
    "nesting and stray ends": lambda: "<b>" * 400_000 + "</x>" * 400_000,
    "siblings": lambda: "<br>" * 10**6,
    "attributes": lambda: f"<p quoted='>' {attributes(200_000)}>",
    "a tag that the repair reveals": lambda: f"<\1p {attributes(200_000)}>",
    "attributes in all": lambda: f"<p {attributes(400)}>x" * 2000,
    "spans": lambda: "<table>" + "<tr><td colspan=9999 rowspan=9999>x" * 2000,
    "short rows": lambda: "<table><tr><td colspan=100>x" + "<tr><td>x" * 20_000,
    "deep and wide": lambda: "<ul><li>" * 120 + "<p>x</p>" * 40_000,
    "clutter in text": lambda: f"<div class=share></div>{SENTENCE}" * 30_000,
    "JSON-LD": lambda: "<script type=application/ld+json>" + '"@type":[' * 10**5 + "</script>",
    "size": lambda: SENTENCE * 70_000,
}


@pytest.mark.parametrize("case", SLOW)
def test_a_pathological_page_is_refused_at_once(read, case):
    slow = response(http(f"<html><body><article>{SLOW[case]()}</article></body></html>".encode()))
    read(response(http()))
    started = time.process_time()
    assert read(slow, response(http())) == [("html_too_complex", ""), (KEPT, TEXT)]
    assert time.process_time() - started < 3


@pytest.mark.parametrize(
    ("coding", "compress"),
    [
        ("gzip", lambda data: gzip.compress(data, 1)),
        ("zstd", zstd.compress),
        ("br", lambda data: brotli.compress(data, quality=2)),
    ],
)
def test_a_compression_bomb_is_not_inflated(read, coding, compress):
    bomb = response(http(compress(bytes(2**26)), Content_Encoding=coding))
    read(response(http()))
    tracemalloc.start()
    found = read(bomb)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found, peak < 2**25) == ([("html_too_complex", "")], True)


def test_batches_stay_small_however_far_bodies_inflate(tmp_path):
    size = MAX_RESPONSES_IN_A_BATCH
    urls = [f"http://example.org/{i}" for i in range(2 * size + 1)]
    path = write_wet(tmp_path / "crawl", [response(SOUND["gzip"], url) for url in urls])
    batches = read_records(Source(str(path), path.name), ReadOptions(), ReadLog())
    assert [records.urls for records in batches] == [urls[:size], urls[size:-1], urls[-1:]]
    assert {page.text for page in pages_of(path)} == {TEXT}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_each_page_is_read_again_from_its_place(tmp_path, pack):
    parts = [response(http(html(f"{i} {TEXT}").encode()), f"http://example.org/{i}") for i in range(3)]
    parts.append(record("http://example.org/3", f"3 {TEXT}"))
    path = tmp_path / "crawl"
    path.write_bytes(pack(b"".join(parts)))
    found_again = [reread_page(path, page.offset, page.skip) for page in pages_of(path)]
    assert [(page.url, page.time.isoformat(), page.text) for page in found_again] == [
        (f"http://example.org/{i}", "2019-04-18T10:00:00+00:00", f"{i} {TEXT}") for i in range(4)
    ]
    assert reread_page(path, 0, 1) is None


def test_a_mix_of_warc_and_wet_builds_the_corpus_of_its_text(tmp_path, run):
    texts = {f"http://example.org/{i}": prose(random.Random(i)).partition("\n")[2] for i in range(12)}
    wet = [record(url, text) for url, text in texts.items()]
    warc = [response(http(html(text).encode()), url) for url, text in texts.items()]
    write_wet(tmp_path / "wet/a", wet)
    write_wet(tmp_path / "mixed/a", warc[:4] + wet[4:8])
    write_wet(tmp_path / "mixed/b", warc[8:])
    for name in ("wet", "mixed"):
        assert run("build", tmp_path / name, "-o", tmp_path / f"{name}.out", "--workers", 1)[0] == 0
    assert documents(tmp_path / "mixed.out") == documents(tmp_path / "wet.out") != {}


def test_only_a_response_needs_the_extra(tmp_path):
    wet = write_wet(tmp_path / "wet", [record("u:1", TEXT)])
    warc = write_wet(tmp_path / "warc", [response(http())])
    script = """if True:
        import sys
        sys.modules["trafilatura"] = None
        from c4forge.pipelines import load_recipe
        from c4forge.pipelines.build.in_process import trial_build
        from c4forge.pipelines.inputs.inputs import Inputs
        for path in sys.argv[1:]:
            print(trial_build(Inputs.of(path).find_sources(), load_recipe()).manifest.pages_in)
    """
    done = subprocess.run([sys.executable, "-c", script, wet, warc], capture_output=True, text=True)
    assert done.stdout == "1\n"
    assert re.search(r"Error: Cannot read .*warc\. .*raw HTML, and trafilatura .*`html` extra", done.stderr)


def test_explain_names_the_missing_extra(tmp_path, run, monkeypatch):
    run("build", write_wet(tmp_path / "warc", [response(http())]), "-o", tmp_path / "out")
    monkeypatch.setitem(sys.modules, "c4forge.pipelines.steps.extractor.responses", None)
    status, _, err = run("explain", tmp_path / "out", "http://example.org/")
    assert (status, "`html` extra" in err) == (2, True)


def test_source_chooses_the_list_of_a_crawl(tmp_path):
    folder = tmp_path / "crawl-data/CC-MAIN-2019-18"
    folder.mkdir(parents=True)
    for kind, name in (("wet", "a.warc.wet.gz"), ("warc", "a.warc.gz")):
        (folder.parent / name).touch()
        (folder / f"{kind}.paths.gz").write_bytes(gzip.compress(f"crawl-data/{name}\n".encode()))
        (source,) = Inputs.of("CC-MAIN-2019-18", base_url=tmp_path, source=kind).list_files()
        assert source.name == name
    assert Source("https://example.org/a.warc.gz", "a.warc.gz").weight == 10**9
    with pytest.raises(UsageError, match="--source takes wet or warc, not 'wat'"):
        Inputs.of("CC-MAIN-2019-18", base_url=tmp_path, source="wat")


def test_real_archives_give_text_without_bad_characters(data):
    pages = [page for path in (data / "warc").rglob("*.warc*") for page in pages_of(path)]
    assert Counter(page.outcome for page in pages) == {KEPT: 58, "empty": 1}
    assert not any("\ufffd" in page.text for page in pages)


@pytest.mark.parametrize(
    ("extractor", "f1"), [("trafilatura", 0.95), ("trafilatura-precision", 0.95), ("resiliparse", 0.9)]
)
def test_articles_agree_with_their_labels(data, extractor, f1):
    assert score(data / "pages/articles.warc.gz", data / "pages/articles.truth.json", extractor).f1 >= f1
