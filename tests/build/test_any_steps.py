"""A build of any list of steps gives what plain Python gives when it applies them one by one.

The build cuts the list into passes, runs steps ahead, stages pages and skips repeated checks. The oracle
does none of that. C4's steps are checked against `plain`. The other kernels have twins in their own tests,
and here they get one page at a time.
"""

import collections
import random
import tempfile
from pathlib import Path

import plain
import plain_dedup
import pyarrow.parquet as pq
import pytest
from crawls import article, prose, random_records, record, write_wet
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from c4forge.pipelines import Manifest, Page, load_recipe
from c4forge.pipelines.audit.verify import verify_corpus
from c4forge.pipelines.build.in_process import build_in_process
from c4forge.pipelines.build.job import Job
from c4forge.pipelines.inputs.inputs import Inputs
from c4forge.pipelines.steps.core.run import PlacedStep, run_steps

GERMAN = "Der Weg führt um den See und dauert drei Stunden. Unterwegs gibt es zwei Gasthäuser."
RULES = """
def has_mark(line):
    return "?" in line or line.startswith("The ")

def ends_in_seven(page):
    return page.url.endswith("7")

def without_first_line(page):
    return page.text.partition("\\n")[2]

def length(page):
    return len(page.text)
"""


def special_records(seed):
    """Yield pages on which each step has something to do. The files share their texts and some URLs."""
    rng = random.Random(seed)
    texts = {
        "copy": article("copy"),
        "near-copy": f"{article('near')}\nThis is version {seed} of the page.",
        "german": "\n".join([GERMAN] * 4),
        "half-german": f"{article('half')}\n{GERMAN} Das ist Seite {seed}. Mehr steht hier nicht.",
        "untidy": f"  {prose(rng)}  \r\n\r\n{article(seed)}\n",
        "blank": " \n ",
        "contact": f"{article(f'mail {seed}')}\nWrite to jo{seed}@mail.org or go to 8.8.4.{seed} for more.",
        "code": f"{article(f'code {seed}')}\nThe block begins with {{ and then goes on.",
        "rude": f"{article(f'rude {seed}')}\nBlue tits nest in the box every spring.",
        "echo": "\n".join([article(f"echo {seed}")] * 3),
    }
    for name, text in texts.items():
        yield record(f"https://site{seed}.example.com/{name}", text, f"2019-04-19T10:00:0{seed}Z")
    yield record("https://example.net/again", article(f"again {seed}"), f"2019-04-20T10:00:0{seed}Z")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Give a folder with a crawl of three files, and the lists and rules that some steps need."""
    folder = tmp_path_factory.mktemp("any_steps")
    for seed in range(3):
        write_wet(folder / "crawl" / f"{seed}.gz", [*random_records(seed, 12, 4), *special_records(seed)])
    urls = [page.url for page in plain.read_pages(sorted((folder / "crawl").iterdir()))]
    (folder / "urls.txt").write_text("\n".join(url for url in urls if plain.md5(url) % 5))
    (folder / "takedown.txt").write_text("\n".join(url for url in urls if plain.md5(url) % 5 == 1))
    (folder / "questions.txt").write_text(article("mail 1").splitlines()[0])
    (folder / "any_steps_rules.py").write_text(RULES)
    return folder


def step(name, **settings):
    """Return a strategy for one step, as a recipe file has it. Each setting is a list of choices."""
    choices = {setting: st.sampled_from(values) for setting, values in settings.items()}
    return st.fixed_dictionaries({"step": st.just(name)} | choices)


STEPS = {
    "strip_lines": step("strip_lines", max_page_chars=[1500, 190_000], header_prefixes=[[], ["Home"]]),
    "block_domains": step("block_domains", domains=[["site1.example.com"], ["example.net"]]),
    "allow_domains": step("allow_domains", domains=[["example.com", "example.org"], ["example.com"]]),
    "newest_capture": step("newest_capture"),
    "allow_urls": step("allow_urls", files=["urls.txt"]),
    "block_urls": step("block_urls", files=["takedown.txt"]),
    "page_rewrites": step("page_rewrites", functions=["any_steps_rules:without_first_line"]),
    "page_scores": step("page_scores", functions=["any_steps_rules:length"]),
    "keep_if": step("keep_if", condition=["'window' in text", "timestamp >= 2019-04-19"]),
    "min_long_lines": step("min_long_lines", lines=[1, 2], long_line_chars=[100, 250]),
    "clean_lines": step("clean_lines", min_sentences=[1, 5], min_words_per_line=[3, 8]),
    "line_rules": step("line_rules", functions=["any_steps_rules:has_mark"]),
    "page_rules": step("page_rules", functions=["any_steps_rules:ends_in_seven"]),
    "english_only": step("english_only", min_english_probability=[0.5, 0.99]),
    "languages": step("languages", codes=[["en"], ["de", "en"]]),
    "bad_words": step("bad_words", words=["en", ["window", "blue tits"]]),
    "gopher_quality": step("gopher_quality", min_words=[20, 100]),
    "gopher_repetition": step("gopher_repetition"),
    "fineweb_quality": step("fineweb_quality", min_punctuated_line_share=[0.12, 0.9]),
    "decontaminate": step("decontaminate", files=["questions.txt"]),
    "near_duplicates": step("near_duplicates", minhash_band_size=[3, 8]),
    "dedup": step("dedup", unit=["lines", "sentences", "paragraphs"], span_sentences=[1, 3]),
    "repeated_substrings": step("repeated_substrings", always_cut_bytes=[64, 200]),
    "mask_emails": step("mask_emails"),
    "mask_ips": step("mask_ips"),
    "split": step("split", validation_one_in=[2, 5]),
}
# The planner's work lies around the corpus steps, so they are drawn more often.
CORPUS_STEPS = st.one_of(STEPS[name] for name in ("newest_capture", "allow_urls", "near_duplicates", "dedup"))
STEP_LISTS = st.lists(st.one_of(STEPS.values()).map(dict) | CORPUS_STEPS.map(dict), max_size=8)


def is_in_domains(page, step):
    host = page.url.split("/")[2]
    return any(host == domain or host.endswith(f".{domain}") for domain in step.domains)


def block_domains(pages, step):
    for page in pages:
        if is_in_domains(page, step):
            page.drop_reason = "blocked_domain"


def allow_domains(pages, step):
    for page in pages:
        if not is_in_domains(page, step):
            page.drop_reason = "unlisted_domain"


def allow_urls(pages, step):
    listed = {plain.normalize(url) for url in Path(step.files[0]).read_text().splitlines()}
    for page in pages:
        if plain.normalize(page.url) not in listed:
            page.drop_reason = "unlisted_url"


def block_urls(pages, step):
    listed = {plain.normalize(url) for url in Path(step.files[0]).read_text().splitlines()}
    for page in pages:
        if plain.normalize(page.url) in listed:
            page.drop_reason = "blocked_url"


def batch_of(page):
    return load_recipe(steps="none").batch_of_pages([Page(page.url, page.text, page.date)])


def near_duplicates(pages, step):
    seen = set()
    for page in sorted(pages, key=lambda page: plain.md5(page.url)):
        bands = set(map(tuple, step.keys(batch_of(page)).hashes.tolist()))
        if bands & seen:
            page.drop_reason = "near_duplicate"
        seen |= bands


def dedup(pages, step):
    if step.unit == "paragraphs":
        plain_dedup.apply_in_rank_order(pages, plain_dedup.cut_paragraphs, min_sentences=step.min_sentences)
    else:
        plain.dedup(pages, step)


def repeated_substrings(pages, step):
    settings = {"always_cut_bytes": step.always_cut_bytes, "min_sentences": step.min_sentences}
    plain_dedup.apply_in_rank_order(pages, plain_dedup.cut_substrings, **settings)


def one_page_at_a_time(pages, step):
    for page in pages:
        kept = run_steps([PlacedStep(1, step)], batch_of(page))
        if len(kept):
            (page.text,) = kept.text.strings()
        else:
            (page.drop_reason,) = kept.log.reasons_since(0)


ORACLES = plain.STEPS | {
    function.__name__: function
    for function in (
        block_domains,
        allow_domains,
        allow_urls,
        block_urls,
        dedup,
        repeated_substrings,
        near_duplicates,
    )
}


def apply_one_by_one(paths, recipe):
    """Return the sorted documents, and each step's count of drops by reason."""
    pages = plain.read_pages(paths)
    drops = []
    for placed in recipe.placed_steps:
        ORACLES.get(placed.step.name, one_page_at_a_time)(pages, placed.step)
        drops.append(collections.Counter(page.drop_reason for page in pages if page.drop_reason))
        pages = [page for page in pages if not page.drop_reason]
    return sorted((page.url, page.date, page.split, page.text) for page in pages), drops


def build(paths, recipe, output):
    """Return the same two things as `apply_one_by_one`, from a real build."""
    build_in_process(Job.of(output, recipe), Inputs.of(paths).find_sources(), min_partitions=3)
    manifest = Manifest.read(output)
    documents = [
        (row["url"], row["timestamp"], shard.split, row["text"])
        for shard in manifest.shards
        for row in pq.read_table(Path(output, shard.path)).to_pylist()
    ]
    # The first record is that of reading.
    drops = [collections.Counter(record.dropped) for record in manifest.steps[1:]]
    return sorted(documents), drops


def named(*names):
    return [{"step": name} for name in names]


@settings(max_examples=80, phases=[Phase.explicit, Phase.generate, Phase.shrink])
@given(steps=STEP_LISTS)
@example(steps=[])
@example(steps=[{"step": "repeated_substrings"}, {"step": "dedup", "unit": "paragraphs"}])
@example(
    steps=[
        {"step": "dedup"},
        {"step": "page_scores", "functions": "any_steps_rules:length"},
        {"step": "split"},
    ]
)
@example(steps=named("dedup", "newest_capture", "dedup", "near_duplicates", "newest_capture"))
@example(steps=named("english_only", "newest_capture", "mask_emails", "dedup", "english_only"))
def test_a_build_equals_its_steps_applied_one_by_one(folder, steps):
    paths = sorted((folder / "crawl").iterdir())
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as temporary:
        patch.chdir(folder)
        recipe = load_recipe(steps=steps, rule_folder=folder)
        output = f"{temporary}/corpus"
        documents, drops = build(paths, recipe, output)
        expected_documents, expected_drops = apply_one_by_one(paths, recipe)
        assert drops == expected_drops
        assert documents == expected_documents
        assert verify_corpus(output, deep=True) == []
