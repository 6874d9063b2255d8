"""`verify`, `export` and `show`, which read a corpus's shards."""

import gzip
import hashlib
import json
import os
import shutil
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from crawls import documents

from c4forge.pipelines import Manifest, build_corpus


@pytest.fixture(scope="module")
def built(sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    build_corpus(sample, folder, keep_rejected=1)
    return folder


def test_rejected_pages_come_with_their_reasons(built, sample, tmp_path, run):
    rejected = pq.read_table(built / "rejected").to_pylist()
    manifest = Manifest.read(built)
    dropped = {reason: pages for step in manifest.steps for reason, pages in step.dropped.items() if pages}
    assert Counter(row["reason"] for row in rejected) == dropped
    assert "lorem ipsum" in next(row["text"] for row in rejected if row["reason"] == "placeholder").lower()
    assert build_corpus(sample, tmp_path, keep_rejected=0.5).shards == manifest.shards
    assert 0 < pq.read_table(tmp_path / "rejected").num_rows < len(rejected)
    assert all(row["reason"] for row in json.loads(run("show", tmp_path, "--split", "rejected", "--json")[1]))
    build_corpus(sample, tmp_path, overwrite=True)
    assert not (tmp_path / "rejected").exists()


def test_verify_names_a_flipped_byte_a_deleted_shard_and_a_stray_one(built, tmp_path, run):
    corpus = shutil.copytree(built, tmp_path / "c")
    assert run("verify", corpus, "--deep")[0] == 0
    first, second, _ = sorted((corpus / "train").iterdir())
    content = bytearray(first.read_bytes())
    content[100] ^= 1
    first.write_bytes(content)
    second.rename(corpus / "validation" / "stray.parquet")
    status, out, _ = run("verify", corpus, "--json", "--deep")
    found = {problem["path"]: problem["problem"].partition(":")[0] for problem in json.loads(out)["problems"]}
    assert status == 1
    assert found == {
        f"train/{first.name}": "altered",
        f"train/{second.name}": "missing",
        "validation/stray.parquet": "extra",
    }
    assert run("export", corpus, tmp_path / "jsonl")[0] == 2


def test_a_deep_check_finds_broken_rules_behind_a_matching_manifest(built, tmp_path, run):
    corpus = shutil.copytree(built, tmp_path / "c")
    manifest = json.loads((corpus / "manifest.json").read_text())
    shard = corpus / manifest["shards"][0]["path"]
    table = pq.read_table(shard)
    rows = table.to_pylist()
    rows[0]["text"] += "\nWe saw a blue tit in the garden."
    rows[1]["text"] += "\nRead our privacy policy now."
    rows[2]["text"] = "It is too short."
    rows[3]["url"] = rows[4]["url"].replace("https://", "http://")
    pq.write_table(pa.Table.from_pylist(rows, table.schema), shard)
    manifest["shards"][0] |= {
        "bytes": shard.stat().st_size,
        "sha256": hashlib.sha256(shard.read_bytes()).hexdigest(),
    }
    (corpus / "manifest.json").write_text(json.dumps(manifest))
    assert run("verify", corpus)[0] == 0
    status, out, _ = run("verify", corpus, "--deep")
    causes = [": bad word", ": a line breaks", ": too few sentences", *[" occurs more than once"] * 2]
    assert (status, out.count("\n")) == (1, 6)
    for row, cause in zip(rows, causes, strict=False):
        assert f"{row['url']}{cause}" in out


def test_export_has_the_layout_of_the_released_corpus(built, tmp_path, run):
    assert run("export", built, tmp_path, "--format", "jsonl")[0] == 0
    names = [
        *(f"c4-train.0000{i}-of-00003.json.gz" for i in range(3)),
        "c4-validation.00000-of-00001.json.gz",
    ]
    assert sorted(os.listdir(tmp_path)) == names
    rows = [
        json.loads(line)
        for name in names
        for line in gzip.decompress((tmp_path / name).read_bytes()).splitlines()
    ]
    expected = [
        {"text": text, "timestamp": f"{time:%Y-%m-%dT%H:%M:%SZ}", "url": url}
        for url, (_, time, text) in documents(built).items()
    ]
    assert rows == expected
    assert run("export", built, tmp_path)[0] == 2


def test_show_draws_the_same_documents_for_a_seed_and_can_draw_them_all(built, run):
    def urls(*options):
        return [document["url"] for document in json.loads(run("show", built, "--json", *options)[1])]

    assert urls() == urls("--seed", 0) != urls("--seed", 1)
    assert len(urls()) == 3
    assert urls("-n", 999) == pq.read_table(built / "train")["url"].to_pylist()
