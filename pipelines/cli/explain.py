"""c4forge explain"""

import argparse
from typing import TYPE_CHECKING

from . import arguments
from .terminal import print_json, say
from .traces import describe_drop, describe_page, print_steps

if TYPE_CHECKING:
    from ..audit.corpus import PageName
    from ..audit.explain import Capture, Explanation, KeptPage

SUMMARY = "tell what became of an input page"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_corpus(parser)
    parser.add_argument("url", metavar="URL", help="the page's address; its scheme and www. may be left out")
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from ..audit.corpus import OpenCorpus
    from ..audit.explain import explain

    explanation = explain(OpenCorpus(args.corpus), args.url)
    if args.json:
        print_json(explanation)
    else:
        _print_explanation(explanation)
    return 0 if explanation.captures else 1


def _print_explanation(explanation: Explanation) -> None:
    if not explanation.captures:
        say(f"No page of the inputs has this URL. It was looked up as {explanation.compared_as}")
    for number, capture in enumerate(explanation.captures):
        if number:
            say("")
        _print_capture(capture)
    total = sum(explanation.reasons.values())
    if total > len(explanation.captures):
        say("", f"These are {len(explanation.captures)} of the {total:,} captures of this URL.")


def _print_capture(capture: Capture) -> None:
    say(describe_page(capture.page))
    if capture.hidden_by:
        what = (
            f"Its text is not shown from {capture.hidden_by} on"
            if capture.has_text
            else "Its text is not shown"
        )
        say(f"  {what}: {capture.hidden_by} changes it with the builder's own code, which is never run here.")
    elif not capture.has_text:
        say("  Its text cannot be shown: the input is gone or has changed.")
    print_steps(capture.steps)
    if capture.shard:
        say(f"The page was kept in {capture.shard}")
    else:
        say(f"The page was {describe_drop(capture.label, capture.detail)}.")
    if capture.replaced_by:
        _print_replacements(capture.replaced_by, capture.kept_instead)


def _print_replacements(matched: PageName, kept_instead: list[KeptPage]) -> None:
    first, *later = kept_instead
    if first.page != matched:
        say(f"It matched {describe_page(matched)}, which {first.kept_by} dropped too.")
        say(f"The chain of matches ends at {describe_page(first.page)}, which replaced them.")
    else:
        say(f"It was replaced by {describe_page(matched)}.")
    for kept in later:
        say(f"Then {kept.kept_by} replaced that page by {describe_page(kept.page)}.")
    last = kept_instead[-1]
    if last.dropped_by:
        say(f"That page is not in the corpus either, since {last.dropped_by} dropped it: {last.label}.")
