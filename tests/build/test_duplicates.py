"""Each kind of deduplication equals its oracle, alone and against a frozen corpus, however files divide."""

import itertools
import tempfile
from collections import Counter
from pathlib import Path

import plain_duplicates
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import build, read_split, write_tables

from c4forge.pipelines import Manifest, apply_recipe, load_recipe
from c4forge.pipelines.steps.core import file_keys, page_rows

SCHEMA = pa.schema({"url": pa.string(), "text": pa.string(), "score": pa.float64(), "topic": pa.string()})


def choices(**values):
    return st.fixed_dictionaries({name: st.sampled_from(some) for name, some in values.items()})


OF_WHOLE_PAGES = st.builds(
    dict.__or__,
    st.sampled_from([{}, {"keep": "score"}, {"keep": "score", "keep_lowest": True}]),
    st.sampled_from([{}, {"count_column": "copies"}]),
)
BANDS = {"shingle_words": [2], "minhash_bands": [2, 5], "minhash_band_size": [3, 6]}
SETTINGS = {
    "exact_duplicates": st.builds(
        dict.__or__,
        OF_WHOLE_PAGES,
        choices(column=["text", "topic"], ignore_case=[False, True], ignore_spacing=[False, True]),
    ),
    "near_duplicates": st.builds(dict.__or__, OF_WHOLE_PAGES, choices(transitive=[False, True], **BANDS)),
    "repeated_substrings": choices(always_cut_bytes=[32, 64]),
    "dedup": choices(unit=["lines", "paragraphs"]),
}


def write_in_files(folder, pages, files):
    """Save the pages in order, in small row groups."""
    bounds = [len(pages) * number // files for number in range(files + 1)]
    tables = [pa.Table.from_pylist(pages[start:end], SCHEMA) for start, end in itertools.pairwise(bounds)]
    return write_tables(folder, *tables, row_group_size=4)


def test_a_corpus_is_the_same_whether_or_not_its_duplicates_and_cuts_were_compressed(tmp_path, monkeypatch):
    inputs = write_in_files(tmp_path / "in", plain_duplicates.overlapping_pages(3, 120), files=2)
    steps = [{"step": "repeated_substrings", "always_cut_bytes": 100}, {"step": "dedup", "span_sentences": 1}]
    recipe = load_recipe(steps=steps)
    build(inputs, tmp_path / "plain", recipe)
    monkeypatch.setattr(page_rows, "CHUNK_ROWS", 5)
    build(inputs, tmp_path / "compressed", recipe)

    plain, compressed = Manifest.read(tmp_path / "plain"), Manifest.read(tmp_path / "compressed")
    cuts = pq.read_table(sorted((tmp_path / "plain" / "index").glob("cuts-*")))
    assert min(Counter(cuts["step"].to_pylist()).values()) > 20
    assert len(set(cuts["step"].to_pylist())) == 2
    assert (compressed.shards, compressed.extras) == (plain.shards, plain.extras)


@pytest.mark.parametrize("name", SETTINGS)
@settings(max_examples=30)
@given(
    data=st.data(),
    seed=st.integers(0, 10**6),
    files=st.integers(1, 3),
    frozen_count=st.sampled_from([0, 8, 20]),
    keys_at_once=st.sampled_from([1, 2**20]),
)
def test_a_build_and_apply_recipe_equal_the_oracle(name, data, seed, files, frozen_count, keys_at_once):
    values = data.draw(SETTINGS[name])
    pages = plain_duplicates.overlapping_pages(seed, 50)
    frozen = plain_duplicates.overlapping_pages(seed + 1, frozen_count, "old.example")
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as temporary:
        patch.setattr(file_keys, "KEYS_AT_ONCE", keys_at_once)
        patch.setattr(page_rows, "CHUNK_ROWS", 7 * keys_at_once)
        folder = Path(temporary)
        if frozen:
            values["against"] = write_in_files(folder / "old", frozen, files)
        recipe = load_recipe(steps=[{"step": name, **values}])
        expected = plain_duplicates.deduplicate(recipe.steps[0], pages, frozen)
        columns = [*SCHEMA.names, *recipe.added_columns]

        build(write_in_files(folder / "new", pages, files), folder / "out", recipe)
        assert read_split(folder / "out").select(columns).to_pylist() == expected
        assert (
            apply_recipe(pa.Table.from_pylist(pages, SCHEMA), recipe).kept.select(columns).to_pylist()
            == expected
        )
