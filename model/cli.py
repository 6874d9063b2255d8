"""The arguments of the `c4forge-t5` command, and its exit statuses."""

import argparse
import dataclasses
import os
import sys
from collections.abc import Callable, Collection, Sequence
from typing import Any, NoReturn

from . import commands
from .commands import say
from .config import FINETUNING, OF_TASKS, OF_THE_MODEL, PRESETS, Settings, flag_of
from .errors import TrainingError, UsageError
from .tasks import TASKS

_MODEL = "a run, an exported folder or a Hugging Face name"
_CORPUS = "a folder here, on S3, GCS or HDFS"
Add = Callable[..., object]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


class _TaskFlag(argparse.Action):
    """Keeps the order of the flags, which tells whose files they are."""

    def __call__(self, _parser: object, args: argparse.Namespace, value: Any, _flag: object = None) -> None:
        args.task_flags = [*args.task_flags, (self.dest, value)]


def _between(least: float, most: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= (value := type(least)(text)) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least:,} to {most:,}")
        return value

    return number


def _add_settings(add: Add, chosen: Callable[[str], bool], defaults: dict[str, Any] | None = None) -> None:
    for field in (field for field in dataclasses.fields(Settings) if chosen(field.name)):
        default = (defaults or {}).get(field.name, field.default)
        about = field.metadata["about"] + (f" (default: {default})" if default not in ("", -1) else "")
        if field.type is bool:
            add(flag_of(field.name), action=argparse.BooleanOptionalAction, help=about)
        else:
            add(flag_of(field.name), type=field.type, choices=field.metadata["choices"] or None, help=about)


def _add_tasks(add: Add, files: Collection[str], required: bool) -> None:
    about = ", ".join(TASKS) + "; repeat it for a mixture" * ("train" in files)
    add("--task", action=_TaskFlag, required=required, help=about)
    for name in files:
        split = "train" if name == "train" else "validation"
        add(
            f"--{name}",
            dest=split,
            action=_TaskFlag,
            nargs="+",
            required=required,
            metavar="FILE",
            help="the task's examples to train on" if name == "train" else "the task's examples to score",
        )
    add(
        "--columns",
        action=_TaskFlag,
        nargs="+",
        metavar="NAME=COLUMN",
        help="where the files name one otherwise",
    )


def _add_search(add: Add, penalty: float) -> None:
    add("--beams", type=_between(1, 64), default=1, help="1 is greedy (default)")
    add(
        "--length-penalty",
        type=_between(-10.0, 10.0),
        default=penalty,
        help=f"higher favours longer beams (default: {penalty})",
    )


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="c4forge-t5", description="Trains and evaluates T5, on corpora that c4forge built.")
    choices = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> Add:
        subparser = choices.add_parser(name, help=summary)
        subparser.set_defaults(run=getattr(commands, name), task_flags=[])
        return subparser.add_argument

    add = command("pretrain", "train on a corpus, or resume a run")
    add("corpus", metavar="CORPUS", help=_CORPUS)
    add("-o", "--output", required=True, metavar="RUN", help="the folder of the run")
    add("--preset", choices=PRESETS, help="paper: the baseline of the T5 paper")
    _add_tasks(add, ["train"], required=False)
    _add_settings(add, lambda _: True)

    add = command("finetune", "train a model on tasks, and keep its best checkpoint")
    add("init", metavar="MODEL", help=_MODEL)
    add("-o", "--output", required=True, metavar="RUN", help="the folder of the run")
    _add_tasks(add, ["train", "validation"], required=True)
    add("--corpus", help=f"unlabelled text for the mixture: {_CORPUS}")
    _add_settings(add, lambda name: name not in ("init", *OF_THE_MODEL), FINETUNING)

    add = command("evaluate", "score a model, or an ensemble, on a task")
    add("models", nargs="+", metavar="MODEL", help=_MODEL)
    _add_tasks(add, ["data"], required=True)
    add("--json", action="store_true", help="print the metrics as JSON")
    add("--predictions", metavar="FILE", help="also write each output, one a line")
    _add_search(add, 0.6)
    _add_settings(add, lambda name: name in ("input_length", "target_length"))

    add = command("compare", "train the same model on several corpora or settings, and score all alike")
    add("corpora", nargs="+", metavar="CORPUS", help=_CORPUS)
    add("-o", "--output", default="comparison", metavar="DIR", help="default: comparison")
    add("--seeds", type=int, default=3, help="runs for each (default: 3)")
    add("--vary", metavar="SETTING=A,B", help="compare these values on one corpus")
    add("--held-out", metavar="CORPUS", help="score on its validation pages (default: on those of all)")
    add("--preset", choices=PRESETS, help="paper: the baseline of the T5 paper")
    _add_settings(add, lambda name: name not in OF_TASKS)

    add = command("generate", "fill in spans, or answer a prompt")
    add("model", metavar="MODEL", help=_MODEL)
    add("prompts", nargs="+", metavar="TEXT", help="<extra_id_0> and so on stand for spans")
    add("--fill", action="store_true", help="print the text with its spans filled in")
    add("--ensemble", action="append", default=[], metavar="MODEL", help="average the logits with this one's")
    add("--max-tokens", type=_between(1, 2**16), default=64, help="the longest answer (default: 64)")
    _add_search(add, 1.0)

    add = command("export", "write a folder that transformers loads")
    add("model", metavar="RUN", help=_MODEL)
    add("folder", metavar="DIR", help="the folder to write")

    add = command("vocab", "train a SentencePiece vocabulary")
    add("corpora", nargs="+", metavar="CORPUS", help=_CORPUS)
    add("-o", "--output", default="spiece.model", metavar="FILE", help="default: spiece.model")
    add("--size", type=int, default=32_000, help="the most pieces (default: 32000)")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "0" if sys.stderr.isatty() else "1")
    try:
        args = make_parser().parse_args(argv)
        status: int = args.run(args)
        if int(os.environ.get("WORLD_SIZE", 1)) > 1 and argv is None:
            # All is written. PyTorch's threads outlive a sharded model, and may abort Python's own exit.
            os._exit(status)
        return status
    except ModuleNotFoundError as error:
        say(f"c4forge-t5: {error.name} is missing. Install c4forge with its `train` extra.", is_error=True)
        return UsageError.status
    except (TrainingError, OSError) as error:
        say(f"c4forge-t5: {error}", is_error=True)
        return getattr(error, "status", TrainingError.status)
    except KeyboardInterrupt:
        return 130
