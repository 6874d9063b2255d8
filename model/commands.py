"""What each subcommand does. Each imports what it needs, so that `--help` is quick."""

import argparse
import dataclasses
import functools
import json
import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .config import FINETUNING, OF_TASKS, Settings, flag_of, make_settings
from .errors import UsageError

if TYPE_CHECKING:
    from .evaluation import TaskFiles

_VOCABULARY_CHARS = 10**8
_FIELDS = {field.name: field for field in dataclasses.fields(Settings)}


def say(line: str, is_error: bool = False) -> None:
    """A model writes what it read on the web, so nothing but printable text gets to the terminal."""
    stream = sys.stderr if is_error else sys.stdout
    shown = "".join(char if char.isprintable() else " " for char in line)
    print(shown.encode(stream.encoding, "backslashreplace").decode(stream.encoding), file=stream, flush=True)


def _given(args: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name in _FIELDS if (value := getattr(args, name, None)) is not None}


def _tasks(args: argparse.Namespace) -> "list[TaskFiles]":
    """The files and columns that follow each --task are its own."""
    from .evaluation import TaskFiles

    tasks = [TaskFiles(value) for flag, value in args.task_flags if flag == "task"]
    number = -1
    for flag, value in args.task_flags:
        number += flag == "task"
        if not tasks or (number < 0 and len(tasks) > 1):
            raise UsageError(f"--{flag} must follow the --task that it is for.")
        if flag == "columns":
            pairs = [pair.partition("=") for listed in value for pair in listed.split(",")]
            if not all(equals for _, equals, _ in pairs):
                raise UsageError("--columns takes NAME=COLUMN, such as sentence=text_a.")
            tasks[number].columns |= {ours.strip(): theirs.strip() for ours, _, theirs in pairs}
        elif flag != "task":
            getattr(tasks[number], flag).extend(value)
    return tasks


def pretrain(args: argparse.Namespace) -> int:
    return _train(args, make_settings(args.preset, **_given(args)))


def finetune(args: argparse.Namespace) -> int:
    return _train(args, make_settings(**FINETUNING | _given(args)))


def _train(args: argparse.Namespace, settings: Settings) -> int:
    from .corpus import Corpus
    from .train import train

    tasks = _tasks(args)
    for task in (task for task in tasks if not task.train):
        raise UsageError(f"--task {task.task} needs its --train FILE after it.")
    step = train(args.output, settings, Corpus.open(args.corpus) if args.corpus else None, tasks, say)
    if os.environ.get("RANK", "0") == "0":
        advice = "" if step >= settings.steps else " Run the same command to resume."
        say(f"{args.output} is trained to step {step:,}.{advice}")
    return 0 if step >= settings.steps else 130


def evaluate(args: argparse.Namespace) -> int:
    from .tasks import find_task
    from .weights import load_ensemble

    task, *others = _tasks(args)
    if others:
        raise UsageError("`evaluate` takes one --task.")
    if args.predictions and os.path.exists(args.predictions):
        raise UsageError(f"{args.predictions} exists. Choose another --predictions.")
    find_task(task.task)
    (models, vocabulary), settings = load_ensemble(args.models), Settings(**_given(args))
    lengths = settings.input_length, settings.target_length
    data = task.encode(False, vocabulary, lengths, functools.partial(say, is_error=True))
    if args.predictions:
        Path(args.predictions).parent.mkdir(parents=True, exist_ok=True)
    outputs = data.predict(models, vocabulary, args.beams, args.length_penalty)
    if args.predictions:
        Path(args.predictions).write_text("".join(f"{output}\n" for output in outputs), "utf-8")
    scores = data.score(outputs)
    listed = ", ".join(f"{name} {value:.4f}" for name, value in scores.items())
    say(json.dumps(scores) if args.json else f"{data.task.name}, {len(outputs):,} examples: {listed}")
    return 0


def compare(args: argparse.Namespace) -> int:
    names = [re.sub(r"[^\w.-]", "_", Path(place).expanduser().absolute().name) for place in args.corpora]
    names = names if len(set(names)) == len(names) else [f"{i}-{name}" for i, name in enumerate(names, 1)]
    corpora, given = dict(zip(names, args.corpora, strict=True)), _given(args)
    base = make_settings(args.preset, **given)
    arms = {name: (place, base) for name, place in corpora.items()}
    if args.vary:
        flag, _, listed = args.vary.partition("=")
        field = _FIELDS.get(flag.strip("-").replace("-", "_"))
        if (
            not field
            or field.type is bool
            or field.name in ("vocab", "seed", "init", *OF_TASKS)
            or len(corpora) > 1
        ):
            raise UsageError(
                "--vary takes SETTING=A,B and one corpus. The vocabulary and the seeds are common to all."
            )
        try:
            values = [field.type(value.strip()) for value in listed.split(",")]  # type: ignore[operator]
        except ValueError as error:
            raise UsageError(f"--vary {flag_of(field.name)}: {error}.") from None
        # The default length follows the size, and with it the tokens that a run sees.
        common = given | {"input_length": base.input_length}
        changed = {value: make_settings(args.preset, **common | {field.name: value}) for value in values}
        arms = {f"{field.name}={value}": (args.corpora[0], settings) for value, settings in changed.items()}
    if len(arms) < 2 or args.seeds < 1 or os.environ.get("WORLD_SIZE", "1") != "1":
        raise UsageError(
            "Compare two corpora, or one with --vary SETTING=A,B; on one device, with one seed or more."
        )
    from .compare import compare

    sources = {"held-out": args.held_out} if args.held_out else corpora
    table = compare(arms, base, sources, args.seeds, Path(args.output).expanduser(), say)
    last = f"Wrote table.md, results.json and plot.png to {args.output}."
    for line in (
        ["", *table.splitlines(), "", last] if table else ["Stopped. Run the same command to resume."]
    ):
        say(line)
    return 0 if table else 130


def generate(args: argparse.Namespace) -> int:
    from .decoding import generate
    from .vocab import fill_spans
    from .weights import load_ensemble

    models, vocabulary = load_ensemble([args.model, *args.ensemble])
    prompts = [vocabulary.encode_prompt(prompt) for prompt in args.prompts]
    answers = generate(models, prompts, args.max_tokens, args.beams, args.length_penalty)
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
