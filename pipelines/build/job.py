"""A job: what the user asked for. It is known before any input has been listed."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

from .. import package
from ..corpus.among_inputs import without_stray_corpora
from ..corpus.layout import MANIFEST_FILE
from ..corpus.publish import pending_root, refuse_replacing_inputs
from ..errors import UsageError
from ..inputs.inputs import Inputs
from ..inputs.source import Source
from ..notices import name_some, notify
from ..recipes.prepared import PreparedRecipe, prepare_recipe
from ..recipes.recipe import Recipe
from ..storage import Folder, PathLike, folder_at, resolved
from ..storage.locks import lock
from .frozen import FrozenFile, find_frozen_files
from .hub_commits import at_commits, find_commits, remember_commits
from .planner import Pass, plan_passes
from .work_folder import DEFAULT_NAME, WorkFolder


@dataclasses.dataclass(frozen=True)
class Job:
    output: Folder
    work: WorkFolder
    prepared: PreparedRecipe
    overwrite: bool
    keep_work: bool
    # The share of the dropped pages that is written too.
    keep_rejected: float

    @staticmethod
    def of(
        output: PathLike,
        recipe: Recipe,
        work: PathLike | None = None,
        overwrite: bool = False,
        keep_work: bool = False,
        keep_rejected: float = 0,
    ) -> Job:
        """Check the options and the recipe. This reads the files that the recipe names."""
        folder = folder_at(output)
        if not 0 <= keep_rejected <= 1:
            raise UsageError(f"--keep-rejected takes a fraction from 0 to 1, not {keep_rejected}.")
        if overwrite and not folder.is_local:
            raise UsageError(f"--overwrite is for local disks. Build into a new folder beside {folder}.")
        work_folder = WorkFolder(folder_at(work) if work else folder / DEFAULT_NAME, folder)
        prepared = prepare_recipe(recipe, copy_folder=work_folder.shared_files)
        job = Job(folder, work_folder, prepared, overwrite, keep_work, float(keep_rejected))
        # This fixes the user's code as it is now, and refuses any that cannot be sent to a worker.
        _ = job.pass_digests
        if keep_work and job.must_delete_passes:
            raise UsageError(
                f"The recipe masks addresses, and --keep-work would leave unmasked pages in {folder}. "
                "Add a --work folder outside the output."
            )
        return job

    @property
    def recipe(self) -> Recipe:
        return self.prepared.recipe

    @functools.cached_property
    def passes(self) -> list[Pass]:
        return plan_passes(self.recipe.placed_steps)

    @functools.cached_property
    def pass_digests(self) -> list[str]:
        """For each pass, a digest of the code and of all the steps up to its end."""
        return [
            package.digest(
                package.code_digest(),
                self.keep_rejected,
                one_pass.number,
                self.prepared.identity_up_to(one_pass.last_step),
            )
            for one_pass in self.passes
        ]

    @functools.cached_property
    def frozen_files(self) -> list[FrozenFile]:
        """The files that steps deduplicate against. They are listed when they are first asked for."""
        steps = self.recipe.frozen_inputs
        return [file for step in steps for file in find_frozen_files(self.recipe, step, self.output)]

    @property
    def may_skip_staging(self) -> bool:
        """Whether a file can go straight to its shard, once the columns of all the files are known."""
        is_staged_work_wanted = self.keep_work or self.keep_rejected
        return not (self.passes[0].keyed or self.recipe.added_columns or is_staged_work_wanted)

    @property
    def must_delete_passes(self) -> bool:
        """Staged pages are not yet masked, so none may stay in a finished corpus that masks."""
        return self.recipe.masks and self.work.lies_in_output

    def shared_folders(self) -> list[Folder]:
        """Return a hidden place in the output and one in the work folder. Both go when the build is done."""
        return [pending_root(self.output), self.work.own]

    def find_sources(self, inputs: Inputs) -> list[Source]:
        commits = find_commits(inputs, self.output)
        sieve = functools.partial(without_stray_corpora, output=self.output)
        sources = at_commits(inputs, commits).find_sources(sieve)
        refuse_replacing_inputs(self.output, (source.location for source in sources))
        self._check_against_itself(sources)
        # A build that is about to be refused must leave a finished corpus as it is.
        if commits and (self.overwrite or self.output.size(MANIFEST_FILE) is None):
            remember_commits(commits, self.output)
        return sources

    def _check_against_itself(self, sources: list[Source]) -> None:
        """Point out inputs that are frozen too, since each of their pages loses against itself."""
        step_of_frozen = {resolved(file.source.location): file.step for file in self.frozen_files}
        if not step_of_frozen:
            return
        both = [source.location for source in sources if resolved(source.location) in step_of_frozen]
        if not both:
            return
        name = self.recipe.step_names[step_of_frozen[resolved(both[0])]]
        problem = f"{name}.against includes inputs, whose pages then match themselves: {name_some(both)}."
        if len(both) == len(sources):
            raise UsageError(f"{problem} Nothing would be new. Name only the older files in against.")
        # Some may be meant to go, such as a test set that lies among the inputs.
        notify(problem)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other builds on this machine out of the output and the work folder."""
        with lock(self.output):
            try:
                with lock(self.work.staging):
                    yield
            finally:
                self.work.root.delete_if_empty()

    def __getstate__(self) -> dict[str, Any]:
        # A worker derives the cached values again, so that they refer to its own copy of the steps.
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
