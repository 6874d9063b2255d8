"""Kills builds and training runs at random moments, resumes them, and compares them with unbroken ones.

A job is killed once in each phase, with SIGKILL to the driver, a worker or all, and then left to end.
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
from scaling import WORDS, Crawl, write_crawl
from tripwire import Kill

# Each phase is a function, as module.function, in the order in which they first run.
BUILD_PHASES = [
    "tasks.plan_tasks",
    "passes.run_pass",
    "first_pass.read_file",
    "staging.save",
    "rounds.resolve_partition",
    "later_passes.resume_file",
    "passes._run_later_pass",
    "shards.write_training_shard",
    "shards.finish",
    "shards.write_url_index_part",
    "commit.commit",
    "publish.publish",
    "work_folder.delete_passes",
    "work_folder.release",
    "publish.remove_pending",
]
TRAINING_PHASES = [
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
    # No named recipe stages text in a pass after the first, as this order does.
    "reordered": ["--steps", "strip_lines,newest_capture,near_duplicates,clean_lines,dedup,split"],
}
JOBS = [*BUILDS, "pretrain", "finetune"]
# Jobs are forked from this process, since loading these takes longer than a job does.
LOADED_ONCE = {
    "pipelines": ["c4forge.pipelines.runners.api", "c4forge.pipelines.runners.local.executor"],
    "model": ["c4forge.model.train", "torch._dynamo", "torch.utils.tensorboard", "matplotlib.figure"],
}


@dataclasses.dataclass
class Job:
    name: str
    # "pipelines" or "model", whose command gets the arguments.
    package: str
    arguments: list[object]
    phases: list[str]
    # Returns all of the output that must not depend on kills.
    describe: Callable[[Path], dict[str, object]]


@dataclasses.dataclass
class Attempt:
    status: int | None
    log: str
    # The number of moments that each phase went through.
    moments: dict[str, int]
    was_killed: bool


def corpus_bytes(corpus: Path) -> dict[str, object]:
    return {name: digest for name, digest in _digests(corpus).items() if name != "timing.json"}


def losses_and_weights(run: Path) -> dict[str, object]:
    rows = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    for row in rows:
        for rate in ("tokens_per_second", "mfu"):
            row.pop(rate, None)
    digests = _digests(run)
    files = {name: digests[name] for name in digests if not name.startswith(("tensorboard", "metrics"))}
    return {"losses": rows, **files}


def _digests(folder: Path) -> dict[str, object]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def attempt(job: Job, output: Path, kill: Kill | None = None) -> Attempt:
    """Run the job once in a new process, until it ends or is killed."""
    command = importlib.import_module(f"c4forge.{job.package}.cli")
    for module in LOADED_ONCE[job.package]:
        importlib.import_module(module)

    def run_driver(folder: Path) -> None:
        log = os.open(folder / "log", os.O_WRONLY | os.O_CREAT)
        os.dup2(log, sys.stdout.fileno())
        os.dup2(log, sys.stderr.fileno())
        # Each worker that the job starts imports this file first.
        (folder / "sitecustomize.py").write_text("import tripwire\ntripwire.arm()\n")
        paths = [str(folder), str(Path(tripwire.__file__).parent), os.environ.get("PYTHONPATH")]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        os.environ[tripwire.VARIABLE] = json.dumps(tripwire.Wire(os.getpid(), str(folder), job.phases, kill))
        tripwire.arm()
        sys.exit(command.main([*map(str, job.arguments), "--output", str(output)]))

    # Nothing waits for the workers of a killed driver: a user's next command would not either.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        driver = multiprocessing.get_context("fork").Process(target=run_driver, args=(folder,))
        driver.start()
        driver.join()
        moments = {phase: (folder / phase).stat().st_size for phase in job.phases}
        return Attempt(driver.exitcode, (folder / "log").read_text(), moments, (folder / "killed").exists())


def run_unbroken(job: Job, output: Path) -> dict[str, int]:
    """Run the job with no kill, and return the number of moments in each phase."""
    whole = attempt(job, output)
    if whole.status or not all(whole.moments.values()):
        sys.exit(f"{job.name} ended with status {whole.status}, after {whole.moments}:\n{whole.log}")
    return whole.moments


def kill_and_resume(job: Job, output: Path, plan: list[Kill]) -> list[Kill]:
    """Run the job again and again until it ends, and return the kills that came before that."""
    landed: list[Kill] = []
    for kill in [*plan, None]:
        ended = attempt(job, output, kill)
        # A kill may come when the corpus is complete, and such a corpus is not built again.
        if not ended.was_killed and (ended.status == 0 or "holds a finished corpus" in ended.log):
            break
        if not (kill and ended.was_killed):
            sys.exit(f"{job.name} ended with status {ended.status} after {landed}:\n{ended.log}")
        landed.append(kill)
    return landed


def plan_kills(moments: dict[str, int], earlier: list[Kill], most: int, rng: random.Random) -> list[Kill]:
    """Draw one kill for each of the phases that have had the fewest, in the order in which they run."""
    kills_so_far = Counter(kill.phase for kill in earlier)
    shuffled = rng.sample(list(moments), len(moments))
    chosen = sorted(shuffled, key=lambda phase: kills_so_far[phase])[:most]
    return [
        Kill(
            phase,
            moment=rng.randint(1, moments[phase]),
            delay=rng.choice([0, 10 ** rng.uniform(-4, -2)]),
            victim=rng.choice(["driver", "worker", "group"]),
        )
        for phase in moments
        if phase in chosen
    ]


def check_job(job: Job, folder: Path, count: int, rng: random.Random) -> None:
    """Kill the job so many times, compare each finished output with the unbroken one, and print a row."""
    moments = run_unbroken(job, folder / job.name)
    expected = job.describe(folder / job.name)
    output = folder / "killed"
    kills: list[Kill] = []
    outputs_compared = 0
    while len(kills) < count:
        landed = kill_and_resume(job, output, plan_kills(moments, kills, count - len(kills), rng))
        found = job.describe(output)
        if differing := sorted(name for name in found | expected if found.get(name) != expected.get(name)):
            sys.exit(f"{job.name} differs in {', '.join(differing)} after {landed}.")
        shutil.rmtree(output)
        kills += landed
        outputs_compared += 1
    victims = _counted(sorted(kill.victim for kill in kills))
    phases = _counted([kill.phase for kill in kills])
    print(f"| {job.name} | {len(kills)} | {outputs_compared} | {victims} | {phases} | yes |", flush=True)


def _counted(names: list[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in Counter(names).items())


def build_jobs(folder: Path) -> list[Job]:
    from c4forge.pipelines.inputs.sample import write_sample

    write_crawl(folder / "crawl", Crawl(3, 100, True))
    write_sample(folder / "crawl")
    common = ["build", folder / "crawl", "--workers", 2, "--set", "validation_one_in=10"]
    return [
        Job(name, "pipelines", [*common, *options], BUILD_PHASES, corpus_bytes)
        for name, options in BUILDS.items()
    ]


def training_jobs(folder: Path, rng: random.Random) -> list[Job]:
    """Make a corpus, a vocabulary, a task and a model to start from, and return the jobs that use them."""
    from c4forge.pipelines import build_corpus

    corpus = folder / "corpus"
    build_corpus(folder / "crawl", corpus, workers=1)
    vocabulary = folder / "spiece.model"
    run_unbroken(Job("vocab", "model", ["vocab", corpus, "--size", 300], [], _digests), vocabulary)

    task = folder / "task.tsv"
    rows = ["sentence\tlabel\n"]
    for last_word, label in [("not", 0), ("for", 1)] * 8:
        rows.append(f"{' '.join(rng.choices(WORDS.split(), k=3))} {last_word}\t{label}\n")
    task.write_text("".join(rows))

    common = ["--batch-size", 8, "--input-length", 24, "--dropout", 0.1]
    common += ["--save-every", 3, "--loader-workers", 1]
    pretrain = ["pretrain", corpus, "--vocab", vocabulary, "--steps", 12, "--validate-every", 6, *common]
    start = folder / "start"
    run_unbroken(Job("start", "model", [*pretrain, "--steps", 1], [], _digests), start)
    finetune = ["finetune", start, "--task", "sst2", "--train", task, "--validation", task]
    finetune += ["--steps", 16, "--validate-every", 4, "--learning-rate", 0.02, *common]
    return [
        Job("pretrain", "model", pretrain, TRAINING_PHASES, losses_and_weights),
        Job("finetune", "model", finetune, TRAINING_PHASES, losses_and_weights),
    ]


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
    print("| Job | Kills | Outputs compared | Victims | Phases | Same |")
    print("|---|--:|--:|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        builds = build_jobs(folder)
        runs = training_jobs(folder, rng) if args.runs else []
        for jobs, count in ((builds, args.builds), (runs, args.runs)):
            chosen = [job for job in jobs if job.name in args.jobs]
            for number, job in enumerate(chosen[:count]):
                # The kills are dealt out to the jobs in turn.
                share = len(range(number, count, len(chosen)))
                check_job(job, folder, share, rng)


if __name__ == "__main__":
    main()
