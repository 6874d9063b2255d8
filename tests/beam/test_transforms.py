"""The PTransforms, in a pipeline of the user's own."""

import apache_beam as beam
import plain
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing.util import assert_that, equal_to
from crawls import members, random_records, shard_bytes

from c4forge.pipelines import BuildCorpus, CleanPages, KeepEnglish, Page, ReadWet, build_corpus, load_recipe
from c4forge.pipelines.fates import Fate


def pipeline():
    return beam.Pipeline("FnApiRunner", PipelineOptions([]))


@pytest.mark.parametrize("name", ["c4", "tfds-en"])
def test_pages_go_through_the_same_rules(sample, name):
    recipe = load_recipe(name)
    read = [
        (url, date, plain.tidy(body, recipe))
        for path in sample.iterdir()
        for url, date, body in plain.read(path)
    ]
    read = [page for page in read if 0 < len(page[2]) <= recipe.max_page_chars]
    cleaned = [(url, date, plain.clean(text, recipe)) for url, date, text in read]
    cleaned = [(url, date, text) for url, date, (fate, text, _) in cleaned if fate == Fate.KEPT]
    english = [page for page in cleaned if plain.is_english(page[2], recipe)]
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
