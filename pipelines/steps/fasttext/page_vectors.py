"""Gives each page the mean of its features' rows, which is what a model classifies."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...text.kernel import LANES, Bytes, Singles, helper, inlined, kernel, signed
from ...text.texts import Texts, as_array
from .char_ngrams import FNV_BASIS, FNV_PRIME, GROUP, Spelling, find_features, spell_words
from .file_format import MAX_NGRAM, Shape
from .rows import NO_FEATURE, Features, Rows, add_rows, has_row
from .vocabulary import Vocabulary, entry_of
from .words import END_OF_TEXT, Section, bounds_of, look_up_words, next_blank, split_words

# A page is taken in sections, so that all that is worked out for one stays in the CPU's cache.
_SECTION_BYTES = 2048
_FEATURES_AT_ONCE = 512
# The library's factor for the hashes of word n-grams.
_WORD_FACTOR = np.uint64(116049371)


class _Scratch(NamedTuple):
    section: Section
    spelling: Spelling
    found: Features
    # The hash of each word of a page, for word n-grams.
    word_hashes: NDArray[np.int32]
    total: Singles
    end_of_text: Bytes


def page_vectors(
    shape: Shape, vocabulary: Vocabulary, rows: Rows, texts: Texts
) -> tuple[Singles, NDArray[np.int64]]:
    """Return each page's vector, and its number of features. Without any, its vector means nothing."""
    # One word may fill a page. Memory that is never written costs nothing.
    longest = int(texts.lengths.max(initial=0))
    scratch = _Scratch(
        section=Section.with_room(_SECTION_BYTES),
        spelling=Spelling.with_room(longest if shape.max_chars else 0),
        found=np.empty(max(_SECTION_BYTES, _FEATURES_AT_ONCE + GROUP * (MAX_NGRAM + 1)) + 1, np.uint32),
        word_hashes=np.empty(longest // 2 + 2 if shape.max_words > 1 else 0, np.int32),
        total=np.empty(shape.dimensions + LANES, np.float32),
        end_of_text=as_array(END_OF_TEXT),
    )
    vectors = np.empty((texts.size, shape.dimensions), np.float32)
    counts = np.empty(texts.size, np.int64)
    _average_rows(shape, vocabulary, rows, texts, scratch, vectors, counts)
    return vectors, counts


@kernel
def _average_rows(
    shape: Shape,
    vocabulary: Vocabulary,
    rows: Rows,
    texts: Texts,
    scratch: _Scratch,
    vectors: Singles,
    counts: NDArray[np.int64],
) -> None:
    for page in range(len(texts.starts)):
        for column in range(len(scratch.total)):
            scratch.total[column] = 0
        count = _add_page(shape, vocabulary, rows, texts.data, texts.starts[page], texts.ends[page], scratch)
        counts[page] = count
        share = np.float32(1 / max(count, 1))
        for column in range(shape.dimensions):
            vectors[page, column] = scratch.total[column] * share


@inlined
def _add_page(
    shape: Shape, vocabulary: Vocabulary, rows: Rows, data: Bytes, start: int, end: int, scratch: _Scratch
) -> int:
    """Add up the rows of a page's words, its end and its word n-grams. Return the number of those rows."""
    section = scratch.section
    first_bucket = 1 + vocabulary.word_count
    added = 0
    hash_count = 0
    has_ended = False
    while start < end and not has_ended:
        section_end = next_blank(data, start + _SECTION_BYTES, end)
        word_count = split_words(data, start, section_end, section)
        word_count, has_ended = look_up_words(vocabulary, data, section, word_count)
        if shape.max_chars:
            char_count = spell_words(data, section, word_count, scratch.spelling)
            added += _add_spelled_words(shape, rows, first_bucket, char_count, scratch)
        else:
            added += _add_whole_words(rows, word_count, scratch)
        if shape.max_words > 1:
            for word in range(word_count):
                word_start, word_end = bounds_of(section, word)
                scratch.word_hashes[hash_count + word] = _hash_of(data, word_start, word_end)
            hash_count += word_count
        start = section_end

    last_entry = entry_of(vocabulary, scratch.end_of_text, 0, len(scratch.end_of_text))
    if 0 <= last_entry < vocabulary.word_count:
        scratch.found[0] = last_entry + 1
        added += _add_found(rows, 1, scratch)
    if shape.max_words > 1:
        scratch.word_hashes[hash_count] = _hash_of(scratch.end_of_text, 0, len(scratch.end_of_text))
        added += _add_word_ngrams(shape, rows, first_bucket, hash_count + 1, scratch)
    return added


@helper
def _add_spelled_words(
    shape: Shape, rows: Rows, first_bucket: int, char_count: int, scratch: _Scratch
) -> int:
    added = 0
    waiting = 0
    for group in range(0, char_count, GROUP):
        waiting = find_features(
            shape, rows, first_bucket, scratch.spelling, group, char_count, scratch.found, waiting
        )
        if waiting >= _FEATURES_AT_ONCE:
            added += _add_found(rows, waiting, scratch)
            waiting = 0
    return added + _add_found(rows, waiting, scratch)


@inlined
def _add_whole_words(rows: Rows, word_count: int, scratch: _Scratch) -> int:
    waiting = 0
    for feature in scratch.section.features[:word_count]:
        scratch.found[waiting] = feature
        waiting += feature != NO_FEATURE
    return _add_found(rows, waiting, scratch)


@inlined
def _add_word_ngrams(shape: Shape, rows: Rows, first_bucket: int, word_count: int, scratch: _Scratch) -> int:
    added = 0
    waiting = 0
    for first in range(word_count):
        # The library extends the sign of each 32-bit hash.
        hashed = np.uint64(signed(scratch.word_hashes[first]))
        for last in range(first + 1, min(first + shape.max_words, word_count)):
            hashed = hashed * _WORD_FACTOR + np.uint64(signed(scratch.word_hashes[last]))
            feature = first_bucket + signed(hashed % np.uint64(shape.buckets))
            scratch.found[waiting] = feature
            waiting += has_row(rows, feature)
        if waiting >= _FEATURES_AT_ONCE:
            added += _add_found(rows, waiting, scratch)
            waiting = 0
    return added + _add_found(rows, waiting, scratch)


@inlined
def _add_found(rows: Rows, count: int, scratch: _Scratch) -> int:
    add_rows(rows, scratch.found[:count], scratch.total)
    return count


@inlined
def _hash_of(data: Bytes, start: int, end: int) -> np.int32:
    hashed = FNV_BASIS
    for byte in data[start:end]:
        hashed = (hashed ^ signed(np.int8(byte))) * FNV_PRIME
    return np.int32(hashed)
