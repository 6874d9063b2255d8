"""c4forge train-classifier"""

import argparse
from typing import TYPE_CHECKING

from . import arguments
from .terminal import print_json, say

if TYPE_CHECKING:
    from ..training.train import TrainedClassifier

SUMMARY = "train a fastText model that tells good pages from bad ones"

# With fewer held-out pages on a side, chance moves the figures by ten points or more.
_ENOUGH_HELD_OUT = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    for flag, about in (
        ("--good", "pages of the kind to keep: any inputs of `build`"),
        ("--bad", "pages of the kind to drop, such as a sample of the crawl"),
    ):
        add(flag, required=True, nargs="+", action="extend", metavar="INPUT", help=about)
    add("-o", "--output", required=True, metavar="FILE", help="the model, such as quality.bin")
    add("--overwrite", action="store_true", help="replace that file, once the new model is complete")
    add("--max-pages", type=int, default=100_000, metavar="N", help="from each side (default: 100000)")
    add("--seed", type=int, default=0, metavar="N", help="decides the sample and the training (default: 0)")
    add("--epochs", type=int, metavar="N", help="passes over the pages (default: more for fewer pages)")
    add("--threads", type=int, default=1, metavar="N", help="with more than 1, each run gives another model")
    add("--text-field", default="text", metavar="NAME", help="the tables' column with the text")
    arguments.add_input_options(parser)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from ..training.train import train_classifier

    trained = train_classifier(
        args.good,
        args.bad,
        args.output,
        max_pages=args.max_pages,
        seed=args.seed,
        epochs=args.epochs,
        threads=args.threads,
        text_field=args.text_field,
        **arguments.input_options(args),
        overwrite=args.overwrite,
        progress=True,
    )
    if args.json:
        print_json(trained)
    else:
        _print_figures(trained)
        say("", f"Wrote {args.output} ({trained.bytes / 1e6:,.2f} MB).")
    return 0


def _print_figures(trained: TrainedClassifier) -> None:
    say(f"{'Pages':<5} {'Read':>12} {'Trained on':>11} {'Held out':>9}")
    for label, side in (("good", trained.good), ("bad", trained.bad)):
        say(f"{label:<5} {side.read:>12,} {side.trained_on:>11,} {side.held_out:>9,}")
    say("", f"Held-out AUC: {trained.auc:.3f}", "", "Threshold  Precision  Recall  Bad pages kept")
    for row in trained.thresholds:
        precision = "-" if row.precision is None else f"{row.precision:.1%}"
        say(f"{row.threshold:>9} {precision:>10} {row.recall:>7.1%} {row.bad_kept:>15.1%}")
    if min(trained.good.held_out, trained.bad.held_out) < _ENOUGH_HELD_OUT:
        say("", "With so few held-out pages, these figures are rough.")
