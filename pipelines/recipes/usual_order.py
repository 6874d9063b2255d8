"""Where `--set` puts a step that it adds, and the second check of the language that goes with some."""

from collections.abc import Iterable, Sequence

from ..steps.core import CorpusStep, Step
from ..steps.extractor import Extractor
from ..steps.registry import REGISTRY, Phase

_LANGUAGE_CHECKS = ("english_only", "languages")
_REPLACED_BY_LANGUAGES = ("english_only", "fasttext_language")


def usual_order(steps: Sequence[Step], own_classes: Iterable[type[Step]]) -> list[str]:
    """Return the names of all steps in order. Filters follow dedup if they do so in this recipe."""
    phases = list(Phase)
    present = [phase_of(type(step)) for step in steps if not step.is_own()]
    has_both = Phase.DEDUP in present and Phase.FILTER in present
    if has_both and present.index(Phase.DEDUP) < present.index(Phase.FILTER):
        phases.remove(Phase.FILTER)
        phases.insert(phases.index(Phase.DEDUP) + 1, Phase.FILTER)
    names = sorted(REGISTRY, key=lambda name: phases.index(REGISTRY[name].phase))
    for own in own_classes:
        names.insert(names.index(_usual_successor(own)), own.name)
    return names


def phase_of(step: type[Step]) -> Phase:
    return REGISTRY[_usual_successor(step) if step.is_own() else step.name].phase


def _usual_successor(own: type[Step]) -> str:
    """Return the step of c4forge before which a user's step of this sort belongs."""
    if issubclass(own, CorpusStep):
        return "exact_duplicates"
    if own.masks:
        return "mask_emails"
    return "page_rewrites" if own.rewrites_text else "page_scores"


def with_step(steps: list[Step], new: Step, order: list[str]) -> list[Step]:
    """Add a step after the first occurrence of each step that usually comes before it."""
    names = [step.name for step in steps]
    if new.name == "languages" and set(names) & set(_REPLACED_BY_LANGUAGES):
        return [new if step.name in _REPLACED_BY_LANGUAGES else step for step in steps]
    if new.name == "fasttext_language" and "english_only" in names:
        # It runs once, since a second run would replace the stored scores and cost another pass.
        place = names.index("english_only")
        return [*steps[:place], new, *(step for step in steps[place:] if step.name != "english_only")]
    predecessors = [name for name in order[: order.index(new.name)] if name in names]
    if len(predecessors) == len(set(names)):
        return [*steps, new]
    place = max((names.index(name) + 1 for name in predecessors), default=0)
    return [*steps[:place], new, *steps[place:]]


def with_late_extractor(steps: list[Step]) -> list[Step]:
    """List `extractor` after a leading `url_filter`. Unlisted, it would extract the pages that this drops."""
    names = [step.name for step in steps]
    if names[:1] != ["url_filter"] or "extractor" in names:
        return steps
    return [steps[0], Extractor(), *steps[1:]]


def needs_second_check(step: Step) -> bool:
    """Say whether the language is checked again after this step."""
    return step.masks or step.name in ("dedup", "repeated_substrings")


def with_second_check(steps: list[Step]) -> list[Step]:
    """Check the language again after the last dedup or masking that follows the last check, if any does."""
    checks = _places_of_checks(steps)
    if not checks:
        return steps
    rewriters = [index for index, step in enumerate(steps) if needs_second_check(step) and index > checks[-1]]
    if not rewriters:
        return steps
    second = steps[checks[0]]
    if second.name == "english_only":
        second = second.replace(reason="not_english_after_dedup")
    place = rewriters[-1] + 1
    return [*steps[:place], second, *steps[place:]]


def with_second_bad_words(steps: list[Step]) -> list[Step]:
    """Repeat `bad_words` after a second `languages`, since a page may have another language by then."""
    names = [step.name for step in steps]
    if names.count("languages") < 2 or "bad_words" not in names:
        return steps
    place = _places_of_checks(steps)[-1] + 1
    if "bad_words" in names[place:]:
        return steps
    return [*steps[:place], steps[names.index("bad_words")], *steps[place:]]


def without_idle_second_check(steps: list[Step]) -> list[Step]:
    """Remove the second check, and its `bad_words`, if nothing changes the text between the two."""
    checks = _places_of_checks(steps)
    if len(checks) < 2:
        return steps
    first, second = checks[-2:]
    between = steps[first:second]
    if any(step.rewrites_text for step in between) or not steps[second].repeats(steps[first]):
        return steps
    after = [step for step in steps[second + 1 :] if step.name != "bad_words" or step not in between]
    return [*steps[:second], *after]


def is_language_check(step: Step) -> bool:
    return step.name in _LANGUAGE_CHECKS


def _places_of_checks(steps: list[Step]) -> list[int]:
    return [index for index, step in enumerate(steps) if is_language_check(step)]
