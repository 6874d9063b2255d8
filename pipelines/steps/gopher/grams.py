"""Measures the repeated n-grams of one text, for Gopher's repetition rules.

Counting all n-grams for nine values of n would be slow, and most texts are far from every threshold. So:

- The commonest 2-, 3- and 4-grams are sought only if a quick upper bound on their length is too high.
- datatrove compares longer n-grams without their blanks, so that `a bc` equals `ab c`. Here each is a range
  of a copy of the text that has no white space. An n-gram cannot repeat if its first 16 bytes begin no other,
  and one search for those *openings* serves every n.
"""

from typing import NamedTuple

import numpy as np

from ...text.fingerprints import extend_key, fingerprint
from ...text.kernel import BLOCK, Bytes, Ints, Mask, inlined
from ...text.repeats import Items, fill_slots, group_equal_items
from ...text.simd import append_short
from ...text.texts import Texts, frozen, ints
from ...text.tokens import TokenList
from ...text.unicode import count_chars

_OPENING_BYTES = 16


class Grams(NamedTuple):
    """Room for the n-grams of one text. An n-gram has the number of its first token."""

    # The tokens with nothing between them. Numba would compile the readers twice without the read-only view.
    joined: Bytes
    joined_for_writing: Bytes
    # Where each token begins in `joined`, and where the last one ends.
    offsets: Ints
    has_shared_opening: Mask
    # The n-grams that may repeat, and for each of them whether a scan has passed it.
    candidates: Ints
    is_seen: Mask
    items: Items

    @staticmethod
    def with_room_for(texts: Texts) -> Grams:
        size = int(texts.lengths.max(initial=0)) + BLOCK
        joined = np.empty(size, np.uint8)
        return Grams(
            joined=frozen(joined),
            joined_for_writing=joined,
            offsets=ints(size),
            has_shared_opening=np.empty(size, np.bool_),
            candidates=ints(size),
            is_seen=np.empty(size, np.bool_),
            items=Items.with_room_for(texts),
        )


@inlined
def join_tokens(data: Bytes, tokens: TokenList, grams: Grams) -> None:
    """Fill in `joined` and `offsets`, which the other functions need."""
    size = 0
    grams.offsets[0] = 0
    for token in range(len(tokens.starts)):
        size = append_short(grams.joined_for_writing, size, data, tokens.starts[token], tokens.ends[token])
        grams.offsets[token + 1] = size


@inlined
def bound_on_commonest_grams(tokens: TokenList, grams: Grams, longest: int) -> int:
    """Return a number that `chars_in_commonest_gram` does not exceed for any length up to `longest`.

    An n-gram is no commoner than its first two tokens. Pairs that share a slot are counted together.
    """
    count = len(tokens.starts)
    slot_of = grams.items.fingerprints
    occurrences = grams.items.slots
    last_slot = fill_slots(grams.items, count // 2, 0) - 1
    for gram in range(count - 1):
        slot_of[gram] = extend_key(tokens.fingerprints[gram], tokens.fingerprints[gram + 1]) & last_slot
        occurrences[np.uint64(slot_of[gram])] += 1
    bound = 0
    for gram in range(count - 1):
        most_chars = _offset(grams, min(gram + longest, count)) - _offset(grams, gram) + longest - 1
        bound = max(bound, occurrences[np.uint64(slot_of[gram])] * most_chars)
    return bound


@inlined
def chars_in_commonest_gram(tokens: TokenList, grams: Grams, length: int) -> int:
    """Count the characters in all its occurrences, with a blank between tokens. A tie goes to the first."""
    items = grams.items
    count = len(tokens.starts) - length + 1
    if count < 1:
        return 0
    for gram in range(count):
        key = tokens.fingerprints[gram]
        for token in range(gram + 1, gram + length):
            key = extend_key(key, tokens.fingerprints[token])
        items.fingerprints[gram] = key
    group_equal_items(items, count)
    commonest = 0
    for gram in range(count):
        if items.occurrences[gram] > items.occurrences[commonest]:
            commonest = gram
    blanks = length - 1
    return int(items.occurrences[commonest] * (_chars_in(grams, commonest, length) + blanks))


@inlined
def compare_openings(grams: Grams, token_count: int) -> None:
    """Fill in `has_shared_opening`, and make every n-gram a candidate."""
    items = grams.items
    size = grams.offsets[token_count]
    for gram in range(token_count):
        start = grams.offsets[gram]
        items.fingerprints[gram] = fingerprint(grams.joined, start, min(start + _OPENING_BYTES, size))
    group_equal_items(items, token_count)
    for gram in range(token_count):
        grams.has_shared_opening[gram] = items.occurrences[gram] != 1
        grams.candidates[gram] = gram


@inlined
def narrow_candidates(grams: Grams, candidates: int, token_count: int, length: int) -> int:
    """Keep the candidates that may still repeat with this many tokens, and return their number."""
    kept = 0
    for candidate in range(candidates):
        gram = grams.candidates[candidate]
        if gram + length > token_count:
            break
        is_short = _offset(grams, gram + length) - _offset(grams, gram) < _OPENING_BYTES
        grams.candidates[np.uint64(kept)] = gram
        kept += is_short | grams.has_shared_opening[np.uint64(gram)]
    return kept


@inlined
def chars_in_repeated_grams(grams: Grams, candidates: int, length: int) -> int:
    """Count the characters in the n-grams that occurred before, without the blanks between tokens."""
    items = grams.items
    for candidate in range(candidates):
        gram = grams.candidates[candidate]
        start = _offset(grams, gram)
        items.fingerprints[candidate] = fingerprint(grams.joined, start, _offset(grams, gram + length))
        grams.is_seen[candidate] = False
    group_equal_items(items, candidates)

    chars = 0
    next_gram = 0
    for candidate in range(candidates):
        gram = grams.candidates[candidate]
        if gram < next_gram:
            continue
        first = np.uint64(items.first_equal[candidate])
        if grams.is_seen[first]:
            chars += _chars_in(grams, gram, length)
            # The scan goes on after the repeat, so that no character counts twice.
            next_gram = gram + length
        grams.is_seen[first] = True
    return chars


@inlined
def _chars_in(grams: Grams, gram: int, length: int) -> int:
    return count_chars(grams.joined, _offset(grams, gram), _offset(grams, gram + length))


@inlined
def _offset(grams: Grams, token: int) -> int:
    # An unsigned index spares the test for a negative one.
    return int(grams.offsets[np.uint64(token)])
