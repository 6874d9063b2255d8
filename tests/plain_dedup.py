"""Cutting repeated substrings and paragraphs in plain Python, as oracles.

Each function takes texts that are already in the order of their ranks. It returns what is left of each,
or None for a page that is dropped.
"""

import itertools
import re

import plain

BASE = 0x9E3779B97F4A7C15


def is_too_short(text, min_sentences):
    return not text.strip() or len(plain.punkt().tokenize(text)) < (min_sentences or 0)


def cut_paragraphs(texts, min_sentences=0):
    seen = set()
    rests = [_without_seen_paragraphs(text, seen) for text in texts]
    return [None if is_too_short(rest, min_sentences) else rest for rest in rests]


def _without_seen_paragraphs(text, seen):
    line = r"[^\n]*\S[^\n]*"
    has_blank_lines = any(not one.strip() for one in text.strip().split("\n"))
    pattern = rf"{line}(?:\n{line})*" if has_blank_lines else line
    spans = [(found.start(), found.end() - found[0].endswith("\r")) for found in re.finditer(pattern, text)]
    kept = []
    for number, (start, end) in enumerate(spans):
        form = " ".join(text[start:end].lower().split())
        if form not in seen:
            kept.append(number)
        seen.add(form)
    if not kept:
        return ""
    with_gaps = [text[spans[number][0] : spans[number + 1][0]] for number in kept[:-1]]
    return text[: spans[0][0]] + "".join(with_gaps) + text[slice(*spans[kept[-1]])] + text[spans[-1][1] :]


def cut_substrings(texts, always_cut_bytes=500, min_repeat_bytes=None, min_sentences=0):
    width = min_repeat_bytes or always_cut_bytes // 2
    group = min(always_cut_bytes - width + 1, width)
    originals = {}
    rests = []
    for number, text in enumerate(texts):
        page = text.encode()
        is_repeated = [False] * len(page)
        for start in chosen_windows(page, width, group):
            original_page, original_start = originals.setdefault(page[start : start + width], (number, start))
            first = max(start, original_start + width) if original_page == number else start
            is_repeated[first : start + width] = [True] * (start + width - first)
        runs = [found.span() for found in re.finditer(b"\1{%d,}" % width, bytes(is_repeated))]
        rest = _without(text, [_whole_words(text, start, end, min(40, width // 4)) for start, end in runs])
        rests.append(None if runs and is_too_short(rest, min_sentences) else rest)
    return rests


def chosen_windows(page, width, group):
    """Return the starts of the windows that winnowing chooses, and of those that end a page or a line."""
    shift = pow(BASE, width, 2**64)
    prefix_sums = [0, *itertools.accumulate(page, lambda total, byte: (total * BASE + byte) % 2**64)]
    hashes = [
        (after - before * shift) * BASE % 2**64
        for before, after in zip(prefix_sums, prefix_sums[width:], strict=False)
    ]
    starts = set()
    chosen = -1
    for first in range(len(hashes) - group + 1):
        lowest = min(hashes[first : first + group])
        if chosen < first or hashes[chosen] > lowest:
            chosen = max(start for start in range(first, first + group) if hashes[start] == lowest)
            starts.add(chosen)
    for found in [re.fullmatch(b"(?s).*", page), *re.finditer(b"[^\n]+", page)]:
        start = found.end() - len(found[0].decode().lstrip().encode())
        end = found.start() + len(found[0].decode().rstrip().encode())
        if end - start >= width:
            starts |= {start, end - width}
    return sorted(starts)


def _whole_words(text, start, end, reach):
    """Return a range of bytes as one of characters, moved inwards to words if they are within reach."""
    offsets = [0, *itertools.accumulate(len(char.encode()) for char in text)]
    inside = [index for index, offset in enumerate(offsets) if start <= offset <= end]
    first, last = inside[0], inside[-1]
    words = [found.span() for found in re.finditer(r"\S+", text)]
    near_starts = [at for at, _ in words if first <= at and offsets[at + 1] <= offsets[first] + reach]
    near_ends = [at for _, at in words if at <= last and offsets[at - 1] >= offsets[last] - reach]
    return min(near_starts, default=first), max(near_ends, default=last)


def _without(text, cuts):
    """Put a mark in the place of each cut, and then one gap in the place of the marks and their gaps."""
    for start, end in reversed(cuts):
        text = text[:start] + ("\1" if "\n" in text[start:end] else "\0") + text[end:]

    def one_gap(seam):
        if seam.start() == 0 or seam.end() == len(text):
            return ""
        gaps = ["\n" if "\1" in seam[0] else " ", *re.findall(r"\s+", seam[0])]
        return sorted(gaps, key=lambda gap: gap.count("\n"))[-1]

    return re.sub(r"\s*[\0\1][\s\0\1]*", one_gap, text)


def apply_in_rank_order(pages, cut, **settings):
    """Apply one of the functions above to the pages of `plain`, in place."""
    ranked = sorted(pages, key=lambda page: plain.md5(page.url))
    for page, rest in zip(ranked, cut([page.text for page in ranked], **settings), strict=True):
        if rest is None:
            page.drop_reason = "too_short_after_dedup"
        else:
            page.text = rest
