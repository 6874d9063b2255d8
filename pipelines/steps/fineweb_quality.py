"""The rules that FineWeb adds to those of Gopher and C4.

A kernel measures the lines of each page, and the rules then compare whole arrays of measures.
"""

from typing import NamedTuple

import numpy as np

from ..text.kernel import Bytes, Ints, Mask, inlined, kernel
from ..text.languages import Language
from ..text.lines import count_words
from ..text.repeats import Items, measure_repeats
from ..text.simd import count_between, find
from ..text.texts import LF, Texts, ints
from ..text.tokens import find_tokens
from ..text.tokens.characters import TERMINAL_MARK, is_a
from ..text.unicode import SPACE, char_before, count_chars, skip
from .core import Batch, Count, Number, PageStep, Reason, Share


class FinewebQuality(PageStep):
    """Drop a page that breaks one of FineWeb's own quality rules (Penedo et al., 2024).

    The rules are tried in the order of the settings, and the first that a page breaks is recorded with
    the drop. A page that is exactly at a threshold is kept, and a blank one is dropped (`no_text`).

    Only a line feed ends a line. Blank lines are left out, and the others are not stripped.
    """

    min_punctuated_line_share: Share = 0.12
    """A page is dropped if a smaller share of its lines end in `.`, `?`, `!` or the like in another script
    (`too_few_punctuated_lines`)."""
    max_short_line_share: Share = 0.67
    """A page is dropped if a greater share of its lines are short (`too_many_short_lines`)."""
    short_line_chars: Count = 30
    """A line is short if it has no more characters than this."""
    max_duplicate_line_char_share: Share = 0.01
    """A page is dropped if lines that occurred earlier in it hold a greater share of its characters
    (`duplicate_line_chars`). Line feeds do not count."""
    max_line_feeds_per_word: Number = 0.3
    """A page with more line feeds per token is dropped (`like_a_list`). A token is a word or a mark."""

    made_for_english = True
    reasons = (
        Reason("poor_lines", "poor lines (FineWeb)", detail="First rule broken", counted_in="fineweb"),
    )

    def apply(self, pages: Batch) -> Batch:
        measures = _Measures(*(ints(len(pages)) for _ in _Measures._fields))
        _measure_each(pages.text, self.short_line_chars, Items.with_room_for(pages.text), measures)
        # A blank page gives 0 / 0 for every share, and the first rule drops it.
        with np.errstate(divide="ignore", invalid="ignore"):
            rules = {
                "no_text": measures.lines == 0,
                "too_few_punctuated_lines": measures.punctuated / measures.lines
                < self.min_punctuated_line_share,
                "too_many_short_lines": measures.short / measures.lines > self.max_short_line_share,
                "duplicate_line_chars": measures.duplicate_chars / measures.chars
                > self.max_duplicate_line_char_share,
                "like_a_list": self._are_like_lists(pages.text, measures.line_feeds),
            }
        first_broken = np.select(list(rules.values()), list(rules), default="")
        return pages.drop(first_broken != "", "poor_lines", detail=first_broken)

    def _are_like_lists(self, texts: Texts, line_feeds: Ints) -> Mask:
        # Each run between white space has a token, so a text with enough runs need not be split.
        enough_words = np.fmin(line_feeds / self.max_line_feeds_per_word + 1, texts.lengths).astype(np.int64)
        words = ints(texts.size)
        _count_words_of_each(texts, enough_words, words)
        is_in_doubt = line_feeds / words > self.max_line_feeds_per_word
        tokens = find_tokens(texts.take(is_in_doubt))
        words[is_in_doubt] = tokens.stops - tokens.firsts
        return line_feeds / words > self.max_line_feeds_per_word

    def advice_for_language(self, language: Language) -> str:
        if language.has_spaces:
            return ""
        return "Its rules need spaces between words. Leave it out, with --set fineweb_quality=false."


class _Measures(NamedTuple):
    """Each array has one number for each text."""

    # The lines that are not blank, and those of them that end in a mark or are short.
    lines: Ints
    punctuated: Ints
    short: Ints
    line_feeds: Ints
    # The characters besides line feeds, and those of them in lines that occurred before.
    chars: Ints
    duplicate_chars: Ints


@kernel
def _measure_each(texts: Texts, short_line_chars: int, lines: Items, measures: _Measures) -> None:
    data = texts.data
    for text in range(len(texts.starts)):
        start = texts.starts[text]
        end = texts.ends[text]
        count = _list_lines(data, start, end, lines)
        punctuated = short = 0
        for line in range(count):
            punctuated += is_a(char_before(data, lines.ends[line])[0], TERMINAL_MARK)
            short += count_chars(data, lines.starts[line], lines.ends[line]) <= short_line_chars
        line_feeds = count_between(data, start, end, LF, LF)

        measures.lines[text] = count
        measures.punctuated[text] = punctuated
        measures.short[text] = short
        measures.line_feeds[text] = line_feeds
        measures.chars[text] = count_chars(data, start, end) - line_feeds
        measures.duplicate_chars[text] = measure_repeats(data, lines, count).chars


@inlined
def _list_lines(data: Bytes, at: int, end: int, lines: Items) -> int:
    """Make an item of each line that is not blank, and return their number."""
    count = 0
    while at < end:
        line_end = find(data, at, end, LF)
        if skip(data, at, line_end, SPACE) < line_end:
            lines.starts[count] = at
            lines.ends[count] = line_end
            count += 1
        at = line_end + 1
    return count


@kernel
def _count_words_of_each(texts: Texts, stop_at: Ints, counts: Ints) -> None:
    for text in range(len(counts)):
        counts[text] = count_words(texts.data, texts.starts[text], texts.ends[text], stop_at[text])
