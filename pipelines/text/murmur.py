"""The 128-bit MurmurHash3 (x64, seed 0) of each text of a batch.

The state is two 64-bit words. Each block of 16 bytes is scrambled and mixed into them, the last bytes are
padded with zeros, and a final avalanche spreads every bit over both words. The constants are those of the
reference implementation. This is a kernel because a call to a library would cost more than a line's hash.
"""

import numpy as np

from .kernel import Bytes, Words, inlined, kernel
from .simd import word_at
from .texts import Texts

_BLOCK_BYTES = 16
_C1 = np.uint64(0x87C37B91114253D5)
_C2 = np.uint64(0x4CF5AD432745937F)


def hash_texts(texts: Texts) -> Words:
    """Return a row of two words for each text."""
    hashes = np.empty((texts.size, 2), np.uint64)
    _hash_each(texts, hashes)
    return hashes


@kernel
def _hash_each(texts: Texts, hashes: Words) -> None:
    for text in range(len(hashes)):
        low, high = _hash(texts.data, texts.starts[text], texts.ends[text])
        hashes[text, 0] = low
        hashes[text, 1] = high


@inlined
def _hash(data: Bytes, start: int, end: int) -> tuple[np.uint64, np.uint64]:
    """Return the low and the high word of the hash of data[start:end]."""
    low = np.uint64(0)
    high = np.uint64(0)
    at = start
    while at + _BLOCK_BYTES <= end:
        low ^= _scramble_low(word_at(data, at, end))
        low = (_rotate(low, 27) + high) * np.uint64(5) + np.uint64(0x52DCE729)
        high ^= _scramble_high(word_at(data, at + 8, end))
        high = (_rotate(high, 31) + low) * np.uint64(5) + np.uint64(0x38495AB5)
        at += _BLOCK_BYTES

    # `word_at` pads the last bytes with zeros, and a word of zeros scrambles to zero.
    length = np.uint64(end - start)
    low ^= _scramble_low(word_at(data, at, end)) ^ length
    high ^= _scramble_high(word_at(data, at + 8, end)) ^ length

    low += high
    high += low
    low = _avalanche(low)
    high = _avalanche(high)
    low += high
    high += low
    return low, high


@inlined
def _scramble_low(word: np.uint64) -> np.uint64:
    return _rotate(word * _C1, 31) * _C2


@inlined
def _scramble_high(word: np.uint64) -> np.uint64:
    return _rotate(word * _C2, 33) * _C1


@inlined
def _rotate(word: np.uint64, bits: int) -> np.uint64:
    return (word << np.uint64(bits)) | (word >> np.uint64(64 - bits))


@inlined
def _avalanche(word: np.uint64) -> np.uint64:
    word ^= word >> np.uint64(33)
    word *= np.uint64(0xFF51AFD7ED558CCD)
    word ^= word >> np.uint64(33)
    word *= np.uint64(0xC4CEB9FE1A85EC53)
    return word ^ (word >> np.uint64(33))
