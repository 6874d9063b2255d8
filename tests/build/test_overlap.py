"""Inputs, outputs and work folders that lie in one another."""

import pytest
from crawls import article, documents, files_in, random_records, record, shard_bytes, write_rows, write_wet

from c4forge.pipelines import Manifest, build_corpus


def page(number):
    return record(f"http://example.org/{number}", f"Menu\n{article(number)}")


def input_names(corpus):
    return [file.name for file in Manifest.read(corpus).inputs]


@pytest.mark.parametrize(
    "inputs", [["out/train", "out/validation"], ["out"], ["out/train/*.parquet"], ["link/train"]], ids=str
)
def test_a_build_that_would_replace_its_inputs_is_refused(sample, tmp_path, run, inputs):
    build_corpus(sample, tmp_path / "out")
    (tmp_path / "link").symlink_to(tmp_path / "out")
    before = files_in(tmp_path / "out")
    status, _, err = run(
        "build", *(tmp_path / name for name in inputs), "-o", tmp_path / "out", "--overwrite"
    )
    assert (status, err.count("\n")) == (2, 1)
    assert "would replace" in err
    assert files_in(tmp_path / "out") == before


def test_a_build_into_its_input_folder_reads_every_file_of_the_users(tmp_path):
    for number, name in enumerate(["a.wet.gz", "train/b.wet.gz", "validation/c.wet.gz", "index/d.wet.gz"]):
        write_wet(tmp_path / name, [page(number)])
    first = build_corpus(tmp_path, tmp_path)
    assert first.pages_out == 4
    assert build_corpus(tmp_path, tmp_path, overwrite=True).inputs == first.inputs


@pytest.mark.parametrize("argument", ["crawl", "crawl/*", "crawl/**/*"])
def test_a_corpus_among_raw_files_is_left_out_and_named(tmp_path, run, argument):
    write_wet(tmp_path / "crawl/0.wet.gz", random_records(0, 40))
    build_corpus(tmp_path / "crawl", tmp_path / "crawl/a", "tfds-en")
    build_corpus(tmp_path / "crawl/0.wet.gz", tmp_path / "alone")
    status, _, err = run("build", tmp_path / argument, "-o", tmp_path / "crawl/b")
    assert (status, input_names(tmp_path / "crawl/b")) == (0, ["0.wet.gz"])
    assert f"Left out what c4forge built earlier: {tmp_path}/crawl/a" in err
    assert shard_bytes(tmp_path / "crawl/b") == shard_bytes(tmp_path / "alone")


def test_a_folder_of_corpora_is_read_and_said_to_be(tmp_path, run):
    for number in range(2):
        build_corpus(write_wet(tmp_path / f"{number}.gz", [page(number)]), tmp_path / f"corpora/{number}")
    status, _, err = run("build", tmp_path / "corpora", "-o", tmp_path / "out")
    assert (status, len(documents(tmp_path / "out"))) == (0, 2)
    assert "Reading the documents of what c4forge built earlier" in err


def test_pages_beside_a_corpus_are_not_skipped_in_silence(tmp_path, run):
    build_corpus(write_wet(tmp_path / "data/raw.wet.gz", [page(0)]), tmp_path / "data")
    status, _, err = run("build", tmp_path / "data", "-o", tmp_path / "out")
    assert status == 2
    assert "raw.wet.gz, and either could be meant" in err


def test_a_report_beside_a_corpus_is_no_input(sample, tmp_path, run):
    first = build_corpus(sample, tmp_path / "a")
    assert run("report", tmp_path / "a", "-o", tmp_path / "a/report.html")[0] == 0
    assert build_corpus(tmp_path / "a", tmp_path / "b").pages_in == first.pages_out


def test_files_that_other_tools_write_beside_their_data_are_left_out(tmp_path, run):
    write_rows(tmp_path / "in/part-0.json", [{"text": article(0), "url": "http://example.org/"}])
    write_rows(tmp_path / "in/_temporary/0/part-1.json", [{"text": article(1)}])
    for name in ("_SUCCESS", "README.md", "LICENSE", ".part-0.json.crc", "SHA256SUMS", "dataset_info.json"):
        (tmp_path / "in" / name).write_text("" if name == "_SUCCESS" else "About this data")
    status, _, err = run("build", tmp_path / "in", "-o", tmp_path / "out")
    assert (status, input_names(tmp_path / "out")) == (0, ["part-0.json"])
    assert "Left out what holds no pages" in err


def test_an_output_inside_the_staging_folder_is_refused(sample, tmp_path, run):
    status, _, err = run("build", sample, "-o", tmp_path / "c4forge-staging/passes", "--work", tmp_path)
    assert (status, "where work is kept" in err) == (2, True)


def test_outputs_that_share_work_leave_each_others_staging(sample, tmp_path):
    work = tmp_path / "work"
    build_corpus(sample, tmp_path / "a", work=work, keep_work=True)
    kept = files_in(work)
    for name, recipe in {"same": "c4", "other": "tfds-en"}.items():
        build_corpus(sample, tmp_path / name, recipe, work=work)
        assert files_in(work) == kept
    build_corpus(sample, tmp_path / "a", work=work, overwrite=True)
    assert not work.exists()


def test_an_edited_card_is_kept_and_named(sample, tmp_path, run):
    build_corpus(sample, tmp_path)
    assert run("build", sample, "-o", tmp_path, "--overwrite")[2].count("edited") == 0
    edited = (tmp_path / "README.md").read_text() + "\nLicence: ask us.\n"
    (tmp_path / "README.md").write_text(edited)
    status, _, err = run("build", sample, "-o", tmp_path, "--overwrite")
    (copy,) = tmp_path.glob("README.edited-*.md")
    assert (status, copy.read_text()) == (0, edited)
    assert copy.name in err
