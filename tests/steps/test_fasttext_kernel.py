"""The fastText kernel against the library, and the parser against damaged files."""

import dataclasses
import random
import struct
import subprocess

import fasttext
import numpy as np
import pytest
from crawls import prose
from fasttext_models import RandomModel, library_probabilities, tables_in_memory
from hypothesis import given, settings
from hypothesis import strategies as st
from warcio.archiveiterator import ArchiveIterator

from c4forge.pipelines import UsageError
from c4forge.pipelines.steps.core.shared_files import local_file
from c4forge.pipelines.steps.fasttext.file_format import Loss, check_weights, parse_model
from c4forge.pipelines.steps.fasttext.model import Model
from c4forge.pipelines.text.texts import Texts

# The pages' vectors are the library's bit for bit. Only the last rounding of `exp` may differ.
TOLERANCE = 1e-6
LONG_WORDS = ["eightabc", "eightabcd", "sixteen-bytes-ab", "sixteen-bytes-abc", "a" * 40, "a" * 39 + "b"]
WORDS = ["the", "a", "é", "中文", "😀", "</s>x", "__label__word", *LONG_WORDS]
PIECES = [
    *WORDS,
    *" \n\r\t\v\f\0\x1c\x85\xa0<>z",
    *[" "] * 20,
    "</s>",
    "__label__",
    "__label__0",
    "#1",
    "ж" * 20,
]


@pytest.fixture(autouse=True, scope="module")
def keep_the_cache_clean():
    with tables_in_memory():
        yield


def assert_as_library(path, texts):
    ours = Model(local_file(str(path)), "model").probabilities(Texts.of(texts))
    expected = library_probabilities(fasttext.load_model(str(path)), texts)
    np.testing.assert_allclose(ours, expected, rtol=0, atol=TOLERANCE)
    return ours


@st.composite
def models(draw):
    # With the prefix `#`, only the dictionary tells a label from a word.
    prefix = draw(st.sampled_from(["__label__", "#"]))
    return RandomModel(
        words=draw(st.permutations([*WORDS, "</s>"]))[draw(st.integers(0, 5)) :],
        labels=[f"{prefix}{number}" for number in range(draw(st.sampled_from([2, 1, 3, 20])))],
        # The library takes long to load a model with negative sampling, which predicts as one-vs-all does.
        loss=draw(st.sampled_from([Loss.SOFTMAX, Loss.HIERARCHICAL_SOFTMAX, Loss.ONE_VS_ALL])),
        dimensions=draw(st.sampled_from([16, 1, 3, 10, 17, 32, 50])),
        buckets=draw(st.sampled_from([1000, 1, 2, 64, 4099])),
        min_chars=draw(st.integers(0, 4)),
        max_chars=draw(st.sampled_from([4, 0, 1, 2, 6, 20])),
        max_words=draw(st.sampled_from([1, 2, 5])),
        part_width=draw(st.sampled_from([0, 1, 2, 3])),
        has_norms=draw(st.booleans()),
        is_output_quantised=draw(st.booleans()),
        kept_share=draw(st.sampled_from([None, 0.3, 0, 1])),
        version=draw(st.sampled_from([12, 12, 12, 11])),
        seed=draw(st.integers(0, 1000)),
    )


@settings(max_examples=max(settings().max_examples // 2, 1))
@given(models(), st.integers(0, 2**32))
def test_any_model_gives_the_librarys_probabilities(tmp_path_factory, model, seed):
    rng = random.Random(seed)
    without_end = [piece for piece in PIECES if piece != "</s>"]
    texts = ["".join(rng.choices(PIECES, k=size)) for size in (0, 1, 2, 5, 30, 100)]
    texts.insert(rng.randrange(7), "".join(rng.choices(without_end, k=1500)))
    path = tmp_path_factory.mktemp("model") / "model.bin"
    path.write_bytes(model.content())
    assert_as_library(path, texts)


@pytest.mark.parametrize("loss", Loss)
def test_long_pages_and_long_words_do_not_drift(loss, tmp_path):
    model = RandomModel(loss=loss, min_chars=2, max_chars=4, dimensions=16)
    (tmp_path / "model.bin").write_bytes(model.content())
    at_the_edge = [" " * shift + "a " * 1030 for shift in range(3)]
    assert_as_library(
        tmp_path / "model.bin", ["the river " * 20_000, "aé中" * 20_000, *at_the_edge, "x" * 5000]
    )


def test_models_that_the_library_trained_and_quantised(tmp_path):
    rng = random.Random(0)
    texts = [prose(rng, 1).replace("\n", " ") for _ in range(260)]
    # It quantises an output matrix only if that has 256 rows.
    (tmp_path / "train.txt").write_text("".join(f"__label__{n} {text}\n" for n, text in enumerate(texts)))
    options = {"dim": 6, "minn": 2, "maxn": 3, "wordNgrams": 2, "bucket": 2000, "lr": 1, "epoch": 20}
    # With fewer threads, the library leaves a part of its matrix as it was allocated.
    trained = fasttext.train_supervised(str(tmp_path / "train.txt"), thread=12, verbose=0, **options)
    trained.save_model(str(tmp_path / "model.bin"))
    trained.quantize(cutoff=500, qnorm=True, qout=True, dsub=4)
    trained.save_model(str(tmp_path / "model.ftz"))
    for name in ("model.bin", "model.ftz"):
        assert_as_library(tmp_path / name, texts[:50])


def real_pages(data, name):
    with open(data / "pages" / f"{name}.warc.wet.gz", "rb") as file:
        return [record.content_stream().read().decode(errors="replace") for record in ArchiveIterator(file)]


def test_the_small_language_model_on_real_pages(data, yardsticks):
    scripts, python = yardsticks
    path = subprocess.check_output([python, scripts / "datatrove_fineweb.py", "--model-path"], text=True)
    texts = real_pages(data, "commoncrawl") + real_pages(data, "mixed")
    probabilities = assert_as_library(path.strip(), texts)
    assert len(set(probabilities.argmax(axis=1))) > 10


def test_each_kind_of_model_on_real_pages(data, tmp_path):
    texts = real_pages(data, "commoncrawl")[:25]
    words = sorted({word for text in texts[::2] for word in text.replace("\0", " ").split()})
    labels = [f"__label__{number}" for number in range(5)]
    dense = RandomModel(words, labels, dimensions=20, buckets=5000, min_chars=2, max_chars=5, max_words=3)
    pruned = dataclasses.replace(dense, part_width=2, has_norms=True, kept_share=0.3)
    for model in (dense, pruned):
        for loss in (Loss.SOFTMAX, Loss.HIERARCHICAL_SOFTMAX, Loss.ONE_VS_ALL):
            path = tmp_path / f"{model.part_width}-{loss}.bin"
            path.write_bytes(dataclasses.replace(model, loss=loss).content())
            assert_as_library(path, texts)


PRUNED = RandomModel(dimensions=2, buckets=20, part_width=2, has_norms=True, kept_share=0.5)


def parse(content):
    check_weights(parse_model(content, "m.bin"), "m.bin")


@pytest.mark.parametrize("model", [RandomModel(dimensions=2, buckets=20), PRUNED], ids=["bin", "ftz"])
def test_a_model_that_is_cut_off_anywhere_is_refused(model):
    content = model.content()
    parse(content)
    for size in range(4, len(content)):
        with pytest.raises(
            UsageError, match=r"m\.bin .*(ends inside its|cut off).*Download or train it again"
        ):
            parse(content[:size])


def with_number(content, place, number, layout="<i"):
    changed = bytearray(content)
    struct.pack_into(layout, changed, place, number)
    return bytes(changed)


SOUND = RandomModel().content()
FIRST_BUCKET = PRUNED.content().index(b"__label__bad") + len("__label__bad") + 10


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\x1f\x8b\x08", "It is compressed"),
        (b"\n<!doctype html>", "It is a web page"),
        (b"2000000 300\nthe 0.1", "not a fastText model"),
        (with_number(SOUND, 4, 13), "version 13"),
        (with_number(SOUND, 8, 5000), "5,000 dimensions, and the limit is 4,096"),
        (with_number(SOUND, 8, 11), "input matrix has the wrong size"),
        (with_number(SOUND, 32, 9), "loss function"),
        (with_number(SOUND, 36, 2), "holds word vectors"),
        (with_number(SOUND, 40, 0), "no buckets"),
        (with_number(SOUND, 48, -1), "impossible size"),
        (with_number(SOUND, 64, 8), "do not add up"),
        (with_number(SOUND, len(SOUND) - 4, float("nan"), "<f"), "not a number"),
        (with_number(SOUND, len(SOUND) - 101, 1e30, "<f"), "huge"),
        (with_number(PRUNED.content(), FIRST_BUCKET, 20), "list of buckets"),
        (with_number(PRUNED.content(), FIRST_BUCKET + 4, 10), "list of buckets"),
        (SOUND + b"\n", "goes on after"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_sound_model_is_refused_with_its_cause(content, message):
    with pytest.raises(UsageError, match=message):
        parse(content)
