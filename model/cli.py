"""The `c4forge-t5` command. Each subcommand imports what it needs, so that `--help` is quick."""

import argparse
import dataclasses
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from .config import PRESETS, Settings, flag_of, make_settings
from .errors import TrainingError, UsageError

_VOCABULARY_CHARS = 10**8


def say(line: str, is_error: bool = False) -> None:
    """A model writes what it read on the web, so nothing but printable text gets to the terminal."""
    stream = sys.stderr if is_error else sys.stdout
    shown = "".join(char if char.isprintable() else " " for char in line)
    print(shown.encode(stream.encoding, "backslashreplace").decode(stream.encoding), file=stream, flush=True)


def pretrain(args: argparse.Namespace) -> int:
    given = {
        field.name: value
        for field in dataclasses.fields(Settings)
        if (value := getattr(args, field.name)) is not None
    }
    if args.init and (clash := given.keys() & {"size", "form", "vocab"}):
        raise UsageError(f"--init brings its own size, form and vocabulary. Leave out {flag_of(min(clash))}.")
    settings = make_settings(args.preset, **given)
    from .train import pretrain

    step = pretrain(args.corpus, args.output, settings, say)
    if os.environ.get("RANK", "0") == "0":
        is_done = step >= settings.steps
        say(f"{args.output} holds step {step:,}.{'' if is_done else ' Run the same command to resume.'}")
    return 0 if step >= settings.steps else 130


def generate(args: argparse.Namespace) -> int:
    if min(args.beams, args.max_tokens) < 1 or args.beams > 64:
        raise UsageError("--beams must be from 1 to 64, and --max-tokens at least 1.")
    import torch

    from .decoding import generate
    from .vocab import fill_spans
    from .weights import load_model

    model, vocabulary = load_model(args.model)
    model.to("cuda" if torch.cuda.is_available() else "cpu")
    prompts = [vocabulary.encode_prompt(prompt) for prompt in args.prompts]
    answers = generate(model, prompts, args.max_tokens, args.beams, args.length_penalty)
    for prompt, tokens in zip(args.prompts, answers, strict=True):
        answer = vocabulary.decode(tokens)
        say(fill_spans(prompt, answer) if args.fill else answer)
    return 0


def export(args: argparse.Namespace) -> int:
    from .weights import export_model, load_model

    export_model(*load_model(args.model), Path(args.folder))
    say(f"Exported to {args.folder}.")
    return 0


def vocab(args: argparse.Namespace) -> int:
    from .corpus import Corpus
    from .sampling import sample_lines
    from .vocab import SENTINELS, train_vocabulary

    output = Path(args.output)
    if output.exists():
        raise UsageError(f"{output} exists, and a model may depend on it. Choose another --output.")
    share = _VOCABULARY_CHARS // len(args.corpora)
    lines = [line for corpus in args.corpora for line in sample_lines(Corpus.open(corpus), share)]
    vocabulary = train_vocabulary(lines, args.size)
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_bytes(vocabulary.model)
    say(f"Wrote {output}: {vocabulary.size - SENTINELS:,} pieces, to which {SENTINELS} sentinels are added.")
    return 0


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="c4forge-t5", description="Pretrains T5 on a corpus that c4forge built.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    a_model = "a run, an exported folder or a Hugging Face name"

    command = commands.add_parser("pretrain", help="train with span corruption, or resume a run")
    command.set_defaults(run=pretrain)
    command.add_argument("corpus", metavar="CORPUS", help="a folder here, on S3, GCS or HDFS")
    command.add_argument("-o", "--output", required=True, metavar="RUN", help="the folder of the run")
    command.add_argument("--preset", choices=PRESETS, help="paper: the baseline of the T5 paper")
    for field in dataclasses.fields(Settings):
        about = field.metadata["about"] + (
            f" (default: {field.default})" if field.default not in ("", -1) else ""
        )
        if field.type is bool:
            command.add_argument(flag_of(field.name), action=argparse.BooleanOptionalAction, help=about)
        else:
            command.add_argument(
                flag_of(field.name), type=field.type, choices=field.metadata["choices"] or None, help=about
            )

    command = commands.add_parser("generate", help="fill in spans, or answer a prompt")
    command.set_defaults(run=generate)
    command.add_argument("model", metavar="MODEL", help=a_model)
    command.add_argument("prompts", nargs="+", metavar="TEXT", help="<extra_id_0> and so on stand for spans")
    command.add_argument("--fill", action="store_true", help="print the text with its spans filled in")
    command.add_argument("--beams", type=int, default=1, help="1 is greedy (default)")
    command.add_argument("--max-tokens", type=int, default=64, help="the longest answer (default: 64)")
    command.add_argument("--length-penalty", type=float, default=1.0, help="higher favours longer beams")

    command = commands.add_parser("export", help="write a folder that transformers loads")
    command.set_defaults(run=export)
    command.add_argument("model", metavar="RUN", help=a_model)
    command.add_argument("folder", metavar="DIR")

    command = commands.add_parser("vocab", help="train a SentencePiece vocabulary")
    command.set_defaults(run=vocab)
    command.add_argument("corpora", nargs="+", metavar="CORPUS")
    command.add_argument(
        "-o", "--output", default="spiece.model", metavar="FILE", help="default: spiece.model"
    )
    command.add_argument("--size", type=int, default=32_000, help="the most pieces (default: 32000)")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "0" if sys.stderr.isatty() else "1")
    try:
        args = make_parser().parse_args(argv)
        status: int = args.run(args)
        return status
    except ModuleNotFoundError as error:
        say(f"c4forge-t5: {error.name} is missing. Install c4forge with its `train` extra.", is_error=True)
        return UsageError.status
    except (TrainingError, OSError) as error:
        say(f"c4forge-t5: {error}", is_error=True)
        return getattr(error, "status", TrainingError.status)
    except KeyboardInterrupt:
        return 130
