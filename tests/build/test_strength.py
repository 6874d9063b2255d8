"""Small forms of benchmarks/worst_cases.py and benchmarks/kills.py."""

import multiprocessing
import shutil
import subprocess
import sys

import kills
import pytest
import worst_cases

from c4forge.model.errors import TrainingError
from c4forge.model.run_folder import RunFolder
from c4forge.pipelines import UsageError, load_recipe
from c4forge.pipelines.build.in_process import trial_build
from c4forge.pipelines.inputs.inputs import Inputs
from c4forge.pipelines.steps.core import file_keys


def benchmark(module, *options):
    """Run a benchmark, and return its exit status and the cells of the table that it prints."""
    command = [sys.executable, module.__file__, *map(str, options)]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    return done.returncode, [line.strip("| ").split(" | ") for line in done.stdout.splitlines()[2:]]


@pytest.mark.parametrize("name", worst_cases.CASES)
def test_a_worst_case_has_the_right_result(name, tmp_path):
    case = worst_cases.CASES[name]
    expected = case.write(tmp_path, case.size_at(0.002))
    for recipe in case.recipes:
        changes = dict.fromkeys(worst_cases.LEFT_OUT.get(recipe, ()), False)
        try:
            manifest = trial_build(
                Inputs.of(tmp_path).find_sources(), load_recipe(recipe, **changes)
            ).manifest
            found = worst_cases.count_outcomes(manifest)
        except UsageError as error:
            found = str(error)
        assert worst_cases.is_right(found, expected, recipe), found


@pytest.mark.parametrize(
    ("cap", "status", "result"),
    [(2000, 0, "1 oversize_record, 1 kept"), (1, 1, "WRONG: over the cap on memory")],
)
def test_worst_cases_are_held_to_their_cap(cap, status, result):
    found, (row,) = benchmark(worst_cases, "--cases", "record", "--scale", 0, "--memory", cap)
    assert (found, row[-1]) == (status, result)


def test_killed_jobs_resume_to_the_same_bytes_and_losses():
    status, rows = benchmark(kills, "--jobs", "c4-plus", "finetune", "--builds", 2, "--runs", 2)
    assert (status, [row[:2] for row in rows]) == (0, [["c4-plus", "2"], ["finetune", "2"]])


def test_a_loader_that_outlives_its_trainer_does_not_keep_the_run_locked(tmp_path):
    forks = multiprocessing.get_context("fork")
    ours, theirs = forks.Pipe()

    def load():
        theirs.send("started")
        theirs.recv()

    with RunFolder(tmp_path).lock():
        loader = forks.Process(target=load, daemon=True)
        loader.start()
        ours.recv()
        with pytest.raises(TrainingError, match="Another run"), RunFolder(tmp_path).lock():
            pass
    with RunFolder(tmp_path).lock():
        ours.send("end")
    loader.join()


def test_a_run_that_was_killed_after_its_last_checkpoint_is_tidied(corpus, tmp_path, t5):
    command = ["pretrain", corpus, "-o", tmp_path, "--vocab", corpus.parent / "spiece.model"]
    command += ["--steps", 2, "--save-every", 1, "--input-length", 24, "--batch-size", 4]
    t5(*command)
    whole = kills.losses_and_weights(tmp_path)
    (tmp_path / "loss.png").unlink()
    for name in (".draft", "step-000000000"):
        shutil.copytree(tmp_path / "checkpoints/step-000000001", tmp_path / "checkpoints" / name)
    assert (t5(*command)[0], kills.losses_and_weights(tmp_path)) == (0, whole)


def test_a_file_with_too_many_keys_is_refused(sample, monkeypatch):
    monkeypatch.setattr(file_keys, "MAX_KEYS", 10)
    with pytest.raises(UsageError, match="over the limit of 10 keys"):
        trial_build(Inputs.of(sample).find_sources(), load_recipe())
