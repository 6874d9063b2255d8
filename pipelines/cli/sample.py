"""c4forge sample"""

import argparse
from pathlib import Path

from .terminal import say

SUMMARY = "write a small sample crawl"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="where its three WET files go")


def run(args: argparse.Namespace) -> int:
    from ..inputs.sample import write_sample

    say(*map(str, write_sample(Path(args.folder))))
    return 0
