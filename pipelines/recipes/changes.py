"""Applies changes to a recipe. `--set`, `load_recipe` and the top of a recipe file all take the same keys.

gopher_quality = true          adds a step at its usual place; false removes it
dedup = "lines"                adds the step if it is absent, and gives it its main setting
min_sentences = 4              sets that in every step that has it
gopher_quality.min_words = 20  sets that in one step, and adds the step if it is absent
"my_steps:Toxicity" = true     adds a user's own step, which other keys may then call `toxicity`
steps = ["split"]              replaces the list of steps
"""

import difflib
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..corpus.format1.recipe import ORDER_SETTING
from ..errors import UsageError
from ..notices import notify
from ..steps.core import Step
from ..steps.core.blame import blamed_on
from ..steps.registry import REGISTRY
from ..storage import absolute
from . import usual_order
from .recipe import Recipe, make_step, setting_of, with_checked_values
from .step_classes import built_in_class, is_reference, step_class
from .step_lists import ListedStep, check_declarations, own_classes_by_name, read_step_list
from .typed_values import Typed, value_for

_TYPED_OFF = ("false", "none", '"none"', "", '""', "[]")
_OFF: tuple[object, ...] = (None, "none", "", [], ())


def apply_changes(recipe: Recipe, changes: Mapping[str, object], folder: Path) -> Recipe:
    """Return the changed recipe, whatever the order of the keys. Paths are relative to the folder."""
    recipe = _with_own_settings(recipe, changes, folder)
    rule_folder = recipe.rule_folder or absolute(folder)
    if "steps" in changes:
        listed = read_step_list(changes["steps"], recipe.steps, rule_folder)
    else:
        listed = [ListedStep(type(step), {}, kept=step) for step in recipe.steps]

    classes = [item.step_class for item in listed]
    of_steps = {}
    for key, value in changes.items():
        if is_reference(key):
            named, key = _class_in_key(key, classes, rule_folder)
            classes.append(named)
        if key != "steps" and key not in Recipe.settings():
            of_steps[key] = value
    steps = _StepEditor(own_classes_by_name(classes), of_steps, folder).edited(listed)
    for step in steps:
        if step.is_own():
            check_declarations(step)
    return recipe.replace(steps=tuple(steps))


def _with_own_settings(recipe: Recipe, changes: Mapping[str, object], folder: Path) -> Recipe:
    """Apply the changes to the settings that belong to no step."""
    own = {key: value for key, value in changes.items() if key in Recipe.settings()}
    if own.get("columns") == "none":
        own["columns"] = ()
    recipe = with_checked_values(
        recipe, {key: value_for(setting_of(Recipe, key), own[key], key) for key in own}
    )
    if "rule_folder" in own and recipe.rule_folder:
        return recipe.replace(rule_folder=absolute(recipe.rule_folder, folder))
    return recipe


def _class_in_key(key: str, known: list[type[Step]], rule_folder: str) -> tuple[type[Step], str]:
    """Return the class in a key such as `my.steps:Toxicity.limit`, and the key as `toxicity.limit`."""
    module, _, rest = key.partition(":")
    class_name, dot, setting = rest.partition(".")
    reference = f"{module}:{class_name}"
    same = [one for one in known if one.reference() == reference]
    named = same[0] if same else step_class(reference, rule_folder)
    return named, f"{named.name}{dot}{setting}"


class _StepEditor:
    """Adds steps first, then changes their settings, and removes steps last."""

    def __init__(
        self, own_classes: dict[str, type[Step]], changes: Mapping[str, object], folder: Path
    ) -> None:
        self.own_classes = own_classes
        self.changes = dict(self._flattened(changes))
        self.folder = folder
        self.steps: list[Step] = []
        self.order: list[str] = []
        self.added: list[Step] = []

    def edited(self, listed: list[ListedStep]) -> list[Step]:
        changes = self.changes
        self.steps = [item.kept or self._new_step(item.step_class, item.values) for item in listed]
        self.order = usual_order.usual_order(self.steps, self.own_classes.values())
        switches = {key: changes[key] for key in self.order if key in changes}
        removed = [name for name, value in switches.items() if _is_off(self._class_of(name), value)]
        for name, value in switches.items():
            if name not in removed:
                self._switch_on(name, value)
        dotted = [key for key in changes if "." in key]
        for key in dotted:
            self._add(key.partition(".")[0])
        for key, value in changes.items():
            if key not in switches and key not in dotted:
                self._set_in_every_step(key, value)
        for key in dotted:
            name, _, setting = key.partition(".")
            self._set(name, setting, changes[key], key)
        for name in removed:
            self._remove(name, changes[name])
        self._mend_second_check(has_removed=bool(removed))
        return usual_order.with_late_extractor(self.steps)

    def _flattened(self, changes: Mapping[str, object]) -> Iterator[tuple[str, object]]:
        """TOML reads `step.setting = 1` as a table, which this turns back into a dotted key."""
        for key, value in changes.items():
            if (key in REGISTRY or key in self.own_classes) and isinstance(value, Mapping):
                yield key, True
                yield from ((f"{key}.{name}", inner) for name, inner in value.items())
            else:
                yield key, value

    def _class_of(self, name: str) -> type[Step]:
        return self.own_classes.get(name) or built_in_class(name)

    def _new_step(self, new_class: type[Step], values: Mapping[str, object]) -> Step:
        """Make a step. It cannot exist without its required settings, so the changes give those at once."""
        required = {}
        for name, setting in new_class.settings().items():
            keys = [name, f"{new_class.name}.{name}"]
            if name == new_class.main_setting and not _is_on(self.changes.get(new_class.name)):
                keys.insert(0, new_class.name)
            for key in keys:
                if setting.is_required and key in self.changes:
                    required[name] = value_for(setting, self.changes[key], key)
        with blamed_on(new_class):
            return make_step(new_class, {**required, **values}).tidied(self.folder)

    def _add(self, name: str) -> None:
        if not any(step.name == name for step in self.steps):
            self.added.append(self._new_step(self._class_of(name), {}))
            self.steps = usual_order.with_step(self.steps, self.added[-1], self.order)

    def _switch_on(self, name: str, value: object) -> None:
        self._add(name)
        if _is_on(value):
            return
        main_setting = self._class_of(name).main_setting
        if not main_setting:
            raise UsageError(f"{name} must be true or false, not {value!r:.80}.")
        self._set(name, main_setting, value, name)

    def _set(self, name: str, setting: str, value: object, key: str) -> None:
        for index, step in enumerate(self.steps):
            if step.name == name:
                parsed = value_for(setting_of(type(step), setting), value, key)
                with blamed_on(step):
                    self.steps[index] = with_checked_values(step, {setting: parsed}).tidied(self.folder)

    def _set_in_every_step(self, setting: str, value: object) -> None:
        owners = dict.fromkeys(step.name for step in self.steps if setting in step.settings())
        for name in owners:
            self._set(name, setting, value, setting)
        if not owners:
            _explain_unused(setting)

    def _remove(self, name: str, value: object) -> None:
        # An unset variable of the shell must not turn off the list that makes the recipe.
        is_blank = value in ("", [], ())
        self.steps = [
            step for step in self.steps if step.name != name or (is_blank and step.lacks_main_setting)
        ]

    def _mend_second_check(self, has_removed: bool) -> None:
        if has_removed:
            self.steps = usual_order.without_idle_second_check(self.steps)
        if any(
            usual_order.needs_second_check(step) or usual_order.is_language_check(step) for step in self.added
        ):
            self.steps = usual_order.with_second_check(self.steps)
        if self.added:
            self.steps = usual_order.with_second_bad_words(self.steps)


def _is_on(value: object) -> bool:
    return value is True or (isinstance(value, Typed) and value.lower() == "true")


def _is_off(step: type[Step], value: object) -> bool:
    """Say whether the value removes the step. Zero does so unless the step's main setting can be zero."""
    if value is False:
        return True
    if value == 0 or (isinstance(value, Typed) and value == "0"):
        return not _main_setting_takes_zero(step)
    return value.lower() in _TYPED_OFF if isinstance(value, Typed) else value in _OFF


def _main_setting_takes_zero(step: type[Step]) -> bool:
    try:
        setting_of(step, step.main_setting).checked(0, step.name)
    except UsageError:
        return False
    return True


def _explain_unused(key: str) -> None:
    """Mention a setting of a step that the recipe lacks, and refuse a key that nothing has."""
    if key == ORDER_SETTING:
        raise UsageError(
            f"{key} is no longer a setting, since a recipe now lists its steps in order. Give the order with "
            "--steps, or print the recipe with `c4forge recipes NAME` and move its [[steps]]."
        )
    settings = {name: entry.load().settings() for name, entry in REGISTRY.items()}
    if owners := [name for name in settings if key in settings[name]]:
        notify(
            f"{key} has no effect: it is a setting of {' and '.join(owners)}, which the recipe does not have."
        )
        return
    known = [*REGISTRY, *Recipe.settings(), *(name for some in settings.values() for name in some)]
    close = difflib.get_close_matches(key.lower(), known, 1)
    hint = f"Did you mean {close[0]}?" if close else "`c4forge steps` lists the steps."
    raise UsageError(f"There is no step or setting {key!r:.80}. {hint}")
