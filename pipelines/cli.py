"""The arguments of the `c4forge` command, and its exit statuses."""

import argparse
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from . import commands, package
from .audit import commands as audit
from .errors import BuildError, UsageError
from .runners.quiet import do_without_beams_connectors
from .terminal import say


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation could swallow a flag that is meant for Beam.
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


class _PrintVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        say(f"c4forge {package.version()}")
        parser.exit()


def _add_choice(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="a file, folder, glob, URL, crawl id or wet.paths.gz")
    add("--base-url", metavar="URL", help="where crawls lie (default: Common Crawl's web server)")
    add("--source", choices=("wet", "warc"), type=str.lower, default="wet", help="which files of a crawl")
    add("--max-files", type=int, metavar="N", help="take only the first N files by name")
    add("--sample", type=float, metavar="FRACTION", help="take this share of the files, always the same ones")


def _add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="change a recipe field"
    )


def _add_job(parser: argparse.ArgumentParser) -> None:
    _add_choice(parser)
    add = parser.add_argument
    add("--recipe", default="c4", help="one of `c4forge recipes`, or a TOML file (default: c4)")
    _add_settings(parser)
    add("--text-field", metavar="NAME", help="the column with the text, in JSON Lines and Parquet")
    add(
        "--runner",
        choices=("local", "spark", "dataflow"),
        type=_runner,
        default="local",
        help="where it runs",
    )
    add(
        "--workers",
        type=int,
        metavar="N",
        help="processes here (default: one a core), or machines on Dataflow",
    )


def _runner(name: str) -> str:
    """Takes Beam's names too, such as DataflowRunner."""
    return name.lower().removesuffix("runner")


def _add_build(parser: argparse.ArgumentParser) -> None:
    _add_job(parser)
    add = parser.add_argument
    add("-o", "--output", required=True, metavar="OUT", help="the corpus: a folder here, on S3, GCS or HDFS")
    add("--overwrite", action="store_true", help="replace a finished corpus, once the new one is complete")
    add("--allow-damaged", action="store_true", help="exit with 0, not 3, if inputs are damaged")
    add("--work", metavar="DIR", help="the folder for unfinished work (default: hidden in OUT)")
    add("--keep-work", action="store_true", help="keep it, so that a later build scans only new files")
    add(
        "--keep-rejected",
        type=float,
        default=0,
        metavar="FRACTION",
        help="write this share of dropped pages too",
    )
    add = parser.add_argument_group("with --runner spark").add_argument
    add("--master", metavar="URL", help="Spark's master (default: this machine)")
    add("--conf", action="append", default=[], metavar="KEY=VALUE", help="a Spark setting")
    add("--python", metavar="PATH", help="the executors' interpreter (default: this one's path)")
    add("--environment", metavar="FILE", help="a packed environment (.tar.gz) to ship to the executors")
    add("--jars", metavar="DIR", help="a folder with the jars of Beam's runner (default: fetched once)")
    add("--log", metavar="FILE", help="where Spark's log goes (default: kept only after a failure)")
    add = parser.add_argument_group("with --runner dataflow; other flags go to Beam").add_argument
    add("--config", metavar="FILE", help="job options, such as dataflow_configs/smoke.toml")
    add("--no-wait", action="store_true", help="return once the job is submitted")


def _add_audits(command: Callable[..., argparse.ArgumentParser]) -> None:
    def on_corpus(name: str, summary: str, prints_facts: bool = True) -> Callable[..., object]:
        add = command(name, summary, getattr(audit, name)).add_argument
        add("corpus", metavar="OUT", help="a finished corpus")
        if prints_facts:
            add("--json", action="store_true", help="print JSON")
        return add

    add = on_corpus("report", "write an HTML page on what the rules did", prints_facts=False)
    add("other", nargs="?", metavar="OTHER", help="a second corpus, shown beside the first")
    add("-o", "--output", default="report.html", metavar="FILE", help="default: report.html")
    on_corpus("explain", "tell what became of an input page")("url", metavar="URL")
    add = on_corpus("show", "print some documents")
    add("-n", "--count", type=int, default=3, help="how many (default: 3)")
    add("--split", choices=("train", "validation", "rejected"), default="train")
    add("--seed", type=int, default=0, help="another seed gives other documents")
    add = on_corpus("verify", "check a corpus against its manifest")
    add(
        "--deep",
        action="store_true",
        help="also check each document against the recipe, and URLs for repeats",
    )
    add = on_corpus("export", "write a corpus in the layout of allenai/c4", prints_facts=False)
    add("folder", metavar="DIR")
    add("--format", choices=("jsonl",), default="jsonl")

    trial = command("try", "show the rules' verdicts on a plain text", audit.try_text)
    trial.add_argument("file", nargs="?", default="-", metavar="FILE", help="default: standard input")
    trial.add_argument("--recipe", default="c4", help="a recipe's name or a TOML file")
    _add_settings(trial)
    trial.add_argument("--json", action="store_true", help="print JSON")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="c4forge", description="Builds C4 from Common Crawl.")
    parser.add_argument("--version", action=_PrintVersion, nargs=0, help="print the version and exit")
    choices = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, summary: str, run: Callable[..., int] | None = None) -> argparse.ArgumentParser:
        subparser = choices.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        subparser.set_defaults(run=run or getattr(commands, name))
        return subparser

    _add_build(command("build", "build a corpus, or resume a build"))

    plan = command("plan", "foresee a build's sizes, time and cost from a few files")
    _add_job(plan)
    plan.add_argument("--prices", metavar="FILE", help="a TOML file with your own prices")
    plan.add_argument("--json", action="store_true", help="print the figures as JSON")

    mirror = command("mirror", "copy a crawl to your own storage, or resume that")
    _add_choice(mirror)
    mirror.add_argument(
        "-o", "--output", required=True, metavar="DIR", help="a folder here, on S3, GCS or HDFS"
    )

    recipes = command("recipes", "list the recipes, or print one as TOML")
    recipes.add_argument("recipe", nargs="?", help="a recipe's name or a TOML file")
    _add_settings(recipes)
    recipes.add_argument("--bad-words", action="store_true", help="print its bad words, one a line")
    _add_audits(command)

    command("sample", "write a small sample crawl").add_argument("folder", metavar="DIR")
    return parser


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = make_parser()
    args, args_for_beam = parser.parse_known_args(argv)
    if args_for_beam and not (args.run is commands.build and args.runner == "dataflow"):
        parser.error(f"unrecognized arguments: {' '.join(args_for_beam)}")
    args.beam_flags = args_for_beam
    return args


def main(argv: Sequence[str] | None = None) -> int:
    """With no `argv`, this is the command itself, and the process is ours alone."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        args = parse_arguments(argv)
        if argv is None and getattr(args, "runner", None) != "dataflow":
            do_without_beams_connectors()
        status: int = args.run(args)
        sys.stdout.flush()
        return status
    except BuildError as error:
        say(f"c4forge: {error}", to=sys.stderr)
        return error.status
    except KeyboardInterrupt:
        say("c4forge: Stopped. Run the same command to resume.", to=sys.stderr)
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        say(f"c4forge: {error}", to=sys.stderr)
        return BuildError.status
