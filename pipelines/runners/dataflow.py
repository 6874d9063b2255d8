"""A build on Google Cloud Dataflow. The job lists its own files and commits its own manifest."""

import dataclasses
import importlib.util
import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from .. import package
from ..corpus.manifest import Manifest
from ..crawl.inputs import Inputs, PathLike, Paths, check_web_sample
from ..crawl.lists import WEB_SERVER, base_of, is_crawl_id, is_list
from ..errors import BuildError, UsageError, as_build_errors, find_tagged
from ..job import Settings
from ..named.pins import named_files
from ..recipe_files import RecipeLike, load_recipe
from ..stages.launch import Launch
from ..storage import scheme_of
from .dataflow_config import beam_options, read_config
from .quiet import quiet_beam
from .wheel import write_own_wheel


@dataclasses.dataclass
class DataflowJob:
    """`result` is Beam's. There is no `url` after a dry run, or if a template was written."""

    result: Any
    settings: Settings
    graph_bytes: int
    url: str | None

    def wait(self) -> Manifest:
        """The job goes on if this process ends first."""
        try:
            with quiet_beam():
                self.result.wait_until_finish()
        except Exception as error:
            cause = find_tagged(str(error)) or BuildError(str(error).strip().splitlines()[-1])
            raise type(cause)(f"The Dataflow job failed: {cause} See {self.url}") from error
        return Manifest.read(self.settings.output)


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
    """Submits a build and returns at once. With `--dry_run=true` among the flags, it contacts nothing."""
    loaded = read_config(config)
    given: dict[str, Any] = {"base_url": base_url, "max_files": max_files, "sample": sample, "source": source}
    chosen = Inputs.of(
        inputs, **loaded.build | {name: value for name, value in given.items() if value is not None}
    )
    settings = Settings.of(output, work, load_recipe(recipe), False, keep_work, keep_rejected)
    _refuse_local_paths(chosen, settings)
    with quiet_beam(), tempfile.TemporaryDirectory() as scratch, as_build_errors(settings.work):
        import apache_beam as beam
        from apache_beam.options.pipeline_options import SetupOptions

        from ..graph import build_on_cluster

        if not importlib.util.find_spec("google.auth"):
            raise UsageError("Dataflow needs c4forge's `gcp` extra.")
        options = beam_options([*loaded.beam_flags, *beam_flags])
        values = options.get_all_options()
        chosen = _stage_lists(chosen, settings, bool(values["dry_run"]), tell)
        if not values["sdk_container_image"]:
            setup = options.view_as(SetupOptions)
            setup.extra_packages = [*(setup.extra_packages or []), str(write_own_wheel(Path(scratch)))]
        try:
            pipeline = beam.Pipeline(options=options)
            build_on_cluster(
                pipeline, Launch(settings, 4 * (values["max_num_workers"] or 4), chosen), checks=1
            )
            result = pipeline.run()
        except Exception as error:
            raise UsageError(f"The job was not submitted: {' '.join(str(error).split()):.600}") from error
    is_running = not values["dry_run"] and not values["template_location"]
    place = f"{values['region']}/{result.job_id()}?project={values['project']}" if is_running else None
    url = place and f"https://console.cloud.google.com/dataflow/jobs/{place}"
    return DataflowJob(result, settings, pipeline.runner.proto_pipeline.ByteSize(), url)


def _refuse_local_paths(inputs: Inputs, settings: Settings) -> None:
    files = [argument for argument in inputs.arguments if not is_crawl_id(argument) and not is_list(argument)]
    bases = (
        [inputs.base_url] if inputs.base_url else [base_of(os.path.abspath(a)) for a in _local_lists(inputs)]
    )
    lists = [location for locations in named_files(settings.recipe).values() for location in locations]
    for location in (*files, *bases, *lists, settings.output.location, settings.work.location):
        if not scheme_of(location):
            raise UsageError(f"Dataflow's workers cannot see {location}. Put it on GCS or S3.")


def _local_lists(inputs: Inputs) -> list[str]:
    return [argument for argument in inputs.arguments if is_list(argument) and not scheme_of(argument)]


def _stage_lists(inputs: Inputs, settings: Settings, is_dry_run: bool, tell: Callable[[str], None]) -> Inputs:
    """Copies lists from this machine to the work folder, where a worker reads them."""
    local = _local_lists(inputs)
    seen_here = local if is_dry_run else [a for a in inputs.arguments if is_list(a) or is_crawl_id(a)]
    if seen_here and (local or (inputs.base_url or WEB_SERVER) == WEB_SERVER):
        sources = dataclasses.replace(inputs, arguments=tuple(seen_here)).list_files()
        try:
            check_web_sample(sources)
        except UsageError as error:
            if not is_dry_run:
                raise
            tell(f"This job would be refused: {error}")
    staged = {}
    for path in local:
        name = f"lists/{package.digest(os.path.abspath(path))}-{os.path.basename(path)}"
        if not is_dry_run:
            settings.staging.write(name, Path(path).expanduser().read_bytes())
        staged[path] = f"{settings.staging}/{name}"
    return dataclasses.replace(inputs, arguments=tuple(staged.get(a, a) for a in inputs.arguments))
