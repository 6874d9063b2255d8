"""Builds C4 from Common Crawl."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import build_corpus as build_corpus
    from .corpus.manifest import Manifest as Manifest
    from .corpus.manifest import Shard as Shard
    from .errors import BuildError as BuildError
    from .errors import DamageError as DamageError
    from .errors import UsageError as UsageError
    from .graph import BuildCorpus as BuildCorpus
    from .mirror import mirror_crawl as mirror_crawl
    from .page import Page as Page
    from .plan import plan_build as plan_build
    from .recipe import Recipe as Recipe
    from .recipe_files import load_recipe as load_recipe
    from .runners.dataflow import submit_to_dataflow as submit_to_dataflow
    from .runners.spark import Spark as Spark
    from .transforms import CleanPages as CleanPages
    from .transforms import KeepEnglish as KeepEnglish
    from .transforms import ReadWet as ReadWet

# Loaded on first use: Beam takes a second to import, and workers and `--help` do without it.
_HOMES = {
    "build_corpus": "api",
    "Manifest": "corpus.manifest",
    "Shard": "corpus.manifest",
    "BuildError": "errors",
    "DamageError": "errors",
    "UsageError": "errors",
    "BuildCorpus": "graph",
    "mirror_crawl": "mirror",
    "plan_build": "plan",
    "Recipe": "recipe",
    "submit_to_dataflow": "runners.dataflow",
    "Spark": "runners.spark",
    "load_recipe": "recipe_files",
    "CleanPages": "transforms",
    "KeepEnglish": "transforms",
    "Page": "page",
    "ReadWet": "transforms",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
