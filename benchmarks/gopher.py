"""Compares the Gopher rules with datatrove's on your own WET files: their verdicts, and their rates.

A rate is MB of text per second of CPU time on one core, after imports and compilation.
"""

import argparse
import json
import subprocess
import time
from collections import Counter
from typing import NamedTuple

from warcio import ArchiveIterator

from c4forge.pipelines import load_recipe
from c4forge.pipelines.rules.flaws import Flaw
from c4forge.pipelines.rules.gopher import judge_gopher
from c4forge.pipelines.rules.lines import clean_pages
from c4forge.pipelines.text.texts import Texts

FILTERS = ("quality", "repetition")
# Runs in datatrove's environment, which need not have c4forge.
PEER = """
import json, sys, time
from datatrove.data import Document
from datatrove.pipeline.filters import GopherQualityFilter, GopherRepetitionFilter

documents, runs = [Document(text, "") for text in json.load(sys.stdin)], []
for rules in GopherQualityFilter(), GopherRepetitionFilter():
    rules.filter(Document("This loads the tokenizer.", ""))
    started = time.process_time()
    verdicts = [rules.filter(document) for document in documents]
    seconds = time.process_time() - started
    runs.append([["" if verdict is True else verdict[1] for verdict in verdicts], seconds])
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
    return [text for text in clean_pages(Texts.of(pages), load_recipe("c4")).texts.strings() if text]


def run_ours(pages: list[str], name: str) -> Run:
    texts, switches = Texts.of(pages), {each: each == name for each in FILTERS}
    judge_gopher(Texts.of(["This compiles the kernel."]), **switches)
    started = time.process_time()
    flaws = judge_gopher(texts, **switches)
    seconds = time.process_time() - started
    return Run([Flaw(flaw).name.lower() if flaw else "" for flaw in flaws], seconds)


def run_peer(pages: list[str], python: str) -> dict[str, Run]:
    runs = json.loads(subprocess.check_output([python, "-c", PEER], input=json.dumps(pages), text=True))
    return {name: Run(*run) for name, run in zip(FILTERS, runs, strict=True)}


def disagreements(ours: Run, peer: Run) -> list[tuple[str, str]]:
    """The two reasons for each page that only one side drops."""
    return [pair for pair in zip(ours.reasons, peer.reasons, strict=True) if bool(pair[0]) != bool(pair[1])]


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
