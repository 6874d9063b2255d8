"""c4forge show"""

import argparse
import textwrap
from typing import Any

from . import arguments
from .terminal import print_json, say

SUMMARY = "print some documents"
_WIDTH = 100
_MOST_LINES = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_corpus(parser)
    add = parser.add_argument
    add("-n", "--count", type=int, default=3, metavar="N", help="how many (default: 3)")
    add(
        "--split",
        choices=("train", "validation", "rejected"),
        default="train",
        help="from where (default: train)",
    )
    add("--seed", type=int, default=0, metavar="N", help="another seed gives other documents")
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from ..audit.sampling import sample_documents

    documents = sample_documents(args.corpus, args.split, args.count, args.seed)
    if args.json:
        print_json(documents)
    else:
        for document in documents:
            _print_document(document)
    return 0


def _print_document(document: dict[str, Any]) -> None:
    facts = ", ".join(filter(None, (document["timestamp"], document.get("reason"))))
    lines = [part for line in document["text"].split("\n") for part in textwrap.wrap(line, _WIDTH)]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = ["..."]
    heading = f"{document['url']} ({facts})" if facts else document["url"]
    say("", heading, *(f"  {line}" for line in lines))
