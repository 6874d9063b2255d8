"""Short stretches of text as 64-bit numbers, so that kernels can compare them and look them up in lists.

A fingerprint starts from a constant. Each byte is XORed into it, the result is multiplied by an odd number,
and its high half is folded into its low half. Texts with equal fingerprints are taken to be equal.
"""

import numpy as np

from .kernel import Bytes, Ints, helper, inlined, signed
from .texts import as_array
from .unicode import byte_at

_MULTIPLIER = np.uint64(0x5851F42D4C957F2D)
_HALF_OF_THE_BITS = np.uint64(32)


@inlined
def stir(state: int, more: int) -> int:
    """Return a fingerprint with one more number mixed into it."""
    # The product is unsigned, because the compiler assumes that signed numbers never overflow.
    product = np.uint64(state ^ more) * _MULTIPLIER
    return signed(product ^ (product >> _HALF_OF_THE_BITS))


@helper
def fingerprint(data: Bytes, start: int, end: int) -> int:
    """Return the fingerprint of data[start:end]."""
    state = signed(_MULTIPLIER)
    for at in range(start, end):
        state = stir(state, byte_at(data, at))
    return state


def listed(words: str) -> Ints:
    """Return the fingerprints of words that are separated by spaces, as a list for `place_in`."""
    # Here the helpers run as plain Python, where NumPy would warn of the intended overflow.
    with np.errstate(over="ignore"):
        return np.array([fingerprint(as_array(word), 0, len(word)) for word in words.encode().split()])


@helper
def place_in(words: Ints, data: Bytes, start: int, end: int) -> int:
    """Return the place of data[start:end] in a list of words, counted from 1, or 0 if it is not listed."""
    wanted = fingerprint(data, start, end)
    for i in range(len(words)):
        if words[i] == wanted:
            return i + 1
    return 0
