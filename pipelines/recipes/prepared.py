"""Makes a recipe ready to run: checks what it names, and notes what those files and modules hold."""

import dataclasses
import functools
from typing import Any

from ..steps.core import Step, shared_files
from ..steps.core.blame import blamed_on
from ..steps.core.reading import Reading
from ..steps.core.shared_files import SharedFile
from ..storage import STORES, Folder, check_url, scheme_of, with_tilde
from .own_code.live_steps import live_step
from .own_code.shipment import Shipment, pack
from .own_modules import Module, gather_modules, install_modules
from .recipe import Recipe


@dataclasses.dataclass(frozen=True)
class PreparedRecipe:
    recipe: Recipe
    # For each step's number: the content hashes of its files and modules, and the versions of its libraries.
    content_hashes: dict[int, dict[str, str]]
    # The source of the modules whose functions the steps name, which workers cannot be expected to have.
    modules: tuple[Module, ...]
    files: tuple[SharedFile, ...]

    def install_modules(self) -> None:
        """Let this process import the user's modules and find the shared files. Call it before the steps."""
        install_modules(self.modules)
        shared_files.install(self.files)

    def leave_files_for_workers(self) -> None:
        """Copy the shared files to the work folder. Call it before starting a job on other machines."""
        for file in self.files:
            shared_files.leave_copy(file)

    @functools.cached_property
    def shipment(self) -> Shipment | None:
        """The user's classes and functions, packed. Work in memory needs none, so it is made on first use."""
        steps = {place: step for place, step in enumerate(self.recipe.steps) if step.own_definitions()}
        return pack(steps, self.modules, self.content_hashes) if steps else None

    @functools.cached_property
    def all_hashes(self) -> dict[int, dict[str, str]]:
        """The content hashes, with those of the user's classes and functions."""
        hashes = dict(self.content_hashes)
        for place, of_code in self.shipment.code_hashes.items() if self.shipment else ():
            number = self.recipe.number_of(place)
            hashes[number] = hashes[number] | of_code
        return hashes

    def __reduce__(self) -> tuple[Any, ...]:
        # Plain pickle would send a class by its name alone, which a worker may not be able to import.
        shipped = self.shipment.code_hashes if self.shipment else ()
        others = {place: step for place, step in enumerate(self.recipe.steps) if place not in shipped}
        settings = self.recipe.replace(steps=())
        return _unpickled, (settings, others, self.shipment, self.content_hashes, self.modules, self.files)

    def identity_up_to(self, last_step: int) -> list[Any]:
        """Return all that shapes the pages up to this step, as values that JSON can hold."""
        # A later step may take notes of the text as read, which are staged with the pages.
        steps = [*self.recipe.placed_steps[:last_step], *self.recipe.steps_that_look_back(last_step)]
        reading = [getattr(self.recipe, name) for name in Reading.settings()]
        # A late step may need a column that would otherwise not be read.
        reading.append(self.recipe.options.columns)
        return [reading, *([placed.step.as_dict(), self.all_hashes[placed.number]] for placed in steps)]

    def frozen_identity(self, step_number: int, is_shard: bool) -> list[Any]:
        """Return all that shapes the keys of one of a step's frozen files, besides the file itself."""
        recipe = self.recipe.without_frozen_pages()
        steps = [recipe.placed_steps[number - 1] for number in (recipe.extraction_step, step_number)]
        options = dataclasses.astuple(self.recipe.frozen_options(step_number, is_shard))
        return [
            options,
            *([placed.number, placed.step.as_dict(), self.all_hashes[placed.number]] for placed in steps),
        ]

    def published_recipe(self) -> dict[str, Any]:
        """Return the recipe for the manifest, with ~ for the home folder in its paths."""
        published = self.recipe.replace(rule_folder=with_tilde(self.recipe.rule_folder)).as_dict()
        for fields, step in zip(published["steps"], self.recipe.steps, strict=True):
            fields |= step.with_paths(with_tilde).as_dict()
        return published

    def published_hashes(self) -> dict[str, str]:
        return {with_tilde(name): value for some in self.all_hashes.values() for name, value in some.items()}


def _unpickled(
    settings: Recipe,
    other_steps: dict[int, Step],
    shipment: Shipment | None,
    content_hashes: dict[int, dict[str, str]],
    modules: tuple[Module, ...],
    files: tuple[SharedFile, ...],
) -> PreparedRecipe:
    steps = other_steps | (shipment.steps() if shipment else {})
    recipe = settings.replace(steps=tuple(steps[place] for place in sorted(steps)))
    prepared = PreparedRecipe(recipe, content_hashes, modules, files)
    # Every worker must name its staged work by the same digests, so none packs the steps again.
    vars(prepared)["shipment"] = shipment
    return prepared


def prepare_recipe(recipe: Recipe, copy_folder: Folder | None = None) -> PreparedRecipe:
    """Refuse a recipe that could not run. This reads the files that it names, and fetches the shared ones."""
    for step in recipe.steps:
        if step.lacks_main_setting:
            raise step.missing_main_setting()
        for location in filter(scheme_of, step.paths()):
            if location not in step.shared_files().values():
                check_url(location, STORES)

    locations = {name: location for step in recipe.steps for name, location in step.shared_files().items()}
    files = {
        name: shared_files.fetch(name, location)._replace(copy_folder=copy_folder)
        for name, location in locations.items()
    }
    shared_files.install(files.values())

    # Fresh steps have loaded nothing, so they cannot hold an older version of a file.
    steps = [step.replace() for step in recipe.steps]
    own_hashes = {}
    for place, step in enumerate(steps):
        if step.is_own():
            with blamed_on(step):
                hashes = own_hashes[recipe.number_of(place)] = step.content_hashes()
            steps[place] = live_step(step, hashes)
    recipe = recipe.replace(steps=tuple(steps))

    content_hashes = {}
    modules: dict[str, Module] = {}
    for number, step, _ in recipe.placed_steps:
        with blamed_on(step):
            step.check()
        gathered = gather_modules(step.user_modules(), recipe.rule_folder)
        modules |= {module.name: module for module in gathered.to_send}
        hashes = own_hashes[number] if step.is_own() else step.content_hashes()
        of_shared_files = {name: files[name].on_driver.sha256 for name in step.shared_files()}
        content_hashes[number] = hashes | of_shared_files | gathered.content_hashes
    return PreparedRecipe(recipe, content_hashes, tuple(modules.values()), tuple(files.values()))
