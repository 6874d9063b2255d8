"""`c4forge try` with steps that look at the URL."""

import pytest


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ([], "block_domains: skipped, since it needs a URL (--url)"),
        (["--url", "https://shop.example.org/a"], "this page is dropped: blocked domain"),
        (["--url", "https://example.net/a"], "block_domains: passed"),
    ],
)
def test_a_step_that_needs_a_url_runs_with_one_and_is_named_without(url, expected, tmp_path, run):
    (tmp_path / "page.txt").write_text("Some text.")
    recipe = ["--steps", "block_domains", "--set", 'block_domains=["example.org"]']
    status, out, _ = run("try", tmp_path / "page.txt", *recipe, *url)
    assert status == 0
    assert expected in out
