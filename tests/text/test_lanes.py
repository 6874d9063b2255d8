"""The vector operation whose instructions depend on the CPU."""

import llvmlite.binding
import numba
import numpy as np
import pytest

from c4forge.pipelines.text import lanes
from c4forge.pipelines.text.kernel import LANES


@pytest.mark.parametrize("uses_table", [False, True])
def test_append_keeps_the_wanted_lanes_for_every_pattern(uses_table, monkeypatch):
    if uses_table and not llvmlite.binding.get_host_cpu_features().get("avx2"):
        pytest.skip("The table is for CPUs with AVX2.")
    monkeypatch.setattr(lanes, "_needs_table_to_append", lambda _context: uses_table)

    @numba.njit
    def append_all(numbers, is_wanted, target):
        count = 0
        for at in range(0, len(numbers), LANES):
            count = lanes.append(target, count, lanes.load(numbers, at), lanes.load(is_wanted, at))
        return count

    patterns = np.arange(2**LANES)[:, np.newaxis]
    is_wanted = (patterns & 1 << np.arange(LANES)).astype(np.uint32).ravel()
    numbers = np.arange(len(is_wanted), dtype=np.uint32)
    target = np.zeros_like(numbers)
    count = append_all(numbers, is_wanted, target)
    np.testing.assert_array_equal(target[:count], numbers[is_wanted != 0])
