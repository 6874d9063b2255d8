"""Puts a new corpus in place, without touching an old one early or anyone else's files at all.

Shards are written to a hidden folder inside the output. Only when all are there do they move.
An object store cannot move files, so there they are written in place, and the output must be new.
"""

import json
import os
import re

from ..errors import UsageError
from ..storage import Folder, RemoteFolder
from . import card, manifest, picture
from .manifest import FOLDERS, STATISTICS_FILE, TIMING_FILE, Manifest

_PENDING = ".c4forge-pending"
# Lists our files during the moment in which no manifest does.
_JOURNAL = "journal.json"
_OWNER = "owner.json"
_BUILD_ID = re.compile(r"[0-9a-f]+")
_SHARD = re.compile(
    r"(train|validation|rejected)/([A-Za-z-]+\.)?part-\d+-of-\d+\.parquet|index/[a-z]+-\d+-of-\d+\.bin"
)
# In the order in which they are moved into place.
_FIXED = (TIMING_FILE, picture.FILE, card.FILE, manifest.FILE)


def pending_root(output: Folder) -> Folder:
    return output / _PENDING


def pending_folder(output: Folder, build_id: str) -> Folder:
    return pending_root(output) / build_id if output.is_local else output


def prepare_output(output: Folder, build_id: str, overwrite: bool, staging: Folder) -> None:
    """Refuses an output that cannot take this build, and drops what other builds left unfinished."""
    old, pending = output.read_json(manifest.FILE), pending_root(output)
    is_ours = pending.read_json(_OWNER) == build_id
    # If the manifest and the claim are both this build's, it was stopped while it tidied up.
    if manifest.is_manifest(old) and not overwrite and not (is_ours and old.get("build_id") == build_id):
        advice = "Add --overwrite to replace it" if output.is_local else "Build into another folder"
        raise UsageError(f"{output} holds a finished corpus. {advice}.")
    if not isinstance(output, RemoteFolder):
        _prepare_local(output, build_id)
    elif not is_ours:
        for name in output.files():
            if not f"{output}/{name}".startswith((f"{pending}/", f"{staging}/")):
                raise UsageError(
                    f"A remote output must be empty or this job's own, and {output} holds {name}."
                )
    pending.write(_OWNER, json.dumps(build_id).encode())


def _prepare_local(output: Folder, build_id: str) -> None:
    pending = pending_root(output)
    for split in (output / split for split in FOLDERS):
        if (
            os.path.exists(split.location)
            and os.stat(split.location).st_dev != os.stat(output.location).st_dev
        ):
            raise UsageError(
                f"{split} lies on another disk than {output}, so shards cannot be moved into it."
            )
    parquet = [
        f"{split}/{name}"
        for split in FOLDERS
        for name in (output / split).names()
        if name.endswith(".parquet") or _SHARD.fullmatch(f"{split}/{name}")
    ]
    ours = _our_files(output)
    for name in [*_FIXED, STATISTICS_FILE, *parquet]:
        if name not in ours and output.size(name) is not None:
            raise UsageError(
                f"{output}/{name} is in the way and is not ours. Move it, or choose another output."
            )
    _delete_builds(pending, but=build_id)


def _delete_builds(pending: Folder, but: str = "") -> None:
    for name in filter(_BUILD_ID.fullmatch, set(pending.names()) - {but}):
        (pending / name).delete_all()


def publish(output: Folder, new: Manifest) -> None:
    pending = pending_folder(output, new.build_id)
    pending.write(picture.FILE, picture.funnel_picture(new))
    pending.write(card.FILE, card.dataset_card(new), durable=True)
    pending.write(manifest.FILE, new.to_json(), durable=True)
    if not output.is_local:
        return
    old_files, new_files = (
        _our_files(output),
        [*(file.path for file in (*new.shards, *new.extras)), *_FIXED],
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
    (output / "rejected").delete_if_empty()


def is_published(output: Folder, build_id: str) -> bool:
    fields = output.read_json(manifest.FILE)
    is_this_build = manifest.is_manifest(fields) and fields.get("build_id") == build_id
    return is_this_build and not (output.is_local and (pending_folder(output, build_id) / "train").names())


def remove_pending(output: Folder) -> None:
    """The claim goes last, since without it the same command would not come back for the rest."""
    pending = pending_root(output)
    if output.is_local:
        _delete_builds(pending)
        pending.delete(_JOURNAL)
    pending.delete_all()


def _our_files(output: Folder) -> set[str]:
    names = set(output.read_json(f"{_PENDING}/{_JOURNAL}") or [])
    if manifest.is_manifest(output.read_json(manifest.FILE)):
        old = Manifest.read(output)
        names |= {*_FIXED, *(file.path for file in (*old.shards, *old.extras))}
    # A manifest may come from anywhere, so it can only name files that a build would write.
    return {name for name in names if name in (*_FIXED, STATISTICS_FILE) or _SHARD.fullmatch(name)}
