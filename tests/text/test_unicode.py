"""The output follows Unicode 14, whatever the running Python knows."""

import json

from crawls import article, documents, record, write_wet

from c4forge.pipelines import build_corpus, load_recipe
from c4forge.pipelines.text import strings

# Unicode 16 added this capital and its small letter, and a pair that composes.
CAPITAL = "\u1c89"
SMALL = "\u1c8a"
DECOMPOSED = "\U000105d2\u0307"


def test_newer_characters_have_no_case_and_do_not_compose():
    # The running Python knows the capital.
    assert CAPITAL.lower() == SMALL
    assert CAPITAL.isupper()

    assert strings.lower(f"É{CAPITAL}") == f"é{CAPITAL}"
    assert not strings.is_upper(CAPITAL)
    assert strings.compose(f"e\u0301{DECOMPOSED}") == f"é{DECOMPOSED}"


def test_phrases_domains_and_hosts_are_lowered_as_the_text_is(tmp_path):
    pages = {
        "http://example.org/word": f"{article(0)}\nThe sign is a{CAPITAL}b in that script.",
        f"http://{CAPITAL}.test/": article(1),
    }
    wet = write_wet(tmp_path / "in.gz", [record(url, text) for url, text in pages.items()])
    recipe = load_recipe(bad_words=[f"a{CAPITAL}b"], block_domains=[f"{SMALL}.test"])
    build_corpus(wet, tmp_path / "out", recipe)

    assert list(documents(tmp_path / "out")) == [f"http://{CAPITAL}.test/"]
    statistics = json.loads((tmp_path / "out/statistics.json").read_text())
    assert statistics["domains_kept"] == {f"{CAPITAL}.test": 1}
