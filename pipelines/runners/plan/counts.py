"""Counts what follows from the numbers of files and passes, and so cannot be scaled from a sample."""

from typing import NamedTuple

from ...build.planner import plan_passes
from ...build.tasks import MAX_SHARDS, count_index_parts, count_partitions
from ...recipes.recipe import Recipe
from ...steps.core.keys import key_type
from .workload import Workload

# A pass over a file stages a marker and its arrays, and also the pages if it changes them.
STAGED_OBJECTS_PER_PASS = 2
# A shard stages a marker, its URLs and its held-out documents.
STAGED_OBJECTS_PER_SHARD = 3
# A shard's output is its documents and two tables of the index.
OUTPUT_OBJECTS_PER_SHARD = 3

# A test compares these with the requests that S3 gets. Reading an object takes a HEAD and a GET.
READS_PER_INPUT = 2
# One looks for the marker of a pass, and the next pass reads that marker, the arrays and the pages.
READS_PER_STAGED_PASS = 7
# One looks for the shard's marker, and its URLs and its held-out documents are read back.
READS_PER_SHARD = 5
# A large object takes one more request for each part of this size.
READ_PART_BYTES = 16 * 2**20
WRITE_PART_BYTES = 10 * 2**20


class Requests(NamedTuple):
    writes: int
    reads: int


def count_staged_objects(files: int, recipe: Recipe) -> int:
    """Return the number of objects that a build leaves in its work folder for the clean-up."""
    staged_passes = plan_passes(recipe.placed_steps)[:-1]
    page_files = sum(one_pass.stages_pages for one_pass in staged_passes)
    objects_per_file = STAGED_OBJECTS_PER_PASS * len(staged_passes) + page_files
    return objects_per_file * files + STAGED_OBJECTS_PER_SHARD * _count_shards(files)


def count_requests(files: int, recipe: Recipe, input_bytes: int = 0, staging_bytes: int = 0) -> Requests:
    """Return the numbers of requests to an object store, apart from those of the clean-up."""
    shards = _count_shards(files)
    staged_passes = len(plan_passes(recipe.placed_steps)) - 1

    writes = count_staged_objects(files, recipe) + OUTPUT_OBJECTS_PER_SHARD * shards
    writes += staging_bytes // WRITE_PART_BYTES

    reads_per_file = READS_PER_INPUT + READS_PER_STAGED_PASS * staged_passes
    reads = reads_per_file * files + READS_PER_SHARD * shards
    # Each pass after the first reads the staged pages.
    reads += (input_bytes + staged_passes * staging_bytes) // READ_PART_BYTES
    return Requests(writes=writes, reads=reads)


def count_shuffle_elements(workload: Workload, recipe: Recipe, min_partitions: int) -> int:
    """Return an upper bound on the number of elements in all of a build's shuffles.

    For each corpus step, a file sends one element to each partition for which it has a key, and gets at
    most one back. So a large build's count is files times partitions.
    """
    passes = plan_passes(recipe.placed_steps)
    # An element holds at least one key, so small files reach only some of the partitions.
    most_keys = workload.shuffle_bytes // key_type(1).itemsize
    key_elements = 0
    for one_pass in passes:
        partitions = count_partitions(recipe, one_pass, workload.input_bytes, min_partitions)
        key_elements += len(one_pass.keyed) * min(workload.files * partitions, most_keys)
    duplicate_elements = key_elements

    # Each part of the URL index gets rows from every shard and the layout, and sends on its result.
    index_elements = (_count_shards(workload.files) + 2) * count_index_parts(workload.input_bytes)
    # A file's task is one more element before each pass and each round, and its result is one after the last.
    task_elements = 2 * len(passes) * workload.files
    return key_elements + duplicate_elements + index_elements + task_elements


def _count_shards(files: int) -> int:
    return min(files, MAX_SHARDS)
