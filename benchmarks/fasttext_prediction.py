"""Compares c4forge's fastText kernel with the library on your own pages, and measures a large model's memory.

A rate is MB of text per second of CPU time, in one thread, after a warm-up; the median round is reported.
The library is given its strings ready, and asked only for the likeliest label, which is its fastest use.

Memory is the peak proportional set size (PSS) of a build's processes together, which counts a shared page
once. The model for it has random weights and the shape of DCLM's. It needs Linux, and two inputs or more.
"""

import argparse
import collections
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import fasttext
import numpy as np
import psutil
from fasttext_models import RandomModel, library_probabilities

from c4forge.pipelines.inputs.reader import read_records
from c4forge.pipelines.inputs.records import ReadLog, ReadOptions
from c4forge.pipelines.inputs.source import Source
from c4forge.pipelines.steps.core.shared_files import local_file
from c4forge.pipelines.steps.fasttext.model import open_model
from c4forge.pipelines.text.texts import Texts

WORKERS = 2
DIMENSIONS = 100
# DCLM's model has 2 million buckets, and words for the rest of its rows.
BUCKET_SHARE = 1 / 3


def read_batches(paths: list[str], megabytes: float) -> list[Texts]:
    batches: list[Texts] = []
    for path in paths:
        for records in read_records(Source(path, path), ReadOptions(), ReadLog()):
            # As in a build, bytes that are not UTF-8 are replaced.
            batches.append(Texts.of(records.bodies.strings()))
            if sum(texts.bytes for texts in batches) >= megabytes * 1e6:
                return batches
    return batches


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def compare_speed(path: str, batches: list[Texts], rounds: int) -> None:
    model = open_model(local_file(os.path.abspath(path)))
    library = fasttext.load_model(path)
    lines = [text.replace("\n", " ") for texts in batches for text in texts.strings()]

    def ours() -> list[np.ndarray]:
        return [model.probabilities(texts) for texts in batches]

    def theirs() -> None:
        for line in lines:
            library.predict(line)

    difference = np.abs(np.concatenate(ours()) - library_probabilities(library, lines)).max()
    seconds = [(cpu_seconds(ours), cpu_seconds(theirs)) for _ in range(rounds)]
    megabytes = sum(texts.bytes for texts in batches) / 1e6
    our_rate, their_rate = (megabytes / statistics.median(one) for one in zip(*seconds, strict=True))
    print(f"{megabytes:,.1f} MB in {len(lines):,} pages, {rounds} rounds\n")
    print(f"| | MB/s |\n|---|--:|\n| c4forge | {our_rate:,.0f} |\n| fastText | {their_rate:,.1f} |")
    print(f"\nc4forge runs at {our_rate / their_rate:,.1f} times the rate of the library.")
    print(f"The largest difference in any label's probability is {difference:.1e}.")


def write_large_model(path: Path, megabytes: float, batches: list[Texts]) -> None:
    """Write a model that knows the words of the pages, spread over its rows so that all of it is read."""
    rows = int(megabytes * 1e6 / (4 * DIMENSIONS))
    buckets = int(rows * BUCKET_SHARE)
    counts = collections.Counter(
        word for texts in batches for text in texts.strings() for word in text.replace("\0", " ").split()
    )
    words = [word for word, _ in counts.most_common(rows - buckets)]
    words += [f"unused-{number}" for number in range(rows - buckets - len(words))]
    order = np.random.default_rng(0).permutation(len(words)).tolist()
    with open(path, "wb") as file:
        RandomModel([words[place] for place in order], dimensions=DIMENSIONS, buckets=buckets).write(file)


def peak_memory_mb(inputs: list[str], output: Path, *options: str) -> float:
    build = [sys.executable, "-m", "c4forge.pipelines", "build", *inputs, "--output", str(output)]
    peak = 0
    with psutil.Popen(
        [*build, "--overwrite", f"--workers={WORKERS}", *options], stdout=subprocess.DEVNULL
    ) as driver:
        while driver.poll() is None:
            with contextlib.suppress(psutil.Error):
                processes = [driver, *driver.children(recursive=True)]
                peak = max(peak, sum(process.memory_full_info().pss for process in processes))
            time.sleep(0.05)
    if driver.returncode:
        sys.exit(f"The build ended with status {driver.returncode}.")
    return peak / 1e6


def compare_memory(inputs: list[str], megabytes: float, batches: list[Texts]) -> None:
    with tempfile.TemporaryDirectory(prefix="c4forge-") as name:
        model, output = Path(name, "large.bin"), Path(name, "corpus")
        write_large_model(model, megabytes, batches)
        # Each build runs twice, since the first may compile kernels and builds the model's tables.
        without = [peak_memory_mb(inputs, output, "--steps=none") for _ in range(2)]
        scored = [
            peak_memory_mb(inputs, output, "--steps=classifier", f"--set=classifier={model}")
            for _ in range(2)
        ]
        print(f"\n| {WORKERS} workers and the driver | Peak PSS, MB | More than without, MB |\n|---|--:|--:|")
        print(f"| No model | {without[-1]:,.0f} | |")
        for run, peak in zip(("first", "second"), scored, strict=True):
            size = model.stat().st_size / 1e6
            print(f"| A model of {size:,.0f} MB, {run} build | {peak:,.0f} | {peak - without[-1]:,.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("inputs", nargs="+", help="WET files of real pages")
    parser.add_argument("--model", required=True, help="the model to time, such as lid.176.ftz")
    parser.add_argument("--mb", type=float, default=40, help="time about this much text")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--large-mb", type=float, default=1000, help="the size of the large model; 0 for none"
    )
    args = parser.parse_args()
    if args.large_mb and len(args.inputs) < WORKERS:
        parser.error(f"{WORKERS} workers need {WORKERS} inputs. Give more, or add --large-mb 0.")

    batches = read_batches(args.inputs, args.mb)
    compare_speed(args.model, batches, args.rounds)
    if args.large_mb:
        compare_memory(args.inputs, args.large_mb, batches)


if __name__ == "__main__":
    main()
