"""A recipe: a list of steps, and the few settings that belong to none of them."""

import dataclasses
import difflib
import functools
from collections.abc import Mapping, Sequence
from typing import Any

from ..corpus.manifest import StepRecord
from ..errors import UsageError
from ..inputs.records import ReadOptions
from ..steps.core import Batch, CorpusStep, Page, Phrase, Step
from ..steps.core.blame import blamed_on
from ..steps.core.page_log import PageLog
from ..steps.core.reading import Reading
from ..steps.core.run import PlacedStep, run_steps
from ..steps.core.settings import OneLine, Setting, Settings
from ..steps.dedup_steps import DedupStep
from ..steps.extractor import Extractor
from ..steps.stand_in import RECORD_KEY, record_of, stand_in_for
from .step_classes import built_in_class, is_reference

MAX_STEPS = 200


class Recipe(Reading):
    """Says how to build a corpus. Make one with `load_recipe`."""

    name: Phrase = "custom"
    """The title of the dataset card."""
    description: OneLine = ""
    """The first paragraph of the dataset card, in Markdown."""
    license: OneLine = ""
    """The licence in the dataset card. The Hugging Face Hub wants one of its ids, such as `odc-by`."""
    rule_folder: OneLine = ""
    """Where the modules of your own code are looked for first. By default, beside the recipe's file."""
    steps: tuple[Step, ...] = ()

    @classmethod
    def settings(cls) -> dict[str, Setting]:
        return {name: setting for name, setting in super().settings().items() if name != "steps"}

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.settings()}

    @property
    def masks(self) -> bool:
        return any(step.masks for step in self.steps)

    @property
    def options(self) -> ReadOptions:
        """How the inputs are read. A column that a step needs is read even if the shards leave it out."""
        if self.columns is None:
            return super().options
        needed = [name for step in self.steps for name in step.all_needed_columns()]
        return dataclasses.replace(super().options, columns=(*self.columns, *needed))

    def frozen_options(self, step_number: int, is_shard: bool) -> ReadOptions:
        """Return how one of a step's frozen files is read. A corpus's shard has the usual fields."""
        step = self.placed_steps[step_number - 1].step
        assert isinstance(step, CorpusStep) and step.frozen
        _, text_field, columns = step.frozen
        if is_shard or text_field:
            return ReadOptions(text_field or "text", self.max_record_bytes, columns)
        return dataclasses.replace(self.options, columns=columns)

    @property
    def frozen_inputs(self) -> dict[int, tuple[str, ...]]:
        """What each step that has frozen pages names as their inputs, by the step's number."""
        steps = {number: step for number, step, _ in self.placed_steps if isinstance(step, CorpusStep)}
        return {number: step.frozen.inputs for number, step in steps.items() if step.frozen}

    def without_frozen_pages(self) -> Recipe:
        steps = [step.replace(against=()) if isinstance(step, DedupStep) else step for step in self.steps]
        return self.replace(steps=tuple(steps))

    @property
    def added_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for step in self.steps for name in step.all_added_columns()))

    def sets(self, shard_key: str) -> bool:
        """Say whether a step decides each page's `split`, or its `language`."""
        return any(shard_key in step.sets_shard_keys for step in self.steps)

    @property
    def lists_extractor(self) -> bool:
        return any(isinstance(step, Extractor) for step in self.steps)

    @functools.cached_property
    def placed_steps(self) -> tuple[PlacedStep, ...]:
        """The steps as they run: numbered, with `extractor` among them, and with what they inherit filled in.

        It raises a `UsageError` for an order that cannot work.
        """
        steps = list(self.steps) if self.lists_extractor else [Extractor(), *self.steps]
        _check_order(steps)
        placed: list[PlacedStep] = []
        for index, listed in enumerate(steps):
            with blamed_on(listed):
                step = listed.in_context(earlier=steps[:index], later=steps[index + 1 :])
            repeated = [earlier.number for earlier in placed if step.repeats(earlier.step)]
            placed.append(PlacedStep(index + 1, step, repeats=max(repeated, default=None)))
        return tuple(placed)

    @property
    def step_names(self) -> list[str]:
        """The name of each step by its number, where 0 is reading."""
        return ["read", *(placed.step.name for placed in self.placed_steps)]

    def number_of(self, place: int) -> int:
        """Return the number of the step at this place in `steps`. An unlisted `extractor` comes first."""
        return place + (1 if self.lists_extractor else 2)

    def check_order(self) -> None:
        """Raise a `UsageError` if the steps cannot work in this order."""
        _ = self.placed_steps

    @property
    def extraction_step(self) -> int:
        """The number of the step after which every page is text."""
        return next(placed.number for placed in self.placed_steps if isinstance(placed.step, Extractor))

    def steps_that_look_back(self, after: int) -> list[PlacedStep]:
        """Return the steps after this number that need the text as it was read."""
        return [placed for placed in self.placed_steps[after:] if placed.step.needs_text_as_read]

    def remarks_of_steps(self, records: Sequence[StepRecord]) -> list[str]:
        """Return what the steps have to say of a build or a run with these records."""
        return [line for number, step, _ in self.placed_steps for line in step.remarks(records[number].facts)]

    def mask(self, strings: list[str]) -> list[str]:
        """Apply the recipe's masks to the strings, so that no quotation shows what the corpus hides."""
        if not self.masks:
            return strings
        return self.mask_pages(self.batch_of_pages([Page("", string) for string in strings])).text.strings()

    def mask_details(self, log: PageLog) -> None:
        """Mask the details of a finished log's drops, since a step may have taken them from a page."""
        if not self.masks:
            return
        numbers = sorted(set(log.drops.rows()["label"].tolist()))
        details = self.mask([log.labels[number].detail for number in numbers])
        for number, detail in zip(numbers, details, strict=True):
            log.labels[number] = log.labels[number]._replace(detail=detail)

    def mask_pages(self, pages: Batch) -> Batch:
        """Apply the recipe's masks to pages that were dropped. No count of the build changes."""
        masks = [placed for placed in self.placed_steps if placed.step.masks]
        return run_steps(masks, dataclasses.replace(pages, log=PageLog()))

    def as_dict(self) -> dict[str, Any]:
        """Return the recipe as a recipe file and a manifest have it."""
        own = {name: value for name, value in self.values().items() if value is not None}
        return own | {"steps": list(map(_step_as_dict, self.steps))}

    @staticmethod
    def from_dict(fields: Mapping[str, Any]) -> Recipe:
        """Return the recipe of a manifest. No file that it names is opened, and no user's code is run."""
        own = {name: value for name, value in fields.items() if name != "steps"}
        steps = tuple(map(_recorded_step, fields["steps"]))
        return with_checked_values(Recipe(steps=steps), own)


def _step_as_dict(step: Step) -> dict[str, Any]:
    return step.as_dict() | ({RECORD_KEY: record_of(step)} if step.is_own() else {})


def _recorded_step(fields: Mapping[str, Any]) -> Step:
    if is_reference(fields.get("step")):
        return stand_in_for(fields)
    settings = {name: value for name, value in fields.items() if name != "step"}
    return make_step(built_in_class(fields.get("step")), settings)


def make_step(step_class: type[Step], values: Mapping[str, object]) -> Step:
    """Return a step with these settings, or refuse one that does not fit or is missing."""
    checked = _checked_values(step_class, values)
    for name, setting in step_class.settings().items():
        if setting.is_required and name not in checked:
            raise step_class.missing_setting(name)
    with blamed_on(step_class):
        return step_class(**checked)


def with_checked_values[Owner: Settings](owner: Owner, values: Mapping[str, object]) -> Owner:
    """Return a step or a recipe with some settings changed, or refuse a value that does not fit."""
    return owner.replace(**_checked_values(type(owner), values))


def _checked_values(owner: type[Settings], values: Mapping[str, object]) -> dict[str, Any]:
    prefix = f"{owner.name}." if issubclass(owner, Step) else ""
    return {name: owner.checked_value(setting_of(owner, name).name, values[name], prefix) for name in values}


def setting_of(owner: type[Settings], name: str) -> Setting:
    settings = owner.settings()
    if name not in settings:
        close = difflib.get_close_matches(str(name).lower(), settings, 1)
        hint = f"Did you mean {close[0]}?" if close else f"It has {', '.join(settings) or 'none'}."
        subject = f"The step {owner.name}" if issubclass(owner, Step) else "A recipe"
        raise UsageError(f"{subject} has no setting {name!r:.80}. {hint}")
    return settings[name]


def _check_order(steps: list[Step]) -> None:
    if len(steps) > MAX_STEPS:
        raise UsageError(f"A recipe may have up to {MAX_STEPS} steps, and this one has {len(steps):,}.")
    for step in steps:
        if isinstance(step, CorpusStep) and step.later_steps_run_ahead and step.changes_pages:
            raise UsageError(f"{step.name} changes pages, so it cannot set `later_steps_run_ahead`.")
    first, *others = [index for index, step in enumerate(steps) if isinstance(step, Extractor)]
    if others:
        raise UsageError("extractor may appear only once, since after it no page is HTML. Remove the second.")
    for step in steps[:first]:
        # A corpus step would end the pass, and only extracted pages can be staged.
        if step.needs_text or isinstance(step, CorpusStep):
            raise UsageError(
                f"{step.name} cannot come before extractor, since a page of a WARC file is still HTML there. "
                "Put extractor first."
            )
