"""Tests of single characters, and reads that stop at the ends of a text, for kernels."""

from .kernel import Bytes, helper, inlined
from .unicode import DIGIT, WORD, byte_at, char_at, char_before, has

DOT = ord(".")
ELLIPSIS = ord("…")
HYPHEN = ord("-")
_UNDERSCORE = ord("_")
_SMALL_A, _SMALL_Z = b"az"
_ZERO, _NINE = b"09"
# An ASCII capital differs from its small letter in this bit alone.
_CASE_BIT = 0x20


@helper
def is_letter(code: int) -> bool:
    """Say whether a character is a word character, but neither a digit nor an underscore."""
    return has(code, WORD) and not has(code, DIGIT) and code != _UNDERSCORE


@inlined
def is_ascii_letter(byte: int) -> bool:
    return _SMALL_A <= (byte | _CASE_BIT) <= _SMALL_Z


@inlined
def is_ascii_digit(code: int) -> bool:
    return _ZERO <= code <= _NINE


@helper
def code_at(data: Bytes, at: int, end: int) -> int:
    """Return the character that begins at a position, or 0 at the end of the text."""
    return char_at(data, at)[0] if at < end else 0


@helper
def code_before(data: Bytes, start: int, at: int) -> int:
    """Return the character that ends at a position, or 0 at the start of the text."""
    return char_before(data, at)[0] if at > start else 0


@helper
def ascii_word_start(data: Bytes, start: int, at: int) -> int:
    """Return the start of the run of ASCII letters that ends at a position."""
    while at > start and is_ascii_letter(byte_at(data, at - 1)):
        at -= 1
    return at
