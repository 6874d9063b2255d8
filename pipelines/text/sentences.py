"""Splits text into the sentences that NLTK's Punkt finds.

1. A search, a block of bytes at a time, finds each candidate: a `.`, `?` or `!` that is followed by
   punctuation, or by white space and more text.
2. `punkt.py` decides from the words around a candidate whether it ends a sentence. That cuts the text into
   pieces.
3. Closing quotes and brackets at the start of a piece move to the piece before it, so that `He left."`
   stays whole. The pieces that are then not empty are the sentences.

Most callers only need to know that a text has enough sentences, so the splitting can stop at a count.
"""

from typing import NamedTuple

from .kernel import Bytes, Ints, Words, helper, inlined, kernel
from .punkt import DOT, ENDS_WORD, HYPHEN, holds_sentence_end, punkt_words
from .simd import BLOCK, equal, lowest_bit
from .texts import Texts, among, char_set, ints
from .unicode import PUNKT_SPACE, SPACE, char_at, skip, skip_back, skip_others

_QUESTION, _EXCLAMATION = b"?!"
_CLOSERS = char_set(")]}\"'‘’“”«»")
_ASCII_SPACES = char_set(" \t\n\r\v\f")
_NO_NEXT_PIECE = -1


class Sentences(NamedTuple):
    """The sentences of all the texts of a batch."""

    sentences: Texts
    # Where each text's sentences begin among them, and where the last text's end.
    offsets: Ints


class _Candidate(NamedTuple):
    """A mark that may end a sentence. Both fields are the end of the text if there is no such mark."""

    mark: int
    word_start: int


class _Piece(NamedTuple):
    """Where a piece ends, and where the search for the next one goes on."""

    end: int
    next_start: int
    next_candidate: _Candidate


def count_sentences(texts: Texts, stop_at: int) -> Ints:
    """Return the number of sentences in each text, but no more than `stop_at`."""
    counts = ints(texts.size)
    _count_each(texts, punkt_words(), stop_at, counts)
    return counts


def split_sentences(texts: Texts) -> Sentences:
    """Return the sentences of all the texts, as ranges of the same buffer."""
    starts = ints(texts.bytes)
    ends = ints(texts.bytes)
    offsets = ints(texts.size + 1)
    _split_each(texts, punkt_words(), starts, ends, offsets)
    count = offsets[-1]
    return Sentences(Texts(texts.data, starts[:count], ends[:count]), offsets)


@kernel
def _count_each(texts: Texts, words: Words, stop_at: int, counts: Ints) -> None:
    for i in range(len(counts)):
        counts[i] = count_sentences_in(texts.data, texts.starts[i], texts.ends[i], words, stop_at)


@kernel
def _split_each(texts: Texts, words: Words, starts: Ints, ends: Ints, offsets: Ints) -> None:
    count = 0
    offsets[0] = 0
    for i in range(len(texts.starts)):
        start = texts.starts[i]
        end = texts.ends[i]
        most_sentences = end - start
        count += _split(texts.data, start, end, words, most_sentences, starts[count:], ends[count:])
        offsets[i + 1] = count


@inlined
def count_sentences_in(data: Bytes, start: int, end: int, words: Words, stop_at: int) -> int:
    """Count the sentences of data[start:end], up to `stop_at`. `words` comes from `punkt_words`."""
    if stop_at <= 0:
        return 0
    return _split(data, start, end, words, stop_at, None, None)


@helper
def _split(
    data: Bytes, start: int, end: int, words: Words, stop_at: int, starts: Ints | None, ends: Ints | None
) -> int:
    """Count the sentences up to `stop_at`, and note where they lie if there are arrays for that."""
    first_mark = _find_mark(data, start, end)
    first_candidate = _Candidate(first_mark, _word_start(data, _Candidate(start, start), first_mark, end))
    piece = _next_piece(data, start, end, first_candidate, words)
    sentence_start = start
    count = 0
    while count < stop_at:
        # A sentence is complete only once the next piece is known, since it takes that one's closers.
        sentence_end = piece.end
        next_start = piece.next_start
        is_last = next_start == _NO_NEXT_PIECE
        if not is_last:
            piece = _next_piece(data, next_start, end, piece.next_candidate, words)
            closers_end, rest_start = _leading_closers(data, next_start, piece.end)
            if closers_end > next_start:
                sentence_end = closers_end
                next_start = rest_start

        if sentence_start < sentence_end:
            if starts is not None and ends is not None:
                starts[count] = sentence_start
                ends[count] = sentence_end
            count += 1
        if is_last:
            break
        sentence_start = next_start
    return count


@helper
def _next_piece(data: Bytes, start: int, end: int, candidate: _Candidate, words: Words) -> _Piece:
    """Return the piece that begins at `start`. `candidate` is the first one that has not been decided."""
    while candidate.mark < end:
        after_mark = candidate.mark + 1
        next_mark = _find_mark(data, after_mark, end)
        next_candidate = _Candidate(next_mark, _word_start(data, candidate, next_mark, end))
        # Of several marks in one word, only the last can end a sentence.
        if candidate.mark <= next_candidate.word_start:
            next_start = skip(data, after_mark, end, PUNKT_SPACE)
            # The context takes in the word after a space, or else one character of punctuation.
            if next_start > after_mark:
                context_end = skip_others(data, next_start, end, PUNKT_SPACE)
            else:
                context_end = char_at(data, next_start)[1]
            if holds_sentence_end(data, candidate.word_start, context_end, words):
                return _Piece(after_mark, next_start, next_candidate)
        candidate = next_candidate
    return _Piece(skip_back(data, start, end, SPACE), _NO_NEXT_PIECE, candidate)


@helper
def _find_mark(data: Bytes, start: int, end: int) -> int:
    """Return the position of the next mark that may end a sentence, or `end`."""
    for block in range(start, end, BLOCK):
        marks = equal(data, block, DOT) | equal(data, block, _QUESTION) | equal(data, block, _EXCLAMATION)
        while marks:
            mark: int = block + lowest_bit(marks)
            after = mark + 1
            if after >= end:
                return end
            is_before_more_text = after < skip(data, after, end, PUNKT_SPACE) < end
            if is_before_more_text or among(char_at(data, after)[0], ENDS_WORD):
                return mark
            marks &= marks - 1
    return end


@inlined
def _word_start(data: Bytes, previous: _Candidate, mark: int, end: int) -> int:
    """Return where the word before a mark begins. Like NLTK, this overlooks a space at the very start."""
    if mark == end:
        return end
    for at in range(mark - 1, previous.mark, -1):
        if among(data[at], _ASCII_SPACES):
            return at + 1
    return previous.word_start


@helper
def _leading_closers(data: Bytes, start: int, end: int) -> tuple[int, int]:
    """Return the end of the closing quotes and brackets that begin a piece, and the start of its rest.

    They count only before white space, a dash or the end of the piece. Otherwise both results are `start`.
    """
    closers_end = start
    while closers_end < end:
        code, after = char_at(data, closers_end)
        if not among(code, _CLOSERS):
            break
        closers_end = after
    if closers_end == start:
        return start, start

    rest_start = skip(data, closers_end, end, PUNKT_SPACE)
    is_before_dash = closers_end + 1 < end and data[closers_end] == HYPHEN and data[closers_end + 1] == HYPHEN
    if rest_start > closers_end or closers_end == end or is_before_dash:
        return closers_end, rest_start
    return start, start
