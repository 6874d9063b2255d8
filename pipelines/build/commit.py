"""Gathers the validation shards, sums the counts and publishes the corpus."""

import dataclasses
import itertools
import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from .. import package
from ..corpus import publish
from ..corpus.card import dataset_card
from ..corpus.layout import STATISTICS_FILE, TIMING_FILE, count_validation_shards, validation_shard_of
from ..corpus.manifest import FORMAT, FORMAT_VERSION, Manifest, Parent, Shard
from ..corpus.shards import SplitWriter, shard_schema, write_extra
from ..corpus.statistics import Statistics
from ..errors import UsageError
from ..inputs.columns import unpack_types
from ..inputs.summary import Input
from ..recipes.card_facts import card_facts
from ..recipes.recipe import Recipe
from ..storage import input_folder_at, with_tilde
from ..text.texts import Texts
from .job import Job
from .packets import CorpusPacket, ResultPacket
from .shards import validation_file
from .staging import read_batches
from .tally import ShardResult, Tally, merge_counts, refuse_steps_without_urls, sorted_counts, step_records
from .tasks import Layout


def commit(job: Job, packets: Sequence[ResultPacket]) -> list[CorpusPacket]:
    """Publish the corpus, unless an earlier attempt did, and delete the work that is no longer needed."""
    layout = packets[0].layout
    results = [result for packet in packets for result in packet.shard_results]
    results.sort(key=lambda result: result.number)
    url_index = [part for packet in packets for part in packet.url_index_parts]
    if len(results) != layout.shards or len(url_index) != layout.index_parts:
        raise RuntimeError(f"The runner delivered {len(results)} of {layout.shards} shards.")
    if not publish.is_published(job.output, layout.build_id):
        _publish(job, layout, results, url_index)

    manifest = Manifest.read(job.output)
    # After damage the work stays, so that only the repaired files need to be read again.
    is_work_wanted = job.keep_work or manifest.damaged_inputs
    if job.must_delete_passes or not is_work_wanted:
        job.work.release()
    publish.remove_pending(job.output)
    return [CorpusPacket(0, manifest.shards)]


def _publish(job: Job, layout: Layout, results: list[ShardResult], url_index: list[Shard]) -> None:
    _write_timing(job, layout, results)
    extras = [*url_index, _write_statistics(job, layout, results)]
    extras += [file for result in results for file in result.extras]
    manifest = _manifest(job, layout, results, sorted(extras, key=lambda file: file.path))
    _refuse_futile_build(manifest, job.recipe)
    if job.must_delete_passes:
        # This comes before the manifest appears, so that no kill can leave them in a finished corpus.
        job.work.delete_passes()
        job.work.saved_pages.delete_each(job.work.saved_pages.paths())
    card = dataset_card(manifest, card_facts(job.recipe, manifest))
    publish.publish(job.output, manifest, card)


def _write_timing(job: Job, layout: Layout, results: list[ShardResult]) -> None:
    """Write the time of each pass. It differs from run to run, so the manifest does not hash this file."""
    seconds = {one.title: sum(result.seconds[one.number] for result in results) for one in job.passes}
    layout.pending(job).write(TIMING_FILE, json.dumps(seconds).encode())


def _write_statistics(job: Job, layout: Layout, results: list[ShardResult]) -> Shard:
    merged = Statistics.empty(len(results[0].statistics.steps))
    for result in results:
        merged.merge(result.statistics)
    merged.trim()
    return write_extra(layout.pending(job), STATISTICS_FILE, merged.to_json())


def _manifest(job: Job, layout: Layout, results: list[ShardResult], extras: list[Shard]) -> Manifest:
    tally = Tally.empty(job.recipe)
    for result in results:
        tally.merge(result.tally)
    inputs = [_as_published(file) for result in results for file in result.inputs]
    frozen = {number: file for result in results for number, file in result.frozen_inputs.items()}
    steps = step_records(job.recipe, tally, pages_in=sum(file.records for file in inputs))
    for step in steps:
        merge_counts(tally.counts, {**step.counts, "bytes_as_read": step.dropped_bytes})
    training_shards = [shard for result in results for shard in result.shards]
    schema = shard_schema(unpack_types(results[0].columns))
    parents = list(map(_parent_at, layout.parents))
    license = job.recipe.license or _inherited_license(parents, inputs)
    return Manifest(
        format=FORMAT,
        format_version=FORMAT_VERSION,
        c4forge_version=package.version(),
        build_id=layout.build_id,
        recipe=job.prepared.published_recipe() | {"license": license},
        assets=package.asset_hashes() | job.prepared.published_hashes(),
        pages_in=steps[0].pages_in,
        pages_out=steps[-1].pages_out,
        steps=steps,
        counts=sorted_counts(tally.counts),
        inputs=inputs,
        shards=training_shards + _gather_validation(job, layout, schema),
        extras=extras,
        columns={field.name: str(field.type) for field in schema},
        parents=parents,
        frozen_inputs=[_as_published(frozen[number]) for number in sorted(frozen)],
    )


def _as_published[File: Input](file: File) -> File:
    return dataclasses.replace(file, path=with_tilde(file.path))


def _inherited_license(parents: list[Parent], inputs: list[Input]) -> str:
    """Return the licence of the parents, if they agree on one and every input is theirs."""
    licenses = {str(parent.recipe.get("license", "")) for parent in parents}
    folders = tuple(f"{parent.path}/" for parent in parents)
    has_other_inputs = not all(file.path.startswith(folders) for file in inputs)
    return "" if has_other_inputs or len(licenses) != 1 else licenses.pop()


def _parent_at(location: str) -> Parent:
    manifest = Manifest.read(input_folder_at(location))
    return Parent(with_tilde(location), manifest.build_id, manifest.recipe, manifest.parents)


def _gather_validation(job: Job, layout: Layout, schema: pa.Schema) -> list[Shard]:
    """Write the validation shards from the documents that the training shards held out."""
    count = count_validation_shards(layout.shards)
    pending = layout.pending(job)
    shards = []
    groups = itertools.groupby(range(layout.shards), lambda shard: validation_shard_of(shard, layout.shards))
    for number, training_shards in groups:
        with SplitWriter(pending, "validation", number, count, schema, layout.has_language_shards) as writer:
            for training_shard in training_shards:
                for batch in read_batches(layout.staging(job), validation_file(training_shard)):
                    # The language comes after the documents' columns, one of which may have that name too.
                    languages = np.array(Texts.from_arrow(batch[len(schema)]).strings())
                    writer.add(batch.remove_column(len(schema)), languages)
        shards += writer.records()
    return shards


def _refuse_futile_build(manifest: Manifest, recipe: Recipe) -> None:
    """Refuse what no single file can show: that none holds a page, or that no list could match."""
    archives = [file for file in manifest.inputs if file.other_records]
    if archives and not manifest.pages_in and not manifest.damaged_inputs:
        held = ", ".join(f"{count:,} {kind}" for kind, count in archives[0].other_records.items())
        raise UsageError(
            f"No input has a page. {archives[0].path} has no text records, only {held}. "
            "Pages are the `conversion` records of WET files and the `response` records of WARC files."
        )
    refuse_steps_without_urls(recipe, manifest.steps, manifest.counts.get("notes", {}), "the inputs")
