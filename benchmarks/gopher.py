"""Compares the Gopher rules with datatrove's on your own WET files: what each drops, and how fast.

A rate is MB of text per second of CPU time on one core, after imports and compilation.
"""

import argparse
import json
import subprocess
import time
from collections import Counter
from typing import NamedTuple

from warcio import ArchiveIterator

from c4forge.pipelines import Page, load_recipe
from c4forge.pipelines.steps.core.run import run_steps
from c4forge.pipelines.text.texts import Texts

# In the order in which the peer runs its own.
STEPS = ("gopher_quality", "gopher_repetition")
# Runs in datatrove's environment, which need not have c4forge.
PEER = """
import json, sys, time
from datatrove.data import Document
from datatrove.pipeline.filters import GopherQualityFilter, GopherRepetitionFilter

documents = [Document(text, "") for text in json.load(sys.stdin)]
runs = []
for rules in GopherQualityFilter(), GopherRepetitionFilter():
    rules.filter(Document("This loads the tokenizer.", ""))
    started = time.process_time()
    results = [rules.filter(document) for document in documents]
    seconds = time.process_time() - started
    runs.append([["" if result is True else result[1] for result in results], seconds])
json.dump(runs, sys.stdout)
"""


class Run(NamedTuple):
    # Empty for a page that passes.
    reasons: list[str]
    seconds: float


def read_texts(paths: list[str]) -> list[str]:
    texts = []
    for path in paths:
        with open(path, "rb") as file:
            records = (record for record in ArchiveIterator(file) if record.rec_type == "conversion")
            texts += [record.content_stream().read().decode(errors="replace") for record in records]
    return texts


def cleaned(pages: list[str]) -> list[str]:
    """Return what the line rules of C4 leave of the pages."""
    recipe = load_recipe("c4", steps=["clean_lines"])
    batch = recipe.batch_of_pages([Page("", text) for text in pages])
    return run_steps(recipe.placed_steps, batch).text.strings()


def run_ours(pages: list[str], name: str) -> Run:
    recipe = load_recipe(steps=[name])
    run_steps(recipe.placed_steps, recipe.batch_of_pages([Page("", "This compiles the kernels.")]))

    batch = recipe.batch_of_pages([Page("", text) for text in pages])
    started = time.process_time()
    run_steps(recipe.placed_steps, batch)
    seconds = time.process_time() - started
    reasons = [""] * len(pages)
    for drop in batch.log.drops.rows():
        reasons[drop["page"]] = batch.log.labels[drop["label"]].detail
    return Run(reasons, seconds)


def run_peer(pages: list[str], python: str) -> dict[str, Run]:
    runs = json.loads(subprocess.check_output([python, "-c", PEER], input=json.dumps(pages), text=True))
    return {name: Run(*run) for name, run in zip(STEPS, runs, strict=True)}


def disagreements(ours: Run, peer: Run) -> list[tuple[str, str]]:
    """Return the two reasons for each page that only one side drops."""
    pairs = zip(ours.reasons, peer.reasons, strict=True)
    return [
        (our_reason, its_reason) for our_reason, its_reason in pairs if bool(our_reason) != bool(its_reason)
    ]


def report(title: str, pages: list[str], python: str) -> None:
    mb = Texts.of(pages).bytes / 1e6
    print(f"{title}: {len(pages):,} pages, {mb:.1f} MB")
    if not pages:
        return
    for name, peer in run_peer(pages, python).items():
        ours = run_ours(pages, name)
        differing = disagreements(ours, peer)
        print(
            f"  {name}: {1 - len(differing) / len(pages):.2%} agree, "
            f"{sum(map(bool, ours.reasons)):,} dropped; "
            f"{mb / ours.seconds:.1f} MB/s, datatrove {mb / peer.seconds:.2f} MB/s, "
            f"ratio {peer.seconds / ours.seconds:.0f}"
        )
        for (our_reason, its_reason), count in Counter(differing).most_common():
            print(f"    {count} x c4forge: {our_reason or 'kept'}, datatrove: {its_reason or 'kept'}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="+", help="WET files")
    parser.add_argument("--python", required=True, help="a Python that has datatrove and spaCy")
    options = parser.parse_args()
    pages = read_texts(options.inputs)
    report("As read", pages, options.python)
    report("After the line rules", cleaned(pages), options.python)


if __name__ == "__main__":
    main()
