"""The dataset card, through which `datasets.load_dataset` finds the splits, and its picture."""

import dataclasses
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..templates import render
from .funnel import drops_of, funnel_rows
from .layout import SPLITS
from .manifest import Manifest, Parent, Shard

# What the corpus's own columns hold, if its inputs were archives and if they were not.
_CRAWLED_COLUMNS = {
    "text": "The text that the steps left",
    "url": "The address, as crawled",
    "timestamp": "When it was crawled, in UTC",
    "record_id": "The `WARC-Record-ID` of the source record",
}
_DERIVED_COLUMNS = {
    "text": "The text that the steps left",
    "url": "The input's URL, or else `sha256://` and a hash of its text",
    "timestamp": "The input's date in UTC, if it had one",
    "record_id": "The input's id, if it had one",
}


class StepFacts(NamedTuple):
    name: str
    summary: str
    # The settings that differ from their defaults, as they are to be shown.
    settings: dict[str, str]
    added_columns: tuple[str, ...]
    caveat: str


@dataclasses.dataclass(frozen=True)
class RecipeFacts:
    """What the card says of the recipe that ran."""

    name: str
    description: str
    license: str
    # Whether it has the name of a recipe that ships, and whether it differs from that.
    is_named: bool
    is_changed: bool
    # The named recipe by which the corpus is C4 or a published variant. Empty if it is neither.
    c4_recipe: str
    # Whether it is the recipe `fineweb`, even with changed settings.
    follows_fineweb: bool
    # The one language that it keeps, if any.
    language: str
    steps: list[StepFacts]


class _Column(NamedTuple):
    name: str
    type: str
    content: str


class _Ancestor(NamedTuple):
    # 0 for a corpus that was an input of this one.
    depth: int
    build_id: str
    recipe: str
    steps: list[str]
    license: str


class _FrozenCorpus(NamedTuple):
    """The other data with which one step compared the input. The card holds no paths."""

    step: str
    files: int
    pages: int


class _Config(NamedTuple):
    """A part of the corpus that `datasets` can load by name."""

    name: str
    splits: list[str]
    # What the names of its shards begin with.
    prefix: str


def dataset_card(manifest: Manifest, recipe: RecipeFacts) -> bytes:
    codes = sorted({shard.language for shard in manifest.shards if shard.language})
    configs = [_Config("default", _filled_splits(manifest.shards), "*." if codes else "")]
    for code in codes:
        shards = [shard for shard in manifest.shards if shard.language == code]
        configs.append(_Config(code, _filled_splits(shards), f"{code}."))
    tags = [re.split("[-_]", code)[0] for code in codes or [recipe.language] if code]
    is_crawled = all(file.is_archive for file in manifest.inputs)
    card = render(
        "card.md",
        manifest=manifest,
        recipe=recipe,
        languages=list(dict.fromkeys(tags)),
        configs=configs,
        is_crawled=is_crawled,
        has_common_crawl=any(file.is_from_common_crawl for file in manifest.inputs),
        columns=_columns(manifest, recipe, is_crawled),
        ancestors=list(_ancestors(manifest.parents)),
        frozen_corpora=list(_frozen_corpora(manifest)),
        caveats=list(dict.fromkeys(step.caveat for step in recipe.steps if step.caveat)),
        funnel=funnel_rows(manifest),
    )
    return card.encode()


def _columns(manifest: Manifest, recipe: RecipeFacts, is_crawled: bool) -> list[_Column]:
    added = {name: f"Added by `{step.name}`" for step in recipe.steps for name in step.added_columns}
    contents = added | (_CRAWLED_COLUMNS if is_crawled else _DERIVED_COLUMNS)
    return [
        _Column(name, kind, contents.get(name, "Carried from the input"))
        for name, kind in manifest.columns.items()
    ]


def _ancestors(parents: list[Parent], depth: int = 0) -> Iterator[_Ancestor]:
    """Yield each parent and then its own. Their recipes are stored data, so any key may be missing."""
    for parent in parents:
        listed = parent.recipe.get("steps")
        steps = [step for step in listed if isinstance(step, dict)] if isinstance(listed, list) else []
        yield _Ancestor(
            depth=depth,
            build_id=parent.build_id,
            recipe=str(parent.recipe.get("name", "custom")),
            steps=[str(step.get("step")) for step in steps],
            license=str(parent.recipe.get("license", "")),
        )
        yield from _ancestors(parent.parents, depth + 1)


def _frozen_corpora(manifest: Manifest) -> Iterator[_FrozenCorpus]:
    for number, step in enumerate(manifest.steps):
        if files := [file for file in manifest.frozen_inputs if file.step == number]:
            file_count = sum(file.file_count for file in files)
            yield _FrozenCorpus(step.name, file_count, pages=sum(file.records for file in files))


def funnel_picture(manifest: Manifest) -> bytes:
    drops = [drop for drop in drops_of(manifest) if drop.pages]
    return render("funnel.svg", manifest=manifest, drops=drops).encode()


def _filled_splits(shards: list[Shard]) -> list[str]:
    # `datasets` refuses a split without rows, so an empty one goes unnamed.
    filled = {shard.split for shard in shards if shard.rows}
    return [split for split in SPLITS if split in filled] or ["train"]
