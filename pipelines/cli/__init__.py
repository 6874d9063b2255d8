"""The `c4forge` command. Each subcommand has a module with `SUMMARY`, `add_arguments` and `run`.

A module imports what it needs inside `run`, so that `--help` is instant.
"""

import argparse
import atexit
import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from .. import package
from ..errors import BuildError, UsageError
from ..runners.quiet import do_without_beams_connectors
from .terminal import say

_COMMANDS = (
    *("build", "plan", "mirror", "recipes", "steps", "try_", "train_classifier"),
    *("report", "explain", "show", "verify", "export", "sample"),
)
# The others start over.
_COMMANDS_THAT_RESUME = ("build", "mirror")
_OBJECTS_BETWEEN_COLLECTIONS = 200_000
_INTERRUPTED = 128 + signal.SIGINT
_PIPE_CLOSED = 128 + signal.SIGPIPE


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


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="c4forge", description="Builds C4, and corpora like it, from Common Crawl.")
    parser.add_argument("--version", action=_PrintVersion, nargs=0, help="print the version and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND", dest="command")
    for module_name in _COMMANDS:
        module = importlib.import_module(f".{module_name}", __name__)
        description = f"{module.SUMMARY[0].upper()}{module.SUMMARY[1:]}."
        name = module_name.removesuffix("_").replace("_", "-")
        command = commands.add_parser(name, help=module.SUMMARY, description=description)
        command.set_defaults(run=module.run)
        module.add_arguments(command)
    return parser


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = make_parser()
    args, others = parser.parse_known_args(argv)
    if others and not (args.command == "build" and args.runner == "dataflow"):
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    args.beam_flags = others
    return args


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. With no `argv`, the process is ours alone."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    command = ""
    try:
        args = parse_arguments(argv)
        command = args.command
        if argv is None:
            _tune_own_process(args)
        status: int = args.run(args)
        sys.stdout.flush()
        return status
    except BuildError as error:
        say(f"c4forge: {error}", to=sys.stderr)
        return error.status
    except KeyboardInterrupt:
        advice = " Run the same command to resume." if command in _COMMANDS_THAT_RESUME else ""
        say(f"c4forge: Stopped.{advice}", to=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except OSError as error:
        say(f"c4forge: {error}", to=sys.stderr)
        return BuildError.status


def _tune_own_process(args: argparse.Namespace) -> None:
    """Save time at the start and the end, in ways that only a process of our own may."""
    # Nearly all objects here are imported code, which the garbage collector would search again and again.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    if getattr(args, "runner", None) != "dataflow":
        do_without_beams_connectors()
