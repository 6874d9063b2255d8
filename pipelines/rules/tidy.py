"""Step 1's text: valid UTF-8, stripped lines, no empty ones, and a bounded length."""

import numpy as np

from ..fates import Fate
from ..recipe import Recipe
from ..text.kernel import Bytes, Ints, Mask, helper, inlined, kernel
from ..text.simd import BLOCK, append, between, equal, lowest_bit
from ..text.texts import CR, LF, Texts, as_array, ints, phrases, prefix_length
from ..text.unicode import count_chars, strip

_REPLACEMENT = "\ufffd"


def tidy_pages(bodies: Texts, recipe: Recipe) -> tuple[Texts, Ints, int]:
    """The texts, their fates, and how many bad byte sequences were replaced."""
    bodies, bad_bytes = _replace_bad_bytes(bodies)
    out, offsets, fates = np.empty(bodies.bytes + 1, np.uint8), ints(bodies.size + 1), ints(bodies.size)
    _tidy(bodies, phrases(recipe.header_prefixes), recipe.max_page_chars, out, offsets, fates)
    return Texts.packed(out, offsets), fates, bad_bytes


def _replace_bad_bytes(bodies: Texts) -> tuple[Texts, int]:
    is_valid = np.empty(bodies.size, np.bool_)
    _validate(bodies, is_valid)
    if is_valid.all():
        return bodies, 0
    parts: list[bytes | memoryview] = list(bodies.views())
    replaced = 0
    for i in np.flatnonzero(~is_valid).tolist():
        body = bytes(parts[i])
        text = body.decode(errors="replace")
        replaced += text.count(_REPLACEMENT) - body.count(_REPLACEMENT.encode())
        parts[i] = text.encode()
    return Texts.packed(as_array(b"".join(parts)), np.cumsum([0, *map(len, parts)])), replaced


@kernel
def _validate(bodies: Texts, is_valid: Mask) -> None:
    for i in range(len(is_valid)):
        is_valid[i] = _is_utf8(bodies.data, bodies.starts[i], bodies.ends[i])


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


@kernel
def _tidy(bodies: Texts, prefixes: Texts, max_chars: int, out: Bytes, offsets: Ints, fates: Ints) -> None:
    data = bodies.data
    size = offsets[0] = 0
    for page in range(len(fates)):
        piece, end = bodies.starts[page], bodies.ends[page]
        for block in range(piece, end, BLOCK):
            breaks = (equal(data, block, LF) | equal(data, block, CR)) & ((1 << min(BLOCK, end - block)) - 1)
            while breaks:
                at = block + lowest_bit(breaks)
                size = _append_piece(out, size, data, piece, at, prefixes)
                piece, breaks = at + 1, breaks & (breaks - 1)
        size = _append_piece(out, size, data, piece, end, prefixes)
        start = offsets[page]
        size = offsets[page + 1] = max(start, size - 1)
        if size - start > max_chars and count_chars(out, start, size) > max_chars:
            fates[page] = Fate.TOO_LONG.value
        else:
            fates[page] = Fate.KEPT.value if size > start else Fate.EMPTY.value


@inlined
def _append_piece(out: Bytes, size: int, data: Bytes, start: int, end: int, prefixes: Texts) -> int:
    start, end = strip(data, start, end)
    if start == end or prefix_length(data, start, end, prefixes):
        return size
    size = append(out, size, data, start, end)
    out[size] = LF
    return size + 1
