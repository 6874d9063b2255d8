"""A corpus with shards for each language, through every command that shows languages."""

import pyarrow.parquet as pq

from c4forge.pipelines.audit.corpus import OpenCorpus
from c4forge.pipelines.audit.explain import explain
from c4forge.pipelines.audit.verify import verify_corpus


def count_loaded_rows(corpus, config, cache):
    import datasets

    splits = datasets.load_dataset(str(corpus), config, cache_dir=str(cache))
    return sum(len(split) for split in splits.values())


def test_languages_get_shards_configs_and_explanations(data, tmp_path, run):
    out = tmp_path / "out"
    source = data / "pages/mixed.warc.wet.gz"
    settings = ["--set", "languages=DE, fr,no", "--set", "validation_one_in=5"]
    status, printed, _ = run("build", source, "-o", out, "--recipe", "tfds-multilingual", *settings)
    assert status == 0

    corpus = OpenCorpus(out)
    manifest = corpus.manifest
    kept = manifest.counts["languages_kept"]
    assert {"de", "fr"} <= set(kept) <= {"de", "fr", "no"}
    assert {shard.language for shard in manifest.shards} == set(kept)
    assert f"de {kept['de']}" in printed

    assert count_loaded_rows(out, "fr", tmp_path / "cache") == kept["fr"]
    assert count_loaded_rows(out, "default", tmp_path / "cache") == manifest.pages_out

    for shard in manifest.shards:
        first_url = pq.read_table(out / shard.path)["url"][0].as_py()
        capture = explain(corpus, first_url).captures[0]
        assert (capture.shard, capture.detail) == (shard.path, shard.language)

    assert run("export", out, tmp_path / "json")[0] == 0
    assert (tmp_path / "json/c4-de-validation.tfrecord-00000-of-00001.json.gz").exists()

    assert run("report", out, "-o", tmp_path / "report.html")[0] == 0
    assert "Languages kept" in (tmp_path / "report.html").read_text()

    # Another choice leaves none of the old shards behind.
    assert run("build", source, "-o", out, "--overwrite", "--set", "languages=en")[0] == 0
    assert verify_corpus(out, deep=True) == []
