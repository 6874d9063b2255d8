"""Short stretches of text as 64-bit numbers, so that kernels can compare them and look them up in lists.

A fingerprint starts from the text's length, and takes in 16 bytes at a time. To stir a number into it, the
two are XORed, the result is multiplied by an odd number, and its high half is folded into its low half. Texts
with equal fingerprints are taken to be equal.
"""

import numpy as np

from .kernel import Bytes, Ints, helper, inlined, signed
from .simd import two_words_at, word_at

_MULTIPLIER = np.uint64(0x5851F42D4C957F2D)
_SEED = 0x14057B7EF767814F
_HALF_OF_THE_BITS = np.uint64(32)
_PART_BYTES = 16


@inlined
def stir(state: int, more: int) -> int:
    """Return a fingerprint with one more number mixed into it."""
    # The product is unsigned, because the compiler assumes that signed numbers never overflow.
    product = np.uint64(state ^ more) * _MULTIPLIER
    return signed(product ^ (product >> _HALF_OF_THE_BITS))


@inlined
def extend_key(key: int, next_text: int) -> int:
    """Return the key of a run of texts with one more. The key of a single text is its fingerprint."""
    # Without the first stir, "a b" would equal "b a".
    return stir(stir(key, 1), next_text)


@inlined
def _take_in(state: int, low: np.uint64, high: np.uint64) -> int:
    # With one stir for each word, a change in one word's last byte could be undone by the next word.
    return stir(stir(state, stir(_SEED, signed(low))), stir(_SEED, signed(high)))


@inlined
def fingerprint(data: Bytes, start: int, end: int) -> int:
    """Return the fingerprint of data[start:end]."""
    state = end - start
    # Most texts are words, which have only one part and need no loop.
    last_part = start
    if end - start > _PART_BYTES:
        last_part += (end - start - 1) & -_PART_BYTES
        state = _take_in_whole_parts(state, data, start, last_part)
    low, high = two_words_at(data, last_part, end)
    return _take_in(state, low, high)


@helper
def _take_in_whole_parts(state: int, data: Bytes, start: int, end: int) -> int:
    for at in range(start, end, _PART_BYTES):
        state = _take_in(state, word_at(data, at, at + 8), word_at(data, at + 8, at + _PART_BYTES))
    return state


def fingerprint_of(text: str) -> int:
    """Return the fingerprint that a kernel gives this text, without loading Numba."""
    encoded = text.encode()
    state = len(encoded)
    # Here the helpers run as plain Python, where NumPy would warn of the intended overflow.
    with np.errstate(over="ignore"):
        for at in range(0, max(1, len(encoded)), _PART_BYTES):
            low, high = np.frombuffer(encoded[at : at + _PART_BYTES].ljust(_PART_BYTES, b"\0"), "<u8")
            state = _take_in(state, low, high)
    return state


def listed(words: str) -> Ints:
    """Return the fingerprints of words that are separated by spaces, as a list for `place_in`."""
    return np.array([fingerprint_of(word) for word in words.split(" ")], np.int64)


@helper
def place_in(words: Ints, data: Bytes, start: int, end: int) -> int:
    """Return the place of data[start:end] in a list of words, counted from 1, or 0 if it is not listed."""
    return place_of(words, fingerprint(data, start, end))


@inlined
def place_of(words: Ints, wanted: int) -> int:
    """Return what `place_in` does, given the fingerprint."""
    for i in range(len(words)):
        if words[i] == wanted:
            return i + 1
    return 0
