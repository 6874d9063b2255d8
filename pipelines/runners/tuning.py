"""The environment of a worker process, on any runner that lets us set it."""

WORKER_ENVIRONMENT = {
    # Each worker has one core, so no library may start threads for the others.
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    # Every batch needs the same buffers. Handing them back to the system in between is slow.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(128 * 2**20),
    "NUMPY_MADVISE_HUGEPAGE": "0",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}
