"""The steps of c4-plus, as parts of a build."""

import json
import random
import re

import plain
import pyarrow.parquet as pq
import pytest
from crawls import documents, random_records, record, sample_pages, write_wet

from c4forge.pipelines import Manifest, build_corpus, load_recipe
from c4forge.pipelines.audit.corpus import OpenCorpus
from c4forge.pipelines.audit.explain import explain

ADDRESSES = "Write to jo.doe@mail.example.net or call the server at 203.45.67.89 about version 1.2.3.4 of it."
SHORT = "It is a good day. We like it here. They came home. The dog ran off. That was all of it."


@pytest.fixture(scope="module")
def articles():
    texts = sorted((page["text"] for page in sample_pages() if page["shows"].startswith("kept:")), key=len)
    return texts[-5:]


@pytest.fixture(scope="module")
def built(articles, tmp_path_factory):
    """A corpus in which each step of c4-plus drops or masks one page."""
    folder = tmp_path_factory.mktemp("plus")
    chorus = "\n".join(f"We sing the same old song of the sea and we sing it {n} times." for n in range(9))
    texts_by_file = {
        "1.gz": {"a": articles[0], "masked": f"{articles[1]}\n{ADDRESSES}", "short": f"{SHORT}\n{ADDRESSES}"},
        "2.gz": {"b": f"{articles[0]}\nOne more line ends it.", "exam": articles[2], "chorus": chorus},
    }
    for file, texts in texts_by_file.items():
        records = [record(f"http://example.org/{name}", text) for name, text in texts.items()]
        write_wet(folder / "in" / file, records)

    passage = max(articles[2].split("\n"), key=len)
    (folder / "exam.jsonl").write_text(json.dumps({"question": passage.upper()}))
    (folder / "again.txt").write_text(passage)
    (folder / "other.txt").write_text(" ".join(f"word{n}" for n in range(20)))
    files = [folder / name for name in ("exam.jsonl", "other.txt", "again.txt")]
    build_corpus(folder / "in", folder / "out", load_recipe("c4-plus", decontaminate=files), keep_rejected=1)
    return folder / "out"


def test_each_step_is_counted(built):
    manifest = Manifest.read(built)
    dropped = {reason: pages for step in manifest.steps for reason, pages in step.dropped.items() if pages}
    assert dropped == {"low_quality": 1, "repetitive": 1, "contaminated": 1, "near_duplicate": 1}
    assert manifest.counts["masked"] == {"emails": 1, "ip_addresses": 1}
    hits = {file.rpartition("/")[2]: pages for file, pages in manifest.counts["contamination"].items()}
    assert hits == {"exam.jsonl": 1, "other.txt": 0, "again.txt": 1}
    assert manifest.counts["gopher"]["too_few_words"] == 1


def test_each_step_is_explained_and_reported(built, run, tmp_path):
    names = ("a", "b", "short", "exam", "masked")
    told = {name: run("explain", built, f"example.org/{name}")[1] for name in names}
    (duplicate,) = [name for name in ("a", "b") if "near-duplicate" in told[name]]
    original = "b" if duplicate == "a" else "a"
    assert f"replaced by http://example.org/{original}" in told[duplicate]
    assert "low quality (Gopher) (too_few_words)" in told["short"]
    assert "exam.jsonl" in told["exam"]
    assert "other.txt" not in told["exam"]
    assert re.search(r"mask_emails: passed\n.*masked: 1\n", told["masked"])
    assert re.search(r"mask_ips: passed\n.*masked: 1\n", told["masked"])

    assert run("verify", built, "--deep")[0] == run("report", built, "-o", tmp_path / "r.html")[0] == 0
    report = (tmp_path / "r.html").read_text()
    for part in ("near-duplicate of another page: 1", "too_few_words", "again.txt"):
        assert part in report
    for kind in ("emails", "ip_addresses"):
        assert re.search(f"<th>Masked</th>.*\n<tr><td>{kind}</td>.*<td>1</td></tr>", report)

    rejected = str(pq.read_table(built / "rejected").to_pylist())
    for text in (report, rejected, str(documents(built)), *told.values()):
        assert "jo.doe" not in text
        assert "203.45" not in text
    assert "email@example.com or call the server at 192.0.2.1 about version 1.2.3.4" in str(documents(built))


def url_of(warc_record):
    return re.search(rb"URI: (.*?)\r", warc_record)[1].decode()


def body_of(warc_record):
    return warc_record.partition(b"\r\n\r\n")[2].strip()


def test_a_near_duplicate_takes_no_text_from_others(tmp_path):
    """The result is that of c4 on the pages that MinHash leaves, however they lie in files."""
    rng = random.Random(5)
    records = [one for seed in range(3) for one in random_records(seed, 50, lines=9)]
    for number, original in enumerate(records[:40]):
        records.append(record(f"http://copy.test/{number}", body_of(original) + b"\nA last line is new."))
    recipe = load_recipe(near_duplicates=True)
    for name, files in (("one", 1), ("many", 7)):
        rng.shuffle(records)
        paths = [write_wet(tmp_path / name / f"{i}.gz", records[i::files]) for i in range(files)]
        build_corpus(paths, tmp_path / f"{name}.out", recipe)
    assert documents(tmp_path / "one.out") == documents(tmp_path / "many.out")

    corpus = OpenCorpus(tmp_path / "one.out")
    duplicates = {url for url in map(url_of, records) if "near_duplicate" in explain(corpus, url).reasons}
    assert len(duplicates) > 15
    rest = write_wet(tmp_path / "rest.gz", [one for one in records if url_of(one) not in duplicates])
    assert documents(tmp_path / "one.out") == plain.build([rest], load_recipe())


def test_masking_does_not_hide_a_page_from_decontamination(articles, tmp_path):
    (tmp_path / "exam.txt").write_text(ADDRESSES.partition(" about")[0])
    wet = write_wet(tmp_path / "in.gz", [record("http://example.org/", f"{articles[0]}\n{ADDRESSES}")])
    recipe = load_recipe("tfds-en", mask_emails=True, mask_ips=True, decontaminate=tmp_path / "exam.txt")
    manifest = build_corpus(wet, tmp_path / "out", recipe)
    (step,) = [step for step in manifest.steps if step.name == "decontaminate"]
    assert step.dropped == {"contaminated": 1}
