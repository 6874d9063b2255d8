"""A SentencePiece vocabulary, with T5's 100 sentinels after it."""

import functools
import io
import itertools
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import sentencepiece
from numpy.typing import NDArray

from .errors import UsageError

PAD, EOS, UNKNOWN = 0, 1, 2
SENTINELS = 100
FILE = "spiece.model"
_SENTINEL = re.compile(r"<extra_id_([1-9]?\d)>")

Tokens = NDArray[np.int64]
# An input and its target, each ended by EOS.
Pair = tuple[Tokens, Tokens]


class Vocabulary:
    def __init__(self, model: bytes, name: object = "The vocabulary") -> None:
        self.model = model
        try:
            self.pieces = sentencepiece.SentencePieceProcessor(model_proto=model)
        except RuntimeError:
            raise UsageError(f"{name} is no SentencePiece model.") from None
        ids = model and (self.pieces.pad_id(), self.pieces.eos_id(), self.pieces.unk_id())
        if ids != (PAD, EOS, UNKNOWN):
            raise UsageError(
                f"{name} must have T5's ids: 0 for padding, 1 for the end and 2 for unknown text."
            )
        self.size = self.pieces.get_piece_size() + SENTINELS

    @property
    def padded_size(self) -> int:
        """The rows of the embedding. Those past `size` are never a token."""
        return -(-self.size // 128) * 128

    @property
    def first_sentinel(self) -> int:
        """The others count down from it."""
        return int(self.size - 1)

    @functools.cached_property
    def ends_sentence(self) -> NDArray[np.bool_]:
        """By token."""
        pieces = self.pieces.id_to_piece(list(range(self.size - SENTINELS)))
        return np.array([bool(re.search(r"[.?!。][\"')”]*$|^</s>$", piece)) for piece in pieces])

    def encode_documents(self, texts: list[str]) -> list[NDArray[np.int32]]:
        """Each ends in EOS. Text that spells a special token stays text: SentencePiece never gives its id."""
        encoded: list[NDArray[np.int32]] = self.pieces.encode(
            texts, add_eos=True, num_threads=1, return_type="numpy"
        )
        return encoded

    def encode_prompt(self, prompt: str) -> Tokens:
        """Here <extra_id_0> to <extra_id_99> are sentinels."""
        tokens: list[int] = []
        for number, part in enumerate(_SENTINEL.split(prompt)):
            tokens += [self.first_sentinel - int(part)] if number % 2 else self.pieces.encode(part)
        return np.array([*tokens, EOS])

    def decode(self, tokens: Iterable[int]) -> str:
        parts = []
        for is_text, run in itertools.groupby(tokens, lambda token: token < self.size - SENTINELS):
            if is_text:
                parts.append(self.pieces.decode(list(run)))
            else:
                parts += [f"<extra_id_{self.first_sentinel - token}>" for token in run if token < self.size]
        return " ".join(filter(None, parts))


def fill_spans(prompt: str, answer: str) -> str:
    """The prompt, with the span that the answer first gives for each sentinel in brackets."""
    parts = _SENTINEL.split(answer)
    spans = dict(reversed(list(zip(parts[1::2], parts[2::2], strict=True))))
    return _SENTINEL.sub(lambda sentinel: f"[{spans.get(sentinel[1], '').strip()}]", prompt)


def read_vocabulary(path: Path) -> Vocabulary:
    return Vocabulary(path.read_bytes(), path)


def train_vocabulary(lines: list[str], size: int) -> Vocabulary:
    """A small corpus gives fewer pieces than were asked for."""
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines),
            model_writer=model,
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=0.9999,
            pad_id=PAD,
            eos_id=EOS,
            unk_id=UNKNOWN,
            bos_id=-1,
            minloglevel=2,
        )
    except (RuntimeError, ValueError) as error:
        cause = str(error).strip().rpartition("] ")[2]
        raise UsageError(f"SentencePiece could not train {size:,} pieces: {cause}") from None
    return Vocabulary(model.getvalue())
