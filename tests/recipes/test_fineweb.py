"""The recipe fineweb: its steps, a whole build, and every page's outcome against datatrove's."""

import itertools
import subprocess

import fineweb as benchmark
import pyarrow.parquet as pq
import pytest
from crawls import record, write_wet
from warcio import ArchiveIterator

from c4forge.pipelines import load_recipe
from c4forge.pipelines.build.in_process import build_in_process
from c4forge.pipelines.build.job import Job
from c4forge.pipelines.corpus.manifest import Manifest
from c4forge.pipelines.inputs.inputs import Inputs

STEPS = [
    *("url_filter", "extractor", "fasttext_language", "gopher_repetition", "gopher_quality", "clean_lines"),
    *("fineweb_quality", "near_duplicates", "mask_emails", "mask_ips"),
]
ARTICLE = """\
The garden at the end of the lane was planted long before the house was built
Nobody knows who chose the pear trees, but their fruit is still the best in the valley. [1]
[2] [3] [4]
Visitors may walk along the southern wall and rest on any of the benches there.
Write to gardener@example.org if you would like to bring a larger group with you.
Volunteers meet every second Saturday to weed, prune and mend the old fences."""


def test_it_has_the_steps_of_datatrove_in_their_order():
    assert [placed.step.name for placed in load_recipe("fineweb").placed_steps] == STEPS


@pytest.mark.parametrize(
    ("changes", "added", "after"),
    [
        ({"decontaminate": "test.txt"}, "decontaminate", "fineweb_quality"),
        ({"dedup": "lines"}, "dedup", "near_duplicates"),
        ({"split": True}, "split", "mask_ips"),
    ],
)
def test_an_added_step_has_its_usual_place_and_brings_no_second_language_check(changes, added, after):
    expected = STEPS.copy()
    expected.insert(STEPS.index(after) + 1, added)
    assert [step.name for step in load_recipe("fineweb", **changes).steps] == expected


def test_a_corpus_is_deduplicated_masked_credited_and_verified(tmp_path, run):
    short_lines = map(" ".join, itertools.batched(reversed(ARTICLE.split()), 3, strict=False))
    menu = "\n".join([ARTICLE, *short_lines])
    texts = {"first": ARTICLE, "copy": ARTICLE + " Welcome!", "menu": menu}
    crawl = write_wet(
        tmp_path / "in.gz", [record(f"https://example.org/{name}", texts[name]) for name in texts]
    )
    recipe = load_recipe("fineweb", url_filter=False, fasttext_language=False)
    corpus = tmp_path / "corpus"
    build_in_process(Job.of(corpus, recipe), Inputs.of([crawl]).find_sources())

    manifest = Manifest.read(corpus)
    dropped = {step.name: step.dropped for step in manifest.steps if step.pages_out < step.pages_in}
    assert dropped == {"fineweb_quality": {"poor_lines": 1}, "near_duplicates": {"near_duplicate": 1}}
    assert manifest.counts["fineweb"] == {"too_few_punctuated_lines": 1}
    shown = run("show", corpus)[1]
    assert "pear trees" in shown
    assert "gardener@" not in shown
    assert "This corpus is not the released FineWeb" in (corpus / "README.md").read_text()
    assert run("verify", corpus, "--deep")[0] == 0


def short_pages(path):
    with open(path, "rb") as file:
        for entry in ArchiveIterator(file):
            text = entry.content_stream().read()
            if entry.rec_type == "conversion" and len(text) < 6000:
                yield record(entry.rec_headers["WARC-Target-URI"], text)


def test_real_pages_have_the_outcome_text_and_reason_that_datatrove_gives(data, yardsticks, tmp_path):
    scripts, python = yardsticks
    script = scripts / "datatrove_fineweb.py"
    model = subprocess.check_output([python, script, "--model-path"], text=True).strip()
    records = itertools.chain.from_iterable(map(short_pages, sorted(data.glob("pages/*.wet.gz"))))
    inputs = [str(write_wet(tmp_path / "pages.gz", list(records)[::5]))]

    recipe = load_recipe("fineweb", **benchmark.changes_for(model, minhash=False))
    pages = list(benchmark.compare(inputs, recipe, benchmark.run_peer(inputs, python, model, script)))
    assert [page for page in pages if page.ours != page.peers] == []
    assert {page.peers.step for page in pages} >= {"", *STEPS[2:7]}


def test_a_warc_file_is_extracted_and_filtered(data, tmp_path):
    with open(data / "pages/articles.warc.gz", "rb") as file:
        entries = ArchiveIterator(file)
        offsets = [entries.get_record_offset() for _ in itertools.islice(entries, 9)]
        file.seek(0)
        (tmp_path / "some.warc.gz").write_bytes(file.read(offsets[-1]))
    recipe = load_recipe("fineweb", url_filter=False, fasttext_language=False)
    build_in_process(Job.of(tmp_path / "corpus", recipe), Inputs.of(tmp_path / "some.warc.gz").find_sources())
    texts = pq.read_table(tmp_path / "corpus/train")["text"].to_pylist()
    assert texts
    assert not any("</p>" in text for text in texts)
