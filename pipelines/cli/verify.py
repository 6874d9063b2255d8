"""c4forge verify"""

import argparse

from . import arguments
from .terminal import print_json, say

SUMMARY = "check a corpus against its manifest"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_corpus(parser)
    parser.add_argument("--deep", action="store_true", help="also check each document against the recipe")
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from ..audit.verify import verify_corpus

    problems = verify_corpus(args.corpus, args.deep)
    if args.json:
        print_json({"ok": not problems, "problems": problems})
    else:
        checked = "its manifest and its recipe" if args.deep else "its manifest"
        say(*(f"{found.path}: {found.problem}" for found in problems))
        say(f"{args.corpus} {'does not match' if problems else 'matches'} {checked}.")
    return 1 if problems else 0
