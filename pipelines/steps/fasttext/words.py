"""Splits text into words as fastText does, and finds their features."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...text.kernel import BLOCK, Bytes, helper, inlined, signed
from ...text.simd import between, bits_before, equal, first, lowest_bit
from .rows import NO_FEATURE, Features
from .vocabulary import UNKNOWN, Vocabulary, entry_of, head_of, may_be_entry

# The library adds this word to every text, and stops reading where a text has it.
END_OF_TEXT = b"</s>"
LABEL_PREFIX = "__label__"

_END_OF_TEXT_HEAD = np.uint64(int.from_bytes(END_OF_TEXT, "little"))
_LABEL_HEAD = np.uint64(int.from_bytes(LABEL_PREFIX[:8].encode(), "little"))
_LABEL_LAST_BYTE = ord(LABEL_PREFIX[8])
_TAB, _CARRIAGE_RETURN, _SPACE = b"\t\r "
_NUL = 0
# The feature of a label, which does not count as a word.
_LEFT_OUT = 2**32 - 1


class Section(NamedTuple):
    """The words in a stretch of text. The i-th lies between bounds[2 * i] and bounds[2 * i + 1]."""

    bounds: NDArray[np.uint64]
    # `NO_FEATURE` for a word that is not in the dictionary.
    features: Features
    # Room for the numbers of the words that need a closer look.
    candidates: NDArray[np.uint32]

    @staticmethod
    def with_room(size: int) -> Section:
        """Return room for the words that begin within so many bytes."""
        return Section(np.empty(size + 2, np.uint64), np.empty(size, np.uint32), np.empty(size, np.uint32))


@inlined
def _blanks(data: Bytes, at: int) -> int:
    """Return the mask of the bytes that separate words. No blank outside ASCII does."""
    return between(data, at, _TAB, _CARRIAGE_RETURN) | equal(data, at, _SPACE) | equal(data, at, _NUL)


@inlined
def next_blank(data: Bytes, start: int, end: int) -> int:
    for at in range(start, end, BLOCK):
        mask = _blanks(data, at)
        if mask:
            return first(mask, at, end)
    return end


@helper
def split_words(data: Bytes, start: int, end: int, section: Section) -> int:
    """Fill in the bounds of the words in data[start:end], and return their number."""
    bounds = section.bounds
    count = np.uint64(0)
    was_in_word = 0
    for block in range(start, end, BLOCK):
        within = bits_before(block, end)
        in_word = ~_blanks(data, block) & within
        changes = (in_word ^ (in_word << 1 | was_in_word)) & within
        was_in_word = in_word >> (BLOCK - 1)
        while changes:
            bounds[count] = block + lowest_bit(changes)
            count += np.uint64(1)
            changes &= changes - 1
    # This ends a last word that no blank follows.
    bounds[count] = end
    return (signed(count) + 1) // 2


@inlined
def bounds_of(section: Section, word: int) -> tuple[int, int]:
    place = np.uint64(2 * word)
    return signed(section.bounds[place]), signed(section.bounds[place + np.uint64(1)])


@helper
def look_up_words(vocabulary: Vocabulary, data: Bytes, section: Section, count: int) -> tuple[int, bool]:
    """Find the feature of each word, and remove the labels and all from `END_OF_TEXT` on.

    Return how many words remain, and whether the text has ended.
    """
    has_ended = False
    has_labels = False
    candidate_count = np.uint64(0)
    for word in range(count):
        start, end = bounds_of(section, word)
        head = head_of(data, start, end)
        if head == _END_OF_TEXT_HEAD:
            count = word
            has_ended = True
            break
        section.features[word] = NO_FEATURE
        if head == _LABEL_HEAD and end - start > 8 and data[start + 8] == _LABEL_LAST_BYTE:
            section.features[word] = _LEFT_OUT
            has_labels = True
        section.candidates[candidate_count] = word
        candidate_count += np.uint64(may_be_entry(vocabulary, head, end - start))

    for word in section.candidates[:candidate_count]:
        start, end = bounds_of(section, signed(word))
        entry = entry_of(vocabulary, data, start, end)
        # The dictionary has the last word, since a model may have been trained with another prefix.
        if entry >= vocabulary.word_count:
            section.features[word] = _LEFT_OUT
            has_labels = True
        elif entry != UNKNOWN:
            section.features[word] = entry + 1
    return (_remove_labels(section, count) if has_labels else count), has_ended


@helper
def _remove_labels(section: Section, count: int) -> int:
    remaining = 0
    for word in range(count):
        if section.features[word] != _LEFT_OUT:
            section.features[remaining] = section.features[word]
            section.bounds[2 * remaining] = section.bounds[2 * word]
            section.bounds[2 * remaining + 1] = section.bounds[2 * word + 1]
            remaining += 1
    return remaining
