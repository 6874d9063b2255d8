"""Times every recipe and command on a small and a large input, through each interface that has it.

Each time is that of a whole process, taken once. The small input is the first file, unless you name it.
Without inputs, a made-up crawl stands in, which shows growth and says little about rates.
"""

import argparse
import importlib.util
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow.parquet as pq
from scaling import write_crawl
from speed import measure
from warcio import ArchiveIterator

from c4forge.pipelines import Manifest
from c4forge.pipelines.recipe import RECIPES

C4FORGE, T5 = ([sys.executable, "-m", f"c4forge.{half}"] for half in ("pipelines", "model"))
START = "import json, sys, c4forge.pipelines as c4\ninputs, out, name, changes = json.loads(sys.argv[1])\n"
PROGRAMS = {
    "Python": "c4.build_corpus(inputs, out, c4.load_recipe(name, **changes), overwrite=True)",
    "PTransform": "import apache_beam as beam\nwith beam.Pipeline('FnApiRunner') as pipeline:\n"
    " pipeline | beam.Create(inputs) | c4.BuildCorpus(out, c4.load_recipe(name, **changes), overwrite=True)",
}
ORIGINALS = {
    "tfds-en": "en",
    "tfds-en-noblocklist": "en.noblocklist",
    "tfds-en-noclean": "en.noclean",
    "tfds-realnewslike": "realnewslike",
    "tfds-webtextlike": "webtextlike",
    "tfds-multilingual": "multilingual",
}
Job = tuple[str, list[str]]


def write_lists(inputs: list[str], folder: Path) -> dict[str, dict[str, str]]:
    """One URL in 20, and one domain in 20, of the first file: about the shares of the released configs."""
    with open(inputs[0], "rb") as file:
        urls = [url for record in ArchiveIterator(file) if (url := record.rec_headers["WARC-Target-URI"])]
    domains = sorted({".".join(url.split("//")[-1].split("/")[0].split(".")[-2:]) for url in urls})
    (folder / "urls").write_text("\n".join(urls[::20]))
    (folder / "domains").write_text(json.dumps(dict.fromkeys(domains[::20], True)))
    return {
        "tfds-realnewslike": {"allow_domains": f"{folder}/domains"},
        "tfds-webtextlike": {"allow_urls": f"{folder}/urls"},
    }


def time_recipes(args: argparse.Namespace, sizes: dict[str, list[str]], folder: Path) -> None:
    lists, large = write_lists(args.inputs, folder), list(sizes)[-1]
    # The original gets the CLD3 of this environment.
    (folder / "path").mkdir()
    (folder / "path/gcld3").symlink_to(Path(importlib.util.find_spec("gcld3").origin).parent)
    original = [
        "env",
        f"PYTHONPATH={folder}/path",
        args.tfds_python,
        f"{Path(__file__).parents[1]}/tests/tfds_family.py",
    ]
    print("| Recipe | Command, s | Python, s | PTransform on one core, s | MB/s | TFDS MB/s | Ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in args.recipes:
        changes, times, megabytes = lists.get(name, {}), {}, {}
        for size, inputs in sizes.items():
            out, settings = (
                f"{folder}/{size}/{name}",
                [f"--set={key}={path}" for key, path in changes.items()],
            )
            commands = {"Command": [*C4FORGE, "build", *inputs, "-o", out, "--recipe", name, *settings]}
            for interface, program in PROGRAMS.items():
                job = json.dumps([inputs, out, name, changes])
                commands[interface] = [sys.executable, "-W", "ignore", "-c", START + program, job]
            for interface, command in commands.items():
                times.setdefault(interface, []).append(measure(command).seconds)
            megabytes[size] = sum(file.inflated_bytes for file in Manifest.read(out).inputs) / 1e6
        rate, peer = megabytes[large] / times["Command"][-1], " | "
        if args.tfds_python and name in ORIGINALS:
            options = ["--output", os.devnull, "--domains", f"{folder}/domains", "--urls", f"{folder}/urls"]
            theirs = (
                megabytes["small"] / measure([*original, ORIGINALS[name], *sizes["small"], *options]).seconds
            )
            peer = f"{theirs:.1f} | {rate / theirs:.0f}"
        cells = " | ".join(", ".join(f"{seconds:.1f}" for seconds in pair) for pair in times.values())
        print(f"| `{name}` | {cells} | {rate:,.0f} | {peer} |", flush=True)
    print(f"\nThe inputs have {megabytes['small']:,.0f} and {megabytes[large]:,.0f} MB.\n")


def other_jobs(inputs: list[str], warc: list[str], folder: Path, model: str) -> Iterator[Job]:
    corpus, again = f"{folder}/corpus", ["-o", f"{folder}/again", "--overwrite"]
    measure([*C4FORGE, "build", *inputs, "-o", corpus, "--keep-work"])
    documents = pq.read_table(f"{corpus}/train", columns=["url", "text"])
    yield "`--help`", [*C4FORGE, "--help"]
    yield "Resuming with every file scanned", [*C4FORGE, "build", *inputs, "-o", corpus, "--overwrite"]
    yield "`plan`", [*C4FORGE, "plan", *inputs]
    yield "`report`", [*C4FORGE, "report", corpus, "-o", f"{folder}/report.html"]
    yield "`explain`", [*C4FORGE, "explain", corpus, documents["url"][-1].as_py()]
    yield "`verify`", [*C4FORGE, "verify", corpus]
    yield "`verify --deep`", [*C4FORGE, "verify", corpus, "--deep"]
    yield "`export`", [*C4FORGE, "export", corpus, f"{folder}/json"]
    yield "`build` from that JSON Lines", [*C4FORGE, "build", f"{folder}/json", *again]
    yield "`build` from that Parquet", [*C4FORGE, "build", corpus, *again]
    if warc:
        yield "`build` from WARC", [*C4FORGE, "build", *warc, *again]
    if model:
        yield "`c4forge-t5 --help`", [*T5, "--help"]
        yield (
            "The loader, up to 30 M tokens",
            [sys.executable, f"{Path(__file__).parent}/train.py", "--rounds=0", f"--corpus={corpus}"],
        )
        count = 4 if folder.name == "small" else 40
        lines = [
            " ".join(text.split()[:20]).replace('"', "")
            for text in documents["text"][: 10 * count].to_pylist()
        ]
        (folder / "task.tsv").write_text(
            "sentence\tlabel\n" + "".join(f"{line}\t1\n" for line in lines), "utf-8"
        )
        yield (
            "`generate`, 4 and 40 prompts",
            [*T5, "generate", model, *(f"summarize: {x}" for x in lines[:count])],
        )
        yield (
            "`evaluate`, 40 and 400 examples",
            [*T5, "evaluate", model, "--task=sst2", f"--data={folder}/task.tsv"],
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="*", help="gzipped WET files: the large input")
    parser.add_argument("--small", nargs="+", help="the small input, on which the original runs too")
    parser.add_argument("--warc", nargs="+", default=[], help="WARC files; the first is the small input")
    parser.add_argument("--tfds-python", help="a Python that has tensorflow-datasets, nltk and langdetect")
    parser.add_argument("--recipes", nargs="*", default=list(RECIPES))
    parser.add_argument("--model", default="google-t5/t5-small", help="an empty name leaves its rows out")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if not args.inputs:
            write_crawl(folder / "crawl", 10, 10_000, True)
            args.inputs = sorted(map(str, (folder / "crawl").iterdir()))
        sizes = {"small": args.small or args.inputs[:1], "large": args.inputs}
        if args.recipes:
            time_recipes(args, sizes, folder)
        print("| | Small, s | Large, s |\n|---|--:|--:|")
        small = other_jobs(sizes["small"], args.warc[:1], folder / "small", args.model)
        large = other_jobs(sizes["large"], args.warc, folder / "large", args.model)
        for (title, one), (_, other) in zip(small, large, strict=True):
            print(f"| {title} | {measure(one).seconds:.2f} | {measure(other).seconds:.2f} |", flush=True)


if __name__ == "__main__":
    main()
