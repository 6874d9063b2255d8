"""Checks that texts are UTF-8, and repairs those that are not."""

from typing import NamedTuple

import numpy as np

from .kernel import Bytes, Mask, helper, inlined, kernel
from .simd import BLOCK, between, equal
from .texts import Texts

_REPLACEMENT = "\ufffd"


class Repaired(NamedTuple):
    texts: Texts
    # How many bad byte sequences became U+FFFD.
    replacements: int


def repair_utf8(texts: Texts, skipped: Mask) -> Repaired:
    """Replace the bad byte sequences in each text that is not skipped."""
    is_valid = skipped.copy()
    _validate(texts, is_valid)
    if is_valid.all():
        return Repaired(texts, 0)
    parts: list[bytes | memoryview] = list(texts.views())
    replacements = 0
    for number in np.flatnonzero(~is_valid).tolist():
        original = bytes(parts[number])
        repaired = original.decode(errors="replace")
        replacements += repaired.count(_REPLACEMENT) - original.count(_REPLACEMENT.encode())
        parts[number] = repaired.encode()
    return Repaired(Texts.of_bytes(parts), replacements)


@kernel
def _validate(texts: Texts, is_valid: Mask) -> None:
    for text in range(len(is_valid)):
        if not is_valid[text]:
            is_valid[text] = _is_utf8(texts.data, texts.starts[text], texts.ends[text])


@helper
def _is_utf8(data: Bytes, start: int, end: int) -> bool:
    """Bytes must continue a character exactly where a lead byte calls for it. Each mask is one block."""
    called_for = 0
    for at in range(start, end, BLOCK):
        inside = (1 << min(BLOCK, end - at)) - 1
        if not called_for and not between(data, at, 0x80, 0xFF):
            continue
        called_for |= (between(data, at, 0xC0, 0xFF) & inside) << 1
        called_for |= (between(data, at, 0xE0, 0xFF) & inside) << 2
        called_for |= (between(data, at, 0xF0, 0xFF) & inside) << 3
        wrong = (called_for ^ (between(data, at, 0x80, 0xBF) & inside)) & ((1 << BLOCK) - 1)
        if wrong or _forbidden_leads(data, at) & inside:
            return False
        called_for >>= BLOCK
    return not called_for


@inlined
def _forbidden_leads(data: Bytes, at: int) -> int:
    """Those of overlong forms, of surrogates and of code points past U+10FFFF."""
    below_90, below_a0 = between(data, at + 1, 0, 0x8F), between(data, at + 1, 0, 0x9F)
    overlong = (
        between(data, at, 0xC0, 0xC1) | equal(data, at, 0xE0) & below_a0 | equal(data, at, 0xF0) & below_90
    )
    too_high = between(data, at, 0xF5, 0xFF) | equal(data, at, 0xF4) & ~below_90
    return overlong | too_high | equal(data, at, 0xED) & ~below_a0
