"""The step as users meet it: short items, invisible characters, cut quotations, and what it reports."""

import json
import random
import re
import zipfile

import pytest
from crawls import article
from plain_runs import plain_runs

from c4forge.pipelines import Page, Recipe, apply_recipe, build_corpus, load_recipe
from c4forge.pipelines.audit.report import gather_report, report_as_html
from c4forge.pipelines.audit.trial import try_text
from c4forge.pipelines.steps.core import PageStep
from c4forge.pipelines.steps.core.run import run_steps
from c4forge.pipelines.steps.decontaminate import Decontaminate

SHORT = "Which bird nests under the old stone bridge?"
LONG = (
    "A barge carries forty crates down the canal. It unloads a quarter of them at the first "
    "lock beside the mill. How many crates are left when it finally reaches the harbour?"
)
WRAPPED = (
    "A barge carries forty crates down the canal.\nIt unloads a quarter of them at the first\n"
    "lock beside the mill.\nHow many crates are left when it\nfinally reaches the harbour?"
)


def write_lines(path, rows):
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return str(path)


@pytest.fixture
def quiz(tmp_path):
    questions = [
        SHORT,
        LONG,
        "Who wrote it?",
        "Write to ann@mill.example.com about <b>the broken gate</b> today.",
    ]
    return write_lines(tmp_path / "quiz.jsonl", [{"question": one, "answer": "ten"} for one in questions])


def dropped(pages, *files, **settings):
    step = Decontaminate(files=tuple(map(str, files)), **settings)
    return apply_recipe(pages, [step]).dropped_rows.tolist()


def test_a_short_item_matches_only_as_a_whole(quiz):
    pages = [f"Quiz: {SHORT.upper()} Guess.", SHORT.replace("bridge", "wall"), "Who wrote it? Ten."]
    assert dropped(pages, quiz) == [0]
    assert dropped(pages, quiz, min_item_words=3) == [0, 2]
    assert dropped(pages, quiz, min_item_words=13) == []
    (remark,) = apply_recipe(pages, [Decontaminate(files=(quiz,))]).remarks
    assert remark.endswith(
        "quiz.jsonl too short to match (under 8 words): 1 of 4 in question, all 4 in answer."
    )


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("set.csv", "sep=;\nid;question\n1;{}\n2;Why?\n"),
        ("set.csv", 'Quiz of March\n\nid,question\n1,"{}"\n2,Why?\nEnd of the quiz\n'),
        ("set.tsv", 'id\tquestion\n1\t"Why?\n2\t{}\n3\tHow?\ta note\n'),
    ],
)
def test_a_short_item_of_an_irregular_table_matches(tmp_path, name, form):
    (tmp_path / name).write_text(form.format(SHORT))
    assert dropped(["Why?", f"Quiz: {SHORT}"], tmp_path / name) == [1]


def test_short_items_are_counted_even_if_no_page_reaches_the_step(quiz):
    result = apply_recipe(["No end mark"], ["clean_lines", Decontaminate(files=(quiz,))])
    assert result.steps[-1].pages_in == 0
    assert result.remarks[0].endswith("1 of 4 in question, all 4 in answer.")


def test_invisible_characters_hide_nothing(tmp_path):
    marks = "\xad\u200b\u200c\u200d\u200e\u202c\u2060\ufeff\ufe0f\u034f\u3164\U000e0100"
    spellings = [SHORT.replace("nests", f"ne{mark}sts") for mark in marks]
    spellings += [SHORT.replace("old ", f"old{mark}") for mark in "\u200b\u200c\ufeff"]
    spellings.append(SHORT.replace(" ", "\u200b").replace("stone", "st\xado\u200dne"))
    plain = write_lines(tmp_path / "plain.jsonl", [SHORT])
    assert dropped([*spellings, SHORT.replace("old ", "old\xad")], plain) == list(range(len(spellings)))
    for number, spelling in enumerate(spellings[:2] + spellings[-2:]):
        assert dropped([SHORT], write_lines(tmp_path / f"{number}.jsonl", [spelling])) == [0]


ENDINGS = {
    "wrapped": WRAPPED,
    "advert": LONG.replace("canal. ", "canal.\nBuy now\n").replace("mill. ", "mill.\nBuy now\n"),
    "split-by-advert": "Which bird nests under.\nBuy now\nThe old stone bridge?",
    "nothing-remains": SHORT.removesuffix("?"),
    "clean": "",
}


@pytest.mark.parametrize("in_later_pass", [False, True])
def test_cleaning_neither_hides_a_quotation_nor_drops_a_page_for_nothing(quiz, tmp_path, run, in_later_pass):
    steps = "clean_lines,dedup,decontaminate" if in_later_pass else "clean_lines,decontaminate"
    recipe = load_recipe(steps.split(","), decontaminate=quiz, **{"clean_lines.min_words_per_line": 3})
    pages = [Page(f"https://example.org/{name}", f"{article(name)}\n{end}") for name, end in ENDINGS.items()]
    result = apply_recipe(pages, recipe)
    assert result.dropped_rows.tolist() == [0, 1, 2]
    assert set(result.dropped["reason"].to_pylist()) == {"contaminated"}
    (item,) = try_text(pages[0].text, recipe).steps[-1].items
    assert item.text == LONG

    crawl = write_lines(tmp_path / "pages.jsonl", [{"url": page.url, "text": page.text} for page in pages])
    manifest = build_corpus(crawl, tmp_path / "out", recipe, workers=1)
    assert manifest.steps[-1] == result.steps[-1]
    _, printed, _ = run("explain", tmp_path / "out", "example.org/wrapped")
    assert f"quiz.jsonl, row 2, question: {LONG}" in printed


def test_the_report_lists_the_items_and_the_corpus_does_not_hold_them(quiz, tmp_path):
    address = "Write to ann@mill.example.com about <b>the broken gate</b> today."
    texts = [SHORT, f"{SHORT} {address}", "Nothing."]
    rows = [{"url": f"https://example.org/{number}", "text": text} for number, text in enumerate(texts)]
    recipe = load_recipe(["decontaminate", "mask_emails"], decontaminate=quiz)
    build_corpus(write_lines(tmp_path / "pages.jsonl", rows), tmp_path / "out", recipe, workers=1)
    assert not any(b"stone" in path.read_bytes() for path in (tmp_path / "out").rglob("*.*"))

    report = gather_report(tmp_path / "out")
    (found,) = [step.matches for step in report.steps if step.matches]
    assert [(item.row, item.text, [page.url[-1] for page in item.pages]) for item in found.items] == [
        (1, SHORT, ["0", "1"]),
        (4, address.replace("ann@mill.", "email@"), ["1"]),
    ]
    page = report_as_html([report])
    assert "quiz.jsonl, row 4, question" in page and "<b>the" not in page and "ann@" not in page

    write_lines(tmp_path / "quiz.jsonl", [{"question": "Another set altogether."}])
    (found,) = [step.matches for step in gather_report(tmp_path / "out").steps if step.matches]
    assert [(item.row, item.text) for item in found.items] == [(1, None), (4, None)]


class CutMarkedLines(PageStep):
    rewrites_text = True

    def apply(self, pages):
        return pages.with_text([without_marked_lines(text) for text in pages.text.strings()])


def without_marked_lines(text):
    return re.sub(r"(?m)^#.*$", "", text)


def plain_quotes(item, text_as_read, shortest, longest):
    """Say whether a page quotes an item, by the definition in the manual."""
    now, before, item = (
        text.replace("\xad", "") for text in (without_marked_lines(text_as_read), text_as_read, item)
    )
    length = min(longest, len(plain_runs(item, 1)))
    if length < shortest:
        return False
    runs = set(plain_runs(item, length))
    piece_words = min(3, shortest)
    quoted = runs.intersection(plain_runs(before, length))
    pieces = {piece for run in quoted for piece in plain_runs(" ".join(run), piece_words)}
    return bool(
        runs.intersection(plain_runs(now, length)) or pieces.intersection(plain_runs(now, piece_words))
    )


@pytest.mark.parametrize(("shortest", "longest", "vocabulary"), [(8, 13, 50), (4, 6, 5), (2, 5, 12)])
def test_the_items_found_are_those_of_a_plain_oracle(tmp_path, shortest, longest, vocabulary):
    generator = random.Random(shortest)

    def words(most):
        return [f"wé{generator.randrange(vocabulary)}" for _ in range(generator.randrange(most))]

    def written(some):
        gaps = [" ", " ", ", ", " ", "\n", "\n", "\n#"]
        return "".join(
            word.replace("é", generator.choice(["é", "É\xad"])) + generator.choice(gaps) for word in some
        )

    items = [words(20) for _ in range(16)]
    texts = [written(items_words) for items_words in items]
    pages = [
        written(words(9) + generator.choice(items)[generator.randrange(2) :] + words(9)) for _ in range(150)
    ]
    step = Decontaminate(
        files=(write_lines(tmp_path / "set.jsonl", texts),),
        min_item_words=shortest,
        contamination_words=longest,
    )
    recipe = Recipe(steps=(CutMarkedLines(), step))
    log = run_steps(recipe.placed_steps, recipe.batch_of_pages([Page("", page) for page in pages])).log
    expected = {
        (number, row)
        for number, page in enumerate(pages)
        for row, item in enumerate(texts, 1)
        if plain_quotes(item, page, shortest, longest)
    }
    assert set(log.matches.rows()[["page", "row"]].tolist()) == expected
    assert set(log.drops.rows()["page"].tolist()) == {number for number, _ in expected}
    assert 30 < len(log.drops) < len(pages)


def test_every_item_of_sst2_and_squad_is_caught(data):
    sst2 = [data / "tasks/sst2/dev.tsv", data / "tasks/sst2/train.tsv"]
    squad = data / "tasks/squad/dev-v1.1.json.zip"
    items = {line.split("\t")[1] for path in sst2 for line in path.read_text().splitlines()}
    with zipfile.ZipFile(squad) as file:
        articles = json.loads(file.read("dev-v1.1.json"))["data"]
    for paragraph in (paragraph for one in articles for paragraph in one["paragraphs"]):
        items.add(paragraph["context"])
        for asked in paragraph["qas"]:
            items.update([asked["question"]], (answer["text"] for answer in asked["answers"]))
    pages = [f"Before it. {item} And after." for item in sorted(items) if plain_runs(item, 8)]
    assert len(pages) > 40_000
    assert dropped(pages, *sst2, squad) == list(range(len(pages)))
