"""Quotes the pages that the statistics point to, with what a step objected to marked."""

import dataclasses
import re

from ..corpus.histogram import Sample
from ..corpus.statistics import Example, Repeat
from ..corpus.url_index import Place
from ..steps.core import Reason
from .bands import spelled
from .corpus import OpenCorpus, PageName
from .explain import detail_of
from .replay import replay, text_given_to
from .trace import StepTrace, TracedLine

_WIDTH = 240
_URL_WIDTH = 200


@dataclasses.dataclass
class Excerpt:
    before: str = ""
    marked: str = ""
    after: str = ""


@dataclasses.dataclass
class Quote:
    # None if the input is gone or has changed, or if the user's own code made the text.
    excerpt: Excerpt | None
    source: str
    note: str = ""


def quote_dropped_page(corpus: OpenCorpus, example: Example, reason: Reason) -> Quote:
    """Quote the part of a dropped page that best shows why it was dropped."""
    place = Place(example.file, example.page)
    page = corpus.name_page(place)
    outcome = corpus.index.outcome(place)
    trace = replay(corpus, place, outcome)
    if not trace.has_text_at(outcome.step or 0):
        return Quote(None, source_of(page))
    if not trace.steps:
        # Reading dropped it.
        return Quote(Excerpt(), source_of(page))

    step = trace.steps[-1]
    (text,) = corpus.recipe.mask([trace.texts.get(step.number, "")])
    text = text.replace("\n", " | ")
    detail = detail_of(outcome, trace.steps)
    if outcome.original:
        original = corpus.name_page(outcome.original)
        note = f"{_date_of(page)}; replaced by {source_of(original)}, {_date_of(original)}"
        return Quote(_start_of(text), source_of(page), note)
    if line := next((line for line in step.lines if line.reason == reason.name), None):
        return Quote(_marked_line(line), source_of(page))
    if step.repeats:
        note = f"this text was kept by {source_of(corpus.name_page(step.repeats[0].original))}"
        return Quote(_marked(step.repeats[0].text or ""), source_of(page), note)
    if reason.detail_is_quote:
        return Quote(_around(text, detail), source_of(page))
    note = f"{reason.detail.lower()}: {detail}" if reason.detail and detail else detail
    return Quote(_start_of(text), source_of(page), note)


def quote_dropped_line(corpus: OpenCorpus, example: Example, step_number: int, reason: str) -> Quote:
    """Quote the page's longest line that the step dropped for this reason."""
    place = Place(example.file, example.page)
    trace = replay(corpus, place, corpus.index.outcome(place))
    steps: list[StepTrace] = [step for step in trace.steps if step.number == step_number]
    lines = [line for step in steps for line in step.lines if line.reason == reason]
    excerpt = _marked_line(max(lines, key=lambda line: len(line.text))) if lines else Excerpt()
    return Quote(excerpt if trace.has_text_at(step_number) else None, source_of(corpus.name_page(place)))


def quote_sample(corpus: OpenCorpus, sample: Sample, step_number: int) -> Quote:
    """Quote the start of a page, as the step that scored or compared it got it."""
    place = Place(sample.file, sample.page)
    outcome = corpus.index.outcome(place)
    trace = replay(corpus, place, outcome)
    (text,) = corpus.recipe.mask([trace.texts.get(step_number, "")])
    excerpt = _start_of(text.replace("\n", " | ")) if trace.has_text_at(step_number) else None
    fate = "kept" if outcome.step is None else f"dropped by {corpus.manifest.steps[outcome.step].name}"
    value = "no value" if sample.value == "nan" else spelled(float(sample.value))
    return Quote(excerpt, source_of(corpus.name_page(place)), f"{value}; {fate}")


def quote_repeat(corpus: OpenCorpus, repeat: Repeat, step_number: int) -> Excerpt | None:
    """Quote a repeated line or span from the page that kept it. Return None if its input is gone."""
    place = Place(repeat.file, repeat.page)
    text = text_given_to(corpus, place, step_number)
    if text is None:
        return None
    step = corpus.recipe.placed_steps[step_number - 1].step
    try:
        (quoted,) = corpus.recipe.mask(step.quote(text, [repeat.position]))
    except IndexError:
        return None
    return _start_of(quoted)


def quote_start(corpus: OpenCorpus, place: Place, step_number: int) -> Excerpt | None:
    """Quote the start of a page as a step got it. Return None if its text is not known."""
    text = text_given_to(corpus, place, step_number)
    if text is None:
        return None
    (masked,) = corpus.recipe.mask([text])
    return _start_of(masked.replace("\n", " | "))


def source_of(page: PageName) -> str:
    source = (page.url or f"{page.input}, record {page.record:,}")[:_URL_WIDTH]
    return f"{source} in the frozen corpus" if page.is_frozen else source


def _date_of(page: PageName) -> str:
    return f"captured {page.date}" if page.date else "with no date"


def _cut_short(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[:width]}…"


def _start_of(text: str) -> Excerpt:
    return Excerpt(before=_cut_short(text, _WIDTH))


def _marked(text: str) -> Excerpt:
    return Excerpt(marked=_cut_short(text, _WIDTH))


def _marked_line(line: TracedLine) -> Excerpt:
    return _around(line.text, line.phrase) if line.phrase else _marked(line.text)


def _around(text: str, phrase: str) -> Excerpt:
    """Return the text around a phrase, where it stands as a word if it does so anywhere."""
    pattern = re.escape(phrase)
    found = re.search(rf"(?<!\w){pattern}(?!\w)", text, re.IGNORECASE) or re.search(
        pattern, text, re.IGNORECASE
    )
    if not phrase or not found:
        return _start_of(text)
    start = max(0, found.start() - _WIDTH // 2)
    before = text[start : found.start()]
    return Excerpt(f"…{before}" if start else before, found[0], _cut_short(text[found.end() :], _WIDTH // 2))
