"""Scores each way of extracting text against the labelled main text of some pages.

Both texts are taken as bags of runs of four words. Precision and recall are averaged over the pages, and F1
is their harmonic mean. A page that is dropped counts as empty.
"""

import argparse
import json
import re
import statistics
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from warc import EXTRACTORS

from c4forge.pipelines import load_recipe
from c4forge.pipelines.inputs.reader import read_records
from c4forge.pipelines.inputs.records import ReadLog
from c4forge.pipelines.inputs.source import Source
from c4forge.pipelines.steps.core.page_log import PageLog
from c4forge.pipelines.steps.core.run import run_steps


class Score(NamedTuple):
    precision: float
    recall: float

    @property
    def f1(self) -> float:
        return statistics.harmonic_mean(self)


def extract(warc: Path, extractor: str) -> dict[str, str]:
    """Return the text of each URL."""
    recipe = load_recipe([{"step": "extractor", **EXTRACTORS[extractor]}])
    texts = {}
    for records in read_records(Source(str(warc), warc.name), recipe.options, ReadLog()):
        pages = run_steps(recipe.placed_steps, recipe.batch_of_records(records, 0, PageLog()).usable_pages)
        texts |= dict(zip(pages.urls, pages.text.strings(), strict=True))
    return texts


def runs_of_words(text: str) -> Counter[tuple[str, ...]]:
    words = re.findall(r"\w+", text)
    return Counter(tuple(words[i : i + 4]) for i in range(len(words) - 3))


def score(warc: Path, labels: Path, extractor: str) -> Score:
    texts = extract(warc, extractor)
    precisions = []
    recalls = []
    for url, label in json.loads(labels.read_bytes()).items():
        found = runs_of_words(texts.get(url, ""))
        wanted = runs_of_words(label)
        shared = (found & wanted).total()
        precisions.append(shared / max(1, found.total()))
        recalls.append(shared / max(1, wanted.total()))
    return Score(statistics.mean(precisions), statistics.mean(recalls))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("warc", type=Path)
    parser.add_argument("labels", type=Path, help="a JSON object with the main text of each URL")
    args = parser.parse_args()
    print("| | Precision | Recall | F1 |\n|---|--:|--:|--:|")
    for extractor in EXTRACTORS:
        found = score(args.warc, args.labels, extractor)
        print(f"| {extractor} | {found.precision:.3f} | {found.recall:.3f} | {found.f1:.3f} |")


if __name__ == "__main__":
    main()
