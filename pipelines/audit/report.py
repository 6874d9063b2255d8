"""Reports what each step did, for one corpus or two. The report is data, which is shown as HTML or JSON."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from ..corpus.funnel import drops_of
from ..corpus.histogram import Histogram
from ..corpus.layout import TIMING_FILE
from ..corpus.opening import read_statistics
from ..corpus.statistics import MAX_COUNTED, Statistics, StepStatistics
from ..corpus.url_index import Place
from ..steps.core import Reason, Step
from ..steps.descriptions import describe_step
from ..steps.stand_in import RECORD_KEY
from ..storage import PathLike
from ..templates import render
from .bands import Band, bands_of
from .cluster_report import ClusterReport, cluster_report
from .clusters import Clusters, clusters_by_step, read_duplicates
from .corpus import OpenCorpus
from .differences import MAX_COMPARED_CHARS, SHINGLE_WORDS
from .examples import Excerpt, Quote, quote_dropped_line, quote_dropped_page, quote_repeat, quote_sample
from .matches import MatchReport, match_report

# By this, the command knows a file that it may replace.
TITLE_TAG = b"<title>c4forge report</title>"
_SHOWN_ROWS = 15
_MAX_DAMAGE_LINES = 200
# A report quotes more frozen pages than `explain` names, and may take longer.
_FROZEN_BUDGET_BYTES = 2**33


@dataclasses.dataclass
class Ranking:
    """A table of numbers, which the page shows with bars."""

    title: str
    unit: str
    rows: dict[str, float]


@dataclasses.dataclass
class ReasonReport:
    reason: str
    label: str
    # The number of pages or of lines.
    count: int
    examples: list[Quote]
    details: Ranking | None = None


@dataclasses.dataclass
class RepeatReport:
    excerpt: Excerpt | None
    copies: int


@dataclasses.dataclass
class StepReport:
    step: str
    summary: str
    details: str
    settings: dict[str, Any]
    pages_in: int
    pages_out: int
    dropped_pages: list[ReasonReport]
    dropped_lines: list[ReasonReport]
    counts: list[Ranking]
    most_repeated: list[RepeatReport]
    # None unless it dropped pages as duplicates of other pages.
    duplicates: ClusterReport | None
    # None unless it looks for the items of its own files.
    matches: MatchReport | None


@dataclasses.dataclass
class BandReport:
    band: str
    pages: int
    # Those of them that are in the corpus.
    kept: int
    # How many pages a threshold at its lower edge would let through. None for the missing values.
    pages_from_here: int | None
    examples: list[Quote]


@dataclasses.dataclass
class ScoreReport:
    column: str
    step: str
    pages: int
    bands: list[BandReport]


@dataclasses.dataclass
class CorpusReport:
    corpus: str
    recipe: str
    pages_in: int
    pages_out: int
    # The pages of frozen corpora, summed over the steps that compared the input with them.
    frozen_pages: int
    # Bytes of text: of all pages as read, of the kept pages as read, and as written.
    bytes_in: int
    bytes_kept: int
    bytes_out: int
    funnel: list[dict[str, Any]]
    steps: list[StepReport]
    scores: list[ScoreReport]
    languages: Ranking
    lengths: Ranking
    domains_kept: Ranking
    domains_dropped: Ranking
    seconds: Ranking
    damage: list[str]


def report_as_html(reports: Sequence[CorpusReport]) -> str:
    """Return one page that needs no other file and runs no script."""
    return render(
        "report.html",
        reports=reports,
        max_counted=MAX_COUNTED,
        shingle_words=SHINGLE_WORDS,
        max_compared_chars=MAX_COMPARED_CHARS,
    )


def gather_report(location: PathLike) -> CorpusReport:
    """Return the report's data, from the manifest, the statistics, the index and a few input pages."""
    corpus = OpenCorpus(location, _FROZEN_BUDGET_BYTES)
    manifest = corpus.manifest
    statistics = read_statistics(corpus.folder, manifest)
    steps = [None, *(placed.step for placed in corpus.recipe.placed_steps)]
    clusters = clusters_by_step(read_duplicates(corpus.index))
    step_reports = [
        _step_report(corpus, number, step, statistics.steps[number], clusters.get(number))
        for number, step in enumerate(steps)
        # Reading and extraction are worth a section only if they dropped something.
        if number not in (0, corpus.recipe.extraction_step) or any(manifest.steps[number].dropped.values())
    ]
    seconds = corpus.folder.read_json(TIMING_FILE) or {}
    damage = [line for file in manifest.damaged_inputs for line in file.describe_damage()]
    sizes = manifest.counts.get("bytes_as_read", {})
    return CorpusReport(
        corpus=corpus.folder.location.rpartition("/")[2],
        recipe=corpus.recipe.name,
        pages_in=manifest.pages_in,
        pages_out=manifest.pages_out,
        frozen_pages=sum(file.records for file in manifest.frozen_inputs),
        bytes_in=sum(sizes.values()),
        bytes_kept=sizes.get("kept", 0),
        bytes_out=manifest.counts.get("text_bytes", {}).get("written", 0),
        funnel=[drop._asdict() for drop in drops_of(manifest) if drop.pages],
        steps=step_reports,
        scores=_score_reports(corpus, statistics),
        languages=_largest("Language", "Documents", manifest.counts.get("languages_kept", {}), most=None),
        lengths=_lengths(statistics.lengths),
        domains_kept=_largest("Domain", "Pages kept", statistics.domains_kept),
        domains_dropped=_largest("Domain", "Pages dropped", statistics.domains_dropped),
        seconds=Ranking(
            "Pass (summed over workers)", "Seconds", {name: round(s, 1) for name, s in seconds.items()}
        ),
        damage=damage[:_MAX_DAMAGE_LINES],
    )


def _step_report(
    corpus: OpenCorpus, number: int, step: Step | None, statistics: StepStatistics, clusters: Clusters | None
) -> StepReport:
    """Report on a step, or with None on reading."""
    record = corpus.manifest.steps[number]
    duplicates = cluster_report(corpus, number, clusters) if clusters else None
    corpus.fetch_frozen(_quoted_originals(corpus, statistics))
    reasons = step.all_reasons() if step else corpus.recipe.reasons
    line_reasons = step.all_line_reasons() if step else ()
    line_counts = record.counts.get("lines", {})
    description = describe_step(type(step)) if step else None
    return StepReport(
        step=record.name,
        summary=description.summary if description else "Read the records of each file.",
        details=description.details if description else "",
        settings=_published_settings(corpus, number),
        pages_in=record.pages_in,
        pages_out=record.pages_out,
        matches=match_report(corpus, number, step),
        dropped_pages=[
            _dropped_pages(corpus, reason, record.dropped[reason.name], statistics)
            for reason in reasons
            if record.dropped.get(reason.name)
        ],
        dropped_lines=[
            _dropped_lines(corpus, number, reason, line_counts[reason.name], statistics)
            for reason in line_reasons
            # A line that drops its page is shown with that page.
            if line_counts.get(reason.name) and reason.name not in record.dropped
        ],
        counts=[
            _largest(group.replace("_", " ").capitalize(), "Count", amounts, most=None)
            for group, amounts in record.counts.items()
            if group != "lines" or not line_reasons
        ],
        most_repeated=[
            RepeatReport(quote_repeat(corpus, repeat, number), repeat.copies) for repeat in statistics.repeats
        ],
        duplicates=duplicates,
    )


def _quoted_originals(corpus: OpenCorpus, statistics: StepStatistics) -> list[Place]:
    """Return the pages that kept a step's most repeated text, and the originals of its examples."""
    places = [Place(repeat.file, repeat.page) for repeat in statistics.repeats]
    for example in itertools.chain.from_iterable(statistics.examples.values()):
        if original := corpus.index.outcome(Place(example.file, example.page)).original:
            places.append(original)
    return places


def _score_reports(corpus: OpenCorpus, statistics: Statistics) -> list[ScoreReport]:
    reports = []
    shown: dict[str, Histogram] = {}
    for number, step in enumerate(statistics.steps):
        for column, histogram in step.scores.items():
            # A step may compare the very values that the step before it added.
            if histogram.linear and shown.get(column) != histogram:
                shown[column] = histogram
                reports.append(_score_report(corpus, number, column, histogram))
    return reports


def _score_report(corpus: OpenCorpus, number: int, column: str, histogram: Histogram) -> ScoreReport:
    def report_of(band: Band, pages_from_here: int | None) -> BandReport:
        examples = [quote_sample(corpus, sample, number) for sample in band.bucket.samples]
        return BandReport(band.label, band.bucket.pages, band.bucket.kept, pages_from_here, examples)

    bands = bands_of(histogram)
    pages = [band.bucket.pages for band in bands]
    reports = [report_of(band, sum(pages[place:])) for place, band in enumerate(bands)]
    if missing := histogram.not_finite.get("nan"):
        reports.append(report_of(Band("missing", missing), None))
    return ScoreReport(
        column, corpus.manifest.steps[number].name, sum(band.pages for band in reports), reports
    )


def _published_settings(corpus: OpenCorpus, number: int) -> dict[str, Any]:
    """Return a step's settings as the manifest has them, whose paths do not hold the user's name."""
    unlisted = 1 if corpus.recipe.lists_extractor else 2
    if number < unlisted:
        return {}
    fields = corpus.manifest.recipe["steps"][number - unlisted]
    return {name: value for name, value in fields.items() if name not in ("step", RECORD_KEY)}


def _dropped_pages(
    corpus: OpenCorpus, reason: Reason, pages: int, statistics: StepStatistics
) -> ReasonReport:
    examples = [
        quote_dropped_page(corpus, example, reason) for example in statistics.examples.get(reason.name, [])
    ]
    details = statistics.details.get(reason.name)
    ranking = _largest(reason.detail or "Detail", "Pages", details) if details else None
    return ReasonReport(reason.name, reason.label, pages, examples, ranking)


def _dropped_lines(
    corpus: OpenCorpus, number: int, reason: Reason, lines: int, statistics: StepStatistics
) -> ReasonReport:
    examples = statistics.line_examples.get(reason.name, [])
    quotes = [quote_dropped_line(corpus, example, number, reason.name) for example in examples]
    return ReasonReport(reason.name, reason.label, lines, quotes)


def _lengths(counts: Mapping[str, int]) -> Ranking:
    """Return the number of documents whose size lies between each power of two and the next."""
    sizes = sorted(map(int, counts))
    rows: dict[str, float] = {f"{size:,} to {max(2 * size - 1, 0):,}": counts[str(size)] for size in sizes}
    return Ranking("Bytes", "Documents", rows)


def _largest(title: str, unit: str, counts: Mapping[str, int], most: int | None = _SHOWN_ROWS) -> Ranking:
    rows = sorted(counts.items(), key=lambda row: (-row[1], row[0]))
    return Ranking(title, unit, dict(rows[:most]))
