"""langdetect's profiles, character classes and random stream, as arrays for the kernels."""

import functools
import importlib.util
import json
import random
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..package import cache_folder
from ..storage import Folder
from ..text.kernel import Floats, Ints, Words, inlined
from ..text.table import make_table

# A symbol is a character as langdetect normalises it. ASCII's come first, and all fit SMALL_BITS.
NO_SYMBOL, BLANK_SYMBOL, UNKNOWN_SYMBOL = range(3)
SMALL_BITS = 6
# Enough for seven trials of 1,001 draws, even if half of all words are rejected.
_RANDOM_WORDS = 2**15
VIETNAMESE_MARKS = range(0x300, 0x324)


class Profiles(NamedTuple):
    # By code point of the basic plane: twice its symbol, plus one if that is upper case.
    symbols: NDArray[np.uint16]
    # The number of an n-gram, or 0: directly for small symbols, and in a hash table for all.
    small_grams: NDArray[np.int32]
    grams: Words
    # By n-gram and language.
    frequencies: Floats
    # By Vietnamese mark and letter: the one character that they make, or 0.
    composed: NDArray[np.uint16]
    # What `random.Random(0)` draws.
    random_words: Ints


@inlined
def gram_key(first: int, second: int, third: int, bits: int) -> int:
    return (first << bits | second) << bits | third


@functools.cache
def profile_paths() -> list[Path]:
    """Sorted, since the last bits of a probability depend on the order."""
    spec = importlib.util.find_spec("langdetect")
    assert spec and spec.origin
    return sorted(Path(spec.origin).with_name("profiles").glob("[a-z]*"))


@functools.cache
def load_profiles() -> Profiles:
    """Every worker maps the same cached files, which take a second to make."""
    folder = cache_folder()
    if folder is None:
        return _make_profiles()
    names = [f"language-{field}.npy" for field in Profiles._fields]
    if not all((folder / name).exists() for name in names):
        for name, array in zip(names, _make_profiles(), strict=True):
            with Folder(str(folder)).create(name, durable=True) as file:
                np.save(file, array)
    return Profiles(*(np.asarray(np.load(folder / name, mmap_mode="r")) for name in names))


def _make_profiles() -> Profiles:
    from langdetect.utils.ngram import NGram

    profiles = [json.loads(path.read_bytes()) for path in profile_paths()]
    grams = sorted({gram for profile in profiles for gram in profile["freq"] if 1 <= len(gram) <= 3} - {" "})
    number_of = {gram: number for number, gram in enumerate(grams, 1)}
    frequencies = np.zeros((len(grams) + 1, len(profiles)))
    for language, profile in enumerate(profiles):
        for gram in profile["freq"].keys() & number_of.keys():
            frequencies[number_of[gram], language] = profile["freq"][gram] / profile["n_words"][len(gram) - 1]

    chars = sorted(
        {*"".join(grams)} - {" "}, key=lambda char: (not (char.isascii() and char.isalpha()), char)
    )
    symbol_of = {" ": BLANK_SYMBOL} | {char: symbol for symbol, char in enumerate(chars, UNKNOWN_SYMBOL + 1)}
    normal = [NGram.normalize(chr(code)) for code in range(0x10000)]
    symbols = np.array(
        [2 * symbol_of.get(char, UNKNOWN_SYMBOL) + char.isupper() for char in normal], np.uint16
    )

    spelled = np.array([[NO_SYMBOL] * (3 - len(gram)) + [symbol_of[char] for char in gram] for gram in grams])
    numbers, is_small = np.arange(1, len(grams) + 1), spelled.max(axis=1) < 1 << SMALL_BITS
    small_grams = np.zeros(1 << 3 * SMALL_BITS, np.int32)
    small_grams[gram_key(*spelled[is_small].T, SMALL_BITS)] = numbers[is_small]
    table = make_table(gram_key(*spelled.T, 16).astype(np.uint64), numbers)

    stream = random.Random(0)
    random_words = np.array([stream.getrandbits(32) for _ in range(_RANDOM_WORDS)], np.int64)
    return Profiles(symbols, small_grams, table, frequencies, _compositions(NGram), random_words)


def _compositions(ngram: Any) -> NDArray[np.uint16]:
    composed = np.zeros((len(VIETNAMESE_MARKS), max(map(ord, ngram.TO_NORMALIZE_VI_CHARS)) + 1), np.uint16)
    for mark in ngram.DMARK_CLASS:
        for letter in ngram.TO_NORMALIZE_VI_CHARS:
            composed[VIETNAMESE_MARKS.index(ord(mark)), ord(letter)] = ord(ngram.normalize_vi(letter + mark))
    return composed
