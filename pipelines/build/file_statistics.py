"""Works out what one file adds to the statistics, from its page log."""

import itertools
from collections import Counter
from collections.abc import Iterator

import numpy as np

from ..corpus.statistics import MAX_EXAMPLES, MAX_REPEATS, Example, Repeat, Statistics, StepStatistics
from ..steps.core.keys import find_originals
from ..steps.core.page_log import CUT, NOWHERE, PageLog
from ..text.kernel import Ints
from ..text.rows import Rows, group_rows, join_rows, pick_rows
from .file_histograms import histogram_of
from .staging import FileState

# Multiplying by this spreads consecutive numbers over the slots of a hash table.
_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def statistics_of_file(file: int, state: FileState, document_sizes: Ints, step_count: int) -> Statistics:
    log = state.log
    statistics = Statistics.empty(step_count)
    drops = log.drops.rows()
    is_dropped = np.zeros(state.page_count, np.bool_)
    is_dropped[drops["page"]] = True
    hosts = state.hosts.decode().split("\n")
    statistics.domains_kept = Counter(itertools.compress(hosts, (~is_dropped).tolist()))
    statistics.domains_dropped = Counter(itertools.compress(hosts, is_dropped.tolist()))
    statistics.lengths = Counter(str(_power_of_two_below(size)) for size in document_sizes.tolist())

    for number, rows in group_rows(drops, drops["label"].astype(np.int64)):
        step, reason, detail = log.labels[number]
        examples = {reason: _examples(file, state, rows)}
        details = {reason: {detail: len(rows)}} if detail else {}
        statistics.steps[step].merge(StepStatistics(examples, details))

    counts = log.counts.rows()
    for number, rows in group_rows(counts, counts["label"].astype(np.int64)):
        step, group, name = log.labels[number]
        if group == "lines":
            statistics.steps[step].line_examples[name] = _examples(file, state, rows)

    scores = log.scores.view()
    for number, rows in group_rows(scores, scores["label"].astype(np.int64)):
        step, name, _ = log.labels[number]
        statistics.steps[step].scores[name] = histogram_of(
            file, rows, state.read_pages["url_hash"], is_dropped
        )

    # The commonest of the whole file are among the commonest of each part.
    candidates = join_rows(CUT, (cuts for part in log.cuts.parts() for _, cuts in _most_repeated(log, part)))
    for step, cuts in _most_repeated(log, candidates):
        fields = cuts[["copies", "original_file", "original_page", "original_position"]]
        statistics.steps[step].repeats = [Repeat(*row) for row in fields.tolist()]
    return statistics


def _power_of_two_below(size: int) -> int:
    """Return the largest power of two that is no larger than the size, or 0 for a size of 0."""
    return (1 << size.bit_length()) // 2


def _examples(file: int, state: FileState, rows: Rows) -> list[Example]:
    """Return the pages of these rows whose URLs have the lowest hashes."""
    pages = rows["page"]
    hashes = state.read_pages["url_hash"][pages]
    if len(pages) > MAX_EXAMPLES:
        is_low = hashes <= np.partition(hashes, MAX_EXAMPLES - 1)[MAX_EXAMPLES - 1]
        pages, hashes = pages[is_low], hashes[is_low]
    chosen = np.lexsort((pages, hashes))[:MAX_EXAMPLES]
    return [Example(int(hashes[row]), file, int(pages[row])) for row in chosen]


def _most_repeated(log: PageLog, cuts: Rows) -> Iterator[tuple[int, Rows]]:
    """Yield each step with a cut for its commonest spans, of which no two were kept in the same page."""
    repeats = np.compress(cuts["original_file"] != NOWHERE, cuts)
    for step, of_step in group_rows(repeats, log.steps_of(repeats)):
        spans = _commonest_span_of_each_page(of_step)
        copies = spans["copies"].astype(np.int64)
        # The last key sorts first.
        order = np.lexsort((spans["original_page"], spans["original_file"], -copies))
        yield step, pick_rows(spans, order[:MAX_REPEATS])


def _commonest_span_of_each_page(cuts: Rows) -> Rows:
    """Return one cut for each page that kept a span: that with the most copies, and of those the earliest.

    A file may have millions of cuts, so this uses the hash table of `find_originals` and no sort.
    """
    pages = (cuts["original_file"].astype(np.uint64) << 32) | cuts["original_page"]
    scattered_pages = (pages * _ODD_MULTIPLIER) >> 32
    hashes = np.column_stack([pages, scattered_pages])

    # The lowest rank is kept, so more copies must give a lower number.
    rarity = np.invert(cuts["copies"]).astype(np.uint64)
    ranks = (rarity << 32) | cuts["original_position"]

    commonest = find_originals(hashes, ranks[:, np.newaxis])
    return pick_rows(cuts, np.flatnonzero(commonest == np.arange(len(cuts))))
