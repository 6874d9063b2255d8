"""Evaluation files in each form, and the search for their runs against its plain twin."""

import csv
import gzip
import io
import json
import random
import subprocess
import sys
import zipfile
from compression import zstd

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from plain_runs import plain_runs

from c4forge.pipelines.errors import UsageError
from c4forge.pipelines.steps.decontaminate import Decontaminate, evaluation_files, index, item_runs
from c4forge.pipelines.steps.decontaminate.evaluation_files import read_items
from c4forge.pipelines.steps.decontaminate.index import IndexSettings, open_index
from c4forge.pipelines.steps.decontaminate.quotations import find_quotations
from c4forge.pipelines.text.texts import Texts

PASSAGE = '"Yes," said Zoë; the café\nby the river | opens at nine, rain or shine'
OTHER = "one two three four five six seven eight nine ten eleven twelve"
PAGE = "Menu\nYES said zoë: the Café by the river opens at nine (rain or shine)."
LINES = f"{json.dumps({'id': 1, 'q': OTHER})}\n\n{json.dumps({'a': [{'b': PASSAGE}]})}\n".encode()


def table(**dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows([["id", "text"], ["thirteen", OTHER], ["thirteen", PASSAGE]])
    return out.getvalue().encode()


def parquet(**columns):
    out = io.BytesIO()
    pq.write_table(pa.table(columns), out)
    return out.getvalue()


def archive(members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in members.items():
            file.writestr(name, content)
    return out.getvalue()


def file_bits(pages, *paths, run_words=13):
    """Return a number for each page, in which bit i is set if it shares a run with the file i."""
    files = tuple(map(str, paths))
    Decontaminate(files=files).check()
    opened = open_index(IndexSettings(files, (), run_words, run_words))
    bits = [0] * len(pages)
    for page, item in find_quotations(Texts.of(pages), opened.table).tolist():
        bits[page] |= 1 << opened.place_of(item).file
    return bits


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


FORMS = {
    "set.jsonl": LINES,
    "lines.json": b"\xef\xbb\xbf" + LINES.replace(b"\n", b"\r\n"),
    "json-by-another-name.txt": LINES,
    "pretty.JSON": json.dumps([OTHER, "thirteen", {"data": [PASSAGE]}], indent=2),
    "repeated-key.json": f'{{"a": {json.dumps(PASSAGE)}, "a": null}}',
    "set.csv": table(),
    "semicolons.csv": table(delimiter=";"),
    "quoted.tsv": table(delimiter="\t"),
    "bare.tsv": f'id\ttext\n1\t"open\nthirteen\t{OTHER}\nthirteen\t{" ".join(PASSAGE.split())}\n',
    "titled.csv": f"A title\n1,{PASSAGE}\n",
    "set.parquet": parquet(id=[1, 2], turns=[[{"text": OTHER}, {"text": "thirteen"}], [{"text": PASSAGE}]]),
    "set.txt": PASSAGE,
    "set.jsonl.gz": gzip.compress(LINES[:99]) + gzip.compress(LINES[99:]),
    "set.csv.zst": zstd.compress(table()[:99]) + zstd.compress(table()[99:]),
    "set.zip": archive(
        {
            "a/": "",
            "a/b.jsonl.gz": gzip.compress(LINES),
            "__MACOSX/x": b"\xff",
            "LICENSE": f"{OTHER} thirteen",
        }
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_yields_its_runs_and_none_across_passages(save, name):
    pages = [PAGE, f"{OTHER} thirteen", f"thirteen {OTHER}", ""]
    assert file_bits(pages, save(name, FORMS[name])) == [1, 0, 0, 0]


REFUSED = {
    "empty.txt": (b"", "holds no text"),
    "numbers.jsonl": ('{"label": 1}', "holds no text"),
    "empty.zip": (archive({}), "holds no text"),
    "short.json": (json.dumps(PASSAGE.split()), "no item of 13 words"),
    "latin.txt": (PASSAGE.encode("latin-1"), r"not UTF-8 text \(line 1\)"),
    "wide.txt": (OTHER.encode("utf-16-le"), "not UTF-8"),
    "gzipped.jsonl": (gzip.compress(LINES), "not UTF-8.*then .gz"),
    "cut.jsonl": (LINES[:-9], "cannot be read as JSON.*line 3"),
    "deep.json": ("[" * 100_000, "cannot be read as JSON"),
    "cut.jsonl.gz": (gzip.compress(LINES)[:-9], "cannot be read as .gz"),
    "cut.jsonl.zst": (zstd.compress(LINES)[:-9], "cannot be read as .zst"),
    "cut.zip": (FORMS["set.zip"][:-30], "cannot be read as .zip"),
    "cut.parquet": (FORMS["set.parquet"][:-9], "cannot be read as .parquet"),
    "member.zip": (archive({"good.txt": PASSAGE, "bad.txt": b"\n\xff"}), r"not UTF-8 text \(line 2\)"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_useless_file_is_refused_with_its_name_and_cause(save, name):
    content, cause = REFUSED[name]
    with pytest.raises(UsageError, match=f"{name} .*{cause}"):
        file_bits([], save("good.txt", PASSAGE), save(name, content))


def test_limits(save, monkeypatch):
    monkeypatch.setattr(evaluation_files, "MAX_BYTES", 2**20)
    half = b"word " * 120_000
    for name, content in {
        "big.txt": half * 2,
        "big.txt.gz": gzip.compress(half * 2),
        "big.zip": archive({"a.txt": half, "b.txt": half}),
        "big.parquet": parquet(text=[half.decode()] * 2),
    }.items():
        with pytest.raises(UsageError, match=f"{name} holds more than 1 MiB"):
            list(read_items(str(save(name, content))))
    path = save("set.txt", PASSAGE)
    assert file_bits([PAGE], *[path] * 63) == [2**63 - 1]
    assert file_bits([PAGE]) == [0]
    with pytest.raises(UsageError, match="64 evaluation files"):
        Decontaminate(files=(str(path),) * 64).check()
    monkeypatch.setattr(index, "MAX_RUNS", 3)
    with pytest.raises(UsageError, match="more than 3 runs"):
        file_bits([], path, path)


def test_tokenised_text_matches_its_source_and_its_copies(save):
    tokenised = "it 's a film -lrb- of sorts -rrb- that does n't know the cafe\u0301 &amp; ca n't end"
    source = "It’s a film (of sorts) that doesn’t know the café & can't end."
    assert file_bits([source, tokenised, source.replace("know", "see")], save("sst.txt", tokenised)) == [
        1,
        1,
        0,
    ]


@pytest.mark.parametrize(("run_words", "vocabulary"), [(1, 4000), (3, 16), (5, 6), (13, 2)])
def test_contamination_matches_its_twin(save, monkeypatch, run_words, vocabulary):
    monkeypatch.setattr(item_runs, "_BATCH_CHARACTERS", 500)
    generator = random.Random(run_words)
    words = [f"Wé{number}" for number in range(vocabulary)]

    def text():
        chosen = generator.choices(words, k=generator.randrange(40))
        return "".join(word + generator.choice([" ", ", ", "\n", "—"]) for word in chosen)

    sets = [[text() for _ in range(20)] for _ in range(5)]
    pages = [text().upper() for _ in range(300)]
    expected = [0] * len(pages)
    for file, passages in enumerate(sets):
        held = {run for passage in passages for run in plain_runs(passage, run_words)}
        for number, page in enumerate(pages):
            if held.intersection(plain_runs(page, run_words)):
                expected[number] |= 1 << file
    paths = [save(f"{file}.json", json.dumps(passages)) for file, passages in enumerate(sets)]
    assert file_bits(pages, *paths, run_words=run_words) == expected
    assert len(set(expected)) > 20


@pytest.mark.parametrize("separator", [" ", "\n", "\n\n"])
def test_no_run_is_lost_where_a_long_text_is_cut_into_batches(save, monkeypatch, separator):
    monkeypatch.setattr(item_runs, "_BATCH_CHARACTERS", 300)
    monkeypatch.setattr(item_runs, "_OVERLAP", 100)
    words = [f"w{number}" for number in range(1000)]
    pages = [" ".join(words[at : at + 13]) for at in range(len(words))]
    assert file_bits(pages, save("long.txt", separator.join(words))) == [1] * 988 + [0] * 12


ASKED = "How many frames fit inside a standard wooden hive?"
WITH_FIELDS = {
    "flat.jsonl": (f'{{"a": "{OTHER}"}}\n\n{{"q": "{ASKED}"}}', "q", ("q", 3, 1)),
    "nested.json": (
        json.dumps({"data": [{"context": OTHER, "qas": [{"q": ""}, {"q": ASKED}]}]}),
        "data.qas",
        ("data.qas.q", 1, 2),
    ),
    "titled.csv": (f"My quiz\n\nid;Question ;a\n1;{ASKED};{OTHER}\n", "question", ("Question", 4, 1)),
    "one-column.csv": (f"q\n{ASKED}\n", "q", ("q", 2, 1)),
    "bare.tsv": (f'a\tq\n"{OTHER}\t{ASKED}\n', "q", ("q", 2, 1)),
    "no-header.tsv": (f"{OTHER}\t{ASKED}\n", "2", ("2", 1, 1)),
    "set.parquet": (parquet(a=[OTHER, None], m=[None, {"q": ASKED}]), "m.q", ("m.q", 2, 1)),
    "two.zip": (archive({"x.json": f'{{"q": "{ASKED}"}}', "y.json": "{}"}), "q", ("x.json/q", 1, 1)),
}


@pytest.mark.parametrize("name", WITH_FIELDS)
def test_fields_choose_the_items(save, name):
    content, field, place = WITH_FIELDS[name]
    items = read_items(str(save(name, content)), (field,))
    assert [(item.text, item.field, item.row, item.number) for item in items] == [(ASKED, *place)]


def test_fields_that_cannot_be_used_are_refused(save):
    quiz = str(save("quiz.jsonl", json.dumps({"question": ASKED, "answer": {"text": "ten"}})))
    other = str(save("other.csv", f"id,sentence\n1,{OTHER}\n"))
    ragged = str(save("ragged.csv", "id,question\n1,Well, why?\n"))
    Decontaminate(files=(quiz, other), fields=("question", "sentence")).check()
    for files, fields, message in [
        ((quiz,), ("question", "anser"), "No evaluation file .* 'anser'.* from: question, answer.text"),
        ((quiz, other), ("question",), "other.csv has no text in a field 'question'.* from: id, sentence"),
        ((ragged,), ("question",), "row 2 has 3 cells, and the header has 2"),
    ]:
        with pytest.raises(UsageError, match=message):
            Decontaminate(files=files, fields=fields).check()


def test_real_sets_are_told_apart(data):
    squad, rte = data / "tasks/squad/dev-v1.1.json.zip", data / "tasks/rte_superglue/val.jsonl"
    with zipfile.ZipFile(squad) as file:
        context = json.loads(file.read("dev-v1.1.json"))["data"][3]["paragraphs"][2]["context"]
    premise = json.loads(rte.read_bytes().splitlines()[0])["premise"]
    assert file_bits([context, premise, PAGE, f"{premise}\n{context}"], squad, rte) == [1, 2, 0, 3]


CHECK_THE_FILES = """
import sys
from c4forge.pipelines.steps.decontaminate import Decontaminate

Decontaminate(files=(sys.argv[1],)).check()
sys.exit("numba" in sys.modules)
"""


def test_checking_the_files_before_a_build_loads_no_compiler(save):
    subprocess.run([sys.executable, "-c", CHECK_THE_FILES, save("set.txt", PASSAGE)], check=True)
