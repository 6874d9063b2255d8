"""Counts the tags and attributes in a page's source, in a small part of the time that parsing it takes."""

from typing import NamedTuple

from ...text.chars import is_ascii_letter
from ...text.kernel import Bytes, helper, inlined, kernel
from ...text.simd import find
from ...text.texts import BLANK, Texts, as_array, holds_at, phrases
from ...text.unicode import byte_at

_LESS, _GREATER, _SLASH, _EQUALS, _QUOTE, _APOSTROPHE = b"<>/=\"'"
# What lies between the first and the second of each pair is not markup.
_OPENINGS = ("<!--", "<script", "<style")
_CLOSINGS = ("-->", "</script", "</style")


class TagCounts(NamedTuple):
    start_tags: int
    end_tags: int
    attributes: int
    # The most that one tag has.
    most_attributes: int


def count_tags(source: bytes) -> TagCounts:
    return TagCounts(*_count_tags(as_array(source.lower()), phrases(_OPENINGS), phrases(_CLOSINGS)))


@kernel
def _count_tags(data: Bytes, openings: Texts, closings: Texts) -> tuple[int, int, int, int]:
    end = len(data)
    start_tags = end_tags = attributes = most_attributes = 0
    at = find(data, 0, end, _LESS)
    while at + 2 < end:
        start = at
        is_end_tag = byte_at(data, at + 1) == _SLASH
        at += 2 if is_end_tag else 1
        if is_ascii_letter(byte_at(data, at)):
            at, count = _skip_tag(data, at)
            start_tags += not is_end_tag
            end_tags += is_end_tag
            attributes += count
            most_attributes = max(most_attributes, count)
        for kind in range(len(openings.starts)):
            if holds_at(data, start, end, openings, kind):
                at = _find_closing(data, at, closings, kind)
        at = find(data, at, end, _LESS)
    return start_tags, end_tags, attributes, most_attributes


@helper
def _skip_tag(data: Bytes, at: int) -> tuple[int, int]:
    """Return the place of the > that ends a tag, and the number of the tag's attributes."""
    end = len(data)
    count = 0
    is_in_word = True
    awaits_value = False
    while at < end and byte_at(data, at) != _GREATER:
        byte = byte_at(data, at)
        if awaits_value and byte > BLANK:
            at = _last_of_value(data, at)
            awaits_value = is_in_word = False
        elif byte == _EQUALS:
            awaits_value = True
        elif byte <= BLANK or byte == _SLASH:
            is_in_word = False
        elif not is_in_word:
            count += 1
            is_in_word = True
        at += 1
    return min(at, end), count


@inlined
def _last_of_value(data: Bytes, at: int) -> int:
    """Return the place of the last byte of an attribute's value, which may be in quotes."""
    end = len(data)
    first = byte_at(data, at)
    if first in (_QUOTE, _APOSTROPHE):
        return find(data, at + 1, end, first)
    while at + 1 < end and byte_at(data, at + 1) > BLANK and byte_at(data, at + 1) != _GREATER:
        at += 1
    return at


@helper
def _find_closing(data: Bytes, at: int, closings: Texts, kind: int) -> int:
    end = len(data)
    first = byte_at(closings.data, closings.starts[kind])
    at = find(data, at, end, first)
    while at < end and not holds_at(data, at, end, closings, kind):
        at = find(data, at + 1, end, first)
    return at
