"""Gives each page the mean of its features' rows, which is what a model classifies."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...text.kernel import LANES, Bytes, Ints, Singles, inlined, kernel, signed
from ...text.texts import Texts, as_array
from .char_ngrams import FNV_BASIS, FNV_PRIME, GROUP, Spelling, find_features, spell_words
from .file_format import MAX_NGRAM, Shape
from .rows import Features, Rows, add_rows
from .vocabulary import SEPARATOR, Vocabulary, entry_of
from .words import END_OF_TEXT, Section, copy_section, is_blank, look_up_words

# A page is taken in sections, so that all that is worked out for one stays in the CPU's cache.
_SECTION_BYTES = 2048
_WORD_NGRAMS_AT_ONCE = 512
# The library's factor for the hashes of word n-grams.
_WORD_FACTOR = np.uint64(116049371)


class PageVectors(NamedTuple):
    vectors: Singles
    # The vector of a page that has no row to add means nothing.
    row_counts: Ints


class _Scratch(NamedTuple):
    section: Section
    spelling: Spelling
    # The hash of each word of a page.
    word_hashes: NDArray[np.int32]
    word_ngrams: Features
    row_numbers: Features
    total: Singles
    # `END_OF_TEXT` as a word.
    end: Bytes


def page_vectors(shape: Shape, vocabulary: Vocabulary, rows: Rows, texts: Texts) -> PageVectors:
    # One word may fill a page. Memory that is never written costs nothing.
    longest = int(texts.lengths.max(initial=0))
    spelling = Spelling.with_room(shape, longest if shape.max_chars else 0)
    scratch = _Scratch(
        section=Section.with_room(longest, words=_SECTION_BYTES),
        spelling=spelling,
        word_hashes=np.empty(longest // 2 + 3 if shape.max_words > 1 else 0, np.int32),
        word_ngrams=np.empty(_WORD_NGRAMS_AT_ONCE + MAX_NGRAM, np.uint32),
        row_numbers=np.empty(max(len(spelling.table), _SECTION_BYTES) + LANES, np.uint32),
        total=np.empty(shape.dimensions + LANES, np.float32),
        end=as_array(END_OF_TEXT + bytes(8)),
    )
    result = PageVectors(np.empty((texts.size, shape.dimensions), np.float32), np.empty(texts.size, np.int64))
    _average_rows(shape, vocabulary, rows, texts, scratch, result)
    return result


@kernel
def _average_rows(
    shape: Shape, vocabulary: Vocabulary, rows: Rows, texts: Texts, scratch: _Scratch, result: PageVectors
) -> None:
    for page in range(len(texts.starts)):
        for column in range(len(scratch.total)):
            scratch.total[column] = 0
        count = _add_page(shape, vocabulary, rows, texts.data[texts.starts[page] : texts.ends[page]], scratch)
        result.row_counts[page] = count
        share = np.float32(1 / max(count, 1))
        for column in range(shape.dimensions):
            result.vectors[page, column] = scratch.total[column] * share


@inlined
def _add_page(shape: Shape, vocabulary: Vocabulary, rows: Rows, page: Bytes, scratch: _Scratch) -> int:
    """Add up the rows of a page's words, its end and its word n-grams. Return the number of those rows."""
    section = scratch.section
    first_bucket = 1 + vocabulary.word_count
    added = 0
    word_count = 0
    start = 0
    has_ended = False
    while start < len(page) and not has_ended:
        end = start + _SECTION_BYTES
        while end < len(page) and not is_blank(page[end]):
            end += 1
        size = copy_section(page[start:end], section)
        known, has_ended = look_up_words(vocabulary, section, size)
        if shape.max_chars:
            char_count = spell_words(section, size, known, scratch.spelling)
            for group in range(0, char_count, GROUP):
                first, last = find_features(shape, first_bucket, scratch.spelling, group, char_count)
                features = scratch.spelling.table[first:last]
                added += add_rows(rows, features, scratch.row_numbers, scratch.total)
        else:
            added += add_rows(rows, section.features[:known], scratch.row_numbers, scratch.total)
        if shape.max_words > 1:
            word_count = _hash_words(section.text[: size + 1], scratch.word_hashes, word_count)
        start = end

    last_entry = entry_of(vocabulary, scratch.end, 0)
    if 0 <= last_entry < vocabulary.word_count:
        section.features[0] = last_entry + 1
        added += add_rows(rows, section.features[:1], scratch.row_numbers, scratch.total)
    if shape.max_words > 1:
        word_count = _hash_words(scratch.end, scratch.word_hashes, word_count)
        added += _add_word_ngrams(shape, rows, first_bucket, word_count, scratch)
    return added


@inlined
def _hash_words(text: Bytes, hashes: NDArray[np.int32], count: int) -> int:
    """Append the hash of each word that a separator ends to hashes[:count], and return the new count."""
    place = np.uint64(count)
    hashed = FNV_BASIS
    is_in_word = False
    # No branch depends on the text, since the CPU could not predict where a word ends.
    for i in range(len(text)):
        is_separator = text[i] == SEPARATOR
        hashes[place] = hashed
        place += np.uint64(is_in_word & is_separator)
        extended = (hashed ^ signed(np.int8(text[i]))) * FNV_PRIME
        hashed = FNV_BASIS if is_separator else extended
        is_in_word = not is_separator
    return signed(place)


@inlined
def _add_word_ngrams(shape: Shape, rows: Rows, first_bucket: int, word_count: int, scratch: _Scratch) -> int:
    added = 0
    waiting = 0
    for first in range(word_count):
        # The library extends the sign of each 32-bit hash.
        hashed = np.uint64(signed(scratch.word_hashes[first]))
        for last in range(first + 1, min(first + shape.max_words, word_count)):
            hashed = hashed * _WORD_FACTOR + np.uint64(signed(scratch.word_hashes[last]))
            scratch.word_ngrams[waiting] = first_bucket + signed(hashed % np.uint64(shape.buckets))
            waiting += 1
        if waiting >= _WORD_NGRAMS_AT_ONCE or first == word_count - 1:
            added += add_rows(rows, scratch.word_ngrams[:waiting], scratch.row_numbers, scratch.total)
            waiting = 0
    return added
