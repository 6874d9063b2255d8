"""Shingles and MinHash against their plain twins, and on pairs of known similarity."""

import hashlib
import random
import re
import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_rules import CASES, SPACES, texts_of

from c4forge.pipelines.dedup.minhash import band_hashes
from c4forge.pipelines.text.shingles import hash_shingles
from c4forge.pipelines.text.texts import Texts

IDEOGRAPH = "[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"
MARKS = "".join(char for char in map(chr, range(0xE00)) if unicodedata.ucd_3_2_0.category(char)[0] == "M")
WORD = re.compile(f"{IDEOGRAPH}|(?:(?!{IDEOGRAPH})[^\\W_]|[{MARKS}])+")
PIECES = [*"aZ09_'`{/:中文𠀀のกั่é", "किताब", "eightish", "ninetieth", "x" * 29, " the cat ", "sat. "]
BASE, WRAP = 0x9E3779B97F4A7C15, 2**64


def plain_runs(text, length, keep_short=False):
    words = WORD.findall(text.lower())
    if keep_short and words:
        length = min(length, len(words))
    return [tuple(words[at : at + length]) for at in range(len(words) - length + 1)]


def plain_mix(value):
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % WRAP
    value = (value ^ value >> 27) * 0x94D049BB133111EB % WRAP
    return value ^ value >> 31


def plain_hash(run):
    total = 0
    for word in map(str.encode, run):
        state = BASE
        for at in range(0, len(word), 8):
            state = plain_mix(state ^ int.from_bytes(word[at : at + 8].rjust(8, b"\0"), "little"))
        total = (total * BASE + state) % WRAP
    return plain_mix(total)


def plain_bands(text, length, bands, band_size):
    if not (shingles := set(map(plain_hash, plain_runs(text, length, keep_short=True)))):
        return
    for band in range(bands):
        one, other = plain_mix(2 * band + 1), plain_mix(2 * band + 2)
        for order in range(band * band_size, (band + 1) * band_size):
            factor = plain_mix(order + 1) | 1
            least = min((shingle * factor + (shingle >> 32)) % 2**32 for shingle in shingles)
            one, other = plain_mix(one ^ least), plain_mix((other + least) % WRAP)
        yield [one, other], band


def shingles_of(texts, *settings):
    hashes, offsets = hash_shingles(Texts.of(texts), *settings)
    return [part.tolist() for part in np.split(hashes, offsets[1:])[:-1]]


def check_bands(texts, *settings):
    hashes, owners, bands = band_hashes(Texts.of(texts), *settings)
    assert hashes.shape == (len(owners), 2)
    assert list(zip(owners.tolist(), hashes.tolist(), bands.tolist(), strict=True)) == [
        (owner, *key) for owner, text in enumerate(texts) for key in plain_bands(text, *settings)
    ]


@settings(max_examples=settings.default.max_examples // 2)
@given(texts_of(PIECES, PIECES, SPACES, CASES), st.integers(1, 6), st.booleans())
def test_shingles_match_their_twin(texts, length, keep_short):
    expected = [list(map(plain_hash, plain_runs(text, length, keep_short))) for text in texts]
    assert shingles_of(texts, length, keep_short) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("It’s  a _well-known_\nFACT!", "it s a well known fact"),
        ("我爱 iPhone，你呢", "我 爱 iphone 你 呢"),
        ("東京で食べました。", "東 京 で 食 べました"),
        ("किताब पढ़ो।", "किताब पढ़ो"),
        ("กินข้าว", "ก นข าว"),
    ],
)
def test_what_a_word_is(text, words):
    assert shingles_of([text], 1) == [[plain_hash([word]) for word in words.split()]]


@pytest.mark.parametrize(
    ("piece", "count"), [("a ", 9996), ("a", 0), ("?!", 0), ("中a", 19996), ("Ⱥ", 0), ("İ.", 9996)]
)
def test_the_densest_and_emptiest_texts_fit(piece, count):
    assert list(map(len, shingles_of([(piece * 10_000).strip()] * 2, 5))) == [count] * 2


@settings(max_examples=settings.default.max_examples // 5)
@given(texts_of(PIECES, SPACES), st.integers(1, 6), st.integers(1, 4), st.integers(1, 4))
def test_bands_match_their_twin(texts, length, bands, band_size):
    check_bands(texts, length, bands, band_size)


def test_bands_of_long_short_and_wordless_texts():
    long = [" ".join(map(str, range(words + 4))) for words in (63, 64, 65, 2048, 2049, 5000)]
    check_bands([*long, "", "two words", "?!"], 5, 3, 4)


def test_keys_are_the_same_on_every_machine():
    hashes, _, _ = band_hashes(Texts.of(["The quick brown fox jumps over 13 lazy 狗."]), 5, 14, 8)
    assert hashlib.sha256(hashes.astype("<u8").tobytes()).hexdigest()[:16] == "f1253bce661065cf"


def test_unlike_short_texts_share_no_key():
    # Among so many, about ten pairs would be alike in 32 bits.
    hashes, _, _ = band_hashes(Texts.of(map(str, range(300_000))), 5, 2, 8)
    assert np.diff(np.sort(hashes, axis=None)).all()
    assert np.unpackbits(hashes[:20_000].view(np.uint8), axis=1).mean(axis=0) == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("similarity", "least", "most"), [(0.85, 0.95, 1), (0.7, 0.52, 0.61), (0.4, 0, 0.02)]
)
def test_planted_pairs_are_caught_as_theory_says(similarity, least, most):
    generator, vocabulary, texts = random.Random(7), [f"w{number}" for number in range(5000)], []
    for _ in range(2000):
        words = generator.choices(vocabulary, k=generator.randrange(100, 200))
        # Changing a stretch of k words takes k + 4 shingles from each side.
        changed = round((len(words) - 4) * (1 - similarity) / (1 + similarity)) - 4
        at = generator.randrange(4, len(words) - changed - 4)
        copy = [*words[:at], *generator.choices(vocabulary, k=changed), *words[at + changed :]]
        one, other = (set(zip(*(side[i:] for i in range(5)), strict=False)) for side in (words, copy))
        assert len(one & other) / len(one | other) == pytest.approx(similarity, abs=0.03)
        texts += " ".join(words), " ".join(copy)
    keys = band_hashes(Texts.of(texts), 5, 14, 8)[0].reshape(2000, 2, 14, 2)
    assert least <= (keys[:, 0] == keys[:, 1]).all(axis=2).any(axis=1).mean() < most
