"""The Beam graph. Page text stays in the work folder; only keys pass through the shuffles."""

import pickle
from collections.abc import Callable, Iterable
from typing import Any

import apache_beam as beam

from .corpus.manifest import Manifest, Shard, refuse_damage
from .job import PathLike, Settings, Task, plan_tasks
from .recipe_files import RecipeLike, load_recipe
from .stages import Mail, run_stage
from .stages.messages import pack_task

Message = tuple[int, bytes]


class RunStage(beam.DoFn):
    """Runs a stage in the Beam worker's own process."""

    def __init__(self, stage: str) -> None:
        self.stage = stage

    def process(self, group: tuple[int, Iterable[bytes]]) -> Iterable[Any]:
        return run_stage(self.stage, group[0], list(group[1]))


def build_from_tasks(tasks: beam.PCollection, run: Callable[[str], beam.DoFn] = RunStage) -> beam.PCollection:
    """From packed tasks to pickled shard records."""

    def stage(name: str) -> beam.PTransform:
        return "Gather" >> beam.GroupByKey() | "Run" >> beam.ParDo(run(name)).with_output_types(Message)

    return (
        tasks
        | "Scan" >> stage("scan")
        | "DedupUrls" >> stage("choose")
        | "KeyText" >> stage("key")
        | "DedupText" >> stage("choose")
        | "Finish" >> stage("finish")
        | "Commit" >> stage("commit")
    )


def address_tasks(tasks: Iterable[Task]) -> Mail:
    return [(task.number, pack_task(task)) for task in tasks]


class BuildCorpus(beam.PTransform):
    """Takes a PCollection of paths (files, folders or globs), writes a corpus and yields its `Shard`s.

    Every worker must see `output` and `work`. Damage raises a `DamageError` once the corpus is
    written, unless it is allowed; either way the manifest lists it.
    """

    def __init__(
        self,
        output: PathLike,
        recipe: RecipeLike = "c4",
        *,
        work: PathLike | None = None,
        overwrite: bool = False,
        keep_work: bool = False,
        allow_damaged: bool = False,
    ) -> None:
        super().__init__()
        self.settings = Settings.of(output, work, load_recipe(recipe), overwrite, keep_work)
        self.allow_damaged = allow_damaged

    def expand(self, paths: beam.PCollection) -> beam.PCollection:
        tasks = (
            paths
            | "ListPaths" >> beam.combiners.ToList()
            | "Plan" >> beam.FlatMap(_plan, self.settings).with_output_types(Message)
        )
        shards = build_from_tasks(tasks) | "ShardRecords" >> beam.MapTuple(_shard_record)
        if self.allow_damaged:
            return shards
        return shards | "RefuseDamage" >> beam.ParDo(_RefuseDamage(self.settings)).with_output_types(Shard)


def _plan(paths: list[Any], settings: Settings) -> Mail:
    return address_tasks(plan_tasks(settings.find_sources(paths), settings, min_partitions=16))


def _shard_record(_key: int, message: bytes) -> Shard:
    shard: Shard = pickle.loads(message)
    return shard


class _RefuseDamage(beam.DoFn):
    def __init__(self, settings: Settings) -> None:
        self.output, self.checked = settings.output, False

    def process(self, shard: Shard) -> Iterable[Shard]:
        if not self.checked:
            refuse_damage(Manifest.read(self.output).inputs)
            self.checked = True
        yield shard
