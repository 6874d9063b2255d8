"""Users' own rules."""

import json
from pathlib import Path

import pytest
from crawls import CALL, EXAMPLE, documents, pages_for_the_example

from c4forge.pipelines import Manifest, UsageError, build_corpus, load_recipe
from c4forge.pipelines.audit.explain import Explainer
from c4forge.pipelines.named.pins import pin


def test_the_example_drops_counts_and_explains(tmp_path, run):
    out = tmp_path / "out"
    status, printed, _ = run(
        "build",
        pages_for_the_example(tmp_path / "in.gz"),
        "-o",
        out,
        "--recipe",
        EXAMPLE,
        "--keep-rejected",
        1,
    )
    manifest, built = Manifest.read(out), documents(out)
    assert (status, list(built)) == (0, ["http://example.org/plain", "http://example.org/call"])
    assert "click here" not in built["http://example.org/call"][2].lower()
    steps = {step.name: step.dropped for step in manifest.steps}
    assert (steps["own_rules"], steps["clean"]["too_few_sentences"]) == ({"tag_page": 1}, 1)
    assert manifest.counts["lines"]["call_to_action"] == 8
    assert "tag_page" in printed
    assert run("explain", out, "example.org/call")[1].count("- [call_to_action] C") == 2
    assert "dropped: tag_page" in run("explain", out, "example.org/tag/bikes")[1]
    assert "tag_page" in run("show", out, "--split", "rejected")[1]
    assert run("verify", out, "--deep")[0] == run("report", out, "-o", tmp_path / "r.html")[0] == 0
    assert {"<h3>call_to_action: 8</h3>", "<h3>tag_page: 1</h3>"} <= set(
        (tmp_path / "r.html").read_text().replace("<h3>", "\n<h3>").replace("</h3>", "</h3>\n").split("\n")
    )
    (tmp_path / "text").write_text(CALL)
    assert "- [call_to_action]" in run("try", tmp_path / "text", "--recipe", EXAMPLE)[1]


def test_a_change_to_a_rule_or_to_what_it_imports_is_noticed(sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine").mkdir()
    Path("mine/rules.py").write_text(
        "def too_wordy(page):\n    from .limits import MOST\n    return len(page.text) > MOST"
    )
    kept = []
    for most in (10**6, 10**6, 1):
        Path("mine/limits.py").write_text(f"MOST = {most}")
        recipe = load_recipe(page_rules="mine.rules:too_wordy")
        manifest = build_corpus(sample, "out", recipe, overwrite=True, keep_work=True)
        kept.append(
            (manifest.pages_out > 0, len(list(Path("out").glob(".*/*/scans/*.json"))) // len(manifest.inputs))
        )
    assert kept == [(True, 1), (True, 1), (False, 2)]


def test_looking_at_a_corpus_runs_no_rule(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("noisy.py").write_text("open('ran', 'w').close()\ndef call(line): return line.startswith('Click')")
    build_corpus(pages_for_the_example(tmp_path / "in.gz"), "out", load_recipe(line_rules="noisy:call"))
    Path("ran").unlink()
    (capture,) = Explainer("out").explain("example.org/call").captures
    assert (capture.lines[0].verdict, Path("ran").exists()) == ("call", False)


@pytest.mark.parametrize(
    ("source", "causes"),
    [
        (
            "def odd(line):\n    return 1 / 0",
            ["faulty:odd raised ZeroDivisionError", "line 2", "example.org/plain"],
        ),
        ("import sys\ndef odd(line): sys.exit()", ["faulty:odd raised SystemExit", "example.org/plain"]),
        ("def even(line): pass", ["faulty:odd cannot be loaded", "no attribute"]),
        ("import not_installed", ["faulty:odd cannot be loaded", "not_installed"]),
        ("def odd(line)", ["faulty.py cannot hold a rule"]),
    ],
)
def test_a_faulty_rule_is_named(tmp_path, run, source, causes):
    (tmp_path / "faulty.py").write_text(source)
    settings = ["--set", "line_rules=faulty:odd", "--set", f"rule_folder={json.dumps(str(tmp_path))}"]
    status, _, err = run(
        "build", pages_for_the_example(tmp_path / "in.gz"), "-o", tmp_path / "out", *settings
    )
    assert (status, err.count("\n")) == (2, 1)
    assert all(cause in err for cause in causes), err


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("rules.py:odd", "module:function"),
        ("odd", "module:function"),
        ("rules:empty", "is taken"),
        ("nowhere_at_all:odd", "no module nowhere_at_all"),
        ("__main__:odd", "no module __main__"),
    ],
)
def test_a_rule_that_cannot_be_named_so(rule, cause):
    with pytest.raises(UsageError, match=cause):
        pin(load_recipe(page_rules=rule))


def test_an_installed_package_is_pinned_and_not_shipped():
    pins = pin(load_recipe(line_rules="langdetect.detector_factory:detect")).pins
    assert (pins.modules, "module:langdetect.detector" in dict(pins.digests)) == ((), True)
