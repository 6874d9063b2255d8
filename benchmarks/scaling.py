"""Checks that a build grows no faster than its input: many small files, and one line on every page.

With --cores, it instead builds the given WET files with one worker and with two. With --spark, it builds them
locally and on Spark, and reads the shuffled bytes from Spark's event log.
"""

import argparse
import gzip
import json
import random
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from speed import measure, time_build

from c4forge.pipelines import Manifest

BUILD = [sys.executable, "-m", "c4forge.pipelines", "build"]
WORDS = "the river town market people often walk along with their children after school while others read"
SHARED_LINE = "Thank you for reading this page. Please come back soon. We add new stories every week."


class Crawl(NamedTuple):
    files: int
    pages_per_file: int
    has_shared_line: bool


def write_crawl(folder: Path, crawl: Crawl) -> None:
    rng = random.Random(0)
    words = WORDS.split()
    folder.mkdir()
    for file in range(crawl.files):
        records = []
        for page in range(crawl.pages_per_file):
            lines = [f"{' '.join(rng.choices(words, k=12)).capitalize()}." for _ in range(6)]
            if crawl.has_shared_line:
                lines.append(SHARED_LINE)
            records.append(wet_record(f"http://example.org/{file}/{page}", "\n".join(lines)))
        (folder / f"{file:05d}.warc.wet.gz").write_bytes(gzip.compress("".join(records).encode(), 1))


def wet_record(url: str, text: str) -> str:
    header = [
        "WARC/1.0",
        "WARC-Type: conversion",
        f"WARC-Target-URI: {url}",
        "WARC-Date: 2019-04-18T10:00:00Z",
        f"Content-Length: {len(text)}",
    ]
    return "\r\n".join(header) + f"\r\n\r\n{text}\r\n\r\n"


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def report_growth(crawls: list[Crawl]) -> None:
    print_row("Files", "Pages", "Shared line", "Seconds", "Driver MB", "Stored objects")
    print("|--:|--:|---|--:|--:|--:|")
    for crawl in crawls:
        with tempfile.TemporaryDirectory() as folder:
            write_crawl(Path(folder, "in"), crawl)
            run = measure([*BUILD, f"{folder}/in", "-o", f"{folder}/out", "--keep-work", "--workers", "2"])
            stored_objects = sum(path.is_file() for path in Path(folder, "out").rglob("*"))
        print_row(
            f"{crawl.files:,}",
            f"{crawl.files * crawl.pages_per_file:,}",
            "yes" if crawl.has_shared_line else "no",
            f"{run.seconds:.1f}",
            f"{run.driver_mb:.0f}",
            f"{stored_objects:,}",
        )


def report_cores(inputs: list[str]) -> None:
    """Compare one worker with two. The driver's share leaves out what it takes for a crawl of one page."""
    with tempfile.TemporaryDirectory() as folder:
        write_crawl(Path(folder, "in"), Crawl(files=1, pages_per_file=1, has_shared_line=False))
        _, start_up = time_build([f"{folder}/in"], "c4", workers=1)
    megabytes, one = time_build(inputs, "c4", workers=1)
    _, two = time_build(inputs, "c4", workers=2)
    drivers_share = (two.driver_cpu_seconds - start_up.driver_cpu_seconds) / two.cpu_seconds
    print()
    print_row("MB", "One worker, s", "Two, s", "Gain", "The driver's share of CPU time")
    print("|--:|--:|--:|--:|--:|")
    print_row(
        f"{megabytes:,.0f}",
        f"{one.seconds:.1f}",
        f"{two.seconds:.1f}",
        f"{one.seconds / two.seconds:.2f}",
        f"{drivers_share:.1%}",
    )


def report_spark(inputs: list[str], recipes: list[str]) -> None:
    print()
    print_row("Recipe", "Local s", "Spark s", "Same shards", "Shuffled, of the text")
    print("|---|--:|--:|---|--:|")
    for recipe in recipes:
        build = [*BUILD, *inputs, "--recipe", recipe]
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as events:
            local_run = measure([*build, "-o", f"{folder}/local"])
            spark_run = measure([*build, "-o", f"{folder}/spark", "--runner", "spark", *log_events(events)])
            local = Manifest.read(f"{folder}/local")
            on_spark = Manifest.read(f"{folder}/spark")
            shuffled = shuffled_bytes(Path(events))
        text_bytes = sum(local.counts["bytes_as_read"].values())
        print_row(
            recipe,
            f"{local_run.seconds:.0f}",
            f"{spark_run.seconds:.0f}",
            "yes" if local.shards == on_spark.shards else "NO",
            f"{shuffled / text_bytes:.1%}",
        )


def log_events(folder: str) -> list[str]:
    """Return the options with which Spark logs its events to one plain file in the folder."""
    return [
        "--conf=spark.eventLog.enabled=true",
        f"--conf=spark.eventLog.dir={folder}",
        "--conf=spark.eventLog.rolling.enabled=false",
        "--conf=spark.eventLog.compress=false",
    ]


def shuffled_bytes(event_folder: Path) -> int:
    (log,) = event_folder.iterdir()
    events = map(json.loads, log.read_text().splitlines())
    metrics = [event["Task Metrics"] for event in events if "Task Metrics" in event]
    return sum(one["Shuffle Write Metrics"]["Shuffle Bytes Written"] for one in metrics)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=5000)
    parser.add_argument("--spark", nargs="+", metavar="WET")
    parser.add_argument("--cores", nargs="+", metavar="WET")
    parser.add_argument("--recipes", nargs="+", default=["c4", "tfds-en"], help="for --spark")
    args = parser.parse_args()
    if args.cores:
        report_cores(args.cores)
    if args.spark:
        report_spark(args.spark, args.recipes)
    if not args.cores and not args.spark:
        report_growth(
            [
                Crawl(files=args.files // 4, pages_per_file=20, has_shared_line=True),
                Crawl(files=args.files, pages_per_file=20, has_shared_line=True),
                Crawl(files=8, pages_per_file=args.files * 10, has_shared_line=False),
                Crawl(files=8, pages_per_file=args.files * 10, has_shared_line=True),
            ]
        )


if __name__ == "__main__":
    main()
