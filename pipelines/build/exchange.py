"""Stands between the corpus steps of one pass over a file and the rounds before and after it."""

import numpy as np

from ..steps.core import Batch, CorpusStep, Duplicates
from ..steps.core.file_keys import KeyCollector
from ..steps.core.keys import COPIES, DUPLICATE, Answers, merge_duplicates
from ..text.rows import Rows, join_rows, make_rows, pick_rows
from .packets import DuplicatePacket
from .staging import FileState


class KeyExchange:
    """Gives a corpus step its duplicates if the last round has found them, and else collects its keys."""

    def __init__(self, location: str) -> None:
        self.location = location
        # Both by the step's number.
        self.answers: dict[int, Answers] = {}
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


def join_answers(file: int, packets: list[DuplicatePacket], within_file: Rows | None) -> Answers:
    """Join what the partitions sent for one step to the duplicates that the file found within itself."""
    within_file = make_rows(DUPLICATE, 0) if within_file is None else within_file
    sent = join_rows(DUPLICATE, (np.frombuffer(packet.duplicates, DUPLICATE) for packet in packets))
    copies = join_rows(COPIES, (np.frombuffer(packet.copies, COPIES) for packet in packets))
    return Answers(merge_duplicates(within_file, sent, file), pick_rows(copies, np.argsort(copies["page"])))
