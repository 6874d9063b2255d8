"""The dataset card, through which `datasets.load_dataset` finds the splits."""

import re

from ..recipe import RECIPES
from .funnel import funnel_rows
from .layout import SPLITS
from .manifest import Manifest, Shard


def _config(name: str, shards: list[Shard], pattern: str) -> str:
    # `datasets` refuses a split without rows, so an empty one goes unnamed.
    splits = [split for split in SPLITS if any(s.rows and s.split == split for s in shards)] or ["train"]
    files = "".join(f"  - split: {split}\n    path: {split}/{pattern}part-*.parquet\n" for split in splits)
    return f"- config_name: {name}\n  data_files:\n{files}"


def dataset_card(manifest: Manifest) -> bytes:
    codes = sorted({shard.language for shard in manifest.shards} - {""})
    # In quotes, since YAML takes Norwegian's code for false.
    configs = _config("default", manifest.shards, "*." if codes else "") + "".join(
        _config(f'"{code}"', [shard for shard in manifest.shards if shard.language == code], f"{code}.")
        for code in codes
    )
    is_english = manifest.recipe["english_only"] and not manifest.recipe["languages"]
    tags = dict.fromkeys(f'- "{code.partition("-")[0]}"\n' for code in (["en"] if is_english else codes))
    language = f"language:\n{''.join(tags)}" if tags else ""
    name = re.sub(r"[^\w .-]", "_", manifest.recipe["name"])
    preset = RECIPES.get(name)
    is_edited = preset and preset != preset.changed(manifest.recipe)
    funnel = "\n".join(f"| {label} | {pages} | {share} |" for label, pages, share in funnel_rows(manifest))
    damaged = len(manifest.damaged_inputs)
    return f"""---
{language}task_categories:
- text-generation
- fill-mask
configs:
{configs}---

# C4, recipe `{name}`{" with changed settings" if is_edited else ""}

Web text cleaned by c4forge {manifest.c4forge_version} from {len(manifest.inputs):,} files\
{f", of which {damaged:,} were damaged" if damaged else ""}.
It holds {manifest.rows("train"):,} training and {manifest.rows("validation"):,} validation documents.
`manifest.json` has the full recipe, the inputs and the SHA-256 of each shard.

| Column | Content |
|---|---|
| `text` | The lines that the rules kept |
| `url` | The address, as crawled |
| `timestamp` | When it was crawled, in UTC |
| `record_id` | The `WARC-Record-ID` of the source record |

## What the rules removed

![Pages dropped by each rule](funnel.svg)

| | Pages | Share |
|---|--:|--:|
{funnel}

## Before you use it

The pages belong to their authors, and Common Crawl's terms of use apply to its data. Rules chose the
text and no person has read it, so it can hold personal data and offensive or false statements.
A list of bad words also removes harmless pages, such as those on health and those in some dialects.

The method is from Raffel et al., *Exploring the Limits of Transfer Learning with a Unified
Text-to-Text Transformer*, JMLR 2020.
""".encode()
