"""c4forge export"""

import argparse

from . import arguments
from .terminal import say

SUMMARY = "write a corpus in the layout of allenai/c4"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_corpus(parser)
    parser.add_argument("folder", metavar="DIR", help="where the files go")
    parser.add_argument("--format", choices=("jsonl",), default="jsonl", help="gzipped JSON Lines")


def run(args: argparse.Namespace) -> int:
    from ..audit.export import export_jsonl

    names = export_jsonl(args.corpus, args.folder)
    say(f"Wrote {len(names):,} files to {args.folder}.")
    return 0
