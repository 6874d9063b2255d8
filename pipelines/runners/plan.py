"""Projects a build's sizes, time and cost from a few of its files."""

import dataclasses
import math
from pathlib import Path
from typing import Any, NamedTuple

from ..build.in_process import trial_build, warm_up
from ..build.planner import plan_passes
from ..build.tasks import MAX_SHARDS, count_index_parts, count_partitions
from ..corpus.among_inputs import without_stray_corpora
from ..errors import UsageError, as_build_errors
from ..inputs.inputs import Inputs, Paths, look_up
from ..inputs.source import Source
from ..package import ASSETS
from ..recipes.loading import RecipeLike, load_recipe
from ..recipes.recipe import Recipe
from ..recipes.typed_values import read_toml
from ..steps.core.keys import key_type
from ..storage import PathLike
from .local import PARTITIONS_PER_WORKER, count_cores
from .memory import COPIES

SAMPLED_FILES = 3
# Among small files, more are taken until they hold this much, since a few pages tell little.
SAMPLED_BYTES = 50 * 10**6
MAX_SAMPLED_FILES = 300
# Unless told otherwise, a cluster has a core for each file, up to this many.
DEFAULT_CLUSTER_CORES = 400
# A marker and the arrays for each pass. A shard has a marker, its URLs and its held-out documents.
STAGED_OBJECTS_A_PASS = 2
STAGED_OBJECTS_A_SHARD = 3
# Requests to an object store, as the tests count them on S3. Each 16 MiB that is read takes one more.
READS_AN_INPUT = 2
READS_A_PASS = 7
READS_A_SHARD = 5
WRITES_A_SHARD = 3
OBJECTS_A_LISTING = 1000
HOURS_A_MONTH = 730


@dataclasses.dataclass(frozen=True)
class Workload:
    """What the sampled files took and gave, scaled to all files."""

    files: int
    sampled_files: int
    input_bytes: int
    inflated_bytes: int
    pages: int
    documents: int
    output_bytes: int
    staging_bytes: int
    shuffle_bytes: int
    cpu_hours: float


@dataclasses.dataclass(frozen=True)
class Plan(Workload):
    """A workload on a runner. Its `cpu_hours` include the time to pack and unpack the shuffled elements."""

    runner: str
    workers: int
    cores: int
    wall_hours: float
    # An upper bound.
    shuffle_elements: int
    # The clean-up deletes each with one request.
    staged_objects: int
    # What a real build may take or cost beyond these figures.
    left_out: list[str]
    # For a local build.
    driver_bytes: int | None = None
    # For a cluster. The clean-up is part of `wall_hours`.
    cleanup_hours: float | None = None
    quota: dict[str, int] | None = None
    dollars: dict[str, float] | None = None
    prices_date: str | None = None


class Requests(NamedTuple):
    writes: int
    reads: int


def plan_build(
    inputs: Paths,
    recipe: RecipeLike = "c4",
    *,
    base_url: PathLike | None = None,
    max_files: int | None = None,
    sample: float | None = None,
    source: str = "wet",
    runner: str = "local",
    workers: int | None = None,
    prices: PathLike | None = None,
) -> Plan:
    """Builds a few files in a temporary folder, and scales what that took to all of them."""
    rules = load_recipe(recipe)
    price = read_prices(prices)
    if workers is not None and workers < 1:
        raise UsageError(f"There must be at least one worker, not {workers}.")
    with as_build_errors("the temporary folder"):
        sources = look_up(
            Inputs.of(inputs, base_url, max_files, sample, source).list_files(without_stray_corpora)
        )
        workload = _measure(sources, rules)
        if runner == "local":
            return _plan_here(workload, rules, workers, price)
        return plan_on_cluster(workload, rules, runner, workers, price)


def _choose_sample(sources: list[Source]) -> list[Source]:
    """Returns a few files that are spread evenly over the list."""
    mean_bytes = max(1, sum(source.weight for source in sources) / len(sources))
    wanted = min(MAX_SAMPLED_FILES, math.ceil(SAMPLED_BYTES / mean_bytes))
    count = min(len(sources), max(SAMPLED_FILES, wanted))
    return [sources[(2 * i + 1) * len(sources) // (2 * count)] for i in range(count)]


def _measure(sources: list[Source], recipe: Recipe) -> Workload:
    sample = _choose_sample(sources)
    warm_up(recipe)
    trial = trial_build(sample, recipe)
    sampled_bytes = sum(file.bytes for file in trial.manifest.inputs)
    mean_bytes = sampled_bytes / len(sample)
    input_bytes = sum(mean_bytes if source.size is None else source.size for source in sources)
    scale = input_bytes / sampled_bytes
    return Workload(
        files=len(sources),
        sampled_files=len(sample),
        input_bytes=round(input_bytes),
        inflated_bytes=round(scale * sum(file.inflated_bytes for file in trial.manifest.inputs)),
        pages=round(scale * trial.manifest.pages_in),
        documents=round(scale * trial.manifest.pages_out),
        output_bytes=round(scale * sum(shard.bytes for shard in trial.manifest.shards)),
        staging_bytes=round(scale * trial.staging_bytes),
        shuffle_bytes=round(scale * trial.shuffle_bytes),
        cpu_hours=scale * trial.cpu_seconds / 3600,
    )


def _plan_here(workload: Workload, recipe: Recipe, workers: int | None, price: dict[str, Any]) -> Plan:
    workers = workers or count_cores()
    # One file is scanned by one core.
    busy_cores = min(workers, workload.files)
    elements = count_shuffle_elements(workload, recipe, PARTITIONS_PER_WORKER * busy_cores)
    workload = _with_element_time(workload, elements, price)
    return Plan(
        **dataclasses.asdict(workload),
        runner="local",
        workers=workers,
        cores=workers,
        wall_hours=workload.cpu_hours / busy_cores,
        shuffle_elements=elements,
        staged_objects=count_staged_objects(workload.files, recipe),
        left_out=["The time of downloads, and of deleting the staged objects."],
        driver_bytes=COPIES * workload.shuffle_bytes,
    )


def plan_on_cluster(
    workload: Workload, recipe: Recipe, runner: str, workers: int | None, price: dict[str, Any]
) -> Plan:
    """Projects the time and cost of a workload on workers that are all paid for from start to end."""
    workers = workers or math.ceil(min(workload.files, DEFAULT_CLUSTER_CORES) / price["worker_vcpus"])
    cores = max(1, int(workers * price["worker_vcpus"]))
    min_partitions = 4 * workers if runner == "dataflow" else 2 * int(price["worker_vcpus"])
    elements = count_shuffle_elements(workload, recipe, max(1, min_partitions))
    workload = _with_element_time(workload, elements, price)
    staged_objects = count_staged_objects(workload.files, recipe)

    busy_cores = min(cores, workload.files) * price["busy_share"]
    # One worker deletes all staged objects, so more workers do not shorten this.
    cleanup_hours = staged_objects / price["deletes_a_second"] / 3600
    plan = Plan(
        **dataclasses.asdict(workload),
        runner=runner,
        workers=workers,
        cores=cores,
        wall_hours=workload.cpu_hours / busy_cores + price["overhead_minutes"] / 60 + cleanup_hours,
        shuffle_elements=elements,
        staged_objects=staged_objects,
        left_out=_left_out_on_cluster(runner),
        cleanup_hours=cleanup_hours,
        quota={
            "vcpus": cores,
            "memory_gb": round(workers * price["worker_memory_gb"]),
            "disk_gb": round(workers * price["worker_disk_gb"]),
            "addresses": workers,
        },
        prices_date=str(price["date"]),
    )
    return dataclasses.replace(plan, dollars=_count_dollars(plan, recipe, price))


def _left_out_on_cluster(runner: str) -> list[str]:
    left_out = [
        "Autoscaling and its delay. Every worker is taken to run, and be paid for, from start to end.",
        "The runner's own CPU time and bytes, which grow with the number of shuffled elements.",
        "The time of downloads and uploads, and of requests that a store throttles.",
        "Transfer between regions or clouds, and the storage of a mirror.",
    ]
    if runner == "dataflow":
        left_out.append("The delayed start of a FlexRS job, of up to six hours.")
    return left_out


def count_shuffle_elements(workload: Workload, recipe: Recipe, min_partitions: int) -> int:
    """Returns an upper bound on the number of elements in all of a build's shuffles.

    In each round of dedup, a file sends one element to each partition for which it has a key, and gets at
    most one back. So a large build's count is files times partitions, which a sample cannot be scaled to.
    """
    passes = plan_passes(recipe.placed_steps)
    # An element holds at least one key, so small files reach only some of the partitions.
    most_keys = workload.shuffle_bytes // key_type(1).itemsize
    key_elements = 0
    for one_pass in passes:
        partitions = count_partitions(recipe, one_pass, workload.input_bytes, min_partitions)
        key_elements += len(one_pass.keyed) * min(workload.files * partitions, most_keys)
    index_parts = count_index_parts(workload.input_bytes)
    index_elements = (min(workload.files, MAX_SHARDS) + 2) * index_parts
    # A file's task is one more element before each pass and each round, and its result is one after the last.
    tasks = 2 * len(passes) * workload.files
    return 2 * key_elements + index_elements + tasks


def _with_element_time(workload: Workload, elements: int, price: dict[str, Any]) -> Workload:
    """Adds the CPU time that elements take. The sample has too few partitions to show it."""
    hours = elements * price["element_microseconds"] / 1e6 / 3600
    return dataclasses.replace(workload, cpu_hours=workload.cpu_hours + hours)


def count_staged_objects(files: int, recipe: Recipe) -> int:
    """Returns the number of objects that a build leaves in its work folder for the clean-up."""
    *staging_passes, _ = plan_passes(recipe.placed_steps)
    objects_a_file = sum(STAGED_OBJECTS_A_PASS + one_pass.stages_pages for one_pass in staging_passes)
    return objects_a_file * files + STAGED_OBJECTS_A_SHARD * min(files, MAX_SHARDS)


def count_requests(files: int, recipe: Recipe, input_bytes: int = 0, staging_bytes: int = 0) -> Requests:
    """Count the requests to an object store, apart from those of the clean-up.

    Each later pass reads the staged pages, which are uploaded in parts of 10 MiB.
    """
    shards = min(files, MAX_SHARDS)
    later_passes = len(plan_passes(recipe.placed_steps)) - 1
    writes = count_staged_objects(files, recipe) + WRITES_A_SHARD * shards + staging_bytes // (10 * 2**20)
    reads = (READS_AN_INPUT + READS_A_PASS * later_passes) * files + READS_A_SHARD * shards
    reads += (input_bytes + later_passes * staging_bytes) // 2**24
    return Requests(writes, reads)


def _count_dollars(plan: Plan, recipe: Recipe, price: dict[str, Any]) -> dict[str, float]:
    memory_gb = plan.workers * price["worker_memory_gb"]
    disk_gb = plan.workers * price["worker_disk_gb"]
    compute = plan.wall_hours * (plan.cores * price["vcpu_hour"] + memory_gb * price["memory_gb_hour"])
    staging_an_hour = plan.staging_bytes / 1e9 * price["storage_gb_month"] / HOURS_A_MONTH
    requests = count_requests(plan.files, recipe, plan.input_bytes, plan.staging_bytes)
    # A listing is billed as a write.
    listings = math.ceil(plan.staged_objects / OBJECTS_A_LISTING)
    writes = requests.writes + listings
    dollars = {
        "compute": compute,
        "disks": plan.wall_hours * disk_gb * price["disk_gb_hour"],
        "shuffle": plan.shuffle_bytes / 1e9 * price["shuffle_gb"] if plan.runner == "dataflow" else 0,
        "staging": staging_an_hour * plan.wall_hours,
        "soft_deleted_staging": staging_an_hour * 24 * price["soft_delete_days"],
        "requests": (writes * price["thousand_writes"] + requests.reads * price["thousand_reads"]) / 1000,
        "deletes": plan.staged_objects * price["thousand_deletes"] / 1000,
    }
    dollars["total"] = sum(dollars.values())
    if plan.runner == "dataflow":
        dollars["total_with_flexrs"] = dollars["total"] - compute * (1 - price["flexrs_share"])
    dollars["corpus_a_month"] = plan.output_bytes / 1e9 * price["storage_gb_month"]
    return dollars


def read_prices(path: PathLike | None = None) -> dict[str, Any]:
    """Returns the shipped prices and assumptions, with those of a user's file in their place."""
    shipped = read_toml(ASSETS / "prices.toml")
    own = read_toml(Path(path)) if path else {}
    for name, value in own.items():
        if name not in shipped:
            raise UsageError(f"{path}: there is no price {name!r}. See {ASSETS / 'prices.toml'}.")
        least = 0.01 if name in ("busy_share", "worker_vcpus", "deletes_a_second") else 0
        if name != "date" and not (type(value) in (int, float) and least <= value < math.inf):
            raise UsageError(f"{path}: {name} must be a number of {least} or more, not {value!r}.")
    return shipped | own
