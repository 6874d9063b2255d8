"""The four kinds of deduplication in plain Python, with a frozen corpus that ranks before all other pages.

A page is a dictionary with a `url` and a `text`.
"""

import collections
import random

import plain
import plain_dedup

from c4forge.pipelines import Page, load_recipe


def deduplicate(step, pages, frozen=()):
    """Return the pages that remain in their order, each with its new text and any count."""
    ranked = sorted(pages, key=lambda page: rank_of(step, page))
    outcomes = ORACLES[step.name](step, [*frozen, *ranked])[len(frozen) :]
    changes = {id(page): outcome for page, outcome in zip(ranked, outcomes, strict=True)}
    return [page | changes[id(page)] for page in pages if changes[id(page)] is not None]


def rank_of(step, page):
    value = page.get(getattr(step, "keep", None))
    by_value = (1, 0) if value is None else (0, value if step.keep_lowest else -value)
    return by_value, plain.md5(page["url"])


def exact_duplicates(step, pages):
    first_with = {}
    kept_for = []
    for number, page in enumerate(pages):
        value = page[step.column]
        is_missing = step.column != "text" and value is None
        value = str(value).lower() if step.ignore_case else str(value)
        value = " ".join(value.split()) if step.ignore_spacing else value
        kept_for.append(number if is_missing else first_with.setdefault(value, number))
    return _outcomes(step, kept_for)


def near_duplicates(step, pages):
    """The bands are the step's own, which have an oracle of their own. All else is worked out here."""
    batch = load_recipe(steps="none").batch_of_pages([Page(page["url"], page["text"]) for page in pages])
    keys = step.replace(keep=None).keys(batch)
    bands = collections.defaultdict(list)
    sharers = collections.defaultdict(list)
    for number, band in zip(keys.rows.tolist(), map(tuple, keys.hashes.tolist()), strict=True):
        bands[number].append(band)
        sharers[band].append(number)

    kept_for = {}
    for number in range(len(pages)):
        if step.transitive:
            waiting = [number]
            while waiting:
                if (reached := waiting.pop()) not in kept_for:
                    kept_for[reached] = number
                    waiting += [other for band in bands[reached] for other in sharers[band]]
        else:
            better = [sharers[band][0] for band in bands[number] if sharers[band][0] != number]
            kept_for[number] = kept_for[better[0]] if better else number
    return _outcomes(step, [kept_for[number] for number in range(len(pages))])


def _outcomes(step, kept_for):
    sizes = collections.Counter(kept_for)
    return [
        ({step.count_column: sizes[number]} if step.count_column else {}) if kept == number else None
        for number, kept in enumerate(kept_for)
    ]


def dedup(step, pages):
    texts = [page["text"] for page in pages]
    if step.unit == "paragraphs":
        return _new_texts(plain_dedup.cut_paragraphs(texts))
    assert step.unit == "lines"
    seen = set()
    rests = []
    for text in texts:
        rest = []
        for line in text.split("\n"):
            if not line.strip() or line.strip().lower() not in seen:
                rest.append(line)
            seen.add(line.strip().lower())
        rests.append("\n".join(rest) if "".join(rest).strip() else None)
    return _new_texts(rests)


def repeated_substrings(step, pages):
    return _new_texts(plain_dedup.cut_substrings([page["text"] for page in pages], step.always_cut_bytes))


def _new_texts(rests):
    return [None if rest is None else {"text": rest} for rest in rests]


ORACLES = {one.__name__: one for one in (exact_duplicates, near_duplicates, dedup, repeated_substrings)}


def overlapping_pages(seed, count, host="new.example", story_lines=40):
    """Return stretches of one story, so that there are copies, chains of near-duplicates and shared lines."""
    rng = random.Random(seed)
    pages = []
    for number in range(count):
        first = rng.randrange(story_lines)
        lines = [
            f"Line {line} tells of w{line}a and w{line}b."
            for line in range(first, first + rng.choice([3, 4]))
        ]
        text = rng.choice(["\n", "\n", "\n\n"]).join(lines)
        pages.append(
            {
                # Some pages share a URL, so that their order in the input must decide.
                "url": f"https://{host}/{rng.choice([number, 0])}",
                "text": rng.choice([text, text, text, text.upper(), f" {text}\t", "..."]),
                "score": rng.choice([None, -2.5, -0.0, 0.0, 1.0, 1e9]),
                "topic": rng.choice([None, "Tides", "tides", "Bees", f"Topic {first}"]),
            }
        )
    return pages
