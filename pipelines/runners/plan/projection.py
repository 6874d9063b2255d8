"""Projects the time and the cost of a workload on a runner."""

import dataclasses
import math

from ...corpus.among_inputs import without_stray_corpora
from ...errors import UsageError, as_build_errors
from ...inputs.inputs import Inputs, Paths, look_up
from ...inputs.text_bundles import with_text_files_bundled
from ...recipes.loading import RecipeLike, load_recipe
from ...recipes.recipe import Recipe
from ...storage import PathLike
from ..local.memory import KEY_COPIES
from ..tuning import PARTITIONS_PER_WORKER, SPARK_PARTITIONS_PER_CORE, count_cores
from .counts import count_requests, count_shuffle_elements, count_staged_objects
from .prices import Prices, read_prices
from .workload import Workload, measure_workload

# Unless told otherwise, a cluster has a core for each file, up to this many.
DEFAULT_CLUSTER_CORES = 400
OBJECTS_PER_LISTING = 1000
HOURS_PER_MONTH = 730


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
    """Build a few files in a temporary folder, and scale what that took to all of them."""
    loaded_recipe = load_recipe(recipe)
    loaded_prices = read_prices(prices)
    if workers is not None and workers < 1:
        raise UsageError(f"There must be at least one worker, not {workers}.")
    with as_build_errors("the temporary folder"):
        listed = Inputs.of(inputs, base_url, max_files, sample, source).list_files(without_stray_corpora)
        workload = measure_workload(with_text_files_bundled(look_up(listed)), loaded_recipe)
        if runner == "local":
            plan = _plan_locally(workload, loaded_recipe, workers or count_cores(), loaded_prices)
        else:
            plan = plan_on_cluster(workload, loaded_recipe, runner, workers, loaded_prices)
    if loaded_recipe.frozen_inputs:
        plan.left_out.append("Reading the frozen corpus, its keys, and the text that it removes.")
    return plan


def _plan_locally(workload: Workload, recipe: Recipe, workers: int, prices: Prices) -> Plan:
    # One file is read by one core.
    busy_cores = min(workers, workload.files)
    elements = count_shuffle_elements(workload, recipe, PARTITIONS_PER_WORKER * busy_cores)
    workload = _with_element_time(workload, elements, prices)
    return Plan(
        **dataclasses.asdict(workload),
        runner="local",
        workers=workers,
        cores=workers,
        wall_hours=workload.cpu_hours / busy_cores,
        shuffle_elements=elements,
        staged_objects=count_staged_objects(workload.files, recipe),
        left_out=["The time of downloads, and of deleting the staged objects."],
        driver_bytes=KEY_COPIES * workload.shuffle_bytes,
    )


def plan_on_cluster(
    workload: Workload, recipe: Recipe, runner: str, workers: int | None, prices: Prices
) -> Plan:
    """Project the time and cost of a workload on workers that are all paid for from start to end."""
    workers = workers or math.ceil(min(workload.files, DEFAULT_CLUSTER_CORES) / prices.worker_vcpus)
    cores = max(1, int(workers * prices.worker_vcpus))
    elements = count_shuffle_elements(workload, recipe, _min_partitions(runner, workers, prices))
    workload = _with_element_time(workload, elements, prices)
    staged_objects = count_staged_objects(workload.files, recipe)

    busy_cores = min(cores, workload.files) * prices.busy_share
    working_hours = workload.cpu_hours / busy_cores
    # One worker deletes all staged objects, so more workers do not shorten this.
    cleanup_hours = staged_objects / prices.deletes_a_second / 3600
    plan = Plan(
        **dataclasses.asdict(workload),
        runner=runner,
        workers=workers,
        cores=cores,
        wall_hours=working_hours + prices.overhead_minutes / 60 + cleanup_hours,
        shuffle_elements=elements,
        staged_objects=staged_objects,
        left_out=_left_out_on_cluster(runner),
        cleanup_hours=cleanup_hours,
        quota={
            "vcpus": cores,
            "memory_gb": round(workers * prices.worker_memory_gb),
            "disk_gb": round(workers * prices.worker_disk_gb),
            "addresses": workers,
        },
        prices_date=prices.date,
    )
    return dataclasses.replace(plan, dollars=_count_dollars(plan, recipe, prices))


def _min_partitions(runner: str, workers: int, prices: Prices) -> int:
    if runner == "dataflow":
        return PARTITIONS_PER_WORKER * workers
    return max(1, SPARK_PARTITIONS_PER_CORE * int(prices.worker_vcpus))


def _with_element_time(workload: Workload, elements: int, prices: Prices) -> Workload:
    """Add the CPU time that shuffled elements take. The sample has too few partitions to show it."""
    hours = elements * prices.element_microseconds / 1e6 / 3600
    return dataclasses.replace(workload, cpu_hours=workload.cpu_hours + hours)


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


def _count_dollars(plan: Plan, recipe: Recipe, prices: Prices) -> dict[str, float]:
    """Return each item of the bill, the total, and the monthly cost of keeping the corpus."""
    memory_gb = plan.workers * prices.worker_memory_gb
    disk_gb = plan.workers * prices.worker_disk_gb
    compute_per_hour = plan.cores * prices.vcpu_hour + memory_gb * prices.memory_gb_hour
    staging_per_hour = plan.staging_bytes / 1e9 * prices.storage_gb_month / HOURS_PER_MONTH
    is_dataflow = plan.runner == "dataflow"
    dollars = {
        "compute": plan.wall_hours * compute_per_hour,
        "disks": plan.wall_hours * disk_gb * prices.disk_gb_hour,
        "shuffle": plan.shuffle_bytes / 1e9 * prices.shuffle_gb if is_dataflow else 0,
        "staging": staging_per_hour * plan.wall_hours,
        "soft_deleted_staging": staging_per_hour * 24 * prices.soft_delete_days,
        "requests": _cost_of_requests(plan, recipe, prices),
        "deletes": plan.staged_objects * prices.thousand_deletes / 1000,
    }
    dollars["total"] = sum(dollars.values())
    if is_dataflow:
        flexrs_saving = dollars["compute"] * (1 - prices.flexrs_share)
        dollars["total_with_flexrs"] = dollars["total"] - flexrs_saving
    dollars["corpus_a_month"] = plan.output_bytes / 1e9 * prices.storage_gb_month
    return dollars


def _cost_of_requests(plan: Plan, recipe: Recipe, prices: Prices) -> float:
    requests = count_requests(plan.files, recipe, plan.input_bytes, plan.staging_bytes)
    # A listing is billed as a write.
    listings = math.ceil(plan.staged_objects / OBJECTS_PER_LISTING)
    writes = requests.writes + listings
    return (writes * prices.thousand_writes + requests.reads * prices.thousand_reads) / 1000
