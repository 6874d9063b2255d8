"""Builds C4, and corpora like it, from Common Crawl or from your own data."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .beam.apply_steps import ApplySteps, DroppedPage
    from .beam.build_corpus import BuildCorpus
    from .beam.page_transforms import CleanPages, KeepEnglish, ReadWet
    from .corpus.manifest import Manifest, Shard
    from .errors import BuildError, DamageError, StepError, UsageError
    from .in_memory.apply import apply_recipe
    from .in_memory.result import RecipeResult
    from .recipes.loading import load_recipe
    from .recipes.recipe import Recipe
    from .runners.api import build_corpus
    from .runners.dataflow import submit_to_dataflow
    from .runners.mirror import mirror_crawl
    from .runners.plan import plan_build
    from .runners.spark import Spark
    from .steps.core import (
        Batch,
        CorpusStep,
        Count,
        Duplicates,
        FilePath,
        FilePaths,
        Keys,
        Number,
        Page,
        PageStep,
        Phrase,
        Phrases,
        Positive,
        Reason,
        Share,
        UpTo100,
        once_per_worker,
    )
    from .training.train import TrainedClassifier, train_classifier

__all__ = [
    "ApplySteps",
    "Batch",
    "BuildCorpus",
    "BuildError",
    "CleanPages",
    "CorpusStep",
    "Count",
    "DamageError",
    "DroppedPage",
    "Duplicates",
    "FilePath",
    "FilePaths",
    "KeepEnglish",
    "Keys",
    "Manifest",
    "Number",
    "Page",
    "PageStep",
    "Phrase",
    "Phrases",
    "Positive",
    "ReadWet",
    "Reason",
    "Recipe",
    "RecipeResult",
    "Shard",
    "Share",
    "Spark",
    "StepError",
    "TrainedClassifier",
    "UpTo100",
    "UsageError",
    "apply_recipe",
    "build_corpus",
    "load_recipe",
    "mirror_crawl",
    "once_per_worker",
    "plan_build",
    "submit_to_dataflow",
    "train_classifier",
]

# Each name is loaded on first use. Beam takes a second to import, and workers and `--help` do without it.
_NAMES_BY_MODULE = {
    "beam.apply_steps": ["ApplySteps", "DroppedPage"],
    "beam.build_corpus": ["BuildCorpus"],
    "beam.page_transforms": ["CleanPages", "KeepEnglish", "ReadWet"],
    "corpus.manifest": ["Manifest", "Shard"],
    "errors": ["BuildError", "DamageError", "StepError", "UsageError"],
    "in_memory.apply": ["apply_recipe"],
    "in_memory.result": ["RecipeResult"],
    "recipes.loading": ["load_recipe"],
    "recipes.recipe": ["Recipe"],
    "runners.api": ["build_corpus"],
    "runners.dataflow": ["submit_to_dataflow"],
    "runners.mirror": ["mirror_crawl"],
    "runners.plan": ["plan_build"],
    "runners.spark": ["Spark"],
    "steps.core": [
        "Batch",
        "CorpusStep",
        "Count",
        "Duplicates",
        "FilePath",
        "FilePaths",
        "Keys",
        "Number",
        "Page",
        "PageStep",
        "Phrase",
        "Phrases",
        "Positive",
        "Reason",
        "Share",
        "UpTo100",
        "once_per_worker",
    ],
    "training.train": ["TrainedClassifier", "train_classifier"],
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(importlib.import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
