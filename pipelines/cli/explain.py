"""c4forge explain"""

import argparse
from typing import TYPE_CHECKING

from . import arguments
from .terminal import print_json, say
from .traces import describe_drop, print_steps

if TYPE_CHECKING:
    from ..audit.explain import Capture, Explanation, PageName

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
        say(f"No whole record of the inputs has this URL. It was looked up as {explanation.compared_as}")
    for number, capture in enumerate(explanation.captures):
        if number:
            say("")
        _print_capture(capture)
    if more := sum(explanation.reasons.values()) - len(explanation.captures):
        say("", f"This URL has {more:,} more captures.")


def _print_capture(capture: Capture) -> None:
    say(_name(capture.page))
    if not capture.has_text:
        say("  Its text cannot be shown: the input is gone or has changed.")
    print_steps(capture.steps, kept_by=map(_name, capture.repeats_kept_by))
    if capture.shard:
        say(f"The page was kept in {capture.shard}")
    else:
        say(f"The page was {describe_drop(capture.label, capture.detail)}")
    if capture.replaced_by:
        say(f"It was replaced by {_name(capture.replaced_by)}")


def _name(page: PageName) -> str:
    place = f"{page.input}, record {page.record:,}"
    return f"{page.url} ({page.date or 'no date'}; {place})" if page.url else place
