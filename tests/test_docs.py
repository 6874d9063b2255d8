"""Runs the examples that the manual shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from c4forge.pipelines import load_recipe

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def test_the_commands_and_programs_run(tmp_path):
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "HF_HOME": str(tmp_path / "hf"),
    }
    commands = [
        block
        for page in ("README.md", "docs/recipes.md", "docs/auditing.md", "docs/c4-plus.md")
        for block in blocks(page, "sh")
        if "make " not in block
    ]
    programs = blocks("docs/corpus.md", "python") + blocks("docs/python.md", "python")
    assert (len(commands), len(programs)) == (5, 3)
    for command in [
        *(["bash", "-ec", block] for block in commands),
        *([sys.executable, "-c", code] for code in programs),
    ]:
        assert subprocess.check_output(command, cwd=tmp_path, env=env)


def test_the_recipe_file_loads(tmp_path):
    (tmp_path / "mine.toml").write_text(blocks("docs/recipes.md", "toml")[0])
    assert load_recipe(tmp_path / "mine.toml").min_words_per_line == 8


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))])
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https:)([^)#]+)", (ROOT / page).read_text()):
        assert ((ROOT / page).parent / target).exists(), target
