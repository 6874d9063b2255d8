"""Puts a new corpus in place, without touching an old one early or anyone else's files at all.

Shards are written to a hidden folder inside the output. Only when all are there do they move.
"""

import json
import re

from ..errors import UsageError
from ..storage import Folder
from . import card, manifest
from .manifest import SPLITS, Manifest

_PENDING = ".c4forge-pending"
# Lists our files during the moment in which no manifest does.
_JOURNAL = "journal.json"
_SHARD = re.compile(r"(train|validation)/part-\d+-of-\d+\.parquet")


def pending_folder(output: Folder, build_id: str) -> Folder:
    return output / _PENDING / build_id


def prepare_output(output: Folder, build_id: str, overwrite: bool) -> None:
    """Refuses an output that cannot take this build, and drops what other builds left unfinished."""
    old, pending = output.read_json(manifest.FILE), output / _PENDING
    if manifest.is_manifest(old) and not overwrite:
        was_stopped_while_tidying = old.get("build_id") == build_id and output.size(_PENDING) is not None
        if not was_stopped_while_tidying:
            raise UsageError(f"{output} holds a finished corpus. Add --overwrite to replace it.")
    parquet = [
        f"{split}/{name}"
        for split in SPLITS
        for name in (output / split).names()
        if name.endswith(".parquet")
    ]
    ours = _our_files(output)
    for name in [manifest.FILE, card.FILE, *parquet]:
        if name not in ours and output.size(name) is not None:
            raise UsageError(
                f"{output}/{name} is in the way and is not ours. Move it, or choose another output."
            )
    for name in set(pending.names()) - {build_id, _JOURNAL}:
        (pending / name).delete_all()


def publish(output: Folder, new: Manifest) -> None:
    pending = pending_folder(output, new.build_id)
    pending.write(card.FILE, card.dataset_card(new), durable=True)
    pending.write(manifest.FILE, new.to_json(), durable=True)
    old_files, new_files = (
        _our_files(output),
        [*(shard.path for shard in new.shards), card.FILE, manifest.FILE],
    )
    output.write(
        f"{_PENDING}/{_JOURNAL}", json.dumps(sorted({*old_files, *new_files})).encode(), durable=True
    )
    for name in [manifest.FILE, *old_files.difference(new_files)]:
        output.delete(name)
    for name in new_files:
        # A commit that is run again finds some shards already moved.
        if pending.size(name) is not None or output.size(name) is None:
            pending.move(name, output)


def is_published(output: Folder, build_id: str) -> bool:
    fields = output.read_json(manifest.FILE)
    is_this_build = manifest.is_manifest(fields) and fields.get("build_id") == build_id
    return is_this_build and not (pending_folder(output, build_id) / "train").names()


def remove_pending(output: Folder) -> None:
    (output / _PENDING).delete_all()


def _our_files(output: Folder) -> set[str]:
    names = set(output.read_json(f"{_PENDING}/{_JOURNAL}") or [])
    if manifest.is_manifest(output.read_json(manifest.FILE)):
        names |= {manifest.FILE, card.FILE, *(shard.path for shard in Manifest.read(output).shards)}
    # A manifest may come from anywhere, so it can only name files that a build would write.
    return {name for name in names if name in (manifest.FILE, card.FILE) or _SHARD.fullmatch(name)}
