"""The rules in plain Python, on langdetect, NLTK and warcio: the oracle for the kernels."""

import dataclasses
import datetime
import functools
import hashlib
import re
from pathlib import Path
from typing import NamedTuple

import langdetect
import plain_tokens
from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer
from warcio.archiveiterator import ArchiveIterator

from c4forge.pipelines.package import asset_lines


@functools.cache
def punkt():
    params = PunktParameters()
    params.abbrev_types.update(asset_lines("punkt/abbreviations.txt"))
    params.sent_starters.update(asset_lines("punkt/sentence_starters.txt"))
    params.collocations.update(tuple(pair.split("\t")) for pair in asset_lines("punkt/collocations.tsv"))
    params.ortho_context.update(
        (word, int(flags))
        for word, flags in (row.split("\t") for row in asset_lines("punkt/orthography.tsv"))
    )
    return PunktSentenceTokenizer(params)


@functools.cache
def detectors():
    factory = langdetect.DetectorFactory()
    profiles = sorted(Path(langdetect.PROFILES_DIRECTORY).iterdir())
    factory.load_json_profile([path.read_text("utf-8") for path in profiles])
    factory.set_seed(0)
    return factory


@functools.cache
def probabilities(text):
    """Return the probability of each language, or nothing if the text has no features."""
    detector = detectors().create()
    detector.append(text)
    try:
        detector.get_probabilities()
    except langdetect.LangDetectException:
        return {}
    return dict(zip(detector.langlist, detector.langprob, strict=True))


def is_english(text, step):
    found = probabilities(text)
    return bool(found) and max(found, key=found.get) == "en" and found["en"] >= step.min_english_probability


def has_bad_word(text, step):
    words = "|".join(re.escape(word.lower()) for word in step.word_list)
    return bool(words and re.search(rf"(?<!\w)({words})(?!\w)", text.lower()))


def tidy(body, step):
    """Return the text that `strip_lines` makes of a record's bytes."""
    lines = [line.strip() for line in re.split("[\r\n]", body.decode(errors="replace"))]
    return "\n".join(line for line in lines if line and not line.startswith(step.header_prefixes))


def judge_line(line, step):
    """Return the line's drop reason, which is empty if it is kept, and the line without its citations."""
    if any(len(word) > step.max_word_chars for word in line.split()):
        return "long_word", line
    citations = [re.escape(citation) for citation in step.citations]
    if step.numbered_citations:
        citations.insert(0, r"\[\d*\]")
    with_citations = line
    line = re.sub("|".join(citations), "", line)
    if step.strip_after_citations:
        line = line.strip()
    if not line.endswith(step.end_marks or "") or line.endswith(step.bad_endings):
        return "no_end_mark", line
    if len((with_citations if step.citations_count_as_words else line).split()) < step.min_words_per_line:
        return "too_few_words", line
    for reason, phrases in {
        "placeholder": step.placeholder_phrases,
        "script": step.script_phrases,
        "code": step.code_marks,
        "policy": step.policy_phrases,
    }.items():
        if any(phrase.lower() in line.lower() for phrase in phrases):
            return reason, line
    return "", line


class Cleaned(NamedTuple):
    # Empty if the page is kept.
    reason: str
    text: str
    line_reasons: list[str]


def clean(text, step):
    """Apply the rules of `clean_lines` to one page."""
    judged = [judge_line(line.strip(), step) for line in text.splitlines()]
    line_reasons = [reason for reason, _ in judged]
    kept = [line for reason, line in judged if not reason]
    for reason in line_reasons:
        if reason in ("placeholder", "code"):
            return Cleaned(reason, "", line_reasons)
    counters = {"punkt": lambda line: len(punkt().tokenize(line)), "spacy": plain_tokens.count_sentences}
    if sum(map(counters[step.sentence_splitter], kept)) < step.min_sentences:
        return Cleaned("too_few_sentences", "", line_reasons)
    return Cleaned("", "\n".join(kept).strip(), line_reasons)


def with_own_spacing(line, sentences, cuts):
    """Return a line without the cut sentences. The others keep the white space that followed them."""
    indent = line[: len(line) - len(line.lstrip())]
    unread = line.strip()
    left = ""
    for sentence, is_cut in zip(sentences, cuts, strict=True):
        after = unread.removeprefix(sentence.strip()).lstrip()
        if not is_cut:
            left += unread.removesuffix(after)
        elif left and not left[-1].isspace():
            left += " "
        unread = after
    return indent + left.rstrip() + line[len(line.rstrip()) :]


def cut_repeats(text, seen, step):
    """Cut the spans that are in `seen`, and add the others. Return the rest and its number of sentences."""
    if step.unit == "lines":
        span_length = 1
        units_of_lines = [[line] if line.strip() else [] for line in text.split("\n")]
        forms = [unit.strip().lower() for units in units_of_lines for unit in units]
    else:
        span_length = step.span_sentences
        units_of_lines = [punkt().tokenize(line) for line in text.split("\n")]
        forms = [" ".join(unit.lower().split()) for units in units_of_lines for unit in units]

    is_cut = [False] * len(forms)
    for first in range(len(forms) - span_length + 1):
        span = tuple(forms[first : first + span_length])
        if span in seen:
            is_cut[first : first + span_length] = [True] * span_length
        seen.add(span)

    flags = iter(is_cut)
    rest = []
    for line, units in zip(text.split("\n"), units_of_lines, strict=True):
        cuts = [next(flags) for _ in units]
        left = [unit for unit, cut in zip(units, cuts, strict=True) if not cut]
        if left == units:
            rest.append(line)
        elif left:
            rest.append(with_own_spacing(line, units, cuts) if step.keep_spacing else " ".join(left))
    text = "\n".join(rest)
    if units and not left:
        text = text.removesuffix("\r")
    sentences = len(punkt().tokenize(text)) if step.unit == "lines" else is_cut.count(False)
    return text, sentences


def normalize(url):
    return re.split(r"\?utm_|\?ref|\?feed", re.sub(r"https?://(www\.)?", "", url))[0].rstrip("/")


def md5(text):
    return int.from_bytes(hashlib.md5(text.encode()).digest())


def read(path):
    """Yield the URL, the date and the bytes of each page of a WET file."""
    with open(path, "rb") as file:
        for record in ArchiveIterator(file):
            if record.rec_type == "conversion":
                date = datetime.datetime.fromisoformat(record.rec_headers["WARC-Date"])
                yield record.rec_headers["WARC-Target-URI"], date, record.content_stream().read()


@dataclasses.dataclass
class Page:
    url: str
    date: datetime.datetime
    text: str
    split: str = "train"
    # Empty for as long as the page is kept.
    drop_reason: str = ""


def read_pages(paths):
    return [
        Page(url, date, body.decode(errors="replace")) for path in paths for url, date, body in read(path)
    ]


# Each function below is one step. It gets all the pages that are left, and changes them in place.


def strip_lines(pages, step):
    for page in pages:
        page.text = tidy(page.text.encode(), step)
        if not page.text:
            page.drop_reason = "empty"
        elif len(page.text) > step.max_page_chars:
            page.drop_reason = "too_long"


def newest_capture(pages, step):
    seen = set()
    for page in sorted(pages, key=lambda page: (page.date, -md5(page.url)), reverse=True):
        if normalize(page.url) in seen:
            page.drop_reason = "older_capture"
        seen.add(normalize(page.url))


def min_long_lines(pages, step):
    for page in pages:
        long_lines = [line for line in page.text.split("\n") if len(line) >= step.long_line_chars]
        if len(long_lines) < step.lines:
            page.drop_reason = "too_few_long_lines"


def clean_lines(pages, step):
    for page in pages:
        cleaned = clean(page.text, step)
        page.text = cleaned.text
        page.drop_reason = cleaned.reason


def english_only(pages, step):
    for page in pages:
        if not is_english(page.text, step):
            page.drop_reason = step.reason


def bad_words(pages, step):
    for page in pages:
        if has_bad_word(page.text, step):
            page.drop_reason = "bad_word"


def dedup(pages, step):
    seen = set()
    for page in sorted(pages, key=lambda page: md5(page.url)):
        page.text, sentences = cut_repeats(page.text, seen, step)
        if sentences < step.min_sentences or not page.text.strip():
            page.drop_reason = "too_short_after_dedup"


def split(pages, step):
    for page in pages:
        is_held_out = md5(normalize(page.url)) % step.validation_one_in == 0
        page.split = "validation" if is_held_out else "train"


def extractor(pages, step):
    """Leave the pages as they are, since those of a WET file are text already."""


STEPS = {
    function.__name__: function
    for function in (
        *(extractor, strip_lines, newest_capture, min_long_lines),
        *(clean_lines, english_only, bad_words, dedup, split),
    )
}


def build(paths, recipe):
    """Apply the recipe's steps one by one, and return the documents as {url: (split, timestamp, text)}."""
    pages = read_pages(paths)
    for placed in recipe.placed_steps:
        STEPS[placed.step.name](pages, placed.step)
        pages = [page for page in pages if not page.drop_reason]
    return {page.url: (page.split, page.date, page.text) for page in pages}
