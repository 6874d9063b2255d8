"""The Beam graph of a build. Page text stays in the work folder, and only keys pass through the shuffles.

    tasks -> RunPass -> ResolveKeys -> RunPass -> ResolveKeys -> WriteShards -> WriteUrlIndex -> Commit
                    keys        duplicates    keys        duplicates     results and URLs   results

There is one `RunPass` and one `ResolveKeys` for each pass but the last, which `WriteShards` runs. For a step
that forms clusters, `LinkPages` and `FindClusters` follow its `ResolveKeys`.
"""

import functools
from typing import Any

import apache_beam as beam

from ..build.cluster_rounds import find_clusters, link_pages
from ..build.commit import commit
from ..build.launch import check_worker, list_tasks
from ..build.packets import (
    CorpusPacket,
    LaunchPacket,
    ResultPacket,
    ResultsAndUrls,
    TaskPacket,
    TasksAndDuplicates,
    TasksAndKeys,
    TasksAndLinks,
)
from ..build.passes import run_pass
from ..build.planner import Pass
from ..build.rounds import resolve_partition
from ..build.shards import write_training_shard, write_url_index_part
from ..progress import Stage
from .executor import Executor, Work


@beam.typehints.with_input_types(TaskPacket)
@beam.typehints.with_output_types(CorpusPacket)
class BuildFromTasks(beam.PTransform):
    """Takes each task through every pass, and publishes the corpus."""

    def __init__(self, executor: Executor) -> None:
        super().__init__()
        self.executor = executor

    def expand(self, tasks: beam.PCollection) -> beam.PCollection:
        *staging_passes, last_pass = self.executor.job.passes
        duplicates = tasks
        for one_pass in staging_passes:
            keys = duplicates | one_pass.title >> RunPass(self.executor, one_pass)
            duplicates = keys | _round_title(one_pass) >> ResolveKeys(self.executor)
            if one_pass.forms_clusters:
                links = duplicates | f"Links {one_pass.number + 1}" >> LinkPages(self.executor, one_pass)
                duplicates = links | f"Clusters {one_pass.number + 1}" >> FindClusters(self.executor)
        return (
            duplicates
            | last_pass.title >> WriteShards(self.executor)
            | "WriteUrlIndex" >> WriteUrlIndex(self.executor)
            | "Commit" >> Commit(self.executor)
        )


def _round_title(one_pass: Pass) -> str:
    names = " and ".join(placed.step.name for placed in one_pass.keyed)
    return f"Round {one_pass.number + 1} ({names or 'no keys'})"


def build_on_cluster(pipeline: beam.Pipeline, executor: Executor, launch: LaunchPacket, checks: int) -> None:
    """Add a whole build to a pipeline. Access is checked in so many groups, so as to reach many workers."""
    _ = (
        pipeline
        | "Start" >> beam.Impulse()
        | "Launch" >> beam.FlatMap(_copies, launch, checks).with_output_types(LaunchPacket)
        | "CheckAccess" >> CheckAccess(executor)
        | "ListFiles" >> ListFiles(executor)
        | "Build" >> BuildFromTasks(executor)
    )


def _copies(_start: bytes, launch: LaunchPacket, count: int) -> list[LaunchPacket]:
    return [launch.sent_to(group) for group in range(count)]


class _GroupAndRun(beam.PTransform):
    """Brings the packets of each group together, and calls one function of `build` on them."""

    work: Work

    def __init__(self, executor: Executor) -> None:
        super().__init__()
        self.executor = executor

    def expand(self, packets: beam.PCollection) -> beam.PCollection:
        sent_type: Any = self.get_type_hints().simple_output_type(self.label)
        return (
            packets
            | "Pack" >> beam.ParDo(self.executor.packer())
            | "Group" >> beam.GroupByKey()
            | "Run" >> beam.ParDo(self.executor.runner(self.work)).with_output_types(sent_type)
        )


@beam.typehints.with_input_types(LaunchPacket)
@beam.typehints.with_output_types(LaunchPacket)
class CheckAccess(_GroupAndRun):
    """Shows that the workers reach the inputs, the output and the work folder."""

    work = Work(Stage.CHECK, check_worker)


@beam.typehints.with_input_types(LaunchPacket)
@beam.typehints.with_output_types(TaskPacket)
class ListFiles(_GroupAndRun):
    """Lists the tasks on a worker, so that the size of the graph does not depend on their number."""

    work = Work(Stage.LIST, list_tasks)


@beam.typehints.with_input_types(TasksAndDuplicates)
@beam.typehints.with_output_types(TasksAndKeys)
class RunPass(_GroupAndRun):
    """For each file: applies its duplicates, runs the page steps that follow, and sends out the next keys."""

    def __init__(self, executor: Executor, one_pass: Pass) -> None:
        super().__init__(executor)
        stage = Stage.READ if one_pass.number == 0 else Stage.PASS
        self.work = Work(stage, functools.partial(run_pass, pass_number=one_pass.number))


@beam.typehints.with_input_types(TasksAndKeys)
@beam.typehints.with_output_types(TasksAndDuplicates)
class ResolveKeys(_GroupAndRun):
    """For each partition of the hashes: finds the originals, and sends each file its duplicates."""

    work = Work(Stage.ROUND, resolve_partition)


@beam.typehints.with_input_types(TasksAndDuplicates)
@beam.typehints.with_output_types(TasksAndLinks)
class LinkPages(_GroupAndRun):
    """For each file: turns its duplicate keys into pairs of pages."""

    def __init__(self, executor: Executor, one_pass: Pass) -> None:
        super().__init__(executor)
        self.work = Work(Stage.ROUND, functools.partial(link_pages, pass_number=one_pass.number))


@beam.typehints.with_input_types(TasksAndLinks)
@beam.typehints.with_output_types(TasksAndDuplicates)
class FindClusters(_GroupAndRun):
    """Once: joins all the pairs into clusters, and sends each file the pages that it must drop."""

    work = Work(Stage.ROUND, find_clusters)


@beam.typehints.with_input_types(TasksAndDuplicates)
@beam.typehints.with_output_types(ResultsAndUrls)
class WriteShards(_GroupAndRun):
    """For each training shard: runs the last pass on its files, and writes it with its index."""

    work = Work(Stage.WRITE, write_training_shard)


@beam.typehints.with_input_types(ResultsAndUrls)
@beam.typehints.with_output_types(ResultPacket)
class WriteUrlIndex(_GroupAndRun):
    """For each part of the URL index: sorts it and writes it."""

    work = Work(Stage.INDEX, write_url_index_part)


@beam.typehints.with_input_types(ResultPacket)
@beam.typehints.with_output_types(CorpusPacket)
class Commit(_GroupAndRun):
    """Once: gathers the validation shards, sums the counts, and writes the manifest."""

    work = Work(Stage.COMMIT, commit)
