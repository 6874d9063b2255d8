"""What each subcommand does. Each imports what it needs, so that `--help` is quick."""

import argparse
import dataclasses
import json
import sys
import time
from pathlib import Path
from typing import Any

from .corpus.manifest import Manifest
from .errors import DamageError, UsageError
from .recipe import SUMMARIES, Recipe
from .recipe_files import as_toml, load_recipe, parse_settings
from .storage import absolute, lies_in, scheme_of
from .terminal import print_damage, print_outcome, say

_RUNNER_OPTIONS = {
    "spark": ("master", "conf", "python", "environment", "jars", "log"),
    "dataflow": ("config", "no_wait"),
}


def build(args: argparse.Namespace) -> int:
    for runner, names in _RUNNER_OPTIONS.items():
        if args.runner != runner and (given := [name for name in names if getattr(args, name)]):
            raise UsageError(f"--{given[0].replace('_', '-')} goes with --runner {runner}.")
    started = time.monotonic()
    manifest = _build_on_dataflow(args) if args.runner == "dataflow" else _build_here_or_on_spark(args)
    if not manifest:
        return 0
    print_outcome(manifest, args.output, time.monotonic() - started)
    if manifest.damaged_inputs:
        is_work_in_output = not args.work or lies_in(absolute(args.work), absolute(args.output))
        has_scans = not (_recipe(args).masks and is_work_in_output)
        print_damage(manifest, args.allow_damaged, not scheme_of(args.output), has_scans)
    return DamageError.status if manifest.damaged_inputs and not args.allow_damaged else 0


def _build_here_or_on_spark(args: argparse.Namespace) -> Manifest:
    from .api import build_corpus
    from .runners.spark import Spark

    if not all("=" in setting for setting in args.conf):
        raise UsageError("--conf takes KEY=VALUE.")
    conf = dict(setting.split("=", 1) for setting in args.conf)
    spark = Spark(args.master, conf, args.python, args.environment, args.jars, args.log)
    return build_corpus(
        args.inputs,
        args.output,
        _recipe(args),
        **_choice(args),
        runner=spark if args.runner == "spark" else None,
        workers=args.workers,
        work=args.work,
        overwrite=args.overwrite,
        keep_work=args.keep_work,
        keep_rejected=args.keep_rejected,
        allow_damaged=True,
        progress=True,
    )


def _build_on_dataflow(args: argparse.Namespace) -> Manifest | None:
    from .runners.dataflow import submit_to_dataflow

    if args.overwrite:
        raise UsageError("--overwrite is for local disks. Build into a new folder.")
    job = submit_to_dataflow(
        args.inputs,
        args.output,
        _recipe(args),
        **_choice(args),
        config=args.config,
        beam_flags=[
            *args.beam_flags,
            *([] if args.workers is None else [f"--max_num_workers={args.workers}"]),
        ],
        work=args.work,
        keep_work=args.keep_work,
        keep_rejected=args.keep_rejected,
        tell=lambda news: say(news, to=sys.stderr),
    )
    if not job.url:
        say(f"The graph is valid and takes {job.graph_bytes:,} bytes. No job was started.")
        return None
    say(
        f"Submitted: {job.url}",
        "The job finishes by itself. Ctrl-C only stops waiting; cancel it at that address.",
    )
    sys.stdout.flush()
    try:
        return None if args.no_wait else job.wait()
    except KeyboardInterrupt:
        say("The job is still running.")
        return None


def plan(args: argparse.Namespace) -> int:
    from .plan import plan_build
    from .plan_table import print_plan

    options = {"runner": args.runner, "workers": args.workers, "prices": args.prices}
    foreseen = plan_build(args.inputs, _recipe(args), **_choice(args), **options)
    if args.json:
        print(json.dumps(dataclasses.asdict(foreseen), indent=1))
    else:
        print_plan(foreseen)
    return 0


def mirror(args: argparse.Namespace) -> int:
    from .mirror import mirror_crawl

    copied, kept = mirror_crawl(args.inputs, args.output, **_choice(args), progress=True)
    say(
        f"Copied {copied:,} files; {kept:,} were there already. Build from them with --base-url {args.output}"
    )
    return 0


def recipes(args: argparse.Namespace) -> int:
    if args.bad_words:
        sys.stdout.buffer.write("".join(f"{word}\n" for word in _recipe(args).bad_word_list()).encode())
    elif args.recipe or args.set:
        # TOML is UTF-8, whatever the locale.
        sys.stdout.buffer.write(as_toml(_recipe(args)).encode())
    else:
        say(*(f"{name:<20} {summary}" for name, summary in SUMMARIES.items()))
    return 0


def sample(args: argparse.Namespace) -> int:
    from .sample import write_sample

    say(*map(str, write_sample(Path(args.folder))))
    return 0


def _recipe(args: argparse.Namespace) -> Recipe:
    column = {"text_field": args.text_field} if getattr(args, "text_field", None) else {}
    return load_recipe(args.recipe or "c4", **parse_settings(args.set) | column)


def _choice(args: argparse.Namespace) -> dict[str, Any]:
    return {
        "base_url": args.base_url,
        "max_files": args.max_files,
        "sample": args.sample,
        "source": args.source,
    }
