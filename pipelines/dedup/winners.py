"""Chooses, among keys with the same hash, the one that stays."""

import numpy as np

from ..text.kernel import Ints, Mask, Words, inlined, kernel, signed
from ..text.texts import ints
from .keys import LOSER, NO_CAPTURE, URL_KEY, Rows, make_rows, pick_rows, places


def split_keys(keys: Rows, files: Ints) -> tuple[Rows, Rows, Ints]:
    """The winners, which take over their losers' counts; the losers; and the file of each loser.

    The keys must be in order of file, page and position.
    """
    winner_of = _winners(_identities(keys), keys["rank"])
    totals = np.minimum(np.bincount(winner_of, keys["count"], len(keys)), 2**32 - 1)
    has_won = winner_of == np.arange(len(keys))
    won, lost = np.flatnonzero(has_won), np.flatnonzero(~has_won)
    winners, to = pick_rows(keys, won), winner_of[lost]
    winners["count"] = totals[won]
    losers = make_rows(
        LOSER,
        len(lost),
        page=keys["page"][lost],
        position=keys["position"][lost],
        winner_file=files[to],
        winner_page=keys["page"][to],
        winner_position=keys["position"][to],
        count=totals[to],
    )
    return winners, losers, files[lost]


def _identities(keys: Rows) -> Words:
    """Return what makes two keys rivals: their hash, and for a row that is no capture its text too."""
    hashes: Words = keys["hash"]
    if keys.dtype == URL_KEY and (is_row := keys["rank"][:, 0] == NO_CAPTURE).any():
        hashes = hashes.copy()
        hashes[is_row, 1] ^= keys["rank"][is_row, -1]
    return hashes


def is_listed(keys: Rows, listed: Rows) -> Mask:
    """Whether each key's hash is among those of the list."""
    hashes = np.concatenate([listed["hash"], keys["hash"]])
    # With equal ranks the first of each hash wins, and the list comes first.
    return _winners(hashes, np.zeros((len(hashes), 0), np.uint64))[len(listed) :] < len(listed)


def _winners(hashes: Words, ranks: Words) -> Ints:
    winner_of, slots = ints(len(hashes)), np.full(1 << (2 * len(hashes)).bit_length(), -1, np.int64)
    _find_winners(np.ascontiguousarray(hashes), np.ascontiguousarray(ranks), slots, winner_of)
    return winner_of


def merge_losers(within_file: Rows, across_files: Rows) -> Rows:
    """All the losers of one file in order, each naming the key that won in the end."""
    across_places = places(across_files["page"], across_files["position"])
    order = np.argsort(across_places)
    within_file = within_file.copy()
    if len(order):
        wanted = places(within_file["winner_page"], within_file["winner_position"])
        nearest = order[np.minimum(np.searchsorted(across_places, wanted, sorter=order), len(order) - 1)]
        beaten = across_places[nearest] == wanted
        for name in ("winner_file", "winner_page", "winner_position", "count"):
            within_file[name][beaten] = across_files[name][nearest[beaten]]
    losers = np.concatenate([within_file, across_files])
    return pick_rows(losers, np.argsort(places(losers["page"], losers["position"])))


@kernel
def _find_winners(hashes: Words, ranks: Words, slots: Ints, winner_of: Ints) -> None:
    """`slots` is an empty hash table, in which each hash keeps its best key so far."""
    last = len(slots) - 1
    for key in range(len(hashes)):
        # The first word of the hash chose the partition, so the second chooses the slot.
        slot = signed(hashes[key, 1]) & last
        while slots[slot] >= 0 and not _same(hashes, slots[slot], key):
            slot = (slot + 1) & last
        if slots[slot] < 0 or _precedes(ranks, key, slots[slot]):
            slots[slot] = key
        winner_of[key] = slot
    for key in range(len(hashes)):
        winner_of[key] = slots[winner_of[key]]


@inlined
def _same(hashes: Words, one: int, other: int) -> bool:
    return bool(hashes[one, 0] == hashes[other, 0] and hashes[one, 1] == hashes[other, 1])


@inlined
def _precedes(ranks: Words, one: int, other: int) -> bool:
    for word in range(ranks.shape[1]):
        if ranks[one, word] != ranks[other, word]:
            return bool(ranks[one, word] < ranks[other, word])
    return False
