"""Cuts long repeats wherever they begin, after Lee et al. (2022)."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from msgspec import Meta

from ...errors import UsageError
from ...text.sentences import count_sentences
from ...text.texts import Texts
from ..clean_lines import inherited_min_sentences
from ..core import Batch, Count, Duplicates, Keys, Reason, Step
from ..core.keys import key_type
from ..dedup_steps import DedupStep
from .passages import UNCUT, Span, cut_passages, find_passages, moved_inwards
from .windows import Sizes, choose_windows

# A generous figure for how far a gzipped crawl inflates.
_TEXT_BYTES_PER_INPUT_BYTE = 3


class RepeatedSubstrings(DedupStep):
    """Cut long passages that occurred before, byte for byte, in the same page or in an earlier one.

    Pages are ordered by the MD5 of their URL. If 500 bytes (`always_cut_bytes`) of a page occurred before,
    and the two places do not overlap, then the later one does not stay whole. Text is cut only where it lies
    within 250 bytes (`min_repeat_bytes`) that occurred before, so a first occurrence stays whole unless part
    of it repeats something still earlier. Both rules concern the step's input: joining the text on the two
    sides of a cut can make a new repeat.

    A copied passage goes as one cut. Up to about 250 bytes may remain at each of its ends, but none where
    both copies end with a page or with a line of 250 bytes or more. A cut begins and ends at a word, or at a
    character where no word is near, but not within an e-mail or IP address that is shorter than half of
    `min_repeat_bytes`. One gap of white space takes the place of the cut and of the white space around it.
    A page with no text left is dropped.
    """

    always_cut_bytes: Annotated[int, Meta(ge=32, le=100_000)] = 500
    """No repeat of this length stays whole."""
    min_repeat_bytes: Annotated[int, Meta(ge=16, le=50_000)] | None = None
    """A shorter repeat is never cut. By default it is half of `always_cut_bytes`, and it may be up to three
    quarters."""
    min_sentences: Count | None = None
    """A page that has fewer sentences left after a cut is dropped. By default, those of `clean_lines`,
    or 0."""

    rewrites_text = True
    reasons = (Reason("too_short_after_dedup", "too little left after cutting repeats"),)

    def keys(self, pages: Batch) -> Keys:
        windows = choose_windows(pages.text, self._sizes)
        return Keys(windows.hashes, windows.rows, windows.positions)

    def apply(self, pages: Batch, duplicates: Duplicates) -> Batch:
        passages = find_passages(pages.text, self._sizes, duplicates.rows, duplicates.positions)
        rest = cut_passages(pages.text, passages, self._sizes.window_bytes)
        is_cut = passages.of_duplicates != UNCUT
        pages.record_cut_duplicates(Duplicates(duplicates.rows[is_cut], duplicates.found[is_cut]), "repeat")
        pages.count("cut_as_repeats", "bytes", rest.bytes_cut)

        is_changed = rest.bytes_cut > 0
        needed = self.min_sentences or 0
        changed_texts = rest.texts.take(is_changed)
        is_short = np.zeros(len(pages), np.bool_)
        is_short[is_changed] = (changed_texts.lengths == 0) | (
            count_sentences(changed_texts, needed) < needed
        )
        return pages.with_text(rest.texts, changed=is_changed).drop(is_short, "too_short_after_dedup")

    @property
    def _sizes(self) -> Sizes:
        window_bytes = self.min_repeat_bytes or self.always_cut_bytes // 2
        windows_in_repeat = self.always_cut_bytes - window_bytes + 1
        # With a group no longer than a window, the chosen windows touch, and a passage leaves no crumbs.
        return Sizes(window_bytes, group_windows=min(windows_in_repeat, window_bytes))

    def in_context(self, earlier: Sequence[Step], later: Sequence[Step]) -> Self:
        # The closer the two lengths are, the more keys it takes: one for every byte if they are equal.
        longest = self.always_cut_bytes * 3 // 4
        if self._sizes.window_bytes > longest:
            raise UsageError(
                f"{self.name}.min_repeat_bytes is {self.min_repeat_bytes}, which is more than three quarters "
                f"of always_cut_bytes. Lower it to {longest}, or raise always_cut_bytes."
            )
        return self.replace(min_sentences=inherited_min_sentences(self.min_sentences, earlier))

    def key_bytes_per_input_byte(self, earlier: Sequence[Step]) -> float:
        # Winnowing gives two keys for each group, and the ends of lines at most two for each window.
        keys_per_text_byte = 2 / self._sizes.group_windows + 2 / self._sizes.window_bytes
        return _TEXT_BYTES_PER_INPUT_BYTE * keys_per_text_byte * key_type(1).itemsize

    def cut_reach(self) -> int:
        return self._sizes.window_bytes

    def quote(self, text: str, positions: Sequence[int]) -> list[str]:
        page = text.encode()
        rows = np.zeros(len(positions), np.int64)
        passages = find_passages(Texts.of_bytes([page]), self._sizes, rows, np.array(positions, np.int64))
        quotes = {UNCUT: ""}
        spans = map(Span, passages.starts.tolist(), passages.ends.tolist(), strict=True)
        for number, passage in enumerate(spans):
            cut = moved_inwards(page, passage, self._sizes.window_bytes)
            quotes[number] = page[cut.start : cut.end].decode()
        return [quotes[number] for number in passages.of_duplicates.tolist()]
