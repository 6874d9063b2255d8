"""`explain` and `try`, which follow one page through the steps."""

import gzip
import json
import random
import subprocess
from collections import Counter

import plain
import pyarrow.parquet as pq
import pytest
from crawls import COMMAND, members, prose, random_records, record

from c4forge.pipelines import build_corpus
from c4forge.pipelines.audit.corpus import OpenCorpus
from c4forge.pipelines.audit.explain import explain

REASONS_WITH_A_DETAIL = ("bad_word", "not_english", "not_english_after_dedup")
PACKINGS = {
    "plain": b"".join,
    "one gzip member": lambda records: gzip.compress(b"".join(records)),
    "a gzip member for each record": lambda records: b"".join(members(records)),
}


@pytest.mark.parametrize("recipe", ["c4", "tfds-en"])
def test_explain_agrees_with_the_corpus_on_every_real_page(data, tmp_path, recipe):
    paths = sorted((data / "pages").glob("*.wet.gz"))
    manifest = build_corpus(paths, tmp_path, recipe)
    corpus = OpenCorpus(tmp_path)
    shard_of = {}
    text_of = {}
    for shard in manifest.shards:
        for row in pq.read_table(tmp_path / shard.path).to_pylist():
            shard_of[row["url"]] = shard.path
            text_of[row["url"]] = row["text"]

    reasons = Counter()
    explained_shards = {}
    urls = {plain.normalize(url): url for path in paths for url, _, _ in plain.read(path)}
    for normal_url, url in urls.items():
        explanation = explain(corpus, url)
        reasons.update(explanation.reasons)
        for capture in explanation.captures:
            repeats = [repeat for step in capture.steps for repeat in step.repeats]
            assert all(repeat.text for repeat in repeats)
            assert plain.normalize(capture.page.url) == normal_url
            assert bool(capture.detail) == (capture.reason in REASONS_WITH_A_DETAIL)
            if capture.reason == "older_capture":
                assert capture.replaced_by == explanation.captures[0].page
            if capture.reason == "kept":
                explained_shards[capture.page.url] = capture.shard
                (cleaning,) = (step for step in capture.steps if step.step == "clean_lines")
                kept_lines = [line for line in cleaning.lines if not line.reason]
                assert repeats or len(kept_lines) == len(text_of[capture.page.url].split("\n"))

    assert explained_shards == shard_of
    dropped = {reason: pages for step in manifest.steps for reason, pages in step.dropped.items() if pages}
    assert reasons == {"kept": manifest.pages_out, **dropped}
    index = [file for file in manifest.extras if file.split == "index" and "cuts" not in file.path]
    assert sum(file.rows for file in index) == 2 * manifest.pages_in
    assert sum(file.bytes for file in index) < 32 * manifest.pages_in + 3000 * len(index)
    assert subprocess.run([*COMMAND, "verify", tmp_path, "--deep"]).returncode == 0


@pytest.mark.parametrize("pack", PACKINGS.values(), ids=PACKINGS)
def test_explain_names_who_kept_a_repeat_and_outlives_the_input(tmp_path, run, pack):
    rng = random.Random(3)
    shared = "The ferry leaves at nine. It takes an hour. Tickets are sold on board."
    cafe = "https://www.example.org/caf%C3%A9/"
    original, duplicate = sorted([cafe, "http://example.org/other"], key=plain.md5)
    pages = [record(url, f"{prose(rng, 9)}\n{prose(rng, 9)}\n{shared}") for url in (original, duplicate)]
    others = list(random_records(0, 1500))
    wet = tmp_path / "in"
    corpus = tmp_path / "out"
    wet.write_bytes(pack([*others, *pages]))
    build_corpus(wet, corpus)
    assert f"Cut as a repeat: {shared}\n      kept by {original}" in run("explain", corpus, duplicate)[1]

    spellings = [
        "example.org/café",
        " <HTTPS://Example.org/caf%C3%A9#top>\n",
        "www.example.org/café?utm_source=x",
    ]
    for pasted in spellings:
        status, out, _ = run("explain", corpus, pasted, "--json")
        assert (status, json.loads(out)["captures"][0]["page"]["url"]) == (0, cafe)
    assert run("explain", corpus, "example.org/never")[0] == 1

    def check_explanation_without_text():
        out = run("explain", corpus, duplicate)[1]
        assert "gone or has changed" in out
        assert "kept in train/part-0" in out
        assert "kept by in, record 1,501" in out

    wet.write_bytes(pack([*others, *reversed(pages)]))
    check_explanation_without_text()
    wet.unlink()
    check_explanation_without_text()


def test_try_shows_why_each_line_is_dropped(tmp_path, run):
    text = "\ufeffMenu\r\n\r\nTurn on JavaScript to go on.\r\n"
    text += "It rains a lot here. We stay in and read our books.\r\n"
    (tmp_path / "page.txt").write_text(text, newline="")
    assert run("try", tmp_path / "page.txt")[1].splitlines() == [
        "  strip_lines: passed",
        "  newest_capture: passed",
        "  clean_lines: dropped the page",
        "    - [no end mark] Menu",
        '    - [asks for a script ("javascript")] Turn on JavaScript to go on.',
        "    + It rains a lot here. We stay in and read our books.",
        "On its own, this page is dropped: too few sentences.",
    ]
    command = [*COMMAND, "try", "--json", "--set", "min_sentences=2", "--set", 'bad_words=["books"]']
    trial = json.loads(subprocess.check_output(command, input=text.encode()))
    assert (trial["reason"], trial["detail"]) == ("bad_word", "books")
    assert run("try", tmp_path / "gone")[0] == 2
