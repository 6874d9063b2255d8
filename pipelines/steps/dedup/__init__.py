"""Cuts the lines, paragraphs or spans of sentences, that occur more than once in the input."""

from collections.abc import Sequence
from typing import Literal, Self

from ...text.sentences import count_sentences
from ...text.texts import Texts
from ..clean_lines import CleanLines, inherited_min_sentences
from ..core import Batch, Count, Duplicates, Keys, Reason, Step, UpTo100
from ..dedup_steps import DedupStep
from ..strip_lines import StripLines
from .paragraphs import Paragraphs, cut_paragraphs, split_paragraphs
from .units import Units, cut_spans, hash_spans, split_units


class Dedup(DedupStep):
    """Cut each line, paragraph or span of consecutive sentences that is not the first occurrence of its text.

    Text is compared in lower case, and sentences and paragraphs with their white space collapsed. Pages are
    ordered by the MD5 of their URL. A line that loses nothing stays as it is, and a blank line is never a
    repeat. A page with no text left is dropped.

    A paragraph is a run of lines between blank lines, and it is cut together with the gap on one side of it.
    In a page with no blank line between two lines of text, as from a WET file or after `clean_lines`, each
    line is a paragraph.
    """

    unit: Literal["sentences", "lines", "paragraphs"] = "sentences"
    """What is compared and cut."""
    span_sentences: UpTo100 = 3
    """How many consecutive sentences make a span. A span may cross lines."""
    min_sentences: Count | None = None
    """A page that has fewer sentences left is dropped. By default, those of `clean_lines`, or 0."""
    keep_spacing: bool | None = None
    """Whether a line that loses some sentences keeps its indentation and the white space between the others.
    If not, they are joined with one space, as in C4. By default it does, unless `strip_lines` or
    `clean_lines` came before."""

    main_setting = "unit"
    rewrites_text = True
    reasons = (Reason("too_short_after_dedup", "too few sentences after dedup"),)

    def keys(self, pages: Batch) -> Keys:
        split = self._split(pages.text)
        return hash_spans(split.units, split.page_bounds, self._span_units, self.unit != "lines")

    def apply(self, pages: Batch, duplicates: Duplicates) -> Batch:
        split = self._split(pages.text)
        if isinstance(split, Paragraphs):
            rest = cut_paragraphs(split, duplicates.rows, duplicates.positions)
        else:
            rest = cut_spans(
                split, self._span_units, duplicates.rows, duplicates.positions, bool(self.keep_spacing)
            )
        pages.record_cut_duplicates(duplicates, "repeat")
        pages.count("cut_as_repeats", self.unit, rest.units_cut)

        needed = self.min_sentences or 0
        # After cutting lines TFDS counts again on the whole page, where a sentence may cross lines.
        sentences = rest.units_left if self.unit == "sentences" else count_sentences(rest.texts, needed)
        is_short = (rest.units_left == 0) | (sentences < needed)
        return pages.with_text(rest.texts, changed=rest.units_cut > 0).drop(is_short, "too_short_after_dedup")

    def _split(self, texts: Texts) -> Units | Paragraphs:
        if self.unit == "paragraphs":
            return split_paragraphs(texts)
        return split_units(texts, into_sentences=self.unit == "sentences")

    @property
    def _span_units(self) -> int:
        return self.span_sentences if self.unit == "sentences" else 1

    def in_context(self, earlier: Sequence[Step], later: Sequence[Step]) -> Self:
        is_stripped = any(isinstance(step, StripLines | CleanLines) for step in earlier)
        return self.replace(
            min_sentences=inherited_min_sentences(self.min_sentences, earlier),
            keep_spacing=not is_stripped if self.keep_spacing is None else self.keep_spacing,
        )

    def key_bytes_per_input_byte(self, earlier: Sequence[Step]) -> float:
        # Text that was not cleaned has many more lines.
        return 0.15 if any(isinstance(step, CleanLines) for step in earlier) else 1.5

    def quote(self, text: str, positions: Sequence[int]) -> list[str]:
        units = self._split(Texts.of([text])).units.strings()
        return [" ".join(units[first : first + self._span_units]) for first in positions]
