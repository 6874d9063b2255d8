"""Times MinHash on your own WET files, beside datatrove's signature stage on the same texts.

A rate is MB of text per second of CPU time, in one thread, after a warm-up; the median round is
reported. Ours covers the keys and the choice of originals. datatrove's covers its signatures, which
it also sorts and writes, and not the stages that match them.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time

import numpy as np

from c4forge.pipelines import load_recipe
from c4forge.pipelines.inputs.reader import read_records
from c4forge.pipelines.inputs.records import ReadLog
from c4forge.pipelines.inputs.source import Source
from c4forge.pipelines.steps.core import Batch
from c4forge.pipelines.steps.core.keys import resolve_keys
from c4forge.pipelines.steps.core.page_log import PageLog
from c4forge.pipelines.steps.core.run import key_rows, run_steps
from c4forge.pipelines.steps.near_duplicates import NearDuplicates
from c4forge.pipelines.text.rows import join_rows

STEP = NearDuplicates()
# This runs in datatrove's environment, which need not have c4forge.
PEER = f"""
import json, sys, tempfile, time
from datatrove.data import Document
from datatrove.pipeline.dedup.minhash import MinhashConfig, MinhashDedupSignature

documents = [Document(text, str(number)) for number, text in enumerate(json.load(sys.stdin))]
config = MinhashConfig(
    n_grams={STEP.shingle_words}, num_buckets={STEP.minhash_bands}, hashes_per_bucket={STEP.minhash_band_size}
)
with tempfile.TemporaryDirectory() as folder:
    stage = MinhashDedupSignature(folder, config)
    stage.run(documents[:10])
    started = time.process_time()
    stage.run(documents)
    print(time.process_time() - started)
"""


def read_batches(paths: list[str], megabytes: float) -> list[Batch]:
    """Read about so much text, with its lines stripped as in every named recipe."""
    recipe = load_recipe("c4", steps=["strip_lines"])
    batches = []
    pages_read = 0
    text_bytes = 0
    for path in paths:
        for records in read_records(Source(path, path), recipe.options, ReadLog()):
            pages = recipe.batch_of_records(records, pages_read, PageLog()).usable_pages
            pages = run_steps(recipe.placed_steps, pages)
            batches.append(pages)
            pages_read += records.size
            text_bytes += pages.text.bytes
            if text_bytes >= megabytes * 1e6:
                return batches
    return batches


def time_ours(batches: list[Batch]) -> float:
    started = time.process_time()
    parts = [key_rows(STEP, pages) for pages in batches]
    keys = join_rows(parts[0].dtype, parts)
    resolve_keys(keys, np.zeros(len(keys), np.int64), STEP.resolve)
    return time.process_time() - started


def time_peer(python: str, batches: list[Batch]) -> float:
    texts = json.dumps([text for pages in batches for text in pages.text.strings()])
    done = subprocess.run([python, "-c", PEER], input=texts, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stderr}{python} could not run datatrove. Install datatrove[processing] and spacy.")
    return float(done.stdout.split()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="+", help="WET files")
    parser.add_argument("--peer-python", required=True, help="a Python that has datatrove")
    parser.add_argument("--mb", type=float, default=10, help="stop reading after about this much text")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    batches = read_batches(args.inputs, args.mb)
    megabytes = sum(pages.text.bytes for pages in batches) / 1e6
    # This compiles the kernels.
    time_ours(batches)
    rounds = [(time_ours(batches), time_peer(args.peer_python, batches)) for _ in range(args.rounds)]
    ours, peer = (megabytes / statistics.median(seconds) for seconds in zip(*rounds, strict=True))
    print(f"{megabytes:,.1f} MB in {sum(map(len, batches)):,} pages, {args.rounds} rounds\n")
    print(f"| | MB/s |\n|---|--:|\n| c4forge | {ours:,.0f} |\n| datatrove | {peer:,.2f} |")
    print(f"\nc4forge runs at {ours / peer:,.0f} times the rate of datatrove.")


if __name__ == "__main__":
    main()
