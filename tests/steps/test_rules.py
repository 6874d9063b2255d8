"""Each kernel against its plain twin, on arbitrary Unicode and on the cases that text has made hard."""

import random
import unicodedata
from collections import Counter

import mmh3
import numpy as np
import plain
import pytest
from hypothesis import given
from hypothesis import strategies as st

from c4forge.pipelines import load_recipe
from c4forge.pipelines.dedup.keys import TEXT_KEY, make_rows
from c4forge.pipelines.dedup.repeats import cut_runs, hash_runs
from c4forge.pipelines.dedup.winners import merge_losers, split_keys
from c4forge.pipelines.fates import Fate, Verdict
from c4forge.pipelines.rules.bad_words import find_bad_words
from c4forge.pipelines.rules.language import judge_english, language_names, language_probabilities
from c4forge.pipelines.rules.language_profiles import load_profiles
from c4forge.pipelines.rules.lines import clean_pages
from c4forge.pipelines.rules.phrases import lower_case
from c4forge.pipelines.rules.sentences import count_sentences, split_sentences
from c4forge.pipelines.rules.tidy import tidy_pages
from c4forge.pipelines.rules.urls import normalize_urls
from c4forge.pipelines.text.murmur import hash_texts
from c4forge.pipelines.text.texts import Texts, as_array
from c4forge.pipelines.text.unicode import ASSIGNED, has

# The rules follow Unicode 14. The running Python, as the oracle, differs on what was added or changed since.
CHANGED = {0x10FC, 0xA7F2, 0xA7F3, 0xA7F4, 0xAB69, 0x1171E}


def is_as_in_unicode_14(char):
    is_new = unicodedata.category(char) != "Cn" and not has(ord(char), ASSIGNED)
    return not is_new and ord(char) not in CHANGED


ANY = st.characters(codec="utf-8").filter(is_as_in_unicode_14)
SPACES = [*" \t\n\r\x0b\x0c\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2003\u2028\u2029\u202f\u3000\u200b", "\r\n"]
CASES = [*"İıΣσςẞKȺǅ\u0307\u0345'", "ΑΣ", "ΑΣ.", "Σ'α"]
SENTENCES = [
    *(". ", ". ", ".", "?", "! ", "...", ". . .", "--", "-", ",", ", ", *"\"'()[]{}:;*@&#`‘’“”«»_"),
    *("Mr.", "dr.", "U.S.", "e.g.", "co-inc.", "J.", "b.", "é.", "3.", "-1,5.", "٣.", "##number##", "Jan."),
    *(
        "The",
        "the",
        "However",
        "He",
        "Smith",
        "Stewart",
        "Walter",
        "international",
        "Zzyzx",
        "zzyzx",
        "I",
        "a",
    ),
]
LINES = [
    *("[1]", "[]", "[٣4]", "[²]", "[edit]", "[citation needed]", "[", "]", "[Edit]", "...", ".", '"', "{"),
    *(
        "Lorem Ipsum",
        "JavaScript",
        "javascrİpt",
        "use cooKies",
        "privacy policy",
        "x" * 40,
        "WARC",
        "Content-",
    ),
    *[" It works well in the end.", ".\n", "\nThe dog ran all the way home.\n"] * 4,
]


def texts_of(*pieces, size=40):
    piece = st.one_of(*map(st.sampled_from, pieces), st.just(" "), ANY)
    return st.lists(st.lists(piece, max_size=size).map("".join), max_size=4)


RECIPES = st.sampled_from(
    [
        load_recipe("c4", min_sentences=2, max_word_chars=45, max_page_chars=150),
        load_recipe("tfds-en", min_sentences=1, max_word_chars=45),
        load_recipe(
            "c4", min_sentences=1, min_words_per_line=1, end_marks=[], citations=["Σ", "[e"], span_sentences=2
        ),
        load_recipe(
            "tfds-en", min_sentences=2, end_marks=["σ", "d."], numbered_citations=False, code_marks=["İ"]
        ),
    ]
)
BROKEN = [
    b"\xff",
    b"\xc3",
    b"\x80",
    b"\xe2\x80",
    b"\xed\xa0\x80",
    b"\xc0\xaf",
    b"\xe0\x9f\xbf",
    b"\xf4\x90\x80\x80",
]
BROKEN += [b"\xf0\x8f\xbf\xbf", b"\xf0\x9f\x98", "\ufffd".encode()]


@given(
    texts_of(SPACES, LINES),
    st.lists(st.tuples(st.sampled_from(BROKEN), st.integers(0, 200)), max_size=2),
    RECIPES,
)
def test_tidy(texts, faults, recipe):
    bodies = [text.encode() for text in texts]
    for i, (fault, at) in enumerate(faults[: len(bodies)]):
        bodies[i] = bodies[i][:at] + fault + bodies[i][at:]
    batch = Texts.packed(as_array(b"".join(bodies)), np.cumsum([0, *map(len, bodies)]))
    tidied, fates, bad = tidy_pages(batch, recipe)
    expected = [plain.tidy(body, recipe) for body in bodies]
    assert [bytes(view).decode() for view in tidied.views()] == expected
    limit = recipe.max_page_chars
    assert list(fates) == [
        Fate.TOO_LONG if len(t) > limit else Fate.KEPT if t else Fate.EMPTY for t in expected
    ]
    assert bad == sum(
        len(body.decode(errors="replace")) - len(body.decode(errors="ignore")) for body in bodies
    )


@given(texts_of(LINES, LINES, SPACES, CASES), RECIPES)
def test_lines(texts, recipe):
    cleaned = clean_pages(Texts.of(texts), recipe)
    for i, page in enumerate(texts):
        fate, text, verdicts = plain.clean(page, recipe)
        assert (cleaned.fates[i], cleaned.texts.strings()[i]) == (fate, text)
        assert list(cleaned.line_counts[i]) == [verdicts.count(verdict) for verdict in Verdict]


@given(texts_of(SENTENCES, SENTENCES, SPACES, CASES), st.integers(1, 9))
def test_sentence_counts(texts, stop_at):
    expected = [min(stop_at, len(plain.punkt().tokenize(text))) for text in texts]
    assert list(count_sentences(Texts.of(texts), stop_at)) == expected


@given(
    texts_of(
        ["ass", "ASS", "g-spot", "two girls", "one cup", "🖕", "s&m", "xx", "_", "-", "é", "²"], CASES, size=5
    )
)
def test_bad_words(texts):
    for recipe in (load_recipe(), load_recipe(bad_words=["Σ", "ς", "-x", "i"]), load_recipe(bad_words=[])):
        found = find_bad_words(Texts.of(texts), recipe)
        assert list(found >= 0) == [plain.has_bad_word(text, recipe) for text in texts]
        for text, word in zip(texts, found, strict=True):
            assert word < 0 or plain.has_bad_word(text, load_recipe(bad_words=[recipe.bad_word_list()[word]]))


@given(
    texts_of(["the weather is fine today ", "und ", "der Hund ", "le chat ", "12"], size=6), st.floats(0.1, 1)
)
def test_english(texts, sureness):
    recipe = load_recipe(min_english_probability=round(sureness, 2) - 0.001)
    assert list(judge_english(Texts.of(texts), recipe)[0]) == [
        plain.is_english(text, recipe) for text in texts
    ]


RUNS = [
    "It rains. ",
    "IT  RAINS. ",
    "We stay in.\xa0",
    "ΟΔΟΣ! ",
    "οδος! ",
    'Go home." ',
    "Dr. Who? ",
    "x.\n",
    "x.\n ",
]


@given(texts_of(*[RUNS] * 8, CASES, size=20), RECIPES)
def test_repeats(texts, recipe):
    texts = [
        "\n".join(line.rstrip() for line in text.split("\n") if line.strip())
        for text in texts
        if text.strip()
    ]
    hashes, pages, positions = hash_runs(Texts.of(texts), recipe)
    keys = make_rows(TEXT_KEY, len(hashes), hash=hashes, page=pages, position=positions)
    _, losers, _ = split_keys(keys, np.zeros(len(keys), np.int64))
    cuts = losers["page"].astype(np.int64), losers["position"].astype(np.int64)
    rest, sentences, _ = cut_runs(Texts.of(texts), *cuts, recipe)
    seen = set()
    expected = [plain.cut_repeats(text, seen, recipe) for text in texts]
    assert rest.strings() == [text for text, _ in expected]
    assert list(sentences >= recipe.min_sentences) == [count >= recipe.min_sentences for _, count in expected]


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 5), st.integers(0, 3)), min_size=1, max_size=40))
def test_each_loser_names_the_final_winner_and_the_full_count(rows):
    files, names, ranks = np.array(sorted(rows, key=lambda row: row[0])).T
    pages = np.arange(len(rows))
    keys = make_rows(TEXT_KEY, len(rows), hash=names[:, None], rank=ranks[:, None], page=pages, count=1)
    within = {file: split_keys(keys[files == file], files[files == file]) for file in sorted(set(files))}
    sent = np.concatenate([winners for winners, _, _ in within.values()])
    _, across, across_files = split_keys(sent, files[sent["page"]])
    found = [
        (loser["page"], loser["winner_file"], loser["winner_page"], loser["count"])
        for file, (_, losers, _) in within.items()
        for loser in merge_losers(losers, across[across_files == file])
    ]
    best = [min(pages[names == name], key=lambda page: ranks[page]) for name in names]
    assert [loser[:3] for loser in found] == [(p, files[best[p]], best[p]) for p in pages if best[p] != p]
    counts = {winner: count for _, _, winner, count in sorted(found, key=lambda loser: loser[3])}
    assert counts == {winner: count for winner, count in Counter(best).items() if count > 1}


@pytest.mark.parametrize(
    "url",
    [
        "https://www.example.org/a//",
        "http://example.org/?q=1&ref=2",
        "http://example.org/go?to=https://www.example.com/?utm_source=x?feed",
        "HTTP://WWW.EXAMPLE.ORG/?feedback",
        "/",
    ],
)
def test_urls(url):
    assert normalize_urls([url, url], load_recipe()) == [plain.normalize(url)] * 2


@given(texts_of(CASES, CASES, ["A" * 40, "Straße "]))
def test_lower_case(texts):
    assert lower_case(Texts.of(texts)).strings() == [text.lower() for text in texts]


def test_lower_case_of_every_character():
    chars = filter(is_as_in_unicode_14, map(chr, [*range(0xD800), *range(0xE000, 0x110000)]))
    texts = [f"{char}Σ a{char}Σ aΣ{char}" for char in chars]
    assert lower_case(Texts.of(texts)).strings() == [text.lower() for text in texts]


def assert_spans_are_punkts(texts):
    batch = Texts.of(texts)
    sentences, firsts = split_sentences(batch)
    for i, text in enumerate(texts):
        found = zip(
            *(ends[firsts[i] : firsts[i + 1]] - batch.starts[i] for ends in sentences[1:]), strict=True
        )
        spans = plain.punkt().span_tokenize(text)
        assert list(found) == [
            (len(text[:start].encode()), len(text[:end].encode())) for start, end in spans
        ], text


@given(texts_of(SENTENCES, SENTENCES, SPACES, CASES))
def test_sentence_spans(texts):
    assert_spans_are_punkts(texts)


def test_sentence_spans_with_every_kind_of_word():
    rng, model = random.Random(0), plain.punkt()._params
    words = [
        sorted(model.abbrev_types),
        sorted(model.sent_starters),
        sorted(model.ortho_context),
        sorted(f"{a}. {b}".replace("##number##", "12") for a, b in model.collocations),
        SENTENCES,
        SENTENCES,
        SPACES,
    ]

    def word():
        chosen = rng.choice(rng.choice(words))
        return rng.choice([chosen, chosen.title()]) + rng.choice(["", "", " ", ". ", "."])

    assert_spans_are_punkts(["".join(word() for _ in range(rng.randrange(12))) for _ in range(20_000)])


def assert_probabilities_are_langdetects(texts):
    for text, found in zip(texts, language_probabilities(Texts.of(texts)), strict=True):
        expected = [plain.probabilities(text).get(name, 0) for name in language_names()[:-1]]
        assert np.abs(found - expected).max() <= 1e-12, text[:200]


LANGUAGES = [
    *(
        "the weather ",
        "NASA ",
        "McDonald ",
        "über ",
        "собака ",
        "漢字",
        "ひらカタ",
        "한글",
        "ی",
        "ș",
        "ế",
        "𝐀𝐁",
        "_^`",
    ),
    *(
        "a\u0300",
        "Ơ\u0323\u0301",
        "\u0301",
        "http://",
        "https://",
        "http:/",
        "s",
        "a.b/c?d",
        "@",
        "x@y",
        ".",
        "-",
        "  ",
    ),
]


@given(texts_of(LANGUAGES, LANGUAGES, size=15))
def test_language_probabilities(texts):
    assert_probabilities_are_langdetects(texts)


def test_language_probabilities_at_langdetects_limits():
    tail = " und der Hund"
    texts = ["1" * n + "a\u0301" + tail for n in (9990, 9998, 9999, 10_000)]
    texts += [f"http://{'ab' * 1036}{'cdefghi'[:n]}https://the.end{tail}" for n in range(7)]
    texts += [f"{'name' * 17}@{'host' * n}.{'de' * m}@x.y{tail}" for n in (0, 63, 64, 130) for m in (0, 130)]
    assert_probabilities_are_langdetects(texts)


def test_the_random_stream_outlasts_the_longest_detection():
    # The worst length is a power of two: every word with its top bit set is rejected.
    assert (load_profiles().random_words < 2**31).sum() > 7 * 1001 + 4 * 4


@given(st.lists(st.text(max_size=70), max_size=4))
def test_hashes_are_murmur3(strings):
    expected = [list(mmh3.mmh3_x64_128_utupledigest(string.encode())) for string in strings]
    assert hash_texts(Texts.of(strings)).tolist() == expected
