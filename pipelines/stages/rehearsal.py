"""Runs the stages one after another in this process, and measures them."""

import collections
import dataclasses
import os
import tempfile
import time
from pathlib import Path

from ..corpus.manifest import Manifest
from ..crawl.inputs import Inputs
from ..crawl.source import Source
from ..job import Settings, plan_tasks
from ..recipe import RECIPES, Recipe
from ..sample import write_sample
from . import run_stage, stages_of
from .messages import address_tasks


@dataclasses.dataclass
class Rehearsal:
    manifest: Manifest
    cpu_seconds: float
    shuffle_bytes: int
    staging_bytes: int


def rehearse(sources: list[Source], recipe: Recipe) -> Rehearsal:
    with tempfile.TemporaryDirectory(prefix="c4forge-") as folder:
        output = f"{folder}/corpus"
        settings = Settings.of(output, f"{folder}/work", recipe, overwrite=False, keep_work=True)
        mail, shuffled, started = address_tasks(plan_tasks(sources, settings, 1)), 0, time.process_time()
        for stage in stages_of(recipe).values():
            groups = collections.defaultdict(list)
            for key, message in mail:
                groups[key].append(message)
                shuffled += len(message)
            mail = [sent for key, messages in groups.items() for sent in run_stage(stage, key, messages)]
        seconds = time.process_time() - started
        staged = sum(
            path.stat().st_size for path in Path(settings.work.location).rglob("*.*") if path.is_file()
        )
        return Rehearsal(Manifest.read(output), seconds, shuffled, staged)


def warm_up(*recipes: Recipe) -> None:
    """Compiles or loads the kernels of these recipes, by building the sample."""
    with tempfile.TemporaryDirectory(prefix="c4forge-") as folder:
        sources = Inputs.of(map(os.fspath, write_sample(Path(folder)))).find_sources()
        for recipe in recipes:
            rehearse(sources, recipe)


if __name__ == "__main__":
    warm_up(RECIPES["tfds-en"], RECIPES["c4-plus"].changed({"min_long_lines": 1}))
