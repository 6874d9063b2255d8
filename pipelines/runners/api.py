"""A build as one Python call."""

import contextlib

from ..build.job import Job
from ..corpus.manifest import Manifest
from ..errors import UsageError, as_build_errors
from ..inputs.inputs import Inputs, Paths
from ..inputs.summary import refuse_damage
from ..recipes.loading import RecipeLike, load_recipe
from ..storage import PathLike
from .display import Display
from .local.run import run_locally
from .spark import Spark
from .spark.run import run_on_spark
from .tuning import count_cores


def build_corpus(
    inputs: Paths,
    output: PathLike,
    recipe: RecipeLike = "c4",
    *,
    base_url: PathLike | None = None,
    max_files: int | None = None,
    sample: float | None = None,
    source: str = "wet",
    runner: Spark | None = None,
    workers: int | None = None,
    work: PathLike | None = None,
    overwrite: bool = False,
    keep_work: bool = False,
    keep_rejected: float = 0,
    allow_damaged: bool = False,
    progress: bool = False,
) -> Manifest:
    """Build a corpus, or resume one, on this machine or on Spark, and return its manifest.

    Raises `UsageError` for an argument or input that cannot be used, and `BuildError` if the build
    cannot go on. Damaged input raises `DamageError` once the corpus is written, unless it is allowed.
    """
    if workers is not None and workers < 1:
        raise UsageError(f"There must be at least one worker, not {workers}.")
    job = Job.of(output, load_recipe(recipe), work, overwrite, keep_work, keep_rejected)
    with as_build_errors(f"{job.output} or {job.work}"):
        sources = job.find_sources(Inputs.of(inputs, base_url, max_files, sample, source))
        with job.locked(), contextlib.closing(Display(progress)) as display:
            if runner:
                run_on_spark(sources, job, runner, workers, display)
            else:
                run_locally(sources, job, workers or count_cores(), display)
        manifest = Manifest.read(job.output)
    if not allow_damaged:
        refuse_damage(manifest.files_read)
    return manifest
