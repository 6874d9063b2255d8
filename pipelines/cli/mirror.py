"""c4forge mirror"""

import argparse

from . import arguments
from .terminal import say

SUMMARY = "copy a crawl to your own storage, or resume that"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_inputs(parser)
    parser.add_argument(
        "-o", "--output", required=True, metavar="DIR", help="a folder here, on S3, GCS or HDFS"
    )


def run(args: argparse.Namespace) -> int:
    from ..runners.mirror import mirror_crawl

    mirrored = mirror_crawl(args.inputs, args.output, **arguments.input_options(args), progress=True)
    counts = f"Copied {mirrored.copied:,} files; {mirrored.kept:,} were there already."
    say(f"{counts} Build from them with --base-url {args.output}")
    return 0
