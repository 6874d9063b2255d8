"""Cutting long repeats, against the plain rules and against a suffix array."""

import random
import re

import numpy as np
import plain
import plain_dedup
import pyarrow.parquet as pq
import pytest
from crawls import record, write_wet
from hypothesis import given
from hypothesis import strategies as st
from one_step import Dropped, apply_step, counts_of
from pydivsufsort import divsufsort, kasai

from c4forge.pipelines import Manifest, Page, apply_recipe, load_recipe
from c4forge.pipelines.build.in_process import build_in_process
from c4forge.pipelines.build.job import Job
from c4forge.pipelines.errors import UsageError
from c4forge.pipelines.inputs.inputs import Inputs
from c4forge.pipelines.steps.core.run import duplicates_within
from c4forge.pipelines.steps.repeated_substrings import RepeatedSubstrings
from c4forge.pipelines.steps.repeated_substrings.passages import find_passages
from c4forge.pipelines.text.texts import Texts

STEP = RepeatedSubstrings()
DROPPED = Dropped("too_short_after_dedup")
PIECES = [
    *("The river rises in the hills and runs to the sea. ", "Nobody knows why it bends there.", "Yes. "),
    *("河は山から海へ流れる。誰も理由を知らない", "🙂é🙂" * 5, "a" * 23, "ab " * 9, "line\n" * 7, " " * 20),
    *("\n", "\r\n\r\n", " ", "\u3000", "x", "é"),
]
TEXTS = st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join).filter(str.strip), max_size=6)
SETTINGS = st.fixed_dictionaries(
    {
        "always_cut_bytes": st.sampled_from([32, 33, 60]),
        "min_repeat_bytes": st.sampled_from([None, 16, 24]),
        "min_sentences": st.sampled_from([0, 0, 2]),
    }
)


def ranked_pages(texts):
    """Return pages whose URLs rank them in this order."""
    urls = sorted((f"https://example.org/{number}" for number in range(len(texts))), key=plain.md5)
    return [Page(url, text) for url, text in zip(urls, texts, strict=True)]


def words(seed, count):
    rng = random.Random(seed)
    return " ".join("".join(rng.choices("abcdefghij", k=rng.randint(2, 9))) for _ in range(count))


@given(TEXTS, SETTINGS)
def test_repeats_are_cut_as_by_the_plain_rules(texts, settings):
    expected = [rest or DROPPED for rest in plain_dedup.cut_substrings(texts, **settings)]
    assert apply_step(RepeatedSubstrings(**settings), ranked_pages(texts)[::-1]) == expected[::-1]


@pytest.mark.parametrize(
    "text", [words(1, 900), "短" + words(2, 200).replace(" ", "の"), "a" * 5000, "b" * 250]
)
def test_a_whole_copy_vanishes(text):
    assert apply_step(STEP, ranked_pages([text, text]))[1] == DROPPED


def test_copied_paragraphs_go_without_a_trace():
    copied = f"{words(1, 300)}\n\n{words(2, 300)}"
    pages = ranked_pages([f"One.\n\n{copied}\n\nTwo.", f"Three!\n\n{copied}\n\nFour!"])
    assert apply_step(STEP, pages) == [pages[0].text, "Three!\n\nFour!"]
    assert counts_of(STEP, pages) == {"cut_as_repeats": {"bytes": len(copied) + 2}}


@pytest.mark.parametrize(
    "period", ["a", "ab ", "é語", "The same line, again and again.\n", words(3, 150) + "\n"]
)
def test_periodic_text_gives_few_keys_and_keeps_its_first_period(period):
    text = period * (300_000 // len(period))
    batch = load_recipe(steps="none").batch_of_pages(ranked_pages([text]))
    assert len(STEP.keys(batch).rows) < batch.text.bytes / 80
    (rest,) = apply_step(STEP, [text])
    assert rest.startswith(period.strip())
    assert len(rest.encode()) < len(period) + 750


@pytest.mark.parametrize("separator", [",", ";", "|", "、联系我们。"])
@pytest.mark.parametrize(
    "form",
    [
        "jo.{}@place{}.org",
        "jo{}%40place{}.org",
        "jo{}&#64;place{}.org",
        "n{}张三＠qq{}.com",
        " joanna.{}.van.der.something@mail{}.a-rather-long-name.example.org",
        "131.{}.47.{}",
        "2a00:1450:{}::{}",
    ],
)
def test_a_cut_leaves_no_part_of_an_address_for_the_masks_to_miss(form, separator):
    rng = random.Random(0)
    texts = []
    for number in range(8):
        listed = separator.join(form.format(*rng.choices(range(100, 250), k=2)) for _ in range(80))
        texts += [f"{'(' * number}({listed})", f"{'[' * number}[{listed}]"]
    kept = apply_recipe(texts, ["repeated_substrings", "mask_emails", "mask_ips"]).kept["text"].to_pylist()
    masks = r"email@example\.com|192\.0\.2\.1|2001:db8::1"
    assert len(re.findall(masks, "".join(kept))) < 8 * 120
    assert set(re.sub(masks, "", "".join(kept))) <= set(f"()[] {separator}")


def test_lengths_that_are_too_close_are_refused():
    with pytest.raises(UsageError, match="Lower it to 375"):
        load_recipe(steps=[{"step": "repeated_substrings", "min_repeat_bytes": 400}])


def test_the_language_is_checked_again_and_the_minimum_is_inherited():
    steps = load_recipe("c4", dedup=False, repeated_substrings=True, min_sentences=4).steps
    assert [step.name for step in steps[-3:]] == ["repeated_substrings", "english_only", "split"]
    assert steps[-3].min_sentences == 4


@pytest.mark.parametrize("step", [{"step": "repeated_substrings"}, {"step": "dedup", "unit": "paragraphs"}])
def test_explain_shows_one_repeat_for_one_passage(step, tmp_path, run):
    copied = [f"Alpha {words(1, 400)}", f"Omega {words(2, 400)}"]
    pages = ranked_pages(["\n\n".join(copied), f"Own.\n\n{copied[0]}\n\n{words(3, 60)}\n\n{copied[1]}"])
    paths = [write_wet(tmp_path / f"{i}.gz", [record(page.url, page.text)]) for i, page in enumerate(pages)]
    output = str(tmp_path / "corpus")
    build_in_process(Job.of(output, load_recipe(steps=[step])), Inputs.of(paths).find_sources())
    _, shown, _ = run("explain", output, pages[1].url)
    assert shown.count("Cut as a repeat") == 2
    assert all(f"Cut as a repeat: {passage[:30]}" in shown for passage in copied)
    assert run("report", output, "-o", tmp_path / "report.html")[0] == 0


def earliest_copies(suffixes, shared, length):
    """Return, for each offset, the first offset at which the same `length` bytes occur."""
    begins_class = np.r_[True, shared[:-1] < length]
    earliest = np.empty_like(suffixes)
    earliest[suffixes] = np.minimum.reduceat(suffixes, np.flatnonzero(begins_class))[
        np.cumsum(begins_class) - 1
    ]
    return earliest


def running_total(flags):
    return np.r_[0, np.cumsum(flags, dtype=np.int32)]


def with_planted_repeats(texts):
    """Add pages with repeats of exactly 500 and 249 bytes. Return all pages, and the places of the short."""
    rng = random.Random(0)
    planted, short = [], []
    for number in range(160):
        size = 249 if number % 2 else 500
        passage = words(f"passage {number}", 200)[: size - 1] + "."
        first = f"{words(f'a{number}', 50)}<{passage}>{words(f'b{number}', 50)}"
        # The second copy is inside a page, at its start, at its end, or in the page of the first.
        before, after = f"{words(f'c{number}', 50)}[", f"]{words(f'd{number}', 50)}"
        copies = [
            [first, before + passage + after],
            [first, passage + after],
            [first, before + passage],
            [first + before + passage + after],
        ][number // 2 % 4]
        planted += copies
        short += copies if size == 249 else []
    # Pieces of real pages begin and end anywhere.
    for text in rng.sample([text for text in texts if len(text) > 3000], 40):
        start = rng.randrange(1000)
        planted.append(
            f"{words(start, 20)} {text[start : start + rng.randint(500, 2000)]} {words(-start, 9)}"
        )
    pages = [*texts, *planted]
    rng.shuffle(pages)
    return pages, set(short)


def test_a_suffix_array_confirms_both_guarantees_on_real_pages(data):
    paths = [data / "pages" / f"{name}.warc.wet.gz" for name in ("commoncrawl", "mixed")]
    real = [page.text for page in plain.read_pages(paths) if page.text.strip()]
    texts, with_short_repeats = with_planted_repeats(real[::2])
    pages = ranked_pages(texts)
    rests = apply_step(STEP, pages)

    # Each quotation is the text of a cut. The output must be the rest, apart from white space.
    duplicates = duplicates_within(STEP, load_recipe(steps="none").batch_of_pages(pages))
    passages = find_passages(Texts.of(texts), STEP._sizes, duplicates.rows, duplicates.positions)
    encoded = [text.encode() for text in texts]
    cut_flags = [np.zeros(len(page) + 1, np.bool_) for page in encoded]
    for row in np.unique(passages.rows):
        quotes = STEP.quote(texts[row], duplicates.positions[duplicates.rows == row].tolist())
        quote_of = dict(zip(passages.of_duplicates[duplicates.rows == row], quotes, strict=True))
        for number in np.flatnonzero(passages.rows == row):
            quote = quote_of[number].encode()
            start = encoded[row].index(quote, passages.starts[number])
            cut_flags[row][start : start + len(quote)] = True
    for text, page, flags, rest in zip(texts, encoded, cut_flags, rests, strict=True):
        left = np.frombuffer(page, np.uint8)[~flags[:-1]].tobytes().decode()
        assert "".join(left.split()) == ("" if rest == DROPPED else "".join(rest.split()))
        assert rest == text or text not in with_short_repeats

    joined = np.frombuffer(b"\xff".join([*encoded, b""]), np.uint8).copy()
    suffixes = divsufsort(joined)
    shared = kasai(joined, suffixes)
    offsets = np.arange(len(joined))
    is_cut = np.concatenate(cut_flags)

    def holds_any(flags, length):
        totals = running_total(flags)
        return totals[np.minimum(offsets + length, len(joined))] > totals[:-1]

    is_long_repeat = (earliest_copies(suffixes, shared, 500) <= offsets - 500) & ~holds_any(
        joined == 0xFF, 500
    )
    assert is_long_repeat.sum() > 10_000
    assert holds_any(is_cut, 500)[is_long_repeat].all()

    is_repeat = (earliest_copies(suffixes, shared, 250) < offsets) & ~holds_any(joined == 0xFF, 250)
    lies_in_repeat = holds_any(is_repeat[::-1], 250)[::-1]
    assert lies_in_repeat[is_cut].all()


@pytest.mark.parametrize("step", [{"step": "repeated_substrings"}, {"step": "dedup", "unit": "paragraphs"}])
def test_a_frozen_corpus_beats_a_page_that_ranks_first(step, tmp_path):
    copied = words(1, 400)
    new, old = ranked_pages([f"New.\n\n{copied}\n\nEnd!", f"Old?\n\n{copied}"])
    path = write_wet(tmp_path / "new.gz", [record(new.url, new.text)])
    frozen = write_wet(tmp_path / "old.gz", [record(old.url, old.text)])
    output = str(tmp_path / "corpus")
    recipe = load_recipe(steps=[step | {"against": [str(frozen)]}])
    build_in_process(Job.of(output, recipe), Inputs.of([path]).find_sources())
    tables = [pq.read_table(f"{output}/{shard.path}") for shard in Manifest.read(output).shards]
    assert [text for table in tables for text in table["text"].to_pylist()] == ["New.\n\nEnd!"]
