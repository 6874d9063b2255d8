"""Runs a whole build in this process, with no Beam, and measures it.

Run as a module, it compiles the kernels of the named recipes into the cache.
"""

import dataclasses
import functools
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..corpus.manifest import Manifest
from ..inputs.inputs import Inputs
from ..inputs.json_texts import cut_texts
from ..inputs.sample import write_sample
from ..inputs.source import Source
from ..recipes.loading import load_recipe
from ..recipes.recipe import Recipe
from ..steps.core import PageStep
from ..text.texts import Texts
from .cluster_rounds import find_clusters, link_pages
from .commit import commit
from .job import Job
from .launch import first_packets
from .packets import Packet, by_group, encode
from .passes import run_pass
from .rounds import resolve_partition
from .shards import write_training_shard, write_url_index_part
from .tasks import plan_tasks


@dataclasses.dataclass
class Shuffled:
    packets: int = 0
    bytes: int = 0


@dataclasses.dataclass
class Trial:
    manifest: Manifest
    cpu_seconds: float
    shuffle_bytes: int
    staging_bytes: int


def build_in_process(job: Job, sources: list[Source], min_partitions: int = 1) -> Shuffled:
    """Call the functions in the order of the graph, and count what a runner would have shuffled."""
    functions: list[Callable[..., Any]] = []
    for one_pass in job.passes[:-1]:
        functions += [functools.partial(run_pass, pass_number=one_pass.number), resolve_partition]
        if one_pass.forms_clusters:
            functions += [functools.partial(link_pages, pass_number=one_pass.number), find_clusters]
    functions += [write_training_shard, write_url_index_part, commit]

    shuffled = Shuffled()
    packets: list[Packet] = [*first_packets(job, plan_tasks(job, sources, min_partitions))]
    for function in functions:
        shuffled.packets += len(packets)
        shuffled.bytes += sum(len(encode(packet)) for packet in packets)
        packets = [sent for group in by_group(packets).values() for sent in function(job, group)]
    return shuffled


def trial_build(sources: list[Source], recipe: Recipe) -> Trial:
    """Build into a temporary folder, and return what that took. Frozen corpora are left out."""
    recipe = recipe.without_frozen_pages()
    with tempfile.TemporaryDirectory(prefix="c4forge-") as folder:
        job = Job.of(f"{folder}/corpus", recipe, work=f"{folder}/work", keep_work=True)
        started = time.process_time()
        shuffled = build_in_process(job, sources)
        cpu_seconds = time.process_time() - started
        staged = [path for path in Path(job.work.location).rglob("*") if path.is_file()]
        staging_bytes = sum(path.stat().st_size for path in staged)
        return Trial(Manifest.read(job.output), cpu_seconds, shuffled.bytes, staging_bytes)


def warm_up(*recipes: Recipe) -> None:
    """Compile or load the kernels and the lists of these recipes, by building the sample crawl."""
    with tempfile.TemporaryDirectory(prefix="c4forge-") as folder:
        sources = Inputs.of(map(os.fspath, write_sample(Path(folder)))).find_sources()
        for recipe in recipes:
            # A list might leave no page of the sample for the later steps, and the sample has no columns.
            steps = [
                step
                for step in recipe.steps
                if not (step.needs_url or step.all_needed_columns() or step.runs_own_code)
            ]
            trial_build(sources, recipe.replace(steps=tuple(steps), columns=None))
            # The first use of a large list on a machine takes seconds, so each runs here on its own.
            for step in recipe.steps:
                if isinstance(step, PageStep) and step.needs_url and not step.is_own():
                    trial_build(sources, recipe.replace(steps=(step,), columns=None))


if __name__ == "__main__":
    warm_up(
        load_recipe("tfds-en"),
        load_recipe("c4-plus", min_long_lines=1),
        # This must download nothing, so it leaves out the language model.
        load_recipe("fineweb", fasttext_language=False),
    )
    # The sample crawl has no JSON Lines.
    cut_texts(Texts.of(["{}"]), "text")
