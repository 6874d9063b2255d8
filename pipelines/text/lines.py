"""Finds lines and counts words in kernels, as `str.splitlines` and `str.split` do."""

from .kernel import Bytes, helper, inlined
from .simd import BLOCK, between, equal, lowest_bit
from .texts import CR, LF
from .unicode import LINE_BREAK, SPACE, char_at, has, skip, skip_others

# The control characters that break a line lie from the line feed to this one.
_RECORD_SEPARATOR = 0x1E


@inlined
def find_line_break(data: Bytes, start: int, end: int) -> tuple[int, int]:
    """Return the start and the end of the next break at which `str.splitlines` splits, or `end` twice."""
    for block in range(start, end, BLOCK):
        candidates = between(data, block, LF, _RECORD_SEPARATOR)
        # These bytes belong to U+0085, and to U+2028 and U+2029.
        candidates |= equal(data, block, 0xC2) & equal(data, block + 1, 0x85)
        candidates |= equal(data, block, 0xE2) & between(data, block + 2, 0xA8, 0xA9)
        while candidates:
            at = block + lowest_bit(candidates)
            if at >= end:
                return end, end
            code, after = char_at(data, at)
            if has(code, LINE_BREAK):
                if code == CR and after < end and data[after] == LF:
                    after += 1
                return at, after
            candidates &= candidates - 1
    return end, end


@helper
def count_words(data: Bytes, start: int, end: int, stop_at: int) -> int:
    """Count the runs of characters between white space, up to `stop_at`."""
    count = 0
    word_start = skip(data, start, end, SPACE)
    while word_start < end and count < stop_at:
        count += 1
        word_end = skip_others(data, word_start, end, SPACE)
        word_start = skip(data, word_end, end, SPACE)
    return count
