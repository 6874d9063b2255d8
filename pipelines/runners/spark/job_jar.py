"""Writes the graph into a jar that Beam's SparkPipelineRunner runs, so that no job server is needed."""

import json
import zipfile
from pathlib import Path

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.transforms.environments import ProcessEnvironment
from google.protobuf.json_format import MessageToJson

from ...beam.executor import Executor
from ...beam.graph import build_on_cluster
from ...build.job import Job
from ...build.packets import LaunchPacket
from ..tuning import WORKER_ENVIRONMENT


def write_job_jar(
    jar: Path,
    job: Job,
    launch: LaunchPacket,
    *,
    access_checks: int,
    worker_command: str,
    workers_per_executor: int,
) -> None:
    """Write the graph and its options in the layout of Beam's `UberJarBeamJob`."""
    pipeline = beam.Pipeline("FnApiRunner", PipelineOptions([]))
    build_on_cluster(pipeline, Executor(job), launch, access_checks)
    environment = ProcessEnvironment(worker_command, env=WORKER_ENVIRONMENT, capabilities=[], artifacts=[])
    graph = pipeline.to_runner_api(default_environment=environment)
    files = {
        "pipeline-manifest.json": json.dumps({"defaultJobName": "pipeline"}),
        "pipeline/pipeline.json": MessageToJson(graph),
        "pipeline/pipeline-options.json": json.dumps(_pipeline_options(workers_per_executor)),
    }
    with zipfile.ZipFile(jar, "w") as archive:
        for name, content in files.items():
            archive.writestr(f"BEAM-PIPELINE/{name}", content)


def _pipeline_options(workers_per_executor: int) -> dict[str, str]:
    options = {
        "runner": "org.apache.beam.runners.spark.SparkRunner",
        "job_name": "c4forge",
        "app_name": "c4forge",
        # spark-submit's --master decides. Any other value here makes Beam ship all of Spark's jars.
        "spark_master": "local",
        "sdk_worker_parallelism": str(workers_per_executor),
        # A cache would keep a dead Python worker, and fail task after task with it.
        "environment_cache_millis": "0",
    }
    return {f"beam:option:{name}:v1": value for name, value in options.items()}
