"""Compares the recipe fineweb with datatrove's filters on your own WET files.

    parity   every page's outcome, text and drop reason; exits 1 if any differ
    speed    MB of uncompressed input per second of wall time, whole process, with and without MinHash

MinHash and masking are c4forge's own, so parity leaves them out, and speed leaves out masking.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq
from speed import inflated_mb, time_build, time_peer

from c4forge.pipelines import Recipe, load_recipe
from c4forge.pipelines.audit.corpus import OpenCorpus
from c4forge.pipelines.build.in_process import build_in_process
from c4forge.pipelines.build.job import Job
from c4forge.pipelines.corpus.url_index import Place
from c4forge.pipelines.inputs.inputs import Inputs

PEER = Path(__file__).with_name("fineweb_peer.py")
STEP_OF_FILTER = {
    "URLFilter": "url_filter",
    "LanguageFilter": "fasttext_language",
    "GopherRepetitionFilter": "gopher_repetition",
    "GopherQualityFilter": "gopher_quality",
    "C4QualityFilter": "clean_lines",
    "FineWebQualityFilter": "fineweb_quality",
}
# c4forge's names for datatrove's reasons. Those of URLFilter are the same, and LanguageFilter gives none.
OUR_REASONS = {
    "": "wrong_language",
    "empty": "no_text",
    "dup_para_frac": "repeated_paragraphs",
    "dup_para_char_frac": "repeated_paragraph_chars",
    "dup_line_frac": "repeated_lines",
    "dup_line_char_frac": "repeated_line_chars",
    **{f"top_{n}_gram": f"dominant_{n}_gram" for n in range(2, 5)},
    **{f"duplicated_{n}_n_grams": f"repeated_{n}_grams" for n in range(5, 11)},
    "gopher_short_doc": "too_few_words",
    "gopher_long_doc": "too_many_words",
    "gopher_below_avg_threshold": "words_too_short",
    "gopher_above_avg_threshold": "words_too_long",
    "gopher_too_many_hashes": "too_many_hashes",
    "gopher_too_many_ellipsis": "too_many_ellipses",
    "gopher_too_many_bullets": "too_many_bullet_lines",
    "gopher_too_many_end_ellipsis": "too_many_ellipsis_lines",
    "gopher_below_alpha_threshold": "too_few_alphabetic_words",
    "gopher_enough_stop_words": "too_few_stop_words",
    "lorem_ipsum": "placeholder",
    "curly_bracket": "code",
    "line_punct_ratio": "too_few_punctuated_lines",
    "short_line_ratio": "too_many_short_lines",
    "char_dup_ratio": "duplicate_line_chars",
    "list_ratio": "like_a_list",
}
# These steps have one drop reason, and give the rule as its detail.
STEPS_WITH_RULES = ("gopher_repetition", "gopher_quality", "fineweb_quality")


class Outcome(NamedTuple):
    # A page has either a step and a reason, or a text.
    step: str = ""
    reason: str = ""
    text: str = ""

    def __str__(self) -> str:
        return f"{self.step}: {self.reason}" if self.step else f"kept, {len(self.text):,} characters"


class Compared(NamedTuple):
    url: str
    ours: Outcome
    peers: Outcome


def changes_for(model: str, minhash: bool) -> dict[str, object]:
    """Return the changes to the recipe that leave what the peer does."""
    changes = {"fasttext_language.model": os.path.abspath(model), "mask_emails": False, "mask_ips": False}
    return changes if minhash else changes | {"near_duplicates": False}


def our_outcomes(path: str, recipe: Recipe) -> Iterator[Outcome]:
    """Build a corpus from one file, and yield what became of each page."""
    with tempfile.TemporaryDirectory() as folder:
        build_in_process(Job.of(folder, recipe), Inputs.of([path]).find_sources())
        corpus = OpenCorpus(folder)
        shards = sorted(Path(folder).glob("train/*.parquet"))
        texts = (text for shard in shards for text in pq.read_table(shard)["text"].to_pylist())
        places = [Place(0, page) for page in range(corpus.manifest.steps[0].pages_in)]
        for outcome in corpus.index.outcomes(places):
            if outcome.step is None:
                yield Outcome(text=next(texts))
            else:
                step = corpus.manifest.steps[outcome.step].name
                yield Outcome(step, outcome.detail if step in STEPS_WITH_RULES else outcome.reason)


def run_peer(inputs: list[str], python: str, model: str, script: str | None) -> str:
    options = ["--model", model, *(["--script", script] if script else [])]
    return subprocess.check_output([python, PEER, *inputs, *options], text=True)


def peer_outcome(row: dict[str, str]) -> Outcome:
    if "text" in row:
        return Outcome(text=row["text"])
    return Outcome(STEP_OF_FILTER[row["filter"]], OUR_REASONS.get(row["reason"], row["reason"]))


def compare(inputs: list[str], recipe: Recipe, peer_output: str) -> Iterator[Compared]:
    rows = [json.loads(line) for line in peer_output.splitlines()]
    for path in inputs:
        rows_of_file = [row for row in rows if row["input"] == path]
        for row, ours in zip(rows_of_file, our_outcomes(path, recipe), strict=True):
            # datatrove's reader passes over a blank page, which c4forge may drop for any reason.
            is_blank = row.get("filter") == "reader"
            peers = Outcome("reader", "blank") if is_blank else peer_outcome(row)
            yield Compared(row["url"], peers if is_blank and ours.step else ours, peers)


def report_parity(args: argparse.Namespace) -> int:
    if args.cache and args.cache.exists():
        peer_output = args.cache.read_text()
    else:
        peer_output = run_peer(args.inputs, args.python, args.model, args.script)
        if args.cache:
            args.cache.write_text(peer_output)
    recipe = load_recipe("fineweb", **changes_for(args.model, minhash=False))
    pages = list(compare(args.inputs, recipe, peer_output))

    in_all = Counter(page.peers[:2] for page in pages)
    same = Counter(page.peers[:2] for page in pages if page.ours == page.peers)
    print("| datatrove's outcome | Pages | The same in c4forge |\n|---|--:|--:|")
    for (step, reason), count in in_all.most_common():
        print(f"| {f'{step}: {reason}' if step else 'kept'} | {count:,} | {same[step, reason]:,} |")
    print(f"\n{same.total():,} of {len(pages):,} pages have the same outcome, text and reason.")
    for page in pages:
        if page.ours != page.peers:
            print(f"{page.url!a}\n  c4forge:   {page.ours}\n  datatrove: {page.peers}")
    return int(same != in_all)


def report_speed(args: argparse.Namespace) -> int:
    peer_inputs = args.peer_inputs or args.inputs
    peer_mb = sum(map(inflated_mb, peer_inputs))
    print("| | c4forge, MB/s | Each round | datatrove, MB/s | Ratio |\n|---|--:|--:|--:|--:|")
    for minhash in False, True:
        with tempfile.NamedTemporaryFile("w", suffix=".toml") as recipe:
            changes = {"base": "fineweb"} | changes_for(args.model, minhash)
            recipe.writelines(f"{key} = {json.dumps(value)}\n" for key, value in changes.items())
            recipe.flush()
            # The first build fills the caches, and is not counted.
            _, *builds = (time_build(args.inputs, recipe.name, args.workers) for _ in range(1 + args.rounds))
        rates = [megabytes / run.seconds for megabytes, run in builds]
        rate = statistics.median(rates)

        options = f"--output {{output}} --workers {args.workers}" + (" --minhash" if minhash else "")
        command = f"{shlex.join([args.python, args.script])} {{inputs}} {options}"
        peer_rate = peer_mb / time_peer(command, peer_inputs)
        title = "Filters and MinHash" if minhash else "Filters"
        each = ", ".join(f"{one:.0f}" for one in rates)
        print(f"| {title} | {rate:.0f} | {each} | {peer_rate:.2f} | {rate / peer_rate:.0f} |", flush=True)
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    jobs = {"parity": report_parity, "speed": report_speed}
    parser.add_argument("job", choices=jobs)
    parser.add_argument("inputs", nargs="+", help="gzipped WET files")
    parser.add_argument("--python", required=True, help="a Python that has datatrove, spaCy and fastText")
    parser.add_argument("--model", required=True, help="the fastText model, such as lid.176.ftz")
    parser.add_argument(
        "--script",
        help="a script that runs datatrove with the same model, given inputs, --output, --workers and "
        "--minhash. speed times it, and parity takes the filters from its `stages`.",
    )
    parser.add_argument("--cache", type=Path, help="for parity: a file that keeps the peer's outcomes")
    parser.add_argument(
        "--peer-inputs", nargs="+", help="for speed: fewer files, at least one for each worker"
    )
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3, help="for speed: of c4forge; the peer runs once")
    args = parser.parse_args()
    if args.job == "speed" and not args.script:
        parser.error("speed needs --script")
    return jobs[args.job](args)


if __name__ == "__main__":
    sys.exit(main())
