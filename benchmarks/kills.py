"""Kills builds and training runs at random moments, resumes them, and compares them with unbroken ones.

A job is killed once in each stage, with SIGKILL to the driver, a worker or all, and then left to end.
That is repeated until the kills are used up. The exit status is 1 at the first difference.
"""

import argparse
import dataclasses
import hashlib
import importlib
import json
import multiprocessing
import os
import random
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import tripwire
from scaling import WORDS, write_crawl
from tripwire import Kill

BUILD_STAGES = [
    *("job.plan_tasks", "scan.run", "choose.run", "sketch.run", "key.run", "finish.run", "index.run"),
    *("commit.run", "publish.publish", "work_folder.release", "publish.remove_pending"),
]
TRAINING_STAGES = [
    "run_folder.describe",
    "metrics.__init__",
    "metrics.record",
    "run_folder.save",
    "metrics.close",
]
BUILDS = {
    "c4-plus": ["--recipe", "c4-plus", "--keep-rejected", "0.5"],
    "languages": ["--set", "languages=en,de,fr"],
    "c4": [],
}
JOBS = [*BUILDS, "pretrain", "finetune"]
# Jobs are forked from this process, since loading these takes longer than a job does.
LOADED_ONCE = {
    "pipelines": ["c4forge.pipelines.api", "c4forge.pipelines.runners.beam_steps"],
    "model": ["c4forge.model.train", "torch._dynamo", "torch.utils.tensorboard", "matplotlib.figure"],
}


@dataclasses.dataclass
class Job:
    name: str
    package: str
    arguments: list[object]
    stages: list[str]
    # All of the output that must not depend on kills.
    describe: Callable[[Path], dict[str, object]]


def corpus_bytes(corpus: Path) -> dict[str, object]:
    return {name: digest for name, digest in _digests(corpus).items() if name != "timing.json"}


def losses_and_weights(run: Path) -> dict[str, object]:
    rows = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    losses = [
        {name: x for name, x in row.items() if name not in ("tokens_per_second", "mfu")} for row in rows
    ]
    return {
        "losses": losses,
        **{name: x for name, x in _digests(run).items() if not name.startswith(("tensorboard", "metrics"))},
    }


def _digests(folder: Path) -> dict[str, object]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


@dataclasses.dataclass
class Attempt:
    status: int | None
    said: str
    steps: dict[str, int]
    was_killed: bool


def attempt(job: Job, output: Path, kill: Kill | None = None) -> Attempt:
    def run(folder: Path) -> None:
        os.dup2(log := os.open(folder / "log", os.O_WRONLY | os.O_CREAT), 1)
        os.dup2(log, 2)
        (folder / "sitecustomize.py").write_text("import tripwire\ntripwire.arm()\n")
        paths = [folder, Path(tripwire.__file__).parent, os.environ.get("PYTHONPATH", "")]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, map(str, paths)))
        os.environ[tripwire.VARIABLE] = json.dumps(tripwire.Wire(os.getpid(), str(folder), job.stages, kill))
        tripwire.arm()
        sys.exit(command.main([*map(str, job.arguments), "--output", str(output)]))

    command = importlib.import_module(f"c4forge.{job.package}.cli")
    for module in LOADED_ONCE[job.package]:
        importlib.import_module(module)
    # Nothing waits for the workers of a killed driver: a user's next command would not either.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        driver = multiprocessing.get_context("fork").Process(target=run, args=(folder,))
        driver.start()
        driver.join()
        steps = {stage: (folder / stage).stat().st_size for stage in job.stages}
        return Attempt(driver.exitcode, (folder / "log").read_text(), steps, (folder / "killed").exists())


def unbroken(job: Job, output: Path) -> dict[str, int]:
    whole = attempt(job, output)
    if whole.status or not all(whole.steps.values()):
        sys.exit(f"{job.name} ended with status {whole.status}, after the steps {whole.steps}:\n{whole.said}")
    return whole.steps


def kill_and_resume(job: Job, output: Path, plan: list[Kill]) -> list[Kill]:
    """Runs the job to its end, and returns the kills that came before that."""
    landed: list[Kill] = []
    for kill in [*plan, None]:
        ended = attempt(job, output, kill)
        # A kill may come when the corpus is complete, and such a corpus is not built again.
        if not ended.was_killed and (ended.status == 0 or "holds a finished corpus" in ended.said):
            break
        if not (kill and ended.was_killed):
            sys.exit(f"{job.name} ended with status {ended.status} after {landed}:\n{ended.said}")
        landed.append(kill)
    return landed


def torment(job: Job, folder: Path, count: int, rng: random.Random) -> None:
    steps, output = unbroken(job, folder / job.name), folder / "killed"
    expected, kills, rounds = job.describe(folder / job.name), [], 0
    while len(kills) < count:
        # The stages that have had the fewest kills come first.
        had = Counter(kill.stage for kill in kills)
        stages = sorted(rng.sample(job.stages, len(job.stages)), key=had.__getitem__)[: count - len(kills)]
        plan = [
            Kill(
                stage,
                rng.randint(1, steps[stage]),
                rng.choice([0, 10 ** rng.uniform(-4, -2)]),
                rng.choice(["driver", "worker", "group"]),
            )
            for stage in sorted(stages, key=job.stages.index)
        ]
        landed = kill_and_resume(job, output, plan)
        found = job.describe(output)
        if differing := sorted(name for name in found | expected if found.get(name) != expected.get(name)):
            sys.exit(f"{job.name} differs in {', '.join(differing)} after {landed}.")
        shutil.rmtree(output)
        kills, rounds = kills + landed, rounds + 1
    by_stage, by_victim = (
        ", ".join(f"{name} {number}" for name, number in Counter(names).items())
        for names in ([kill.stage for kill in kills], sorted(kill.victim for kill in kills))
    )
    print(f"| {job.name} | {len(kills)} | {rounds} | {by_victim} | {by_stage} | yes |", flush=True)


def build_jobs(folder: Path) -> list[Job]:
    from c4forge.pipelines.sample import write_sample

    write_crawl(folder / "crawl", 3, 100, shared_line=True)
    write_sample(folder / "crawl")
    common = ["build", folder / "crawl", "--workers", 2, "--set", "validation_one_in=10"]
    stages = {name: [x for x in BUILD_STAGES if x != "sketch.run" or name == "c4-plus"] for name in BUILDS}
    return [
        Job(name, "pipelines", common + more, stages[name], corpus_bytes) for name, more in BUILDS.items()
    ]


def training_jobs(folder: Path, rng: random.Random) -> list[Job]:
    from c4forge.pipelines import build_corpus

    corpus, vocabulary, task = folder / "corpus", folder / "spiece.model", folder / "task.tsv"
    build_corpus(folder / "crawl", corpus, workers=1)
    unbroken(Job("vocab", "model", ["vocab", corpus, "--size", 300], [], _digests), vocabulary)
    rows = (
        f"{' '.join(rng.choices(WORDS.split(), k=3))} {['not', 'for'][i % 2]}\t{i % 2}\n" for i in range(16)
    )
    task.write_text("sentence\tlabel\n" + "".join(rows))
    common = [
        "--batch-size",
        8,
        "--input-length",
        24,
        "--dropout",
        0.1,
        "--save-every",
        3,
        "--loader-workers",
        1,
    ]
    pretrain = ["pretrain", corpus, "--vocab", vocabulary, "--steps", 12, "--validate-every", 6]
    unbroken(
        Job("start", "model", [*pretrain, *common, "--steps", 1], [], _digests), start := folder / "start"
    )
    finetune = ["finetune", start, "--task", "sst2", "--train", task, "--validation", task]
    finetune += ["--steps", 16, "--validate-every", 4, "--learning-rate", 0.02]
    return [Job(x[0], "model", x + common, TRAINING_STAGES, losses_and_weights) for x in (pretrain, finetune)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--builds", type=int, default=50, help="kills of builds")
    parser.add_argument("--runs", type=int, default=20, help="kills of training runs")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS, help="those that share the kills")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    # The models are too small to gain from threads.
    os.environ["OMP_NUM_THREADS"] = "1"
    rng = random.Random(args.seed)
    print(
        "| Job | Kills | Outputs compared | Victims | Stages | Same |\n|---|--:|--:|---|---|---|", flush=True
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        builds = build_jobs(folder)
        runs = training_jobs(folder, rng) if args.runs else []
        for jobs, count in ((builds, args.builds), (runs, args.runs)):
            chosen = [job for job in jobs if job.name in args.jobs]
            for number, job in enumerate(chosen[:count]):
                torment(job, folder, len(range(number, count, len(chosen))), rng)


if __name__ == "__main__":
    main()
