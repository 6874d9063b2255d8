"""Stands between the corpus steps of one pass over a file and the rounds before and after it."""

from ..steps.core import Batch, CorpusStep, Duplicates
from ..steps.core.file_answers import FileAnswers
from ..steps.core.file_keys import KeyCollector
from .staging import FileState


class KeyExchange:
    """Gives a corpus step its duplicates if the last round has found them, and else collects its keys."""

    def __init__(self, location: str) -> None:
        self.location = location
        # Both by the step's number.
        self.answers: dict[int, FileAnswers] = {}
        self._collectors: dict[int, KeyCollector] = {}

    def __call__(self, step: CorpusStep, pages: Batch) -> Duplicates | None:
        if pages.step in self.answers:
            return self.answers[pages.step].for_pages(pages.numbers)
        if pages.step not in self._collectors:
            self._collectors[pages.step] = KeyCollector(step, self.location)
        self._collectors[pages.step].add(pages)
        return None

    @property
    def key_bytes(self) -> int:
        return sum(collector.key_bytes for collector in self._collectors.values())

    def hand_over_keys(self, state: FileState) -> None:
        self.answers.clear()
        state.keys = {}
        state.duplicates = {}
        for number, collector in self._collectors.items():
            state.keys[number], state.duplicates[number] = collector.finish()
