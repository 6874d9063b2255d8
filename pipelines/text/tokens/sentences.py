"""Counts sentences as datatrove does with spaCy's sentencizer.

A token such as `.` or `?` ends a sentence, and the next token that is not punctuation begins a new one. That
may be a token of white space, even at the end of the text. Every text has a sentence, even an empty one.
"""

from ..kernel import Bytes, Ints, inlined, kernel
from ..texts import Texts, ints
from ..unicode import char_at
from .characters import PUNCTUATION, SENTENCE_END, are_all, is_a
from .special_cases import TokenList, has_space_token
from .splitting import Tokens, find_tokens, tokens_of


def count_spacy_sentences(texts: Texts) -> Ints:
    """Return the number of sentences in each text."""
    counts = ints(texts.size)
    _count_each(texts, find_tokens(texts), counts)
    return counts


@kernel
def _count_each(texts: Texts, tokens: Tokens, counts: Ints) -> None:
    for text in range(len(counts)):
        counts[text] = _count_sentences(texts.data, tokens_of(tokens, text), texts.ends[text])


@inlined
def _count_sentences(data: Bytes, tokens: TokenList, text_end: int) -> int:
    count = 1
    has_ended = False
    for token in range(len(tokens.starts)):
        start = tokens.starts[token]
        end = tokens.ends[token]
        code, after = char_at(data, start)
        if after == end and is_a(code, SENTENCE_END):
            has_ended = True
        elif has_ended and not are_all(data, start, end, PUNCTUATION):
            count += 1
            has_ended = False

        next_start = tokens.starts[token + 1] if token + 1 < len(tokens.starts) else text_end
        if has_ended and has_space_token(data, end, next_start):
            count += 1
            has_ended = False
    return count
