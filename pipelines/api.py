"""A build as one Python call."""

import contextlib
import errno
import os
from collections.abc import Iterable

from .corpus.manifest import Manifest, refuse_damage
from .errors import BuildError, UsageError
from .job import PathLike, Settings
from .recipe_files import RecipeLike, load_recipe
from .runners.display import Display
from .runners.local import claim, count_cores, run_locally


def build_corpus(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    recipe: RecipeLike = "c4",
    *,
    workers: int | None = None,
    work: PathLike | None = None,
    overwrite: bool = False,
    keep_work: bool = False,
    allow_damaged: bool = False,
    progress: bool = False,
) -> Manifest:
    """Builds a corpus from WET files, folders or globs, or resumes one, and returns its manifest.

    Raises `UsageError` for an argument or input that cannot be used, and `BuildError` if the build
    cannot go on. Damaged input raises `DamageError` once the corpus is written, unless it is allowed.
    """
    if workers is not None and workers < 1:
        raise UsageError(f"There must be at least one worker, not {workers}.")
    settings = Settings.of(output, work, load_recipe(recipe), overwrite, keep_work)
    sources = settings.find_sources([inputs] if isinstance(inputs, str | os.PathLike) else inputs)
    try:
        with contextlib.ExitStack() as stack:
            stack.enter_context(claim(settings.output))
            stack.callback(settings.work.delete_if_empty)
            stack.enter_context(claim(settings.staging))
            display = stack.enter_context(contextlib.closing(Display(progress)))
            run_locally(sources, settings, workers or count_cores(), display)
    except OSError as error:
        raise BuildError(_describe(error, settings)) from error
    except MemoryError as error:
        raise BuildError("Memory ran out. Run the command again with fewer --workers.") from error
    manifest = Manifest.read(settings.output)
    if not allow_damaged:
        refuse_damage(manifest.inputs)
    return manifest


def _describe(error: OSError, settings: Settings) -> str:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        where = error.filename or f"{settings.output} or {settings.work}"
        return f"The disk is full under {where}. Free some space, and run the same command to resume."
    place = f"{error.filename}: " if error.filename else ""
    return f"The build stopped: {place}{error.strerror or error}. Run the same command to resume."
