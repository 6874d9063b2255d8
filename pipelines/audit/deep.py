"""Checks every document of a corpus against its recipe, with the steps of the build."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from ..corpus.manifest import Manifest, Shard
from ..corpus.shards import read_shard
from ..recipes.recipe import Recipe
from ..steps.core import Batch, CorpusStep, Keys, PageStep
from ..steps.core.arrow import from_documents
from ..steps.core.page_log import PageLog
from ..steps.core.run import PlacedStep, run_steps
from ..storage import Folder
from ..text.kernel import Mask
from .verify import Problem

# For each shard and each kind of check.
MAX_NAMED = 20
_WRONG_SHARD = {"split": "in the wrong split", "language": "in the shard of another language"}


def check_documents(folder: Folder, manifest: Manifest, shards: list[Shard]) -> list[Problem]:
    """Return what is wrong. Memory peaks at 32 bytes a document, for each step with unique keys."""
    checker = _Checker(folder, Recipe.from_dict(manifest.recipe))
    problems = [Problem(shard.path, found) for shard in shards for found in checker.check_shard(shard)]
    for number, step in checker.corpus_steps.items():
        repeated = checker.repeated_hashes(number)
        for shard in shards if repeated else []:
            urls = checker.urls_with_hashes(shard, number, repeated)[:MAX_NAMED]
            problems += [Problem(shard.path, f"{url} {step.repeat_problem}") for url in urls]
    return problems


class _Checker:
    def __init__(self, folder: Folder, recipe: Recipe) -> None:
        self.folder = folder
        self.recipe = recipe
        # Both are by the step's number.
        self.corpus_steps = {
            number: step for number, step, _ in recipe.placed_steps if isinstance(step, CorpusStep)
        }
        self.unique_hashes = {number: bytearray() for number in self.corpus_steps}

    def check_shard(self, shard: Shard) -> list[str]:
        problems: list[str] = []
        rows = 0
        for documents in self._read(shard):
            rows += len(documents)
            problems = [*problems, *self._check_batch(documents)][:MAX_NAMED]
            for number, hashes in self.unique_hashes.items():
                if keys := self._unique_keys(number, documents):
                    hashes += keys.hashes.tobytes()
        if rows != shard.rows:
            problems.append(f"{rows:,} rows where the manifest says {shard.rows:,}")
        return problems

    def repeated_hashes(self, number: int) -> set[bytes]:
        hashes = np.sort(np.frombuffer(self.unique_hashes[number], "S16"))
        return set(hashes[1:][hashes[1:] == hashes[:-1]][:MAX_NAMED].tolist())

    def urls_with_hashes(self, shard: Shard, number: int, wanted: set[bytes]) -> list[str]:
        urls = []
        for documents in self._read(shard):
            if keys := self._unique_keys(number, documents):
                hashes = np.frombuffer(keys.hashes.tobytes(), "S16").tolist()
                urls += documents.subset(keys.rows[[one in wanted for one in hashes]]).urls
        return urls

    def _unique_keys(self, number: int, documents: Batch) -> Keys | None:
        later = [placed.step for placed in self.recipe.placed_steps[number:]]
        return self.corpus_steps[number].unique_keys(documents, later)

    def _read(self, shard: Shard) -> Iterator[Batch]:
        keys = {"split": shard.split} | ({"language": shard.language} if shard.language else {})
        for rows in read_shard(self.folder, shard):
            documents = from_documents(rows, self.recipe.url_cut_marks, PageLog())
            filled = {name: np.full(len(documents), value) for name, value in keys.items()}
            yield dataclasses.replace(documents, shard_keys=filled)

    def _check_batch(self, documents: Batch) -> Iterator[str]:
        """Yield the first problem of each document that has any."""
        steps = [placed.step for placed in self.recipe.placed_steps]
        first_problems: dict[int, str] = {}
        for placed in self.recipe.placed_steps:
            later = steps[placed.number :]
            problems = placed.step.find_problems(documents, later)
            needs_the_users_files = placed.step.paths() or placed.step.runs_own_code
            if (
                isinstance(placed.step, PageStep)
                and placed.step.still_holds(later)
                and not needs_the_users_files
            ):
                problems |= _run_again(placed, documents)
            for problem, has_it in problems.items():
                for row in np.flatnonzero(has_it).tolist():
                    first_problems.setdefault(row, problem)
        for row, problem in sorted(first_problems.items()):
            yield f"{documents.facts.urls[row]}: {problem}"


def _run_again(placed: PlacedStep, documents: Batch) -> dict[str, Mask]:
    """Return the documents that a step would now drop, or put into another shard."""
    log = PageLog()
    kept = run_steps([placed._replace(repeats=None)], dataclasses.replace(documents, log=log))
    labels = {reason.name: reason.label for reason in placed.step.all_reasons()}
    problems: dict[str, Mask] = {}
    for page, label in log.drops.rows()[["page", "label"]].tolist():
        problem = labels[log.labels[label].kind]
        problems.setdefault(problem, np.zeros(len(documents), np.bool_))[page] = True
    for name in placed.step.sets_shard_keys:
        problems[_WRONG_SHARD[name]] = np.zeros(len(documents), np.bool_)
        problems[_WRONG_SHARD[name]][kept.rows] = (
            kept.shard_keys[name] != documents.shard_keys[name][kept.rows]
        )
    return problems
