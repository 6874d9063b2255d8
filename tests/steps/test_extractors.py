"""The settings of `extractor`, and the limits under which Resiliparse runs."""

import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from crawls import record, write_wet
from hypothesis import given
from hypothesis import strategies as st

from c4forge.pipelines import BuildError, Recipe, UsageError, load_recipe
from c4forge.pipelines.build.in_process import trial_build
from c4forge.pipelines.inputs.inputs import Inputs
from c4forge.pipelines.steps.extractor import Extractor, with_resiliparse, with_trafilatura
from c4forge.pipelines.steps.extractor.no_text import NoText
from c4forge.pipelines.steps.extractor.tags import TagCounts, count_tags

TEXT = "The café by the river opens at nine, and closes when the last boat has gone. " * 5 + "That is all."


def page(article):
    return f"<html><body><nav><a href=/>Menu</a></nav><article>{article}</article></body></html>"


def attributes(count):
    return " ".join(f"a{i}" for i in range(count))


@pytest.fixture
def new_child():
    """Make the test start a child of its own, which then has the test's limits."""
    with_resiliparse._of_this_thread.child = None
    yield
    with_resiliparse._of_this_thread.child = None


@pytest.fixture
def warc(tmp_path):
    bodies = [page(f"<p>{TEXT}</p>"), page("<div>x" * 300)]
    responses = [
        record("http://a.org/", f"HTTP/1.1 200 OK\r\n\r\n{body}", kind="response") for body in bodies
    ]
    return Inputs.of(write_wet(tmp_path / "warc", responses)).find_sources()


def test_resiliparse_gives_the_main_text_and_keeps_listings():
    article = f"<p>{TEXT.replace(' opens', '\n opens')}<img alt=Logo></p><pre>if x:\n\n    y</pre>"
    assert with_resiliparse.main_text(page(article)) == f"{TEXT}\n\nif x:\n\n    y"
    assert with_resiliparse.main_text("") == ""


def test_a_build_uses_and_records_the_library(warc, monkeypatch):
    monkeypatch.delattr(with_trafilatura, "main_text")
    manifest = trial_build(warc, load_recipe([], extractor="resiliparse")).manifest
    assert (manifest.steps[1].pages_out, manifest.steps[1].dropped["html_too_complex"]) == (1, 1)
    assert "version:resiliparse" in str(manifest)
    assert "version:trafilatura" not in str(manifest)


def test_a_missing_library_is_named(warc, monkeypatch):
    monkeypatch.setitem(sys.modules, "resiliparse", None)
    monkeypatch.delitem(sys.modules, with_resiliparse.__name__)
    monkeypatch.delattr(sys.modules[Extractor.__module__], "with_resiliparse")
    with pytest.raises(UsageError, match=r"resiliparse is missing.*`html` extra"):
        trial_build(warc, load_recipe([], extractor="resiliparse"))


def test_precision_leaves_out_doubtful_text():
    html = page(
        f"<p>{TEXT}</p><div class=bottom><p>Read the other stories of this week, and tell us.</p></div>"
    )
    assert Extractor()._load_library()(html).startswith(f"{TEXT}\nRead the other")
    assert Extractor(favor_precision=True)._load_library()(html) == TEXT


def test_a_recipe_from_before_the_setting_loads():
    recipe = Recipe.from_dict({"steps": [{"step": "extractor", "library": "trafilatura"}]})
    assert recipe.steps == (Extractor(favor_precision=False),)


OVER_A_COUNT = {
    "nesting": lambda: "<div>x" * 300,
    "stray ends": lambda: "<b>" * 200 + "</x>" * 400_000,
    "siblings": lambda: "<br>" * 50_001,
    "attributes": lambda: f"<p quoted='>' {attributes(200_000)}>",
    "attributes of an end tag": lambda: f"</p {attributes(200_000)}>",
    "attributes in all": lambda: f"<p {attributes(400)}>x" * 2000,
    "elements that the parser adds": lambda: (
        f"<p>{''.join(f'<b id={i}>' for i in range(100))}" + "<p>x" * 600
    ),
}


@pytest.mark.parametrize("case", OVER_A_COUNT)
def test_a_page_over_a_count_is_refused(case):
    assert with_resiliparse.main_text(page(OVER_A_COUNT[case]())) is NoText.HTML_TOO_COMPLEX
    assert with_resiliparse.main_text(page(TEXT)) == TEXT


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux limits a process's memory")
def test_a_page_that_would_fill_the_memory_is_refused(new_child, monkeypatch):
    monkeypatch.setattr(with_resiliparse, "MAX_MEMORY_BYTES", 2**27)
    # The parser opens the element again in each paragraph, with a copy of its attribute.
    html = page(f"<p><b title={'x' * 10**6}>" + "<p>x" * 300)
    assert with_resiliparse.main_text(html) is NoText.HTML_TOO_COMPLEX
    assert with_resiliparse.main_text(page(TEXT)) == TEXT


def test_a_page_that_takes_too_long_is_refused(new_child, monkeypatch):
    monkeypatch.setattr(with_resiliparse, "MAX_CPU_SECONDS", 1)
    assert with_resiliparse.main_text(page("<div>" * 240 + TEXT * 12_000)) is NoText.HTML_TOO_COMPLEX


def test_a_killed_child_is_not_taken_for_a_bad_page(new_child):
    with_resiliparse.main_text("")
    os.kill(with_resiliparse._of_this_thread.child.process.pid, signal.SIGKILL)
    with pytest.raises(BuildError, match="ended with status -9"):
        with_resiliparse.main_text(page(TEXT))
    assert with_resiliparse.main_text(page(TEXT)) == TEXT


def test_threads_get_their_own_pages():
    texts = [f"{number} {TEXT}" for number in range(40)]
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(with_resiliparse.main_text, map(page, texts))) == texts


ATTRIBUTES = st.lists(st.sampled_from(["a", "b=c", "d = 'e > f'", 'g="<p h>"', "i=/j=k"]), max_size=4)
NO_TAGS = ["text", "a < b", "<!DOCTYPE html>", "<!-- <p a> -- -->", "<!-->"]


@given(st.lists(st.tuples(ATTRIBUTES, st.booleans(), st.sampled_from(NO_TAGS))), st.sampled_from([" ", "\n"]))
def test_tags_and_attributes_are_counted(elements, blank):
    html = "<SCRIPT>if (a<b c) '</p>'</Script>"
    for own, is_closed, between in elements:
        html += f"<{blank.join(['P', *own])}>{between}{'</p>' * is_closed}"
    counts = [len(own) for own, _, _ in elements]
    end_tags = sum(is_closed for _, is_closed, _ in elements)
    assert count_tags(html.encode()) == TagCounts(
        1 + len(counts), 1 + end_tags, sum(counts), max([0, *counts])
    )
