"""The funnel, the report, `explain` and `try` follow a recipe's own order, even if a step appears twice."""

import json

import pytest
from crawls import article, documents, record, write_wet

from c4forge.pipelines import Manifest, build_corpus

RECIPE = """
[[steps]]
step = "bad_words"
words = ["walrus"]

[[steps]]
step = "dedup"
unit = "lines"

[[steps]]
step = "clean_lines"

[[steps]]
step = "bad_words"
words = ["walrus", "narwhal"]
"""
STEPS = ["bad_words", "dedup", "clean_lines", "bad_words"]
NARWHAL_LINE = "We saw a narwhal from the boat."
PAGES = {
    "plain": article(0),
    # Only the first check sees this word, since its line has no end mark.
    "early": f"Walrus photos\n{article(1)}",
    "short": "Far too short.",
    "late": f"{article(2)}\n{NARWHAL_LINE}",
    "late-too": f"A narwhal has one long tooth.\n{article(3)}",
    # The line rules remove this word before the second check.
    "menu": f"Narwhal photos\n{article(4)}\nNarwhal photos",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Give a folder with the recipe, and with the corpus that it makes of the pages."""
    folder = tmp_path_factory.mktemp("order")
    (folder / "recipe.toml").write_text(RECIPE)
    wet = write_wet(folder / "in.gz", [record(f"http://example.org/{name}", PAGES[name]) for name in PAGES])
    build_corpus(wet, folder / "corpus", folder / "recipe.toml")
    return folder


def outcomes_in(output):
    """Return the lines in which `explain` or `try` names a step."""
    return [line.strip() for line in output.splitlines() if line.startswith("  ") and line[2] != " "]


def test_the_manifest_has_a_record_for_each_appearance(folder, run):
    records = Manifest.read(folder / "corpus").steps[-len(STEPS) :]
    assert [record.name for record in records] == STEPS
    assert [record.pages_out for record in records] == [5, 5, 4, 2]
    assert set(documents(folder / "corpus")) == {"http://example.org/plain", "http://example.org/menu"}
    assert run("verify", folder / "corpus", "--deep")[0] == 0


def test_the_printed_funnel_and_the_card_follow_the_recipe(folder, run, tmp_path):
    out = run("build", folder / "in.gz", "-o", tmp_path, "--recipe", folder / "recipe.toml")[1]
    printed = [" ".join(line.split()) for line in out.splitlines()]
    card = (tmp_path / "README.md").read_text().replace("|", " ")
    in_card = [" ".join(line.split()) for line in card.splitlines()]
    expected = [
        "bad_words bad word 1 16.7%",
        "dedup too few sentences after dedup 0 0.0%",
        "clean_lines placeholder text (lorem ipsum) 0 0.0%",
        "clean_lines code (curly brace) 0 0.0%",
        "clean_lines too few sentences 1 16.7%",
        "bad_words bad word 2 33.3%",
    ]
    for lines in (printed, in_card):
        assert [line for line in lines if line.startswith(tuple(STEPS))] == expected


def test_the_report_has_a_section_for_each_appearance(folder, run, tmp_path):
    out = run("report", folder / "corpus", "--json", "-o", tmp_path / "report.html")[1]
    (report,) = json.loads(out)["corpora"]
    assert [step["step"] for step in report["steps"]] == STEPS
    funnel = [(drop["step"], drop["pages"], drop["pages_left"]) for drop in report["funnel"]]
    assert funnel == [("bad_words", 1, 5), ("clean_lines", 1, 4), ("bad_words", 2, 2)]

    first, _, _, second = report["steps"]
    assert first["settings"]["words"] == ["walrus"]
    assert first["dropped_pages"][0]["details"]["rows"] == {"walrus": 1}
    assert second["settings"]["words"] == ["walrus", "narwhal"]
    assert second["dropped_pages"][0]["details"]["rows"] == {"narwhal": 2}

    page = (tmp_path / "report.html").read_text()
    assert [line for line in page.splitlines() if line.startswith("<h3>")] == [
        f"<h3>{step}</h3>" for step in STEPS
    ]


@pytest.mark.parametrize(
    ("name", "outcomes"),
    [
        ("early", ["dropped the page"]),
        ("short", ["passed", "passed", "dropped the page"]),
        ("late", ["passed", "passed", "passed", "dropped the page"]),
        ("menu", ["passed", "cut repeated text", "removed 1 line", "passed"]),
    ],
)
def test_explain_and_try_go_through_the_steps_in_order(folder, run, tmp_path, name, outcomes):
    expected = [f"{step}: {outcome}" for step, outcome in zip(STEPS, outcomes, strict=False)]
    assert outcomes_in(run("explain", folder / "corpus", f"example.org/{name}")[1]) == expected
    (tmp_path / "page.txt").write_text(PAGES[name])
    assert outcomes_in(run("try", tmp_path / "page.txt", "--recipe", folder / "recipe.toml")[1]) == expected


def test_explain_gives_each_steps_findings_in_plain_words(folder, run):
    assert run("explain", folder / "corpus", "example.org/late")[1].splitlines()[-3:] == [
        "  bad_words: dropped the page",
        "    Word: narwhal",
        "The page was dropped: bad word (narwhal).",
    ]
    lines = run("explain", folder / "corpus", "example.org/menu")[1].splitlines()
    assert lines[2:6] == [
        "  dedup: cut repeated text",
        "    Lines cut as repeats: 1",
        "    Cut as a repeat: Narwhal photos",
        "      kept by http://example.org/menu (2019-04-18T10:00:00Z; in.gz, record 6)",
    ]


def test_try_takes_its_steps_from_the_command_line(run, tmp_path):
    (tmp_path / "page.txt").write_text(f"  {NARWHAL_LINE}  \n\n")
    out = run("try", tmp_path / "page.txt", "--steps", "bad_words,strip_lines,bad_words", "--json")[1]
    trial = json.loads(out)
    assert [step["step"] for step in trial["steps"]] == ["bad_words", "strip_lines", "bad_words"]
    assert (trial["reason"], trial["text"]) == ("kept", NARWHAL_LINE)
