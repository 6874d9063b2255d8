"""The dataset card."""

import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import released
from huggingface_hub import DatasetCard

from c4forge.pipelines import Manifest, load_recipe
from c4forge.pipelines.build.in_process import build_in_process
from c4forge.pipelines.build.job import Job
from c4forge.pipelines.corpus.card import dataset_card
from c4forge.pipelines.inputs.inputs import Inputs
from c4forge.pipelines.recipes.card_facts import card_facts
from c4forge.pipelines.recipes.recipe import Recipe
from c4forge.pipelines.steps.core import PageStep


class Undocumented(PageStep):
    model: str = "small"
    threshold: float = 0.5

    def apply(self, pages):
        return pages


def build(inputs, output, recipe):
    job = Job.of(output, recipe)
    build_in_process(job, job.find_sources(Inputs.of(inputs)))
    return (output / "README.md").read_text()


@pytest.fixture(scope="module")
def crawled(sample, tmp_path_factory):
    """The manifest of a corpus from an archive of Common Crawl."""
    folder = tmp_path_factory.mktemp("crawled")
    archive = shutil.copy(sorted(sample.iterdir())[0], folder / "CC-MAIN-20190418-00000.warc.wet.gz")
    build(archive, folder / "out", load_recipe())
    return Manifest.read(folder / "out")


def card_of(manifest, recipe):
    return dataset_card(manifest, card_facts(recipe, manifest)).decode()


def title_of(card):
    return next(line for line in card.splitlines() if line.startswith("# "))


@pytest.mark.parametrize(
    ("name", "changes", "title"),
    [
        ("c4", {}, "# C4, recipe `c4`"),
        ("c4", {"license": "odc-by", "description": "Ours."}, "# C4, recipe `c4`"),
        ("tfds-en", {}, "# C4, recipe `tfds-en`"),
        ("tfds-multilingual", {}, "# mC4, recipe `tfds-multilingual`"),
        ("c4", {"min_sentences": 4}, "# A text corpus, recipe `c4` with changed settings"),
        ("c4-plus", {}, "# A text corpus, recipe `c4-plus`"),
        ("c4", {"steps": ["dedup"]}, "# A text corpus"),
    ],
)
def test_only_c4_is_called_c4(crawled, name, changes, title):
    card = card_of(crawled, load_recipe(name, **changes))
    assert title_of(card) == title
    assert ("C4" in card) == ("C4" in title)
    assert ("Raffel" in card) == ("steps" not in changes)
    assert ("list of bad words" in card) == ("steps" not in changes)
    assert "Common Crawl's terms" in card


def test_a_file_that_only_adds_a_licence_still_builds_c4(crawled, tmp_path):
    (tmp_path / "our-crawl.toml").write_text('base = "c4"\nlicense = "odc-by"')
    card = card_of(crawled, load_recipe(tmp_path / "our-crawl.toml"))
    assert title_of(card) == "# our-crawl"
    assert "Its steps are those of C4" in card


def test_steps_are_listed_with_their_changed_settings_and_no_paths(crawled, tmp_path):
    (tmp_path / "private.txt").write_text("example.org\n")
    listed = load_recipe(
        steps=["block_domains", "dedup"], block_domains=tmp_path / "private.txt", dedup="lines"
    )
    own = Undocumented(model=str(tmp_path / "private"), threshold=0.8)
    card = card_of(crawled, Recipe(steps=(*listed.steps, own)))
    lines = card.partition("have their defaults.\n\n")[2].partition("\n\n")[0].splitlines()
    assert lines == [
        "1. `block_domains`: Drop a page whose URL is in one of the listed domains.",
        "    - `domains = (a file)`",
        "2. `dedup`: Cut each line, paragraph or span of consecutive sentences that is not the first "
        "occurrence of its text.",
        '    - `unit = "lines"`',
        "3. `undocumented`",
        "    - `model = (a file)`",
        "    - `threshold = 0.8`",
    ]
    assert "private" not in card


@pytest.mark.parametrize("text", ["no", "1.0", 'a: "b" # c \\', "--- {[*&!", "自由 😀\t\u200b"])
def test_the_front_matter_is_yaml_whatever_the_recipe_says(crawled, text):
    card = DatasetCard(card_of(crawled, load_recipe(license=text, description=text, name=text)))
    assert card.data.license == text
    assert card.data.configs[0]["config_name"] == "default"


def test_a_table_is_no_crawl_and_its_column_names_stay_text(tmp_path):
    row = {"text": "A post.", "stars": 5, "tags": ["a"], "<img src=x> | [a](b) `c`\n# d": 1.5}
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / "posts.parquet")
    card = build(tmp_path / "posts.parquet", tmp_path / "out", load_recipe())
    assert title_of(card) == "# A text corpus, recipe `c4`"
    assert not any(words in card for words in ("C4", "Common Crawl", "crawled", "WARC", "<img", "[a]"))
    table = card.partition("|---|---|---|\n")[2].partition("\n\n")[0].splitlines()
    assert [line.count("|") for line in table] == [4] * 7
    assert table[4] == "| `stars` | `int64` | Carried from the input |"


def test_the_parents_are_named_without_their_paths(tmp_path):
    first = released.FOLDER / "corpus"
    build(first, tmp_path / "second", load_recipe(steps=["mask_emails"], license="odc-by"))
    card = build(tmp_path / "second", tmp_path / "third", load_recipe(steps=[]))
    parent, grandparent = card.partition("earlier:\n\n")[2].partition("\n\n")[0].splitlines()
    assert parent.endswith("Steps: `mask_emails`. Licence: odc-by.")
    assert grandparent.startswith(
        f"  - Before that, the corpus with build id `{Manifest.read(first).build_id}`"
    )
    assert "No step ran" in card
    assert str(tmp_path) not in card
