"""explain, try, report, verify, show and export."""

import gzip
import hashlib
import json
import os
import random
import shutil
import subprocess
from collections import Counter

import plain
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from crawls import COMMAND, documents, members, prose, random_records, record

from c4forge.pipelines import Manifest, build_corpus, load_recipe
from c4forge.pipelines.audit.explain import Explainer

NASTY = '<script>window.ran=1</script><img src=//127.0.0.1:9/x onerror="window.ran=1">'
NASTY += " [a](javascript:b) \x1b[31m\u202e"


@pytest.fixture(scope="module")
def built(sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    build_corpus(sample, folder, keep_rejected=1)
    return folder


@pytest.fixture(scope="module")
def nasty(sample, tmp_path_factory):
    """Markup and escape codes stand in its kept, dropped and repeated text, its URLs and its file names."""
    folder, rng = tmp_path_factory.mktemp("nasty"), random.Random(0)
    line = (
        f"The page says {NASTY.replace('javascript', 'vbscript')} to all who read it. It is long. It is dull."
    )
    ends = ["", "", "\nIt has a { brace in it.", "\nWe saw a blue tit there.", f"\n{NASTY} is a line."]
    records = [
        record(f"javascript:{NASTY}{i}", f"{prose(rng, 9)}\n{line}{end}") for i, end in enumerate(ends)
    ]
    (folder / "<b>\x1b[31m.gz").write_bytes(b"".join(members(records)) + b"<script>")
    build_corpus(
        [folder, sample], folder / "out", load_recipe(name=NASTY), allow_damaged=True, keep_rejected=1
    )
    return folder / "out"


@pytest.mark.parametrize("recipe", ["c4", "tfds-en"])
def test_explain_agrees_with_the_corpus_on_every_real_page(data, tmp_path, recipe):
    paths = sorted((data / "pages").glob("*.wet.gz"))
    manifest, explainer = build_corpus(paths, tmp_path, recipe), Explainer(tmp_path)
    rows = {
        row["url"]: (shard.path, row["text"])
        for shard in manifest.shards
        for row in pq.read_table(tmp_path / shard.path).to_pylist()
    }
    fates, kept = Counter(), {}
    for url in {plain.normalize(url): url for path in paths for url, _, _ in plain.read(path)}.values():
        found = explainer.explain(url)
        fates.update(found.fates)
        for capture in found.captures:
            assert plain.normalize(capture.page.url) == plain.normalize(url)
            assert bool(capture.detail) == (
                capture.fate in ("bad_word", "not_english", "not_english_after_dedup")
            )
            if capture.fate == "older_capture":
                assert capture.replaced_by == found.captures[0].page
            if capture.fate == "kept":
                kept[capture.page.url] = capture.shard
                lines = sum(line.verdict == "kept" for line in capture.lines)
                assert capture.repeats or lines == len(rows[capture.page.url][1].split("\n"))
            assert all(repeat.text for repeat in capture.repeats)
    assert kept == {url: shard for url, (shard, _) in rows.items()}
    dropped = {reason: pages for step in manifest.steps for reason, pages in step.dropped.items() if pages}
    assert fates == {"kept": manifest.pages_out, **dropped}
    assert (
        sum(file.bytes for file in manifest.extras if "cuts" not in file.path and file.split == "index")
        == 32 * manifest.pages_in
    )
    assert subprocess.run([*COMMAND, "verify", tmp_path, "--deep"]).returncode == 0


@pytest.mark.parametrize(
    "pack", [b"".join, lambda parts: gzip.compress(b"".join(parts)), lambda parts: b"".join(members(parts))]
)
def test_explain_names_who_kept_a_repeat_and_outlives_the_input(tmp_path, run, pack):
    rng, shared = random.Random(3), "The ferry leaves at nine. It takes an hour. Tickets are sold on board."
    urls = sorted(["https://www.example.org/caf%C3%A9/", "http://example.org/other"], key=plain.md5)
    pages = [record(url, f"{prose(rng, 9)}\n{prose(rng, 9)}\n{shared}") for url in urls]
    (tmp_path / "in").write_bytes(pack([*random_records(0, 1500), *pages]))
    build_corpus(tmp_path / "in", tmp_path / "out")
    assert f"Cut as a repeat: {shared}\n    kept by {urls[0]}" in run("explain", tmp_path / "out", urls[1])[1]
    for pasted in (
        "example.org/café",
        " <HTTPS://Example.org/caf%C3%A9#top>\n",
        "www.example.org/café?utm_source=x",
    ):
        status, out, _ = run("explain", tmp_path / "out", pasted, "--json")
        assert (status, json.loads(out)["captures"][0]["page"]["url"]) == (
            0,
            "https://www.example.org/caf%C3%A9/",
        )
    assert run("explain", tmp_path / "out", "example.org/never")[0] == 1
    for change in (
        lambda: (tmp_path / "in").write_bytes(pack([*random_records(0, 1500), *pages[::-1]])),
        (tmp_path / "in").unlink,
    ):
        change()
        out = run("explain", tmp_path / "out", urls[1])[1]
        assert all(
            part in out
            for part in ("kept in train/part-0", "gone or has changed", "kept by in, record 1,501")
        )


def test_try_shows_each_lines_verdict(tmp_path, run):
    text = "\ufeffMenu\r\n\r\nTurn on JavaScript to go on.\r\n"
    text += "It rains a lot here. We stay in and read our books.\r\n"
    (tmp_path / "page.txt").write_text(text, newline="")
    out = run("try", tmp_path / "page.txt")[1].splitlines()
    assert out[:2] == [
        "  - [no end mark] Menu",
        '  - [asks for a script ("javascript")] Turn on JavaScript to go on.',
    ]
    assert out[3] == "On its own, this page is dropped: too few sentences."
    command = [*COMMAND, "try", "--json", "--set", "min_sentences=2", "--set", 'bad_words=["books"]']
    judged = json.loads(subprocess.check_output(command, input=text.encode()))
    assert (judged["fate"], judged["detail"]) == ("bad_word", "books")
    assert run("try", tmp_path / "gone")[0] == 2


def test_rejected_pages_come_with_their_reasons(built, sample, tmp_path, run):
    rejected, manifest = pq.read_table(built / "rejected").to_pylist(), Manifest.read(built)
    dropped = {reason: pages for step in manifest.steps for reason, pages in step.dropped.items() if pages}
    assert Counter(row["reason"] for row in rejected) == dropped
    assert "lorem ipsum" in next(row["text"] for row in rejected if row["reason"] == "placeholder").lower()
    assert build_corpus(sample, tmp_path, keep_rejected=0.5).shards == manifest.shards
    assert 0 < pq.read_table(tmp_path / "rejected").num_rows < len(rejected)
    assert all(row["reason"] for row in json.loads(run("show", tmp_path, "--split", "rejected", "--json")[1]))
    build_corpus(sample, tmp_path, overwrite=True)
    assert not (tmp_path / "rejected").exists()


def test_verify_names_a_flipped_byte_a_deleted_shard_and_a_stray_one(built, tmp_path, run):
    corpus = shutil.copytree(built, tmp_path / "c")
    assert run("verify", corpus, "--deep")[0] == 0
    first, second, _ = sorted((corpus / "train").iterdir())
    content = bytearray(first.read_bytes())
    content[100] ^= 1
    first.write_bytes(content)
    second.rename(corpus / "validation" / "stray.parquet")
    status, out, _ = run("verify", corpus, "--json", "--deep")
    found = {problem["path"]: problem["problem"].partition(":")[0] for problem in json.loads(out)["problems"]}
    assert (status, found) == (
        1,
        {
            f"train/{first.name}": "altered",
            f"train/{second.name}": "missing",
            "validation/stray.parquet": "extra",
        },
    )
    assert run("export", corpus, tmp_path / "jsonl")[0] == 2


def test_a_deep_check_finds_broken_rules_behind_a_matching_manifest(built, tmp_path, run):
    corpus = shutil.copytree(built, tmp_path / "c")
    manifest = json.loads((corpus / "manifest.json").read_text())
    shard = corpus / manifest["shards"][0]["path"]
    table = pq.read_table(shard)
    rows = table.to_pylist()
    rows[0]["text"] += "\nWe saw a blue tit in the garden."
    rows[1]["text"] += "\nRead our privacy policy now."
    rows[2]["text"] = "It is too short."
    rows[3]["url"] = rows[4]["url"].replace("https://", "http://")
    pq.write_table(pa.Table.from_pylist(rows, table.schema), shard)
    manifest["shards"][0] |= {
        "bytes": shard.stat().st_size,
        "sha256": hashlib.sha256(shard.read_bytes()).hexdigest(),
    }
    (corpus / "manifest.json").write_text(json.dumps(manifest))
    assert run("verify", corpus)[0] == 0
    status, out, _ = run("verify", corpus, "--deep")
    causes = [
        ": bad word",
        ": a line breaks",
        ": too few sentences",
        " occurs more than once",
        " occurs more than once",
    ]
    assert (status, out.count("\n")) == (1, 6)
    assert all(f"{row['url']}{cause}" in out for row, cause in zip(rows, causes, strict=False))


def test_export_has_the_layout_of_the_released_corpus(built, tmp_path, run):
    assert run("export", built, tmp_path, "--format", "jsonl")[0] == 0
    names = [
        *(f"c4-train.0000{i}-of-00003.json.gz" for i in range(3)),
        "c4-validation.00000-of-00001.json.gz",
    ]
    assert sorted(os.listdir(tmp_path)) == names
    rows = [
        json.loads(line)
        for name in names
        for line in gzip.decompress((tmp_path / name).read_bytes()).splitlines()
    ]
    expected = [
        {"text": text, "timestamp": f"{time:%Y-%m-%dT%H:%M:%SZ}", "url": url}
        for url, (_, time, text) in documents(built).items()
    ]
    assert rows == expected
    assert run("export", built, tmp_path)[0] == 2


def test_crawled_text_stays_text_on_the_terminal_and_out_of_the_card(nasty, run):
    shown = [run("show", nasty, "-n", 99, "--split", split)[1] for split in ("train", "rejected")]
    shown += [
        run("explain", nasty, f"javascript:{NASTY}{i}", *form)[1]
        for i in range(5)
        for form in ([], ["--json"])
    ]
    assert all("<script>" in out and not {"\x1b", "\u202e"} & set(out) for out in shown)
    for name in ("README.md", "funnel.svg"):
        assert not any(
            part in (nasty / name).read_text()
            for part in ("<script", "<img", "\x1b", "javascript:", "brace in")
        )
    assert "brace in" not in (nasty / "statistics.json").read_text()


@pytest.mark.skipif(
    not shutil.which("chromium") and not os.environ.get("CI"), reason="there is no chromium on the PATH"
)
def test_the_report_in_a_browser(nasty, built, tmp_path, run):
    from playwright.sync_api import sync_playwright

    assert run("report", nasty, built, "-o", tmp_path / "report.html")[0] == 0
    # Without its content policy, so that the escaping alone is tested.
    page_text = (tmp_path / "report.html").read_text().replace("Content-Security-Policy", "X-Off")
    (tmp_path / "bare.html").write_text(page_text)
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]
    with sync_playwright() as playwright:
        page, requests = (
            playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page(),
            [],
        )
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "bare.html").as_uri())
        assert (requests, page.evaluate("window.ran")) == ([(tmp_path / "bare.html").as_uri()], None)
        assert page.locator("script, img, a, iframe").count() == 0
        assert "<script>window.ran=1</script>" in page.inner_text("body")
        assert {"tit", "{", "javascript", "lorem ipsum"} <= {
            mark.lower() for mark in page.locator("mark").all_inner_texts()
        }
        for width, is_beside in ((1400, True), (360, False)):
            page.set_viewport_size({"width": width, "height": 800})
            one, other = (page.locator("body > .columns > div").nth(i).bounding_box() for i in (0, 1))
            assert (one["y"] == other["y"]) == is_beside
            assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_statistics_count_what_happened(built):
    statistics, manifest = json.loads((built / "statistics.json").read_text()), Manifest.read(built)
    assert statistics["domains_kept"] == Counter(
        plain.normalize(url).partition("/")[0] for url in documents(built)
    )
    assert sum(statistics["domains_dropped"].values()) == manifest.pages_in - manifest.pages_out
    assert sum(statistics["lengths"].values()) == manifest.pages_out
    assert statistics["repeats"][0][0] >= 2
