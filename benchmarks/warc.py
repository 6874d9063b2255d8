"""Times `c4forge build` on your own WARC files, beside the extracting library alone.

Both get the same options and as many processes, each of which takes a file at a time. The peer reads the
files with warcio, extracts every HTML response of status 200 and keeps nothing. Rounds alternate between
the two, and the median round is reported. CPU time is that of the whole machine, so run nothing else.
"""

import argparse
import functools
import json
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import psutil
from speed import measure, time_build

# The settings of the step `extractor`.
EXTRACTORS = {
    "trafilatura": {"favor_precision": False},
    "trafilatura-precision": {"favor_precision": True},
    "resiliparse": {"library": "resiliparse"},
}


def load_library(extractor: str) -> Callable[[bytes], object]:
    settings = EXTRACTORS[extractor]
    if settings.get("library") == "resiliparse":
        from resiliparse.extract.html2text import extract_plain_text
        from resiliparse.parse.html import HTMLTree

        return lambda html: extract_plain_text(
            HTMLTree.parse_from_bytes(html), main_content=True, alt_texts=False
        )
    import trafilatura

    return functools.partial(trafilatura.bare_extraction, include_comments=False, **settings)


def extract_file(extractor: str, path: str) -> None:
    from warcio import ArchiveIterator

    extract = load_library(extractor)
    with open(path, "rb") as file:
        for record in ArchiveIterator(file):
            headers = record.http_headers if record.rec_type == "response" else None
            if headers and headers.get_statuscode() == "200" and "html" in headers.get("Content-Type", ""):
                extract(record.content_stream().read())


def extract_files(extractor: str, paths: list[str], workers: int) -> None:
    with multiprocessing.get_context("spawn").Pool(workers) as pool:
        pool.map(functools.partial(extract_file, extractor), paths, chunksize=1)


class Seconds(NamedTuple):
    wall: float
    # That of the whole machine, since Resiliparse runs in processes for which nobody waits.
    cpu: float


def read_clocks() -> Seconds:
    times = psutil.cpu_times()
    return Seconds(time.perf_counter(), times.user + times.nice + times.system)


def timed(run: Callable[[], object]) -> Seconds:
    before = read_clocks()
    run()
    after = read_clocks()
    return Seconds(after.wall - before.wall, after.cpu - before.cpu)


def median_of(rounds: list[Seconds]) -> Seconds:
    wall = statistics.median(seconds.wall for seconds in rounds)
    cpu = statistics.median(seconds.cpu for seconds in rounds)
    return Seconds(wall, cpu)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="+", help="WARC files, plain or gzipped by record")
    parser.add_argument("--recipe", default="c4")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--extractors", nargs="+", choices=EXTRACTORS, default=list(EXTRACTORS))
    parser.add_argument("--alone", choices=EXTRACTORS, help="only run this library, once")
    args = parser.parse_args()
    if args.alone:
        extract_files(args.alone, args.inputs, args.workers)
        return

    print(f"{args.workers} workers, {args.rounds} rounds\n")
    print("| | MB | MB/s | MB a CPU second |\n|---|--:|--:|--:|")
    for extractor in args.extractors:
        compare(extractor, args)


def compare(extractor: str, args: argparse.Namespace) -> None:
    peer = [sys.executable, "-W", "ignore", __file__, *args.inputs]
    peer += ["--alone", extractor, "--workers", str(args.workers)]
    settings = [f"extractor.{name}={json.dumps(value)}" for name, value in EXTRACTORS[extractor].items()]
    build = functools.partial(time_build, args.inputs, args.recipe, args.workers, settings)
    # This first build also compiles the kernels and fills the page cache.
    megabytes, _ = build()
    our_rounds = []
    peer_rounds = []
    for _round in range(args.rounds):
        our_rounds.append(timed(build))
        peer_rounds.append(timed(lambda: measure(peer)))
    ours = median_of(our_rounds)
    theirs = median_of(peer_rounds)

    for name, seconds in {f"c4forge build with {extractor}": ours, f"{extractor} alone": theirs}.items():
        rates = f"{megabytes / seconds.wall:.1f} | {megabytes / seconds.cpu:.1f}"
        print(f"| {name} | {megabytes:,.0f} | {rates} |")
    print(f"| ratio | | {theirs.wall / ours.wall:.0%} | {theirs.cpu / ours.cpu:.0%} |", flush=True)


if __name__ == "__main__":
    main()
