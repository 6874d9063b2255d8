"""A plan's figures, against the requests and the bytes of real builds."""

import json

import pytest

from c4forge.pipelines import build_corpus, load_recipe, plan_build
from c4forge.pipelines.build.in_process import trial_build
from c4forge.pipelines.inputs.inputs import Inputs
from c4forge.pipelines.runners.plan import counts, workload


def test_the_plan_counts_the_requests_that_a_build_makes(s3_server, bucket, sample):
    counted = []
    for files in (2, 12):
        bucket.put({f"{files}/{i}.gz": next(sample.iterdir()).read_bytes() for i in range(files)})
        s3_server.requests.clear()
        build_corpus(f"{bucket.url}/{files}", f"{bucket.url}/out{files}")
        # The clean-up begins once the manifest is written.
        published = s3_server.requests.index(("PUT", f"/{bucket.name}/out{files}/manifest.json"))
        methods = [method for method, _ in s3_server.requests]
        writes = sum(method in ("PUT", "POST") for method in methods[:published])
        counted.append((writes, published - writes, methods[published:].count("DELETE")))
    requests = counts.count_requests(10, load_recipe())
    expected = [requests.writes, requests.reads, counts.count_staged_objects(10, load_recipe())]
    assert [more - fewer for fewer, more in zip(*counted, strict=True)] == pytest.approx(expected, 0.1)


@pytest.mark.parametrize("recipe", ["c4", "tfds-en"])
def test_a_plan_is_within_a_fifth_of_the_real_run(grown, tmp_path, monkeypatch, recipe):
    monkeypatch.setattr(workload, "SAMPLED_BYTES", 0)
    foreseen = plan_build(grown, recipe)
    real = trial_build(Inputs.of(grown).find_sources(), load_recipe(recipe))
    assert (foreseen.sampled_files, foreseen.files) == (3, 8)
    sizes = [foreseen.documents, foreseen.output_bytes, foreseen.staging_bytes, foreseen.shuffle_bytes]
    output = sum(shard.bytes for shard in real.manifest.shards)
    assert sizes == pytest.approx(
        [real.manifest.pages_out, output, real.staging_bytes, real.shuffle_bytes], 0.2
    )


def test_a_plan_is_priced_from_an_editable_file(sample, tmp_path, run):
    command = ["plan", sample, "--runner", "dataflow", "--workers", "5"]
    (tmp_path / "prices.toml").write_text("date = 2030-01-01\nvcpu_hour = 100\nmemory_gb_hour = 0\n")
    figures = json.loads(run(*command, "--prices", tmp_path / "prices.toml", "--json")[1])
    assert (figures["documents"], figures["quota"]["vcpus"], figures["prices_date"]) == (24, 20, "2030-01-01")
    assert figures["dollars"]["compute"] == pytest.approx(100 * 20 * figures["wall_hours"])
    assert all(
        word in run(*command)[1] for word in ("projection", "Documents", "CPU-hours", "Quota", "total")
    )
    (tmp_path / "prices.toml").write_text('vcpu_hour = "0,05"')
    assert "must be a number" in run(*command, "--prices", tmp_path / "prices.toml")[2]
