"""On text that no step has stripped, a step changes only what it says that it changes."""

import pytest
from one_step import Dropped, apply_step

from c4forge.pipelines import Page, load_recipe
from c4forge.pipelines.steps.dedup import Dedup
from c4forge.pipelines.steps.registry import REGISTRY

REWRITERS = {
    "repeated_substrings",
    "strip_lines",
    "clean_lines",
    "line_rules",
    "page_rewrites",
    "dedup",
    "mask_emails",
    "mask_ips",
}


def laid_out(first, second):
    return f"\n\n    {first}  \r\n\r\n \t\r\n\t{second}\xa0\n\n"


def test_only_the_steps_that_say_so_may_change_text():
    # `run_steps` refuses a new text from any other step.
    may_rewrite = {name for name, entry in REGISTRY.items() if entry.load().rewrites_text}
    assert may_rewrite - {"extractor"} == REWRITERS & REGISTRY.keys()


@pytest.mark.parametrize(
    "name", ["extractor", "dedup", "mask_emails", "mask_ips", "english_only", "bad_words", "near_duplicates"]
)
def test_a_step_with_nothing_to_do_leaves_each_byte(name):
    texts = [
        laid_out("The museum opens at ten.  It closes when the last visitor has left.", "Tickets are free."),
        laid_out("A lock lifts a boat from one level to the next.", "The keeper works the gates by hand."),
    ]
    assert apply_step(load_recipe(steps=[name]).steps[0], texts) == texts


@pytest.mark.parametrize(
    ("name", "address", "mask"),
    [("mask_emails", "jo@shop.org", "email@example.com"), ("mask_ips", "93.184.216.34", "192.0.2.1")],
)
def test_a_mask_replaces_only_the_address(name, address, mask):
    text = laid_out(address, f"Write  to\t{address}")
    assert apply_step(load_recipe(steps=[name]).steps[0], [text]) == [text.replace(address, mask)]


@pytest.mark.parametrize(
    ("unit", "text", "rest"),
    [
        ("lines", "  a\r\n\r\n \r\nb\r\n\r\n \r\n\ta\r\n  c\r\n", "  a\r\n\r\n \r\nb\r\n\r\n \r\n  c\r\n"),
        ("lines", "a\r\nb\r\na", "a\r\nb"),
        (
            "sentences",
            "It rains.\n\n\n\n\tIt rains.  We stay.   We eat. \r\n",
            "It rains.\n\n\n\n\tWe stay.   We eat. \r\n",
        ),
        (
            "sentences",
            "It rains.\r\n  We stay.  It rains. We eat.\tIt rains.\r\n",
            "It rains.\r\n  We stay.  We eat.\r\n",
        ),
    ],
)
def test_dedup_cuts_only_the_repeats(unit, text, rest):
    assert apply_step(Dedup(unit=unit, span_sentences=1), [text]) == [rest]


RULES = """
def shouts(line):
    return line.endswith("!")

def is_short(line):
    return len(line) < 2
"""


def test_line_rules_see_no_line_break_and_cut_only_their_lines(tmp_path, monkeypatch):
    (tmp_path / "layout_rules.py").write_text(RULES)
    monkeypatch.syspath_prepend(tmp_path)

    def outcomes(rule, *texts):
        (step,) = load_recipe(steps=["line_rules"], line_rules=f"layout_rules:{rule}").steps
        return apply_step(step, [Page("", text) for text in texts])

    assert outcomes("shouts", "  a \r\n\r\nBuy!\r\n\tb\r\n", "a\r\nBuy!", " \r\nBuy!\r\n") == [
        "  a \r\n\r\n\tb\r\n",
        "a",
        Dropped("too_few_sentences"),
    ]
    assert outcomes("is_short", "ab\n", "ab\r\nc\r\n") == ["ab\n", "ab\r\n"]
