"""Operations on Python strings by the shipped Unicode table, where `str` would ask the running Python."""

import itertools
import unicodedata

from .kernel import Bytes, kernel, signed
from .texts import as_array
from .unicode import ASSIGNED, UPPER, append_lower, has, room_for_lower_case


def lower(text: str) -> str:
    """Return the text in lower case, exactly as the kernels lower a page."""
    if text.isascii():
        return text.lower()
    data = as_array(text.encode(errors="replace"))
    out = room_for_lower_case(len(data))
    size = _lower(out, data)
    return out[:size].tobytes().decode()


def is_upper(char: str) -> bool:
    return has(ord(char), UPPER)


def compose(text: str) -> str:
    """Return the text in NFC.

    Unicode never changes how an assigned character is normalised, so it is enough to pass over newer ones.
    """
    if unicodedata.is_normalized("NFC", text):
        return text
    newer = {char for char in set(text) if not has(ord(char), ASSIGNED)}
    if not newer:
        return unicodedata.normalize("NFC", text)
    pieces = []
    for is_newer, chars in itertools.groupby(text, key=lambda char: char in newer):
        piece = "".join(chars)
        pieces.append(piece if is_newer else unicodedata.normalize("NFC", piece))
    return "".join(pieces)


@kernel
def _lower(out: Bytes, data: Bytes) -> int:
    return append_lower(out, signed(0), data, signed(0), len(data))
