"""Lower case against `str.lower`, and the search for phrases in it."""

import sys

from hypothesis import given
from strategies import CASES, is_as_in_unicode_14, texts_of

from c4forge.pipelines.text.phrases import find_phrases, lower_case
from c4forge.pipelines.text.texts import Texts

SURROGATES = range(0xD800, 0xE000)


@given(texts_of(CASES, CASES, ["A" * 40, "Straße "]))
def test_lower_case(texts):
    assert lower_case(Texts.of(texts)).strings() == [text.lower() for text in texts]


def test_lower_case_of_every_character_and_of_a_sigma_beside_it():
    chars = [chr(code) for code in range(sys.maxunicode + 1) if code not in SURROGATES]
    texts = [f"{char}Σ a{char}Σ aΣ{char}" for char in chars if is_as_in_unicode_14(char)]
    assert lower_case(Texts.of(texts)).strings() == [text.lower() for text in texts]


def test_a_phrase_is_found_across_the_edge_of_a_window():
    texts = ["x" * (2**17 - 3) + "Lorem Ipsum", "lorem", "ipsum", "a {"]
    found = set()
    for hits in find_phrases(lower_case(Texts.of(texts)), ("{", "LOREM ipsum")):
        found.update(zip(hits.texts.tolist(), hits.phrases.tolist(), strict=True))
    assert found == {(0, 1), (3, 0)}
