"""Small tests of single characters, and reads that stop at a text's ends, for kernels."""

from .kernel import Bytes, helper, inlined
from .unicode import DIGIT, WORD, byte_at, char_at, char_before, has

DOT, ELLIPSIS, HYPHEN, _UNDERSCORE = map(ord, ".…-_")


@helper
def is_letter(code: int) -> bool:
    return has(code, WORD) and not has(code, DIGIT) and code != _UNDERSCORE


@inlined
def is_ascii_letter(byte: int) -> bool:
    return 0x61 <= byte | 0x20 <= 0x7A


@inlined
def is_ascii_digit(code: int) -> bool:
    return 0x30 <= code <= 0x39


@helper
def code_at(data: Bytes, at: int, end: int) -> int:
    """The character that begins here, or 0 at the end."""
    return char_at(data, at)[0] if at < end else 0


@helper
def code_before(data: Bytes, start: int, at: int) -> int:
    """The character that ends here, or 0 at the start."""
    return char_before(data, at)[0] if at > start else 0


@helper
def ascii_word_start(data: Bytes, start: int, at: int) -> int:
    while at > start and is_ascii_letter(byte_at(data, at - 1)):
        at -= 1
    return at
