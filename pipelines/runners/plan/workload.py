"""Builds a sample of the input files, and scales what that took to all of them."""

import dataclasses
import math

from ...build.in_process import trial_build, warm_up
from ...inputs.source import Source
from ...recipes.recipe import Recipe

SAMPLED_FILES = 3
# Among small files, more are taken until they hold this much, since a few pages tell little.
SAMPLED_BYTES = 50 * 10**6
MAX_SAMPLED_FILES = 300


@dataclasses.dataclass(frozen=True)
class Workload:
    """The size of a build, whichever runner does it."""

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


def measure_workload(sources: list[Source], recipe: Recipe) -> Workload:
    sample = _choose_sample(sources)
    # Compiling the kernels must not count as the sample's time.
    warm_up(recipe)
    trial = trial_build(sample, recipe)
    manifest = trial.manifest

    sampled_bytes = sum(file.bytes for file in manifest.inputs)
    mean_bytes = sampled_bytes / len(sample)
    # A file whose size is not known is taken to be as large as the sampled ones.
    input_bytes = sum(mean_bytes if source.size is None else source.size for source in sources)
    scale = input_bytes / sampled_bytes
    return Workload(
        files=len(sources),
        sampled_files=len(sample),
        input_bytes=round(input_bytes),
        inflated_bytes=round(scale * sum(file.inflated_bytes for file in manifest.inputs)),
        pages=round(scale * manifest.pages_in),
        documents=round(scale * manifest.pages_out),
        output_bytes=round(scale * sum(shard.bytes for shard in manifest.shards)),
        staging_bytes=round(scale * trial.staging_bytes),
        shuffle_bytes=round(scale * trial.shuffle_bytes),
        cpu_hours=scale * trial.cpu_seconds / 3600,
    )


def _choose_sample(sources: list[Source]) -> list[Source]:
    """Divide the list into a few equal stretches, and return the middle file of each."""
    mean_bytes = max(1, sum(source.weight for source in sources) / len(sources))
    enough_files = min(MAX_SAMPLED_FILES, math.ceil(SAMPLED_BYTES / mean_bytes))
    count = min(len(sources), max(SAMPLED_FILES, enough_files))
    return [sources[(2 * i + 1) * len(sources) // (2 * count)] for i in range(count)]
