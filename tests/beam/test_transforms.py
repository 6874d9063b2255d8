"""The PTransforms, in a pipeline of the user's own."""

import apache_beam as beam
import plain
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing.util import assert_that, equal_to
from crawls import members, random_records, shard_bytes

from c4forge.pipelines import (
    BuildCorpus,
    CleanPages,
    KeepEnglish,
    Page,
    ReadWet,
    UsageError,
    build_corpus,
    load_recipe,
)


def pipeline():
    return beam.Pipeline("FnApiRunner", PipelineOptions([]))


@pytest.mark.parametrize("name", ["c4", "tfds-en"])
def test_pages_go_through_the_same_rules(sample, name):
    steps = {step.name: step for step in load_recipe(name).steps}
    pages = plain.read_pages(sample.iterdir())
    results = []
    for step_name in ("strip_lines", "clean_lines", "english_only"):
        plain.STEPS[step_name](pages, steps[step_name])
        pages = [page for page in pages if not page.drop_reason]
        results.append([(page.url, page.date, page.text) for page in pages])
    read, cleaned, english = results
    assert len(read) > len(cleaned) > len(english) > 20
    with pipeline() as p:
        pages = p | beam.Create([str(sample)])
        for step, expected in ((ReadWet, read), (CleanPages, cleaned), (KeepEnglish, english)):
            pages |= step(name)
            found = pages | f"Show{step.__name__}" >> beam.Map(
                lambda page: (page.url, page.timestamp, page.text)
            )
            assert_that(found, equal_to(expected), label=f"Check{step.__name__}")


def test_pages_can_come_from_anywhere():
    page = Page("u:1", "Menu\r\nIt rains a lot here.[1] We stay in.")
    with pipeline() as p:
        cleaned = p | beam.Create([page]) | CleanPages(load_recipe(min_sentences=2))
        assert_that(cleaned, equal_to([Page("u:1", "It rains a lot here. We stay in.")]))


def test_cleaned_pages_are_masked_as_the_recipe_says():
    recipe = load_recipe(min_sentences=1, mask_emails=True, mask_ips=True)
    page = Page("u:1", "Write to jo@mail.org or go to 8.8.4.4 for more.")
    with pipeline() as p:
        cleaned = p | beam.Create([page]) | CleanPages(recipe)
        assert_that(
            cleaned, equal_to([Page("u:1", "Write to email@example.com or go to 192.0.2.1 for more.")])
        )


def test_reading_refuses_a_list_of_urls_that_it_cannot_apply(tmp_path):
    (tmp_path / "urls.txt").write_text("https://example.org/a\n")
    with pytest.raises(UsageError, match=r"cannot apply allow_urls.*Use BuildCorpus"):
        ReadWet(load_recipe(allow_urls=tmp_path / "urls.txt"))


def test_the_graph_names_each_pass_and_round(tmp_path):
    p = pipeline()
    p | beam.Create([]) | BuildCorpus(tmp_path / "corpus", "c4")
    labels = {part for label in p.applied_labels for part in label.split("/")}
    assert {label for label in labels if label.startswith(("Pass ", "Round "))} == {
        "Pass 1 (extractor to bad_words)",
        "Round 1 (newest_capture)",
        "Pass 2 (newest_capture to dedup)",
        "Round 2 (dedup)",
        "Pass 3 (dedup to split)",
    }


def test_build_corpus_yields_the_shards_of_the_command(sample, tmp_path):
    manifest = build_corpus(sample, tmp_path / "call", "tfds-en")
    with pipeline() as p:
        shards = p | beam.Create(sorted(sample.iterdir())) | BuildCorpus(tmp_path / "beam", "tfds-en")
        assert_that(shards, equal_to(manifest.shards))
    assert shard_bytes(tmp_path / "beam") == shard_bytes(tmp_path / "call")
    assert not list((tmp_path / "beam").glob(".*"))


@pytest.mark.parametrize("transform", [lambda _, **allow: ReadWet(**allow), BuildCorpus])
def test_damage_fails_the_pipeline_unless_allowed(tmp_path, transform):
    (tmp_path / "cut.gz").write_bytes(b"".join(members(random_records(0, 3)))[:-99])
    with pytest.raises(Exception, match="ends inside record 3"), pipeline() as p:
        p | beam.Create([tmp_path / "cut.gz"]) | transform(tmp_path / "refused")
    with pipeline() as p:
        made = p | beam.Create([tmp_path / "cut.gz"]) | transform(tmp_path / "allowed", allow_damaged=True)
        assert_that(made | beam.combiners.Count.Globally(), equal_to([2]))
