"""A task's examples as tokens, and a model's scores on them."""

import dataclasses
from collections.abc import Callable

import numpy as np

from .decoding import generate
from .scores import score
from .t5 import T5
from .task_files import load_examples
from .tasks import Example, Task, find_task
from .vocab import EOS, UNKNOWN, Pair, Tokens, Vocabulary

_BATCH_TOKENS, _BATCH_ROWS = 2**14, 192


@dataclasses.dataclass
class TaskFiles:
    task: str
    train: list[str] = dataclasses.field(default_factory=list)
    validation: list[str] = dataclasses.field(default_factory=list)
    # From the task's name for a column to the files'.
    columns: dict[str, str] = dataclasses.field(default_factory=dict)

    def encode(
        self, training: bool, vocabulary: Vocabulary, lengths: tuple[int, int], say: Callable[[str], None]
    ) -> "Encoded":
        task, paths = find_task(self.task), self.train if training else self.validation
        examples = load_examples(task, paths, self.columns, training)
        sides: list[list[Tokens]] = []
        for side, most in zip(("input", "target"), lengths, strict=True):
            whole = [vocabulary.encode_prompt(getattr(example, side)) for example in examples]
            sides.append([np.append(row[: most - 1], EOS) if len(row) > most else row for row in whole])
            if cut := sum(len(row) > most for row in whole):
                say(f"{paths[0]}: {cut:,} of {len(whole):,} {side}s are truncated to --{side}-length {most}.")
        if unknown := sum(UNKNOWN in target for target in sides[1]):
            say(f"{paths[0]}: the vocabulary cannot spell {unknown:,} of {len(examples):,} targets.")
        # An untrained model would ramble on, where an answer is one word.
        max_tokens = min(lengths[1], 2 * max(map(len, sides[1])) + 8)
        return Encoded(task, examples, list(zip(*sides, strict=True)), max_tokens)


@dataclasses.dataclass
class Encoded:
    task: Task
    examples: list[Example]
    pairs: list[Pair]
    max_tokens: int

    def predict(
        self, models: list[T5], vocabulary: Vocabulary, beams: int = 1, penalty: float = 0.6
    ) -> list[str]:
        """Inputs of like length share a batch."""
        order = sorted(range(len(self.pairs)), key=lambda i: -len(self.pairs[i][0]))
        outputs: dict[int, str] = {}
        while (done := len(outputs)) < len(order):
            rows = max(1, min(_BATCH_ROWS, _BATCH_TOKENS // len(self.pairs[order[done]][0])) // beams)
            batch = order[done : done + rows]
            answers = generate(models, [self.pairs[i][0] for i in batch], self.max_tokens, beams, penalty)
            outputs |= zip(batch, map(vocabulary.decode, answers), strict=True)
        return [outputs[i] for i in range(len(order))]

    def score(self, outputs: list[str]) -> dict[str, float]:
        return score(self.task, self.examples, outputs)
