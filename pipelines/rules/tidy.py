"""Step 1's text: valid UTF-8, stripped lines, no empty ones, and a bounded length."""

import re

import numpy as np

from ..fates import Fate
from ..recipe import Recipe
from ..text.kernel import Ints
from ..text.texts import Texts


def tidy_pages(bodies: Texts, recipe: Recipe) -> tuple[Texts, Ints, int]:
    """The texts, their fates, and how many bad byte sequences were replaced."""
    texts, fates, bad_bytes = [], [], 0
    for view, body in zip(bodies.views(), bodies.strings(), strict=True):
        bad_bytes += body.count("\ufffd") - bytes(view).count("\ufffd".encode())
        pieces = (piece.strip() for piece in re.split("[\r\n]", body))
        text = "\n".join(piece for piece in pieces if piece and not piece.startswith(recipe.header_prefixes))
        texts.append(text)
        fates.append(
            Fate.TOO_LONG if len(text) > recipe.max_page_chars else Fate.KEPT if text else Fate.EMPTY
        )
    return Texts.of(texts), np.array(fates, np.int64), bad_bytes
