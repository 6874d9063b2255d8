"""The Beam graph. Page text stays in the work folder; only keys pass through the shuffles."""

import pickle
from collections.abc import Callable, Iterable
from typing import Any

import apache_beam as beam

from . import package
from .corpus.manifest import Manifest, Shard, refuse_damage
from .crawl.inputs import Inputs, PathLike
from .errors import BuildError, UsageError, as_build_errors
from .job import Settings
from .recipe import Recipe
from .recipe_files import RecipeLike, load_recipe
from .stages import run_stage, stages_of
from .stages.launch import Launch

Message = tuple[int, bytes]


class RunStage(beam.DoFn):
    """Runs a stage in the Beam worker's own process."""

    def __init__(self, stage: str) -> None:
        self.stage, self.version = stage, f"{package.version()}+{package.code_digest()}"

    def process(self, group: tuple[int, Iterable[bytes]]) -> Iterable[Any]:
        try:
            if self.version != (ours := RunStage(self.stage).version):
                raise UsageError(
                    f"The job needs c4forge {self.version}, and a worker has {ours}. Install the same."
                )
            with as_build_errors("a worker's folders"):
                mail = run_stage(self.stage, group[0], list(group[1]))
        except BuildError as error:
            raise error.tagged() from error
        # For a runner's own progress view. No count in the manifest comes from a metric.
        beam.metrics.Metrics.counter("c4forge", f"{self.stage}_done").inc()
        return mail


def stage(name: str, run: Callable[[str], beam.DoFn] = RunStage) -> beam.PTransform:
    return "Gather" >> beam.GroupByKey() | "Run" >> beam.ParDo(run(name)).with_output_types(Message)


def build_from_tasks(
    messages: beam.PCollection, recipe: Recipe, run: Callable[[str], beam.DoFn] = RunStage
) -> beam.PCollection:
    """From packed tasks, through each of the stages, to the pickled list of shards."""
    for label, name in stages_of(recipe).items():
        messages = messages | label >> stage(name, run)
    return messages


def build_on_cluster(pipeline: beam.Pipeline, launch: Launch, checks: int) -> beam.PCollection:
    """Access is checked in so many tasks, to reach many workers, before the first scan can start."""
    launches = (
        pipeline
        | "Start" >> beam.Impulse()
        | "Launch" >> beam.FlatMap(_copies, pickle.dumps(launch), checks).with_output_types(Message)
    )
    tasks = launches | "CheckAccess" >> stage("check") | "ListFiles" >> stage("enlist")
    return build_from_tasks(tasks, launch.settings.recipe)


def _copies(_start: bytes, launch: bytes, count: int) -> Iterable[Any]:
    return [(key, launch) for key in range(count)]


class BuildCorpus(beam.PTransform):
    """Takes a PCollection of inputs (paths, globs, URLs, crawl ids), writes a corpus and yields its `Shard`s.

    Every worker must see `output` and `work`. Damage raises a `DamageError` once the corpus is
    written, unless it is allowed; either way the manifest lists it.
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
        self.settings = Settings.of(output, work, load_recipe(recipe), overwrite, keep_work, keep_rejected)
        self.base_url, self.source, self.allow_damaged = base_url, source, allow_damaged

    def expand(self, paths: beam.PCollection) -> beam.PCollection:
        tasks = (
            paths
            | "ListPaths" >> beam.combiners.ToList()
            | "Launch"
            >> beam.Map(_launch, self.settings, self.base_url, self.source).with_output_types(Message)
            | "ListFiles" >> stage("enlist")
        )
        done = build_from_tasks(tasks, self.settings.recipe)
        output = None if self.allow_damaged else self.settings.output
        return done | "ShardRecords" >> beam.FlatMap(_shard_records, output).with_output_types(Shard)


def _launch(paths: list[Any], settings: Settings, base_url: Any, source: str) -> Message:
    return 0, pickle.dumps(
        Launch(settings, min_partitions=16, inputs=Inputs.of(paths, base_url, source=source))
    )


def _shard_records(message: Message, checked_for_damage: Any) -> Iterable[Shard]:
    if checked_for_damage:
        refuse_damage(Manifest.read(checked_for_damage).inputs)
    shards: list[Shard] = pickle.loads(message[1])
    return shards
