"""Step 3: which lines stay, and whether enough of a page is left."""

import re
from typing import NamedTuple

import numpy as np

from ..fates import Fate, Verdict
from ..recipe import Recipe
from ..text.kernel import Ints
from ..text.texts import Texts
from .sentences import count_sentences


class Cleaned(NamedTuple):
    texts: Texts
    fates: Ints
    line_counts: Ints


def _judge(line: str, recipe: Recipe) -> tuple[Verdict, str]:
    if any(len(word) > recipe.max_word_chars for word in line.split()):
        return Verdict.LONG_WORD, line
    line = re.sub(
        "|".join([r"\[\d*\]"] * recipe.numbered_citations + [*map(re.escape, recipe.citations)]), "", line
    )
    line = line.strip() if recipe.strip_after_citations else line
    if not line.endswith(recipe.end_marks or "") or line.endswith(recipe.bad_endings):
        return Verdict.NO_END_MARK, line
    if len(line.split()) < recipe.min_words_per_line:
        return Verdict.TOO_FEW_WORDS, line
    for verdict, phrases in (
        (Verdict.PLACEHOLDER, recipe.placeholder_phrases),
        (Verdict.SCRIPT, recipe.script_phrases),
        (Verdict.CODE, recipe.code_marks),
        (Verdict.POLICY, recipe.policy_phrases),
    ):
        if any(phrase.lower() in line.lower() for phrase in phrases):
            return verdict, line
    return Verdict.KEPT, line


def clean_pages(pages: Texts, recipe: Recipe) -> Cleaned:
    texts, fates = [], np.zeros(pages.size, np.int64)
    counts = np.zeros((pages.size, len(Verdict)), np.int64)
    for i, text in enumerate(pages.strings()):
        kept = []
        for verdict, line in (_judge(line.strip(), recipe) for line in text.splitlines()):
            counts[i, verdict] += 1
            if verdict == Verdict.KEPT:
                kept.append(line)
            elif verdict in (Verdict.PLACEHOLDER, Verdict.CODE) and not fates[i]:
                fates[i] = Fate[verdict.name]
        if (
            not fates[i]
            and count_sentences(Texts.of(kept), recipe.min_sentences).sum() < recipe.min_sentences
        ):
            fates[i] = Fate.TOO_FEW_SENTENCES
        texts.append("" if fates[i] else "\n".join(kept).strip())
    return Cleaned(Texts.of(texts), fates, counts)
