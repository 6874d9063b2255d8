"""The package as users install it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from crawls import documents

from c4forge.pipelines import build_corpus
from c4forge.pipelines.package import asset_hashes

ROOT = Path(__file__).parent.parent


def test_the_wheel_builds_the_sample_in_a_clean_environment(sample, tmp_path):
    source = shutil.copytree(
        ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "*.egg-info")
    )
    subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, source], check=True)
    shutil.rmtree(source)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    programs = tmp_path / "env" / "bin"
    subprocess.run([programs / "pip", "install", "--quiet", *tmp_path.glob("*.whl")], check=True)
    # A new cache, and with bounds checks, which leave none: so this is also a first run.
    env = os.environ | {"C4FORGE_CACHE": str(tmp_path / "cache"), "NUMBA_BOUNDSCHECK": "1", "PYTHONPATH": ""}
    for command in (["sample", "crawl"], ["build", "crawl", "--output", "corpus"]):
        subprocess.run([programs / "c4forge", *command], check=True, cwd=tmp_path, env=env)
    build_corpus(sample, tmp_path / "expected")
    assert documents(tmp_path / "corpus") == documents(tmp_path / "expected")


def test_the_word_list_is_the_one_that_tfds_pins():
    assert (
        asset_hashes()["badwords/en.txt"]
        == "a506cbcf8a31935b122299f3bb1d32be6db3d0ad498765d28f365dfc4f4d7b8c"
    )


def test_stages_load_no_beam_and_help_loads_nothing_heavy():
    for module, absent in (
        ("stages.commit", {"apache_beam", "torch", "nltk"}),
        ("cli", {"numpy", "apache_beam"}),
    ):
        script = f"import sys, c4forge.pipelines.{module}; print(*sys.modules)"
        assert not absent & set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_the_benchmark_runs(sample):
    peer = f"{sys.executable} -c pass {{inputs}} {{output}}"
    command = [
        sys.executable,
        ROOT / "benchmarks/speed.py",
        *sample.iterdir(),
        "--rounds",
        "1",
        "--recipes",
        "c4",
    ]
    table = subprocess.check_output([*command, "--peer", peer], text=True)
    assert "| c4 |" in table
    assert "| peer" in table


def test_stored_objects_grow_with_files_and_not_with_files_times_partitions():
    table = subprocess.check_output(
        [sys.executable, ROOT / "benchmarks/scaling.py", "--files", "200"], text=True
    )
    rows = [[cell.strip().replace(",", "") for cell in line.split("|")] for line in table.splitlines()[2:]]
    assert len(rows) == 4
    assert all(int(row[6]) <= 12 * int(row[1]) + 12 for row in rows)


def test_the_table_of_times_has_every_interface_and_command(sample):
    command = [sys.executable, ROOT / "benchmarks/table.py", *sample.iterdir(), "--small", *sample.iterdir()]
    table = subprocess.check_output([*command, "--recipes", "tfds-en", "--model", ""], text=True)
    assert table.count("\n| ") == 12
    assert "| `explain` |" in table
