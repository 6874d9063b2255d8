"""Splits text into the sentences that NLTK's Punkt finds."""

from .kernel import Bytes, Ints, Words, helper, inlined, kernel
from .punkt import DOT, ENDS_WORD, HYPHEN, holds_sentence_end, punkt_words
from .simd import BLOCK, equal, lowest_bit
from .texts import Texts, among, char_set, ints
from .unicode import PUNKT_SPACE, SPACE, char_at, skip, skip_back, skip_others

_QUESTION, _EXCLAMATION = b"?!"
_CLOSERS = char_set(")]}\"'‘’“”«»")
_ASCII_SPACES = char_set(" \t\n\r\v\f")


def count_sentences(texts: Texts, stop_at: int) -> Ints:
    counts = ints(texts.size)
    _count(texts, punkt_words(), stop_at, counts)
    return counts


def split_sentences(texts: Texts) -> tuple[Texts, Ints]:
    """All the sentences, and where each text's begin among them."""
    starts, ends, firsts = ints(texts.bytes), ints(texts.bytes), ints(texts.size + 1)
    _split_all(texts, punkt_words(), starts, ends, firsts)
    return Texts(texts.data, starts[: firsts[-1]], ends[: firsts[-1]]), firsts


@kernel
def _count(texts: Texts, words: Words, stop_at: int, counts: Ints) -> None:
    for i in range(len(counts)):
        counts[i] = count_sentences_in(texts.data, texts.starts[i], texts.ends[i], words, stop_at)


@kernel
def _split_all(texts: Texts, words: Words, starts: Ints, ends: Ints, firsts: Ints) -> None:
    count = firsts[0] = 0
    for i in range(len(texts.starts)):
        start, end = texts.starts[i], texts.ends[i]
        count += _split(texts.data, start, end, words, end - start, starts[count:], ends[count:])
        firsts[i + 1] = count


@inlined
def count_sentences_in(data: Bytes, start: int, end: int, words: Words, stop_at: int) -> int:
    return _split(data, start, end, words, stop_at, None, None) if stop_at > 0 else 0


@helper
def _split(
    data: Bytes, start: int, end: int, words: Words, stop_at: int, starts: Ints | None, ends: Ints | None
) -> int:
    """Counts sentences up to `stop_at`, and notes where they lie if there are arrays for it.

    Each is held back until the next is known, since it takes that one's closing quotes and brackets.
    """
    count = 0
    mark = _find_mark(data, start, end)
    word = _word_start(data, start, start, mark, end)
    held_start = start
    held_end, start, mark, word = _next_piece(data, start, end, mark, word, words)
    while count < stop_at:
        is_last = start < 0
        next_start = next_end = start
        if not is_last:
            next_end, following, mark, word = _next_piece(data, start, end, mark, word, words)
            closers_end, next_start = _leading_closers(data, start, next_end)
            held_end, start = closers_end if closers_end > start else held_end, following
        if held_start < held_end:
            if starts is not None and ends is not None:
                starts[count], ends[count] = held_start, held_end
            count += 1
        if is_last:
            break
        held_start, held_end = next_start, next_end
    return count


@helper
def _next_piece(
    data: Bytes, start: int, end: int, mark: int, word: int, words: Words
) -> tuple[int, int, int, int]:
    """Where this piece ends, where the next begins (or -1), and the mark and word to go on from."""
    while mark < end:
        next_mark = _find_mark(data, mark + 1, end)
        next_word = _word_start(data, word, mark, next_mark, end)
        # Of several marks in one word, only the last is judged.
        if mark <= next_word:
            following = skip(data, mark + 1, end, PUNKT_SPACE)
            is_spaced = following > mark + 1
            context_end = (
                skip_others(data, following, end, PUNKT_SPACE) if is_spaced else char_at(data, following)[1]
            )
            if holds_sentence_end(data, word, context_end, words):
                return mark + 1, following, next_mark, next_word
        mark, word = next_mark, next_word
    return skip_back(data, start, end, SPACE), -1, end, end


@helper
def _find_mark(data: Bytes, start: int, end: int) -> int:
    """The next . ? or ! before punctuation, or before white space and more text. Otherwise `end`."""
    for block in range(start, end, BLOCK):
        marks = equal(data, block, DOT) | equal(data, block, _QUESTION) | equal(data, block, _EXCLAMATION)
        while marks:
            after = block + lowest_bit(marks) + 1
            if after >= end:
                return end
            if after < skip(data, after, end, PUNKT_SPACE) < end or among(char_at(data, after)[0], ENDS_WORD):
                return int(after - 1)
            marks &= marks - 1
    return end


@inlined
def _word_start(data: Bytes, last_word: int, last_mark: int, mark: int, end: int) -> int:
    """Where the word before a mark begins. Like NLTK, this overlooks a space at the very start."""
    if mark == end:
        return end
    for at in range(mark - 1, last_mark, -1):
        if among(data[at], _ASCII_SPACES):
            return at + 1
    return last_word


@helper
def _leading_closers(data: Bytes, start: int, end: int) -> tuple[int, int]:
    """The end of the closing marks with which a piece begins, and the start of its rest."""
    at = start
    while at < end and among(char_at(data, at)[0], _CLOSERS):
        at = char_at(data, at)[1]
    rest = skip(data, at, end, PUNKT_SPACE)
    is_before_dash = at + 1 < end and data[at] == HYPHEN and data[at + 1] == HYPHEN
    return (at, rest) if at > start and (rest > at or at == end or is_before_dash) else (start, start)
