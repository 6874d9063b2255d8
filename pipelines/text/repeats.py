"""Finds the items of one text that equal an earlier one, such as its lines or n-grams, in kernels.

Each item is reduced to a fingerprint, and a hash table gives it the number of the first item that equals it.
"""

import secrets
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .fingerprints import fingerprint
from .kernel import Bytes, Ints, helper, inlined, signed
from .texts import Texts, ints
from .unicode import count_chars

# This is above the number of any item.
_EMPTY_SLOT = 2**31 - 1
# Most searches end at their first slot if at most a quarter of the slots are taken.
_SLOTS_PER_ITEM = 4
# The low bits of a product depend only on the low bits of its factors.
_UNUSED_LOW_BITS = np.uint64(32)


class Items(NamedTuple):
    """Room for the items of one text. The same arrays serve each text in turn."""

    starts: Ints
    ends: Ints
    fingerprints: Ints
    # The number of the first item that equals each item and, for such a first item, how often it occurs.
    first_equal: Ints
    occurrences: Ints
    # A hash table with open addressing, which holds the numbers of items.
    slots: NDArray[np.int32]
    # A random odd number that decides each item's slot and nothing else. With fixed slots, a page could be
    # written whose items all want the same one, and would take quadratic time.
    multiplier: np.uint64

    @staticmethod
    def with_room_for(texts: Texts) -> Items:
        """Return room for an item in each byte of the longest text, and for one at each of its ends."""
        size = int(texts.lengths.max(initial=0)) + 2
        return Items(
            starts=ints(size),
            ends=ints(size),
            fingerprints=ints(size),
            first_equal=ints(size),
            occurrences=ints(size),
            slots=np.empty(2 * _SLOTS_PER_ITEM * size, np.int32),
            multiplier=np.uint64(secrets.randbits(64) | 1),
        )


class Repeats(NamedTuple):
    """The number of items that equal an earlier one, and the characters in them."""

    items: int
    chars: int


@helper
def measure_repeats(data: Bytes, items: Items, count: int) -> Repeats:
    """Measure the repeats among so many items, whose starts and ends are filled in."""
    if count < 2:
        return Repeats(0, 0)
    for item in range(count):
        items.fingerprints[item] = fingerprint(data, items.starts[item], items.ends[item])
    group_equal_items(items, count)
    repeats = chars = 0
    for item in range(count):
        if items.first_equal[item] != item:
            repeats += 1
            chars += count_chars(data, items.starts[item], items.ends[item])
    return Repeats(repeats, chars)


@helper
def group_equal_items(items: Items, count: int) -> None:
    """Fill in `first_equal` and `occurrences` for so many items, from their fingerprints."""
    fingerprints = items.fingerprints
    slots = items.slots
    last_slot = fill_slots(items, count, _EMPTY_SLOT) - 1
    for item in range(count):
        key = fingerprints[item]
        slot = signed(np.uint64(key) * items.multiplier >> _UNUSED_LOW_BITS) & last_slot
        first = _claim(slots, slot, item)
        while fingerprints[np.uint64(first)] != key:
            slot = (slot + 1) & last_slot
            first = _claim(slots, slot, item)
        items.first_equal[item] = first
        items.occurrences[item] = 0
        items.occurrences[np.uint64(first)] += 1


@inlined
def _claim(slots: NDArray[np.int32], slot: int, item: int) -> int:
    """Return the item that holds a slot, which is this one if the slot was empty."""
    # `min` spares a branch that the CPU could not foresee, and an unsigned index the test for a negative one.
    holder = min(signed(slots[np.uint64(slot)]), item)
    slots[np.uint64(slot)] = holder
    return holder


@inlined
def fill_slots(items: Items, count: int, value: int) -> int:
    """Give enough slots for so many items this value, and return their number, which is a power of two."""
    size = 1
    while size < _SLOTS_PER_ITEM * count:
        size *= 2
    for slot in range(size):
        items.slots[slot] = value
    return size
