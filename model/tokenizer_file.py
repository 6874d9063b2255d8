"""A vocabulary as `tokenizer.json`, so that `AutoTokenizer` loads it without SentencePiece or protobuf."""

import base64
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

from .errors import UsageError
from .vocab import EOS, PAD, SENTINELS, UNKNOWN, Vocabulary

# Numbers of fields in SentencePiece's model file.
_TRAINER, _MODEL_TYPE, _UNIGRAM, _NORMALIZER, _CHARACTER_MAP = 2, 3, 1, 3, 2


def describe_tokenizer(vocabulary: Vocabulary) -> dict[str, Any]:
    if _field(_field(vocabulary.model, _TRAINER), _MODEL_TYPE) not in (b"", _UNIGRAM):
        raise UsageError("transformers' T5 takes only a unigram vocabulary, and this is of another kind.")
    pieces = vocabulary.pieces
    entries = [(pieces.id_to_piece(i), pieces.get_score(i)) for i in range(pieces.get_piece_size())]
    entries += [(f"<extra_id_{number}>", 0.0) for number in reversed(range(SENTINELS))]
    plain = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    special = [PAD, EOS, UNKNOWN, *range(len(entries) - SENTINELS, len(entries))]
    characters = base64.b64encode(_field(_field(vocabulary.model, _NORMALIZER), _CHARACTER_MAP)).decode()
    spaces = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
    end = entries[EOS][0]
    first, second = (
        [{"Sequence": {"id": part, "type_id": 0}}, {"SpecialToken": {"id": end, "type_id": 0}}]
        for part in "AB"
    )
    return {
        "version": "1.0",
        "added_tokens": [{"id": i, "content": entries[i][0], "special": True, **plain} for i in special],
        "normalizer": {"type": "Precompiled", "precompiled_charsmap": characters} if characters else None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "WhitespaceSplit"}, spaces]},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": first,
            "pair": first + second,
            "special_tokens": {end: {"id": end, "ids": [EOS], "tokens": [end]}},
        },
        "decoder": spaces,
        "model": {"type": "Unigram", "unk_id": UNKNOWN, "vocab": entries},
    }


def _field(message: bytes, number: int) -> Any:
    """Read without a schema: SentencePiece's own needs a newer protobuf than Beam allows."""
    parsed = Empty.FromString(message)
    return next((field.data for field in UnknownFieldSet(parsed) if field.field_number == number), b"")
