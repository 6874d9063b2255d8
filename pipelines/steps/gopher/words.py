"""Splits text into words for Gopher's rules. Punctuation marks and endings become words of their own.

The paper does not say what a word is. This follows the outline of spaCy's English tokenizer, which
datatrove uses, without its long list of special cases. The text is first split at white space into chunks.
Each chunk is then split in three steps, as in `("well-known").`:

1. Prefixes, such as `(` and `"`, come off its front.
2. Suffixes, such as `.`, `)`, `n't` and the unit of `10km`, come off its back.
3. What remains is split at its infixes, such as `-`, unless it is a URL or an e-mail address.
"""

import string
from typing import NamedTuple

import numpy as np

from ...text.chars import (
    DOT,
    ELLIPSIS,
    HYPHEN,
    ascii_word_start,
    code_at,
    code_before,
    is_ascii_digit,
    is_ascii_letter,
    is_letter,
)
from ...text.fingerprints import listed, place_in
from ...text.kernel import Bytes, Ints, Mask, helper, inlined, kernel
from ...text.texts import BLANK, Texts, among, char_set, ints
from ...text.unicode import (
    LOWER,
    SPACE,
    UPPER,
    WORD,
    byte_at,
    char_at,
    char_before,
    has,
    skip,
    skip_others,
)

_PLUS = ord("+")
_COMMA = ord(",")
_COLON = ord(":")
_SLASH = ord("/")
_SMALL_N = ord("n")
_SMALL_T = ord("t")

_QUOTE_MARKS = "'\"`´‘’‚“”„«»,「」『』（）〔〕【】《》〈〉"
_EDGE_MARKS = _QUOTE_MARKS + "()[]{}<>:;!?¡¿_#*&·…–—。，、：；！？～।،؛؟۔"
_CURRENCY_SIGNS = "$£¥฿" + "".join(map(chr, range(0x20A0, 0x20C0)))

_QUOTES = char_set(_QUOTE_MARKS)
_APOSTROPHES = char_set("'’")
_PREFIXES = char_set(_EDGE_MARKS + _CURRENCY_SIGNS + "§%=")
_SUFFIXES = char_set(_EDGE_MARKS)
_SUFFIXES_OF_NUMBERS = char_set(_CURRENCY_SIGNS + "%+")
_BEFORE_FULL_STOPS = char_set(_EDGE_MARKS + string.digits + "%+-²|")
_INFIXES_BEFORE_LETTERS = char_set("-–—~:<>=/")
_OPERATORS = char_set("+-*^")
_IN_HOSTS = char_set(string.ascii_letters + string.digits + "-_.@")
_AFTER_HOSTS = char_set("/?#:")
_MOST_HYPHENS_IN_A_DASH = 3


def _pictographs() -> Mask:
    """Return the set of symbols that are words wherever they stand."""
    is_pictograph = np.zeros(0x1FA00, np.bool_)
    is_pictograph[[ord(char) for char in "¦©®°℃℉№™\ufffd"]] = True
    for first, last in (
        (0x2195, 0x21F3),  # Arrows
        (0x2300, 0x245F),  # Technical signs
        (0x2500, 0x2767),  # Boxes, shapes and dingbats
        (0x2794, 0x27BF),  # Dingbat arrows
        (0x2B00, 0x2BFF),  # More arrows and shapes
        (0x1F000, 0x1F9FF),  # Emoji
    ):
        is_pictograph[first : last + 1] = True
    return is_pictograph


_PICTOGRAPHS = _pictographs()

_CONTRACTIONS = listed("s S d m ll re ve")
_UNITS = listed("mm cm m km in ft mph mg g kg oz lb t kb KB mb MB gb GB TB K M G T am pm")
_ABBREVIATIONS = listed(
    "Mr Mrs Ms Dr Prof Rev Gen Gov Sen Rep Jr St Mt Inc Ltd Corp Co co Bros Ph.D vs e.g i.e a.m p.m "
    "Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec " + " ".join(string.ascii_lowercase)
)
_LONGEST_ABBREVIATION = len("Corp")


class WordBounds(NamedTuple):
    """Where the words of some texts lie in their buffer."""

    starts: Ints
    ends: Ints
    # For each text: the number of its first word, and that of the word after its last.
    firsts: Ints
    stops: Ints

    def take(self, chosen: Ints | Mask) -> WordBounds:
        return WordBounds(self.starts, self.ends, self.firsts[chosen], self.stops[chosen])


def find_words(texts: Texts) -> WordBounds:
    """Split each text into words."""
    room = texts.bytes + 1
    words = WordBounds(starts=ints(room), ends=ints(room), firsts=ints(texts.size), stops=ints(texts.size))
    _split_texts(texts, words)
    return words


@kernel
def _split_texts(texts: Texts, words: WordBounds) -> None:
    count = 0
    for text in range(len(texts.starts)):
        start = texts.starts[text]
        end = texts.ends[text]
        room = count + end - start + 1
        words.firsts[text] = count
        count += _split_text(texts.data, start, end, words.starts[count:room], words.ends[count:room])
        words.stops[text] = count


@helper
def _split_text(data: Bytes, at: int, end: int, starts: Ints, ends: Ints) -> int:
    """Fill in the words and return their number. The arrays need an entry for each byte, and one more."""
    count = 0
    while at < end:
        chunk_start = at
        starts[count] = chunk_start

        # Most chunks are ASCII letters before a blank, and those are one word.
        while at < end and is_ascii_letter(byte_at(data, at)):
            at += 1
        if chunk_start < at < end and byte_at(data, at) == BLANK:
            count = _add_word(ends, count, at)
            at += 1
            continue

        chunk_end = skip_others(data, at, end, SPACE)
        first_word = count
        count = _split_chunk(data, chunk_start, chunk_end, ends, count)
        for word in range(first_word + 1, count):
            starts[word] = ends[word - 1]
        at = skip(data, chunk_end, end, SPACE)
    return count


@inlined
def _add_word(ends: Ints, count: int, end: int) -> int:
    """Note the end of one more word, and return the new number of words."""
    ends[count] = end
    return count + 1


@helper
def _split_chunk(data: Bytes, start: int, end: int, ends: Ints, count: int) -> int:
    """Add the words of one chunk, and return the new number of words."""
    while start < end:
        prefix_end = _prefix_end(data, start, end)
        if prefix_end == start:
            break
        count = _add_word(ends, count, prefix_end)
        start = prefix_end

    # Suffixes are found from last to first, so they wait at the far end of the array.
    first_suffix = len(ends)
    while start < end:
        suffix_start = _suffix_start(data, start, end)
        if suffix_start == end:
            break
        first_suffix -= 1
        ends[first_suffix] = end
        end = suffix_start

    if _is_address(data, start, end):
        count = _add_word(ends, count, end)
    else:
        count = _split_at_infixes(data, start, end, ends, count)

    for suffix in range(first_suffix, len(ends)):
        count = _add_word(ends, count, ends[suffix])
    return count


@inlined
def _split_at_infixes(data: Bytes, start: int, end: int, ends: Ints, count: int) -> int:
    """Add each infix and each word between them, and return the new number of words."""
    word_start = at = start
    while at < end:
        infix_end = _infix_end(data, start, at, end)
        if infix_end == at:
            _, at = char_at(data, at)
            continue
        if word_start < at:
            count = _add_word(ends, count, at)
        count = _add_word(ends, count, infix_end)
        word_start = at = infix_end
    if word_start < end:
        count = _add_word(ends, count, end)
    return count


@helper
def _skip_repeats(data: Bytes, at: int, end: int, byte: int) -> int:
    """Return the position of the first byte from here on that is not this one."""
    while at < end and byte_at(data, at) == byte:
        at += 1
    return at


@helper
def _prefix_end(data: Bytes, start: int, end: int) -> int:
    """Return where the chunk's first prefix ends, or `start` if it has none."""
    code, after = char_at(data, start)
    following = code_at(data, after, end)
    if code == DOT and following == DOT:
        return _skip_repeats(data, start, end, code)
    is_lone_plus = code == _PLUS and not is_ascii_digit(following)
    is_prefix = among(code, _PREFIXES) or among(code, _PICTOGRAPHS) or is_lone_plus
    return after if is_prefix else start


@helper
def _suffix_start(data: Bytes, start: int, end: int) -> int:
    """Return where the chunk's last suffix begins, or `end` if it has none."""
    code, at = char_before(data, end)
    previous = code_before(data, start, at)
    if code == DOT and previous == DOT:
        while at > start and byte_at(data, at - 1) == DOT:
            at -= 1
        return at
    if code == DOT:
        return at if _is_full_stop(data, start, at) else end
    if is_ascii_letter(code):
        return _contraction_or_unit_start(data, start, end)
    is_unit = among(code, _SUFFIXES_OF_NUMBERS) and is_ascii_digit(previous)
    is_suffix = among(code, _SUFFIXES) or among(code, _PICTOGRAPHS) or is_unit
    return at if is_suffix else end


@helper
def _is_full_stop(data: Bytes, start: int, dot: int) -> bool:
    """Say whether the dot that ends a chunk is a word of its own, and not part of an abbreviation."""
    if dot == start:
        return False
    if dot - start <= _LONGEST_ABBREVIATION and place_in(_ABBREVIATIONS, data, start, dot):
        return False
    code, at = char_before(data, dot)
    if has(code, UPPER):
        # The dot of "USA." is a full stop, and the last one of "U.S." is not.
        return has(code_before(data, start, at), UPPER)
    return is_letter(code) or among(code, _BEFORE_FULL_STOPS)


@helper
def _contraction_or_unit_start(data: Bytes, start: int, end: int) -> int:
    """Return where an ending such as that of "it's", "isn't" or "10km" begins, or `end` if there is none."""
    letters_start = ascii_word_start(data, start, end)
    if letters_start == start:
        return end
    mark, mark_start = char_before(data, letters_start)
    if is_ascii_digit(mark) and place_in(_UNITS, data, letters_start, end):
        return letters_start
    if not among(mark, _APOSTROPHES):
        return end
    ends_in_t = letters_start + 1 == end and data[letters_start] == _SMALL_T
    if ends_in_t and code_before(data, start, mark_start) == _SMALL_N:
        return mark_start - 1
    return mark_start if place_in(_CONTRACTIONS, data, letters_start, end) else end


@helper
def _is_address(data: Bytes, start: int, end: int) -> bool:
    """Say whether this is a URL, a host or an e-mail address, which stays in one piece."""
    at = start
    while at < end and among(byte_at(data, at), _IN_HOSTS):
        at += 1
    # A scheme and "://" make it a URL.
    if at + 2 < end and data[at] == _COLON and data[at + 1] == _SLASH and data[at + 2] == _SLASH:
        return True
    if at < end and not among(byte_at(data, at), _AFTER_HOSTS):
        return False

    # A host has a name, one dot, and a top-level domain of two or more letters that begins in lower case.
    top_level = ascii_word_start(data, start, at)
    dot = top_level - 1
    if dot <= start or at - top_level < 2:
        return False
    return data[dot] == DOT and data[dot - 1] != DOT and has(byte_at(data, top_level), LOWER)


@helper
def _infix_end(data: Bytes, start: int, at: int, end: int) -> int:
    """Return the end of the mark that begins here if it divides two words, and otherwise `at`."""
    code, after = char_at(data, at)
    if has(code, WORD):
        return at
    previous = code_before(data, start, at)
    following = code_at(data, after, end)
    if code == DOT and following == DOT:
        return _skip_repeats(data, at, end, code)
    if code == HYPHEN and following == HYPHEN and is_letter(previous):
        after = _skip_repeats(data, at, min(at + _MOST_HYPHENS_IN_A_DASH, end), code)
        following = code_at(data, after, end)
    return after if _divides_words(previous, code, following) else at


@inlined
def _divides_words(previous: int, mark: int, following: int) -> bool:
    """Say whether a mark is an infix between these two characters."""
    if mark == DOT:
        # As in "end.Next".
        ends_sentence = (is_letter(previous) and not has(previous, UPPER)) or among(previous, _QUOTES)
        begins_sentence = (is_letter(following) and not has(following, LOWER)) or among(following, _QUOTES)
        return ends_sentence and begins_sentence
    if is_letter(following) and among(mark, _INFIXES_BEFORE_LETTERS):
        # As in "well-known" and "and/or".
        return is_letter(previous) or is_ascii_digit(previous)
    if mark == _COMMA:
        return is_letter(previous) and is_letter(following)
    if among(mark, _OPERATORS):
        # As in "1990-95".
        return is_ascii_digit(previous) and (is_ascii_digit(following) or following == HYPHEN)
    return mark == ELLIPSIS or among(mark, _PICTOGRAPHS)
