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

from speed import measure, time_build

BUILD = [sys.executable, "-m", "c4forge.pipelines", "build"]
WORDS = "the river town market people often walk along with their children after school while others read"
EVERYWHERE = "Thank you for reading this page. Please come back soon. We add new stories every week."


def write_crawl(folder: Path, files: int, pages: int, shared_line: bool) -> None:
    rng, words = random.Random(0), WORDS.split()
    folder.mkdir()
    for file in range(files):
        records = []
        for page in range(pages):
            lines = [f"{' '.join(rng.choices(words, k=12)).capitalize()}." for _ in range(6)]
            body = "\n".join(lines + [EVERYWHERE] * shared_line)
            head = f"WARC-Type: conversion\r\nWARC-Target-URI: http://example.org/{file}/{page}\r\n"
            head += f"WARC-Date: 2019-04-18T10:00:00Z\r\nContent-Length: {len(body)}\r\n"
            records.append(f"WARC/1.0\r\n{head}\r\n{body}\r\n\r\n")
        (folder / f"{file:05d}.warc.wet.gz").write_bytes(gzip.compress("".join(records).encode(), 1))


def report_growth(cases: list[tuple[int, int, bool]]) -> None:
    print("| Files | Pages | Shared line | Seconds | Driver MB | Stored objects |\n|--:|--:|---|--:|--:|--:|")
    for files, pages, shared_line in cases:
        with tempfile.TemporaryDirectory() as folder:
            write_crawl(Path(folder, "in"), files, pages, shared_line)
            run = measure([*BUILD, f"{folder}/in", "-o", f"{folder}/out", "--keep-work", "--workers", "2"])
            stored = sum(path.is_file() for path in Path(folder, "out").rglob("*"))
        cells = f"{files:,} | {files * pages:,} | {'yes' if shared_line else 'no'} | {run.seconds:.1f}"
        print(f"| {cells} | {run.driver_mb:.0f} | {stored:,} |", flush=True)


def report_cores(inputs: list[str]) -> None:
    """The driver's share leaves out its start-up, which is what it takes for one small file."""
    with tempfile.TemporaryDirectory() as folder:
        write_crawl(Path(folder, "in"), 1, 1, False)
        start_up = time_build([f"{folder}/in"], "c4", 1)[1].driver_cpu_seconds
    (megabytes, one), (_, two) = (time_build(inputs, "c4", workers) for workers in (1, 2))
    share = (two.driver_cpu_seconds - start_up) / two.cpu_seconds
    print("\n| MB | One worker, s | Two, s | Gain | The driver's share of CPU time |\n|--:|--:|--:|--:|--:|")
    times = f"{one.seconds:.1f} | {two.seconds:.1f} | {one.seconds / two.seconds:.2f}"
    print(f"| {megabytes:,.0f} | {times} | {share:.1%} |")


def report_spark(inputs: list[str], recipes: list[str]) -> None:
    print("\n| Recipe | Local s | Spark s | Same shards | Shuffled, of the text |\n|---|--:|--:|---|--:|")
    for recipe in recipes:
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as events:
            logged = ["--conf=spark.eventLog.enabled=true", f"--conf=spark.eventLog.dir={events}"]
            runs, manifests = [], []
            for runner, options in (("local", []), ("spark", logged)):
                job = [*inputs, "-o", f"{folder}/{runner}", "--recipe", recipe, "--runner", runner]
                runs.append(measure([*BUILD, *job, *options]))
                manifests.append(json.loads(Path(folder, runner, "manifest.json").read_bytes()))
            logs = [
                json.loads(line) for log in Path(events).iterdir() for line in log.read_text().splitlines()
            ]
        writes = [event["Task Metrics"]["Shuffle Write Metrics"] for event in logs if "Task Metrics" in event]
        text = sum(manifests[0]["counts"]["bytes_as_read"].values())
        share = sum(write["Shuffle Bytes Written"] for write in writes) / text
        same = "yes" if manifests[0]["shards"] == manifests[1]["shards"] else "NO"
        print(
            f"| {recipe} | {runs[0].seconds:.0f} | {runs[1].seconds:.0f} | {same} | {share:.1%} |", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=5000)
    parser.add_argument("--spark", nargs="+", metavar="WET")
    parser.add_argument("--cores", nargs="+", metavar="WET")
    parser.add_argument("--recipes", nargs="+", default=["c4", "tfds-en"], help="for --spark")
    args = parser.parse_args()
    few, pages = args.files // 4, args.files * 10
    if args.cores:
        report_cores(args.cores)
    if args.spark:
        report_spark(args.spark, args.recipes)
    if not args.cores and not args.spark:
        report_growth([(few, 20, True), (args.files, 20, True), (8, pages, False), (8, pages, True)])


if __name__ == "__main__":
    main()
