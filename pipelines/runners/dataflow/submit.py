"""Checks a build's options and locations, and submits its graph."""

import importlib.util
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ...build.job import Job
from ...build.packets import LaunchPacket
from ...errors import UsageError, as_build_errors
from ...inputs.inputs import Inputs, Paths
from ...recipes.loading import RecipeLike, load_recipe
from ...storage import PathLike
from ..quiet import quiet_beam
from ..tuning import PARTITIONS_PER_WORKER
from ..wheel import write_own_wheel
from .job import DataflowJob, one_line
from .locations import (
    refuse_closed_data_sets,
    refuse_crawl_from_web,
    refuse_unreachable_locations,
    stage_lists,
)
from .options import beam_options, read_config

# A template has no cap on its workers until it is launched.
_WORKERS_OF_A_TEMPLATE = 4


def submit_to_dataflow(
    inputs: Paths,
    output: PathLike,
    recipe: RecipeLike = "c4",
    *,
    config: PathLike | None = None,
    beam_flags: Sequence[str] = (),
    base_url: PathLike | None = None,
    max_files: int | None = None,
    sample: float | None = None,
    source: str = "wet",
    work: PathLike | None = None,
    keep_work: bool = False,
    keep_rejected: float = 0,
    tell: Callable[[str], None] = lambda _: None,
) -> DataflowJob:
    """Submit a build and return at once. With `--dry_run=true`, it only reads the files of the recipe."""
    defaults = read_config(config)
    given: dict[str, Any] = {"base_url": base_url, "max_files": max_files, "sample": sample, "source": source}
    input_options = defaults.build | {name: value for name, value in given.items() if value is not None}
    files = Inputs.of(inputs, **input_options)
    loaded_recipe = load_recipe(recipe)
    # This comes first because making the job reads the recipe's lists, wherever they are.
    refuse_unreachable_locations(files, loaded_recipe, output, work)
    job = Job.of(output, loaded_recipe, work, keep_work=keep_work, keep_rejected=keep_rejected)

    with quiet_beam(), as_build_errors(job.work):
        if not importlib.util.find_spec("google.auth"):
            raise UsageError("Dataflow needs c4forge's `gcp` extra.")
        options = beam_options(beam_flags, defaults=defaults.beam_flags)
        is_dry_run = bool(options.get_all_options()["dry_run"])
        refuse_crawl_from_web(files, is_dry_run, tell)
        # The user's own image may set the token and the endpoint.
        if not options.get_all_options()["sdk_container_image"]:
            refuse_closed_data_sets(files, is_dry_run)
        if not is_dry_run:
            job.prepared.leave_files_for_workers()
        return _submit(job, stage_lists(files, job, is_dry_run), options, tell)


def _submit(job: Job, inputs: Inputs, options: Any, tell: Callable[[str], None]) -> DataflowJob:
    import apache_beam as beam

    from ...beam.executor import Executor
    from ...beam.graph import build_on_cluster

    values = options.get_all_options()
    workers = values["max_num_workers"] or _WORKERS_OF_A_TEMPLATE
    launch = LaunchPacket(group=0, min_partitions=PARTITIONS_PER_WORKER * workers, inputs=inputs)
    with tempfile.TemporaryDirectory() as scratch:
        if not values["sdk_container_image"]:
            _install_on_workers(write_own_wheel(Path(scratch)), options)
        try:
            pipeline = beam.Pipeline(options=options)
            build_on_cluster(pipeline, Executor(job), launch, checks=1)
            result = pipeline.run()
        except Exception as error:
            raise UsageError(f"The job was not submitted: {one_line(error)}") from error

    has_started = not values["dry_run"] and not values["template_location"]
    return DataflowJob(
        result=result,
        client=None if values["dry_run"] else pipeline.runner.dataflow_client,
        output=job.output,
        graph_bytes=pipeline.runner.proto_pipeline.ByteSize(),
        url=_console_url(values["project"], values["region"], result.job_id()) if has_started else None,
        tell=tell,
    )


def _install_on_workers(wheel: Path, options: Any) -> None:
    from apache_beam.options.pipeline_options import SetupOptions

    setup = options.view_as(SetupOptions)
    setup.extra_packages = [*(setup.extra_packages or []), str(wheel)]


def _console_url(project: str, region: str, job_id: str) -> str:
    return f"https://console.cloud.google.com/dataflow/jobs/{region}/{job_id}?project={project}"
