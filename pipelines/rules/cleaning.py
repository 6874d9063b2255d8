"""Step 3 as a whole: the long lines that a page needs, and then the line rules, if the recipe has them."""

import numpy as np

from ..fates import Fate, Verdict
from ..recipe import Recipe
from ..text.kernel import Ints, kernel
from ..text.simd import find
from ..text.texts import LF, Texts, ints
from ..text.unicode import count_chars
from .lines import Cleaned, clean_pages


def clean(pages: Texts, recipe: Recipe) -> Cleaned:
    is_short = np.zeros(pages.size, np.bool_)
    if recipe.min_long_lines:
        counts = ints(pages.size)
        _count_long_lines(pages, recipe.long_line_chars, recipe.min_long_lines, counts)
        is_short = counts < recipe.min_long_lines
        pages = Texts(pages.data, pages.starts, np.where(is_short, pages.starts, pages.ends))
    if recipe.clean_lines:
        cleaned = clean_pages(pages, recipe)
    else:
        cleaned = Cleaned(
            pages, np.zeros(pages.size, np.int64), np.zeros((pages.size, len(Verdict)), np.int64)
        )
    cleaned.fates[is_short] = Fate.TOO_FEW_LONG_LINES
    return cleaned


@kernel
def _count_long_lines(pages: Texts, min_chars: int, stop_at: int, counts: Ints) -> None:
    for page in range(len(counts)):
        line, counts[page] = pages.starts[page], 0
        while line < pages.ends[page] and counts[page] < stop_at:
            end = find(pages.data, line, pages.ends[page], LF)
            counts[page] += end - line >= min_chars and count_chars(pages.data, line, end) >= min_chars
            line = end + 1
