"""Foresees a build's sizes, time and cost from a few of its files."""

import dataclasses
import math
from pathlib import Path
from typing import Any

from .crawl.inputs import Inputs, PathLike, Paths, look_up
from .errors import UsageError, as_build_errors
from .job import MAX_SHARDS
from .package import ASSETS
from .recipe_files import RecipeLike, load_recipe, read_toml
from .runners.local import count_cores
from .runners.memory import COPIES
from .stages.rehearsal import rehearse, warm_up

SAMPLED_FILES = 3
# Among small files, more are taken until they hold this much, since a few pages tell little.
SAMPLED_BYTES = 50 * 10**6
# Requests to an object store, as counted on S3 in the tests. Each 16 MiB read is one more.
WRITES_A_FILE, READS_A_FILE, WRITES_A_SHARD, READS_A_SHARD = 6, 25, 6, 13


@dataclasses.dataclass(frozen=True)
class Plan:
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
    runner: str
    workers: int
    cores: int
    wall_hours: float
    # For a local build.
    driver_bytes: int | None = None
    # For a cluster.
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
    """Builds a few files in a temporary folder, and scales what that took to all of them."""
    loaded, price = load_recipe(recipe), _read_prices(prices)
    if workers is not None and workers < 1:
        raise UsageError(f"There must be at least one worker, not {workers}.")
    with as_build_errors("the temporary folder"):
        sources = look_up(Inputs.of(inputs, base_url, max_files, sample, source).list_files())
        mean = max(1, sum(source.weight for source in sources) / len(sources))
        count = min(len(sources), max(SAMPLED_FILES, min(300, math.ceil(SAMPLED_BYTES / mean))))
        warm_up(loaded.changed({"allow_urls": [], "allow_domains": []}))
        trial = rehearse([sources[(2 * i + 1) * len(sources) // (2 * count)] for i in range(count)], loaded)
    read = sum(file.bytes for file in trial.manifest.inputs)
    size = sum(read / count if source.size is None else source.size for source in sources)
    scale, is_local = size / read, runner == "local"
    workers = workers or (
        count_cores() if is_local else math.ceil(min(len(sources), 400) / price["worker_vcpus"])
    )
    cores = workers if is_local else int(workers * price["worker_vcpus"])
    cpu_hours = trial.cpu_seconds * scale / 3600
    # One file is scanned by one core.
    hours = cpu_hours / min(cores, len(sources))
    plan = Plan(
        files=len(sources),
        sampled_files=count,
        input_bytes=round(size),
        inflated_bytes=round(scale * sum(file.inflated_bytes for file in trial.manifest.inputs)),
        pages=round(scale * trial.manifest.pages_in),
        documents=round(scale * trial.manifest.pages_out),
        output_bytes=round(scale * sum(shard.bytes for shard in trial.manifest.shards)),
        staging_bytes=round(scale * trial.staging_bytes),
        shuffle_bytes=round(scale * trial.shuffle_bytes),
        cpu_hours=cpu_hours,
        runner=runner,
        workers=workers,
        cores=cores,
        wall_hours=hours if is_local else hours / price["busy_share"] + price["overhead_minutes"] / 60,
    )
    return (
        dataclasses.replace(plan, driver_bytes=COPIES * plan.shuffle_bytes)
        if is_local
        else _priced(plan, price)
    )


def count_requests(files: int, input_bytes: int, staging_bytes: int) -> tuple[int, int]:
    """Writes and reads of an object store. Staged pages are read twice, and uploaded in parts of 10 MiB."""
    shards = min(files, MAX_SHARDS)
    writes = WRITES_A_FILE * files + WRITES_A_SHARD * shards + staging_bytes // (10 * 2**20)
    reads = READS_A_FILE * files + READS_A_SHARD * shards + (input_bytes + 2 * staging_bytes) // 2**24
    return writes, reads


def _priced(plan: Plan, price: dict[str, Any]) -> Plan:
    memory, disk = plan.workers * price["worker_memory_gb"], plan.workers * price["worker_disk_gb"]
    compute = plan.wall_hours * (plan.cores * price["vcpu_hour"] + memory * price["memory_gb_hour"])
    writes, reads = count_requests(plan.files, plan.input_bytes, plan.staging_bytes)
    dollars = {
        "compute": compute,
        "disks": plan.wall_hours * disk * price["disk_gb_hour"],
        "shuffle": plan.shuffle_bytes / 1e9 * price["shuffle_gb"] if plan.runner == "dataflow" else 0,
        "staging": plan.staging_bytes / 1e9 * price["storage_gb_month"] * plan.wall_hours / 730,
        "requests": (writes * price["thousand_writes"] + reads * price["thousand_reads"]) / 1000,
    }
    dollars["total"] = sum(dollars.values())
    if plan.runner == "dataflow":
        dollars["total_with_flexrs"] = dollars["total"] - compute * (1 - price["flexrs_share"])
    dollars["corpus_a_month"] = plan.output_bytes / 1e9 * price["storage_gb_month"]
    quota = {
        "vcpus": plan.cores,
        "memory_gb": round(memory),
        "disk_gb": round(disk),
        "addresses": plan.workers,
    }
    return dataclasses.replace(plan, quota=quota, dollars=dollars, prices_date=str(price["date"]))


def _read_prices(path: PathLike | None) -> dict[str, Any]:
    shipped, own = read_toml(ASSETS / "prices.toml"), read_toml(Path(path)) if path else {}
    for name, value in own.items():
        if name not in shipped:
            raise UsageError(f"{path}: there is no price {name!r}. See {ASSETS / 'prices.toml'}.")
        least = 0.01 if name in ("busy_share", "worker_vcpus") else 0
        if name != "date" and not (type(value) in (int, float) and least <= value < math.inf):
            raise UsageError(f"{path}: {name} must be a number of {least} or more, not {value!r}.")
    return shipped | own
