"""Grouping equal items by their fingerprints."""

import numpy as np

from c4forge.pipelines.text.repeats import Items, group_equal_items
from c4forge.pipelines.text.texts import Texts


def test_fingerprints_that_share_their_low_bits_are_spread_over_the_slots():
    """If they all wanted one slot, a page written for that would take quadratic time."""
    count = 2000
    items = Items.with_room_for(Texts.of(["x" * count]))._replace(multiplier=np.uint64(0x9E3779B97F4A7C15))
    items.fingerprints[:count] = np.arange(count) % (count // 2) << 24
    items.slots[:] = count
    with np.errstate(over="ignore"):
        group_equal_items(items, count)
    assert items.first_equal[:count].tolist() == [*range(count // 2)] * 2
    assert items.occurrences[:count].tolist() == [2] * (count // 2) + [0] * (count // 2)
    is_taken = items.slots < count
    assert (is_taken[1:] & is_taken[:-1]).sum() < count // 4
