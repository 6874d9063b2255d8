"""The tasks' exact texts and metrics, and the files that they are read from."""

import csv
import io
import json
import subprocess
import sys
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from c4forge.model import task_files
from c4forge.model.errors import UsageError
from c4forge.model.scores import score
from c4forge.model.tasks import TASKS, Example, find_task


@pytest.fixture
def load(tmp_path):
    """Loads files that hold these texts, bytes or records."""

    def load(task, *contents, suffix=".txt", columns=None, training=False):
        paths = [tmp_path / f"file{number}{suffix}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            text = content if isinstance(content, str | bytes) else json.dumps(content)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return task_files.load_examples(find_task(task), [*map(str, paths)], columns or {}, training)

    return load


def texts(examples):
    return [example[:2] for example in examples]


def wsc(text, noun, pronoun, index, label=True):
    return {
        "text": text,
        "target": {"span1_text": noun, "span2_text": pronoun, "span2_index": index},
        "label": label,
    }


def zipped(*contents):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for number, content in enumerate(contents):
            archive.writestr(str(number), content)
    return buffer.getvalue()


TWO = {"sentence2": "B.", "sentence1": "A."}
NLI = {"premise": "P.", "hypothesis": "H."}
NEWS = "Ann met Bo.\n@highlight\nBo left\n@highlight\nAnn stays"
RECORD = {"passage": NEWS, "query": "@placeholder won", "entities": ["Ann", "Bo"], "answers": ["Ann", "Bo"]}
SQUAD = {"question": "Who won?", "context": "Jo's  team (1,000).", "answers": {"text": ["Jo's team", "team"]}}
MULTIRC = {"paragraph": "<b>Sent 1: </b>Hi.<br>", "question": "Q?", "answer": "A", "label": 1}
FORMATS = [
    ("cola", {"sentence": "Him go.", "label": 0}, "cola sentence: Him go.", "unacceptable", "matthews"),
    ("sst2", {"sentence": "fine . ", "label": 1}, "sst2 sentence: fine . ", "positive", "accuracy"),
    ("mrpc", TWO | {"label": 0}, "mrpc sentence1: A. sentence2: B.", "not_equivalent", "f1 accuracy"),
    (
        "qqp",
        {"question1": "A?", "question2": "B?", "label": 1},
        "qqp question1: A? question2: B?",
        "duplicate",
        "f1 accuracy",
    ),
    ("stsb", TWO | {"label": 3.25}, "stsb sentence1: A. sentence2: B.", "3.2", "pearson spearman"),
    ("mnli", NLI | {"label": 2}, "mnli hypothesis: H. premise: P.", "contradiction", "accuracy"),
    (
        "qnli",
        {"sentence": "S.", "question": "Q?", "label": 0},
        "qnli question: Q? sentence: S.",
        "entailment",
        "accuracy",
    ),
    ("rte", TWO | {"label": 1}, "rte sentence1: A. sentence2: B.", "not_entailment", "accuracy"),
    ("rte", NLI | {"label": True}, "rte hypothesis: H. premise: P.", "entailment", "accuracy"),
    (
        "wnli",
        {"sentence1": "Al fed the cat. It was thin.", "sentence2": "The cat was thin.", "label": 1},
        "wsc: Al fed the cat. *It* was thin.",
        "The cat",
        "accuracy",
    ),
    (
        "boolq",
        {"question": "is it", "passage": "P.", "answer": True},
        "boolq passage: P. question: is it",
        "True",
        "accuracy",
    ),
    ("cb", NLI | {"label": 2}, "cb hypothesis: H. premise: P.", "neutral", "f1 accuracy"),
    (
        "copa",
        {"premise": "P.", "question": "cause", "choice1": "A.", "choice2": "B.", "label": 1},
        "copa choice1: A. choice2: B. premise: P. question: cause",
        "choice2",
        "accuracy",
    ),
    ("multirc", MULTIRC, "multirc question: Q? answer: A paragraph: Sent 1: Hi. ", "True", "f1 exact_match"),
    (
        "record",
        RECORD,
        "record query: @placeholder won entities: Ann, Bo passage: Ann met Bo. Bo left. Ann stays",
        "Ann",
        "exact_match f1",
    ),
    (
        "wic",
        TWO | {"word": "w", "label": False},
        "wic sentence1: A. sentence2: B. word: w",
        "False",
        "accuracy",
    ),
    ("wsc", wsc("Al told Bo he won.", "Bo", "he", 3), "wsc: Al told Bo *he* won.", "Bo", "accuracy"),
    (
        "dpr",
        {"sentence": "Bo hit it as it fell.", "pronoun": "it", "candidates": ["Bo", "a ball"], "label": 1},
        "wsc: Bo hit *it* as it fell.",
        "a ball",
        "accuracy",
    ),
    (
        "squad",
        SQUAD,
        "question: Who won ? context: Jo ' s team ( 1 , 000 ) . ",
        "Jo ' s team",
        "exact_match f1",
    ),
    (
        "summarize",
        {"document": "Long.", "summary": "Short."},
        "summarize: Long.",
        "Short.",
        "rouge1 rouge2 rougeL",
    ),
    (
        "cnndm",
        {"article": "Long.", "highlights": "Short."},
        "summarize: Long.",
        "Short.",
        "rouge1 rouge2 rougeL",
    ),
    (
        "translate-en-de",
        {"translation": {"de": "Ja", "en": "Yes"}},
        "translate English to German: Yes",
        "Ja",
        "bleu",
    ),
    ("translate-en-fr", {"en": "Yes", "fr": "Oui"}, "translate English to French: Yes", "Oui", "bleu"),
    (
        "translate-en-ro",
        {"source": "Yes", "target": "Da"},
        "translate English to Romanian: Yes",
        "Da",
        "bleu",
    ),
    ("Translate-DE-en", {"de": "Ja", "en": "Yes"}, "translate German to English: Ja", "Yes", "bleu"),
    ("custom", {"input": "2 + 2", "target": 4}, "2 + 2", "4", "exact_match f1"),
]


@pytest.mark.parametrize(("task", "row", "text", "target", "metrics"), FORMATS)
def test_formats(load, tmp_path, task, row, text, target, metrics):
    examples = load(task, row)
    assert texts(examples) == [(text, target)]
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / "rows")
    assert load(task, (tmp_path / "rows").read_bytes()) == examples
    saved = [Example(*fields) for fields in json.loads(json.dumps(examples))]
    for nonsense in ("", "zebra"):
        assert score(find_task(task), saved, [nonsense]) == dict.fromkeys(metrics.split(), 0)


def test_every_task_has_its_format_tested():
    assert TASKS.keys() <= {case[0] for case in FORMATS}
    with pytest.raises(UsageError, match=r"no task 'sst'.*cola, sst2"):
        find_task("sst")


def test_no_heavy_library_is_imported():
    code = "import sys, c4forge.model.scores, c4forge.model.task_files; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "numpy", "pyarrow", "sklearn"} & set(modules)


def test_stsb_rounds_halves_to_even(load):
    examples = load("stsb", [TWO | {"score": gold} for gold in (0.1, 0.3, 2.5, "3,75", 5)])
    assert [example.target for example in examples] == ["0.0", "0.4", "2.4", "3.8", "5.0"]


def test_training_takes_true_referents_and_every_answer(load):
    rows = [wsc("Al told Bo he won.", "Al", "he", 3, False), wsc("Al told Bo he won.", "Bo", "he", 3)]
    assert [example.target for example in load("wsc", rows, training=True)] == ["Bo"]
    assert [example.target for example in load("record", RECORD, training=True)] == ["Ann", "Bo"]
    with pytest.raises(UsageError, match="true examples only"):
        load("wsc", rows[0], training=True)


def test_pronouns_beside_punctuation(load):
    rows = [
        wsc('The boy fell. "Go to him," I said.', "the boy.", "him", 5),
        wsc("Al can use it , too", "Al", "it", 2),
    ]
    assert texts(load("wsc", rows)) == [
        ('wsc: The boy fell. "Go to *him* ," I said.', "The boy"),
        ("wsc: Al can use *it* , too", "Al"),
    ]
    rows = (
        "sentence1\tsentence2\tlabel\nHe saw Bo and I took his hat.\tI took Bo's hat.\t1\nI ran.\tAl ran.\t0"
    )
    assert texts(load("wnli", rows)) == [("wsc: He saw Bo and I took *his* hat.", "Bo"), ("wsc: I ran.", "")]


def test_nested_originals_equal_flat_rows(load):
    question = {"question": "Who won?", "answers": [{"text": "Jo's team"}, {"text": "team"}]}
    squad = {"data": [{"paragraphs": [{"context": SQUAD["context"], "qas": [question]}]}]}
    assert load("squad", zipped(json.dumps(squad, indent=1))) == load("squad", SQUAD)
    spans = [{"start": 8, "end": 9}, {"start": 0, "end": 2}, {"start": 23, "end": 24}]
    query = {"query": RECORD["query"], "answers": [{"text": name} for name in ("Bo", "Ann", "Bo")]}
    assert load("record", {"passage": {"text": NEWS, "entities": spans}, "qas": [query]}) == load(
        "record", RECORD
    )
    question = {"question": "Q?", "answers": [{"text": "A", "label": 1}]}
    assert load("multirc", {"passage": {"text": MULTIRC["paragraph"], "questions": [question]}}) == load(
        "multirc", MULTIRC
    )


@pytest.mark.parametrize(
    ("task", "labels", "outputs", "expected"),
    [
        *(
            (task, [0, 1], [TASKS[task].labels[0], "1"], [1 / 2])
            for task in ("sst2", "mnli", "qnli", "rte", "boolq", "copa", "wic")
        ),
        ("cola", [1, 1, 0, 0], ["acceptable"] * 3 + ["unacceptable"], [2 / 12**0.5]),
        ("mrpc", [1, 0, 0], ["equivalent", "what", "not_equivalent"], [2 / 3, 2 / 3]),
        ("qqp", [1, 1, 0, 0], ["duplicate", "what", "duplicate", "not_duplicate"], [1 / 2, 1 / 2]),
        ("cb", [0, 1, 2, 2], ["entailment", "what", "neutral", "entailment"], [4 / 9, 1 / 2]),
        ("stsb", [1.0, 1.05, 1.1], ["nan", "0.0", "1"], [1, 1]),
        ("stsb", [1, 2, 3], ["1.0", "3.0", "2.0"], [1 / 2, 1 / 2]),
        ("stsb", [1, 2], ["3.0", "3.0"], [0, 0]),
    ],
)
def test_metrics_of_labels(load, task, labels, outputs, expected):
    row = next(case[1] for case in FORMATS if case[0] == task)
    examples = load(task, [row | {"label": label} for label in labels])
    assert [*score(TASKS[task], examples, outputs).values()] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("task", "example", "output", "expected"),
    [
        ("squad", Example("", "x", ["x", "The  U.S. Army"]), "us army!", [1, 1]),
        ("squad", Example("", "x", ["red red fox", "fox den is here"]), "a red fox", [0, 0.8]),
        ("record", Example("", "Ann", ["Ann", "Bo Li"]), "Bo", [0, 2 / 3]),
        ("custom", Example("", "A"), "A", [1, 1]),
        ("custom", Example("", "x = -1"), "x = 1", [0, 2 / 3]),
        ("dpr", Example("", "the bee"), "the bee", [1]),
        ("wsc", Example("", "the old man", gold=1), "This Man", [1]),
        ("wsc", Example("", "Bob", gold=1), "Bob 's hat", [0]),
        ("wsc", Example("", "Bob", gold=0), "the", [0]),
        ("wnli", Example("", "Bob", gold=0), "Al", [1]),
        ("translate-en-de", Example("", "a b c d e"), "a b c d f", [0.2**0.25]),
        ("summarize", Example("", "a b . c d"), "c d . a b", [1, 2 / 3, 1]),
    ],
)
def test_metrics_of_text(task, example, output, expected):
    assert [*score(TASKS[task], [example], [output]).values()] == pytest.approx(expected)


def test_multirc_matches_whole_questions(load):
    examples = load("multirc", [MULTIRC, MULTIRC | {"answer": "B"}, MULTIRC | {"question": "R?"}])
    assert score(TASKS["multirc"], examples, ["True", "False", "True"]) == {"f1": 0.8, "exact_match": 0.5}


def saved(delimiter, **options):
    rows = [["label", "sentence"], [1, '"so" good, yes'], [0, "bad"]]
    csv.writer(buffer := io.StringIO(), delimiter=delimiter, **options).writerows(rows)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        *map(saved, "\t,;"),
        saved("\t", quoting=csv.QUOTE_ALL),
        "\ufeff" + saved(","),
        "Reviews, by label\n\n" + saved(";") + ";\n\n",
        ' Sentence \t LABEL\n"so" good, yes\t Positive\n\nbad\t0.0',
        'label\ttext_a\r\nTRUE\t"so" good, yes\r\nno\tbad\r\n',
        '{"text": "\\"so\\" good, yes", "label": true}\n\n{"Label": "0", "Text": "bad"}\n',
        zipped(saved(",")),
    ],
)
def test_files_as_people_save_them(load, content):
    expected = [('sst2 sentence: "so" good, yes', "positive"), ("sst2 sentence: bad", "negative")]
    assert texts(load("sst2", content)) == expected


@pytest.mark.parametrize(
    ("task", "content", "text", "target"),
    [
        ("cola", "gj04\t1.0E+00\t\tGo.\t", "sentence: Go.", "acceptable"),
        ("cola", "gj04\t0\t*\tHim go.", "sentence: Him go.", "unacceptable"),
        (
            "mrpc",
            'Quality\t#1 ID\t#1 String\t#2 String\n1\t7\t"A\tB',
            'sentence1: "A sentence2: B',
            "equivalent",
        ),
        (
            "qqp",
            "id\tquestion1\tquestion2\tis_duplicate\n7\tA\tB\t0",
            "question1: A question2: B",
            "not_duplicate",
        ),
        (
            "mnli",
            "sentence1\tsentence2\tlabel1\tgold_label\nP\tH\tx\tneutral",
            "hypothesis: H premise: P",
            "neutral",
        ),
    ],
)
def test_glue_headers(load, task, content, text, target):
    assert texts(load(task, content)) == [(f"{task} {text}", target)]


def test_several_files_pairs_and_mapped_columns(load):
    both = [("a", "b"), ("c", "d")]
    assert texts(load("custom", "a\r\n\r\nc\r\n", "b\n\nd\n \n")) == both
    assert texts(load("custom", "input\ttarget\na\tb", "input\ttarget\nc\td")) == both
    assert (
        texts(load("custom", "Q,A\na,b", "Q,A\nc,d", suffix=".csv", columns={"input": "q", "target": "a"}))
        == both
    )
    examples = load("rte", "p,h,label\nP,H,0", columns={"premise": "p", "hypothesis": "h"})
    assert texts(examples) == [("rte hypothesis: H premise: P", "entailment")]
    with pytest.raises(UsageError, match="maps review, but sst2 has sentence, label"):
        load("sst2", saved(","), columns={"review": "sentence"})


@pytest.mark.parametrize(
    ("task", "contents", "message"),
    [
        ("sst2", ["review,label\nfine,1"], r"column sentence, and found \['review', 'label'\].*--columns"),
        ("sst2", ["sentence,label\nfine,1\n\nodd,-1"], r"file0.txt, row 4: the label '-1'.*0 or negative"),
        ("sst2", ["sentence,label\nfine, yes,1"], "row 2: it has 3 cells"),
        ("sst2", ['sentence,label\n"fine,1\nbad,0'], "row 2: unexpected end"),
        ("sst2", ["sentence,label\nfine"], "row 2: label has no value"),
        ("sst2", ["sentence,label,Label\nfine,1,0"], "two columns named"),
        ("sst2", ["sentence,label\n"], "no examples"),
        ("sst2", [""], "no examples"),
        ("sst2", [saved(",").encode("utf-16")], "Save it as UTF-8"),
        ("sst2", ['{"sentence": "a", "label": 1}\n{"sent'], "damaged.*line 2"),
        ("sst2", [b"PAR1 cut"], "damaged"),
        ("sst2", [zipped("a", "b")], "holds 2 files"),
        ("sst2", [zipped("a")[:40]], "cannot be read"),
        ("sst2", [{"sentence": "\ud83d", "label": 1}], "row 1: .*surrogates"),
        ("stsb", [TWO | {"label": 7}], "from 0 to 5"),
        ("squad", [SQUAD | {"answers": []}], "answers is empty"),
        ("wsc", [wsc("Al told Bo he won.", "Bo", "he", 0)], "is not 'he'"),
        ("custom", ["a\nb", "c"], "has 2 lines and .* has 1"),
    ],
)
def test_a_bad_file_is_explained(load, task, contents, message):
    with pytest.raises(UsageError, match=message):
        load(task, *contents)


def test_the_size_limit_holds_after_unpacking(load, monkeypatch):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("big", "a" * 1000)
    monkeypatch.setattr(task_files, "MAX_BYTES", 500)
    with pytest.raises(UsageError, match="limit of 500 bytes"):
        load("sst2", buffer.getvalue())


@pytest.mark.parametrize(
    ("task", "patterns", "count", "start"),
    [
        ("cola", "cola/*.tsv", 9594, "cola sentence: The sailors rode"),
        ("sst2", "sst2/*.tsv", 68221, "sst2 sentence: it 's a charming"),
        ("stsb", "stsb/*.tsv", 7249, "stsb sentence1: A man with"),
        ("rte", "rte_superglue/*.jsonl", 2767, "rte hypothesis: Weapons of"),
        ("wsc", "wsc/*.jsonl", 658, "wsc: Mark told Pete"),
        ("squad", "squad/*.zip", 10570, "question: Which NFL team"),
        ("cnndm", "cnndm/*.csv", 200, "summarize: By. Associated"),
        ("cnndm", "cnndm/realsumm*", 100, "summarize: ( cnn ) two"),
        ("translate-en-de", "wmt_en_de/*src* wmt_en_de/*ref*", 1997, "translate English to German: Welsh"),
    ],
)
def test_real_files(data, task, patterns, count, start):
    paths = [str(path) for pattern in patterns.split() for path in sorted((data / "tasks").glob(pattern))]
    examples = task_files.load_examples(TASKS[task], paths, {}, training=False)
    assert len(examples) == count
    assert examples[0].input.startswith(start)
