"""Gathers the validation pages, sums the counts and publishes the corpus."""

import json
import math
import pickle
from collections import Counter
from typing import Any

from .. import package
from ..corpus import manifest, publish
from ..corpus.funnel import count_steps
from ..corpus.manifest import Input, Manifest, Shard
from ..corpus.shards import shard_path, write_shard
from ..job import Job
from . import Mail
from .finish import validation_name
from .staging import read_batches

# A whole crawl has 1,024 training shards, and so 8 of validation.
TRAINING_SHARDS_EACH = 128


def run(_key: int, messages: list[bytes]) -> Mail:
    finished = sorted(map(pickle.loads, messages), key=lambda message: message[0])
    job: Job = finished[0][1]
    settings = job.settings
    if len(finished) != job.shards:
        raise RuntimeError(f"The runner delivered {len(finished)} of {job.shards} shards.")
    if not publish.is_published(settings.output, job.build_id):
        publish.publish(settings.output, _manifest(job, [json.loads(result) for _, _, result in finished]))
    corpus = Manifest.read(settings.output)
    if not settings.keep_work and not corpus.damaged_inputs:
        settings.release_work()
    publish.remove_pending(settings.output)
    return [(0, pickle.dumps(shard)) for shard in corpus.shards]


def _manifest(job: Job, results: list[dict[str, Any]]) -> Manifest:
    tally: Counter[str] = Counter()
    for result in results:
        tally.update(result["tally"])
    counts: dict[str, dict[str, int]] = {}
    for key, count in sorted(tally.items()):
        group, _, name = key.partition("/")
        counts.setdefault(group, {})[name] = count
    steps = count_steps(counts.pop("pages"), job.recipe)
    return Manifest(
        format=manifest.FORMAT,
        format_version=manifest.FORMAT_VERSION,
        c4forge_version=package.version(),
        build_id=job.build_id,
        recipe=job.recipe.as_dict(),
        assets=package.asset_hashes(),
        pages_in=steps[0].pages_in,
        pages_out=steps[-1].pages_out,
        steps=steps,
        counts=counts,
        inputs=[Input.from_json(file) for result in results for file in result["inputs"]],
        shards=[Shard(**result["shard"]) for result in results] + _gather_validation(job),
    )


def _gather_validation(job: Job) -> list[Shard]:
    """There is always a shard, even without rows, so that a glob over the split finds the schema."""
    shards, count = [], math.ceil(job.shards / TRAINING_SHARDS_EACH)
    for number in range(count):
        with write_shard(job.pending, shard_path("validation", number, count)) as writer:
            for source in range(number * job.shards // count, (number + 1) * job.shards // count):
                for batch in read_batches(job.staging, validation_name(source)):
                    writer.add(batch)
        shards.append(writer.record())
    return shards
