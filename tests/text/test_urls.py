"""URLs are normalised as TFDS normalises them."""

import plain
import pytest

from c4forge.pipelines import load_recipe
from c4forge.pipelines.text.urls import normalize_urls, without_login


@pytest.mark.parametrize(
    "url",
    [
        "https://www.example.org/a//",
        "http://example.org/?q=1&ref=2",
        "http://example.org/go?to=https://www.example.com/?utm_source=x?feed",
        "HTTP://WWW.EXAMPLE.ORG/?feedback",
        "/",
    ],
)
def test_each_url_of_a_batch_is_normalised_as_by_the_plain_rule(url):
    assert normalize_urls([url, url], load_recipe().url_cut_marks) == [plain.normalize(url)] * 2


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://me:secret@example.org/a", "https://example.org/a"),
        ("me:se/cr#et@example.org/a", "example.org/a"),
        ("http://example.org/@me", "http://example.org/@me"),
        ("http://example.org:8080/@me", "http://example.org:8080/@me"),
    ],
)
def test_a_login_is_removed_and_a_path_is_not(url, expected):
    assert without_login(url) == expected
