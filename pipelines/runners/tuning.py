"""How many workers and partitions a runner uses, and the environment of a worker process."""

import os

# A round of keys has at least this many partitions, so that every worker has some.
PARTITIONS_PER_WORKER = 4
SPARK_PARTITIONS_PER_CORE = 2

WORKER_ENVIRONMENT = {
    # Each worker has one core, so no library may start threads for the others.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    # Every batch needs the same buffers. Handing them back to the system in between is slow.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(128 * 2**20),
    "NUMPY_MADVISE_HUGEPAGE": "0",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}


def count_cores() -> int:
    return os.process_cpu_count() or 1
