"""mC4's test of whether a page holds prose, which works in any language."""

from ..text.kernel import Ints, kernel
from ..text.simd import find
from ..text.texts import LF, Texts, ints
from ..text.unicode import count_chars
from .core import Batch, PageStep, Positive, Reason


class MinLongLines(PageStep):
    """Drop a page that has too few long lines."""

    lines: Positive = 3
    """A page with fewer long lines is dropped."""
    long_line_chars: Positive = 200
    """A line with at least so many characters is long."""

    main_setting = "lines"
    reasons = (Reason("too_few_long_lines", "too few long lines"),)

    def apply(self, pages: Batch) -> Batch:
        counts = ints(len(pages))
        _count_long_lines(pages.text, self.long_line_chars, self.lines, counts)
        return pages.drop(counts < self.lines, "too_few_long_lines")


@kernel
def _count_long_lines(pages: Texts, min_chars: int, stop_at: int, counts: Ints) -> None:
    """Count each page's long lines, up to `stop_at`."""
    for page in range(len(counts)):
        counts[page] = 0
        start = pages.starts[page]
        while start < pages.ends[page] and counts[page] < stop_at:
            end = find(pages.data, start, pages.ends[page], LF)
            # A line has no more characters than bytes, so most need not be counted.
            if end - start >= min_chars and count_chars(pages.data, start, end) >= min_chars:
                counts[page] += 1
            start = end + 1
