"""A corpus of format 1 opens whole: today's code says of it what the code that wrote the format said."""

import json
import shutil
from collections import Counter

import pytest
import released
from crawls import files_in

from c4forge.pipelines import Manifest, Recipe, load_recipe
from c4forge.pipelines.audit.corpus import OpenCorpus
from c4forge.pipelines.audit.explain import explain
from c4forge.pipelines.corpus.opening import read_statistics

OLD_MANIFEST = json.loads((released.FOLDER / "corpus/manifest.json").read_text())
OLD_STATISTICS = json.loads((released.FOLDER / "corpus/statistics.json").read_text())
OLD_EXPLANATIONS = list(map(json.loads, (released.FOLDER / "explained.jsonl").read_text().splitlines()))


@pytest.fixture
def corpus(monkeypatch):
    # The manifest's paths to the crawl are relative.
    monkeypatch.chdir(released.FOLDER)
    return OpenCorpus("corpus")


def place_of(page):
    return page and f"{page.input}:{page.record}"


def summary_of(capture):
    """Return a capture in the form of explained.jsonl."""
    lines = [line for step in capture.steps if step.step == "clean_lines" for line in step.lines]
    repeats = [repeat for step in capture.steps for repeat in step.repeats]
    return {
        "page": place_of(capture.page),
        "url": capture.page.url,
        "reason": capture.reason,
        "detail": capture.detail,
        "shard": capture.shard,
        "replaced_by": place_of(capture.replaced_by),
        "lines": [line.reason or "kept" for line in lines],
        "repeats": [[repeat.text, place_of(repeat.kept_by)] for repeat in repeats],
    }


def test_every_page_has_its_drop_reason_its_lines_and_its_cuts(corpus):
    assert len(OLD_EXPLANATIONS) == corpus.manifest.pages_in
    for expected in OLD_EXPLANATIONS:
        captures = {place_of(one.page): one for one in explain(corpus, expected["url"]).captures}
        assert summary_of(captures[expected["page"]]) == expected


def test_every_page_is_dropped_by_the_step_that_counts_it(corpus):
    urls = [page["url"] for page in OLD_EXPLANATIONS]
    captures = {place_of(one.page): one for url in urls for one in explain(corpus, url).captures}
    explained = Counter((one.dropped_by, one.reason) for one in captures.values() if one.dropped_by)
    steps = corpus.manifest.steps
    counted = Counter(
        {(step.name, reason): step.dropped[reason] for step in steps for reason in step.dropped}
    )
    assert explained == +counted


def test_the_recipe_becomes_the_steps_of_the_named_one(corpus):
    assert Recipe.from_dict(corpus.manifest.recipe).placed_steps == load_recipe("c4-plus").placed_steps


def test_the_counts_are_divided_among_the_steps(corpus):
    manifest = corpus.manifest
    assert manifest.format_version == 1
    assert manifest.counts == OLD_MANIFEST["counts"]
    assert [step.name for step in manifest.steps[1:]] == [one.step.name for one in corpus.recipe.placed_steps]

    old_drops = [drop for step in OLD_MANIFEST["steps"] for drop in step["dropped"].items()]
    assert [drop for step in manifest.steps for drop in step.dropped.items()] == old_drops
    pages = manifest.pages_in
    for step in manifest.steps:
        assert step.pages_in == pages == step.pages_out + sum(step.dropped.values())
        pages = step.pages_out
    assert pages == manifest.pages_out

    sizes = {reason: size for step in manifest.steps for reason, size in step.dropped_bytes.items()}
    assert sizes | {"kept": manifest.counts["bytes_as_read"]["kept"]} == manifest.counts["bytes_as_read"]
    steps = {step.name: step for step in manifest.steps}
    assert steps["clean_lines"].counts == {"lines": manifest.counts["lines"]}
    assert steps["dedup"].counts == {"cut_as_repeats": {"sentences": 9}}


def test_the_statistics_are_divided_among_the_steps(corpus):
    statistics = json.loads(read_statistics(corpus.folder, corpus.manifest).to_json())
    for table in ("domains_kept", "domains_dropped", "lengths"):
        assert statistics[table] == OLD_STATISTICS[table]

    examples = {}
    details = {}
    for step in statistics["steps"]:
        examples |= {reason: pages for reason, pages in step["examples"].items() if pages}
        examples |= {f"line/{reason}": pages for reason, pages in step["line_examples"].items()}
        details |= {reason: counts for reason, counts in step["details"].items() if counts}
    # No report ever showed examples of kept pages.
    assert examples == {name: pages for name, pages in OLD_STATISTICS["examples"].items() if name != "kept"}
    assert details == {
        "bad_word": {"tits": 1},
        "not_english": OLD_MANIFEST["counts"]["languages_dropped"],
        "low_quality": OLD_MANIFEST["counts"]["gopher"],
    }
    dedup = [step.name for step in corpus.manifest.steps].index("dedup")
    assert statistics["steps"][dedup]["repeats"] == OLD_STATISTICS["repeats"]


def test_the_report_is_that_of_a_new_build_and_no_file_changes(run, tmp_path, monkeypatch):
    for name in ("corpus", "crawl"):
        shutil.copytree(released.FOLDER / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert run("build", "crawl", "-o", "new", "--recipe", "c4-plus")[0] == 0
    old, new = json.loads(run("report", "corpus", "new", "--json")[1])["corpora"]

    def findings(report):
        """Return the steps that the release had right. Gopher's rules have been corrected since."""
        before_gopher = [step["step"] for step in report["steps"]].index("gopher_quality")
        return [step | {"settings": None} for step in report["steps"][:before_gopher]]

    assert findings(old) == findings(new)
    assert Manifest.read("new").format_version == 2
    assert files_in("corpus") == files_in(released.FOLDER / "corpus")
