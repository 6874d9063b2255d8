"""The work folder, which several outputs may share. Below its staging folder lie:

    passes/        what the passes staged of each file, which any build may use
    users/OWNER    a list of the names in `passes` that one output still needs
    outputs/OWNER  all else that this output's builds have staged

A build deletes its own folder, and the files in `passes` that no other output lists.
"""

import dataclasses
import json
import re
from collections.abc import Iterable
from pathlib import Path

from .. import package
from ..corpus.layout import MANIFEST_FILE
from ..corpus.manifest import Manifest, is_manifest
from ..errors import UsageError
from ..inputs.folders import STAGING
from ..recipes.recipe import Recipe
from ..storage import Folder, final_path, lies_in, resolved

DEFAULT_NAME = ".c4forge-work"
_PASS_FILE = re.compile(r"(?P<stem>[0-9a-f]{24})\.[a-z]+")


@dataclasses.dataclass(frozen=True)
class WorkFolder:
    """A work folder, as one output uses it."""

    root: Folder
    output: Folder

    def __str__(self) -> str:
        return str(self.root)

    @property
    def location(self) -> str:
        return self.root.location

    @property
    def staging(self) -> Folder:
        # A work folder that the user names may hold other things, so ours lie in a folder of their own.
        return self.root / STAGING

    @property
    def passes(self) -> Folder:
        return self.staging / "passes"

    @property
    def own(self) -> Folder:
        """The folder that no other output touches."""
        return self.staging / "outputs" / self._owner

    @property
    def builds(self) -> Folder:
        """Holds a folder for the last pass of each build."""
        return self.own / "builds"

    @property
    def saved_pages(self) -> Folder:
        """Holds the pages that a user's pipeline gave in place of files."""
        return self.own / "pages"

    @property
    def shared_files(self) -> Folder:
        """Holds models and other files that workers copy to their own disks."""
        return self.own / "files"

    @property
    def lies_in_output(self) -> bool:
        return lies_in(self.staging.location, self.output.location)

    @property
    def _users(self) -> Folder:
        return self.staging / "users"

    @property
    def _is_default(self) -> bool:
        return resolved(self.location) == resolved(f"{self.output}/{DEFAULT_NAME}")

    @property
    def _owner(self) -> str:
        # The default folder stays its output's own when the two are moved together.
        return "default" if self._is_default else package.digest(resolved(self.output.location))

    def check_place(self, masks: bool) -> None:
        """Refuse a place where staged pages, which are not yet masked, would lie in a masked corpus."""
        if lies_in(self.output.location, self.staging.location):
            raise UsageError(
                f"{self.output} lies in {self.staging}, where work is kept. Choose another output."
            )
        if masks and self.lies_in_output and self._names_of_others():
            raise UsageError(
                f"Another build keeps unmasked pages in {self.staging}, inside the output. "
                "Finish that build, or delete that folder."
            )
        for folder in self._folders_above():
            if not lies_in(self.output.location, folder.location) and _is_masked_corpus(folder):
                raise UsageError(
                    f"{self} lies in {folder}, a masked corpus, and work holds unmasked pages. "
                    "Choose another --work."
                )

    def _folders_above(self) -> list[Folder]:
        """Return the work folder and the folders above it that may be a corpus."""
        if self.root.is_local:
            return [Folder(str(path)) for path in Path(resolved(self.staging.location)).parents]
        # Higher up, the job may have no right to read.
        parent, _, name = self.location.rpartition("/")
        return [type(self.root)(parent)] if name == DEFAULT_NAME else []

    def claim(self, staged_names: Iterable[str], build_id: str) -> None:
        """Record the staged passes that this output needs, and delete its other builds' last passes."""
        needed = {*staged_names, *(self._users.read_json(self._owner) or [])}
        self._users.write(self._owner, json.dumps(sorted(needed)).encode(), durable=True)
        self.builds.delete_each(path for path in self.builds.paths() if not path.startswith(f"{build_id}/"))

    def delete_passes(self) -> None:
        """Delete the staged passes that no other output needs."""
        # Files are listed first: a build that starts meanwhile claims a name before it writes the file.
        names = self.passes.names()
        needed = self._names_of_others()
        unneeded = []
        for name in names:
            found = _PASS_FILE.fullmatch(final_path(name))
            if found and found["stem"] not in needed:
                unneeded.append(name)
        self.passes.delete_each(unneeded)

    def release(self) -> None:
        """Delete all that this output has here, and then the folders that this leaves empty."""
        self.delete_passes()
        self.own.delete_each(self.own.paths())
        self._users.delete_each(name for name in self._users.names() if final_path(name) == self._owner)
        if self._is_default:
            self.root.delete_empty_folders()
        elif self.root.is_local:
            self.staging.delete_empty_folders()
            self.root.delete_if_empty()

    def _names_of_others(self) -> set[str]:
        others = [name for name in self._users.names() if final_path(name) != self._owner]
        return {stem for name in others for stem in self._users.read_json(name) or []}


def _is_masked_corpus(folder: Folder) -> bool:
    return (
        is_manifest(folder.read_json(MANIFEST_FILE)) and Recipe.from_dict(Manifest.read(folder).recipe).masks
    )
