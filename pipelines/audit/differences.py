"""Compares two texts for the report: how alike they are, and where they first differ.

The work is bounded, whereas `difflib` may take cubic time on repetitive text.
"""

import dataclasses
import re
from collections.abc import Iterator, Sequence

# Only the beginning of a longer text is compared.
MAX_COMPARED_CHARS = 200_000
# A shingle is a run of consecutive words.
SHINGLE_WORDS = 5
# A difference ends where the texts have so many words in common again, which are looked for this far ahead.
_MATCHING_WORDS = 3
_SEARCHED_WORDS = 2000
_SHOWN_CHARS = 600
# Of a long passage, so much is shown at either end.
_CONTEXT_CHARS = 70
# Thai, Lao, Burmese, Khmer, Japanese and Chinese have no spaces, so each character counts as a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")
_WORD_AS_WRITTEN = re.compile(rf"(?:[{_UNSPACED}]|[^\s{_UNSPACED}]+)\s*")


@dataclasses.dataclass
class Passage:
    text: str
    # Whether the other text has something else, or nothing, in its place.
    differs: bool


def similarity(one: str, other: str) -> float:
    """Return the share of their shingles that both texts have (Jaccard), apart from case and punctuation."""
    ours, theirs = (
        set(_shingles(_WORD.findall(text[:MAX_COMPARED_CHARS].casefold()))) for text in (one, other)
    )
    return len(ours & theirs) / len(ours | theirs)


def aligned_excerpts(one: str, other: str) -> tuple[list[Passage], list[Passage]]:
    """Return an excerpt of each text. They show the same first few differences, with some context."""
    ours, theirs = (_words_as_written(text) for text in (one, other))
    our_passages: list[Passage] = []
    their_passages: list[Passage] = []
    room = _SHOWN_CHARS
    while ours.bare or theirs.bare:
        if room <= 0:
            rest = Passage("…", differs=False)
            return [*our_passages, rest], [*their_passages, rest]
        shared = _shared_start(ours.bare, theirs.bare)
        our_count, their_count = (shared, shared) if shared else _next_match(ours.bare, theirs.bare)
        our_text = _without_middle(ours.take(our_count))
        their_text = _without_middle(theirs.take(their_count))
        for passages, text in ((our_passages, our_text), (their_passages, their_text)):
            if text:
                passages.append(Passage(text, differs=not shared))
        room -= max(len(our_text), len(their_text))
    return our_passages, their_passages


@dataclasses.dataclass
class _Words:
    """What is left of a text: each word with the white space after it, and without."""

    written: list[str]
    bare: list[str]

    def take(self, count: int) -> str:
        text = "".join(self.written[:count])
        del self.written[:count], self.bare[:count]
        return text


def _words_as_written(text: str) -> _Words:
    written = _WORD_AS_WRITTEN.findall(text[:MAX_COMPARED_CHARS])
    return _Words(written, [word.rstrip() for word in written])


def _shared_start(ours: list[str], theirs: list[str]) -> int:
    differing = (number for number, pair in enumerate(zip(ours, theirs, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(ours), len(theirs)))


def _next_match(ours: list[str], theirs: list[str]) -> tuple[int, int]:
    """Return the fewest words to skip in each text so that they agree again, if only by both ending."""
    their_starts: dict[tuple[str, ...], int] = {}
    for start in range(min(len(theirs), _SEARCHED_WORDS)):
        their_starts.setdefault(tuple(theirs[start : start + _MATCHING_WORDS]), start)
    matches = [(len(ours), len(theirs))]
    for start in range(min(len(ours), _SEARCHED_WORDS)):
        their_start = their_starts.get(tuple(ours[start : start + _MATCHING_WORDS]))
        if their_start is not None:
            matches.append((start, their_start))
    return min(matches, key=sum)


def _shingles(words: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Yield the shingles. A text with too few words for one is a shingle itself."""
    for start in range(max(1, len(words) - SHINGLE_WORDS + 1)):
        yield tuple(words[start : start + SHINGLE_WORDS])


def _without_middle(text: str) -> str:
    if len(text) <= 3 * _CONTEXT_CHARS:
        return text
    return f"{text[:_CONTEXT_CHARS]} […] {text[-_CONTEXT_CHARS:]}"
