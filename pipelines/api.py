"""A build as one Python call."""

import contextlib

from .corpus.manifest import Manifest, refuse_damage
from .crawl.inputs import Inputs, PathLike, Paths
from .errors import UsageError, as_build_errors
from .job import Settings
from .recipe_files import RecipeLike, load_recipe
from .runners.display import Display
from .runners.local import count_cores, run_locally
from .runners.locks import claim_folders
from .runners.spark import Spark, run_on_spark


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
    """Builds a corpus, or resumes one, on this machine or on Spark, and returns its manifest.

    Raises `UsageError` for an argument or input that cannot be used, and `BuildError` if the build
    cannot go on. Damaged input raises `DamageError` once the corpus is written, unless it is allowed.
    """
    if workers is not None and workers < 1:
        raise UsageError(f"There must be at least one worker, not {workers}.")
    settings = Settings.of(output, work, load_recipe(recipe), overwrite, keep_work, keep_rejected)
    with as_build_errors(f"{settings.output} or {settings.work}"):
        sources = settings.find_sources(Inputs.of(inputs, base_url, max_files, sample, source))
        with claim_folders(settings), contextlib.closing(Display(progress)) as display:
            if runner:
                run_on_spark(sources, settings, runner, workers, display)
            else:
                run_locally(sources, settings, workers or count_cores(), display)
        manifest = Manifest.read(settings.output)
    if not allow_damaged:
        refuse_damage(manifest.inputs)
    return manifest
