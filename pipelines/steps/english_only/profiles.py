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

from ... import package
from ...storage import Folder
from ...storage.checksums import checksum_of
from ...text.kernel import Floats, Ints, Words, inlined
from ...text.kernel_cache import source_digest
from ...text.strings import is_upper
from ...text.table import make_table

# A symbol is a character as langdetect normalises it. ASCII's come first.
NO_SYMBOL, BLANK_SYMBOL, UNKNOWN_SYMBOL = range(3)
_SYMBOL_BITS = 16
# Enough for seven trials of 1,001 draws, even if half of all words are rejected.
_RANDOM_WORDS = 2**15
_CHECKSUMS = "checksums.json"
VIETNAMESE_MARKS = range(0x300, 0x324)


class Profiles(NamedTuple):
    # By code point of the basic plane: its symbol, above a bit for a known 1-gram and one for upper case.
    symbols: NDArray[np.uint16]
    # The number of each n-gram, by its key.
    grams: Words
    # By two symbols: a number if they begin a known 3-gram, above a bit for a known 2-gram. And by a
    # symbol's high bits and that number: a bit for each third symbol. Unlike hashing, this takes no branch.
    pairs: NDArray[np.uint16]
    thirds: Words
    # How often each language had each n-gram, and how many it had of each length. These take half
    # the room of their quotients, and fetching a row costs more than dividing it.
    counts: NDArray[np.int32]
    totals: Floats
    # By Vietnamese mark and letter: the one character that they make, or 0.
    composed: NDArray[np.uint16]
    # What `random.Random(0)` draws.
    random_words: Ints


@inlined
def gram_key(first: int, second: int, third: int) -> int:
    return (first << _SYMBOL_BITS | second) << _SYMBOL_BITS | third


@functools.cache
def profile_paths() -> list[Path]:
    """Sorted, since the last bits of a probability depend on the order."""
    spec = importlib.util.find_spec("langdetect")
    assert spec and spec.origin
    return sorted(Path(spec.origin).with_name("profiles").glob("[a-z]*"))


@functools.cache
def load_profiles() -> Profiles:
    """Return the profiles from cached files, which all workers share and which take a second to make."""
    folder = Folder(str(package.cache_root() / f"language-{source_digest(_make_profiles)}"))
    names = [f"{field}.npy" for field in Profiles._fields]
    if folder.read_json(_CHECKSUMS) != [checksum_of(folder, name) for name in names]:
        profiles = _make_profiles()
        try:
            _save_profiles(profiles, folder, names)
        except OSError:
            return profiles
    return Profiles(*(np.asarray(np.load(f"{folder}/{name}", mmap_mode="r")) for name in names))


def _save_profiles(profiles: Profiles, folder: Folder, names: list[str]) -> None:
    arrays: tuple[Any, ...] = profiles
    for name, array in zip(names, arrays, strict=True):
        with folder.create(name) as file:
            np.save(file, array)
    folder.write(_CHECKSUMS, json.dumps([checksum_of(folder, name) for name in names]).encode())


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
    entries = [
        4 * symbol_of.get(char, UNKNOWN_SYMBOL) + 2 * (char in number_of) + is_upper(char) for char in normal
    ]

    spelled = [[NO_SYMBOL, NO_SYMBOL, *map(symbol_of.__getitem__, gram)][-3:] for gram in grams]
    table = make_table(
        np.array([gram_key(*gram) for gram in spelled], np.uint64), np.arange(1, len(grams) + 1)
    )
    stream = random.Random(0)
    random_words = np.array([stream.getrandbits(32) for _ in range(_RANDOM_WORDS)], np.int64)
    return Profiles(
        np.array(entries, np.uint16),
        table,
        *_known(np.array(spelled)),
        counts,
        totals,
        _compositions(NGram),
        random_words,
    )


def _known(grams: Ints) -> tuple[NDArray[np.uint16], Words]:
    """No n-gram reaches back past a blank, and a second blank adds none."""
    first, second, third = grams.T
    pairs = np.zeros((grams.max() + 1,) * 2, np.uint16)
    is_pair = (
        (first == NO_SYMBOL) & (second != NO_SYMBOL) & ((second != BLANK_SYMBOL) | (third != BLANK_SYMBOL))
    )
    pairs[second[is_pair], third[is_pair]] = 1
    first, second, third = grams[(first != NO_SYMBOL) & (second != BLANK_SYMBOL)].T
    beginnings, numbers = np.unique(first * len(pairs) + second, return_inverse=True)
    pairs.flat[beginnings] |= 2 * np.arange(1, len(beginnings) + 1, dtype=np.uint16)
    thirds = np.zeros((len(pairs) // 64 + 1, len(beginnings) + 1), np.uint64)
    np.bitwise_or.at(thirds, (third // 64, numbers + 1), np.uint64(1) << (third % 64).astype(np.uint64))
    return pairs, thirds


def _compositions(ngram: Any) -> NDArray[np.uint16]:
    composed = np.zeros((len(VIETNAMESE_MARKS), max(map(ord, ngram.TO_NORMALIZE_VI_CHARS)) + 1), np.uint16)
    for mark in ngram.DMARK_CLASS:
        for letter in ngram.TO_NORMALIZE_VI_CHARS:
            composed[VIETNAMESE_MARKS.index(ord(mark)), ord(letter)] = ord(ngram.normalize_vi(letter + mark))
    return composed
