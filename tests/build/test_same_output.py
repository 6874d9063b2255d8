"""A corpus depends on its pages and its recipe, and on nothing else."""

import random
from compression import zstd

import pyarrow.parquet as pq
import pytest
from crawls import documents, members, prose, random_records, record, shard_bytes, write_wet

from c4forge.pipelines import build_corpus, load_recipe


@pytest.mark.parametrize("recipe", ["c4", "tfds-en"])
def test_bytes_depend_on_neither_workers_nor_order_nor_place(tmp_path, recipe):
    names = ["a/1.wet.gz", "b/1.wet.gz", "a/2 with spaces", "b/0.wet.gz", "c/3.txt"]
    orders = {1: [0, 1, 2, 3, 4], 2: [4, 3, 2, 1, 0], 5: [2, 3, 4, 0, 1, 2]}
    built = []
    for workers, order in orders.items():
        # With two workers, the two files of one name also swap places in the order of paths.
        moved = [name.replace("a/", "z/") if workers == 2 else name for name in names]
        folder = tmp_path / f"in{workers}"
        files = [write_wet(folder / name, random_records(seed, 50)) for seed, name in enumerate(moved)]
        out = tmp_path / f"out{workers}"
        paths = [files[number] for number in order]
        manifest = build_corpus(paths, out, load_recipe(recipe, validation_one_in=9), workers=workers)
        built.append((shard_bytes(out), manifest.steps, manifest.counts))
    assert built[0] == built[1] == built[2]
    assert len(list(out.glob("[tv]*/*.parquet"))) == len(names) + 1


@pytest.mark.parametrize("recipe", ["c4", "tfds-en"])
def test_documents_and_counts_do_not_depend_on_the_division_into_files(tmp_path, recipe):
    rng = random.Random(0)
    # These captures tie on everything but their record id, or on that too.
    ties = [record("http://tie.example/id", prose(rng, 9), WARC_Record_ID=f"<{i}>") for i in range(6)]
    ties += [record("http://tie.example/text", prose(rng, 9)) for _ in range(6)]
    records = [*random_records(1, 150), *ties]
    built = []
    for files in (1, 7):
        rng.shuffle(records)
        paths = [write_wet(tmp_path / f"{files}" / f"{i}.gz", records[i::files]) for i in range(files)]
        out = tmp_path / f"out{files}"
        manifest = build_corpus(paths, out, recipe)
        built.append((documents(out), manifest.steps, manifest.counts))
    assert built[0] == built[1]

    pages = len(records)
    for step in manifest.steps:
        assert step.pages_in == pages == step.pages_out + sum(step.dropped.values())
        pages = step.pages_out
    assert pages == manifest.pages_out == len(documents(out)) == sum(shard.rows for shard in manifest.shards)


def test_beyond_1024_inputs_consecutive_ones_share_a_shard(tmp_path):
    rng = random.Random(0)
    for i in range(1030):
        write_wet(tmp_path / "in" / f"{i:04d}.gz", [record(f"http://example.org/{i:04d}", prose(rng))])
    recipe = load_recipe(validation_one_in=10, dedup="none")
    manifest = build_corpus(tmp_path / "in", tmp_path / "out", recipe)
    for split, shard_count in {"train": 1024, "validation": 8}.items():
        assert sum(shard.split == split for shard in manifest.shards) == shard_count
        urls = pq.read_table(tmp_path / "out" / split)["url"].to_pylist()
        assert urls == sorted(urls)
        assert len(urls) == manifest.rows(split) > 50


def test_compression_changes_no_byte_of_a_shard(tmp_path):
    records = list(random_records(0, 6000))
    forms = [b"".join(members(records)), b"".join(records), zstd.compress(b"".join(records))]
    built = []
    for number, form in enumerate(forms):
        (tmp_path / "crawl").write_bytes(form)
        build_corpus(tmp_path / "crawl", tmp_path / f"{number}", load_recipe(dedup="none"))
        shards = shard_bytes(tmp_path / f"{number}")
        # The index holds offsets into the input, which do depend on its compression.
        built.append({path: content for path, content in shards.items() if path.parent.name != "index"})
    assert built[0] == built[1] == built[2]
    assert pq.ParquetFile(tmp_path / "0/train/part-00000-of-00001.parquet").num_row_groups > 1
