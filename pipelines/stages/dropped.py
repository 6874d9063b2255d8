"""The pages of one file that lose as a whole. They are losers in order, with their fate as their position."""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa

from ..dedup.keys import LISTED, LOSER, TEXT_KEY, Rows, join_rows, make_rows, pick_rows
from ..dedup.winners import merge_losers
from ..errors import UsageError
from ..fates import Fate
from ..job import Task
from ..text.kernel import Ints, Mask, Words
from ..text.texts import Texts, numpy_numbers
from .choose import split_within_file
from .messages import Inbox
from .scan import StagedScan

# A worker holds the keys of one file. A WET file of Common Crawl has a few million at most.
MAX_KEYS = 50_000_000
# Gives hashes, the text that owns each, and its position there.
HashTexts = Callable[[Texts], tuple[Words, Ints, Ints]]


def lost_by_url(task: Task, inbox: Inbox) -> Rows:
    keys, answers = StagedScan(task).url_keys(), inbox.losers(task.number)
    is_hit = answers["position"] == LISTED
    older = merge_losers(split_within_file(keys, task)[1], answers[~is_hit])
    older["position"] = Fate.OLDER_CAPTURE
    if not task.job.recipe.allow_urls:
        return older
    pages = np.setdiff1d(keys["page"], answers["page"][is_hit])
    return first_for_each_page(older, make_rows(LOSER, len(pages), page=pages, position=Fate.UNLISTED_URL))


def first_for_each_page(*parts: Rows) -> Rows:
    losers = join_rows(LOSER, parts)
    return pick_rows(losers, np.unique(losers["page"], return_index=True)[1])


def losers_among(pages: Ints, losers: Rows) -> Rows:
    """The losers from the first of these pages to the last. Both are in order."""
    start, end = np.searchsorted(losers["page"], np.array([pages[0], pages[-1] + 1], np.uint32))
    return losers[start:end]


def remains(pages: Ints, dropped: Rows) -> Mask:
    return np.isin(pages, losers_among(pages, dropped)["page"], invert=True)


def keys_of(survivors: Iterable[pa.RecordBatch], dropped: Rows, hash_texts: HashTexts, name: str) -> Rows:
    """The keys of the pages that remain."""

    def of_batch(batch: pa.RecordBatch) -> Rows:
        pages = numpy_numbers(batch["page"])
        rows = np.flatnonzero(remains(pages, dropped))
        hashes, owners, positions = hash_texts(Texts.from_arrow(batch["text"]).take(rows))
        ranks = numpy_numbers(batch["rank"], np.uint64)[rows[owners], None]
        return make_rows(
            TEXT_KEY,
            len(hashes),
            hash=hashes,
            rank=ranks,
            page=pages[rows[owners]],
            position=positions,
            count=1,
        )

    keys = bytearray()
    for batch in survivors:
        keys += of_batch(batch).tobytes()
        if len(keys) > MAX_KEYS * TEXT_KEY.itemsize:
            raise UsageError(
                f"{name} is over the limit of {MAX_KEYS:,} lines or sentences in one file. Divide it."
            )
    return np.frombuffer(keys, TEXT_KEY)
