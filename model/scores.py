"""Each task's metrics, as fractions. The libraries are slow to import, so each waits until it is needed."""

import re
import warnings
from collections import Counter
from collections.abc import Callable
from statistics import fmean

from .tasks import PUNCTUATION, Example, Task

Scores = dict[str, float]
Pairs = list[tuple[Example, str]]

DETERMINER = re.compile(
    "an?|the|this|that|these|those|my|your|his|her|our|their|whose|which|each|every|some|few|many|much"
)


def score(task: Task, examples: list[Example], outputs: list[str]) -> Scores:
    """The metrics whose mean is the paper's score for the task."""
    scores = SCORINGS[task.scoring](task, list(zip(examples, outputs, strict=True)))
    return {name: float(value) for name, value in scores.items()}


def _accuracy(task: Task, pairs: Pairs) -> Scores:
    return {"accuracy": fmean(example.target == output for example, output in pairs)}


def _classes(task: Task, pairs: Pairs) -> tuple[list[int], list[int]]:
    """The true and the predicted label numbers, with -1 for an output that is no label."""
    numbers = {word: number for number, word in enumerate(task.labels)}
    return [numbers[example.target] for example, _ in pairs], [numbers.get(output, -1) for _, output in pairs]


def _matthews(task: Task, pairs: Pairs) -> Scores:
    from sklearn.metrics import matthews_corrcoef

    with warnings.catch_warnings(action="ignore"):  # With one class only, it warns and gives 0.
        return {"matthews": matthews_corrcoef(*_classes(task, pairs))}


def _f1(task: Task, pairs: Pairs) -> Scores:
    from sklearn.metrics import f1_score

    truth, predicted = _classes(task, pairs)
    if len(task.labels) == 2:
        # Left at -1, an output that is no label would be free wherever the truth is negative.
        predicted = [1 - true if guess < 0 else guess for true, guess in zip(truth, predicted, strict=True)]
    classes = [1] if len(task.labels) == 2 else range(len(task.labels))
    f1 = f1_score(truth, predicted, labels=classes, average="macro", zero_division=0)
    return {"f1": f1} | _accuracy(task, pairs)


def _groups(task: Task, pairs: Pairs) -> Scores:
    groups = {example.group for example, _ in pairs}
    failed = {example.group for example, output in pairs if output != example.target}
    return {"f1": _f1(task, pairs)["f1"], "exact_match": 1 - len(failed) / len(groups)}


def _correlation(task: Task, pairs: Pairs) -> Scores:
    from scipy.stats import pearsonr, spearmanr

    gold = [example.gold for example, _ in pairs]
    predicted = [float(output) if re.fullmatch(r"\d{1,9}(\.\d*)?", output) else -1.0 for _, output in pairs]
    if len(set(gold)) == 1 or len(set(predicted)) == 1:
        return {"pearson": 0, "spearman": 0}
    return {"pearson": pearsonr(gold, predicted)[0], "spearman": spearmanr(gold, predicted)[0]}


def _referent(task: Task, pairs: Pairs) -> Scores:
    def is_right(example: Example, output: str) -> bool:
        said, noun = (
            {word for word in text.lower().split() if not DETERMINER.fullmatch(word)}
            for text in (output, example.target)
        )
        # "Bob's hat" is not "Bob".
        both_or_neither_possess = ("'" in output) == ("'" in example.target)
        is_same = bool(noun) and both_or_neither_possess and (said <= noun or noun <= said)
        return bool(said) and is_same == example.gold

    return {"accuracy": fmean(is_right(*pair) for pair in pairs)}


def _overlap(pairs: Pairs, words: Callable[[str], list[str]]) -> Scores:
    """Exact match and the F1 of shared words, each against the answer that suits it best."""

    def f1(said: list[str], answer: list[str]) -> float:
        return 2 * (Counter(said) & Counter(answer)).total() / max(len(said) + len(answer), 1)

    cases = [(words(output), [*map(words, example.answers or [example.target])]) for example, output in pairs]
    return {
        "exact_match": fmean(said in answers for said, answers in cases),
        "f1": fmean(max(f1(said, answer) for answer in answers) for said, answers in cases),
    }


def _squad_words(text: str) -> list[str]:
    return re.sub(r"\b(an?|the)\b", " ", re.sub(PUNCTUATION, "", text.lower())).split()


def _bleu(task: Task, pairs: Pairs) -> Scores:
    from sacrebleu import corpus_bleu

    outputs, references = [output for _, output in pairs], [example.target for example, _ in pairs]
    return {"bleu": min(corpus_bleu(outputs, [references], tokenize="intl", force=True).score / 100, 1)}


def _rouge(task: Task, pairs: Pairs) -> Scores:
    from rouge_score import rouge_scorer, tokenizers

    # The paper's ROUGE-L is the summary-level one, which takes a sentence from each line.
    kinds = {"rouge1": "rouge1", "rouge2": "rouge2", "rougeL": "rougeLsum"}
    scorer = rouge_scorer.RougeScorer(list(kinds.values()), tokenizer=tokenizers.DefaultTokenizer())
    results = [
        scorer.score(*(text.replace(" . ", " .\n") for text in (example.target, output)))
        for example, output in pairs
    ]
    return {name: fmean(result[kind].fmeasure for result in results) for name, kind in kinds.items()}


SCORINGS: dict[str, Callable[[Task, Pairs], Scores]] = {
    "accuracy": _accuracy,
    "matthews": _matthews,
    "f1": _f1,
    "groups": _groups,
    "correlation": _correlation,
    "referent": _referent,
    "answers": lambda task, pairs: _overlap(pairs, _squad_words),
    # SQuAD's normal form would make "-1" equal "1", and the option "A" nothing.
    "words": lambda task, pairs: _overlap(pairs, str.split),
    "bleu": _bleu,
    "rouge": _rouge,
}
