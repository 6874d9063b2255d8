"""Makes sure that Dataflow's workers can reach all that a job reads and writes."""

import dataclasses
import os
from collections.abc import Callable
from pathlib import Path

from ... import package
from ...build.job import Job
from ...errors import UsageError
from ...inputs.inputs import MAX_WEB_FILES, Inputs, check_web_sample
from ...inputs.lists import WEB_SERVER, base_of, is_crawl_id, is_list
from ...recipes.recipe import Recipe
from ...storage import STORES, HubPath, PathLike, absolute, check_url, folder_at, scheme_of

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


def refuse_unreachable_locations(
    inputs: Inputs, recipe: Recipe, output: PathLike, work: PathLike | None
) -> None:
    """Raise a `UsageError` if a worker could not read or write one of the job's locations."""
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
    """Return the folders below which the listed files lie."""
    if inputs.base_url:
        return [inputs.base_url]
    return [base_of(absolute(argument)) for argument in inputs.arguments if is_list(argument)]


def _locations_to_read(inputs: Inputs, recipe: Recipe) -> list[str]:
    """Return the inputs and the recipe's lists that a worker opens where they are."""
    staged = _local_lists(inputs)
    locations = [name for name in inputs.arguments if not is_crawl_id(name) and name not in staged]
    locations += [name for names in recipe.frozen_inputs.values() for name in names if not is_crawl_id(name)]
    for step in recipe.steps:
        locations += [path for path in step.paths() if path not in step.shared_files().values()]
    return locations


def _local_lists(inputs: Inputs) -> list[str]:
    return [argument for argument in inputs.arguments if is_list(argument) and not scheme_of(argument)]


def refuse_crawl_from_web(inputs: Inputs, is_dry_run: bool, tell: Callable[[str], None]) -> None:
    """Refuse a job that would take more than a sample from Common Crawl's web server.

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


def refuse_closed_data_sets(inputs: Inputs, is_dry_run: bool) -> None:
    """Refuse a data set that a worker could not read, since it has none of this machine's Hub settings."""
    way_out = "Copy it with `c4forge mirror INPUT --output gs://BUCKET/FOLDER`, and name the copy."
    for argument in inputs.hub_arguments:
        data_set = HubPath.parse(argument)
        if not is_dry_run:
            # If it cannot be read with the user's token either, this says why.
            data_set.commit()
            try:
                data_set.commit(with_token=False)
            except UsageError:
                raise UsageError(f"Dataflow's workers have no token for {argument}. {way_out}") from None
        if os.environ.get("HF_ENDPOINT"):
            raise UsageError(f"Dataflow's workers would not look for {argument} at HF_ENDPOINT. {way_out}")


def stage_lists(inputs: Inputs, job: Job, is_dry_run: bool) -> Inputs:
    """Copy lists from this machine to the work folder, and return inputs that name the copies."""
    copies = {}
    for path in _local_lists(inputs):
        name = f"lists/{package.digest(os.path.abspath(path))}-{os.path.basename(path)}"
        if not is_dry_run:
            job.work.own.write(name, Path(path).expanduser().read_bytes())
        copies[path] = f"{job.work.own}/{name}"
    return inputs.with_arguments_replaced(copies)
