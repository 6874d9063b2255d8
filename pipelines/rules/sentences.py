"""Sentences, as NLTK's Punkt finds them."""

import functools
from typing import Any

import numpy as np
from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer

from ..package import asset_lines
from ..text.kernel import Ints
from ..text.texts import Texts


@functools.cache
def punkt() -> Any:
    params = PunktParameters()
    params.abbrev_types = set(asset_lines("punkt/abbreviations.txt"))
    params.sent_starters = set(asset_lines("punkt/sentence_starters.txt"))
    params.collocations = {tuple(line.split("\t")) for line in asset_lines("punkt/collocations.tsv")}
    for word, flags in (line.split("\t") for line in asset_lines("punkt/orthography.tsv")):
        params.ortho_context[word] = int(flags)
    return PunktSentenceTokenizer(params)


def count_sentences(texts: Texts, stop_at: int) -> Ints:
    return np.array([min(stop_at, len(punkt().tokenize(text))) for text in texts.strings()], np.int64)
