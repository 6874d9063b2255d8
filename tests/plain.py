"""The rules in plain Python, on langdetect, NLTK and warcio: the oracle for the kernels."""

import datetime
import functools
import hashlib
import re
from pathlib import Path

import langdetect
from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer
from warcio.archiveiterator import ArchiveIterator

from c4forge.pipelines.fates import Fate, Verdict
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
    """By language. Empty if the text has no features."""
    detector = detectors().create()
    detector.append(text)
    try:
        detector.get_probabilities()
    except langdetect.LangDetectException:
        return {}
    return dict(zip(detector.langlist, detector.langprob, strict=True))


def is_english(text, recipe):
    if not recipe.english_only:
        return True
    found = probabilities(text)
    return bool(found) and max(found, key=found.get) == "en" and found["en"] >= recipe.min_english_probability


def has_bad_word(text, recipe):
    words = "|".join(re.escape(word.lower()) for word in recipe.bad_word_list())
    return bool(words and re.search(rf"(?<!\w)({words})(?!\w)", text.lower()))


def tidy(body, recipe):
    pieces = [piece.strip() for piece in re.split("[\r\n]", body.decode(errors="replace"))]
    return "\n".join(piece for piece in pieces if piece and not piece.startswith(recipe.header_prefixes))


def judge_line(line, recipe):
    if any(len(word) > recipe.max_word_chars for word in line.split()):
        return Verdict.LONG_WORD, line
    citations = [r"\[\d*\]"] * recipe.numbered_citations + [re.escape(mark) for mark in recipe.citations]
    line = re.sub("|".join(citations), "", line)
    if recipe.strip_after_citations:
        line = line.strip()
    if not line.endswith(recipe.end_marks or "") or line.endswith(recipe.bad_endings):
        return Verdict.NO_END_MARK, line
    if len(line.split()) < recipe.min_words_per_line:
        return Verdict.TOO_FEW_WORDS, line
    for verdict, phrases in {
        Verdict.PLACEHOLDER: recipe.placeholder_phrases,
        Verdict.SCRIPT: recipe.script_phrases,
        Verdict.CODE: recipe.code_marks,
        Verdict.POLICY: recipe.policy_phrases,
    }.items():
        if any(phrase.lower() in line.lower() for phrase in phrases):
            return verdict, line
    return Verdict.KEPT, line


def clean(text, recipe):
    """The page's fate, its text if it is kept, and the verdict on each line."""
    judged = [judge_line(line.strip(), recipe) for line in text.splitlines()]
    verdicts = [verdict for verdict, _ in judged]
    kept = [line for verdict, line in judged if verdict == Verdict.KEPT]
    for verdict in verdicts:
        if verdict in (Verdict.PLACEHOLDER, Verdict.CODE):
            return Fate[verdict.name], "", verdicts
    if sum(len(punkt().tokenize(line)) for line in kept) < recipe.min_sentences:
        return Fate.TOO_FEW_SENTENCES, "", verdicts
    return Fate.KEPT, "\n".join(kept).strip(), verdicts


def cut_repeats(text, seen, recipe):
    """What is left, and the number of its sentences."""
    by_line = recipe.dedup == "lines"
    lines = [[line] if by_line else punkt().tokenize(line) for line in text.split("\n")]
    forms = [
        unit.strip().lower() if by_line else " ".join(unit.lower().split()) for line in lines for unit in line
    ]
    length, is_cut = 1 if by_line else recipe.span_sentences, [False] * len(forms)
    for first in range(len(forms) - length + 1):
        run = tuple(forms[first : first + length])
        if run in seen:
            is_cut[first : first + length] = [True] * length
        seen.add(run)
    flags, rest = iter(is_cut), []
    for line, units in zip(text.split("\n"), lines, strict=True):
        left = [unit for unit in units if not next(flags)]
        rest += [line] if left == units else [" ".join(left)] if left else []
    text = "\n".join(rest)
    return text, len(punkt().tokenize(text)) if by_line else is_cut.count(False)


def normalize(url):
    return re.split(r"\?utm_|\?ref|\?feed", re.sub(r"https?://(www\.)?", "", url))[0].rstrip("/")


def md5(text):
    return int.from_bytes(hashlib.md5(text.encode()).digest())


def read(path):
    with open(path, "rb") as file:
        for record in ArchiveIterator(file):
            if record.rec_type == "conversion":
                date = datetime.datetime.fromisoformat(record.rec_headers["WARC-Date"])
                yield record.rec_headers["WARC-Target-URI"], date, record.content_stream().read()


def build(paths, recipe):
    """The documents as {url: (split, timestamp, text)}."""
    captures = {}
    for url, date, body in (record for path in paths for record in read(path)):
        if 0 < len(text := tidy(body, recipe)) <= recipe.max_page_chars:
            captures.setdefault(normalize(url), []).append((date, -md5(url), url, text))

    def passes(text):
        return not has_bad_word(text, recipe) and is_english(text, recipe)

    documents, seen = {}, set()
    for date, _, url, raw in sorted(map(max, captures.values()), key=lambda capture: -capture[1]):
        fate, text, _ = clean(raw, recipe)
        if fate != Fate.KEPT or (recipe.filter_before_dedup and not passes(text)):
            continue
        if recipe.dedup != "none":
            text, sentences = cut_repeats(text, seen, recipe)
            if sentences < recipe.min_sentences:
                continue
        if is_english(text, recipe) if recipe.filter_before_dedup else passes(text):
            held_out = md5(normalize(url)) % recipe.validation_one_in == 0
            documents[url] = ("validation" if held_out else "train", date, text)
    return documents
