"""The report and its statistics, and what becomes of markup in crawled text wherever it is shown."""

import json
import os
import random
import shutil
from collections import Counter

import plain
import pytest
from crawls import documents, members, prose, record

from c4forge.pipelines import Manifest, build_corpus, load_recipe

NASTY = '<script>window.ran=1</script><img src=//127.0.0.1:9/x onerror="window.ran=1">'
NASTY += " [a](javascript:b) \x1b[31m\u202e"


@pytest.fixture(scope="module")
def built(sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    build_corpus(sample, folder, keep_rejected=1)
    return folder


@pytest.fixture(scope="module")
def nasty(sample, tmp_path_factory):
    """Give a corpus with markup and escape codes in its text, its URLs, its file names and its own name."""
    folder = tmp_path_factory.mktemp("nasty")
    rng = random.Random(0)
    # The line rules would drop a line with "javascript" in it.
    markup = NASTY.replace("javascript", "vbscript")
    repeated = f"The page says {markup} to all who read it. It is long. It is dull."
    ends = ["", "", "\nIt has a { brace in it.", "\nWe saw a blue tit there.", f"\n{NASTY} is a line."]
    records = [
        record(f"javascript:{NASTY}{i}", f"{prose(rng, 9)}\n{repeated}{end}") for i, end in enumerate(ends)
    ]
    (folder / "<b>\x1b[31m.gz").write_bytes(b"".join(members(records)) + b"<script>")
    recipe = load_recipe(name=NASTY)
    build_corpus([folder, sample], folder / "out", recipe, allow_damaged=True, keep_rejected=1)
    return folder / "out"


def test_the_json_report_agrees_with_the_manifest_and_writes_no_page(built, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, _ = run("report", built, "--json")
    (report,) = json.loads(out)["corpora"]
    manifest = Manifest.read(built)
    assert (status, os.listdir()) == (0, [])
    assert (report["recipe"], report["pages_in"], report["pages_out"]) == ("c4", 41, 24)
    assert report["bytes_in"] > report["bytes_kept"] > report["bytes_out"]
    assert report["bytes_out"] == sum(len(text.encode()) for _, _, text in documents(built).values())

    drops = [(step.name, *drop) for step in manifest.steps for drop in step.dropped.items() if drop[1]]
    assert [(drop["step"], drop["reason"], drop["pages"]) for drop in report["funnel"]] == drops
    in_steps = [(step["step"], found) for step in report["steps"] for found in step["dropped_pages"]]
    assert [(step, found["reason"], found["count"]) for step, found in in_steps] == drops
    assert all(len(found["examples"]) == min(found["count"], 3) for _, found in in_steps)


def test_the_json_report_quotes_what_each_step_objected_to(built, run):
    (report,) = json.loads(run("report", built, "--json")[1])["corpora"]
    steps = {step["step"]: step for step in report["steps"]}

    (bad_word,) = steps["bad_words"]["dropped_pages"]
    (example,) = bad_word["examples"]
    assert bad_word["details"]["rows"] == {"tits": 1}
    assert example["excerpt"]["marked"] == "tits"
    assert example["source"].endswith("birds.example.org/garden/nest-boxes")

    lines = {found["reason"]: found for found in steps["clean_lines"]["dropped_lines"]}
    assert lines["script"]["examples"][0]["excerpt"]["marked"].lower() == "javascript"
    assert steps["clean_lines"]["settings"]["min_sentences"] == 5

    commonest = steps["dedup"]["most_repeated"][0]
    assert commonest["copies"] == 4
    assert commonest["excerpt"]["before"].startswith("The Valley Courier is owned by its readers.")


def test_json_of_two_corpora_comes_with_a_page_if_one_is_named(built, nasty, run, tmp_path):
    out = run("report", built, nasty, "--json", "-o", tmp_path / "both.html")[1]
    first, second = json.loads(out)["corpora"]
    assert (first["corpus"], second["corpus"]) == (built.name, "out")
    assert (len(first["damage"]), len(second["damage"])) == (0, 1)
    assert "<title>c4forge report</title>" in (tmp_path / "both.html").read_text()


def test_a_report_replaces_only_a_report(built, run, tmp_path):
    page = tmp_path / "page.html"
    assert [run("report", built, "-o", page)[0] for _ in range(2)] == [0, 0]
    page.write_text("mine")
    assert (run("report", built, "-o", page)[0], page.read_text()) == (2, "mine")


def test_a_report_outlives_the_inputs(sample, run, tmp_path):
    crawl = shutil.copytree(sample, tmp_path / "crawl")
    build_corpus(crawl, tmp_path / "out")
    shutil.rmtree(crawl)
    status, out, _ = run("report", tmp_path / "out", "--json", "-o", tmp_path / "page.html")
    (report,) = json.loads(out)["corpora"]
    reasons = [found for step in report["steps"] for found in step["dropped_pages"] + step["dropped_lines"]]
    assert status == 0
    assert {example["excerpt"] for found in reasons for example in found["examples"]} == {None}
    assert "its input is gone or has changed" in (tmp_path / "page.html").read_text()


def test_statistics_count_what_happened(built):
    statistics = json.loads((built / "statistics.json").read_text())
    manifest = Manifest.read(built)
    hosts = [plain.normalize(url).partition("/")[0] for url in documents(built)]
    assert statistics["domains_kept"] == Counter(hosts)
    assert sum(statistics["domains_dropped"].values()) == manifest.pages_in - manifest.pages_out
    assert sum(statistics["lengths"].values()) == manifest.pages_out
    dedup = [step.name for step in manifest.steps].index("dedup")
    copies, *_place = statistics["steps"][dedup]["repeats"][0]
    assert copies >= 2


def test_crawled_text_stays_text_on_the_terminal_and_out_of_the_card(nasty, run):
    commands = [["show", nasty, "-n", 99, "--split", split] for split in ("train", "rejected")]
    commands.append(["report", nasty, "--json"])
    for page in range(5):
        explain = ["explain", nasty, f"javascript:{NASTY}{page}"]
        commands += [explain, [*explain, "--json"]]
    for command in commands:
        out = run(*command)[1]
        assert "<script>" in out
        assert not {"\x1b", "\u202e"} & set(out)

    for name in ("README.md", "funnel.svg"):
        for part in ("<script", "<img", "\x1b", "javascript:", "brace in"):
            assert part not in (nasty / name).read_text()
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
    address = (tmp_path / "bare.html").as_uri()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        assert requests == [address]
        assert page.evaluate("window.ran") is None
        assert page.locator("script, img, a, iframe").count() == 0
        assert "<script>window.ran=1</script>" in page.inner_text("body")
        marked = {mark.lower() for mark in page.locator("mark").all_inner_texts()}
        assert {"tit", "{", "javascript", "lorem ipsum"} <= marked
        for width, is_beside in ((1400, True), (360, False)):
            page.set_viewport_size({"width": width, "height": 800})
            one, other = (page.locator("body > .columns > div").nth(i).bounding_box() for i in (0, 1))
            assert (one["y"] == other["y"]) == is_beside
            assert page.evaluate("document.documentElement.scrollWidth") <= width
