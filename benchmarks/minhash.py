"""Times MinHash on your own WET files, beside datatrove's signature stage on the same texts.

A rate is MB of text per second of CPU time, in one thread, after a warm-up; the median round is
reported. Ours covers the keys and the choice of winners. datatrove's covers its signatures, which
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
from c4forge.pipelines.crawl.pages import read_pages
from c4forge.pipelines.crawl.records import ReadLog
from c4forge.pipelines.crawl.source import Source
from c4forge.pipelines.dedup.keys import TEXT_KEY, join_rows, make_rows
from c4forge.pipelines.dedup.minhash import band_hashes
from c4forge.pipelines.dedup.winners import split_keys
from c4forge.pipelines.fates import Fate
from c4forge.pipelines.text.texts import Texts

SHINGLE_WORDS, BANDS, BAND_SIZE = 5, 14, 8
PEER = f"""
import json, sys, tempfile, time
from datatrove.data import Document
from datatrove.pipeline.dedup.minhash import MinhashConfig, MinhashDedupSignature

documents = [Document(text, str(number)) for number, text in enumerate(json.load(sys.stdin))]
config = MinhashConfig(n_grams={SHINGLE_WORDS}, num_buckets={BANDS}, hashes_per_bucket={BAND_SIZE})
with tempfile.TemporaryDirectory() as folder:
    stage = MinhashDedupSignature(folder, config)
    stage.run(documents[:10])
    started = time.process_time()
    stage.run(documents)
    print(time.process_time() - started)
"""


def read_batches(paths: list[str], megabytes: float) -> list[Texts]:
    batches, size = [], 0
    for path in paths:
        for pages in read_pages(Source(path, path), load_recipe("c4"), ReadLog()):
            batches.append(Texts.of(pages.texts.take(pages.fates == Fate.KEPT).strings()))
            size += batches[-1].bytes
            if size >= megabytes * 1e6:
                return batches
    return batches


def time_ours(batches: list[Texts]) -> float:
    started, parts, first = time.process_time(), [], 0
    for texts in batches:
        hashes, pages, bands = band_hashes(texts, SHINGLE_WORDS, BANDS, BAND_SIZE)
        parts.append(
            make_rows(TEXT_KEY, len(pages), hash=hashes, page=first + pages, position=bands, count=1)
        )
        first += texts.size
    keys = join_rows(TEXT_KEY, parts)
    split_keys(keys, np.zeros(len(keys), np.int64))
    return time.process_time() - started


def time_peer(python: str, batches: list[Texts]) -> float:
    texts = json.dumps([text for batch in batches for text in batch.strings()])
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
    megabytes = sum(batch.bytes for batch in batches) / 1e6
    time_ours(batches)
    rounds = [(time_ours(batches), time_peer(args.peer_python, batches)) for _ in range(args.rounds)]
    ours, peer = (megabytes / statistics.median(seconds) for seconds in zip(*rounds, strict=True))
    print(f"{megabytes:,.1f} MB in {sum(batch.size for batch in batches):,} pages, {args.rounds} rounds\n")
    print(f"| | MB/s |\n|---|--:|\n| c4forge | {ours:,.0f} |\n| datatrove | {peer:,.2f} |")
    print(f"\nc4forge runs at {ours / peer:,.0f} times the rate of datatrove.")


if __name__ == "__main__":
    main()
