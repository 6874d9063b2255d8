"""Splits text into words as fastText does, and finds those that a model knows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...text.kernel import BLOCK, Bytes, helper, inlined, signed
from ...text.simd import intrinsics, lowest_bit
from .rows import Features
from .vocabulary import LABEL_PREFIX, SEPARATOR, UNKNOWN, Vocabulary, end_of, entry_of, head_of, may_be_entry

# The library adds this word to every text, and stops reading where a text has it.
END_OF_TEXT = b"</s>"
# The words that matter even if the dictionary lacks them begin with one of these.
SPECIAL_STARTS = (END_OF_TEXT, LABEL_PREFIX.encode())
# So many separators follow a section, so that whole blocks can be read without a check.
PADDING = 2 * BLOCK

_END_OF_TEXT_HEAD = np.uint64(int.from_bytes(END_OF_TEXT, "little"))
_LABEL_HEAD = np.uint64(int.from_bytes(LABEL_PREFIX[:8].encode(), "little"))
_LABEL_LAST_BYTE = ord(LABEL_PREFIX[8])
_TAB, _CARRIAGE_RETURN, _SPACE = b"\t\r "


class Section(NamedTuple):
    """A stretch of a page, with those of its words that are in the dictionary."""

    # It begins with `SEPARATOR`, which also stands in place of every blank.
    text: Bytes
    starts: NDArray[np.uint32]
    features: Features

    @staticmethod
    def with_room(size: int, words: int) -> Section:
        text = np.zeros(1 + size + PADDING, np.uint8)
        return Section(text, np.empty(words + 1, np.uint32), np.empty(words + 1, np.uint32))


@inlined
def is_blank(byte: np.uint8) -> bool:
    """Say whether a byte separates words. No blank outside ASCII does."""
    return bool((byte == _SPACE) | ((byte >= _TAB) & (byte <= _CARRIAGE_RETURN)) | (byte == SEPARATOR))


@helper
def copy_section(source: Bytes, section: Section) -> int:
    """Fill in a section's text, and return its size."""
    target = section.text[1:]
    for i in range(len(source)):
        target[i] = np.uint8(SEPARATOR) if is_blank(source[i]) else source[i]
    size = 1 + len(source)
    _blank_out(section.text, size, size + PADDING)
    return size


@helper
def look_up_words(vocabulary: Vocabulary, section: Section, size: int) -> tuple[int, bool]:
    """Note the known words of a section, and blank out its labels and all from `END_OF_TEXT` on.

    Return the number of known words, and whether the text has ended.
    """
    text = section.text
    known = 0
    for candidate in range(_find_candidates(vocabulary, section, size)):
        start = signed(section.starts[candidate])
        head = head_of(text, start)
        if head == _END_OF_TEXT_HEAD:
            _blank_out(text, start, size)
            return known, True
        entry = entry_of(vocabulary, text, start)
        # The dictionary decides first, since a model may have been trained with another prefix for labels.
        if entry == UNKNOWN:
            is_label = head == _LABEL_HEAD and text[start + 8] == _LABEL_LAST_BYTE
        else:
            is_label = entry >= vocabulary.word_count
        if is_label:
            _blank_out(text, start, end_of(text, start))
        elif entry != UNKNOWN:
            section.starts[known] = start
            section.features[known] = entry + 1
            known += 1
    return known, False


@inlined
def _find_candidates(vocabulary: Vocabulary, section: Section, size: int) -> int:
    """Note the starts of the words that pass the vocabulary's filter, and return their number."""
    text = section.text
    count = np.uint64(0)
    for block in range(1, size, BLOCK):
        separators = intrinsics.compare_block(text, block, SEPARATOR, SEPARATOR)
        after_separators = intrinsics.compare_block(text, block - 1, SEPARATOR, SEPARATOR)
        starts = after_separators & ~separators
        while starts:
            start = block + lowest_bit(starts)
            starts &= starts - 1
            # Every start is written, and the next overwrites one that fails. That needs no branch.
            section.starts[count] = start
            count += may_be_entry(vocabulary, head_of(text, start))
    return signed(count)


@inlined
def _blank_out(text: Bytes, start: int, end: int) -> None:
    for i in range(np.uint64(start), np.uint64(end)):
        text[i] = SEPARATOR
