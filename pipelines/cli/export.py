"""c4forge export"""

import argparse

from ..notices import name_some
from . import arguments
from .terminal import say

SUMMARY = "write a corpus in the layout of allenai/c4, or a table of its duplicates"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_corpus(parser)
    parser.add_argument("folder", metavar="DIR", help="where the files go")
    parser.add_argument(
        "--format",
        choices=("jsonl", "duplicates"),
        default="jsonl",
        help="the documents as gzipped JSON Lines (default), or each duplicate and its original as Parquet",
    )


def run(args: argparse.Namespace) -> int:
    if args.format == "duplicates":
        _export_duplicates(args.corpus, args.folder)
        return 0

    from ..audit.export import export_jsonl

    names = export_jsonl(args.corpus, args.folder)
    say(f"Wrote {len(names):,} files to {args.folder}.")
    return 0


def _export_duplicates(corpus: str, folder: str) -> None:
    from ..audit.export_duplicates import FILE_NAME, export_duplicates

    exported = export_duplicates(corpus, folder)
    path = f"{folder.rstrip('/')}/{FILE_NAME}"
    if not exported.dropped_pairs and not exported.cut_pairs:
        say(f"Wrote {path} with no rows, since no step dropped or cut a duplicate.")
        return
    say(
        f"Wrote {path}. Pairs of pages: {exported.dropped_pairs:,} where one was dropped, "
        f"and {exported.cut_pairs:,} where text was cut."
    )
    if exported.unreadable_files:
        say(
            "URLs and ids are null for the pages of these files, which are gone or have changed: "
            f"{name_some(exported.unreadable_files)}."
        )
