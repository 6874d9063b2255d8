"""The package as users install it."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from crawls import documents

from c4forge.pipelines import build_corpus
from c4forge.pipelines.package import asset_hashes

ROOT = Path(__file__).parent.parent


def test_the_wheel_builds_the_sample_in_a_clean_environment(sample, tmp_path):
    # Only the installed wheel may provide the package.
    env = os.environ | {"PYTHONPATH": ""}
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "*.egg-info"))
    subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, source], check=True, env=env)
    shutil.rmtree(source)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    programs = tmp_path / "env" / "bin"
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run([programs / "pip", "install", "--quiet", wheel], check=True, env=env)

    # With an empty cache this is a first run, which compiles the kernels. They get bounds checks this time.
    env |= {"C4FORGE_CACHE": str(tmp_path / "cache"), "NUMBA_BOUNDSCHECK": "1"}
    for command in (["sample", "crawl"], ["build", "crawl", "--output", "corpus"]):
        subprocess.run([programs / "c4forge", *command], check=True, cwd=tmp_path, env=env)
    build_corpus(sample, tmp_path / "expected")
    assert documents(tmp_path / "corpus") == documents(tmp_path / "expected")
    # The build reads only some of the data files, such as the recipes and the report's templates.
    assert data_files(ROOT / "pipelines") <= set(zipfile.ZipFile(wheel).namelist())


def data_files(package):
    """Return the paths that the package's files, other than its source, must have in a wheel."""
    paths = [path for path in package.rglob("*.*") if path.suffix not in (".py", ".pyc")]
    return {f"c4forge/{path.relative_to(ROOT)}" for path in paths if not path.name.startswith(".")}


def test_the_word_list_is_the_one_that_tfds_pins():
    assert (
        asset_hashes()["badwords/en.txt"]
        == "a506cbcf8a31935b122299f3bb1d32be6db3d0ad498765d28f365dfc4f4d7b8c"
    )


@pytest.mark.parametrize(
    ("module", "heavy_libraries"),
    [("build.commit", {"apache_beam", "torch", "nltk"}), ("cli", {"numpy", "apache_beam"})],
)
def test_workers_and_help_import_nothing_heavy(module, heavy_libraries):
    script = f"import sys, c4forge.pipelines.{module}; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not heavy_libraries.intersection(imported)


def run_benchmark(name, *arguments):
    return subprocess.check_output([sys.executable, ROOT / "benchmarks" / name, *arguments], text=True)


def test_the_benchmark_runs(sample):
    peer = f"{sys.executable} -c pass {{inputs}} {{output}}"
    table = run_benchmark("speed.py", *sample.iterdir(), "--rounds", "1", "--recipes", "c4", "--peer", peer)
    assert "| c4 |" in table
    assert "| peer" in table


def test_stored_objects_grow_with_files_and_not_with_files_times_partitions():
    _heading, _rule, *rows = run_benchmark("scaling.py", "--files", "200").splitlines()
    assert len(rows) == 4
    for row in rows:
        files, *_, stored_objects = row.replace(",", "").strip("|").split("|")
        assert int(stored_objects) <= 12 * int(files) + 12


def test_the_table_of_times_has_every_interface_and_command(sample):
    files = list(sample.iterdir())
    table = run_benchmark("table.py", *files, "--small", *files, "--recipes", "tfds-en", "--model", "")
    assert table.count("\n| ") == 12
    assert "| `explain` |" in table
