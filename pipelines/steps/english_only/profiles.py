"""Turns langdetect's profiles, character classes and random stream into arrays for the kernels.

A profile has the count of each n-gram of one to three characters in one language. langdetect normalises
characters first, so that all digits are a space, for example. Here each normalised character that occurs in
a profile gets a small number, its symbol, and the key of an n-gram is its three symbols side by side.
"""

import functools
import importlib.util
import json
import random
import string
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import package
from ...storage import Folder
from ...storage.checksums import checksum_of
from ...text.kernel import Floats, Ints, Words, inlined
from ...text.source_digest import source_digest
from ...text.strings import is_upper
from ...text.table import make_table

# An n-gram of fewer than three characters is padded with `NO_SYMBOL` at its start.
NO_SYMBOL = 0
BLANK_SYMBOL = 1
# This stands for every character that no profile has.
UNKNOWN_SYMBOL = 2
_SYMBOL_BITS = 16

BASIC_PLANE = 0x10000
FIRST_VIETNAMESE_MARK = 0x300
_LAST_VIETNAMESE_MARK = 0x323
# This is enough for seven trials of 1,001 draws, even if half of all words are rejected.
_RANDOM_WORDS = 2**15
_CHECKSUMS = "checksums.json"


class Profiles(NamedTuple):
    """The tables of the kernels. The first three say which n-grams are known, with no hashing."""

    # For each character of the basic plane, what `char_entry` makes of it.
    char_entries: NDArray[np.uint16]
    # For each two symbols, the lowest bit says whether they are a known 2-gram. The bits above it have
    # their number as a prefix if some known 3-gram begins with them, and are 0 otherwise.
    pair_entries: NDArray[np.uint16]
    # Bit `symbol % 64` of `third_symbols[symbol // 64, prefix]` says whether these make a known 3-gram.
    third_symbols: Words
    # A hash table from the key of an n-gram to its row in `counts`.
    gram_rows: Words
    # For each n-gram, its count in each language. For each length less one, the total in each language.
    # Counts take half the room of frequencies, and fetching a row costs more than dividing it.
    counts: NDArray[np.int32]
    totals: Floats
    # For each Vietnamese mark and each letter, the one character that they make, or 0.
    composed: NDArray[np.uint16]
    # The 32-bit words that `random.Random(0)` draws.
    random_words: Ints


@inlined
def char_entry(symbol: int, is_known_gram: bool, is_capital: bool) -> int:
    """Pack a character's symbol, whether that is a known 1-gram, and its case into one number."""
    return (symbol << 2) | (is_known_gram << 1) | is_capital


@inlined
def gram_key(first: int, second: int, third: int) -> int:
    return (first << (2 * _SYMBOL_BITS)) | (second << _SYMBOL_BITS) | third


@functools.cache
def profile_paths() -> list[Path]:
    """Return langdetect's profile files. They are sorted, since a probability's last bits depend on that."""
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
            # Without a cache that it can write, each process keeps its own copy.
            return profiles
    mapped_files = [np.load(f"{folder}/{name}", mmap_mode="r") for name in names]
    return Profiles(*map(np.asarray, mapped_files))


def _save_profiles(profiles: Profiles, folder: Folder, names: list[str]) -> None:
    arrays: tuple[Any, ...] = profiles
    for name, array in zip(names, arrays, strict=True):
        with folder.create(name) as file:
            np.save(file, array)
    folder.write(_CHECKSUMS, json.dumps([checksum_of(folder, name) for name in names]).encode())


def _make_profiles() -> Profiles:
    from langdetect.utils.ngram import NGram

    profiles = [json.loads(path.read_bytes()) for path in profile_paths()]
    grams = _grams_by_frequency(profiles)
    # Row 0 stays empty, since a hash table gives 0 for a key that it does not have.
    row_of = {gram: row for row, gram in enumerate(grams, start=1)}
    symbol_of = _number_symbols(grams)

    char_entries = []
    for code in range(BASIC_PLANE):
        char = NGram.normalize(chr(code))
        char_entries.append(char_entry(symbol_of.get(char, UNKNOWN_SYMBOL), char in row_of, is_upper(char)))

    spellings = [_spell(gram, symbol_of) for gram in grams]
    keys = np.array([gram_key(*symbols) for symbols in spellings], np.uint64)
    pair_entries, third_symbols = _tables_of_known_grams(np.array(spellings))
    totals_by_language = np.array([profile["n_words"] for profile in profiles], np.float64)
    stream = random.Random(0)
    return Profiles(
        char_entries=np.array(char_entries, np.uint16),
        pair_entries=pair_entries,
        third_symbols=third_symbols,
        gram_rows=make_table(keys, np.array(list(row_of.values()))),
        counts=_count_table(profiles, row_of),
        totals=np.ascontiguousarray(totals_by_language.T),
        composed=_vietnamese_compositions(NGram),
        random_words=np.array([stream.getrandbits(32) for _ in range(_RANDOM_WORDS)], np.int64),
    )


def _grams_by_frequency(profiles: list[dict[str, Any]]) -> list[str]:
    """Return all n-grams with the commonest first, so that the rows in use lie close together."""
    per_billion: Counter[str] = Counter()
    for profile in profiles:
        for gram, count in profile["freq"].items():
            total = profile["n_words"][len(gram) - 1]
            per_billion[gram] += 10**9 * count // total
    # langdetect never takes a space alone for an n-gram.
    return [gram for gram, _ in per_billion.most_common() if gram != " "]


def _count_table(profiles: list[dict[str, Any]], row_of: dict[str, int]) -> NDArray[np.int32]:
    counts = np.zeros((len(row_of) + 1, len(profiles)), np.int32)
    for language, profile in enumerate(profiles):
        for gram, count in profile["freq"].items():
            if gram in row_of:
                counts[row_of[gram], language] = count
    return counts


def _number_symbols(grams: list[str]) -> dict[str, int]:
    """Return the symbol of each character. ASCII letters come first, so that their entries lie together."""
    chars = set("".join(grams)) - {" "}
    ascii_letters = chars & set(string.ascii_letters)
    in_order = sorted(ascii_letters) + sorted(chars - ascii_letters)
    symbol_of = {char: symbol for symbol, char in enumerate(in_order, start=UNKNOWN_SYMBOL + 1)}
    symbol_of[" "] = BLANK_SYMBOL
    return symbol_of


def _spell(gram: str, symbol_of: dict[str, int]) -> list[int]:
    """Return the three symbols of an n-gram."""
    padding = [NO_SYMBOL] * (3 - len(gram))
    return padding + [symbol_of[char] for char in gram]


def _tables_of_known_grams(spellings: Ints) -> tuple[NDArray[np.uint16], Words]:
    """Return `pair_entries` and `third_symbols`, from a row of three symbols for each n-gram."""
    first, second, third = spellings.T
    symbol_count = spellings.max() + 1
    # langdetect starts afresh at each space, so it never sees two spaces, or a space within an n-gram.
    are_two_blanks = (second == BLANK_SYMBOL) & (third == BLANK_SYMBOL)
    is_pair = (first == NO_SYMBOL) & (second != NO_SYMBOL) & ~are_two_blanks
    is_triple = (first != NO_SYMBOL) & (second != BLANK_SYMBOL)

    pair_entries = np.zeros((symbol_count, symbol_count), np.uint16)
    pair_entries[second[is_pair], third[is_pair]] = 1

    first, second, third = spellings[is_triple].T
    prefix_places, prefix_of_triple = np.unique(first * symbol_count + second, return_inverse=True)
    prefix_numbers = np.arange(1, len(prefix_places) + 1, dtype=np.uint16)
    pair_entries.flat[prefix_places] |= prefix_numbers << 1

    third_symbols = np.zeros((symbol_count // 64 + 1, len(prefix_numbers) + 1), np.uint64)
    bits = np.uint64(1) << (third % 64).astype(np.uint64)
    np.bitwise_or.at(third_symbols, (third // 64, prefix_numbers[prefix_of_triple]), bits)
    return pair_entries, third_symbols


def _vietnamese_compositions(ngram: Any) -> NDArray[np.uint16]:
    """Return `Profiles.composed`, from langdetect's class `NGram`."""
    letters = ngram.TO_NORMALIZE_VI_CHARS
    mark_count = _LAST_VIETNAMESE_MARK - FIRST_VIETNAMESE_MARK + 1
    composed = np.zeros((mark_count, ord(max(letters)) + 1), np.uint16)
    for mark in ngram.DMARK_CLASS:
        for letter in letters:
            composed[ord(mark) - FIRST_VIETNAMESE_MARK, ord(letter)] = ord(ngram.normalize_vi(letter + mark))
    return composed
