"""Gathers the validation pages, sums the counts and publishes the corpus."""

import json
import pickle
from collections import Counter
from typing import Any

from .. import package
from ..corpus import manifest, publish, statistics
from ..corpus.funnel import count_steps
from ..corpus.layout import STATISTICS_FILE, TIMING_FILE
from ..corpus.manifest import Input, Manifest, Shard
from ..corpus.shards import SCHEMA, SplitWriter, count_validation_shards, write_extra
from ..crawl.rows import refuse_lists_of_urls
from ..errors import UsageError
from ..job import Job
from ..named.pins import published_fields
from ..recipe import Recipe
from ..storage import with_tilde
from ..text.texts import numpy_numbers
from . import Mail
from .finish import validation_name
from .staging import read_batches


def run(_key: int, messages: list[bytes]) -> Mail:
    parts = [pickle.loads(message) for message in messages]
    job: Job = parts[0][0]
    results = sorted((result for _, _, some in parts for result in some), key=lambda result: result["number"])
    settings = job.settings
    if (len(results), len(parts)) != (job.shards, job.index_parts):
        raise RuntimeError(f"The runner delivered {len(results)} of {job.shards} shards.")
    if not publish.is_published(settings.output, job.build_id):
        files = [*(file for _, file, _ in parts), *(file for result in results for file in result["extras"])]
        extras = [*(Shard(**file) for file in files), _write_statistics(job, results)]
        new = _manifest(job, results, sorted(extras, key=lambda file: file.path))
        _refuse_futile_build(new, job.recipe)
        if settings.must_delete_scans:
            # Before the manifest appears, so that no kill can leave them in a finished corpus.
            settings.work.delete_scans()
        publish.publish(settings.output, new)
    corpus = Manifest.read(settings.output)
    # After damage the scans stay, so that only the repaired files need another.
    is_work_wanted = settings.keep_work or corpus.damaged_inputs
    if settings.must_delete_scans or not is_work_wanted:
        settings.work.release()
    publish.remove_pending(settings.output)
    return [(0, pickle.dumps(corpus.shards))]


def _refuse_futile_build(new: Manifest, recipe: Recipe) -> None:
    """Refuse what no single file can show: that none holds a page, or that no list could match."""
    archives = [file for file in new.inputs if file.other_records]
    if archives and not new.pages_in and not new.damaged_inputs:
        held = ", ".join(f"{count:,} {kind}" for kind, count in archives[0].other_records.items())
        raise UsageError(
            f"No input has a page. {archives[0].path} has no text records, only {held}. "
            "Pages are the `conversion` records of WET files and the `response` records of WARC files."
        )
    if new.pages_in and new.counts.get("notes", {}).get("no_url") == new.pages_in:
        refuse_lists_of_urls(recipe, "the inputs")


def _write_statistics(job: Job, results: list[dict[str, Any]]) -> Shard:
    """Times differ from run to run, so they stand in a file that the manifest does not hash."""
    merged = statistics.Statistics()
    for result in results:
        merged.merge(result["statistics"])
    seconds = {stage: sum(result["seconds"][stage] for result in results) for stage in results[0]["seconds"]}
    job.pending.write(TIMING_FILE, json.dumps(seconds).encode())
    return write_extra(job.pending, STATISTICS_FILE, merged.to_bytes())


def _manifest(job: Job, results: list[dict[str, Any]], extras: list[Shard]) -> Manifest:
    tally: Counter[str] = Counter()
    for result in results:
        tally.update(result["tally"])
    counts: dict[str, dict[str, int]] = {}
    for key, count in sorted(tally.items()):
        group, _, name = key.partition("/")
        counts.setdefault(group, {})[with_tilde(name)] = count
    steps = count_steps(counts.pop("pages"), job.recipe)
    return Manifest(
        format=manifest.FORMAT,
        format_version=manifest.FORMAT_VERSION,
        c4forge_version=package.version(),
        build_id=job.build_id,
        recipe=published_fields(job.recipe),
        assets=package.asset_hashes() | {with_tilde(name): sha for name, sha in job.recipe.pins.digests},
        pages_in=steps[0].pages_in,
        pages_out=steps[-1].pages_out,
        steps=steps,
        counts=counts,
        inputs=[
            Input.from_json(file | {"path": with_tilde(file["path"])})
            for result in results
            for file in result["inputs"]
        ],
        shards=[Shard(**file) for result in results for file in result["shards"]] + _gather_validation(job),
        extras=extras,
    )


def _gather_validation(job: Job) -> list[Shard]:
    shards, count = [], count_validation_shards(job.shards)
    for number in range(count):
        with SplitWriter(job.pending, "validation", number, count, bool(job.recipe.languages)) as writer:
            for source in range(number * job.shards // count, (number + 1) * job.shards // count):
                for batch in read_batches(job.staging, validation_name(source)):
                    writer.add(batch.select(SCHEMA.names), numpy_numbers(batch["language"]))
        shards += writer.records()
    return shards
