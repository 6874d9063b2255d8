"""Tells what became of an input page, from the corpus's index and, if it still exists, the input."""

import dataclasses
import itertools
import re
import urllib.parse
from collections import Counter
from collections.abc import Iterator

from ..corpus.index import Outcome
from ..corpus.url_index import Place
from ..inputs.text_files import url_of_text_file
from .corpus import OpenCorpus, PageName
from .matches import items_on_page
from .replay import replay
from .trace import StepTrace, Trace

# Each costs a read of an input, and a URL may have any number of captures, or a page of repeats.
MAX_CAPTURES = 10
MAX_NAMED_ORIGINALS = 30


@dataclasses.dataclass
class KeptPage:
    """The page that a step kept in the place of a duplicate."""

    page: PageName
    kept_by: str
    # The later step that dropped it after all, and why. Both are None if it is in the corpus or is frozen.
    dropped_by: str | None
    label: str | None


@dataclasses.dataclass
class Capture:
    page: PageName
    # Why it was dropped, or "kept".
    reason: str
    label: str
    # Such as the bad word or the rule that it broke. For a kept page, the language of its shard if any.
    detail: str
    # The step that dropped it, or the shard that holds it.
    dropped_by: str | None
    shard: str | None
    # For a duplicate: the page that it matched, which the step may have dropped too.
    replaced_by: PageName | None
    # The page that the step kept. If a later step dropped that as a duplicate, the one that it kept follows.
    kept_instead: list[KeptPage]
    has_text: bool
    # The step of the user's that rewrote or masked the text, which cannot be shown without running it.
    hidden_by: str
    steps: list[StepTrace]


@dataclasses.dataclass
class Explanation:
    compared_as: str
    # The number of captures with each reason.
    reasons: dict[str, int]
    # The capture that came furthest, and then the first few others.
    captures: list[Capture]


def explain(corpus: OpenCorpus, pasted_url: str) -> Explanation:
    """Return what became of each capture of a URL. It has no captures if no input has the URL."""
    normal_urls = [corpus.normal_url(url) for url in _spellings(pasted_url)]
    for normal_url in normal_urls:
        if places := corpus.index.find(normal_url):
            break
    else:
        return Explanation(normal_urls[0], {}, [])

    outcomes = corpus.index.outcomes(places)
    reasons = Counter(outcome.reason or "kept" for outcome in outcomes)
    after_the_last_step = len(corpus.manifest.steps)
    reached = [after_the_last_step if outcome.step is None else outcome.step for outcome in outcomes]
    furthest = reached.index(max(reached))
    shown = [places[furthest], *places[:furthest], *places[furthest + 1 :]][:MAX_CAPTURES]
    traces = {place: replay(corpus, place, corpus.index.outcome(place)) for place in shown}
    for_chains = [end for place in shown for _, end in _ends_of_chains(corpus, place)]
    for_repeats = [original for trace in traces.values() for original in _originals_to_read(trace)]
    corpus.fetch_frozen(for_chains + for_repeats)
    captures = [_capture(corpus, place, trace, normal_url) for place, trace in traces.items()]
    return Explanation(normal_url, dict(reasons), captures)


def _originals_to_read(trace: Trace) -> list[Place]:
    originals = dict.fromkeys(repeat.original for step in trace.steps for repeat in step.repeats)
    return list(originals)[:MAX_NAMED_ORIGINALS]


def _ends_of_chains(corpus: OpenCorpus, place: Place) -> Iterator[tuple[int, Place]]:
    """Yield the step that dropped a page as a duplicate and the page that it kept, and so on for that."""
    last_step = 0
    while not corpus.index.is_frozen(place):
        outcome = corpus.index.outcome(place)
        if not outcome.original or outcome.step is None or outcome.step <= last_step:
            return
        last_step = outcome.step
        place = corpus.chains.end_of(place, outcome.step)
        yield outcome.step, place


def _kept_page(corpus: OpenCorpus, step: int, place: Place) -> KeptPage:
    steps = corpus.manifest.steps
    kept = KeptPage(corpus.name_page(place), steps[step].name, dropped_by=None, label=None)
    outcome = None if corpus.index.is_frozen(place) else corpus.index.outcome(place)
    if outcome and outcome.step is not None:
        kept.dropped_by = steps[outcome.step].name
        kept.label = steps[outcome.step].labels.get(outcome.reason, outcome.reason)
    return kept


def _capture(corpus: OpenCorpus, place: Place, trace: Trace, normal_url: str) -> Capture:
    outcome = corpus.index.outcome(place)
    _name_originals(corpus, trace)
    for step in trace.steps:
        step.items = items_on_page(corpus, place, step.number)
    record = None if outcome.step is None else corpus.manifest.steps[outcome.step]
    shard = None if record else corpus.index.shard_path(place, normal_url)
    return Capture(
        page=corpus.name_page(place),
        reason=outcome.reason or "kept",
        label=record.labels.get(outcome.reason, outcome.reason) if record else "kept",
        detail=_language_of(corpus, shard) if shard else detail_of(outcome, trace.steps),
        dropped_by=record.name if record else None,
        shard=shard,
        replaced_by=corpus.name_page(outcome.original) if outcome.original else None,
        kept_instead=[_kept_page(corpus, step, end) for step, end in _ends_of_chains(corpus, place)],
        has_text=trace.has_text,
        hidden_by=trace.hidden_by,
        steps=trace.steps,
    )


def _language_of(corpus: OpenCorpus, shard_path: str) -> str:
    return next((shard.language for shard in corpus.manifest.shards if shard.path == shard_path), "")


def _name_originals(corpus: OpenCorpus, trace: Trace) -> None:
    """Fill in the page that kept each repeat. Only the first few of those are read and looked up."""
    dropped_by = {original: corpus.dropping_step(original) for original in _originals_to_read(trace)}
    for repeat in itertools.chain.from_iterable(step.repeats for step in trace.steps):
        repeat.kept_by = corpus.name_page(repeat.original, read=repeat.original in dropped_by)
        repeat.original_dropped_by = dropped_by.get(repeat.original)


def detail_of(outcome: Outcome, steps: list[StepTrace]) -> str:
    """Return the recorded detail, or else the one that the replay found again."""
    if outcome.detail is not None:
        return outcome.detail
    return steps[-1].detail if steps else ""


def _spellings(pasted: str) -> list[str]:
    """Return the URL as it was typed, and then with what a browser or a message does to one undone."""
    typed = " ".join(pasted.splitlines()).strip()
    unquoted = typed.strip("<>\"'")
    with_scheme = unquoted if "://" in unquoted else f"http://{unquoted}"
    urls = [with_scheme, with_scheme.partition("#")[0]]
    urls += [re.sub(r"^[^/]*//[^/?#]*", lambda host: host[0].lower(), url) for url in urls]
    urls += [urllib.parse.unquote(url) for url in urls]
    urls += [urllib.parse.quote(url, "%/:=&?~#+!$,;'@()*[]", errors="replace") for url in urls]
    return list(dict.fromkeys([typed, unquoted, *urls, url_of_text_file(typed)]))
