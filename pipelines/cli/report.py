"""c4forge report"""

import argparse
from pathlib import Path

from ..errors import UsageError
from . import arguments
from .terminal import print_json, say

SUMMARY = "write an HTML page on what each step did"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_corpus(parser)
    parser.add_argument("other", nargs="?", metavar="OTHER", help="a second corpus, shown beside the first")
    parser.add_argument("-o", "--output", metavar="FILE", help="the page (default: report.html)")
    parser.add_argument(
        "--json", action="store_true", help="print the same as JSON; no page unless -o is given"
    )


def run(args: argparse.Namespace) -> int:
    from ..audit.report import TITLE_TAG, gather_report, report_as_html

    reports = [gather_report(corpus) for corpus in (args.corpus, args.other) if corpus]
    target = Path(args.output or "report.html")
    if args.output or not args.json:
        if target.exists() and TITLE_TAG not in target.read_bytes()[:1000]:
            raise UsageError(f"{target} exists and is not a c4forge report. Choose another --output.")
        target.write_text(report_as_html(reports), "utf-8")
    if args.json:
        print_json({"corpora": reports})
    else:
        say(f"Wrote {target}. It quotes dropped pages, so look before you share it.")
    return 0
