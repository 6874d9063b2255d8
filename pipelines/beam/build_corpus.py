"""A whole build as one transform of a user's pipeline."""

import os
from typing import Any

import apache_beam as beam

from ..build.job import Job
from ..build.packets import CorpusPacket, LaunchPacket
from ..corpus.manifest import Manifest, Shard
from ..inputs.inputs import Inputs
from ..inputs.summary import refuse_damage
from ..recipes.loading import RecipeLike, load_recipe
from ..storage import Folder, PathLike
from .executor import Executor
from .graph import BuildFromTasks, ListFiles
from .saved_pages import SavePages

# The number of the runner's workers is not known here.
_MIN_PARTITIONS = 16


class BuildCorpus(beam.PTransform):
    """Takes a PCollection of inputs or of pages, writes a corpus and yields its `Shard`s.

    A string is an input: a path, a glob, a URL or a crawl id. A page is a `Page` or a dictionary.

    Every worker must see `output` and `work`. Damage raises a `DamageError` once the corpus is
    written, unless it is allowed. Either way the manifest lists it.
    """

    def __init__(
        self,
        output: PathLike,
        recipe: RecipeLike = "c4",
        *,
        base_url: PathLike | None = None,
        source: str = "wet",
        work: PathLike | None = None,
        overwrite: bool = False,
        keep_work: bool = False,
        keep_rejected: float = 0,
        allow_damaged: bool = False,
    ) -> None:
        super().__init__()
        self.job = Job.of(output, load_recipe(recipe), work, overwrite, keep_work, keep_rejected)
        self.base_url = base_url
        self.source = source
        self.allow_damaged = allow_damaged

    def expand(self, elements: beam.PCollection) -> beam.PCollection:
        self.job.prepared.leave_files_for_workers()
        executor = Executor(self.job)
        pages, paths = elements | "TellPagesFromPaths" >> beam.Partition(_is_path, 2)
        saved = pages | "SavePages" >> SavePages(self.job)
        return (
            paths
            | "ListPaths" >> beam.combiners.ToList()
            | "Launch" >> beam.Map(_launch, beam.pvalue.AsList(saved), self.base_url, self.source)
            | "ListFiles" >> ListFiles(executor)
            | "Build" >> BuildFromTasks(executor)
            | "Shards" >> beam.FlatMap(_shards, self.job.output, self.allow_damaged)
        )


def _is_path(element: Any, _partitions: int) -> int:
    return int(isinstance(element, str | os.PathLike))


def _launch(paths: list[Any], saved: list[Any], base_url: Any, source: str) -> LaunchPacket:
    inputs = Inputs.of(paths, base_url, source=source) if paths or not saved else None
    in_order = tuple(sorted(saved, key=lambda file: file.name))
    return LaunchPacket(0, _MIN_PARTITIONS, inputs=inputs, saved_pages=in_order)


def _shards(corpus: CorpusPacket, output: Folder, allow_damaged: bool) -> list[Shard]:
    if not allow_damaged:
        refuse_damage(Manifest.read(output).files_read)
    return corpus.shards
