"""Shingles and MinHash against their plain twins, and on pairs of known similarity."""

import hashlib
import itertools
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plain_runs import plain_runs
from strategies import CASES, SPACES, texts_of

from c4forge.pipelines.steps.near_duplicates.minhash import band_hashes
from c4forge.pipelines.text.shingles import hash_shingles
from c4forge.pipelines.text.texts import Texts

PIECES = [*"aZ09_'`{/:中文𠀀のกั่é", "किताब", "eightish", "ninetieth", "x" * 29, " the cat ", "sat. "]
BASE = 0x9E3779B97F4A7C15
WRAP = 2**64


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
    """Yield the two words of each band's hash, with the number of the band."""
    shingles = set(map(plain_hash, plain_runs(text, length, keep_short=True)))
    if not shingles:
        return
    for band in range(bands):
        first = plain_mix(2 * band + 1)
        second = plain_mix(2 * band + 2)
        for permutation in range(band * band_size, (band + 1) * band_size):
            factor = plain_mix(permutation + 1) | 1
            lowest = min((shingle * factor + (shingle >> 32)) % 2**32 for shingle in shingles)
            first = plain_mix(first ^ lowest)
            second = plain_mix((second + lowest) % WRAP)
        yield [first, second], band


def shingles_of(texts, length, keep_short=False):
    hashes, offsets = hash_shingles(Texts.of(texts), length, keep_short)
    return [hashes[start:end].tolist() for start, end in itertools.pairwise(offsets)]


def check_bands(texts, *settings):
    bands = band_hashes(Texts.of(texts), *settings)
    assert bands.hashes.shape == (len(bands.texts), 2)
    found = list(zip(bands.texts.tolist(), bands.hashes.tolist(), bands.positions.tolist(), strict=True))
    expected = [(number, *band) for number, text in enumerate(texts) for band in plain_bands(text, *settings)]
    assert found == expected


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
    hashes = band_hashes(Texts.of(["The quick brown fox jumps over 13 lazy 狗."]), 5, 14, 8).hashes
    assert hashlib.sha256(hashes.astype("<u8").tobytes()).hexdigest()[:16] == "f1253bce661065cf"


def test_unlike_short_texts_share_no_key():
    # Among so many, about ten pairs would be alike in 32 bits.
    hashes = band_hashes(Texts.of(map(str, range(300_000))), 5, 2, 8).hashes
    assert np.diff(np.sort(hashes, axis=None)).all()
    assert np.unpackbits(hashes[:20_000].view(np.uint8), axis=1).mean(axis=0) == pytest.approx(0.5, abs=0.02)


def similar_pair(rng, vocabulary, similarity):
    """Return two texts whose shingles of five words have about this Jaccard similarity."""
    words = rng.choices(vocabulary, k=rng.randrange(100, 200))
    # Changing a stretch of k words takes k + 4 shingles from each side.
    changed = round((len(words) - 4) * (1 - similarity) / (1 + similarity)) - 4
    at = rng.randrange(4, len(words) - changed - 4)
    copy = [*words[:at], *rng.choices(vocabulary, k=changed), *words[at + changed :]]

    one, other = ({tuple(side[i : i + 5]) for i in range(len(side) - 4)} for side in (words, copy))
    assert len(one & other) / len(one | other) == pytest.approx(similarity, abs=0.03)
    return " ".join(words), " ".join(copy)


@pytest.mark.parametrize(
    ("similarity", "least", "most"), [(0.85, 0.95, 1), (0.7, 0.52, 0.61), (0.4, 0, 0.02)]
)
def test_planted_pairs_are_caught_as_theory_says(similarity, least, most):
    rng = random.Random(7)
    vocabulary = [f"w{number}" for number in range(5000)]
    pairs = [similar_pair(rng, vocabulary, similarity) for _ in range(2000)]
    originals, copies = (band_hashes(Texts.of(side), 5, 14, 8).hashes for side in zip(*pairs, strict=True))
    is_band_shared = (originals == copies).all(axis=1).reshape(len(pairs), 14)
    assert least <= is_band_shared.any(axis=1).mean() < most
