"""Each task as text in, text out, in the formats that T5's checkpoints were trained on."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .errors import UsageError

Row = dict[str, Any]

LANGUAGES = {"en": "English", "de": "German", "fr": "French", "ro": "Romanian", "es": "Spanish"}
PRONOUNS = {"he", "him", "his", "she", "her", "it", "they", "them", "their"}
PUNCTUATION = r"[!-/:-@\[-`{-~]"


class Example(NamedTuple):
    input: str
    target: str
    answers: Sequence[str] = ()  # Every right answer, where there may be several.
    gold: float = 0.0  # STS-B's score before rounding; 1 if a pronoun does refer to the target.
    group: str = ""  # The question that a MultiRC answer belongs to.


class Task(NamedTuple):
    name: str
    # The columns, in the input's order, each as "our_name|other|names". A comma starts another layout.
    columns: str
    write: Callable[["Task", Row], Example]
    scoring: str = "accuracy"
    labels: tuple[str, ...] = ()  # In the order of their numbers.
    for_training: Callable[[Example], list[Example]] = lambda example: [example]


def _keyed(task: Task, row: Row) -> str:
    return " ".join([task.name, *(f"{key}: {text}" for key, text in row.items() if key != "label")])


def _classify(task: Task, row: Row) -> Example:
    return Example(_keyed(task, row), task.labels[row["label"]])


def _stsb(task: Task, row: Row) -> Example:
    return Example(_keyed(task, row), f"{round(row['label'] * 5) / 5:.1f}", gold=row["label"])


def _multirc(task: Task, row: Row) -> Example:
    text = re.sub("</?b>", "", _keyed(task, row).replace("<br>", " "))
    return Example(text, task.labels[row["label"]], group=f"{row['question']} {row['paragraph']}")


def _record(task: Task, row: Row) -> Example:
    passage = re.sub(r"""(?<=[.?!"'])\n@highlight\n""", " ", row["passage"]).replace("\n@highlight\n", ". ")
    shown = {"query": row["query"], "entities": ", ".join(row["entities"]), "passage": passage}
    return Example(_keyed(task, shown), row["answers"][0], row["answers"])


def _squad(task: Task, row: Row) -> Example:
    def padded(text: str) -> str:
        return re.sub(r"[ \t\n\f\r]+", " ", re.sub(PUNCTUATION, r" \g<0> ", text))

    answers = [padded(answer) for answer in row["answers"]]
    text = f"question: {padded(row['question'])} context: {padded(row['context'])}"
    return Example(re.sub(" +", " ", text), answers[0], answers)


def _starred(words: list[str], place: int) -> str:
    word = re.sub(r"\w+", r"*\g<0>* ", words[place], count=1).rstrip()
    return " ".join(["wsc:", *words[:place], word, *words[place + 1 :]])


def _wsc(task: Task, row: Row) -> Example:
    words, pronoun, noun = row["text"].split(" "), row["span2_text"], row["span1_text"]
    place = int(row["span2_index"])
    # One index in SuperGLUE's files is a word short, and some nouns differ from the text in case or stop.
    places = [at for at in (place, place + 1) if re.findall(r"\w+", "".join(words[at : at + 1])) == [pronoun]]
    if not places or place < 0:
        raise ValueError(f"word {place} of the text, counted from 0, is not {pronoun!r}. Correct span2_index")
    if noun not in row["text"]:
        found = re.search(re.escape(noun.rstrip(".").replace("\n", " ")), row["text"], re.IGNORECASE)
        noun = found[0] if found else noun
    return Example(_starred(words, places[0]), noun, gold=row["label"])


def _dpr(task: Task, row: Row) -> Example:
    text = re.sub(f"(?<= ){re.escape(row['pronoun'])}(?=[ .,])", r"*\g<0>*", row["sentence"], count=1)
    if len(row["candidates"]) != 2:
        raise ValueError(f"the candidates are {row['candidates']}. Give a list of two")
    return Example(f"wsc: {text}", row["candidates"][row["label"]])


def _bare_words(text: str) -> dict[int, str]:
    words = (re.sub("[.,?!]$", "", word) for word in text.lower().split(" "))
    return {place: word for place, word in enumerate(words) if word}


def _shared_start(words: list[str], others: list[str]) -> list[str]:
    """The most leading words that also stand in a row among the others."""
    return words[: sum(" ".join(words[: end + 1]) in " ".join(others) for end in range(len(words)))]


def _wnli(task: Task, row: Row) -> Example:
    """The second sentence repeats the words around one pronoun of the first, with a noun in its place."""
    first, second = _bare_words(row["sentence1"]), list(_bare_words(row["sentence2"]).values())
    around = {
        place: (
            _shared_start([first[at] for at in reversed(first) if at < place], second[::-1])[::-1],
            _shared_start([first[at] for at in first if at > place], second),
        )
        for place in first
        if first[place] in PRONOUNS
    }
    if not around:
        return Example(f"wsc: {row['sentence1']}", "", gold=row["label"])
    place = max(around, key=lambda at: sum(map(len, around[at])))
    before, after = ([re.escape(word) for word in side] for side in around[place])
    gaps = [[*before, "(.+)", *after], ["^(.+)", *after], [*before, "(.+)$"]] if before or after else []
    noun = next(
        (found[1].split() for gap in gaps if (found := re.search(" ".join(gap), " ".join(second)))), []
    )
    # A gap that took in too much most likely ends with an article and the noun.
    noun = noun[max((noun.index(word) for word in ("a", "an", "the") if word in noun), default=0) :]
    written = re.search("[.,?!]? ".join(map(re.escape, noun)), row["sentence2"], re.IGNORECASE)
    target = re.sub("'s?$", "", written[0]) if written else ""
    return Example(_starred(row["sentence1"].split(" "), place), target, gold=row["label"])


def _if_true(example: Example) -> list[Example]:
    """A false example does not say which noun is the right one."""
    return [example] if example.gold and example.target else []


def _each_answer(example: Example) -> list[Example]:
    return [example._replace(target=answer) for answer in example.answers]


def _prefixed(prefix: str) -> Callable[[Task, Row], Example]:
    return lambda task, row: Example(prefix + row["input"], row["target"])


def _translation(source: str, target: str) -> Task:
    columns = f"input|{source}|translation.{source}|source target|{target}|translation.{target}|reference"
    prefix = f"translate {LANGUAGES[source]} to {LANGUAGES[target]}: "
    return Task(f"translate-{source}-{target}", columns, _prefixed(prefix), "bleu")


_ONE = "sentence|text_a|text label"
_TWO = "sentence1|#1_string|text_a sentence2|#2_string|text_b label|quality|score"
_NLI = "hypothesis|sentence2 premise|sentence1 label|gold_label"
_QQP = "question1 question2 label|is_duplicate"
_WSC = "text span1_text|target.span1_text span2_text|target.span2_text span2_index|target.span2_index label"
_SUMMARY = "input|article|document|text target|highlights|summary|y"
_TRUTH = ("False", "True")
_ENTAILS = ("entailment", "not_entailment")
_TASKS = [
    Task("cola", _ONE, _classify, "matthews", ("unacceptable", "acceptable")),
    Task("sst2", _ONE, _classify, "accuracy", ("negative", "positive")),
    Task("mrpc", _TWO, _classify, "f1", ("not_equivalent", "equivalent")),
    Task("qqp", _QQP, _classify, "f1", ("not_duplicate", "duplicate")),
    Task("stsb", _TWO, _stsb, "correlation"),
    Task("mnli", _NLI, _classify, "accuracy", ("entailment", "neutral", "contradiction")),
    Task("qnli", "question sentence label", _classify, "accuracy", _ENTAILS),
    Task("rte", "sentence1 sentence2 label, hypothesis premise label", _classify, "accuracy", _ENTAILS),
    Task("wnli", _TWO, _wnli, "referent", _ENTAILS[::-1], _if_true),
    Task("boolq", "passage question label|answer", _classify, "accuracy", _TRUTH),
    Task("cb", _NLI, _classify, "f1", ("entailment", "contradiction", "neutral")),
    Task("copa", "choice1 choice2 premise question label", _classify, "accuracy", ("choice1", "choice2")),
    Task("multirc", "question answer paragraph label", _multirc, "groups", _TRUTH),
    Task("record", "query entities passage answers", _record, "answers", (), _each_answer),
    Task("wic", "sentence1 sentence2 word label", _classify, "accuracy", _TRUTH),
    Task("wsc", _WSC, _wsc, "referent", _TRUTH, _if_true),
    Task("dpr", "sentence pronoun candidates label", _dpr, "accuracy", ("first", "second")),
    Task("squad", "question context answers|answers.text|answer", _squad, "answers"),
    Task("summarize", _SUMMARY, _prefixed("summarize: "), "rouge"),
    Task("cnndm", _SUMMARY, _prefixed("summarize: "), "rouge"),
    *(_translation("en", target) for target in ("de", "fr", "ro")),
    Task("custom", "input|inputs|source target|targets|output", _prefixed(""), "words"),
]
TASKS = {task.name: task for task in _TASKS}


def find_task(name: str) -> Task:
    pairs = [_translation(source, target) for source in LANGUAGES for target in LANGUAGES if source != target]
    for task in [*TASKS.values(), *pairs]:
        if task.name == name.lower():
            return task
    raise UsageError(
        f"There is no task {name!r}. Use one of {', '.join(TASKS)}, "
        f"or translate-X-Y with two of {', '.join(LANGUAGES)}."
    )
