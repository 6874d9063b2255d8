"""Drops the pages that quote an evaluation set."""

from collections.abc import Collection, Mapping

import numpy as np

from ...notices import name_some
from ...storage import absolute, with_tilde
from ...text.rows import Rows, join_rows, make_rows
from ..core import Batch, FilePaths, Match, PageStep, Phrases, Reason, UpTo100, once_per_worker
from .evaluation_files import check_files, read_items
from .index import EvaluationIndex, IndexSettings, open_index
from .quotations import PIECE, QUOTATION, find_pieces, find_quotations, remaining_quotations

_MOST_FIELDS_NAMED = 6


class Decontaminate(PageStep):
    """Drop a page that quotes an item of an evaluation file.

    An item is each string in JSON, JSON Lines or Parquet, each cell of CSV or TSV, or each line of a text
    file. A page quotes it if they share a run of consecutive words, or if the page has the whole of a
    shorter item. The manifest counts the pages for each file, and the report lists the items.

    Case, punctuation, spacing and invisible characters make no difference, and each Chinese character is a
    word. Tokenised text, such as `do n't` or `-LRB-`, matches its original. A quotation that earlier steps
    have cut still counts if three of its words in a row remain.
    """

    files: FilePaths = ()
    """Up to 63 evaluation files in UTF-8, each of up to 256 MiB when unpacked. A name's ending gives the
    format: `.jsonl`, `.json`, `.csv`, `.tsv`, `.parquet`, `.txt`, or `.zip` for an archive of those. It may
    be followed by `.gz` or `.zst`."""
    contamination_words: UpTo100 = 13
    """The number of words in a run. Shorter runs catch shorter quotations, and more pages by chance."""
    fields: Phrases = ()
    """The columns that hold the items, by default all. A dotted path reaches into JSON, as
    `data.paragraphs.qas.question` does, and a number stands for a column of a table with no header."""
    min_item_words: UpTo100 = 8
    """An item that is shorter than a run matches as a whole if it has at least so many words."""

    main_setting = "files"
    reasons = (Reason("contaminated", "shares text with an evaluation file"),)
    needs_text_as_read = True

    def apply(self, pages: Batch) -> Batch:
        table = self._index.table
        found = [find_quotations(pages.text, table)]
        is_unchanged = pages.text_as_read is not None and pages.text_as_read.data is pages.text.data
        if not is_unchanged:
            found.append(remaining_quotations(pages.text, self._pieces_as_read(pages), table))
        quotations = np.unique(join_rows(QUOTATION, found))
        for group, counts in self.fixed_facts().items():
            for field, count in counts.items():
                pages.record_fact(group, field, count)

        places = list(map(self._index.place_of, quotations["item"].tolist()))
        names = self._names
        matches = [Match(names[place.file], place.field, place.row, place.number) for place in places]
        pages.record_matches(quotations["text"], matches)

        quotes_file = np.zeros((len(pages), len(names)), np.bool_)
        quotes_file[quotations["text"], np.array([place.file for place in places], np.int64)] = True
        for file, name in enumerate(names):
            pages.count("contamination", name, quotes_file[:, file])
        is_contaminated = quotes_file.any(axis=1)
        details = np.full(len(pages), "", np.object_)
        for row in np.flatnonzero(is_contaminated).tolist():
            details[row] = ", ".join(names[file] for file in np.flatnonzero(quotes_file[row]))
        return pages.drop(is_contaminated, "contaminated", detail=details)

    def note_text_as_read(self, pages: Batch) -> None:
        pieces = self._pieces_as_read(pages)
        pages.add_notes(pieces["text"], keys=pieces["item"], values=pieces["hash"])

    def _pieces_as_read(self, pages: Batch) -> Rows:
        """Return the pieces of what the pages quoted before any step changed them."""
        if pages.text_as_read is None:
            notes = pages.notes()
            return make_rows(PIECE, len(notes.rows), text=notes.rows, item=notes.keys, hash=notes.values)
        return find_pieces(pages.text_as_read, self._index.table)

    @property
    def _names(self) -> list[str]:
        """The files as the manifest and the index name them, which must not show the user's home folder."""
        return [with_tilde(file) for file in self.files]

    @property
    def _shortest(self) -> int:
        return min(self.min_item_words, self.contamination_words)

    @once_per_worker
    def _index(self) -> EvaluationIndex:
        return open_index(IndexSettings(self.files, self.fields, self._shortest, self.contamination_words))

    def check(self) -> None:
        check_files(self.files, self.fields)

    # What the build and the report say

    def fixed_facts(self) -> dict[str, dict[str, int]]:
        facts = {}
        for name, counts in zip(self._names, self._index.field_counts, strict=True):
            facts[f"items in {name}"] = {count.field: count.items for count in counts}
            facts[f"too short in {name}"] = {count.field: count.too_short for count in counts}
        return facts

    def remarks(self, facts: Mapping[str, Mapping[str, int]]) -> list[str]:
        """Say how many items are too short, apart from fields such as labels in which all of them are."""
        remarks = []
        for name in dict.fromkeys(self._names):
            items = facts.get(f"items in {name}", {})
            too_short = facts.get(f"too short in {name}", {})
            wholly = [field for field in items if too_short[field] == items[field]]
            partly = [field for field in items if 0 < too_short[field] < items[field]]
            parts = [f"{too_short[field]:,} of {items[field]:,} in {field}" for field in partly]
            parts += [f"all {items[field]:,} in {field}" for field in wholly]
            if parts:
                listed = name_some(parts, _MOST_FIELDS_NAMED)
                remarks.append(
                    f"Items of {name} too short to match (under {self._shortest} words): {listed}."
                )
        return remarks

    def quote_matches(self, source: str, matches: Collection[Match]) -> dict[Match, str]:
        texts = {}
        for item in read_items(absolute(source), self.fields):
            match = Match(source, item.field, item.row, item.number)
            if match in matches:
                texts[match] = item.text
        return texts
