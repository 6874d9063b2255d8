"""The kernel that splits a batch of texts. It drafts each text's tokens, and then mends the special cases."""

from typing import NamedTuple

import numpy as np

from ..chars import DOT
from ..fingerprints import extend_key, fingerprint
from ..kernel import Bytes, Ints, Mask, helper, inlined, kernel
from ..simd import append, between, first
from ..texts import Texts, among, char_set, ints
from ..unicode import SPACE, byte_at, char_at, skip, skip_others
from .chunks import add_special_case, split_chunk
from .special_cases import TokenList, is_beaten, match_length
from .table import TokenTable, may_have, special_token_ends, token_table

_CAPITAL_A, _CAPITAL_Z, _SMALL_A, _SMALL_Z, _ZERO, _NINE = b"AZaz09"
_FIRST_VISIBLE, _LAST_VISIBLE = b"!~"
_USUAL_SPACES = char_set(" \n")
# These are suffixes after any word, and so is a dot unless it follows a capital.
_USUAL_SUFFIXES = char_set(",:;!?)")


class Tokens(NamedTuple):
    """The tokens of some texts. Their positions are those in the texts' buffer."""

    all: TokenList
    # For each text: the number of its first token, and that of the token after its last.
    firsts: Ints
    stops: Ints

    def take(self, chosen: Ints | Mask) -> Tokens:
        return Tokens(self.all, self.firsts[chosen], self.stops[chosen])


def find_tokens(texts: Texts) -> Tokens:
    """Split each text into tokens."""
    tokens = Tokens(_room_for(texts.bytes), firsts=ints(texts.size), stops=ints(texts.size))
    draft = _room_for(int(texts.lengths.max(initial=0)))
    _split_texts(texts, token_table(), draft, tokens)
    return tokens


@inlined
def tokens_of(tokens: Tokens, text: int) -> TokenList:
    """Return the tokens of one text."""
    own = slice(tokens.firsts[text], tokens.stops[text])
    return TokenList(tokens.all.starts[own], tokens.all.ends[own], tokens.all.fingerprints[own])


def _room_for(count: int) -> TokenList:
    return TokenList(starts=ints(count), ends=ints(count), fingerprints=ints(count))


@kernel
def _split_texts(texts: Texts, table: TokenTable, draft: TokenList, tokens: Tokens) -> None:
    count = 0
    for text in range(len(texts.starts)):
        drafted = _split_chunks(texts.data, texts.starts[text], texts.ends[text], table, draft)
        tokens.firsts[text] = count
        count = _append_mended(texts.data, draft, drafted, table, tokens.all, count)
        tokens.stops[text] = count


@inlined
def _split_chunks(data: Bytes, at: int, end: int, table: TokenTable, tokens: TokenList) -> int:
    """Fill in the tokens of each chunk of data[at:end], and return their number."""
    count = 0
    while at < end:
        # Nine chunks in ten are a plain word or number, perhaps with one mark after it. Those need no rules.
        word_end = _plain_word_end(data, at, end)
        key = fingerprint(data, at, word_end)
        if at < word_end < end - 1 and not may_have(table.hints, key):
            if among(byte_at(data, word_end), _USUAL_SPACES):
                count = _add(tokens, count, at, word_end, key)
                at = word_end + 1
                continue
            mark_end = word_end + 1
            is_word_and_mark = _is_usual_suffix(data, word_end) and among(
                byte_at(data, mark_end), _USUAL_SPACES
            )
            if is_word_and_mark and not may_have(table.hints, fingerprint(data, at, mark_end)):
                count = _add(tokens, count, at, word_end, key)
                count = _add(tokens, count, word_end, mark_end, fingerprint(data, word_end, mark_end))
                at = mark_end + 1
                continue

        chunk_end = _chunk_end(data, word_end, end)
        if char_at(data, at)[1] == chunk_end:
            # No rule can split one character, such as a dash or a bullet.
            count = _add(tokens, count, at, chunk_end, fingerprint(data, at, chunk_end))
        elif at < chunk_end:
            new_count = split_chunk(data, at, chunk_end, table.entries, tokens.ends, count)
            _complete(data, at, tokens, count, new_count)
            count = new_count
        at = skip(data, chunk_end, end, SPACE)
    return count


@inlined
def _plain_word_end(data: Bytes, at: int, end: int) -> int:
    """Return the end of the run of ASCII letters, or of digits, that begins here. This looks at one block."""
    letters = between(data, at, _SMALL_A, _SMALL_Z) | between(data, at, _CAPITAL_A, _CAPITAL_Z)
    digits = between(data, at, _ZERO, _NINE)
    return max(first(~letters, at, end), first(~digits, at, end))


@inlined
def _chunk_end(data: Bytes, at: int, end: int) -> int:
    """Return the position of the next white space. A block of visible ASCII needs no decoding."""
    visible_end = first(~between(data, at, _FIRST_VISIBLE, _LAST_VISIBLE), at, end)
    return skip_others(data, visible_end, end, SPACE)


@inlined
def _is_usual_suffix(data: Bytes, at: int) -> bool:
    mark = byte_at(data, at)
    is_after_capital = _CAPITAL_A <= byte_at(data, at - 1) <= _CAPITAL_Z
    return among(mark, _USUAL_SUFFIXES) | ((mark == DOT) & (not is_after_capital))


@inlined
def _append_mended(
    data: Bytes, draft: TokenList, drafted: int, table: TokenTable, out: TokenList, count: int
) -> int:
    """Copy the draft, with each special case in place of its pattern. Return the new count of `out`."""
    copied = 0
    for token in range(drafted - 1):
        # The pieces of a special case touch. `&` spares a branch that the CPU could not foresee.
        pair = extend_key(draft.fingerprints[token], draft.fingerprints[token + 1])
        if not (draft.ends[token] == draft.starts[token + 1]) & may_have(table.hints, pair):
            continue
        length = match_length(data, draft, drafted, token, table.entries)
        start = draft.starts[token]
        special = length and special_token_ends(table.entries, data, start, draft.ends[token + length - 1])
        if special and not is_beaten(data, draft, drafted, token, length, table.entries):
            first_piece = _append_tokens(out, count, draft, copied, token)
            count = add_special_case(out.ends, first_piece, start, special)
            _complete(data, start, out, first_piece, count)
            copied = token + length
    return _append_tokens(out, count, draft, copied, drafted)


@inlined
def _add(tokens: TokenList, count: int, start: int, end: int, key: int) -> int:
    """Add a token with this fingerprint, and return the new count."""
    # An unsigned index spares the test for a negative one.
    token = np.uint64(count)
    tokens.starts[token] = start
    tokens.ends[token] = end
    tokens.fingerprints[token] = key
    return count + 1


@inlined
def _append_tokens(out: TokenList, count: int, source: TokenList, first_token: int, stop: int) -> int:
    """Append some tokens of another list, and return the new count."""
    append(out.starts, count, source.starts, first_token, stop)
    append(out.ends, count, source.ends, first_token, stop)
    return append(out.fingerprints, count, source.fingerprints, first_token, stop)


@helper
def _complete(data: Bytes, start: int, tokens: TokenList, first_token: int, stop: int) -> None:
    """Fill in the rest of some tokens that have only their ends, and that follow one another from `start`."""
    for token in range(first_token, stop):
        end = tokens.ends[token]
        _add(tokens, token, start, end, fingerprint(data, start, end))
        start = end
