"""What the commands print."""

import sys
from collections import Counter
from typing import TextIO

from .corpus.funnel import drops, funnel_rows
from .corpus.manifest import Manifest
from .notices import name_some, printable

MAX_DAMAGE_LINES = 50
_GROUPS = {
    "languages_kept": "Documents by language",
    "contamination": "Pages that shared text with each evaluation file",
    "masked": "Masked",
}


def say(*lines: str, to: TextIO | None = None) -> None:
    """Names and text come from outside, so nothing unprintable gets through."""
    for shown in map(printable, lines):
        stream = to or sys.stdout
        print(shown.encode(stream.encoding, "backslashreplace").decode(stream.encoding), file=stream)


def print_outcome(manifest: Manifest, output: str, seconds: float) -> None:
    rows = funnel_rows(manifest)
    width = max(len(pages) for _, pages, _ in rows)
    say(
        *(f"{label:<40} {pages:>{width}} {share:>7}" for label, pages, share in rows), "", *_remarks(manifest)
    )
    read = sum(file.inflated_bytes for file in manifest.inputs) / 1e6
    size = sum(shard.bytes for shard in manifest.shards) / 1e6
    files = f"{len(manifest.inputs):,} file{'s' * (len(manifest.inputs) != 1)}"
    say(f"Built {output} ({size:,.2f} MB) from {files} ({read:,.1f} MB inflated) in {seconds:,.1f} s.")


def print_damage(manifest: Manifest, allowed: bool, is_local: bool, has_scans: bool) -> None:
    rerun = "with --overwrite" if is_local else "into a new output"
    if has_scans:
        rerun += (
            ", which scans only those" if is_local else " with this build's --work, which scans only those"
        )
    lines = [line for file in manifest.damaged_inputs for line in file.describe_damage()]
    more = ["manifest.json lists more."] if len(lines) > MAX_DAMAGE_LINES else []
    advice = (
        f"Damage in {len(manifest.damaged_inputs):,} of {len(manifest.inputs):,} files. "
        f"Every whole record was used. Download them again and rerun {rerun}"
        f"{'' if allowed else '. With --allow-damaged, damage exits with 0 and not 3'}."
    )
    sys.stdout.flush()
    say(*lines[:MAX_DAMAGE_LINES], *more, advice, to=sys.stderr)


def _remarks(manifest: Manifest) -> list[str]:
    remarks, notes = [], manifest.counts.get("notes", {})
    others = sum((Counter(file.other_records) for file in manifest.inputs), Counter[str]())
    del others["warcinfo"]
    if others:
        remarks.append(
            f"Records that are no pages: {', '.join(f'{n:,} {kind}' for kind, n in others.items())}."
        )
    if pageless := [file.name for file in manifest.inputs if not file.records and not file.damaged_places]:
        remarks.append(f"Files with no pages: {name_some(pageless)}.")
    if notes.get("no_url"):
        remarks.append(f"Rows with no URL, which no list of domains or URLs can match: {notes['no_url']:,}.")
    if notes.get("bad_utf8"):
        remarks.append(f"Byte sequences that were no UTF-8 and became U+FFFD: {notes['bad_utf8']:,}.")
    if notes.get("undated"):
        remarks.append(f"Pages with no date that could be read: {notes['undated']:,}.")
    for group, title in _GROUPS.items():
        if counts := Counter(manifest.counts.get(group, {})).most_common():
            remarks.append(f"{title}: {', '.join(f'{name} {count:,}' for name, count in counts)}.")
    if manifest.pages_in and not manifest.pages_out:
        label, pages = Counter(drops(manifest)).most_common(1)[0]
        remarks.append(
            f'No page was kept. The rule "{label}" took the most: {pages:,} of {manifest.pages_in:,}.'
        )
    elif not manifest.pages_in:
        remarks.append("No page was kept: the inputs hold no whole text record.")
    return remarks
