"""Writes the manual's reference of steps and commands from the code. With --check, it only compares."""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from model.cli import make_parser as make_trainer_parser
from pipelines import Recipe
from pipelines.cli import make_parser
from pipelines.steps.descriptions import (
    SettingDescription,
    StepDescription,
    describe_settings,
    describe_step,
)
from pipelines.steps.registry import REGISTRY

FOLDER = Path(__file__).parent.parent / "docs" / "reference"
GENERATED = "<!-- `make reference` writes this page from the code. Do not edit it. -->"


def steps_page() -> Iterator[str]:
    """Yield the paragraphs and tables of the page on steps."""
    steps = [describe_step(entry.load()) for entry in REGISTRY.values()]
    yield GENERATED
    yield "# Steps"
    yield (
        "The steps are listed in their usual order, in which `--set STEP=true` adds them to a recipe. "
        "`c4forge steps NAME` prints the same as each section below."
    )
    overview = [[f"[`{step.name}`](#{step.name})", step.kind, step.summary] for step in steps]
    yield table(["Step", "Kind", "What it does"], overview)
    for step in steps:
        yield from step_section(step)
    yield "## Settings of the recipe"
    yield "These belong to no step. Set them in the same way, as in `--set require_date=true`."
    yield settings_table(describe_settings(Recipe))


def step_section(step: StepDescription) -> Iterator[str]:
    yield f"## {step.name}"
    yield step.summary
    if step.details:
        yield step.details
    if step.settings:
        yield settings_table(step.settings)
    if step.main_setting:
        yield f"`--set {step.name}=VALUE` adds the step and sets `{step.main_setting}`."
    if step.drop_reasons:
        yield reasons_table("Drops a page as", step.drop_reasons)
    if step.line_drop_reasons:
        yield reasons_table("Drops a line as", step.line_drop_reasons)


def settings_table(settings: list[SettingDescription]) -> str:
    rows = [[f"`{one.name}`", default_of(one), one.accepts, one.about] for one in settings]
    return table(["Setting", "Default", "Takes", "Meaning"], rows)


def default_of(setting: SettingDescription) -> str:
    if setting.default is None:
        return "inherited"
    return f"`{json.dumps(setting.default, ensure_ascii=False)}`"


def reasons_table(title: str, reasons: dict[str, str]) -> str:
    return table([title, "Shown as"], [[f"`{name}`", label] for name, label in reasons.items()])


def commands_page() -> Iterator[str]:
    """Yield the paragraphs and tables of the page on commands."""
    yield GENERATED
    yield "# Commands"
    yield "`c4forge` builds corpora, and `c4forge-t5` trains models on them. Each command takes `--help`."
    for program in (make_parser(), make_trainer_parser()):
        # argparse has no public way to list a parser's commands or arguments.
        (commands,) = (
            action for action in program._actions if isinstance(action, argparse._SubParsersAction)
        )
        summaries = {choice.dest: choice.help or "" for choice in commands._choices_actions}
        for name, command in commands.choices.items():
            yield f"## {program.prog} {name}"
            yield command.description or f"{summaries[name][0].upper()}{summaries[name][1:]}."
            yield from argument_tables(command)


def argument_tables(command: argparse.ArgumentParser) -> Iterator[str]:
    """Yield one table of the general arguments, and one for each titled group."""
    positionals, options, *groups = command._action_groups
    general = [*positionals._group_actions, *options._group_actions]
    yield arguments_table([action for action in general if action.dest != "help"])
    for group in groups:
        yield f"Options {group.title}:"
        yield arguments_table(group._group_actions)


def arguments_table(actions: list[argparse.Action]) -> str:
    rows = []
    for action in actions:
        about = (action.help or "").replace("%%", "%")
        if action.option_strings and action.required:
            about = f"{about} (required)".strip()
        rows.append([f"`{usage_of(action)}`", about])
    return table(["Argument", "Meaning"], rows)


def usage_of(action: argparse.Action) -> str:
    """Return an argument as it is typed, such as `-o, --output OUT`."""
    flags = ", ".join(action.option_strings)
    if action.nargs == 0:
        return flags
    value = "|".join(map(str, action.choices)) if action.choices else action.metavar or action.dest.upper()
    if action.nargs in ("+", "*"):
        value = f"{value}..."
    if action.nargs in ("?", "*"):
        value = f"[{value}]"
    return f"{flags} {value}".strip()


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = []
    for cells in [header, ["---"] * len(header), *rows]:
        escaped = [cell.replace("|", "\\|") for cell in cells]
        lines.append(f"| {' | '.join(escaped)} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if a page is out of date")
    is_check = parser.parse_args().check
    for name, paragraphs in {"steps.md": steps_page(), "commands.md": commands_page()}.items():
        path = FOLDER / name
        text = "\n\n".join(paragraphs) + "\n"
        if not is_check:
            path.write_text(text, "utf-8")
        elif path.read_text("utf-8") != text:
            sys.exit(f"docs/reference/{name} no longer matches the code. Run `make reference`.")


if __name__ == "__main__":
    main()
