"""Stretches of text as numbers, so that kernels can compare them and look them up in short lists."""

import numpy as np

from .kernel import Bytes, Ints, helper, inlined, signed
from .texts import as_array
from .unicode import byte_at

_ODD, _HALF = np.uint64(0x5851F42D4C957F2D), np.uint64(32)


@inlined
def stir(state: int, more: int) -> int:
    # Unsigned, because the compiler takes it that signed numbers never overflow.
    product = np.uint64(state ^ more) * _ODD
    return signed(product ^ (product >> _HALF))


@helper
def fingerprint(data: Bytes, start: int, end: int) -> int:
    state = signed(_ODD)
    for at in range(start, end):
        state = stir(state, byte_at(data, at))
    return state


def listed(words: str) -> Ints:
    """Words with blanks between them, for `place_in`."""
    with np.errstate(over="ignore"):
        return np.array([fingerprint(as_array(word), 0, len(word)) for word in words.encode().split()])


@helper
def place_in(words: Ints, data: Bytes, start: int, end: int) -> int:
    """Which of the listed words data[start:end] is, counted from 1, or 0."""
    wanted = fingerprint(data, start, end)
    for i in range(len(words)):
        if words[i] == wanted:
            return i + 1
    return 0
