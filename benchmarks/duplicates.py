"""Times the steps that deduplicate on your own Parquet files, beside datatrove's four stages of MinHash.

A rate is MB of text per second of wall time, for the whole process, from Parquet to Parquet. Rounds take
the builds and the peer in turn, after a warm-up. The two steps that cut text run in the first round only.
"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq
from speed import Run, measure

from c4forge.pipelines import Manifest, load_recipe
from c4forge.pipelines.build.in_process import trial_build
from c4forge.pipelines.inputs.inputs import Inputs

COPY = "`--steps none`"
MINHASH = "`near_duplicates`, transitive"
DROPPING_BUILDS = {
    COPY: [],
    "`exact_duplicates`": [{"step": "exact_duplicates"}],
    MINHASH: [{"step": "near_duplicates", "transitive": True}],
}
CUTTING_BUILDS = {
    "`dedup`, paragraphs": [{"step": "dedup", "unit": "paragraphs"}],
    "`repeated_substrings`": [{"step": "repeated_substrings"}],
}
BUILDS = DROPPING_BUILDS | CUTTING_BUILDS
# This runs in datatrove's environment. Its defaults are ours: 5 words, and 14 bands of 8 hashes.
DATATROVE_MINHASH = """
import sys
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.dedup import minhash
from datatrove.pipeline.readers import ParquetReader
from datatrove.pipeline.writers import ParquetWriter

folder, out, workers = sys.argv[1], sys.argv[2], int(sys.argv[3])

def read():
    return ParquetReader(folder, id_key="url", read_metadata=False)

stages = [
    (workers, [read(), minhash.MinhashDedupSignature(f"{out}/signatures")]),
    (14, [minhash.MinhashDedupBuckets(f"{out}/signatures", f"{out}/pairs")]),
    (1, [minhash.MinhashDedupCluster(f"{out}/pairs", f"{out}/remove")]),
    (workers, [read(), minhash.MinhashDedupFilter(f"{out}/remove"), ParquetWriter(f"{out}/kept")]),
]
for number, (tasks, steps) in enumerate(stages):
    logs = f"{out}/logs/{number}"
    LocalPipelineExecutor(steps, tasks, min(tasks, workers), logging_dir=logs, start_method="fork").run()
"""


def time_build(inputs: list[str], steps: list[dict[str, object]], workers: int) -> tuple[Run, Manifest]:
    """Run the command with these steps, which are as a recipe file has them."""
    options = ["--steps", ",".join(str(step["step"]) for step in steps) or "none", "--workers", str(workers)]
    for step in steps:
        options += [f"--set={name}={json.dumps(value)}" for name, value in step.items() if name != "step"]
    with tempfile.TemporaryDirectory() as out:
        run = measure([sys.executable, "-m", "c4forge.pipelines", "build", *inputs, "-o", out, *options])
        return run, Manifest.read(out)


def time_datatrove(python: str, inputs: list[str], workers: int) -> tuple[float, int]:
    """Return the seconds, and the number of pages that it kept."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as out:
        for path in map(Path, inputs):
            Path(folder, path.name).symlink_to(path.resolve())
        seconds = measure([python, "-c", DATATROVE_MINHASH, folder, out, str(workers)]).seconds
        return seconds, sum(pq.read_metadata(path).num_rows for path in Path(out, "kept").iterdir())


def text_mb(paths: list[str]) -> float:
    columns = (pq.read_table(path, columns=["text"])["text"] for path in paths)
    return sum(pc.sum(pc.binary_length(texts)).as_py() for texts in columns) / 1e6


def shuffle_share(inputs: list[str], steps: list[dict[str, object]]) -> float:
    """Return the bytes of all the shuffles of a build over those of its text."""
    trial = trial_build(Inputs.of(inputs).find_sources(), load_recipe(steps=steps))
    return trial.shuffle_bytes / 1e6 / text_mb(inputs)


def listed(seconds: list[float]) -> str:
    return ", ".join(f"{value:.1f}" for value in seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="+", help="Parquet files with a column `text`")
    parser.add_argument("--peer-python", required=True, help="a Python that has datatrove and spaCy")
    parser.add_argument(
        "--peer-inputs", nargs="+", required=True, help="less text, in a file or more a worker"
    )
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    # These small builds compile the kernels.
    small = {name: time_build(args.peer_inputs, steps, args.workers)[1] for name, steps in BUILDS.items()}
    runs: dict[str, list[Run]] = {name: [] for name in BUILDS}
    peer_seconds = []
    for round_number in range(args.rounds):
        for name, steps in (DROPPING_BUILDS if round_number else BUILDS).items():
            runs[name].append(time_build(args.inputs, steps, args.workers)[0])
            print(f"{name}: {runs[name][-1].seconds:.1f} s", file=sys.stderr)
        seconds, peer_kept = time_datatrove(args.peer_python, args.peer_inputs, args.workers)
        peer_seconds.append(seconds)
        print(f"datatrove: {seconds:.1f} s", file=sys.stderr)

    our_mb = text_mb(args.inputs)
    medians = {name: statistics.median(run.seconds for run in runs[name]) for name in BUILDS}
    print(f"c4forge read {our_mb:,.0f} MB of text. Shuffles were counted on its first two files.\n")
    print("| Build | MB/s | Each round, s | Time over a copy's | Shuffle | Largest worker, MB |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, steps in BUILDS.items():
        speed = f"{our_mb / medians[name]:,.0f} | {listed([run.seconds for run in runs[name]])}"
        share = shuffle_share(args.inputs[:2], steps)
        memory = max(run.worker_mb for run in runs[name])
        print(f"| {name} | {speed} | {medians[name] / medians[COPY]:.2f} | {share:.1%} | {memory:,.0f} |")

    peer_mb = text_mb(args.peer_inputs)
    peer_rate = peer_mb / statistics.median(peer_seconds)
    print(f"\ndatatrove read {peer_mb:,.0f} MB in {listed(peer_seconds)} s, which is {peer_rate:.2f} MB/s.")
    ours = small[MINHASH]
    print(f"Of {ours.pages_in:,} pages it kept {peer_kept:,}, and c4forge {ours.pages_out:,}.")
    print(f"Transitive MinHash runs at {our_mb / medians[MINHASH] / peer_rate:,.0f} times its rate.")


if __name__ == "__main__":
    main()
