"""The `c4forge` command. Each subcommand imports what it needs, so that `--help` is quick."""

import argparse
import os
import signal
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from . import package
from .errors import BuildError, DamageError, UsageError
from .recipe import SUMMARIES
from .recipe_files import as_toml, load_recipe, parse_settings
from .terminal import print_damage, print_outcome, say


def build(args: argparse.Namespace) -> int:
    from .api import build_corpus

    started = time.monotonic()
    manifest = build_corpus(
        args.inputs,
        args.output,
        load_recipe(args.recipe, **parse_settings(args.set)),
        workers=args.workers,
        work=args.work,
        overwrite=args.overwrite,
        keep_work=args.keep_work,
        allow_damaged=True,
        progress=True,
    )
    print_outcome(manifest, args.output, time.monotonic() - started)
    if manifest.damaged_inputs:
        print_damage(manifest, args.allow_damaged)
    return DamageError.status if manifest.damaged_inputs and not args.allow_damaged else 0


def recipes(args: argparse.Namespace) -> int:
    if args.recipe or args.set:
        # TOML is UTF-8, whatever the locale.
        sys.stdout.buffer.write(
            as_toml(load_recipe(args.recipe or "c4", **parse_settings(args.set))).encode()
        )
    else:
        say(*(f"{name:<10} {summary}" for name, summary in SUMMARIES.items()))
    return 0


def sample(args: argparse.Namespace) -> int:
    from .sample import write_sample

    say(*map(str, write_sample(Path(args.folder))))
    return 0


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


class _PrintVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        say(f"c4forge {package.version()}")
        parser.exit()


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="c4forge", description="Builds C4 from Common Crawl's WET files.")
    parser.add_argument("--version", action=_PrintVersion, nargs=0, help="print the version and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    settings = _Parser(add_help=False)
    settings.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="change a recipe field"
    )

    command = commands.add_parser("build", parents=[settings], help="build a corpus, or resume a build")
    command.set_defaults(run=build)
    add = command.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="a WET file, a folder or a glob")
    add("-o", "--output", required=True, metavar="OUT", help="the folder for the corpus")
    add("--recipe", default="c4", help=f"{', '.join(SUMMARIES)} or a TOML file (default: c4)")
    add("--workers", type=int, metavar="N", help="processes to use (default: one a core)")
    add("--overwrite", action="store_true", help="replace a finished corpus, once the new one is complete")
    add("--allow-damaged", action="store_true", help="exit with 0, not 3, if inputs are damaged")
    add("--work", metavar="DIR", help="the folder for unfinished work (default: hidden in OUT)")
    add("--keep-work", action="store_true", help="keep it, so that a later build scans only new files")

    command = commands.add_parser(
        "recipes", parents=[settings], help="list the recipes, or print one as TOML"
    )
    command.set_defaults(run=recipes)
    command.add_argument("recipe", nargs="?", help="a recipe's name or a TOML file")

    command = commands.add_parser("sample", help="write a small sample crawl")
    command.set_defaults(run=sample)
    command.add_argument("folder", metavar="DIR")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        args = make_parser().parse_args(argv)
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
