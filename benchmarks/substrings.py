"""Times `repeated_substrings` on your own WET files, beside a suffix array that finds the same repeats.

A rate is MB of page text per second. Ours is for the whole process of `c4forge build`, from the files to
the shards. The suffix array's covers only sorting, the LCP array and marking the repeats, on text that is
already in memory. It needs about 40 bytes of memory for each byte, so it gets only the start of the text.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pydivsufsort import divsufsort, kasai
from speed import measure

from c4forge.pipelines import Manifest, load_recipe
from c4forge.pipelines.inputs.reader import read_records
from c4forge.pipelines.inputs.records import ReadLog
from c4forge.pipelines.inputs.source import Source
from c4forge.pipelines.steps.core import Batch
from c4forge.pipelines.steps.core.page_log import PageLog
from c4forge.pipelines.steps.core.run import key_rows
from c4forge.pipelines.steps.repeated_substrings import RepeatedSubstrings

STEP = RepeatedSubstrings()
# UTF-8 never holds this byte.
BETWEEN_PAGES = 0xFF


def read_batches(paths: list[str]) -> Iterator[Batch]:
    recipe = load_recipe(steps="none")
    for path in paths:
        for records in read_records(Source(path, path), recipe.options, ReadLog()):
            yield recipe.batch_of_records(records, 0, PageLog()).usable_pages


def count_repeated_bytes(joined: bytearray, length: int) -> int:
    """Count the bytes that lie in `length` bytes of one page which occurred before, as Lee et al. do."""
    text = np.frombuffer(joined, np.uint8)
    suffixes = divsufsort(text)
    shared_with_next = kasai(text, suffixes)
    # Suffixes that begin with the same `length` bytes are neighbours, and make a class.
    begins_class = np.concatenate([[True], shared_with_next[:-1] < length])
    earliest = np.minimum.reduceat(suffixes, np.flatnonzero(begins_class))
    starts = np.sort(suffixes[suffixes != earliest[np.cumsum(begins_class) - 1]])
    page_ends = np.flatnonzero(text == BETWEEN_PAGES)
    starts = starts[starts + length <= page_ends[np.searchsorted(page_ends, starts)]]
    return int(np.minimum(np.diff(starts, prepend=-length), length).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="+", help="WET files")
    parser.add_argument("--workers", default="1")
    parser.add_argument("--suffix-mb", type=float, default=100, help="how much text the suffix array gets")
    args = parser.parse_args()

    text_bytes = 0
    key_bytes = 0
    joined = bytearray()
    for pages in read_batches(args.inputs):
        text_bytes += pages.text.bytes
        key_bytes += key_rows(STEP, pages).nbytes
        for page in pages.text.views():
            if len(joined) < args.suffix_mb * 1e6:
                joined += page
                joined.append(BETWEEN_PAGES)

    build = [
        sys.executable,
        "-m",
        "c4forge.pipelines",
        "build",
        "--steps",
        STEP.name,
        "--workers",
        args.workers,
    ]
    with tempfile.TemporaryDirectory() as folder:
        # This compiles the kernels.
        measure([*build, args.inputs[0], "-o", f"{folder}/warm-up"])
        ours = measure([*build, *args.inputs, "-o", f"{folder}/corpus"])
        bytes_cut = Manifest.read(Path(folder, "corpus")).steps[-1].counts["cut_as_repeats"]["bytes"]

    started, cpu_started = time.perf_counter(), time.process_time()
    repeated_bytes = count_repeated_bytes(joined, STEP.always_cut_bytes)
    seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started

    print("| | MB of text | MB/s | MB per CPU second | Cut |\n|---|--:|--:|--:|--:|")
    print_row("c4forge", text_bytes, ours.seconds, ours.cpu_seconds, bytes_cut)
    print_row("Suffix array", len(joined), seconds, cpu_seconds, repeated_bytes)
    print(f"\nThe keys are {key_bytes / text_bytes:.0%} of the text, before those of each file are reduced.")


def print_row(name: str, text_bytes: int, seconds: float, cpu_seconds: float, bytes_cut: int) -> None:
    megabytes = text_bytes / 1e6
    rates = f"{megabytes / seconds:,.1f} | {megabytes / cpu_seconds:,.1f}"
    print(f"| {name} | {megabytes:,.0f} | {rates} | {bytes_cut / text_bytes:.1%} |")


if __name__ == "__main__":
    main()
