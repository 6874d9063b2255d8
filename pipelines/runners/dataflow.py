"""A build on Google Cloud Dataflow. The job lists its own files and commits its own manifest."""

import contextlib
import dataclasses
import importlib.util
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from .. import package
from ..build.job import Job
from ..build.packets import LaunchPacket
from ..corpus.manifest import Manifest
from ..errors import BuildError, UsageError, as_build_errors, find_tagged
from ..inputs.inputs import MAX_WEB_FILES, Inputs, Paths, check_web_sample
from ..inputs.lists import WEB_SERVER, base_of, is_crawl_id, is_list
from ..recipes.loading import RecipeLike, load_recipe
from ..recipes.recipe import Recipe
from ..storage import STORES, Folder, PathLike, absolute, check_url, folder_at, scheme_of
from .dataflow_config import beam_options, read_config
from .quiet import quiet_beam
from .wheel import write_own_wheel

# Why a worker cannot use a location, by the location's scheme. A local path has none.
_OUT_OF_REACH = {
    "": "it is on this machine",
    "s3": "they have no AWS credentials",
    "hdfs": "they have no Hadoop client",
}
_COPY_THE_CRAWL = (
    "Copy the crawl to GCS with `c4forge mirror INPUT --output gs://BUCKET/cc`, "
    "and build with --base-url gs://BUCKET/cc."
)

POLL_SECONDS = 10
# Waiting gives up when no poll has been answered for this long.
PATIENCE_SECONDS = 30 * 60
# Dataflow publishes the cause of a failure about 30 seconds after the failure itself.
_POLLS_FOR_A_CAUSE = 6


@dataclasses.dataclass
class DataflowJob:
    """A submitted build. There is no `url` after a dry run, or if a template was written."""

    # Beam's result, and Beam's client of the Dataflow API. A dry run has no client.
    result: Any
    client: Any
    output: Folder
    graph_bytes: int
    url: str | None
    tell: Callable[[str], None] = lambda _: None

    def wait(self) -> Manifest:
        """Waits for the job to end, and returns its manifest. The job goes on if this process ends first."""
        if not self.url:
            raise UsageError("No job was started, so there is nothing to wait for.")
        with quiet_beam():
            state = self._wait_for_final_state()
            if state == "FAILED":
                cause = self._find_cause()
                raise type(cause)(f"The Dataflow job failed: {cause} See {self.url}")
        if state != "DONE":
            raise BuildError(
                f"The Dataflow job was {state.lower()}. Submit it again to resume. See {self.url}"
            )
        try:
            return Manifest.read(self.output)
        except OSError as error:
            raise BuildError(
                f"The Dataflow job built {self.output}, "
                f"but this machine cannot read its manifest: {_one_line(error)}"
            ) from error

    def _wait_for_final_state(self) -> str:
        # Beam's `wait_until_finish` polls in a thread, which dies of any error that is not retried.
        from apache_beam.runners.runner import PipelineState

        while not PipelineState.is_terminal(state := self._poll()):
            time.sleep(POLL_SECONDS)
        return state

    def _poll(self) -> str:
        """Returns the job's state, asking again for as long as `PATIENCE_SECONDS` allows."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        has_warned = False
        while True:
            try:
                return str(self.result.state)
            # The network, gRPC and the login each raise their own errors. None of them is about the job.
            except Exception as error:
                if time.monotonic() >= deadline:
                    raise BuildError(
                        f"Dataflow has given no status for {PATIENCE_SECONDS // 60} minutes "
                        f"({_one_line(error)}). The job may still be running. "
                        f"Before you submit it again, check {self.url}"
                    ) from error
                if not has_warned:
                    self.tell(f"Dataflow gave no status ({_one_line(error)}). Still waiting.")
                    has_warned = True
            time.sleep(POLL_SECONDS)

    def _find_cause(self) -> BuildError:
        """Returns the error that best explains why the job failed."""
        messages: list[str] = []
        for _ in range(_POLLS_FOR_A_CAUSE):
            # The failure is certain by now, and must be reported even if its cause cannot be fetched.
            with contextlib.suppress(Exception):
                messages = self._error_messages()
            if tracebacks := [message for message in messages if "Traceback" in message]:
                last_line = tracebacks[-1].splitlines()[-1]
                return find_tagged(tracebacks[-1]) or BuildError(_one_line(last_line))
            time.sleep(POLL_SECONDS)
        return BuildError(_one_line(messages[-1]) if messages else "Dataflow gave no cause.")

    def _error_messages(self) -> list[str]:
        """Returns the errors in the job's log, oldest first."""
        texts = []
        page_token = None
        while True:
            messages, page_token = self.client.list_messages(
                self.result.job_id(), page_token=page_token, minimum_importance="JOB_MESSAGE_ERROR"
            )
            texts += [message.message_text.strip() for message in messages]
            if not page_token:
                return texts


def _one_line(problem: object) -> str:
    return " ".join(str(problem).split())[:600]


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
    rules = load_recipe(recipe)
    # This comes first because making the job reads the recipe's lists, wherever they are.
    _refuse_unreachable_locations(chosen, rules, output, work)
    job = Job.of(output, rules, work, keep_work=keep_work, keep_rejected=keep_rejected)
    with quiet_beam(), tempfile.TemporaryDirectory() as scratch, as_build_errors(job.work):
        import apache_beam as beam
        from apache_beam.options.pipeline_options import SetupOptions

        from ..beam.executor import Executor
        from ..beam.graph import build_on_cluster

        if not importlib.util.find_spec("google.auth"):
            raise UsageError("Dataflow needs c4forge's `gcp` extra.")
        options = beam_options(beam_flags, defaults=loaded.beam_flags)
        values = options.get_all_options()
        is_dry_run = bool(values["dry_run"])
        _check_web_sample(chosen, is_dry_run, tell)
        chosen = _stage_lists(chosen, job, is_dry_run)
        if not values["sdk_container_image"]:
            setup = options.view_as(SetupOptions)
            setup.extra_packages = [*(setup.extra_packages or []), str(write_own_wheel(Path(scratch)))]
        try:
            pipeline = beam.Pipeline(options=options)
            launch = LaunchPacket(0, min_partitions=4 * (values["max_num_workers"] or 4), inputs=chosen)
            build_on_cluster(pipeline, Executor(job), launch, checks=1)
            result = pipeline.run()
        except Exception as error:
            raise UsageError(f"The job was not submitted: {_one_line(error)}") from error
    url = None
    if not is_dry_run and not values["template_location"]:
        place = f"{values['region']}/{result.job_id()}?project={values['project']}"
        url = f"https://console.cloud.google.com/dataflow/jobs/{place}"
    return DataflowJob(
        result=result,
        client=None if is_dry_run else pipeline.runner.dataflow_client,
        output=job.output,
        graph_bytes=pipeline.runner.proto_pipeline.ByteSize(),
        url=url,
        tell=tell,
    )


def _refuse_unreachable_locations(
    inputs: Inputs, recipe: Recipe, output: PathLike, work: PathLike | None
) -> None:
    """Raises a `UsageError` if a worker could not read or write one of the job's locations."""
    for base_url in _base_urls(inputs):
        _refuse_unreachable(base_url, _COPY_THE_CRAWL)
    for location in _locations_to_read(inputs, recipe):
        _refuse_unreachable(location, "Copy it to GCS, and name the copy.")
    _refuse_unreachable(folder_at(output).location, "Use --output gs://BUCKET/FOLDER.")
    if work:
        _refuse_unreachable(folder_at(work).location, "Use --work gs://BUCKET/FOLDER.")


def _refuse_unreachable(location: str, way_out: str) -> None:
    scheme = scheme_of(location)
    if scheme not in _OUT_OF_REACH:
        return
    if scheme:
        # The message repeats the location, so it must hold no credential.
        check_url(location, STORES)
    raise UsageError(f"Dataflow's workers cannot see {location}: {_OUT_OF_REACH[scheme]}. {way_out}")


def _base_urls(inputs: Inputs) -> list[str]:
    """Returns the folders below which the listed files lie."""
    if inputs.base_url:
        return [inputs.base_url]
    return [base_of(absolute(argument)) for argument in inputs.arguments if is_list(argument)]


def _locations_to_read(inputs: Inputs, recipe: Recipe) -> list[str]:
    """Returns the inputs and the recipe's lists that a worker opens where they are."""
    staged = _local_lists(inputs)
    locations = [name for name in inputs.arguments if not is_crawl_id(name) and name not in staged]
    return locations + [path for step in recipe.steps for path in step.paths()]


def _local_lists(inputs: Inputs) -> list[str]:
    return [argument for argument in inputs.arguments if is_list(argument) and not scheme_of(argument)]


def _check_web_sample(inputs: Inputs, is_dry_run: bool, tell: Callable[[str], None]) -> None:
    """Refuses a job that would take more than a sample from Common Crawl's web server.

    A dry run reads only the lists on this machine, and warns instead.
    """
    local_lists = _local_lists(inputs)
    all_lists = [argument for argument in inputs.arguments if is_list(argument) or is_crawl_id(argument)]
    lists = local_lists if is_dry_run else all_lists
    uses_mirror = inputs.base_url not in (None, WEB_SERVER)
    # A local list is read even with a mirror, so that a damaged one is refused before it is staged.
    if not lists or (uses_mirror and not local_lists):
        return
    sources = dataclasses.replace(inputs, arguments=tuple(lists)).list_files()
    try:
        check_web_sample(sources)
    except UsageError:
        # The usual advice includes Common Crawl's S3 bucket, which these workers cannot read.
        refusal = (
            f"Common Crawl's web server is for samples of up to {MAX_WEB_FILES} files, and this job has "
            f"{len(sources):,}. {_COPY_THE_CRAWL} For a sample, add --max-files."
        )
        if not is_dry_run:
            raise UsageError(refusal) from None
        tell(f"This job would be refused: {refusal}")


def _stage_lists(inputs: Inputs, job: Job, is_dry_run: bool) -> Inputs:
    """Copies lists from this machine to the work folder, and returns inputs that name the copies."""
    copies = {}
    for path in _local_lists(inputs):
        name = f"lists/{package.digest(os.path.abspath(path))}-{os.path.basename(path)}"
        if not is_dry_run:
            job.work.own.write(name, Path(path).expanduser().read_bytes())
        copies[path] = f"{job.work.own}/{name}"
    arguments = tuple(copies.get(argument, argument) for argument in inputs.arguments)
    return dataclasses.replace(inputs, arguments=arguments)
