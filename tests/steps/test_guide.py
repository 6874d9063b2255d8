"""Follows "Write a step" in a copy of the source, and checks that its steps appear everywhere."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import manual
import pytest

ROOT = Path(__file__).parents[2]
GUIDE = "docs/guides/write-a-step.md"


def insert_lines(path, diff):
    """Apply a diff that has one line of context, and then the lines to add."""
    context, *added = [f"{line[1:]}\n" for line in diff.splitlines()]
    text = path.read_text()
    assert text.count(context) == 1
    path.write_text(text.replace(context, "".join([context, *added])))


class Checkout:
    """A copy of the source, which the commands that run in it import in place of the installed package."""

    def __init__(self, folder):
        self.folder = folder
        for name in ("pipelines", "model", "tools", "docs/reference"):
            shutil.copytree(ROOT / name, folder / name)
        (folder / "tests" / "steps").mkdir(parents=True)
        for name in ("Makefile", ".python-version", "pyproject.toml", "tests/one_step.py"):
            shutil.copy(ROOT / name, folder / name)
        namespace = folder / "installed" / "c4forge"
        namespace.mkdir(parents=True)
        (namespace / "pipelines").symlink_to(folder / "pipelines")
        programs = Path(sys.executable).parent
        self.environment = os.environ | {
            "PYTHONPATH": str(namespace.parent),
            "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
            # Make takes the running environment as installed.
            "MAKEFLAGS": f"BIN={programs} DEV=",
        }

    def run(self, command):
        finished = subprocess.run(
            command, shell=True, cwd=self.folder, env=self.environment, capture_output=True, text=True
        )
        assert finished.returncode == 0, f"{command}\n{finished.stdout}{finished.stderr}"
        return finished.stdout


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    checkout = Checkout(tmp_path_factory.mktemp("guide"))
    for block in manual.blocks_of((ROOT / GUIDE).read_text()):
        if block.language == "python":
            (checkout.folder / block.marks["file"]).write_text(block.text)
        elif block.language == "diff":
            insert_lines(checkout.folder / block.marks["file"], block.text)
        else:
            for command in manual.commands_of(block):
                printed = checkout.run(command.text)
                assert block.language == "sh" or manual.matches(command.output, printed), printed
    return checkout


@pytest.mark.parametrize(
    ("corpus", "step", "reason"),
    [("prose", "few_digits", "too_many_digits"), ("titled", "unique_titles", "same_title")],
)
def test_a_new_step_appears_in_the_manifest_the_report_and_the_reference(checkout, corpus, step, reason):
    record = json.loads((checkout.folder / corpus / "manifest.json").read_text())["steps"][-1]
    assert record["name"] == step
    assert record["dropped"][reason] > 0

    checkout.run(f"c4forge report {corpus}")
    assert record["labels"][reason] in (checkout.folder / "report.html").read_text()
    assert f"## {step}\n" in (checkout.folder / "docs/reference/steps.md").read_text()
