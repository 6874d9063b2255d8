"""Builds the worst inputs that we know under caps on memory and CPU time, and checks each result.

Memory is that of the driver and its worker together. The exit status is 1 if any case fails.
"""

import argparse
import contextlib
import dataclasses
import functools
import gzip
import io
import itertools
import math
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import psutil
from scaling import BUILD, WORDS
from speed import cpu_seconds_of_children

from c4forge.pipelines import Manifest

PAGE_CHARS = 190_000
MIB = 2**20
ALL_RECIPES = ("c4", "tfds-en", "c4-plus", "fineweb")
# fineweb runs without its lists and its model, which would keep these pages from its rules.
LEFT_OUT = {"fineweb": ("url_filter", "fasttext_language")}
# Gopher's and FineWeb's rules are there to drop such pages, and may take any that the other recipes keep.
QUALITY_REASONS = ("low_quality", "repetitive", "poor_lines")
PAGE = (
    b"The river runs through the town. People walk along it after school. Some of them read on the bank.\n"
    b"Others come to buy their bread. In winter the water is high."
)
# The number of pages that were kept and that were dropped for each reason, or words from the refusal.
Result = Counter[str] | str


@dataclasses.dataclass(frozen=True)
class Case:
    # With {} for the size.
    title: str
    size: int
    # Fills a folder, and returns what must come of it.
    write: Callable[[Path, int], Result]
    recipes: tuple[str, ...] = ("c4",)
    # No scale makes it smaller.
    least: int = 3

    def size_at(self, scale: float) -> int:
        return max(self.least, round(self.size * scale))


def header(name: object, length: int, day: int = 18) -> bytes:
    fields = f"WARC-Type: conversion\r\nWARC-Target-URI: http://example.org/{name}\r\n"
    fields += f"WARC-Date: 2019-04-{day}T10:00:00Z\r\nContent-Length: {length}\r\n"
    return f"WARC/1.0\r\n{fields}\r\n".encode()


def record(name: object, body: bytes, day: int = 18) -> bytes:
    return header(name, len(body), day) + body + b"\r\n\r\n"


def write(folder: Path, *parts: Iterable[bytes], level: int = 1) -> None:
    with io.BufferedWriter(gzip.open(folder / "input.gz", "wb", level), MIB) as file:
        file.writelines(itertools.chain(*parts))


def filler(byte: bytes, mebibytes: int) -> Iterator[bytes]:
    return itertools.repeat(byte * MIB, mebibytes)


def huge_record(folder: Path, size: int) -> Result:
    write(folder, [header("huge", size * MIB)], filler(b"a", size), [b"\r\n\r\n", record("next", PAGE)])
    return Counter(oversize_record=1, kept=1)


def huge_line(folder: Path, size: int) -> Result:
    write(folder, [b'{"text": "'], filler(b"a", size), [b'"}\n{"text": "%b"}' % PAGE.replace(b"\n", b" ")])
    return Counter(oversize_record=1, kept=1)


def bomb_of_pages(folder: Path, size: int) -> Result:
    """Write records that are each just small enough to be loaded."""
    count = math.ceil(size / 32)
    write(folder, (record(page, b"a" * min(size, 32) * MIB) for page in range(count)), level=6)
    return Counter(too_long=count)


def bomb_of_blanks(folder: Path, size: int) -> Result:
    write(folder, [record("first", b"")], filler(b"\n", size), [record("last", PAGE)], level=6)
    return Counter(empty=1, kept=1)


def bomb_of_zeros(folder: Path, size: int) -> Result:
    write(folder, filler(b"\0", size), level=6)
    return "first 1 MiB holds no WARC record"


def sentences(rng: random.Random, count: int) -> list[str]:
    return [f"{' '.join(rng.choices(WORDS.split(), k=12)).capitalize()}." for _ in range(count)]


def one_line(folder: Path, size: int) -> Result:
    rng = random.Random(0)
    lines = (" ".join(sentences(rng, 3000))[:PAGE_CHARS].rpartition(". ")[0] + "." for _ in range(size))
    write(folder, (record(page, line.encode()) for page, line in enumerate(lines)))
    return Counter(kept=size)


def marks(mark: str, folder: Path, size: int) -> Result:
    """Write pages that repeat a mark: as one word, as the longest words allowed, and as the shortest.

    Prose around them leads them past the first rules and into all the others.
    """
    rng = random.Random(0)

    def page(number: int) -> bytes:
        word = mark * (PAGE_CHARS, 1000 // len(mark), 1)[number % 3] + " "
        start = "\n".join(sentences(rng, 8))
        (end,) = sentences(rng, 1)
        room = PAGE_CHARS - len(start) - len(end) - 2
        middle = (word * (room // len(word) + 1))[:room]
        return record(number, f"{start}\n{middle} {end}".encode())

    write(folder, map(page, range(size)))
    return Counter(kept=size)


def huge_page(piece: str, folder: Path, size: int) -> Result:
    """Write one page that repeats a piece, for a recipe that limits only the size of a record."""
    body = piece.encode() * (size * MIB // len(piece.encode()))
    write(folder, [record("huge", body)])
    return Counter(kept=1)


def huge_prose(folder: Path, size: int) -> Result:
    """Write one page whose n-grams all begin like others and are all new, so that each is compared."""
    rng = random.Random(0)
    words = (f"{rng.choice(WORDS.split())}-of-the-same-kind-{number}" for number in range(size * MIB // 32))
    write(folder, [record("huge", " ".join(words).encode()[: size * MIB])])
    return Counter(kept=1)


def empty_records(folder: Path, size: int) -> Result:
    write(folder, (record(page, b"") for page in range(size)))
    return Counter(empty=size)


def captures(folder: Path, size: int) -> Result:
    """Write captures of one URL. Only the newest, in the middle, has a text that is kept."""
    write(folder, (record("", PAGE, 19) if n == size // 2 else record("", b"Soon.") for n in range(size)))
    return Counter(older_capture=size - 1, kept=1)


def copies(folder: Path, size: int) -> Result:
    write(folder, (record(page, PAGE) for page in range(size)))
    return Counter(too_short_after_dedup=size - 1, kept=1)


def tiny_files(folder: Path, size: int) -> Result:
    for file in range(size):
        (folder / f"{file}.wet").write_bytes(record(file, PAGE))
    return Counter(too_short_after_dedup=size - 1, kept=1)


CASES = {
    "record": Case("A record of {} MiB", 1024, huge_record, least=33),
    "json": Case("A JSON line of {} MiB", 1024, huge_line, least=33),
    "bomb": Case("gzip 1:1000, {} MiB in records of 32", 1024, bomb_of_pages),
    "blanks": Case("gzip 1:1000, {} MiB between two records", 1024, bomb_of_blanks),
    "zeros": Case("gzip 1:1000, {} MiB of zeros", 1024, bomb_of_zeros),
    "line": Case("{} pages of one line", 150, one_line, ALL_RECIPES),
    "dots": Case("{} pages of dots", 150, functools.partial(marks, "."), ALL_RECIPES),
    "brackets": Case("{} pages of brackets", 150, functools.partial(marks, "["), ALL_RECIPES),
    "at": Case("{} pages of @", 150, functools.partial(marks, "@"), ALL_RECIPES),
    "smileys": Case("{} pages of smileys", 150, functools.partial(marks, ":)"), ("fineweb",)),
    "hosts": Case("{} pages of hosts and @", 150, functools.partial(marks, "a-b.c@"), ("fineweb",)),
    "tokens": Case("A page of {} MiB of brackets", 16, functools.partial(huge_page, "["), ("fineweb",), 1),
    "lines": Case("A page of {} MiB of tiny lines", 16, functools.partial(huge_page, "a\n"), ("fineweb",), 1),
    "grams": Case("A page of {} MiB of similar n-grams", 16, huge_prose, ("fineweb",), 1),
    "empty": Case("{} empty records", 10**6, empty_records),
    "captures": Case("{} captures of one URL", 10**6, captures),
    "copies": Case("One page at {} URLs", 10**6, copies),
    "files": Case("{} tiny files", 20_000, tiny_files),
}


def count_outcomes(manifest: Manifest) -> Counter[str]:
    """Return the number of pages that were kept, and that were dropped for each reason."""
    outcomes = Counter(kept=manifest.rows("train") + manifest.rows("validation"))
    for step in manifest.steps:
        outcomes.update(step.dropped)
    return Counter({outcome: pages for outcome, pages in outcomes.items() if pages})


def is_right(found: Result, expected: Result, recipe: str) -> bool:
    if isinstance(found, str) or isinstance(expected, str):
        return isinstance(found, str) and isinstance(expected, str) and expected in found
    by_quality = Counter({reason: found[reason] for reason in QUALITY_REASONS})
    if recipe in ("c4-plus", "fineweb"):
        found = found - by_quality + Counter(kept=by_quality.total())
    return found == expected


@dataclasses.dataclass
class Outcome:
    result: Result
    seconds: float
    cpu_seconds: float
    peak_mb: float


def build_under_caps(inputs: Path, recipe: str, most_mb: float, most_seconds: int) -> Outcome:
    """Build with one worker, and stop the build if it passes either cap."""

    def cap_time() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (most_seconds, most_seconds))

    with tempfile.TemporaryDirectory() as out, tempfile.TemporaryFile("w+") as errors:
        command = [*BUILD, inputs, "-o", out, "--recipe", recipe, "--workers", "1"]
        command += [f"--set={step}=false" for step in LEFT_OUT.get(recipe, ())]
        started = time.perf_counter()
        cpu_before = cpu_seconds_of_children()
        with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=errors, preexec_fn=cap_time) as driver:
            peak_mb = watch_memory(driver, most_mb)
        if not driver.returncode:
            result: Result = count_outcomes(Manifest.read(out))
        elif peak_mb > most_mb:
            result = "over the cap on memory"
        else:
            errors.seek(0)
            last_line = errors.read().strip().rpartition("\n")[2]
            result = f"status {driver.returncode}: {last_line}"
        return Outcome(result, time.perf_counter() - started, cpu_seconds_of_children() - cpu_before, peak_mb)


def watch_memory(driver: psutil.Popen, most_mb: float) -> float:
    """Wait for the build to end, kill it if it takes too much memory, and return its peak in MB."""
    # A limit on addresses would count the threads' stacks and the buffers that are never touched.
    peak_mb = 0.0
    while driver.poll() is None:
        with contextlib.suppress(psutil.Error):
            resident = sum(process.memory_info().rss for process in (driver, *driver.children()))
            peak_mb = max(peak_mb, resident / 1e6)
            if peak_mb > most_mb:
                driver.kill()
        time.sleep(0.05)
    return peak_mb


def describe_result(found: Result, expected: Result, recipe: str) -> str:
    if isinstance(found, str):
        return f"refused: {expected}" if is_right(found, expected, recipe) else f"WRONG: {found}"
    # The pages that were kept come last.
    outcomes = sorted(found, key=lambda outcome: outcome == "kept")
    counts = ", ".join(f"{found[outcome]:,} {outcome}" for outcome in outcomes)
    return counts if is_right(found, expected, recipe) else f"WRONG: {counts}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--recipes", nargs="+", choices=ALL_RECIPES, default=ALL_RECIPES)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the size of each input")
    parser.add_argument("--memory", type=float, default=2000, help="the cap in MB")
    parser.add_argument("--seconds", type=int, default=300, help="the cap on each process's CPU time")
    args = parser.parse_args()
    failed = False
    print("| Input | Recipe | Seconds | CPU seconds | Peak MB | Result |\n|---|---|--:|--:|--:|---|")
    for name in args.cases:
        case = CASES[name]
        size = case.size_at(args.scale)
        title = case.title.format(f"{size:,}")
        with tempfile.TemporaryDirectory() as folder:
            expected = case.write(Path(folder), size)
            for recipe in (recipe for recipe in case.recipes if recipe in args.recipes):
                outcome = build_under_caps(Path(folder), recipe, args.memory, args.seconds)
                failed |= not is_right(outcome.result, expected, recipe)
                costs = f"{outcome.seconds:.1f} | {outcome.cpu_seconds:.1f} | {outcome.peak_mb:,.0f}"
                result = describe_result(outcome.result, expected, recipe)
                print(f"| {title} | {recipe} | {costs} | {result} |", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
