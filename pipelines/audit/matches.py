"""Tells which items of a step's files were found on which pages.

The corpus says only where each item stands. Its text is read from the step's file, if that has not changed.
"""

import contextlib
import dataclasses
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

import pyarrow as pa

from ..corpus.matches import read_matches
from ..corpus.url_index import Place, index_files, index_path
from ..errors import BuildError
from ..recipes.recipe import Recipe
from ..steps.core import Match, Step
from ..steps.core.file_hashes import content_hash
from ..storage import absolute
from .corpus import OpenCorpus, PageName

# The HTML page shows so many items, with so many pages each. Each of those pages is read for its URL.
SHOWN_ITEMS = 50
SHOWN_PAGES = 3
# The JSON has every item, with up to so many pages.
MAX_PAGES = 100
_QUOTED_CHARACTERS = 400


@dataclasses.dataclass
class FoundItem:
    place: str
    # None if its file is gone or has changed. It is masked as the recipe masks.
    text: str | None


@dataclasses.dataclass
class ItemReport:
    source: str
    field: str
    row: int
    number: int
    place: str
    text: str | None
    page_count: int
    pages: list[PageName]


@dataclasses.dataclass
class MatchReport:
    remarks: list[str]
    # Those that were found on the most pages come first.
    items: list[ItemReport]
    shown_items: int = SHOWN_ITEMS
    shown_pages: int = SHOWN_PAGES


class _Found(NamedTuple):
    page: Place
    match: Match


def match_report(corpus: OpenCorpus, number: int, step: Step | None) -> MatchReport | None:
    """Return the items that a step found, or None if it found none and has nothing to say."""
    if step is None:
        return None
    page_counts: Counter[Match] = Counter()
    pages = defaultdict(list)
    for rows in read_matches(corpus.folder, index_files(corpus.manifest, "matches")) if step.paths() else ():
        for page, match in _found_in(rows, number):
            page_counts[match] += 1
            if page_counts[match] <= MAX_PAGES:
                pages[match].append(page)

    texts = _quote_unchanged(corpus, step, page_counts)
    items = []
    for rank, match in enumerate(sorted(page_counts, key=lambda match: (-page_counts[match], match))):
        to_read = pages[match][:SHOWN_PAGES] if rank < SHOWN_ITEMS else []
        names = [corpus.name_page(page, read=page in to_read) for page in pages[match]]
        items.append(ItemReport(*match, match.describe(), texts.get(match), page_counts[match], names))
    remarks = step.remarks(corpus.manifest.steps[number].facts)
    return MatchReport(remarks, items) if items or remarks else None


def items_on_page(corpus: OpenCorpus, page: Place, number: int) -> list[FoundItem]:
    """Return the items that the step with this number found on a page of a corpus."""
    step = corpus.recipe.placed_steps[number - 1].step
    path = index_path("matches", corpus.index.shard_number(page), len(corpus.index.page_files), "parquet")
    files = [file for file in corpus.manifest.extras if file.path == path and step.paths()]
    matches = [
        found.match
        for rows in read_matches(corpus.folder, files)
        for found in _found_in(rows, number)
        if found.page == page
    ]
    texts = _quote_unchanged(corpus, step, set(matches))
    return [FoundItem(match.describe(), texts.get(match)) for match in matches]


def quoted_items(recipe: Recipe, step: Step, matches: list[Match]) -> list[FoundItem]:
    """Return the items that a step has just found."""
    texts = _quote(recipe, step, set(matches))
    return [FoundItem(match.describe(), texts.get(match)) for match in matches]


def _found_in(rows: pa.RecordBatch, number: int) -> Iterator[_Found]:
    for file, page, step, *match in zip(*(column.to_pylist() for column in rows.columns), strict=True):
        if step == number:
            yield _Found(Place(file, page), Match(*match))


def _quote_unchanged(corpus: OpenCorpus, step: Step, matches: Collection[Match]) -> dict[Match, str]:
    """Quote only from files that are as they were. A row of another version would be another item."""
    sources = {match.source for match in matches}
    unchanged = set()
    for source in sources:
        with contextlib.suppress(BuildError, OSError):
            is_own_file = absolute(source) in step.paths()
            if is_own_file and content_hash(absolute(source)) == corpus.manifest.assets.get(source):
                unchanged.add(source)
    return _quote(corpus.recipe, step, {match for match in matches if match.source in unchanged})


def _quote(recipe: Recipe, step: Step, matches: set[Match]) -> dict[Match, str]:
    texts: dict[Match, str] = {}
    for source in sorted({match.source for match in matches}):
        texts |= step.quote_matches(source, matches)
    masked = recipe.mask(list(texts.values())) if texts else []
    return {match: _shortened(text) for match, text in zip(texts, masked, strict=True)}


def _shortened(text: str) -> str:
    # JSON can hold half of a surrogate pair, which no file or terminal can.
    text = text.encode(errors="replace").decode()
    return text if len(text) <= _QUOTED_CHARACTERS else f"{text[:_QUOTED_CHARACTERS]}..."
