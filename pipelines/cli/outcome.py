"""What `c4forge build` prints at its end."""

import argparse
import sys
from collections import Counter

from ..corpus.funnel import drops_of, funnel_lines
from ..corpus.manifest import Manifest
from ..corpus.opening import read_statistics
from ..notices import name_some
from ..recipes.other_languages import remarks_on_language
from ..recipes.recipe import Recipe
from ..storage import absolute, folder_at, lies_in, scheme_of
from .terminal import say

MAX_DAMAGE_LINES = 50
_MOST_COUNTS_IN_A_LINE = 120
_NOTES = {
    "no_url": "Rows with no URL, which no list of domains or URLs can match",
    "bad_utf8": "Byte sequences that were not UTF-8 and became U+FFFD",
    "undated": "Pages with no date that could be read",
}


def print_outcome(manifest: Manifest, recipe: Recipe, output: str, seconds: float) -> None:
    say(*funnel_lines(manifest))
    say(
        "",
        *_remarks_on_inputs(manifest),
        *_remarks_on_steps(manifest),
        *recipe.remarks_of_steps(manifest.steps),
    )
    if remarks := _remarks_on_language(manifest, recipe, output):
        say(*remarks)

    inflated = sum(file.inflated_bytes for file in manifest.inputs) / 1e6
    size = sum(shard.bytes for shard in manifest.shards) / 1e6
    files = "1 file" if manifest.file_count == 1 else f"{manifest.file_count:,} files"
    say(f"Built {output} ({size:,.2f} MB) from {files} ({inflated:,.1f} MB inflated) in {seconds:,.1f} s.")


def _remarks_on_inputs(manifest: Manifest) -> list[str]:
    remarks = []
    others: Counter[str] = Counter()
    for file in manifest.inputs:
        others.update(file.other_records)
    del others["warcinfo"]
    if others:
        listed = ", ".join(f"{count:,} {kind}" for kind, count in others.items())
        remarks.append(f"Records that are not pages: {listed}.")
    empty = [file for file in manifest.inputs if not file.records and not file.damaged_places]
    # A corpus that holds nothing out has an empty validation shard, which is no cause for concern.
    expected = tuple(f"{parent.path}/validation/" for parent in manifest.parents)
    if pageless := [file.name for file in empty if not file.path.startswith(expected)]:
        remarks.append(f"Files with no pages: {name_some(pageless)}.")
    notes = manifest.counts.get("notes", {})
    return remarks + [f"{words}: {notes[name]:,}." for name, words in _NOTES.items() if notes.get(name)]


def _remarks_on_steps(manifest: Manifest) -> list[str]:
    remarks = []
    # The report has the counts of lines, which are many.
    groups = [group for step in manifest.steps for group in step.counts if group != "lines"]
    for group in dict.fromkeys([*groups, "languages_kept"]):
        if counts := Counter(manifest.counts.get(group, {})).most_common(_MOST_COUNTS_IN_A_LINE):
            listed = ", ".join(f"{name} {count:,}" for name, count in counts)
            remarks.append(f"{group.replace('_', ' ').capitalize()}: {listed}.")
    if not manifest.pages_in:
        remarks.append("No page was kept: the inputs hold no whole text record.")
    elif not manifest.pages_out:
        most = max(drops_of(manifest), key=lambda drop: drop.pages)
        share = f"{most.pages:,} of {manifest.pages_in:,}"
        remarks.append(
            f'No page was kept. The step {most.step} dropped the most, as "{most.label}": {share}.'
        )
    return remarks


def _remarks_on_language(manifest: Manifest, recipe: Recipe, output: str) -> list[str]:
    if 2 * manifest.pages_out >= manifest.pages_in:
        return []
    statistics = read_statistics(folder_at(output), manifest)
    return remarks_on_language(recipe, manifest.steps, statistics.dropped_languages)


def print_damage(manifest: Manifest, args: argparse.Namespace, recipe_masks: bool) -> None:
    lines = [line for file in manifest.damaged_inputs for line in file.describe_damage()]
    if len(lines) > MAX_DAMAGE_LINES:
        lines[MAX_DAMAGE_LINES:] = ["manifest.json lists more."]
    files_read = sum(file.file_count for file in manifest.files_read)
    advice = (
        f"Damage in {manifest.damaged_file_count:,} of {files_read:,} files. "
        f"Every whole record was used. Download them again and rerun {_how_to_rerun(args, recipe_masks)}."
    )
    if not args.allow_damaged:
        advice += " With --allow-damaged, damage exits with 0 and not 3."
    sys.stdout.flush()
    say(*lines, advice, to=sys.stderr)


def _how_to_rerun(args: argparse.Namespace, recipe_masks: bool) -> str:
    is_local = not scheme_of(args.output)
    how = "with --overwrite" if is_local else "into a new output"
    is_work_in_output = not args.work or lies_in(absolute(args.work), absolute(args.output))
    if recipe_masks and is_work_in_output:
        return how
    if not is_local:
        how += " with this build's --work"
    return f"{how}, which reads only those"
