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
from typing import NamedTuple

import pyarrow.parquet as pq
from scaling import Crawl, write_crawl
from speed import measure
from warcio import ArchiveIterator

from c4forge.pipelines import Manifest
from c4forge.pipelines.recipes.names import named_recipe_files

REPOSITORY = Path(__file__).parents[1]
C4FORGE = [sys.executable, "-m", "c4forge.pipelines"]
T5 = [sys.executable, "-m", "c4forge.model"]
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


class Job(NamedTuple):
    title: str
    command: list[str]


def write_lists(inputs: list[str], folder: Path) -> dict[str, dict[str, str]]:
    """List one URL and one domain in 20, as the released configs do, and return the settings."""
    with open(inputs[0], "rb") as file:
        urls = [url for record in ArchiveIterator(file) if (url := record.rec_headers["WARC-Target-URI"])]
    domains = sorted({".".join(url.split("//")[-1].split("/")[0].split(".")[-2:]) for url in urls})
    (folder / "urls").write_text("\n".join(urls[::20]))
    (folder / "domains").write_text(json.dumps(dict.fromkeys(domains[::20], True)))
    return {
        "tfds-realnewslike": {"allow_domains": f"{folder}/domains"},
        "tfds-webtextlike": {"allow_urls": f"{folder}/urls"},
    }


def build_commands(name: str, changes: dict[str, str], inputs: list[str], out: str) -> dict[str, list[str]]:
    """Return a command for each interface through which the recipe can be built."""
    settings = [f"--set={key}={path}" for key, path in changes.items()]
    commands = {"Command": [*C4FORGE, "build", *inputs, "-o", out, "--recipe", name, *settings]}
    job = json.dumps([inputs, out, name, changes])
    for interface, program in PROGRAMS.items():
        commands[interface] = [sys.executable, "-W", "ignore", "-c", START + program, job]
    return commands


def time_original(python: str, config: str, inputs: list[str], folder: Path) -> float:
    """Return the seconds that TensorFlow Datasets takes for one of its configs."""
    script = ["env", f"PYTHONPATH={folder}/path", python, f"{REPOSITORY}/tests/tfds_family.py"]
    options = ["--output", os.devnull, "--domains", f"{folder}/domains", "--urls", f"{folder}/urls"]
    return measure([*script, config, *inputs, *options]).seconds


def time_recipes(args: argparse.Namespace, sizes: dict[str, list[str]], folder: Path) -> None:
    lists = write_lists(args.inputs, folder)
    # The original gets the CLD3 of this environment.
    (folder / "path").mkdir()
    (folder / "path/gcld3").symlink_to(Path(importlib.util.find_spec("gcld3").origin).parent)
    print("| Recipe | Command, s | Python, s | PTransform on one core, s | MB/s | TFDS MB/s | Ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    megabytes = {}
    for name in args.recipes:
        # For each interface, the seconds for the small input and for the large one.
        times: dict[str, list[float]] = {}
        for size, inputs in sizes.items():
            out = f"{folder}/{size}/{name}"
            for interface, command in build_commands(name, lists.get(name, {}), inputs, out).items():
                times.setdefault(interface, []).append(measure(command).seconds)
            megabytes[size] = sum(file.inflated_bytes for file in Manifest.read(out).inputs) / 1e6
        rate = megabytes["large"] / times["Command"][-1]
        comparison = " | "
        if args.tfds_python and name in ORIGINALS:
            seconds = time_original(args.tfds_python, ORIGINALS[name], sizes["small"], folder)
            their_rate = megabytes["small"] / seconds
            comparison = f"{their_rate:.1f} | {rate / their_rate:.0f}"
        cells = " | ".join(f"{small:.1f}, {large:.1f}" for small, large in times.values())
        print(f"| `{name}` | {cells} | {rate:,.0f} | {comparison} |", flush=True)
    print(f"\nThe inputs have {megabytes['small']:,.0f} and {megabytes['large']:,.0f} MB.\n")


def other_jobs(inputs: list[str], warc: list[str], folder: Path, model: str) -> Iterator[Job]:
    """Build a corpus, and yield the commands to time on it. Some read what an earlier one wrote."""
    corpus = f"{folder}/corpus"
    build = [*C4FORGE, "build"]
    other_output = ["-o", f"{folder}/again", "--overwrite"]
    measure([*build, *inputs, "-o", corpus, "--keep-work"])
    documents = pq.read_table(f"{corpus}/train", columns=["url", "text"])
    yield Job("`--help`", [*C4FORGE, "--help"])
    yield Job("Resuming with every pass staged", [*build, *inputs, "-o", corpus, "--overwrite"])
    yield Job("`plan`", [*C4FORGE, "plan", *inputs])
    yield Job("`report`", [*C4FORGE, "report", corpus, "-o", f"{folder}/report.html"])
    yield Job("`explain`", [*C4FORGE, "explain", corpus, documents["url"][-1].as_py()])
    yield Job("`verify`", [*C4FORGE, "verify", corpus])
    yield Job("`verify --deep`", [*C4FORGE, "verify", corpus, "--deep"])
    yield Job("`export`", [*C4FORGE, "export", corpus, f"{folder}/json"])
    yield Job("`build` from that JSON Lines", [*build, f"{folder}/json", *other_output])
    yield Job("`build` from that Parquet", [*build, corpus, *other_output])
    if warc:
        yield Job("`build` from WARC", [*build, *warc, *other_output])
    if model:
        prompts = 4 if folder.name == "small" else 40
        yield from model_jobs(model, corpus, documents["text"][: 10 * prompts].to_pylist(), prompts, folder)


def model_jobs(model: str, corpus: str, texts: list[str], prompts: int, folder: Path) -> Iterator[Job]:
    yield Job("`c4forge-t5 --help`", [*T5, "--help"])
    loader = [sys.executable, f"{REPOSITORY}/benchmarks/train.py", "--rounds=0", f"--corpus={corpus}"]
    yield Job("The loader, up to 30 M tokens", loader)

    lines = [" ".join(text.split()[:20]).replace('"', "") for text in texts]
    summaries = [f"summarize: {line}" for line in lines[:prompts]]
    yield Job("`generate`, 4 and 40 prompts", [*T5, "generate", model, *summaries])
    task = folder / "task.tsv"
    task.write_text("sentence\tlabel\n" + "".join(f"{line}\t1\n" for line in lines), "utf-8")
    yield Job("`evaluate`, 40 and 400 examples", [*T5, "evaluate", model, "--task=sst2", f"--data={task}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="*", help="gzipped WET files: the large input")
    parser.add_argument("--small", nargs="+", help="the small input, on which the original runs too")
    parser.add_argument("--warc", nargs="+", default=[], help="WARC files; the first is the small input")
    parser.add_argument("--tfds-python", help="a Python that has tensorflow-datasets, nltk and langdetect")
    parser.add_argument("--recipes", nargs="*", default=list(named_recipe_files()))
    parser.add_argument("--model", default="google-t5/t5-small", help="an empty name leaves its rows out")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if not args.inputs:
            write_crawl(folder / "crawl", Crawl(10, 10_000, True))
            args.inputs = sorted(map(str, (folder / "crawl").iterdir()))
        sizes = {"small": args.small or args.inputs[:1], "large": args.inputs}
        if args.recipes:
            time_recipes(args, sizes, folder)
        print("| | Small, s | Large, s |\n|---|--:|--:|")
        small = other_jobs(sizes["small"], args.warc[:1], folder / "small", args.model)
        large = other_jobs(sizes["large"], args.warc, folder / "large", args.model)
        for small_job, large_job in zip(small, large, strict=True):
            cells = " | ".join(f"{measure(job.command).seconds:.2f}" for job in (small_job, large_job))
            print(f"| {small_job.title} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
