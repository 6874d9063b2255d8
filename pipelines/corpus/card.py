"""The dataset card, through which `datasets.load_dataset` finds the splits, and its picture."""

import re
from typing import NamedTuple

from ..templates import render
from .funnel import drops_of, funnel_rows
from .layout import SPLITS
from .manifest import Manifest, Shard


class _Config(NamedTuple):
    """A part of the corpus that `datasets` can load by name."""

    name: str
    splits: list[str]
    # What the names of its shards begin with.
    prefix: str


def dataset_card(manifest: Manifest, language: str, is_changed: bool) -> bytes:
    """Return the card. `language` is the one that the recipe keeps, and `is_changed` marks edited recipes."""
    codes = sorted({shard.language for shard in manifest.shards if shard.language})
    configs = [_Config("default", _filled_splits(manifest.shards), "*." if codes else "")]
    for code in codes:
        shards = [shard for shard in manifest.shards if shard.language == code]
        configs.append(_Config(code, _filled_splits(shards), f"{code}."))
    tags = [code.partition("-")[0] for code in codes or [language] if code]
    card = render(
        "card.md",
        manifest=manifest,
        languages=list(dict.fromkeys(tags)),
        configs=configs,
        name=re.sub(r"[^\w .-]", "_", manifest.recipe["name"]),
        is_changed=is_changed,
        funnel=funnel_rows(manifest),
    )
    return card.encode()


def funnel_picture(manifest: Manifest) -> bytes:
    drops = [drop for drop in drops_of(manifest) if drop.pages]
    return render("funnel.svg", manifest=manifest, drops=drops).encode()


def _filled_splits(shards: list[Shard]) -> list[str]:
    # `datasets` refuses a split without rows, so an empty one goes unnamed.
    filled = {shard.split for shard in shards if shard.rows}
    return [split for split in SPLITS if split in filled] or ["train"]
