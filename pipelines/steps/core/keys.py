"""The keys through which a corpus step sees the whole input, and how their originals are found.

A key is a 128-bit hash of something that may repeat, such as a URL or a sentence. Among the keys with one
hash, the one with the lowest rank is the original, and the others are its duplicates.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...text.kernel import Ints, Mask, Words, inlined, kernel, signed
from ...text.murmur import hash_texts
from ...text.rows import Rows, RowType, group_rows, join_rows, make_rows, pick_rows, row_type
from ...text.texts import Texts, ints

# The file number of a key that comes from outside the input, such as a list of URLs.
OUTSIDE = 2**32 - 2
OUTSIDE_HASH = np.dtype([("hash", "<u8", (2,))])
_MOST_COPIES = 2**32 - 1
_SIGN_BIT = np.uint64(2**63)

# The highest `copies` among the duplicates of one original is how often their hash occurs in all.
DUPLICATE = row_type("page", "position", "original_file", "original_page", "original_position", "copies")
# A page that has an original key, and how often that key occurs in all.
COPIES = row_type("page", "copies")

# From the hashes and the ranks of some keys to the number of each key's original.
Resolve = Callable[[Words, Words], Ints]


@dataclasses.dataclass(frozen=True)
class Keys:
    """The keys of one batch, in the order of their pages and positions."""

    # Two 64-bit words for each key.
    hashes: Words
    # The page of each key, as its place in the batch.
    rows: Ints
    # Tells the keys of one page apart. For a key of a line it is the number of that line.
    positions: Ints | int = 0
    # Some words for each key, which are compared in order. By default it is the MD5 of the page's URL.
    ranks: Words | None = None

    @staticmethod
    def one_for_each_page(values: Sequence[str | None], ranks: Ints | Sequence[int] | None = None) -> Keys:
        """Return a key for each value that is not None. Of equal values, the lowest rank is the original."""
        rows = np.flatnonzero([value is not None for value in values])
        hashes = hash_texts(Texts.of(value for value in values if value is not None))
        if ranks is None:
            return Keys(hashes, rows)
        # Ranks are compared without a sign. Flipping the sign bit keeps the order of negative numbers.
        unsigned_ranks = np.asarray(ranks, np.int64).view(np.uint64) ^ _SIGN_BIT
        return Keys(hashes, rows, ranks=unsigned_ranks[rows])


@dataclasses.dataclass(frozen=True)
class Duplicates:
    """Those keys of one batch that are not originals, in the order of their pages and positions."""

    # The page of each, as its place in the batch.
    rows: Ints
    # Rows of the type `DUPLICATE`, which name the originals.
    found: Rows
    # For a step that `counts_copies`: how many pages each page of the batch stands for, itself included.
    copies: Ints = dataclasses.field(default_factory=lambda: ints(0))

    @property
    def positions(self) -> Ints:
        return self.found["position"].astype(np.int64)

    @property
    def are_of_outside_keys(self) -> Mask:
        """Whether each one's original came from the step's `outside_hashes`."""
        are_outside: Mask = self.found["original_file"] == OUTSIDE
        return are_outside


class Answers(NamedTuple):
    """What a round tells one file, in rows of the types `DUPLICATE` and `COPIES`."""

    duplicates: Rows = make_rows(DUPLICATE, 0)
    copies: Rows = make_rows(COPIES, 0)


@functools.cache
def key_type(rank_words: int) -> RowType:
    """Return the type of the rows in which keys travel."""
    place = [("page", "<u4"), ("position", "<u4"), ("copies", "<u4")]
    return np.dtype([("hash", "<u8", (2,)), ("rank", "<u8", (rank_words,)), *place])


class FileKeys(NamedTuple):
    file: int
    rows: Rows


class Resolved(NamedTuple):
    # Keys, each of which has taken over the copies of its duplicates.
    originals: Rows
    original_files: Ints
    duplicates: Rows
    duplicate_files: Ints


def resolve_keys(keys: Rows, files: Ints, resolve: Resolve) -> Resolved:
    """Divide keys into originals and duplicates. They must be in the order of file, page and position."""
    original_of = resolve(np.ascontiguousarray(keys["hash"]), np.ascontiguousarray(keys["rank"]))
    copies = np.minimum(np.bincount(original_of, keys["copies"], len(keys)), _MOST_COPIES)
    is_original = original_of == np.arange(len(keys))

    kept = np.flatnonzero(is_original)
    originals = pick_rows(keys, kept)
    originals["copies"] = copies[kept]

    repeated = np.flatnonzero(~is_original)
    their_originals = original_of[repeated]
    duplicates = make_rows(
        DUPLICATE,
        len(repeated),
        page=keys["page"][repeated],
        position=keys["position"][repeated],
        original_file=files[their_originals],
        original_page=keys["page"][their_originals],
        original_position=keys["position"][their_originals],
        copies=copies[their_originals],
    )
    return Resolved(originals, files[kept], duplicates, files[repeated])


def resolve_across_files(
    own: list[FileKeys], outside: list[FileKeys], resolve: Resolve, counts_copies: bool
) -> Iterator[tuple[int, Answers]]:
    """Yield the answers for each of the input's files that has any. Keys from outside need no ranks."""
    kind = own[0].rows.dtype
    # Of keys with equal ranks the first is kept, so their order must not depend on the shuffle.
    # Those from outside come first and have the rank zero, so each of them beats every page.
    parts = [_with_rank_zero(keys, kind) for keys in sorted(outside, key=lambda keys: keys.file)]
    parts += sorted(own, key=lambda keys: keys.file)
    files = np.repeat([keys.file for keys in parts], [len(keys.rows) for keys in parts])
    resolved = resolve_keys(join_rows(kind, (keys.rows for keys in parts)), files, resolve)

    duplicates = dict(group_rows(resolved.duplicates, resolved.duplicate_files))
    copies = _copies_by_file(resolved) if counts_copies else {}
    none = Answers()
    for file, _ in own:
        if file in duplicates or file in copies:
            yield file, Answers(duplicates.get(file, none.duplicates), copies.get(file, none.copies))


def _with_rank_zero(keys: FileKeys, kind: RowType) -> FileKeys:
    fields = {name: keys.rows[name] for name in keys.rows.dtype.names or ()}
    return FileKeys(keys.file, make_rows(kind, len(keys.rows), **fields))


def _copies_by_file(resolved: Resolved) -> dict[int, Rows]:
    copied = np.flatnonzero(resolved.originals["copies"] > 1)
    keys = pick_rows(resolved.originals, copied)
    rows = make_rows(COPIES, len(keys), page=keys["page"], copies=keys["copies"])
    return dict(group_rows(rows, resolved.original_files[copied]))


def places_of(major: Rows | Ints | int, minor: Rows | Ints) -> Ints:
    """Return one number for each page and position, or file and page, which sorts as they do."""
    places: Ints = np.asarray(major, np.int64) << 32 | minor.astype(np.int64)
    return places


def find_originals(hashes: Words, ranks: Words) -> Ints:
    """Return, for each key, the number of the key with its hash and the lowest rank. Of equals, the first."""
    original_of = ints(len(hashes))
    slots = np.full(1 << (2 * len(hashes)).bit_length(), -1, np.int64)
    _find_originals(hashes, ranks, slots, original_of)
    return original_of


@kernel
def _find_originals(hashes: Words, ranks: Words, slots: Ints, original_of: Ints) -> None:
    """Pass over the keys twice, with a hash table of open addressing that starts empty.

    The first pass keeps each hash's best key so far in its slot, and notes each key's slot. The second
    replaces each key's slot by the key that ended up there.
    """
    last_slot = len(slots) - 1
    for key in range(len(hashes)):
        # The first word of the hash chose the partition, so the second chooses the slot.
        slot = signed(hashes[key, 1]) & last_slot
        while slots[slot] >= 0 and not _have_same_hash(hashes, slots[slot], key):
            slot = (slot + 1) & last_slot
        if slots[slot] < 0 or _has_lower_rank(ranks, key, slots[slot]):
            slots[slot] = key
        original_of[key] = slot
    for key in range(len(hashes)):
        original_of[key] = slots[original_of[key]]


@inlined
def _have_same_hash(hashes: Words, one: int, other: int) -> bool:
    return bool(hashes[one, 0] == hashes[other, 0] and hashes[one, 1] == hashes[other, 1])


@inlined
def _has_lower_rank(ranks: Words, one: int, other: int) -> bool:
    for word in range(ranks.shape[1]):
        if ranks[one, word] != ranks[other, word]:
            return bool(ranks[one, word] < ranks[other, word])
    return False
