"""Deduplicates the inputs that are hardest for it: one page many times over, and one long chain of pages.

Each is built at a quarter of its size too, to show that time grows in proportion. It exits with 1 if a build
keeps another number of pages than it should.
"""

import argparse
import itertools
import random
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from duplicates import time_build

# This makes a page of about 1,000 bytes.
SENTENCES = 14
STEPS = {
    "`exact_duplicates`": {"step": "exact_duplicates", "count_column": "copies"},
    "`near_duplicates`, transitive": {
        "step": "near_duplicates",
        "transitive": True,
        "count_column": "copies",
    },
    "`near_duplicates`": {"step": "near_duplicates"},
    "`repeated_substrings`": {"step": "repeated_substrings"},
    "`dedup`": {"step": "dedup"},
}


def words() -> Iterator[str]:
    rng = random.Random(0)
    while True:
        yield "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=6))


def copies(count: int) -> Iterator[str]:
    sentences = (f"{' '.join(some).capitalize()}." for some in itertools.batched(words(), 10, strict=False))
    return itertools.repeat("\n".join(itertools.islice(sentences, SENTENCES)), count)


def chain(count: int) -> Iterator[str]:
    """Yield a window that moves on by one word. Neighbours are 99% alike, and distant pages not at all."""
    length = 10 * SENTENCES
    story = list(itertools.islice(words(), count + length))
    return (" ".join(story[first : first + length]) for first in range(count))


def write_pages(folder: Path, texts: Iterator[str], count: int, files: int) -> list[str]:
    """Save the pages in turn to each file, so that every link of a chain crosses from one to another."""
    pages = list(texts)
    paths = [str(folder / f"{file}.parquet") for file in range(files)]
    for file, path in enumerate(paths):
        urls = [f"https://example.org/{number}" for number in range(file, count, files)]
        pq.write_table(pa.table({"text": pages[file::files], "url": urls}), path, row_group_size=10_000)
    return paths


def run_case(
    title: str, make: Callable[[int], Iterator[str]], count: int, files: int, names: list[str]
) -> bool:
    """Print a row for each step, and say whether each kept exactly one page."""
    is_right = True
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        quarter = write_pages(Path(small), make(count // 4), count // 4, files)
        whole = write_pages(Path(large), make(count), count, files)
        for name in names:
            first, _ = time_build(quarter, [STEPS[name]], workers=2)
            run, manifest = time_build(whole, [STEPS[name]], workers=2)
            is_right &= manifest.pages_out == 1
            times = f"{first.cpu_seconds:.1f} | {run.cpu_seconds:.1f}"
            memory = f"{run.worker_mb:,.0f} | {run.driver_mb:,.0f}"
            print(f"| {title} | {files} | {name} | {times} | {memory} | {manifest.pages_out:,} |", flush=True)
    return is_right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=1_000_000)
    parser.add_argument("--chain", type=int, default=100_000)
    parser.add_argument("--files", type=int, nargs="+", default=[1, 8], help="how many files hold the pages")
    args = parser.parse_args()

    print("| Input | Files | Step | CPU s, a quarter | CPU s | Worker, MB | Main process, MB | Kept |")
    print("|---|--:|---|--:|--:|--:|--:|--:|")
    results = []
    for files in args.files:
        results.append(run_case(f"{args.copies:,} copies", copies, args.copies, files, list(STEPS)))
        transitive = ["`near_duplicates`, transitive"]
        results.append(run_case(f"A chain of {args.chain:,}", chain, args.chain, files, transitive))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
