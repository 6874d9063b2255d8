"""Times `c4forge build` on your own WARC files, beside trafilatura alone.

Both get the same options and as many processes, each of which takes a file at a time. The peer reads the
files with warcio, extracts every HTML response of status 200 and keeps nothing. Rounds alternate between
the two, so that a busy machine slows both; the median round is reported.
"""

import argparse
import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

from speed import measure, time_build


def extract_file(path: str) -> None:
    import trafilatura
    from warcio import ArchiveIterator

    with open(path, "rb") as file:
        for record in ArchiveIterator(file):
            headers = record.http_headers if record.rec_type == "response" else None
            if headers and headers.get_statuscode() == "200" and "html" in headers.get("Content-Type", ""):
                trafilatura.bare_extraction(record.content_stream().read(), include_comments=False)


def extract_files(paths: list[str], workers: int) -> None:
    # The children of a fork server are not ours, so their CPU time would go uncounted.
    with multiprocessing.get_context("spawn").Pool(workers) as pool:
        pool.map(extract_file, paths, chunksize=1)
        pool.close()
        pool.join()


class Seconds(NamedTuple):
    wall: float
    # The sum over all the processes that ran.
    cpu: float


def read_clocks() -> Seconds:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Seconds(time.perf_counter(), usage.ru_utime + usage.ru_stime)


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
    parser.add_argument("--alone", action="store_true", help="only run trafilatura, once")
    args = parser.parse_args()
    if args.alone:
        extract_files(args.inputs, args.workers)
        return

    peer = [sys.executable, "-W", "ignore", __file__, "--alone", "--workers", str(args.workers), *args.inputs]
    # This first build also compiles the kernels and fills the page cache.
    megabytes, _ = time_build(args.inputs, args.recipe, args.workers)
    our_rounds = []
    peer_rounds = []
    for _round in range(args.rounds):
        our_rounds.append(timed(lambda: time_build(args.inputs, args.recipe, args.workers)))
        peer_rounds.append(timed(lambda: measure(peer)))
    ours = median_of(our_rounds)
    theirs = median_of(peer_rounds)

    print(f"{megabytes:,.0f} MB, {args.workers} workers, {args.rounds} rounds\n")
    print("| | MB/s | MB a CPU second |\n|---|--:|--:|")
    for name, seconds in {"c4forge build": ours, "trafilatura alone": theirs}.items():
        print(f"| {name} | {megabytes / seconds.wall:.1f} | {megabytes / seconds.cpu:.1f} |")
    print(f"| ratio | {theirs.wall / ours.wall:.0%} | {theirs.cpu / ours.cpu:.0%} |")


if __name__ == "__main__":
    main()
