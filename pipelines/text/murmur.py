"""The 128-bit MurmurHash3 (x64, seed 0) of each text. A library's call would cost more than a line's hash."""

import numpy as np

from .kernel import Words, inlined, kernel
from .simd import word_at
from .texts import Texts

_U = np.uint64
_FIRST, _SECOND = _U(0x87C37B91114253D5), _U(0x4CF5AD432745937F)


def hash_texts(texts: Texts) -> Words:
    hashes = np.empty((texts.size, 2), np.uint64)
    _hash(texts, hashes)
    return hashes


@kernel
def _hash(texts: Texts, hashes: Words) -> None:
    for text in range(len(hashes)):
        at, end = texts.starts[text], texts.ends[text]
        length, low, high = _U(end - at), _U(0), _U(0)
        while True:
            low ^= _rotate(word_at(texts.data, at, end) * _FIRST, 31) * _SECOND
            more = _rotate(word_at(texts.data, at + 8, end) * _SECOND, 33) * _FIRST
            at += 16
            if at > end:
                break
            low = (_rotate(low, 27) + high) * _U(5) + _U(0x52DCE729)
            high = (_rotate(high ^ more, 31) + low) * _U(5) + _U(0x38495AB5)
        high ^= more ^ length
        low = (low ^ length) + high
        low, high = _avalanche(low), _avalanche(high + low)
        hashes[text, 0], hashes[text, 1] = low + high, low + high + high


@inlined
def _rotate(word: np.uint64, bits: int) -> np.uint64:
    return word << _U(bits) | word >> _U(64 - bits)


@inlined
def _avalanche(word: np.uint64) -> np.uint64:
    word = (word ^ word >> _U(33)) * _U(0xFF51AFD7ED558CCD)
    word = (word ^ word >> _U(33)) * _U(0xC4CEB9FE1A85EC53)
    return word ^ word >> _U(33)
