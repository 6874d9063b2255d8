"""Replaces the HTTP responses in a batch by their text. The `html` extra is loaded only if there are any."""

import dataclasses
from collections.abc import Callable, Iterator

import numpy as np

from ..errors import MissingExtraError
from ..fates import Fate
from ..text.kernel import Ints
from .compression import BLOCK_BYTES
from .records import Records, pack


def extract_texts(records: Records, location: str) -> Iterator[tuple[Records, Ints]]:
    """The records with text for bodies, and the fates of those that yield none."""
    fates = np.where(records.oversize, Fate.OVERSIZE_RECORD, Fate.KEPT)
    if not records.is_response.any():
        yield records, fates
        return
    text_of, first, size = _load_extractor(location), 0, 0
    texts: list[bytes] = []
    for i, body in enumerate(records.bodies.views()):
        text = bytes(body)
        if records.is_response[i] and not records.oversize[i]:
            text, fates[i] = text_of(text, records.urls[i], bool(records.is_truncated[i]))
        texts.append(text)
        size += len(text)
        # Compressed bodies may give far more text than the batch held bytes.
        if size >= BLOCK_BYTES or i + 1 == len(fates):
            done = np.zeros(len(texts), np.bool_)
            part = dataclasses.replace(records.part(first, i + 1), bodies=pack(texts), is_response=done)
            yield part, fates[first : i + 1]
            texts, first, size = [], i + 1, 0


def _load_extractor(location: str) -> Callable[[bytes, str, bool], tuple[bytes, Fate]]:
    try:
        from .responses import text_of_response
    except ImportError as error:
        raise MissingExtraError(
            f"{location} holds raw HTML, and {error.name or error} is missing to turn it into text. "
            "Install c4forge with its `html` extra."
        ) from None
    return text_of_response
