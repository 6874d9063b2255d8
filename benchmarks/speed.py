"""Times `c4forge build` on your own WET files, beside a peer, and measures its memory.

A rate is MB of uncompressed input per second of wall time, for the whole process. Rounds alternate
between c4forge and the peer, so that a busy machine slows both; the median round is reported.
"""

import argparse
import contextlib
import dataclasses
import gzip
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import psutil


@dataclasses.dataclass
class Run:
    seconds: float
    driver_mb: float
    worker_mb: float
    driver_cpu_seconds: float
    cpu_seconds: float


def measure(command: list[str]) -> Run:
    """Run a command, and sample the resident memory of it and of its largest child."""
    started = time.perf_counter()
    cpu_before = cpu_seconds_of_children()
    driver_bytes = 0
    worker_bytes = 0
    driver_cpu_seconds = 0.0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                driver_bytes = max(driver_bytes, process.memory_info().rss)
                times = process.cpu_times()
                driver_cpu_seconds = times.user + times.system
                for child in process.children():
                    worker_bytes = max(worker_bytes, child.memory_info().rss)
            with contextlib.suppress(psutil.TimeoutExpired):
                process.wait(0.1)
    if process.returncode:
        sys.exit(f"{shlex.join(command)} ended with status {process.returncode}.")
    return Run(
        seconds=time.perf_counter() - started,
        driver_mb=driver_bytes / 1e6,
        worker_mb=worker_bytes / 1e6,
        driver_cpu_seconds=driver_cpu_seconds,
        cpu_seconds=cpu_seconds_of_children() - cpu_before,
    )


def cpu_seconds_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def time_build(
    inputs: list[str], recipe: str, workers: int, settings: Sequence[str] = ()
) -> tuple[float, Run]:
    """Build into a temporary folder, and return the MB of input and the measurements."""
    with tempfile.TemporaryDirectory() as out:
        options = ["--output", out, "--recipe", recipe, "--workers", str(workers)]
        options += [f"--set={setting}" for setting in settings]
        run = measure([sys.executable, "-m", "c4forge.pipelines", "build", *inputs, *options])
        files = json.loads(Path(out, "manifest.json").read_bytes())["inputs"]
    return sum(file["inflated_bytes"] for file in files) / 1e6, run


def time_peer(template: str, inputs: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        command = template.format(inputs=shlex.join(inputs), output=shlex.quote(f"{folder}/out"))
        return measure(shlex.split(command)).seconds


def inflated_mb(path: str) -> float:
    with gzip.open(path) as file:
        return file.seek(0, os.SEEK_END) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="+", help="WET files")
    parser.add_argument("--recipes", nargs="+", default=["c4", "tfds-en"])
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peer", help="a command, with {inputs} and {output} in it")
    parser.add_argument("--peer-inputs", nargs="+", help="fewer gzipped files, for a slow peer")
    args = parser.parse_args()

    peer_inputs = args.peer_inputs or args.inputs
    peer_mb = sum(map(inflated_mb, peer_inputs)) if args.peer else 0
    # This first build fills the caches, and is not counted.
    megabytes, _ = time_build(args.inputs, args.recipes[0], args.workers)
    runs: dict[str, list[Run]] = {recipe: [] for recipe in args.recipes}
    peer_rates = []
    for _round in range(args.rounds):
        for recipe in args.recipes:
            runs[recipe].append(time_build(args.inputs, recipe, args.workers)[1])
        if args.peer:
            peer_rates.append(peer_mb / time_peer(args.peer, peer_inputs))

    print(f"{megabytes:,.0f} MB, {args.workers} workers, {args.rounds} rounds\n")
    print("| | MB/s | Each round | Times the peer | Driver MB | Worker MB |\n|---|--:|--:|--:|--:|--:|")
    for recipe, measured in runs.items():
        rates = [megabytes / run.seconds for run in measured]
        rate = statistics.median(rates)
        each = ", ".join(f"{one:.0f}" for one in rates)
        ratio = f"{rate / statistics.median(peer_rates):.0f}" if peer_rates else ""
        driver = max(run.driver_mb for run in measured)
        worker = max(run.worker_mb for run in measured)
        print(f"| {recipe} | {rate:.0f} | {each} | {ratio} | {driver:.0f} | {worker:.0f} |")
    if peer_rates:
        each = ", ".join(f"{rate:.1f}" for rate in peer_rates)
        print(f"| peer, on {peer_mb:,.0f} MB | {statistics.median(peer_rates):.1f} | {each} | | | |")


if __name__ == "__main__":
    main()
