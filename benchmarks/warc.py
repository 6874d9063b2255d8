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

from speed import measure, time_build


def extract_file(path: str) -> None:
    import trafilatura
    from warcio import ArchiveIterator

    with open(path, "rb") as file:
        for record in ArchiveIterator(file):
            headers = record.http_headers if record.rec_type == "response" else None
            if headers and headers.get_statuscode() == "200" and "html" in headers.get("Content-Type", ""):
                trafilatura.bare_extraction(record.content_stream().read(), include_comments=False)


def timed(run: Callable[[], object]) -> tuple[float, float]:
    """Seconds of wall time, and of CPU time in all the processes that ran."""

    def clocks() -> tuple[float, float]:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), usage.ru_utime + usage.ru_stime

    before, _, after = clocks(), run(), clocks()
    return after[0] - before[0], after[1] - before[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="+", help="WARC files, plain or gzipped by record")
    parser.add_argument("--recipe", default="c4")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="only run trafilatura, once")
    args = parser.parse_args()
    if args.alone:
        # The children of a fork server are not ours, so their CPU time would go uncounted.
        with multiprocessing.get_context("spawn").Pool(args.workers) as pool:
            pool.map(extract_file, args.inputs, chunksize=1)
            pool.close()
            pool.join()
        return

    peer = [sys.executable, "-W", "ignore", __file__, "--alone", "--workers", str(args.workers), *args.inputs]
    runs = {
        "c4forge build": lambda: time_build(args.inputs, args.recipe, args.workers),
        "trafilatura alone": lambda: measure(peer),
    }
    # This first build also compiles the kernels and fills the page cache.
    megabytes, _ = time_build(args.inputs, args.recipe, args.workers)
    rounds = [[timed(run) for run in runs.values()] for _ in range(args.rounds)]
    ours, theirs = ([*map(statistics.median, zip(*one, strict=True))] for one in zip(*rounds, strict=True))

    print(f"{megabytes:,.0f} MB, {args.workers} workers, {args.rounds} rounds\n")
    print("| | MB/s | MB a CPU second |\n|---|--:|--:|")
    for name, (wall, cpu) in zip(runs, (ours, theirs), strict=True):
        print(f"| {name} | {megabytes / wall:.1f} | {megabytes / cpu:.1f} |")
    print(f"| ratio | {theirs[0] / ours[0]:.0%} | {theirs[1] / ours[1]:.0%} |")


if __name__ == "__main__":
    main()
