"""Finds the items that pages quote, also where earlier steps have cut a quotation into pieces.

A page is searched twice: as it is now, and as it was read. A quotation in the text as read counts only if a
piece of it is still there. That text is never staged, so the hashes of those pieces are what a build keeps.
"""

from collections.abc import Iterator

import numpy as np

from ...text.invisible import readings_of
from ...text.kernel import Ints
from ...text.rows import Rows, join_rows, make_rows
from ...text.shingles import hash_shingles, hash_words
from ...text.texts import Texts
from .runs import RunTable, find_hits

# So many words of a quotation in a row must remain. Fewer would be on most pages by chance.
PIECE_WORDS = 3
# A text that quotes an item, and the same with the hash of a piece of that quotation.
QUOTATION = np.dtype([("text", "<i8"), ("item", "<i8")])
PIECE = np.dtype([("text", "<i8"), ("item", "<i8"), ("hash", "<u8")])
# A text that is all quotations has many hits, so only so many bytes are searched at a time.
_GROUP_BYTES = 2**20


def find_quotations(texts: Texts, table: RunTable) -> Rows:
    """Return each pair of a text and an item that it quotes. A pair may come more than once."""
    found = []
    for _, rows, hits in _hits_in(texts, table):
        firsts = hits[_begins_quotation(hits)]
        found.append(make_rows(QUOTATION, len(firsts), text=rows[firsts["text"]], item=firsts["item"]))
    return join_rows(QUOTATION, found)


def find_pieces(texts: Texts, table: RunTable) -> Rows:
    """Return the pieces of each quotation in these texts."""
    piece_words = _piece_words(table)
    found = []
    for searched, rows, hits in _hits_in(texts, table):
        # The runs of a quotation overlap, and each adds only the pieces that the one before did not reach.
        ends = hits["start"] + hits["words"] - piece_words + 1
        reached = np.where(_begins_quotation(hits), 0, np.roll(ends, 1))
        starts = np.maximum(hits["start"], reached)
        counts = np.maximum(ends - starts, 0)
        hit_of_piece = np.repeat(np.arange(len(hits)), counts)
        places_in_hit = np.arange(counts.sum()) - (np.cumsum(counts) - counts)[hit_of_piece]

        quoting, text_of_hit = np.unique(hits["text"], return_inverse=True)
        shingles = hash_shingles(searched.take(quoting), piece_words)
        first_shingles = shingles.offsets[text_of_hit] + starts
        pieces = make_rows(
            PIECE,
            len(hit_of_piece),
            text=rows[hits["text"][hit_of_piece]],
            item=hits["item"][hit_of_piece],
            hash=shingles.hashes[first_shingles[hit_of_piece] + places_in_hit],
        )
        found.append(pieces)
    return join_rows(PIECE, found)


def remaining_quotations(texts: Texts, pieces: Rows, table: RunTable) -> Rows:
    """Return the text and the item of each of those pieces that the texts still have."""
    pieces = pieces[np.argsort(pieces["text"], kind="stable")]
    quoting, firsts = np.unique(pieces["text"], return_index=True)
    bounds = [*firsts.tolist(), len(pieces)]
    remains = np.zeros(len(pieces), np.bool_)
    for reading in readings_of(texts.take(quoting)):
        shingles = hash_shingles(reading.texts, _piece_words(table))
        for place, row in enumerate(reading.rows.tolist()):
            own_pieces = slice(bounds[row], bounds[row + 1])
            present = shingles.hashes[shingles.offsets[place] : shingles.offsets[place + 1]]
            remains[own_pieces] |= np.isin(pieces["hash"][own_pieces], present)
    remaining = pieces[remains]
    return make_rows(QUOTATION, len(remaining), text=remaining["text"], item=remaining["item"])


def _piece_words(table: RunTable) -> int:
    return min(PIECE_WORDS, table.shortest)


def _hits_in(texts: Texts, table: RunTable) -> Iterator[tuple[Texts, Ints, Rows]]:
    """Yield some texts as they were searched, their places, and their hits by text, item and start."""
    for reading in readings_of(texts):
        groups = np.cumsum(reading.texts.lengths) // _GROUP_BYTES
        for chosen in np.split(np.arange(len(groups)), np.flatnonzero(np.diff(groups)) + 1):
            searched = reading.texts.take(chosen)
            hits = find_hits(hash_words(searched), table)
            if len(hits):
                order = np.lexsort((hits["start"], hits["item"], hits["text"]))
                yield searched, reading.rows[chosen], hits[order]


def _begins_quotation(hits: Rows) -> np.ndarray:
    """Say of each of some sorted hits whether it is the first of its text and item."""
    differs = (np.diff(hits["text"]) != 0) | (np.diff(hits["item"]) != 0)
    return np.concatenate([[True], differs])
