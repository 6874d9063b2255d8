"""langdetect's profiles, character classes and random stream, as arrays for the kernels."""

import functools
import importlib.util
import json
import random
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..package import cache_folder
from ..storage import Folder
from ..text.kernel import Bytes, Floats, Ints, Words, helper, inlined, kernel
from ..text.table import look_up, make_table

# A symbol is a character as langdetect normalises it. ASCII's come first, and all fit SMALL_BITS.
NO_SYMBOL, BLANK_SYMBOL, UNKNOWN_SYMBOL = range(3)
SYMBOL_BITS, SMALL_BITS = 16, 6
# Enough for seven trials of 1,001 draws, even if half of all words are rejected.
_RANDOM_WORDS = 2**15
VIETNAMESE_MARKS = range(0x300, 0x324)


class Profiles(NamedTuple):
    # By code point of the basic plane: twice its symbol, plus one if that is upper case.
    symbols: NDArray[np.uint16]
    # The number of each n-gram, by its key.
    grams: Words
    # `known_lengths` for each three small symbols.
    small_lengths: Bytes
    # How often each language had each n-gram, and how many it had of each length. These take half
    # the room of their quotients, and fetching a row costs more than dividing it.
    counts: NDArray[np.int32]
    totals: Floats
    # By Vietnamese mark and letter: the one character that they make, or 0.
    composed: NDArray[np.uint16]
    # What `random.Random(0)` draws.
    random_words: Ints


@inlined
def gram_key(first: int, second: int, third: int, bits: int) -> int:
    return (first << bits | second) << bits | third


@helper
def known_lengths(grams: Words, first: int, second: int, third: int) -> int:
    """No n-gram reaches back past a blank, and a second blank adds none."""
    single = look_up(grams, np.uint64(third)) != 0
    pair = look_up(grams, np.uint64(gram_key(NO_SYMBOL, second, third, SYMBOL_BITS))) != 0
    if second == BLANK_SYMBOL:
        return single + 2 * (pair and third != BLANK_SYMBOL)
    return (
        single + 2 * pair + 4 * (look_up(grams, np.uint64(gram_key(first, second, third, SYMBOL_BITS))) != 0)
    )


@kernel
def _tabulate_small(grams: Words, lengths: Bytes) -> None:
    last = (1 << SMALL_BITS) - 1
    for key in range(len(lengths)):
        lengths[key] = known_lengths(grams, key >> 2 * SMALL_BITS, key >> SMALL_BITS & last, key & last)


@functools.cache
def profile_paths() -> list[Path]:
    """Sorted, since the last bits of a probability depend on the order."""
    spec = importlib.util.find_spec("langdetect")
    assert spec and spec.origin
    return sorted(Path(spec.origin).with_name("profiles").glob("[a-z]*"))


@functools.cache
def load_profiles() -> Profiles:
    """Every worker maps the same cached files, which take a second to make."""
    folder = cache_folder(__file__)
    if folder is None:
        return _make_profiles()
    names = [f"language-{field}.npy" for field in Profiles._fields]
    if not all((folder / name).exists() for name in names):
        arrays: tuple[Any, ...] = _make_profiles()
        try:
            for name, array in zip(names, arrays, strict=True):
                with Folder(str(folder)).create(name, durable=True) as file:
                    np.save(file, array)
        except OSError:
            return Profiles(*arrays)
    return Profiles(*(np.asarray(np.load(folder / name, mmap_mode="r")) for name in names))


def _make_profiles() -> Profiles:
    from langdetect.utils.ngram import NGram

    profiles = [json.loads(path.read_bytes()) for path in profile_paths()]
    # The commonest n-grams come first, so that the rows in use lie close together.
    weights: Counter[str] = Counter()
    for profile in profiles:
        weights.update(
            {gram: 10**9 * n // profile["n_words"][len(gram) - 1] for gram, n in profile["freq"].items()}
        )
    grams = [gram for gram, _ in weights.most_common() if gram != " "]
    number_of = {gram: number for number, gram in enumerate(grams, 1)}
    counts = np.zeros((len(grams) + 1, len(profiles)), np.int32)
    for language, profile in enumerate(profiles):
        for gram in profile["freq"].keys() & number_of.keys():
            counts[number_of[gram], language] = profile["freq"][gram]
    totals = np.array([profile["n_words"] for profile in profiles], np.float64).T.copy()

    chars = sorted(
        {*"".join(grams)} - {" "}, key=lambda char: (not (char.isascii() and char.isalpha()), char)
    )
    symbol_of = {" ": BLANK_SYMBOL} | {char: symbol for symbol, char in enumerate(chars, UNKNOWN_SYMBOL + 1)}
    normal = [NGram.normalize(chr(code)) for code in range(0x10000)]
    symbols = np.array(
        [2 * symbol_of.get(char, UNKNOWN_SYMBOL) + char.isupper() for char in normal], np.uint16
    )

    spelled = ([NO_SYMBOL, NO_SYMBOL, *map(symbol_of.__getitem__, gram)][-3:] for gram in grams)
    keys = [gram_key(first, second, third, SYMBOL_BITS) for first, second, third in spelled]
    table = make_table(np.array(keys, np.uint64), np.arange(1, len(grams) + 1))
    small_lengths = np.empty(1 << 3 * SMALL_BITS, np.uint8)
    _tabulate_small(table, small_lengths)

    stream = random.Random(0)
    random_words = np.array([stream.getrandbits(32) for _ in range(_RANDOM_WORDS)], np.int64)
    return Profiles(symbols, table, small_lengths, counts, totals, _compositions(NGram), random_words)


def _compositions(ngram: Any) -> NDArray[np.uint16]:
    composed = np.zeros((len(VIETNAMESE_MARKS), max(map(ord, ngram.TO_NORMALIZE_VI_CHARS)) + 1), np.uint16)
    for mark in ngram.DMARK_CLASS:
        for letter in ngram.TO_NORMALIZE_VI_CHARS:
            composed[VIETNAMESE_MARKS.index(ord(mark)), ord(letter)] = ord(ngram.normalize_vi(letter + mark))
    return composed
